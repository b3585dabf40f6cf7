package wire

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// ofctl runs an ovs-ofctl command that needs no switch, and returns its output
// with each run of white space as one space.
func ofctl(t *testing.T, args ...string) string {
	t.Helper()
	ovstest.Need(t, "ovs-ofctl")
	out, err := exec.Command("ovs-ofctl", args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return strings.Join(strings.Fields(string(out)), " ")
}

func unhex(t testing.TB, s string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.Join(strings.Fields(s), ""))
	require.NoError(t, err)
	return b
}

func TestOpenVSwitchDecodesEveryMessage(t *testing.T) {
	flow := Flow{
		Table: 3, Priority: 10, Cookie: 0xabc, IdleTimeout: 30, HardTimeout: 60, Goto: 4,
		Match:   NewMatch(ipv4, tcp, is(TCPDst, 80)),
		Actions: Set(Reg1, Uint(5)) + Output(2),
	}
	group := Group{ID: 7, Buckets: []Bucket{{Weight: 2, Actions: Output(1)}, {Weight: 3, Actions: Resubmit(9)}}}
	packet := unhex(t, "020000000002 020000000001 88b5")

	for _, tc := range []struct {
		message Outgoing
		want    string
	}{
		{Hello{}, "OFPT_HELLO (OF1.3) (xid=0x2a): version bitmap: 0x04"},
		{HelloFailed{"no"}, "OFPT_ERROR (OF1.3) (xid=0x2a): OFPHFC_INCOMPATIBLE no"},
		{EchoRequest{}, "OFPT_ECHO_REQUEST (OF1.3) (xid=0x2a): 0 bytes of payload"},
		{EchoReply{[]byte("hi")}, "OFPT_ECHO_REPLY (OF1.3) (xid=0x2a): 2 bytes of payload"},
		{FeaturesRequest{}, "OFPT_FEATURES_REQUEST (OF1.3) (xid=0x2a):"},
		{SetConfig{}, "OFPT_SET_CONFIG (OF1.3) (xid=0x2a): frags=nx-match miss_send_len=65535"},
		{SetPacketInFormat{}, "NXT_SET_PACKET_IN_FORMAT (OF1.3) (xid=0x2a): format=nxt_packet_in2"},
		{BarrierRequest{}, "OFPT_BARRIER_REQUEST (OF1.3) (xid=0x2a):"},
		{DescriptionRequest{}, "OFPST_DESC request (OF1.3) (xid=0x2a):"},
		{PortsRequest{}, "OFPST_PORT_DESC request (OF1.3) (xid=0x2a): port=ANY"},
		{FlowsRequest{}, "OFPST_FLOW request (OF1.3) (xid=0x2a):"},
		{GroupsRequest{}, "OFPST_GROUP_DESC request (OF1.3) (xid=0x2a): group_id=ALL"},
		{
			PacketOut{Actions: Output(PortFlood), Packet: packet},
			"OFPT_PACKET_OUT (OF1.3) (xid=0x2a): in_port=CONTROLLER actions=FLOOD data_len=14 " +
				"vlan_tci=0x0000,dl_src=02:00:00:00:00:01,dl_dst=02:00:00:00:00:02,dl_type=0x88b5",
		},
		{
			AddFlow(flow),
			"OFPT_FLOW_MOD (OF1.3) (xid=0x2a): ADD table:3 priority=10,tcp,tp_dst=80 cookie:0xabc idle:30 hard:60 " +
				"send_flow_rem actions=set_field:0x5->reg1,output:2,goto_table:4",
		},
		{
			DeleteFlow(flow.Key()),
			"OFPT_FLOW_MOD (OF1.3) (xid=0x2a): DEL_STRICT table:3 priority=10,tcp,tp_dst=80 actions=drop",
		},
		{
			AddGroup(group),
			"OFPT_GROUP_MOD (OF1.3) (xid=0x2a): ADD group_id=7,type=select," +
				"bucket=weight:2,actions=output:1,bucket=weight:3,actions=resubmit(,9)",
		},
		{MetersRequest{}, "OFPST_METER_CONFIG request (OF1.3) (xid=0x2a): meter=all"},
		{AddMeter{ID: 3, Rate: 10}, "OFPT_METER_MOD (OF1.3) (xid=0x2a): ADD meter=3 pktps stats bands= type=drop rate=10"},
		{
			ModifyMeter{ID: 3, Rate: 10, Burst: 4, Kbps: true},
			"OFPT_METER_MOD (OF1.3) (xid=0x2a): MOD meter=3 kbps burst stats bands= type=drop rate=10 burst_size=4",
		},
		{DeleteMeter(3), "OFPT_METER_MOD (OF1.3) (xid=0x2a): DEL meter=3 bands="},
		{FlushZone(9), "NXT_CT_FLUSH_ZONE (OF1.3) (xid=0x2a): zone_id=9"},
		{
			FlushConnections{Zone: 9, Src: backend4},
			"NXT_CT_FLUSH (OF1.3) (xid=0x2a): zone=9 'ct_nw_src=10.0.1.2,ct_nw_dst=::,ct_tp_src=0,ct_tp_dst=0,ct_nw_proto=0' " +
				"'ct_nw_src=::,ct_nw_dst=::,ct_tp_src=0,ct_tp_dst=0'",
		},
		{
			FlushConnections{Zone: 9, Reply: true, Dst: backend6},
			"NXT_CT_FLUSH (OF1.3) (xid=0x2a): zone=9 'ct_ipv6_src=::,ct_ipv6_dst=::,ct_tp_src=0,ct_tp_dst=0,ct_nw_proto=0' " +
				"'ct_ipv6_src=::,ct_ipv6_dst=fd00::2,ct_tp_src=0,ct_tp_dst=0'",
		},
		{ModifyGroup{ID: 7}, "OFPT_GROUP_MOD (OF1.3) (xid=0x2a): MOD group_id=7,type=select"},
		{DeleteGroup(7), "OFPT_GROUP_MOD (OF1.3) (xid=0x2a): DEL group_id=7,type=select"},
		{
			BundleControl{5, BundleOpen},
			"ONFT_BUNDLE_CONTROL (OF1.3) (xid=0x2a): bundle_id=0x5 type=OPEN_REQUEST flags=atomic ordered",
		},
		{
			BundleControl{5, BundleCommit},
			"ONFT_BUNDLE_CONTROL (OF1.3) (xid=0x2a): bundle_id=0x5 type=COMMIT_REQUEST flags=atomic ordered",
		},
		{
			BundleControl{5, BundleDiscard},
			"ONFT_BUNDLE_CONTROL (OF1.3) (xid=0x2a): bundle_id=0x5 type=DISCARD_REQUEST flags=atomic ordered",
		},
		{
			BundleAdd{5, AddFlow{Priority: 1}},
			"ONFT_BUNDLE_ADD_MESSAGE (OF1.3) (xid=0x2a): bundle_id=0x5 flags=atomic ordered " +
				"OFPT_FLOW_MOD (OF1.3) (xid=0x2a): ADD priority=1 actions=drop",
		},
	} {
		t.Run(fmt.Sprintf("%T", tc.message), func(t *testing.T) {
			// What precedes the message must not affect its padding or length.
			encoded := Append([]byte{0xee}, 42, tc.message)[1:]
			text, _, _ := strings.Cut(ofctl(t, "ofp-print", hex.EncodeToString(encoded)), " 00000000 ") // cut a hex dump
			assert.Equal(t, tc.want, text)
		})
	}
}

func TestSizeIsThatOfTheMessage(t *testing.T) {
	for _, flow := range sampleFlows() {
		assert.Len(t, Append(nil, 0, AddFlow(flow)), flow.Size())
	}
	for _, group := range sampleGroups {
		assert.Len(t, Append(nil, 0, AddGroup(group)), group.Size())
	}
}

func TestErrorNamesAgreeWithOpenVSwitch(t *testing.T) {
	for e, reason := range reasons {
		b := be.AppendUint16(be.AppendUint16(appendHeader(nil, typeError, 1), e.Type), e.Code)
		if e.Type == errorExperimenter {
			b = be.AppendUint32(b, e.Experimenter)
		}
		b = setLength(b, 0)
		_, decoded, err := Read(bytes.NewReader(b))
		require.NoError(t, err)
		assert.Equal(t, e, decoded)
		assert.Equal(t, reason.name, strings.Fields(ofctl(t, "ofp-print", hex.EncodeToString(b)))[3])
	}
	assert.EqualError(t, Error{Type: errorGroupMod, Code: 99}, "the group is not acceptable (error type 6, code 99)")
}

func TestHelloNegotiation(t *testing.T) {
	for hello, compatible := range map[string]bool{
		"01 00 0008 00000001":                    false,
		"04 00 0008 00000001":                    true,
		"06 00 0008 00000001":                    true,
		"06 00 0010 00000001 0001 0008 00000052": true,
		"06 00 0010 00000001 0001 0008 00000042": false,
	} {
		_, m, err := Read(bytes.NewReader(unhex(t, hello)))
		require.NoError(t, err)
		assert.Equal(t, Hello{Compatible: compatible}, m, hello)
	}
}

var malformedMessages = map[string]string{
	"shorter than a header":     "04 02 0004 00000001",
	"another version":           "01 02 0008 00000001",
	"short features":            "04 06 000c 00000001 00000000",
	"flow entry of no length":   "04 13 0012 00000001 0001 0000 00000000 0000",
	"port cut short":            "04 13 0014 00000001 000d 0000 00000000 00000001",
	"property beyond its end":   "04 04 0018 00000000 00002320 0000001e 0000 00ff 00000000",
	"packet-in with no packet":  "04 04 0010 00000000 00002320 0000001e",
	"match entry beyond a list": "04 04 0020 00000000 00002320 0000001e 0000 0008 01020304 0006 0008 80000004",
}

func TestMalformedMessages(t *testing.T) {
	for name, message := range malformedMessages {
		_, _, err := Read(bytes.NewReader(unhex(t, message)))
		assert.ErrorIs(t, err, ErrMalformed, name)
	}
	_, _, err := Read(bytes.NewReader(unhex(t, "04 02 0010 00000001 00")))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}
