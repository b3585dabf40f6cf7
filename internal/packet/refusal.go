package packet

import (
	"net/netip"
	"slices"
)

// Codes of "destination unreachable".
const (
	codeDefault = 1 // the host for IPv4, and prohibited for IPv6
	codePort4   = 3
	codePort6   = 4
)

// turnAround addresses p to its sender, and reports whether it may be answered. Only a packet from
// one host to another may (RFC 1122 3.2.2, RFC 4443 2.4).
func (p *packet) turnAround() bool {
	p.ethSrc, p.ethDst, p.src, p.dst = p.ethDst, p.ethSrc, p.dst, p.src
	return (p.ethSrc[0]|p.ethDst[0])&1 == 0 && isHost(p.src) && isHost(p.dst)
}

// ExceedsMTU returns the ICMP error that tells a frame's sender of a link's MTU (RFC 1191, RFC 8201).
func ExceedsMTU(frame []byte, mtu uint16) ([]byte, bool) {
	p, ok := parse(frame)
	if !ok || !p.turnAround() {
		return nil, false
	}
	header := [icmpSize]byte{2}
	if p.src.Is4() {
		header = [icmpSize]byte{3, 4}
	}
	be.PutUint16(header[6:], mtu)
	return p.icmpError(header)
}

// rejection tells the sender that p will not be delivered.
func (p packet) rejection() ([]byte, bool) {
	switch {
	case !p.turnAround():
		return nil, false
	case p.proto == protoTCP:
		return p.reset()
	case p.proto != protoUDP:
		return p.unreachable(codeDefault)
	case p.src.Is4(): // a socket takes any other code for a passing fault, and waits on
		return p.unreachable(codePort4)
	}
	return p.unreachable(codePort6)
}

func isHost(a netip.Addr) bool { return a.IsGlobalUnicast() || a.IsLinkLocalUnicast() }

func (p packet) unreachable(code uint8) ([]byte, bool) {
	if p.src.Is4() {
		return p.icmpError([icmpSize]byte{3, code})
	}
	return p.icmpError([icmpSize]byte{1, code})
}

// icmpError returns one that quotes as much of p as fits in the
// packet that every host must accept (RFC 1812 4.3.2.3, RFC 4443 2.4).
func (p packet) icmpError(header [icmpSize]byte) ([]byte, bool) {
	if p.later || p.isICMPError() {
		return nil, false
	}
	proto, room := uint8(protoICMP4), 576-ipv4Size-icmpSize
	if !p.src.Is4() {
		proto, room = protoICMP6, 1280-ipv6Size-icmpSize
	}
	return p.carrying(proto, topTTL, slices.Concat(header[:], p.ip[:min(len(p.ip), room)])), true
}

// isICMPError counts ICMP that is too short to tell as an error.
func (p packet) isICMPError() bool {
	if p.src.Is4() {
		// Unreachable, source quench, redirect, time exceeded and parameter problem.
		return p.proto == protoICMP4 && (len(p.payload) < icmpSize || slices.Contains([]uint8{3, 4, 5, 11, 12}, p.payload[0]))
	}
	const firstInformation, redirect = 128, 137
	return p.proto == protoICMP6 && (len(p.payload) < icmpSize || p.payload[0] < firstInformation || p.payload[0] == redirect)
}

// TCP flags.
const (
	tcpFIN = 0x01
	tcpSYN = 0x02
	tcpRST = 0x04
	tcpACK = 0x10
)

// reset returns what a closed port answers to p (RFC 9293 3.10.7.1).
func (p packet) reset() ([]byte, bool) {
	in := p.payload
	if p.proto != protoTCP || p.later || len(in) < tcpSize {
		return nil, false
	}
	header, flags := 4*int(in[12]>>4), in[13]
	if header < tcpSize || header > len(in) || flags&tcpRST != 0 {
		return nil, false
	}

	out := make([]byte, tcpSize)
	copy(out[0:2], in[2:4])
	copy(out[2:4], in[0:2])
	out[12], out[13] = tcpSize/4<<4, tcpRST
	if flags&tcpACK != 0 {
		copy(out[4:8], in[8:12])
	} else {
		next := be.Uint32(in[4:]) + uint32(len(in)-header)
		for _, counted := range []uint8{tcpSYN, tcpFIN} {
			if flags&counted != 0 {
				next++
			}
		}
		be.PutUint32(out[8:], next)
		out[13] |= tcpACK
	}
	return p.carrying(protoTCP, topTTL, out), true
}
