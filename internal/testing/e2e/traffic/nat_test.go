package traffic_test

import (
	"crypto/rand"
	"fmt"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/netlab"
)

const (
	twoBackends = "10.0.1.1, 10.0.1.2"
	byHash      = "method: hash"
	inTurn      = "method: round-robin"
)

func TestPacketsBeforeAReplyAreTranslated(t *testing.T) {
	s := newSite(t)
	c, server, wan := s.host("c", 0, 1), s.host("s", 1, 1, 2), s.host("wan", 2, 1)
	inside, outside := server.ListenUDP(":514"), wan.ListenUDP(":514")
	for _, test := range []struct {
		name    string
		chain   []document
		from    *netlab.Host
		address string
		to      net.PacketConn
		source  string
	}{
		{"hash", []document{router("s", routed), balancer(byHash, twoBackends)}, c, "10.0.9.9", inside, "10.0.0.1"},
		{"round robin", []document{router("s", routed), balancer(inTurn, twoBackends)}, c, "10.0.9.9", inside, "10.0.0.1"},
		{"SNAT beside a floating IP", []document{router("s", floating)}, c, "10.0.2.1", outside, "10.0.2.254"},
		{"to a floating IP", []document{router("s", floating)}, wan, "10.0.2.10", inside, "10.0.2.1"},
		{"from a floating IP", []document{router("s", floating)}, server, "10.0.2.1", outside, "10.0.2.10"},
		{"a balancer, then SNAT", []document{router("s", masquerade), balancer(byHash, "10.0.2.1")}, c, "10.0.9.9", outside, "10.0.2.254"},
	} {
		s.run(test.chain...)
		wan.IP("neigh flush all")
		t.Run(test.name, func(t *testing.T) {
			conn := dialUDP(t, test.from, test.address+":514")
			for n := range 5 {
				assert.Equal(t, test.source, deliver(t, conn, test.to, fmt.Append(nil, test.name, n)).String())
			}
		})
	}

	// The backend's answers are lost until it has had the SYN twice.
	s.run(router("s", routed), balancer(byHash, twoBackends))
	server.Serve("tcp", 80)
	server.IP("route add blackhole 10.0.0.1")
	segments, answered := listenTCP(t, server), make(chan error, 1)
	go func() {
		_, err := c.Ask("tcp", "10.0.9.9:80", netlab.Patience)
		answered <- err
	}()
	for range 2 {
		require.True(t, nextSegment(t, segments).SYN)
	}
	server.IP("route del blackhole 10.0.0.1")
	require.NoError(t, <-answered)
}

// behind makes a host to which gateway routes over a link that is narrow in that direction only.
func (s *site) behind(gateway *netlab.Host, subnet string) *netlab.Host {
	link, device := s.Segment(subnet), "to"+subnet
	link.Link(gateway, device, subnet+".254/24")
	gateway.IP("link set dev " + device + " mtu 1300")
	gateway.Sysctl("net.ipv4.ip_forward", "1")
	gateway.Sysctl("net.ipv4.icmp_ratelimit", "0")
	return link.Host("far", netlab.HostOptions{Addresses: []string{subnet + ".1/24"}, Gateways: []string{subnet + ".254"}})
}

func TestPathMTUIsDiscovered(t *testing.T) {
	s := newSite(t)
	c, server, wan := s.host("c", 0, 1), s.host("s", 1, 1, 2), s.host("wan", 2, 1)
	farOutside, farInside := s.behind(wan, "10.1.1"), s.behind(c, "10.1.2")
	server.IP("address add 10.0.9.9/32 dev lo")
	server.Sysctl("net.ipv4.conf.all.arp_announce", "2")
	serveWeb(t, server)
	serveWeb(t, wan)
	for _, test := range []struct {
		name     string
		chain    []document
		from, to *netlab.Host
		address  string
	}{
		{"a balancer", []document{router("s", routed), balancer(byHash, twoBackends)}, farOutside, server, "10.0.9.9"},
		{"direct return", []document{router("s", routed), balancer("mode: direct", twoBackends)}, farOutside, server, "10.0.9.9"},
		{"portforward", []document{router("s", routed), doc("portforward", 200, "address: 10.0.9.9, forwardings: [{ports: 80, to: 10.0.1.1}]")},
			farOutside, server, "10.0.9.9"},
		{"a router's forwarding", []document{router("s", forwarded)}, farOutside, server, "10.0.2.20"},
		{"a floating IP", []document{router("s", floating)}, farOutside, server, "10.0.2.10"},
		{"a balancer, then SNAT", []document{router("s", masquerade), balancer(byHash, "10.0.2.1")}, farInside, wan, "10.0.9.9"},
	} {
		s.run(append(test.chain, webOnly)...)
		wan.IP("neigh flush all")
		test.to.IP("route flush cache")
		t.Run(test.name, func(t *testing.T) {
			require.NotContains(t, test.to.IP("route show cache"), "mtu")
			assert.Equal(t, test.to.Name, browse(t, test.from.Namespace, test.address).post(t, 0))
			assert.Contains(t, test.to.IP("route show cache"), "mtu 1300")
		})
	}
}

func TestFragmentsSurviveTheController(t *testing.T) {
	s := newSite(t)
	c, server := s.host("c", 0, 1), s.host("s", 1, 1, 2, 3)
	s.run(router("s", isolated), doc("lb", 200, `method: round-robin, services: [
  {vip: 10.0.9.9, protocol: udp, backends: [10.0.1.1, 10.0.1.2]},
  {vip: "fd09::9", protocol: udp, backends: ["fd01::1", "fd01::2"]}]`))
	sink := server.ListenUDP(":514")
	// The router has yet to find each neighbour.
	for _, address := range []string{"10.0.1.3:514", "[fd01::3]:514", "10.0.9.9:514", "[fd09::9]:514"} {
		t.Run(address, func(t *testing.T) {
			conn := dialUDP(t, c, address)
			for _, size := range []int{30_000, 4000} {
				datagram := make([]byte, size)
				_, _ = rand.Read(datagram)
				deliver(t, conn, sink, datagram)
			}
		})
	}
}

func TestFragmentsAreSwitchedAndFilteredWhole(t *testing.T) {
	s := newSite(t)
	s1, s2 := s.host("s1", 1, 1), s.host("s2", 1, 2)
	open, closed, large := s1.ListenUDP(":2"), s1.ListenUDP(":1"), make([]byte, 20_000)
	for _, filter := range []document{allowUDP("ports: 3"), secured(s1, "{protocol: udp, ports: 2}")} {
		s.run(filter, l2)
		for _, address := range []string{"10.0.1.1", "fd01::1"} {
			refused := dialUDP(t, s2, net.JoinHostPort(address, "1"))
			_, err := refused.Write(large)
			require.NoError(t, err)
			deliver(t, dialUDP(t, s2, net.JoinHostPort(address, "2")), open, large)
			assertSilent(t, refused, closed)
		}
	}
}

func TestATranslatedPacketMayComeBackFromAnotherRouter(t *testing.T) {
	s := newSite(t)
	c, s1, outer := s.host("c", 0, 1), s.host("s1", 1, 1), s.sw.Host("outer", "outer", netlab.HostOptions{Addresses: []string{"10.0.0.254/24", "10.0.1.254/24"}, Gateways: []string{"10.0.0.1"}})
	outer.Sysctl("net.ipv4.ip_forward", "1")
	outer.Sysctl("net.ipv4.conf.all.send_redirects", "0")
	outer.Sysctl("net.ipv4.conf.eth0.send_redirects", "0")
	outer.Sysctl("net.ipv4.conf.all.rp_filter", "0")
	serveWeb(t, s1)
	s.run(balancer(byHash, "10.0.1.1"), l2)
	assert.Equal(t, "s1", browse(t, c.Namespace, "10.0.9.9").post(t, 10_000))
}

func TestFragmentsForAnUnknownNeighbourMeetItsGroupWhole(t *testing.T) {
	s := newSite(t)
	c, s1 := s.host("c", 0, 1), s.host("s1", 1, 1)
	s.run(secured(s1, "{protocol: udp, ports: 2}"), router("s1", isolated))
	server := s1.ListenUDP(":2")
	for _, address := range []string{"10.0.1.1:2", "[fd01::1]:2"} {
		deliver(t, dialUDP(t, c, address), server, make([]byte, 5000))
	}
}
