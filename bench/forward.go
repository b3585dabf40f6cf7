package main

import (
	"fmt"
	"net/netip"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

const firstForwarded = 10000

var (
	outerGateway = ovstest.NewHost("0a:01:00:00:00:01", "192.0.2.1")
	innerGateway = ovstest.NewHost("0a:01:00:00:00:02", "10.0.0.254")
	visitor      = host(netip.MustParseAddr("192.0.2.50"))
	backend      = host(netip.MustParseAddr("10.0.0.1"))
)

// A forwardJob has a router send a range of its outer address's TCP ports to a backend.
type forwardJob struct {
	shape string
	ports int
	// The ith port goes to first + i*stride.
	first, stride int
}

func (j forwardJob) target(i int) int { return j.first + i*j.stride }

type forwardResult struct {
	took  float64
	added size
}

func compareForwarding(b *bench) {
	n := b.scaled(1000, 1, 2)
	for _, job := range []forwardJob{{"shifted", n, 20000, 1}, {"unshifted", n, firstForwarded, 1}, {"to-one", n, 80, 0}} {
		ours, peer := &side[forwardResult]{name: "flowpact", measure: job.byFlowpact}, &side[forwardResult]{name: "OVN", measure: job.byOVN}
		alternate(b, ours, peer)
		timeBar, flowsBar, groupsBar := bar{}, noMoreThan(30), bar{}
		if job.shape == "shifted" {
			timeBar, flowsBar, groupsBar = atMost(0.2), atMost(1), noMoreThan(0)
		}
		c := compare(b.table, fmt.Sprintf("Forwarding %d ports, %s", n, job.shape), ours, peer)
		c.row("apply", seconds, timeBar, func(r forwardResult) float64 { return r.took })
		c.row("flows added", count, flowsBar, func(r forwardResult) float64 { return r.added.flows })
		c.row("groups added", count, groupsBar, func(r forwardResult) float64 { return r.added.groups })
	}
}

func (j forwardJob) byFlowpact(t *trial) forwardResult {
	b := t.startBridge("uplink", "backend")
	c := b.control()
	c.apply(fmt.Sprintf(`{"name": "gw", "module": "router", "priority": 100, "spec": {"interfaces": [
		{"name": "ext", "address": "%v/24", "mac": "%v", "ports": ["uplink"]},
		{"name": "ls", "address": "%v/24", "mac": "%v", "ports": ["backend"]}],
		"neighbors": [{"address": "%v", "mac": "%v"}]}}`, outerGateway.IP, outerGateway.MAC, innerGateway.IP, innerGateway.MAC, backend.IP, backend.MAC))
	document := fmt.Sprintf(`{"name": "range", "module": "portforward", "priority": 200, "spec": {"address": "%v",
		"forwardings": [{"ports": "%d-%d", "to": "%v", "to_ports": "%d-%d"}]}}`,
		outerGateway.IP, firstForwarded, firstForwarded+j.ports-1, backend.IP, j.target(0), j.target(j.ports-1))
	return j.measure(b, c.settle, func() float64 { return c.step("forward-"+j.shape, func() float64 { return c.submit(document) }) })
}

// byOVN uses a gateway router with one load balancer, which has a VIP for each port.
func (j forwardJob) byOVN(t *trial) forwardResult {
	o := t.startBridge("uplink", "backend").startOVN()
	o.change("create Logical_Router name=gw options:chassis=hv")
	for name, gateway := range map[string]ovstest.Host{"ext": outerGateway, "ls": innerGateway} {
		o.change("ls-add "+name, routerPort("gw", name, gateway, 24))
	}
	o.change(logicalPort("ls", "backend", backend.IP), "lsp-add ext uplink", "lsp-set-addresses uplink unknown")
	o.bind("backend", "uplink")
	vips := list(j.ports, ",", func(i int) string {
		return fmt.Sprintf(`"%v:%d"="%v:%d"`, outerGateway.IP, firstForwarded+i, backend.IP, j.target(i))
	})
	return j.measure(o.bridge, o.settle, func() float64 {
		return o.change("--id=@lb create Load_Balancer protocol=tcp 'vips="+vips+"'", "add Logical_Router gw load_balancer @lb")
	})
}

func (j forwardJob) measure(b *bridge, settle func(), apply func() float64) (r forwardResult) {
	r.took, r.added = b.growth(apply, settle)
	for _, i := range []int{0, j.ports / 3, j.ports - 1} {
		require.Equal(b.t, fmt.Sprintf("backend %v:%d", backend.IP, j.target(i)), b.connect("uplink", visitor, outerGateway, firstForwarded+i))
	}
	require.NotContains(b.t, b.connect("uplink", visitor, outerGateway, firstForwarded+j.ports), "backend")
	return r
}
