package scenarios_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestAllRoutersOfANetworkAnswerForTheirAddresses(t *testing.T) {
	s := newSite(t, "")
	s.Create("subnets", `"network_id": %q, "cidr": "2001:db8::/64", "ip_version": 6`, s.External)
	s.outside.IP("address add 2001:db8::ffff/64 dev eth0 nodad")
	var addresses []string
	for i := range 3 {
		v4, v6 := fmt.Sprint("203.0.113.", 200+i), fmt.Sprint("2001:db8::", 200+i)
		s.Create("routers", `"external_gateway_info": {"network_id": %q, "external_fixed_ips": [{"ip_address": %q}, {"ip_address": %q}]}`, s.External, v4, v6)
		addresses = append(addresses, v4, v6)
	}
	s.settle()
	for range 3 { // A router announces itself twice, which can stand in for an answer.
		for _, address := range addresses {
			s.outside.IP("neighbor flush all")
			require.NoError(t, s.outside.Ping(address, netlab.Patience), address)
		}
	}
}

func TestAllRoutersOfANetworkHearAnAnnouncement(t *testing.T) {
	s := newSite(t, "")
	network := s.Create("networks", ``)
	s.Join(s.Create("routers", `"external_gateway_info": {"network_id": %q}`, s.External), s.API.Subnet(network, "10.0.0.0/24"))
	port := s.Create("ports", `"network_id": %q`, network)
	other := s.boot("other", port)
	s.plugged(port)
	s.outside.Serve("tcp", 80)
	s.reaches(s.a, "tcp", "203.0.113.2:80", "outside")
	s.reaches(other, "tcp", "203.0.113.2:80", "outside")

	const replaced = "02:00:00:00:00:99"
	s.outside.Sysctl("net.ipv4.conf.eth0.arp_notify", "1")
	s.outside.IP("link set eth0 address " + replaced)
	ovstest.WaitFor(t, "both routers to follow", func() bool {
		known, err := s.Client.Neighbors(t.Context(), client.LiveFilter{})
		require.NoError(t, err)
		return len(slices.DeleteFunc(known.Items, func(n client.Neighbor) bool { return n.MAC != replaced })) == 2
	})
	s.reaches(other, "tcp", "203.0.113.2:80", "outside")
}

// A's gateway is the first router, which sends on to the second. That is on A's network too, and answers directly.
func TestAReplyMayComeByAnotherRouter(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ hosts, types []string }{
		"one switch": {fabric[:1], []string{legacy}}, "distributed": {fabric, []string{distributed}}, "mixed": {fabric, []string{distributed, legacy}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCloud(t, c.hosts, c.types...)
			first, second := c.router("203.0.113.100"), c.router("")
			shared := c.network(first, "10.0.1.0/24")
			c.attach(second, shared, "10.0.1.2")
			a, b := c.machine("a", 0, shared, "10.0.1.11"), c.machine("b", 1, c.network(second, "10.0.2.0/24"), "10.0.2.11")
			c.route(first, "10.0.2.0/24", "10.0.1.2")
			c.route(second, "0.0.0.0/0", "10.0.1.1")
			c.Create("floatingips", `"floating_network_id": %q, "floating_ip_address": "203.0.113.110", "port_id": %q`, c.external, a.port)
			c.settle()
			for network, port := range map[string]string{"tcp": ":80", "udp": ":53"} {
				c.sees(a.Host, network, "10.0.2.11"+port, "b", "10.0.1.11")
				c.sees(b.Host, network, "10.0.1.11"+port, "a", "10.0.2.11")
				c.sees(c.outside, network, "203.0.113.110"+port, "a", "203.0.113.1")
				c.sees(a.Host, network, "203.0.113.110"+port, "a", "203.0.113.110")
			}
			c.sees(a.Host, "tcp", "203.0.113.1:80", "outside", "203.0.113.110")
			c.sees(b.Host, "tcp", "203.0.113.1:80", "outside", "203.0.113.100")
			require.NoError(t, a.Ping("10.0.2.11", netlab.Patience))
			require.NoError(t, a.Ping("10.0.1.2", netlab.Patience))

			a.Serve("tcp", 22)
			for from, address := range map[*netlab.Host]string{b.Host: "10.0.1.11:22", c.outside: "203.0.113.110:22"} {
				_, err := from.Ask("tcp", address, refusal)
				require.ErrorContains(t, err, "timeout", "the group still filters")
			}
		})
	}
}

func TestFramesThatARouterHasNoUseForGoNowhere(t *testing.T) {
	t.Parallel()
	c := newCloud(t, fabric[:1], legacy)
	gateway := c.List("ports", "device_id="+c.router("203.0.113.100").String())[0]
	c.Update("ports", c.machine("open", 0, c.external, "203.0.113.50").port, `"security_groups": [], "port_security_enabled": false`)
	for mac, dropped := range map[string]bool{"02:00:00:00:00:78": false, gateway.Text("mac_address"): true} {
		trace := c.switches[0].Appctl("ofproto/trace", netlab.Bridge, "in_port=uplink,dl_src=02:00:00:00:00:77,dl_type=0x88b5,dl_dst="+mac)
		require.Equal(t, dropped, strings.Contains(trace, "Datapath actions: drop"), trace)
	}
}
