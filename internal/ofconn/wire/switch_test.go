package wire

import (
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// realSwitch is a connection to a lab bridge's management socket.
type realSwitch struct {
	*ovstest.Bridge
	t    *testing.T
	conn net.Conn
}

func dialSwitch(t *testing.T) *realSwitch {
	t.Helper()
	lab := ovstest.Start(t)
	s := &realSwitch{t: t, Bridge: lab.Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2"}})}
	var err error
	s.conn, err = net.Dial("unix", lab.Path("br0.mgmt"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.conn.Close() })
	require.NoError(t, s.conn.SetDeadline(time.Now().Add(time.Minute)))
	require.Equal(t, []Incoming{Hello{Compatible: true}}, s.exchange(Hello{}))
	return s
}

// exchange sends messages and returns all that the switch says to them.
func (s *realSwitch) exchange(messages ...Outgoing) (replies []Incoming) {
	s.t.Helper()
	var b []byte
	for _, m := range append(messages, BarrierRequest{}) {
		b = Append(b, 1, m)
	}
	_, err := s.conn.Write(b)
	require.NoError(s.t, err)
	for {
		_, m, err := Read(s.conn)
		require.NoError(s.t, err)
		if _, done := m.(BarrierReply); done {
			return replies
		}
		replies = append(replies, m)
	}
}

func (s *realSwitch) addSamples() {
	s.t.Helper()
	for _, meter := range sampleMeters {
		require.Empty(s.t, s.exchange(AddMeter(meter)), meter.String())
	}
	for _, group := range sampleGroups {
		require.NoError(s.t, group.Check())
		require.Empty(s.t, s.exchange(AddGroup(group)), group.String())
	}
	for _, flow := range sampleFlows() {
		require.NoError(s.t, flow.Check())
		assert.Empty(s.t, s.exchange(AddFlow(flow)), flow.String())
	}
}

// dump returns the flows in order of priority.
func (s *realSwitch) dump() (flows []FlowStats) {
	s.t.Helper()
	for _, reply := range s.exchange(FlowsRequest{}) {
		flows = append(flows, reply.(FlowsReply).Flows...)
	}
	slices.SortFunc(flows, func(a, b FlowStats) int { return int(a.Flow.Priority) - int(b.Flow.Priority) })
	return flows
}

func (s *realSwitch) dumpGroups() (groups []GroupDescription) {
	s.t.Helper()
	for _, reply := range s.exchange(GroupsRequest{}) {
		groups = append(groups, reply.(GroupsReply).Groups...)
	}
	return groups
}

func TestFlowsAndGroupsComeBackAsSent(t *testing.T) {
	s := dialSwitch(t)
	s.addSamples()

	sent, dump := sampleFlows(), s.dump()
	require.Len(t, dump, len(sent))
	for i, held := range dump {
		assert.Equal(t, sent[i], held.Flow, "sent %s\n got %s", sent[i], held.Flow)
		assert.False(t, held.Foreign, sent[i].String())
	}
	assert.ElementsMatch(t, []GroupDescription{{Group: sampleGroups[0]}, {Group: sampleGroups[1]}}, s.dumpGroups())

	for _, flow := range sent {
		s.exchange(DeleteFlow(flow.Key()))
	}
	assert.Empty(t, s.Flows())
}

func TestTextMeansWhatTheBytesDo(t *testing.T) {
	fromBytes, fromText := dialSwitch(t), dialSwitch(t)
	fromBytes.addSamples()

	for _, group := range sampleGroups {
		fromText.Ofctl("add-group", group.String())
	}
	var text strings.Builder
	for _, flow := range sampleFlows() {
		text.WriteString(flow.String() + "\n")
	}
	file := t.TempDir() + "/flows"
	require.NoError(t, os.WriteFile(file, []byte(text.String()), 0o600))
	for _, meter := range sampleMeters {
		fromText.Ofctl("add-meter", meter.String())
	}
	fromText.Ofctl("add-flows", file)

	assert.Equal(t, fromBytes.Flows(), fromText.Flows())
	assert.Equal(t, fromBytes.Groups(), fromText.Groups())
	assert.Equal(t, fromBytes.Meters(), fromText.Meters())
}

func TestMetersComeBackAsSent(t *testing.T) {
	s := dialSwitch(t)
	s.Ofctl("add-meter", "meter=7,pktps,bands=type=drop,rate=5")
	s.Ofctl("add-meter", "meter=8,pktps,stats,bands=type=drop,rate=5,type=drop,rate=9")
	want := []MeterDescription{{Meter{ID: 7, Rate: 5}, true}, {Meter{ID: 8, Rate: 9}, true}}
	for _, meter := range sampleMeters {
		require.Empty(t, s.exchange(AddMeter(meter)))
		want = append(want, MeterDescription{Meter: meter})
	}
	assert.ElementsMatch(t, want, s.exchange(MetersRequest{})[0].(MetersReply).Meters)
}

func TestForeignFlowsCanBeDeleted(t *testing.T) {
	s := dialSwitch(t)
	for _, flow := range []string{
		"priority=1,pkt_mark=5,ip,nw_dst=10.0.0.1 actions=NORMAL",
		"priority=2,mpls,mpls_label=9 actions=pop_mpls:0x800",
		"priority=3,tcp,tcp_flags=0x2/0xfff actions=learn(table=1,eth_dst=eth_src,output:in_port)",
		"priority=4,ct_state=+trk+est,ip,ct_nw_src=10.0.0.1,ct_nw_proto=6 actions=ct(force,commit)",
		"priority=5,packet_type=(1,0x800),nw_src=10.0.0.1 actions=drop",
		"priority=6,dl_vlan=5,dl_vlan_pcp=3,pkt_mark=1,xreg1=7 actions=pop_vlan",
		"priority=7,ipv6,ipv6_label=1/0xfffff actions=note:01.02",
		"priority=8 actions=write_actions(output:1),write_metadata:1",
		"priority=9,send_flow_rem actions=drop",
	} {
		s.Ofctl("add-flow", flow)
	}
	dump := s.dump()
	require.Len(t, dump, 9)
	assert.Equal(t, "table=0,priority=1,ip,ip_dst=10.0.0.1,field(0x1:33)=0x00000005 actions=NORMAL", dump[0].Flow.String())
	assert.Equal(t, "unknown(0x0014000808000000)", dump[1].Flow.Actions.String())
	for _, held := range dump {
		assert.Equal(t, held.Flow.Priority >= 8, held.Foreign, held.Flow.String())
		s.exchange(DeleteFlow(held.Flow.Key()))
	}
	assert.Empty(t, s.Flows())
}

func TestTheLargestFlowAndGroupFitInABundleAndADump(t *testing.T) {
	flow := Flow{Match: NewMatch(ipv4, is(IPv4Src, 1))}
	for id := uint32(1); flow.Size()+16 <= MaxSize; id++ {
		flow.Actions += Conjunction(id, 1, 2)
	}
	bucket := Bucket{Weight: 1, Actions: commitNAT(NATDestination, backend4, 80)}
	group := Group{ID: 1, Buckets: slices.Repeat([]Bucket{bucket}, 1023)}
	require.NoError(t, flow.Check())
	require.NoError(t, group.Check())

	s := dialSwitch(t)
	replies := s.exchange(BundleControl{1, BundleOpen}, BundleAdd{1, AddFlow(flow)}, BundleAdd{1, AddGroup(group)}, BundleControl{1, BundleCommit})
	require.Equal(t, []Incoming{BundleReply{1, BundleOpen}, BundleReply{1, BundleCommit}}, replies)
	assert.Equal(t, flow, s.dump()[0].Flow)
	assert.True(t, group.Equal(s.dumpGroups()[0].Group))

	flow.Actions += Conjunction(0, 1, 2)
	group.Buckets = append(group.Buckets, bucket)
	assert.ErrorIs(t, flow.Check(), ErrTooLarge)
	assert.EqualError(t, group.Check(), "group 1 with 1024 buckets is too large for an OpenFlow message: 65552 bytes, and the limit is 65511")
}

func TestFieldTraitsAgreeWithTheSwitch(t *testing.T) {
	s := dialSwitch(t)
	for f := InPort; f < fieldEnd; f++ {
		partly := Flow{Match: NewMatch(append(prerequisites(f), masked(f, 1, 1))...)}
		assert.Equal(t, f.Maskable(), len(s.exchange(AddFlow(partly))) == 0, "masking %s", f)
		assert.Equal(t, f.Maskable(), partly.Check() == nil, "checking a mask on %s", f)

		write := Flow{Match: NewMatch(prerequisites(f)...), Actions: Set(f, sampleValue(f))}
		if f == CTMark || f == CTLabel {
			write.Actions = CT(CTSpec{Commit: true, Actions: write.Actions})
		}
		assert.Equal(t, f.Writable(), len(s.exchange(AddFlow(write))) == 0, "writing %s", f)
	}
}
