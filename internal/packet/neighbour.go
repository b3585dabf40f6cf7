package packet

import (
	"net/netip"
	"slices"
)

func (p packet) arpRequest() []byte {
	const ethernet, request = 1, 1
	b := be.AppendUint16(be.AppendUint16(p.ethernet(typeARP), ethernet), typeIPv4)
	b = be.AppendUint16(append(b, macSize, 4), request)
	return slices.Concat(b, p.ethSrc, p.src.AsSlice(), make([]byte, macSize), p.dst.AsSlice())
}

// Neighbour discovery, RFC 4861.
const (
	icmpSolicitation  = 135
	icmpAdvertisement = 136

	optionSourceMAC = 1
	optionTargetMAC = 2

	flagRouter    = 0x80
	flagSolicited = 0x40
	flagOverride  = 0x20
)

func (p packet) solicitation() []byte {
	target := p.dst.As16()
	group := [16]byte{0: 0xff, 1: 2, 11: 1, 12: 0xff, 13: target[13], 14: target[14], 15: target[15]}
	p.dst, p.ethDst = netip.AddrFrom16(group), append([]byte{0x33, 0x33}, group[12:]...)
	return p.discovery(icmpSolicitation, 0, target, optionSourceMAC)
}

func (p packet) advertisement(router bool) ([]byte, bool) {
	if p.proto != protoICMP6 || p.fragment || len(p.payload) < icmpSize+16 || p.payload[0] != icmpSolicitation {
		return nil, false
	}
	target := [16]byte(p.payload[icmpSize:])
	p.ethSrc, p.ethDst = p.ethDst, p.ethSrc
	p.src, p.dst = netip.AddrFrom16(target), p.src

	flags := uint8(flagSolicited | flagOverride)
	if p.dst.IsUnspecified() { // the asker is checking for a duplicate, and has no address yet
		p.dst, flags = netip.IPv6LinkLocalAllNodes(), flagOverride
	}
	if router {
		flags |= flagRouter
	}
	return p.discovery(icmpAdvertisement, flags, target, optionTargetMAC), true
}

// discovery returns a message whose one option holds the sender's MAC address.
func (p packet) discovery(kind, flags uint8, target [16]byte, option uint8) []byte {
	p.class = 0
	header := [icmpSize]byte{0: kind, 4: flags}
	return p.carrying(protoICMP6, topTTL, slices.Concat(header[:], target[:], []byte{option, 1}, p.ethSrc))
}
