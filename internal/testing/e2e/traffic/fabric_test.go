package traffic_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/netlab"
)

// newFabric returns two switches with a tunnel between them. Documents are applied to the first.
func newFabric(t *testing.T) (near, far *site) {
	t.Helper()
	t.Parallel()
	lab, c := netlab.Start(t), e2e.Start(t)
	near, far = &site{Lab: lab, sw: lab.Switch("near"), controller: c}, &site{Lab: lab, sw: lab.Switch("far")}
	for _, s := range []*site{near, far} {
		c.Apply(fmt.Sprintf("{name: %s, module: switch, spec: {tunnel: {port: tun, address: %v}}}", s.sw.Name, s.sw.Tunnel("tun", "geneve")))
	}
	lab.Attach(c)
	return near, far
}

func TestAPacketIsJudgedOnceAcrossATunnel(t *testing.T) {
	near, far := newFabric(t)
	client, s1, s2 := near.host("c", 0, 1), far.host("s1", 1, 1), far.host("s2", 1, 2)
	s1.Serve("tcp", 80)
	s2.Serve("tcp", 80)
	near.run(router("s1, s2", isolated+", type: distributed"), doc("lb", 200, "services: [{vip: 10.0.9.9, port: 80, backends: 10.0.1.1}, {vip: 10.0.9.8, port: 80, backends: 10.0.1.2}]"),
		doc("firewall", 300, `default: deny, rules: [{action: deny, out_port: s2}, {action: allow, to: 10.0.9.0/24}]`))

	assert.Equal(t, "s1", serverAt(t, client, "10.0.9.9:80"))
	assertRefused(t, client, "10.0.1.1:80")
	assertRefused(t, client, "10.0.9.8:80")
}

func TestRepliesStopAcrossATunnel(t *testing.T) {
	near, far := newFabric(t)
	c, s1 := near.host("c", 0, 1), far.host("s1", 1, 1)
	routes := router("s1", isolated+", type: distributed")
	group := func(ingress string) document { return belowBalancer(secured(s1, ingress)) }
	near.run(routes, allowUDP("in_port: c, ports: 1"), group("{protocol: udp}"))
	kept := subscribe(t, c, "10.0.1.1:2", s1.ListenUDP(":2"))
	first := subscribe(t, c, "10.0.1.1:1", s1.ListenUDP(":1"))
	near.run(routes, allowUDP("in_port: c, ports: 3"), group("{protocol: udp}"))
	assertOnlyOneStops(t, first, kept)

	second := subscribe(t, c, "10.0.1.1:3", s1.ListenUDP(":3"))
	near.run(routes, allowUDP("in_port: c, ports: 3"), group("{protocol: udp, ports: 2}"))
	assertOnlyOneStops(t, second, kept)
}
