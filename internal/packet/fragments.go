package packet

import (
	"math/rand/v2"
	"slices"
)

// fragmentSize fits every IPv6 link, and is the least that the userspace datapath reassembles.
const fragmentSize = 1280

// Fragments splits the IP datagram in a frame. A frame that is small enough, is a
// fragment already or cannot be read is returned as it is.
func Fragments(frame []byte) [][]byte {
	p, ok := parse(frame)
	if !ok || p.fragment || len(p.ip) <= fragmentSize {
		return [][]byte{frame}
	}
	split := p.splitIPv6
	if p.src.Is4() {
		split = p.splitIPv4
	}
	header, data, finish := split()
	room := (fragmentSize - len(header)) &^ 7
	if room <= 0 {
		return [][]byte{frame}
	}
	var frames [][]byte
	ethernet := frame[:2*macSize+len(p.tags)+2]
	for offset := 0; offset < len(data); offset += room {
		end := min(offset+room, len(data))
		fragment := slices.Concat(ethernet, header, data[offset:end])
		finish(fragment[len(ethernet):], uint16(offset), end < len(data))
		frames = append(frames, fragment)
	}
	return frames
}

// A finisher fills in the headers of one fragment. The offset is in bytes.
type finisher func(ip []byte, offset uint16, more bool)

func (p packet) splitIPv4() (header, data []byte, finish finisher) {
	size := int(p.ip[0]&0xf) * 4
	return p.ip[:size], p.ip[size:], func(ip []byte, offset uint16, more bool) {
		place := be.Uint16(ip[6:])&dontSplit | offset/8
		if more {
			place |= moreFragments
		}
		finishIPv4(ip, place)
	}
}

// finishIPv4 gives a packet its length, its flags and offset, and its checksum.
func finishIPv4(ip []byte, place uint16) {
	be.PutUint16(ip[2:], uint16(len(ip)))
	be.PutUint16(ip[6:], place)
	be.PutUint16(ip[10:], 0)
	be.PutUint16(ip[10:], checksum(ip[:int(ip[0]&0xf)*4]))
}

// splitIPv6 puts the fragment header after those that routers read (RFC 8200, 4.5).
func (p packet) splitIPv6() (header, data []byte, finish finisher) {
	size, nextAt := ipv6Size, 6
	for at, kind := size, p.ip[nextAt]; at+8 <= len(p.ip) && (kind == protoHopByHop || kind == protoRouting || kind == protoDestination); {
		end := min(at+8+8*int(p.ip[at+1]), len(p.ip))
		if kind != protoDestination {
			size, nextAt = end, at
		}
		at, kind = end, p.ip[at]
	}
	header = be.AppendUint32(slices.Concat(p.ip[:size], []byte{p.ip[nextAt], 0, 0, 0}), rand.Uint32())
	header[nextAt] = protoFragment
	return header, p.ip[size:], func(ip []byte, offset uint16, more bool) {
		if more {
			offset |= 1
		}
		be.PutUint16(ip[4:], uint16(len(ip)-ipv6Size))
		be.PutUint16(ip[size+2:], offset)
	}
}
