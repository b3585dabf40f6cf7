package modules_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A host is plugged into the port of its name, behind a gateway of [interfaces].
type host struct {
	ovstest.Host
	port    string
	gateway ovstest.Host
}

var (
	clientGateway = ovstest.NewHost("02:00:00:00:00:fe", "10.0.0.254")
	serverGateway = ovstest.NewHost("02:00:00:00:01:fe", "10.0.1.254")

	h1  = host{ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1"), "h1", clientGateway}
	h2  = host{ovstest.NewHost("02:00:00:00:00:02", "10.0.0.2"), "h2", clientGateway}
	rs1 = host{ovstest.NewHost("02:00:00:00:01:01", "10.0.1.1"), "rs1", serverGateway}
	rs2 = host{ovstest.NewHost("02:00:00:00:01:02", "10.0.1.2"), "rs2", serverGateway}

	vip = netip.MustParseAddr("10.0.9.9")
)

// v6 is the same host with IPv6 addresses: 10.0.N.M becomes fd0N::M.
func (h host) v6() host {
	convert := func(a netip.Addr) netip.Addr { return netip.AddrFrom16([16]byte{0xfd, a.As4()[2], 15: a.As4()[3]}) }
	h.IP, h.gateway.IP = convert(h.IP), convert(h.gateway.IP)
	return h
}

// as is the same host sending from another address.
func (h host) as(address netip.Addr) host {
	h.IP = address
	return h
}

// toward addresses a frame to the host's gateway.
func (h host) toward(address netip.Addr) ovstest.Host {
	return ovstest.Host{MAC: h.gateway.MAC, IP: address}
}

// fixedNeighbors spares a test the controller's part in routing.
func fixedNeighbors() string {
	var items []string
	for _, h := range []host{h1, h2, rs1, rs2, h1.v6(), h2.v6(), rs1.v6(), rs2.v6()} {
		items = append(items, fmt.Sprintf(`{address: "%v", mac: "%v", port: %s}`, h.IP, h.MAC, h.port))
	}
	return "neighbors: [" + strings.Join(items, ", ") + "]"
}

// summary tells the port, addresses and any TCP ports of each frame.
func summary(outputs []ovstest.Output) string {
	var lines []string
	for _, o := range outputs {
		packet := o.Packet()
		switch tcp, isTCP := packet.TransportLayer().(*layers.TCP); {
		case isTCP:
			flow := packet.NetworkLayer().NetworkFlow()
			lines = append(lines, fmt.Sprintf("%s: %v:%d > %v:%d", o.Port, flow.Src(), tcp.SrcPort, flow.Dst(), tcp.DstPort))
		case packet.NetworkLayer() != nil:
			flow := packet.NetworkLayer().NetworkFlow()
			lines = append(lines, fmt.Sprintf("%s: %v > %v", o.Port, flow.Src(), flow.Dst()))
		default:
			lines = append(lines, o.Port+": "+packet.Layers()[1].LayerType().String())
		}
	}
	return strings.Join(lines, "; ")
}

// withTTL returns a UDP datagram over IPv4.
func withTTL(from, to ovstest.Host, ttl uint8) []byte {
	packet := gopacket.NewPacket(ovstest.UDP(from, to, 1000, 2000, nil), layers.LayerTypeEthernet, gopacket.Default)
	if ip, is6 := packet.NetworkLayer().(*layers.IPv6); is6 {
		ip.HopLimit = ttl
		return ovstest.Frame(packet.LinkLayer().(*layers.Ethernet), ip, gopacket.Payload(ip.Payload))
	}
	ip := packet.NetworkLayer().(*layers.IPv4)
	ip.TTL = ttl
	return ovstest.Frame(packet.LinkLayer().(*layers.Ethernet), ip, gopacket.Payload(ip.Payload))
}

// fragments returns a UDP datagram in two fragments, each large enough for
// conntrack to reassemble.
func fragments(from, to ovstest.Host, port uint16) [2][]byte {
	const half = 1280
	whole := ovstest.UDP(from, to, 1000, port, make([]byte, 2*half-8))
	packet := gopacket.NewPacket(whole, layers.LayerTypeEthernet, gopacket.Default)
	ethernet, datagram := packet.LinkLayer().(*layers.Ethernet), packet.NetworkLayer().LayerPayload()
	var frames [2][]byte
	for i := range frames {
		offset, more, data := uint16(i*half/8), i == 0, gopacket.Payload(datagram[i*half:][:half])
		switch ip := packet.NetworkLayer().(type) {
		case *layers.IPv4:
			if ip.Id, ip.FragOffset, ip.Flags = port, offset, 0; more {
				ip.Flags = layers.IPv4MoreFragments
			}
			frames[i] = ovstest.Frame(ethernet, ip, data)
		case *layers.IPv6:
			ip.NextHeader = layers.IPProtocolIPv6Fragment
			frames[i] = ovstest.Frame(ethernet, ip, &layers.IPv6Fragment{
				NextHeader: layers.IPProtocolUDP, FragmentOffset: offset, MoreFragments: more, Identification: uint32(port),
			}, data)
		}
	}
	return frames
}

// solicitation is h's question for an IPv6 address.
func solicitation(h host, target netip.Addr) []byte {
	t := target.As16()
	group := ovstest.Host{
		MAC: []byte{0x33, 0x33, 0xff, t[13], t[14], t[15]},
		IP:  netip.AddrFrom16([16]byte{0xff, 0x02, 11: 0x01, 0xff, t[13], t[14], t[15]}),
	}
	return discovery(h.Host, group, layers.ICMPv6TypeNeighborSolicitation, &layers.ICMPv6NeighborSolicitation{
		TargetAddress: target.AsSlice(), Options: layers.ICMPv6Options{{Type: layers.ICMPv6OptSourceAddress, Data: h.MAC}},
	})
}

// answer is h's reply to its gateway's question, in either family.
func answer(h host) []byte {
	if h.IP.Is4() {
		return ovstest.ARPReply(h.Host, h.gateway)
	}
	return discovery(h.Host, h.gateway, layers.ICMPv6TypeNeighborAdvertisement, &layers.ICMPv6NeighborAdvertisement{
		Flags: 0x60, TargetAddress: h.IP.AsSlice(), Options: layers.ICMPv6Options{{Type: layers.ICMPv6OptTargetAddress, Data: h.MAC}},
	})
}

func discovery(from, to ovstest.Host, icmpType uint8, body gopacket.SerializableLayer) []byte {
	const hopLimit = 14 + 7 // no checksum covers it
	frame := ovstest.IP(from, to, layers.IPProtocolICMPv6, &layers.ICMPv6{TypeCode: layers.CreateICMPv6TypeCode(icmpType, 0)}, body)
	return slices.Replace(frame, hopLimit, hopLimit+1, 255)
}
