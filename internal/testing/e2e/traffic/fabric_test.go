package traffic_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/netlab"
)

func TestAPacketIsJudgedOnceAcrossATunnel(t *testing.T) {
	t.Parallel()
	lab, c := netlab.Start(t), e2e.Start(t)
	near, far := &site{Lab: lab, sw: lab.Switch("near"), controller: c}, &site{Lab: lab, sw: lab.Switch("far")}
	for _, s := range []*site{near, far} {
		c.Apply(fmt.Sprintf("{name: %s, module: switch, spec: {tunnel: {port: tun, address: %v}}}", s.sw.Name, s.sw.Tunnel("tun", "geneve")))
	}
	client, s1, s2 := near.host("c", 0, 1), far.host("s1", 1, 1), far.host("s2", 1, 2)
	s1.Serve("tcp", 80)
	s2.Serve("tcp", 80)
	lab.Attach(c)
	near.run(router("s1, s2", isolated+", type: distributed"), doc("lb", 200, "services: [{vip: 10.0.9.9, port: 80, backends: 10.0.1.1}, {vip: 10.0.9.8, port: 80, backends: 10.0.1.2}]"),
		doc("firewall", 300, `default: deny, rules: [{action: deny, out_port: s2}, {action: allow, to: 10.0.9.0/24}]`))

	assert.Equal(t, "s1", serverAt(t, client, "10.0.9.9:80"))
	assertRefused(t, client, "10.0.1.1:80")
	assertRefused(t, client, "10.0.9.8:80")
}
