package modules_test

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

var addr = netip.MustParseAddr

func udp(from host, to netip.Addr) []byte {
	return ovstest.UDP(from.Host, from.toward(to), 1000, 2000, nil)
}

func TestRoutes(t *testing.T) {
	r := newRig(t, routerDoc(fixedNeighbors()+`, routes: [
  {to: default, via: 10.0.0.2}, {to: 10.8.0.0/16, via: 10.0.1.1}, {to: 10.8.9.0/24, drop: true},
  {to: 10.8.9.9, via: 10.0.1.2}, {to: "fd08::/16", via: "fd01::2"}]`))
	for to, port := range map[string][]string{
		"10.0.1.1": {"rs1"}, "10.8.0.1": {"rs1"}, "10.8.9.1": nil, "10.8.9.9": {"rs2"}, "192.0.2.1": {"h2"},
		"10.0.0.1": {"h1"}, "10.0.1.254": nil, "224.0.0.5": nil, "fd08::1": {"rs2"},
	} {
		from := h1
		if addr(to).Is6() {
			from = h1.v6()
		}
		assert.Equal(t, port, ovstest.Ports(r.Send("h1", udp(from, addr(to)))), to)
	}

	delivered := ovstest.Output{Port: "rs1", Frame: withTTL(ovstest.Host{MAC: serverGateway.MAC, IP: h1.IP}, rs1.Host, 1)}
	assert.Equal(t, []ovstest.Output{delivered}, r.Send("h1", withTTL(h1.Host, h1.toward(rs1.IP), 2)))
	assert.Empty(t, r.Send("h1", udp(rs2, rs1.IP)), "another interface's MAC")
}

func TestRouterAnswersForItself(t *testing.T) {
	r := newRig(t, routerDoc(""), l2Doc, firewallDoc("default: deny, rules: {action: allow, protocol: icmp}"))
	for _, own := range []ovstest.Host{clientGateway, h1.toward(addr("10.0.0.80"))} {
		assert.Equal(t, []ovstest.Output{{Port: "h1", Frame: ovstest.ARPReply(own, h1.Host)}},
			r.Send("h1", ovstest.ARPRequest(h1.Host, own.IP)))
	}
	assert.Equal(t, []string{"h2"}, ovstest.Ports(r.Send("h1", ovstest.ARPRequest(h1.Host, h2.IP))), "l2 floods the rest within the interface")

	for _, tt := range []struct {
		from           host
		to             netip.Addr
		request, reply uint8
	}{{h1, serverGateway.IP, 8, 0}, {h1.v6(), h1.v6().gateway.IP, 128, 129}} {
		assert.Equal(t, []ovstest.Output{{Port: "h1", Frame: ovstest.ICMP(h1.toward(tt.to), tt.from.Host, tt.reply, 0)}},
			r.Send("h1", ovstest.ICMP(tt.from.Host, h1.toward(tt.to), tt.request, 0)))
	}

	for _, own := range []string{"fd00::fe", "fe80::ff:fe00:fe"} {
		outputs := r.SendAndWait("h1", solicitation(h1.v6(), addr(own)), 1)
		require.Equal(t, "h1: "+own+" > fd00::1", summary(outputs))
		advertisement := outputs[0].Packet().Layer(layers.LayerTypeICMPv6NeighborAdvertisement).(*layers.ICMPv6NeighborAdvertisement)
		assert.True(t, advertisement.Router() && advertisement.Solicited())
		assert.EqualValues(t, clientGateway.MAC, advertisement.Options[0].Data)
	}
}

func TestRouterResolvesNeighbours(t *testing.T) {
	r := newRig(t, l2Doc, firewallDoc("default: allow"), routerDoc(`routes: [
  {to: 10.8.0.0/16, via: 10.0.1.2}, {to: "fd08::/16", via: "fd01::2"}, {to: default, via: "fe80::7", interface: servers}]`))
	for i, tt := range []struct {
		from, neighbor host
		to             netip.Addr
		question       string
	}{
		{h1, rs1, rs1.IP, "rs1: ARP; rs2: ARP"},
		{h1, rs2, addr("10.8.0.1"), "rs1: ARP; rs2: ARP"},
		{h1.v6(), rs1.v6(), rs1.v6().IP, "rs1: fd01::fe > ff02::1:ff00:1; rs2: fd01::fe > ff02::1:ff00:1"},
		{h1.v6(), rs2.v6(), addr("fd08::1"), "rs1: fd01::fe > ff02::1:ff00:2; rs2: fd01::fe > ff02::1:ff00:2"},
		{h1.v6(), rs2.v6().as(addr("fe80::7")), addr("fd07::1"), "rs1: fe80::ff:fe00:1fe > ff02::1:ff00:7; rs2: fe80::ff:fe00:1fe > ff02::1:ff00:7"},
	} {
		require.Equal(t, tt.question, summary(r.SendAndWait("h1", udp(tt.from, tt.to), 2)))
		held := r.SendAndWait(tt.neighbor.port, answer(tt.neighbor), 1)
		require.Equal(t, []string{tt.neighbor.port}, ovstest.Ports(held))
		assert.EqualValues(t, tt.neighbor.MAC, held[0].Frame[:6])

		r.waitFor("idle_timeout", i+1)
		assert.Equal(t, held, r.Send("h1", udp(tt.from, tt.to)), "the switch does the same by itself")
	}
}

func TestRouterFollowsANeighbour(t *testing.T) {
	r := newRig(t, routerDoc(""))
	r.SendAndWait("h1", udp(h1, rs1.IP), 2)
	r.SendAndWait("rs1", answer(rs1), 1)
	r.waitFor("idle_timeout", 1)

	r.Send("rs2", ovstest.ARPRequest(ovstest.Host{MAC: rs2.MAC, IP: rs1.IP}, rs1.IP))
	r.waitFor(rs2.MAC.String(), 1)
	assert.Equal(t, "rs2: 10.0.0.1 > 10.0.1.1", r.send(h1, udp(h1, rs1.IP)))

	r.DelPort("rs2")
	r.waitFor("idle_timeout", 0)
	assert.Equal(t, "rs1: ARP", summary(r.SendAndWait("h1", udp(h1, rs1.IP), 1)))
}

func TestANeighbourOutlivesItsFlow(t *testing.T) {
	r := newRig(t, routerDoc("neighbor_lifetime: 2s"))
	r.SendAndWait("h1", udp(h1, rs1.IP), 2)
	r.SendAndWait("rs1", answer(rs1), 1)
	r.waitFor("idle_timeout", 1)
	r.waitFor("idle_timeout", 0)
	assert.Equal(t, "rs1: ARP; rs1: 10.0.0.1 > 10.0.1.1; rs2: ARP", summary(byPort(r.SendAndWait("h1", udp(h1, rs1.IP), 3))))
}

func TestRouterSaysWhyItDrops(t *testing.T) {
	r := newRig(t, routerDoc(fixedNeighbors()+", routes: {to: 10.8.9.0/24, drop: true}"))
	for _, tt := range []struct {
		frame    []byte
		want     string
		icmpType uint8
	}{
		{withTTL(h1.Host, h1.toward(rs1.IP), 1), "h1: 10.0.0.254 > 10.0.0.1", 11},
		{udp(h1, addr("192.0.2.1")), "h1: 10.0.0.254 > 10.0.0.1", 3},
		{withTTL(h1.v6().Host, h1.toward(rs1.v6().IP), 1), "h1: fd00::fe > fd00::1", 3},
		{udp(h1.v6(), addr("fd07::1")), "h1: fd00::fe > fd00::1", 1},
	} {
		r.Send("h1", udp(h1, addr("10.8.9.1"))) // a route that drops says nothing
		outputs := r.SendAndWait("h1", tt.frame, 1)
		require.Equal(t, tt.want, summary(outputs))
		packet := outputs[0].Packet()
		assert.EqualValues(t, h1.MAC, packet.LinkLayer().(*layers.Ethernet).DstMAC)
		message := packet.NetworkLayer().LayerPayload()
		assert.Equal(t, []byte{tt.icmpType, 0}, message[:2])
		assert.Equal(t, tt.frame[14:34], message[8:28], "it quotes the packet as it was sent")
	}
}

func TestEqualCostRoutesShareConnections(t *testing.T) {
	r := newRig(t, routerDoc(fixedNeighbors()+`, routes: [
  {to: 10.8.0.0/16, via: [10.0.1.1, 10.0.1.2, 10.0.0.2]}, {to: "fd08::/16", via: ["fd01::1", "fd01::2"]}]`))
	for _, tt := range []struct {
		from host
		to   netip.Addr
		hops int
	}{{h1, addr("10.8.0.1"), 3}, {h1.v6(), addr("fd08::1"), 2}} {
		used := map[string]bool{}
		for port := uint16(1); len(used) < tt.hops; port++ {
			require.Less(t, port, uint16(200), "only %v are used", used)
			frame := ovstest.TCP(tt.from.Host, tt.from.toward(tt.to), port, 80, syn)
			outputs := r.Send("h1", frame)
			require.Len(t, outputs, 1)
			require.Equal(t, outputs, r.Send("h1", frame), "a connection keeps to one")
			used[outputs[0].Port] = true
		}
	}
}

func TestRouterFollowsAHostByItsRARP(t *testing.T) {
	r := newRig(t, routerDoc(""))
	r.SendAndWait("h1", udp(h1, rs1.IP), 2)
	r.SendAndWait("rs1", answer(rs1), 1)
	r.waitFor("idle_timeout", 1)

	rarp := ovstest.ARPRequest(rs1.Host, rs1.IP)
	rarp[12], rarp[13], rarp[21] = 0x80, 0x35, 3
	r.Send("rs2", rarp)
	ovstest.WaitFor(t, "the packets to follow", func() bool { return slices.Equal([]string{"rs2"}, ovstest.Ports(r.Send("h1", udp(h1, rs1.IP)))) })
}
