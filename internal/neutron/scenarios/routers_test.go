package scenarios_test

import (
	"fmt"
	"slices"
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
		known, err := s.Controller.Client.Neighbors(t.Context(), client.LiveFilter{})
		require.NoError(t, err)
		return len(slices.DeleteFunc(known.Items, func(n client.Neighbor) bool { return n.MAC != replaced })) == 2
	})
	s.reaches(other, "tcp", "203.0.113.2:80", "outside")
}
