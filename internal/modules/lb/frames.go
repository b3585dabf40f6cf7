package lb

import (
	"net/netip"
	"slices"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/flowpact/flowpact/module"
)

// A message is a [neighbor] or a [segment].
type message interface{ isMessage() }

// A neighbor says by ARP or neighbour discovery where an address is.
type neighbor struct {
	address netip.Addr
	mac     module.MAC
	// asks is the address that it wants to know in turn, if any.
	asks netip.Addr
}

// A segment is a TCP SYN or, failing that, a reset.
type segment struct {
	from, to netip.AddrPort
	seq, ack uint32
	syn      bool
}

func (neighbor) isMessage() {}
func (segment) isMessage()  {}

func address(b []byte) netip.Addr {
	a, _ := netip.AddrFromSlice(b)
	return a
}

// parse returns nil for a frame that says nothing to a prober.
func parse(frame []byte) message {
	packet := gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.NoCopy)
	ethernet, ok := packet.LinkLayer().(*layers.Ethernet)
	if !ok || !module.MAC(ethernet.SrcMAC).IsHost() {
		return nil
	}
	mac := module.MAC(ethernet.SrcMAC)
	var src, dst netip.Addr
	if ip := packet.NetworkLayer(); ip != nil {
		src, dst = address(ip.NetworkFlow().Src().Raw()), address(ip.NetworkFlow().Dst().Raw())
	}
	for _, layer := range packet.Layers() {
		switch layer := layer.(type) {
		case *layers.ARP:
			n := neighbor{address: address(layer.SourceProtAddress), mac: mac}
			if layer.Operation == layers.ARPRequest {
				n.asks = address(layer.DstProtAddress)
			}
			if n.address.Is4() {
				return n
			}
		case *layers.ICMPv6NeighborSolicitation:
			if src.Is6() {
				return neighbor{src, mac, address(layer.TargetAddress)}
			}
		case *layers.ICMPv6NeighborAdvertisement:
			return neighbor{address: address(layer.TargetAddress), mac: mac}
		case *layers.TCP:
			if layer.ACK && layer.SYN != layer.RST {
				from, to := netip.AddrPortFrom(src, uint16(layer.SrcPort)), netip.AddrPortFrom(dst, uint16(layer.DstPort))
				return segment{from, to, layer.Seq, layer.Ack, layer.SYN}
			}
		}
	}
	return nil
}

func (s segment) frame(to module.MAC) []byte {
	return packet(s.from.Addr(), s.to.Addr(), to, layers.IPProtocolTCP, &layers.TCP{
		SrcPort: layers.TCPPort(s.from.Port()), DstPort: layers.TCPPort(s.to.Port()),
		Seq: s.seq, SYN: s.syn, RST: !s.syn, Window: 1024,
	})
}

// solicitation asks who has an address.
func solicitation(source, wanted netip.Addr) []byte {
	if source.Is4() {
		return arp(layers.ARPRequest, source, wanted, module.MAC(layers.EthernetBroadcast))
	}
	w := wanted.As16()
	group := netip.AddrFrom16([16]byte{0xff, 0x02, 11: 0x01, 0xff, w[13], w[14], w[15]})
	return packet(source, group, module.MAC{0x33, 0x33, 0xff, w[13], w[14], w[15]}, layers.IPProtocolICMPv6,
		&layers.ICMPv6{TypeCode: layers.CreateICMPv6TypeCode(layers.ICMPv6TypeNeighborSolicitation, 0)},
		&layers.ICMPv6NeighborSolicitation{TargetAddress: w[:], Options: macOption(layers.ICMPv6OptSourceAddress, source)})
}

// answer tells n where the source that it asks for is.
func (n neighbor) answer() []byte {
	if n.asks.Is4() {
		return arp(layers.ARPReply, n.asks, n.address, n.mac)
	}
	const solicited, override = 0x40, 0x20
	to, flags := n.address, uint8(solicited|override)
	if to.IsUnspecified() { // It is about to take the address itself.
		to, flags = netip.IPv6LinkLocalAllNodes(), override
	}
	return packet(n.asks, to, n.mac, layers.IPProtocolICMPv6,
		&layers.ICMPv6{TypeCode: layers.CreateICMPv6TypeCode(layers.ICMPv6TypeNeighborAdvertisement, 0)},
		&layers.ICMPv6NeighborAdvertisement{Flags: flags, TargetAddress: n.asks.AsSlice(), Options: macOption(layers.ICMPv6OptTargetAddress, n.asks)})
}

func macOption(kind layers.ICMPv6Opt, source netip.Addr) layers.ICMPv6Options {
	mac := macOf(source)
	return layers.ICMPv6Options{{Type: kind, Data: mac[:]}}
}

func arp(operation uint16, source, to netip.Addr, toMAC module.MAC) []byte {
	mac, known := macOf(source), toMAC
	if operation == layers.ARPRequest {
		known = module.MAC{}
	}
	return serialize(source, toMAC, layers.EthernetTypeARP, &layers.ARP{
		AddrType: layers.LinkTypeEthernet, Protocol: layers.EthernetTypeIPv4, Operation: operation,
		SourceHwAddress: mac[:], SourceProtAddress: source.AsSlice(), DstHwAddress: known[:], DstProtAddress: to.AsSlice(),
	})
}

type transport interface {
	gopacket.SerializableLayer
	SetNetworkLayerForChecksum(gopacket.NetworkLayer) error
}

func packet(source, to netip.Addr, toMAC module.MAC, protocol layers.IPProtocol, header transport, body ...gopacket.SerializableLayer) []byte {
	const ttl = 255 // as neighbour discovery demands
	var ip interface {
		gopacket.NetworkLayer
		gopacket.SerializableLayer
	} = &layers.IPv6{Version: 6, NextHeader: protocol, HopLimit: ttl, SrcIP: source.AsSlice(), DstIP: to.AsSlice()}
	kind := layers.EthernetTypeIPv6
	if source.Is4() {
		ip, kind = &layers.IPv4{Version: 4, Protocol: protocol, TTL: ttl, SrcIP: source.AsSlice(), DstIP: to.AsSlice()}, layers.EthernetTypeIPv4
	}
	must(header.SetNetworkLayerForChecksum(ip))
	return serialize(source, toMAC, kind, slices.Concat([]gopacket.SerializableLayer{ip, header}, body)...)
}

func serialize(source netip.Addr, to module.MAC, kind layers.EthernetType, payload ...gopacket.SerializableLayer) []byte {
	from := macOf(source)
	var ethernet gopacket.SerializableLayer = &layers.Ethernet{SrcMAC: from[:], DstMAC: to[:], EthernetType: kind}
	buffer := gopacket.NewSerializeBuffer()
	options := gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}
	must(gopacket.SerializeLayers(buffer, options, slices.Insert(payload, 0, ethernet)...))
	return buffer.Bytes()
}

// must is for errors that only addresses of mixed families could cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
