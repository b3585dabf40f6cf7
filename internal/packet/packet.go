package packet

import (
	"encoding/binary"
	"net/netip"
	"slices"
)

var be = binary.BigEndian

const (
	typeIPv4      = 0x0800
	typeARP       = 0x0806
	typeVLAN      = 0x8100
	typeIPv6      = 0x86dd
	typeQinQ      = 0x88a8
	macSize       = 6
	ipv4Size      = 20
	ipv6Size      = 40
	icmpSize      = 8
	udpSize       = 8
	tcpSize       = 20
	topTTL        = 255
	dontSplit     = 0x4000
	moreFragments = 0x2000
)

// IP protocols.
const (
	protoHopByHop    = 0
	protoICMP4       = 1
	protoTCP         = 6
	protoUDP         = 17
	protoRouting     = 43
	protoFragment    = 44
	protoAuth        = 51
	protoICMP6       = 58
	protoDestination = 60
)

// checksumAt is where each protocol's header has its checksum.
var checksumAt = map[uint8]int{protoICMP4: 2, protoICMP6: 2, protoTCP: 16, protoUDP: 6}

// packet is an IP packet in a frame. Its slices point into that frame.
type packet struct {
	ethDst, ethSrc []byte
	tags           []byte // VLAN headers
	ip             []byte // the whole packet, without the frame's padding
	src, dst       netip.Addr
	class          uint8 // DSCP and ECN
	ttl, proto     uint8
	fragment       bool
	later          bool   // a fragment that is not the first
	payload        []byte // what follows IP's own headers
	// In ip, IPv6's fragment header starts at fragmentAt, and the header before it names it at fragmentNamedAt.
	fragmentAt, fragmentNamedAt int
}

func parse(frame []byte) (p packet, ok bool) {
	for at := 2 * macSize; at+2 <= len(frame); at += 4 {
		p.ethDst, p.ethSrc, p.tags = frame[:macSize], frame[macSize:2*macSize], frame[2*macSize:at]
		switch be.Uint16(frame[at:]) {
		case typeVLAN, typeQinQ:
			continue
		case typeIPv4:
			ok = p.readIPv4(frame[at+2:])
		case typeIPv6:
			ok = p.readIPv6(frame[at+2:])
		}
		break
	}
	return p, ok
}

func (p *packet) readIPv4(b []byte) bool {
	if len(b) < ipv4Size || b[0]>>4 != 4 {
		return false
	}
	header, total := 4*int(b[0]&0xf), int(be.Uint16(b[2:]))
	if header < ipv4Size || total < header || total > len(b) {
		return false
	}
	const offset = 0x1fff
	place := be.Uint16(b[6:])
	p.fragment, p.later = place&(moreFragments|offset) != 0, place&offset != 0
	p.ip, p.payload = b[:total], b[header:total]
	p.class, p.ttl, p.proto = b[1], b[8], b[9]
	p.src, p.dst = netip.AddrFrom4([4]byte(b[12:])), netip.AddrFrom4([4]byte(b[16:]))
	return true
}

func (p *packet) readIPv6(b []byte) bool {
	if len(b) < ipv6Size || b[0]>>4 != 6 {
		return false
	}
	total := ipv6Size + int(be.Uint16(b[4:]))
	if total > len(b) {
		return false
	}
	p.ip, p.payload = b[:total], b[ipv6Size:total]
	p.class, p.proto, p.ttl = uint8(be.Uint16(b)>>4), b[6], b[7]
	p.src, p.dst = netip.AddrFrom16([16]byte(b[8:])), netip.AddrFrom16([16]byte(b[24:]))

	for namedAt := 6; !p.later && slices.Contains([]uint8{protoHopByHop, protoRouting, protoFragment, protoAuth, protoDestination}, p.proto); {
		at, size := total-len(p.payload), 8
		if len(p.payload) < size {
			return false
		}
		switch p.proto {
		case protoFragment:
			p.fragment, p.later = true, be.Uint16(p.payload[2:])>>3 != 0
			p.fragmentAt, p.fragmentNamedAt = at, namedAt
		case protoAuth:
			size += 4 * int(p.payload[1])
		default:
			size += 8 * int(p.payload[1])
		}
		if len(p.payload) < size {
			return false
		}
		p.proto, p.payload, namedAt = p.payload[0], p.payload[size:], at
	}
	return true
}

func (p packet) ethernet(kind uint16) []byte {
	return be.AppendUint16(slices.Concat(p.ethDst, p.ethSrc, p.tags), kind)
}

// carrying returns a frame with p's addresses around body, whose checksum it fills in.
func (p packet) carrying(proto, ttl uint8, body []byte) []byte {
	const ecn = 3 // marks belong to the packet that met the congestion
	class := p.class &^ ecn
	addresses := slices.Concat(p.src.AsSlice(), p.dst.AsSlice())

	var pseudo []byte
	if proto != protoICMP4 {
		pseudo = be.AppendUint16(append(slices.Clip(addresses), 0, proto), uint16(len(body)))
	}
	sum := checksum(append(pseudo, body...))
	if sum == 0 && proto == protoUDP {
		sum = 0xffff // zero would mean that there is none
	}
	be.PutUint16(body[checksumAt[proto]:], sum)

	if !p.src.Is4() {
		b := be.AppendUint32(p.ethernet(typeIPv6), 6<<28|uint32(class)<<20)
		b = append(be.AppendUint16(b, uint16(len(body))), proto, ttl)
		return slices.Concat(b, addresses, body)
	}
	header := be.AppendUint16([]byte{4<<4 | ipv4Size/4, class}, uint16(ipv4Size+len(body)))
	header = append(be.AppendUint32(header, dontSplit), ttl, proto, 0, 0)
	header = append(header, addresses...)
	be.PutUint16(header[10:], checksum(header))
	return slices.Concat(p.ethernet(typeIPv4), header, body)
}

// checksum is the Internet checksum of RFC 1071.
func checksum(b []byte) uint16 {
	var sum uint32
	for ; len(b) >= 2; b = b[2:] {
		sum += uint32(be.Uint16(b))
	}
	if len(b) == 1 {
		sum += uint32(b[0]) << 8
	}
	for sum > 0xffff {
		sum = sum>>16 + sum&0xffff
	}
	return ^uint16(sum)
}
