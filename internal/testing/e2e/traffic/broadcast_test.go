package traffic_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tracking is a logical switch that floods from the port c, and tracks so often on the way in and out.
func tracking(ports []string, ingress, egress int) document {
	bound, flows := []string{"{name: lc, bind: c}"}, []string{
		fmt.Sprintf(`{table: %d, match: udp, actions: outport = "all"; output;}`, ingress),
		fmt.Sprintf(`{pipeline: egress, table: %d, match: udp, actions: output;}`, egress),
	}
	for _, port := range ports {
		bound = append(bound, fmt.Sprintf("{name: l%s, bind: %[1]s}", port))
	}
	for pipeline, tables := range map[string]int{"ingress": ingress, "egress": egress} {
		for table := range tables {
			flows = append(flows, fmt.Sprintf("{pipeline: %s, table: %d, match: udp, actions: ct_next;}", pipeline, table))
		}
	}
	return doc("logical", 100, fmt.Sprintf("datapaths: [{name: sw, ports: [%s], multicast_groups: [{name: all, ports: [l%s]}], flows: [%s]}]",
		strings.Join(bound, ", "), strings.Join(ports, ", l"), strings.Join(flows, ", ")))
}

func TestABroadcastReachesEveryPort(t *testing.T) {
	s := newSite(t)
	c := s.host("c", 0, 1)
	var ports []string
	for n := range 20 {
		ports = append(ports, fmt.Sprint("p", n))
	}
	// One namespace is at the far end of every port, so it gets each broadcast once for each.
	sink := s.sw.Fan("sink", ports...).ListenUDP(":514")
	stateful := doc("firewall", 300, "default: allow")
	for _, test := range []struct {
		name   string
		chain  []document
		detour bool
	}{
		{"three recirculations", []document{tracking(ports, 2, 1)}, false},
		{"four", []document{tracking(ports, 2, 2)}, true},
		{"four with the chain's own", []document{stateful, tracking(ports, 2, 1)}, true},
	} {
		s.run(test.chain...)
		t.Run(test.name, func(t *testing.T) {
			const packetIns = "flowpact_packet_ins_total"
			before, conn := s.controller.Metric(packetIns), dialUDP(t, c, "255.255.255.255:514")
			// The first fills the datapath's cache, and only the others run in one go.
			for n := range byte(3) {
				deliver(t, conn, sink, []byte{n})
				for copies := 1; copies < len(ports); copies++ {
					got := make([]byte, 1)
					_, _, err := sink.ReadFrom(got)
					require.NoError(t, err, "broadcast %d reached %d ports", n, copies)
					require.Equal(t, n, got[0])
				}
			}
			assert.Equal(t, test.detour, s.controller.Metric(packetIns) > before, "by way of the controller")
		})
	}
}
