package scenarios_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestTenantsOfAllTypesOfRouterCallEachOther(t *testing.T) {
	t.Parallel()
	for name, hosts := range map[string][]string{"one switch": fabric[:1], "several": fabric} {
		t.Run(name, func(t *testing.T) {
			c := newCloud(t, hosts, `"ha": true`, `"ha": true, `+distributed, distributed, legacy)
			all, direct := c.tenants(4), c.machine("direct", 0, c.external, "203.0.113.50")
			for _, a := range all {
				for _, b := range all {
					for network, port := range map[string]string{"tcp": ":80", "udp": ":53"} {
						c.sees(a.plain.Host, network, b.floatingIP+port, b.floating.Name, a.snat)
						c.sees(a.plain.Host, network, b.forwarder+port, b.plain.Name, a.snat)
						c.sees(a.floating.Host, network, b.floatingIP+port, b.floating.Name, a.floatingIP)
						c.sees(a.floating.Host, network, b.forwarder+port, b.plain.Name, a.floatingIP)
					}
					_, err := a.plain.Ask("udp", b.floatingIP+":55", netlab.Patience)
					require.ErrorContains(t, err, "refused", "an ICMP error finds its way back")
					require.NoError(t, a.plain.Ping(b.snat, netlab.Patience))
				}
				c.sees(direct.Host, "tcp", a.floatingIP+":80", a.floating.Name, "203.0.113.50")
				c.sees(direct.Host, "tcp", a.forwarder+":80", a.plain.Name, "203.0.113.50")
				c.sees(a.plain.Host, "tcp", "203.0.113.50:80", "direct", a.snat)
				require.NoError(t, direct.Ping(a.snat, netlab.Patience))
			}
		})
	}
}

func TestTenantsOutlastTheFirstRouterAndARestart(t *testing.T) {
	eachCloud(t, func(c *cloud) {
		all, listener := c.tenants(3), c.outside.Listen(":81")
		var lines []line
		for _, x := range all {
			lines = append(lines, c.connect(x.plain.Host, 40000, "203.0.113.1:81", listener), c.connect(x.floating.Host, 40000, "203.0.113.1:81", listener))
		}
		check := func(first int) {
			c.settle()
			c.pushes(lines[2*first:]...)
			for _, x := range all[first:] {
				c.outside.IP("neighbor flush all")
				c.sees(c.outside, "tcp", x.floatingIP+":80", x.floating.Name, "203.0.113.1")
				c.sees(x.plain.Host, "tcp", "203.0.113.1:80", "outside", x.snat)
			}
		}
		c.Restart()
		check(0)
		c.Update("routers", all[0].router, `"admin_state_up": false`)
		check(1)
	})
}

// The boot makes the tenant's router run on the host of a machine that is connected to one of its forwarded ports.
func TestABootLeavesOthersConnectionsAlone(t *testing.T) {
	t.Parallel()
	c := newCloud(t, fabric, distributed)
	x, direct := c.tenants(1)[0], c.machine("direct", 1, c.external, "203.0.113.50")
	l := c.connect(direct.Host, 40000, x.forwarder+":81", x.plain.Listen(":81"))
	c.pushes(l)
	c.machine("unrelated", 1, x.network, "10.0.0.13")
	c.settle()
	c.pushes(l)
}

func TestNeighborsBehindATunnelOutlastAnotherTenantsChangeAndARestart(t *testing.T) {
	t.Parallel()
	c := newCloud(t, fabric, distributed)
	router, other := c.router(""), c.router("")
	a, server := c.machine("a", 0, c.network(router, "10.0.1.0/24"), "10.0.1.11"), c.machine("server", 1, c.network(router, "10.0.0.0/24"), "10.0.0.11")
	c.machine("other", 0, c.network(other, "10.0.0.0/24"), "10.0.0.11")
	c.Update("ports", server.port, `"allowed_address_pairs": [{"ip_address": "10.0.0.99"}]`)
	server.IP("address add 10.0.0.99/32 dev eth0")
	c.sees(a.Host, "tcp", "10.0.0.99:80", "server", "10.0.1.11")

	c.network(other, "10.0.9.0/24")
	c.settle()
	c.Restart()
	c.settle()
	ovstest.WaitFor(t, "the neighbour", func() bool {
		known, err := c.Client.Neighbors(t.Context(), client.LiveFilter{})
		require.NoError(t, err)
		return slices.ContainsFunc(known.Items, func(n client.Neighbor) bool { return n.Port == "tun0" })
	})
}
