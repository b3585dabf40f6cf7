package packet

import "net/netip"

// Headers are those of an IP packet, for reports.
type Headers struct {
	SrcMAC, DstMAC [macSize]byte
	Tagged         bool
	VLAN           uint16
	Src, Dst       netip.Addr
	Protocol       uint8
	// Transport is the first four bytes that follow IP's headers, and nil if the packet does not have them.
	Transport []byte
}

// ReadHeaders reports false unless a frame has a whole IP packet.
func ReadHeaders(frame []byte) (Headers, bool) {
	p, ok := parse(frame)
	if !ok {
		return Headers{}, false
	}
	h := Headers{SrcMAC: [macSize]byte(p.ethSrc), DstMAC: [macSize]byte(p.ethDst), Src: p.src, Dst: p.dst, Protocol: p.proto}
	if h.Tagged = len(p.tags) > 0; h.Tagged {
		h.VLAN = be.Uint16(p.tags[2:]) & 0xfff
	}
	if !p.later && len(p.payload) >= 4 {
		h.Transport = p.payload[:4]
	}
	return h, true
}
