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

var broadcast = module.MAC{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}

// A message is what ARP or neighbour discovery says.
type message struct {
	// address is at mac. It is unspecified in a probe for a duplicate address.
	address netip.Addr
	mac     module.MAC
	// solicited is the address that an IPv6 solicitation asks for.
	solicited netip.Addr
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
			return m, m.mac.IsHost()
		}
	}
	return m, false
}

// question asks the subnet who has an address.
func (s subnet) question(target netip.Addr) ([]byte, error) {
	mac := s.link.mac
	if target.Is4() {
		return serialize(mac, broadcast, layers.EthernetTypeARP, &layers.ARP{
			AddrType: layers.LinkTypeEthernet, Protocol: layers.EthernetTypeIPv4, Operation: layers.ARPRequest,
			SourceHwAddress: mac[:], SourceProtAddress: s.own.AsSlice(),
			DstHwAddress: make([]byte, len(mac)), DstProtAddress: target.AsSlice(),
		})
	}
	t := target.As16()
	group := netip.AddrFrom16([16]byte{0xff, 0x02, 11: 0x01, 0xff, t[13], t[14], t[15]})
	return discovery(mac, multicastMAC(group), s.own, group, layers.ICMPv6TypeNeighborSolicitation,
		&layers.ICMPv6NeighborSolicitation{
			TargetAddress: target.AsSlice(),
			Options:       layers.ICMPv6Options{{Type: layers.ICMPv6OptSourceAddress, Data: mac[:]}},
		})
}

// advertisement answers a solicitation, as RFC 4861 section 7.2.4 says.
func (l *link) advertisement(asked message) ([]byte, error) {
	to, toMAC, flags := asked.address, asked.mac, uint8(flagRouter|flagOverride|flagSolicited)
	if to.IsUnspecified() {
		to = netip.IPv6LinkLocalAllNodes()
		toMAC, flags = multicastMAC(to), flagRouter|flagOverride
	}
	return discovery(l.mac, toMAC, asked.solicited, to, layers.ICMPv6TypeNeighborAdvertisement,
		&layers.ICMPv6NeighborAdvertisement{
			Flags: flags, TargetAddress: asked.solicited.AsSlice(),
			Options: layers.ICMPv6Options{{Type: layers.ICMPv6OptTargetAddress, Data: l.mac[:]}},
		})
}

func discovery(fromMAC, toMAC module.MAC, from, to netip.Addr, icmpType uint8, body gopacket.SerializableLayer) ([]byte, error) {
	ip := &layers.IPv6{
		Version: 6, NextHeader: layers.IPProtocolICMPv6, HopLimit: 255, SrcIP: from.AsSlice(), DstIP: to.AsSlice(),
	}
	icmp := &layers.ICMPv6{TypeCode: layers.CreateICMPv6TypeCode(icmpType, 0)}
	if err := icmp.SetNetworkLayerForChecksum(ip); err != nil {
		return nil, err
	}
	return serialize(fromMAC, toMAC, layers.EthernetTypeIPv6, ip, icmp, body)
}

func serialize(from, to module.MAC, ethType layers.EthernetType, payload ...gopacket.SerializableLayer) ([]byte, error) {
	var ethernet gopacket.SerializableLayer = &layers.Ethernet{SrcMAC: from[:], DstMAC: to[:], EthernetType: ethType}
	buffer := gopacket.NewSerializeBuffer()
	options := gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}
	err := gopacket.SerializeLayers(buffer, options, slices.Insert(payload, 0, ethernet)...)
	return buffer.Bytes(), err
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

// readdress returns a copy of frame with new MACs.
func readdress(frame []byte, from, to module.MAC) []byte {
	return slices.Concat(to[:], from[:], frame[len(to)+len(from):])
}
