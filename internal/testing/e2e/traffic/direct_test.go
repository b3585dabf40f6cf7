package traffic_test

import (
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/netlab"
)

// directSite has a client and two servers, whose replies reach it by another wire than the switch.
func directSite(t *testing.T) (s *site, c *netlab.Host, servers []*netlab.Host) {
	s = newSite(t)
	c, back := s.host("c", 0, 1), s.Segment("back")
	back.Link(c, "back", "10.0.3.9/24", "fd03::9/64")
	for n := 1; n <= 2; n++ {
		h := s.host(fmt.Sprint("s", n), 1, n)
		back.Link(h, "back", fmt.Sprintf("10.0.3.%d/24", n), fmt.Sprintf("fd03::%d/64", n))
		h.IP("address add 10.0.9.9/32 dev lo", "address add fd09::9/128 dev lo", "route add 10.0.0.1 via 10.0.3.9", "route add fd00::1 via fd03::9")
		h.Sysctl("net.ipv4.conf.all.arp_announce", "2")
		serveWeb(t, h)
		servers = append(servers, h)
	}
	for _, h := range append(servers, c) {
		for _, device := range []string{"all", "eth0", "back"} {
			h.Sysctl("net.ipv4.conf."+device+".rp_filter", "0")
		}
	}
	return s, c, servers
}

func direct(method, first, second string) document {
	return doc("lb", 200, fmt.Sprintf(`mode: direct, %s, services: [
  {vip: 10.0.9.9, port: 80, backends: [{address: 10.0.1.1, %s}, {address: 10.0.1.2, %s}]},
  {vip: "fd09::9", port: 80, backends: [{address: "fd01::1", %[2]s}, {address: "fd01::2", %[3]s}]}]`, method, first, second))
}

const active, drained = "weight: 1", "weight: 0"

var webOnly = doc("firewall", 300, "default: deny, rules: {action: allow, protocol: tcp, ports: 80}")

func TestDirectReturnAroundTheSwitch(t *testing.T) {
	s, c, _ := directSite(t)
	routes := router("s1, s2", isolated)
	s.run(routes, direct(byHash, active, active))
	browse(t, c.Namespace, "10.0.9.9").post(t, pageSize)

	s.run(webOnly, routes, direct(inTurn, active, active))
	chosen, shares := map[browser]string{}, map[string]int{}
	for _, vip := range []string{"10.0.9.9", "10.0.9.9", "fd09::9", "fd09::9"} {
		b := browse(t, c.Namespace, vip)
		chosen[b] = b.post(t, pageSize)
		shares[chosen[b]]++
	}
	assert.Equal(t, map[string]int{"s1": 2, "s2": 2}, shares)

	for _, first := range []string{active, drained} {
		s.run(webOnly, routes, direct(byHash, first, drained))
		for b, server := range chosen {
			assert.Equal(t, server, b.post(t, 0), "a connection keeps its backend")
		}
	}
}

func TestDirectReturnLetsNoOtherInvalidSegmentIn(t *testing.T) {
	s, c, servers := directSite(t)
	s.run(webOnly, router("s1, s2", isolated), direct(byHash, active, drained))
	arrivals, sender := listenTCP(t, servers[0]), listenTCP(t, c)
	servers[0].IP("route replace blackhole 10.0.0.1") // or the client would reset what it did not open
	send := func(to string, segment layers.TCP) {
		segment.DstPort, segment.Window = 80, 1000
		address := net.ParseIP(to)
		require.NoError(t, segment.SetNetworkLayerForChecksum(&layers.IPv4{SrcIP: net.ParseIP("10.0.0.1"), DstIP: address}))
		buffer := gopacket.NewSerializeBuffer()
		require.NoError(t, gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}, &segment, gopacket.Payload("x")))
		_, err := sender.WriteTo(buffer.Bytes(), &net.IPAddr{IP: address})
		require.NoError(t, err)
	}
	// passes also shows that nothing sent before it has come through.
	passes := func(to string, segment layers.TCP) {
		t.Helper()
		send(to, segment)
		got := nextSegment(t, arrivals)
		require.Equal(t, segment.Seq, got.Seq, "this came instead: %s", gopacket.LayerString(got))
	}
	const balanced, plain = 1001, 1002
	passes("10.0.9.9", layers.TCP{SrcPort: balanced, Seq: 100, SYN: true})
	passes("10.0.1.1", layers.TCP{SrcPort: plain, Seq: 200, SYN: true})

	send("10.0.1.1", layers.TCP{SrcPort: plain, Seq: 1 << 30, Ack: 1, ACK: true})
	send("10.0.9.9", layers.TCP{SrcPort: balanced, Seq: 1 << 30, Ack: 1, SYN: true, ACK: true})
	send("10.0.9.9", layers.TCP{SrcPort: balanced, Seq: 1, FIN: true, PSH: true, URG: true})
	send("10.0.9.9", layers.TCP{SrcPort: balanced, Seq: 2})
	send("10.0.9.9", layers.TCP{SrcPort: 1003, Seq: 3, Ack: 1, SYN: true, ACK: true})
	for seq := range uint32(3) {
		passes("10.0.9.9", layers.TCP{SrcPort: balanced, Seq: 102 + seq, Ack: 1, ACK: true})
	}

	// The list still judges every segment of the connection.
	s.run(doc("firewall", 300, "default: deny, rules: {action: allow, to: 10.0.1.1}"), router("s1, s2", isolated), direct(byHash, active, drained))
	send("10.0.9.9", layers.TCP{SrcPort: balanced, Seq: 105, Ack: 1, ACK: true})
	passes("10.0.1.1", layers.TCP{SrcPort: 1004, Seq: 300, SYN: true})
}

// listenTCP opens a raw socket, which gets every TCP segment over IPv4 that reaches a host.
func listenTCP(t *testing.T, h *netlab.Host) (conn net.PacketConn) {
	t.Helper()
	require.NoError(t, h.Do(func() (err error) {
		conn, err = net.ListenPacket("ip4:tcp", "0.0.0.0")
		return err
	}))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func nextSegment(t *testing.T, conn net.PacketConn) *layers.TCP {
	t.Helper()
	require.NoError(t, conn.SetDeadline(time.Now().Add(netlab.Patience)))
	data, segment := make([]byte, 2000), new(layers.TCP)
	size, _, err := conn.ReadFrom(data)
	require.NoError(t, err)
	require.NoError(t, segment.DecodeFromBytes(data[:size], gopacket.NilDecodeFeedback))
	return segment
}
