package frames

import (
	"net/netip"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/flowpact/flowpact/module"
)

// A Neighbor is what an ARP or neighbour discovery message says.
type Neighbor struct {
	// Host is the address that the message speaks for, and its MAC. The address
	// is unspecified in a probe for a duplicate address.
	Host
	// Target is the address that a request or a solicitation asks for.
	Target netip.Addr
	// IsAnswer is true for a reply, an advertisement and a gratuitous ARP.
	IsAnswer bool
}

// ParseNeighbor reads ARP, or a neighbour solicitation or advertisement. It
// returns false for any other frame, and for one that gives no host's MAC.
func ParseNeighbor(frame []byte) (Neighbor, bool) {
	packet := gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.NoCopy)
	ethernet, ok := packet.LinkLayer().(*layers.Ethernet)
	if !ok || packet.ErrorLayer() != nil {
		return Neighbor{}, false
	}
	n := Neighbor{Host: Host{MAC: module.MAC(ethernet.SrcMAC)}}
	takeMAC := func(options layers.ICMPv6Options, wanted layers.ICMPv6Opt) {
		for _, option := range options {
			if option.Type == wanted && len(option.Data) == len(n.MAC) {
				n.MAC = module.MAC(option.Data)
			}
		}
	}
	for _, layer := range packet.Layers() {
		switch layer := layer.(type) {
		case *layers.ARP:
			if len(layer.SourceHwAddress) != len(n.MAC) {
				return n, false
			}
			n.MAC, n.Addr = module.MAC(layer.SourceHwAddress), address(layer.SourceProtAddress)
			target := address(layer.DstProtAddress)
			if layer.Operation == layers.ARPRequest {
				n.Target = target
			}
			n.IsAnswer = layer.Operation == layers.ARPReply || n.Addr == target
			return n, n.Addr.Is4() && n.MAC.IsHost()
		case *layers.IPv6:
			n.Addr = address(layer.SrcIP)
		case *layers.ICMPv6NeighborSolicitation:
			n.Target = address(layer.TargetAddress)
			takeMAC(layer.Options, layers.ICMPv6OptSourceAddress)
			return n, n.Addr.Is6() && n.MAC.IsHost()
		case *layers.ICMPv6NeighborAdvertisement:
			n.Addr, n.IsAnswer = address(layer.TargetAddress), true
			takeMAC(layer.Options, layers.ICMPv6OptTargetAddress)
			return n, n.MAC.IsHost()
		}
	}
	return n, false
}

func address(b []byte) netip.Addr {
	a, _ := netip.AddrFromSlice(b)
	return a
}

// Solicitation asks a link who has an address, by ARP or neighbour discovery.
func Solicitation(from Host, target netip.Addr) []byte {
	if from.Addr.Is4() != target.Is4() {
		return nil
	}
	if target.Is4() {
		return arp(layers.ARPRequest, from, Host{Addr: target}, Broadcast)
	}
	t := target.As16()
	solicitedNode := multicast(netip.AddrFrom16([16]byte{0xff, 0x02, 11: 0x01, 0xff, t[13], t[14], t[15]}))
	return ICMPv6(from, solicitedNode, layers.ICMPv6TypeNeighborSolicitation, &layers.ICMPv6NeighborSolicitation{
		TargetAddress: t[:], Options: layers.ICMPv6Options{{Type: layers.ICMPv6OptSourceAddress, Data: from.MAC[:]}},
	})
}

// Answer tells the sender of a request that its target is at a MAC. For IPv6 it
// follows section 7.2.4 of RFC 4861, and says whether the target is a router.
func (n Neighbor) Answer(mac module.MAC, isRouter bool) []byte {
	from := Host{mac, n.Target}
	if n.Target.Is4() {
		return arp(layers.ARPReply, from, n.Host, n.MAC)
	}
	const router, solicited, override = 0x80, 0x40, 0x20
	to, flags := n.Host, uint8(solicited|override)
	if to.Addr.IsUnspecified() {
		to, flags = AllNodes, override
	}
	if isRouter {
		flags |= router
	}
	return ICMPv6(from, to, layers.ICMPv6TypeNeighborAdvertisement, &layers.ICMPv6NeighborAdvertisement{
		Flags: flags, TargetAddress: n.Target.AsSlice(), Options: layers.ICMPv6Options{{Type: layers.ICMPv6OptTargetAddress, Data: mac[:]}},
	})
}

// Announcement is a gratuitous ARP or an unsolicited neighbour advertisement.
func Announcement(of Host, isRouter bool) []byte {
	if of.Addr.Is4() {
		return Solicitation(of, of.Addr)
	}
	return Neighbor{Host: Host{Addr: netip.IPv6Unspecified()}, Target: of.Addr}.Answer(of.MAC, isRouter)
}

func arp(operation uint16, sender, target Host, to module.MAC) []byte {
	return serialize(sender.MAC, to, layers.EthernetTypeARP, &layers.ARP{
		AddrType: layers.LinkTypeEthernet, Protocol: layers.EthernetTypeIPv4, Operation: operation,
		SourceHwAddress: sender.MAC[:], SourceProtAddress: sender.Addr.AsSlice(),
		DstHwAddress: target.MAC[:], DstProtAddress: target.Addr.AsSlice(),
	})
}
