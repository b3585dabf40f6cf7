package ofconn_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestMetersComeAndGoWithTheirChange(t *testing.T) {
	b := newBench(t)
	limited := func(id uint32) ofconn.Delta {
		d := put(wire.Flow{Meter: id, Actions: wire.Output(2)})
		d.PutMeters = []wire.Meter{{ID: id, Rate: id}}
		return d
	}
	require.NoError(t, b.sw.Apply(t.Context(), limited(1)))
	first := []string{"meter=1 pktps stats bands= type=drop rate=1"}
	require.Equal(t, first, b.br.Meters())

	next := limited(2)
	next.PutMeters, next.DeleteMeters = append(next.PutMeters, wire.Meter{ID: 1, Rate: 9}), []uint32{1}
	bundle, err := b.sw.Stage(t.Context(), next)
	require.NoError(t, err)
	bundle.Discard()
	require.Equal(t, first, b.br.Meters(), "discarded")

	for name, spoil := range map[string]func(*ofconn.Delta){
		"add meter=3":   func(d *ofconn.Delta) { d.PutMeters = append(d.PutMeters, wire.Meter{ID: 3}) },
		"table=254":     func(d *ofconn.Delta) { d.PutFlows = append(d.PutFlows, wire.Flow{Table: 254}) },
		"BAD_OUT_GROUP": func(d *ofconn.Delta) { d.PutFlows = append(d.PutFlows, wire.Flow{Table: 1, Actions: wire.ToGroup(9)}) },
	} {
		spoilt := next
		spoil(&spoilt)
		require.ErrorContains(t, b.sw.Apply(t.Context(), spoilt), name)
		require.Equal(t, first, b.br.Meters(), name)
		require.Equal(t, []string{"priority=0 actions=meter:1,output:2"}, b.br.Flows(), name)
	}

	require.NoError(t, b.sw.Apply(t.Context(), next))
	require.Equal(t, []string{"meter=2 pktps stats bands= type=drop rate=2"}, b.br.Meters())
	require.Equal(t, []string{"priority=0 actions=meter:2,output:2"}, b.br.Flows())
}

func TestSyncKeepsEqualMetersAndSweepsTheRest(t *testing.T) {
	b := newBench(t)
	meters := []wire.Meter{{ID: 1, Rate: 1}, {ID: 2, Rate: 50, Burst: 5, Kbps: true}}
	flows := []wire.Flow{{Actions: wire.MeteredController(nil, 1)}, {Table: 1, Meter: 2}}
	sync := func() ofconn.Counts {
		counts, err := b.sw.Sync(t.Context(), ofconn.Wanted{Flows: slices.Values(flows), Meters: meters})
		require.NoError(t, err)
		return counts
	}
	require.Equal(t, ofconn.Counts{FlowsAdded: 2, MetersAdded: 2}, sync())
	require.Zero(t, sync())
	want := slices.Concat(b.br.Flows(), b.br.Meters())

	b.br.Ofctl("del-meter", "meter=1")
	b.br.Ofctl("mod-meter", "meter=2,pktps,bands=type=drop,rate=7")
	b.br.Ofctl("add-meter", "meter=3,pktps,bands=type=drop,rate=7")
	b.br.Ofctl("add-flow", "table=1,priority=0,actions=meter:3")
	require.Equal(t, ofconn.Counts{FlowsChanged: 2, MetersAdded: 1, MetersChanged: 1, MetersDeleted: 1}, sync())
	require.Equal(t, want, slices.Concat(b.br.Flows(), b.br.Meters()))

	b.br.Send("p1", ping)
	require.Contains(t, b.br.Ofctl("meter-stats", "meter=1"), "packet_in_count:1 ", "the flow is tied to the new meter")
}

func TestSyncLeavesAStrayThatTheSwitchWillNotDelete(t *testing.T) {
	c := serve(t, &ofconn.Server{}, loopback)
	p := c.connect(1)
	sw := c.next("connected").sw
	stray := p.unhex("0038 05 00" + strings.Repeat("00", 44) + "0001 0004 00000000")
	done := make(chan error)
	sync := func() {
		_, err := sw.Sync(t.Context(), ofconn.Wanted{Flows: slices.Values([]wire.Flow(nil))})
		done <- err
	}
	readBack := func() {
		p.answerQuery(nil)
		p.answerQuery(stray)
		p.answerQuery(nil)
	}

	go sync()
	readBack()
	p.await(typeExperimenter) // the bundle opens
	p.send(typeError, p.await(typeExperimenter).xid, p.unhex("0005 0004"))
	p.answerBarrier()
	readBack()
	require.NoError(t, receive(t, done))

	go sync()
	readBack()
	require.NoError(t, receive(t, done))
	c.stop()
	require.Equal(t, 1, strings.Count(c.log.String(), "refused to delete flow table=5"))
}

func TestFlushTakesOnlyItsZoneOrAddress(t *testing.T) {
	b := newBench(t)
	outside := netip.MustParseAddr("192.0.2.1")
	commit := func(zone uint16, actions wire.Actions) wire.Actions {
		return wire.CT(wire.CTSpec{Commit: true, Zone: zone, Actions: actions})
	}
	require.NoError(t, b.sw.Apply(t.Context(), put(wire.Flow{
		Match:   wire.NewMatch(ipv4),
		Actions: commit(1, "") + commit(2, "") + commit(3, wire.NAT(wire.NATSource, outside, 0)),
	})))
	carol := ovstest.NewHost("02:00:00:00:00:03", "10.0.0.3")
	b.br.Send("p1", ovstest.UDP(alice, bob, 1, 2, nil))
	b.br.Send("p1", ovstest.UDP(carol, bob, 3, 4, nil))
	held := func() (counts []int) {
		dump := b.lab.Appctl("dpctl/dump-conntrack")
		return []int{strings.Count(dump, "zone=1"), strings.Count(dump, "zone=2"), strings.Count(dump, "zone=3")}
	}
	require.Equal(t, []int{2, 2, 2}, held())

	require.NoError(t, b.sw.FlushZones(t.Context(), []uint16{1}))
	require.Equal(t, []int{0, 2, 2}, held())
	require.NoError(t, b.sw.FlushAddress(t.Context(), alice.IP, 2))
	require.Equal(t, []int{0, 1, 2}, held())
	require.Error(t, b.sw.FlushAddress(t.Context(), netip.IPv4Unspecified(), 2))
	require.NoError(t, b.sw.FlushAddress(t.Context(), outside, 2, 3))
	require.Equal(t, []int{0, 1, 0}, held())
}
