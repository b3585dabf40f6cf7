package router

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/gopacket/gopacket/layers"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/frames"
)

const ethernetHeader = 14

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
	from := frames.Host{MAC: l.mac, Addr: filter(l.addresses, linkLocal.Contains)[0]}
	return frames.ICMPv6(from, frames.AllNodes, layers.ICMPv6TypeRouterAdvertisement,
		&layers.ICMPv6RouterAdvertisement{HopLimit: replyTTL, RouterLifetime: routerLifetime, Options: options})
}

// destination returns the destination address of an untagged IP frame, or the zero address.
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
