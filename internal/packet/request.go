package packet

import (
	"net/netip"
)

// Request returns an empty UDP datagram that goes the other way than a reply's frame does.
func Request(reply []byte, from, to netip.AddrPort) ([]byte, bool) {
	const usualTTL = 64
	p, ok := parse(reply)
	if !ok {
		return nil, false
	}
	p.ethSrc, p.ethDst, p.src, p.dst = p.ethDst, p.ethSrc, from.Addr(), to.Addr()
	header := be.AppendUint16(be.AppendUint16(be.AppendUint16(nil, from.Port()), to.Port()), udpSize)
	return p.carrying(protoUDP, usualTTL, append(header, 0, 0)), true
}
