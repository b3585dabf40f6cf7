package module

import (
	"net/netip"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

// Headers are those of a [Packet]. What a frame lacks, or has only a part of, is zero.
type Headers struct {
	EthSrc, EthDst MAC
	// VLAN is that of the outer tag.
	VLAN uint16
	// Src and Dst are those of IP, or the sender and the target of ARP.
	Src, Dst netip.Addr
	Protocol Protocol
	// SrcPort and DstPort are those of TCP, UDP or SCTP.
	SrcPort, DstPort Port
	// Payload is the data of TCP or UDP, as far as the frame has it. It shares the frame's memory.
	Payload []byte
}

// Headers decodes the frame.
func (p Packet) Headers() (h Headers) {
	address := func(bytes []byte) netip.Addr {
		a, _ := netip.AddrFromSlice(bytes)
		return a
	}
	for _, layer := range decode(p.Frame) {
		if len(layer.LayerContents()) == 0 {
			break // It is cut short.
		}
		switch l := layer.(type) {
		case *layers.Ethernet:
			h.EthSrc, h.EthDst = MAC(l.SrcMAC), MAC(l.DstMAC)
		case *layers.Dot1Q:
			if h.VLAN == 0 {
				h.VLAN = l.VLANIdentifier
			}
		case *layers.ARP:
			h.Src, h.Dst = address(l.SourceProtAddress), address(l.DstProtAddress)
		case *layers.IPv4:
			h.Src, h.Dst, h.Protocol = address(l.SrcIP), address(l.DstIP), Protocol(l.Protocol)
		case *layers.IPv6:
			h.Src, h.Dst, h.Protocol = address(l.SrcIP), address(l.DstIP), Protocol(l.NextHeader)
		case *layers.IPv6HopByHop, *layers.IPv6Destination, *layers.IPv6Routing, *layers.IPv6Fragment:
			h.Protocol = Protocol(l.LayerContents()[0])
		case *layers.TCP:
			h.SrcPort, h.DstPort, h.Payload = Port(l.SrcPort), Port(l.DstPort), l.Payload
			return h
		case *layers.UDP:
			h.SrcPort, h.DstPort, h.Payload = Port(l.SrcPort), Port(l.DstPort), l.Payload
			return h
		case *layers.SCTP:
			h.SrcPort, h.DstPort = Port(l.SrcPort), Port(l.DstPort)
			return h
		}
		// What a tunnel or an ICMP error carries is not the packet that the switch saw.
		if h.Src.IsValid() && !h.Protocol.HasPorts() && !isExtension(h.Protocol) {
			break
		}
	}
	return h
}

// decode goes on into a first fragment, where the library stops.
func decode(frame []byte) []gopacket.Layer {
	all := gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.NoCopy).Layers()
	for i, layer := range all {
		var next layers.IPProtocol
		if l, ok := layer.(*layers.IPv4); ok && l.Flags&layers.IPv4MoreFragments != 0 && l.FragOffset == 0 {
			next = l.Protocol
		} else if l, ok := layer.(*layers.IPv6Fragment); ok && l.FragmentOffset == 0 {
			next = l.NextHeader
		}
		if Protocol(next).HasPorts() {
			return append(all[:i+1], gopacket.NewPacket(layer.LayerPayload(), next, gopacket.NoCopy).Layers()...)
		}
	}
	return all
}

func isExtension(p Protocol) bool {
	number := layers.IPProtocol(p)
	return number == layers.IPProtocolIPv6HopByHop || number == layers.IPProtocolIPv6Destination || number == layers.IPProtocolIPv6Routing || number == layers.IPProtocolIPv6Fragment
}
