package wire

import (
	"bytes"
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"
)

// reports are what a switch sends of its own accord, with a part of how ovs-ofctl reads each.
var reports = map[string]struct {
	printed string
	decoded Incoming
}{
	"04 04 0020 00000000 4f4e4600 00000777 00000003 00 000000 0000000000000009":  {"role=secondary generation_id=9", RoleStatus{RoleSlave, 9}},
	"04 19 0018 00000001 00000002 00000000 0000000000000009":                     {"role=primary generation_id=9", RoleReply{RoleMaster, 9}},
	"04 04 0010 00000000 4f4e4600 0000074f":                                      {"PAUSED", MonitorPaused(true)},
	"04 04 0010 00000000 4f4e4600 00000750":                                      {"RESUMED", MonitorPaused(false)},
	"04 04 0020 00000000 4f4e4600 0000092e 040f0010 00000002 0002 0000 00000005": {"reason=group_mod", Forwarded{}},
	"04 04 0020 00000000 4f4e4600 0000092e 041d0010 00000002 0002 0000 00000005": {"reason=meter_mod", Forwarded{Meter: true}},
	// One's own change, a flow that has timed out, and one that was deleted.
	"04 13 0060 00000000 ffff 0000 00000000 4f4e4600 0000074e 0008 0003 00000007" +
		"0020 0001 0000 0005 0000 0000 0008 02 00 0000000000000000 0001 0004 00000000" +
		"0020 0001 0002 0006 0000 0000 0008 03 00 0000000000000000 0001 0004 00000000": {
		"event=DELETED reason=delete table=3", FlowUpdates{[]FlowKey{{Table: 3, Priority: 6}}},
	},
}

func TestReportsAreReadAsOpenVSwitchReadsThem(t *testing.T) {
	for text, want := range reports {
		message := unhex(t, text)
		require.Contains(t, ofctl(t, "ofp-print", hex.EncodeToString(message)), want.printed)
		_, got, err := Read(bytes.NewReader(message))
		require.NoError(t, err)
		require.Equal(t, want.decoded, got)
	}
}

func TestRequestsForReportsAndRoles(t *testing.T) {
	noted := AddFlow{Actions: Note([]byte("abc")) + Clone(ToGroup(1)).Regroup(map[uint32]uint32{1: 2})}
	for printed, message := range map[string]Outgoing{
		"id=1 flags=add,delete,modify":                  MonitorFlows{},
		"REQUESTFORWARD: group_mod_request meter_mod":   ForwardRequests{},
		"role=primary generation_id=9":                  RoleRequest{RoleMaster, 9},
		"actions=note:61.62.63.00.00.00,clone(group:2)": noted,
	} {
		require.Contains(t, ofctl(t, "ofp-print", hex.EncodeToString(Append(nil, 1, message))), printed)
	}
	require.Equal(t, "note:61.62.63.00.00.00,clone(group:2)", noted.Actions.String())
}
