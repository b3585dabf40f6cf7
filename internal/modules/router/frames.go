package router

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/flowpact/flowpact/module"
)

const ethernetHeader = 14

// The flags of a neighbour advertisement.
const (
	flagRouter    = 0x80
	flagSolicited = 0x40
	flagOverride  = 0x20
)

var (
	broadcast = module.MAC{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}
	allNodes  = netip.IPv6LinkLocalAllNodes()
)

// A message is what ARP or neighbour discovery says.
type message struct {
	// address is at mac. It is unspecified in a probe for a duplicate address.
	address netip.Addr
	mac     module.MAC
	// solicited is the address that an IPv6 solicitation asks for.
	solicited netip.Addr
	// isAnswer says that it is an answer or an announcement, and no question.
	isAnswer bool
}

func parseMessage(frame []byte) (message, bool) {
	packet := gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.NoCopy)
	ethernet, ok := packet.LinkLayer().(*layers.Ethernet)
	if !ok || packet.ErrorLayer() != nil {
		return message{}, false
	}
	m := message{mac: module.MAC(ethernet.SrcMAC)}
	takeMAC := func(options layers.ICMPv6Options, wanted layers.ICMPv6Opt) {
		for _, option := range options {
			if option.Type == wanted && len(option.Data) == len(m.mac) {
				m.mac = module.MAC(option.Data)
			}
		}
	}
	for _, layer := range packet.Layers() {
		switch layer := layer.(type) {
		case *layers.ARP:
			if len(layer.SourceHwAddress) != len(m.mac) {
				return m, false
			}
			m.mac = module.MAC(layer.SourceHwAddress)
			m.address, _ = netip.AddrFromSlice(layer.SourceProtAddress)
			m.isAnswer = layer.Operation == layers.ARPReply || slices.Equal(layer.SourceProtAddress, layer.DstProtAddress)
			return m, m.address.Is4() && m.mac.IsHost()
		case *layers.IPv6:
			m.address, _ = netip.AddrFromSlice(layer.SrcIP)
		case *layers.ICMPv6NeighborSolicitation:
			m.solicited, _ = netip.AddrFromSlice(layer.TargetAddress)
			takeMAC(layer.Options, layers.ICMPv6OptSourceAddress)
			return m, m.mac.IsHost()
		case *layers.ICMPv6NeighborAdvertisement:
			m.address, _ = netip.AddrFromSlice(layer.TargetAddress)
			takeMAC(layer.Options, layers.ICMPv6OptTargetAddress)
			m.isAnswer = true
			return m, m.mac.IsHost()
		}
	}
	return m, false
}

// whoHas asks a segment for an address. Asking for one's own IPv4 address announces it.
func whoHas(mac module.MAC, from, target netip.Addr) []byte {
	if target.Is4() {
		return serialize(mac, broadcast, layers.EthernetTypeARP, &layers.ARP{
			AddrType: layers.LinkTypeEthernet, Protocol: layers.EthernetTypeIPv4, Operation: layers.ARPRequest,
			SourceHwAddress: mac[:], SourceProtAddress: from.AsSlice(),
			DstHwAddress: make([]byte, len(mac)), DstProtAddress: target.AsSlice(),
		})
	}
	t := target.As16()
	group := netip.AddrFrom16([16]byte{0xff, 0x02, 11: 0x01, 0xff, t[13], t[14], t[15]})
	return discovery(mac, multicastMAC(group), from, group, layers.ICMPv6TypeNeighborSolicitation,
		&layers.ICMPv6NeighborSolicitation{
			TargetAddress: target.AsSlice(),
			Options:       layers.ICMPv6Options{{Type: layers.ICMPv6OptSourceAddress, Data: mac[:]}},
		})
}

// announcement tells a segment, unasked, that an address is at a MAC.
func announcement(mac module.MAC, address netip.Addr) []byte {
	if address.Is4() {
		return whoHas(mac, address, address)
	}
	return advertisement(mac, message{address: netip.IPv6Unspecified(), solicited: address})
}

// advertisement answers a solicitation, as RFC 4861 section 7.2.4 says.
func advertisement(mac module.MAC, asked message) []byte {
	to, toMAC, flags := asked.address, asked.mac, uint8(flagRouter|flagOverride|flagSolicited)
	if to.IsUnspecified() {
		to, toMAC, flags = allNodes, multicastMAC(allNodes), flagRouter|flagOverride
	}
	return discovery(mac, toMAC, asked.solicited, to, layers.ICMPv6TypeNeighborAdvertisement,
		&layers.ICMPv6NeighborAdvertisement{
			Flags: flags, TargetAddress: asked.solicited.AsSlice(),
			Options: layers.ICMPv6Options{{Type: layers.ICMPv6OptTargetAddress, Data: mac[:]}},
		})
}

// routerAdvertisement offers the router and the interface's subnets, with the defaults of RFC 4861 section 6.2.1.
func (l *iface) routerAdvertisement() []byte {
	const (
		routerLifetime                   = 30 * 60
		validLifetime, preferredLifetime = 30 * 24 * 3600, 7 * 24 * 3600
		onLink, autonomous               = 0x80, 0x40
		leastMTU                         = 1280
	)
	options := layers.ICMPv6Options{{Type: layers.ICMPv6OptSourceAddress, Data: l.mac[:]}}
	if l.advert.mtu >= leastMTU {
		options = append(options, layers.ICMPv6Option{
			Type: layers.ICMPv6OptMTU, Data: binary.BigEndian.AppendUint32([]byte{0, 0}, uint32(l.advert.mtu)),
		})
	}
	for _, prefix := range l.prefixes(module.IPv6) {
		data := []byte{byte(prefix.Bits()), onLink}
		if slices.Contains(l.advert.autonomous, prefix) {
			data[1] |= autonomous
		}
		for _, word := range []uint32{validLifetime, preferredLifetime, 0} {
			data = binary.BigEndian.AppendUint32(data, word)
		}
		options = append(options, layers.ICMPv6Option{Type: layers.ICMPv6OptPrefixInfo, Data: append(data, prefix.Addr().AsSlice()...)})
	}
	from := filter(l.addresses, linkLocal.Contains)[0]
	return discovery(l.mac, multicastMAC(allNodes), from, allNodes, layers.ICMPv6TypeRouterAdvertisement,
		&layers.ICMPv6RouterAdvertisement{HopLimit: replyTTL, RouterLifetime: routerLifetime, Options: options})
}

func discovery(fromMAC, toMAC module.MAC, from, to netip.Addr, icmpType uint8, body gopacket.SerializableLayer) []byte {
	ip := &layers.IPv6{
		Version: 6, NextHeader: layers.IPProtocolICMPv6, HopLimit: linkOnlyTTL, SrcIP: from.AsSlice(), DstIP: to.AsSlice(),
	}
	icmp := &layers.ICMPv6{TypeCode: layers.CreateICMPv6TypeCode(icmpType, 0)}
	if err := icmp.SetNetworkLayerForChecksum(ip); err != nil {
		return nil
	}
	return serialize(fromMAC, toMAC, layers.EthernetTypeIPv6, ip, icmp, body)
}

// serialize returns nil for layers that make no frame, as when a stray packet gave an address of the wrong family.
func serialize(from, to module.MAC, ethType layers.EthernetType, payload ...gopacket.SerializableLayer) []byte {
	var ethernet gopacket.SerializableLayer = &layers.Ethernet{SrcMAC: from[:], DstMAC: to[:], EthernetType: ethType}
	buffer := gopacket.NewSerializeBuffer()
	options := gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}
	if err := gopacket.SerializeLayers(buffer, options, slices.Insert(payload, 0, ethernet)...); err != nil {
		return nil
	}
	return buffer.Bytes()
}

func multicastMAC(group netip.Addr) module.MAC {
	g := group.As16()
	return module.MAC{0x33, 0x33, g[12], g[13], g[14], g[15]}
}

// destination returns that of an untagged IP frame, or the zero address.
func destination(frame []byte, family module.Family) netip.Addr {
	start, end := ethernetHeader+16, ethernetHeader+20
	if family == module.IPv6 {
		start, end = ethernetHeader+24, ethernetHeader+40
	}
	if len(frame) < end {
		return netip.Addr{}
	}
	address, _ := netip.AddrFromSlice(frame[start:end])
	return address
}

// nextHop reads [module.Family.NextHop]: reg7, or xxreg1, which is reg4 to reg7.
func nextHop(registers [10]uint32, family module.Family) netip.Addr {
	words := registers[4:8]
	if family == module.IPv4 {
		words = registers[7:8]
	}
	var bytes []byte
	for _, word := range words {
		bytes = binary.BigEndian.AppendUint32(bytes, word)
	}
	address, _ := netip.AddrFromSlice(bytes)
	return address
}

// readdress returns a copy of frame for another MAC.
func readdress(frame []byte, to module.MAC) []byte { return slices.Concat(to[:], frame[len(to):]) }
