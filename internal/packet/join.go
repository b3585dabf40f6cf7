package packet

import (
	"net/netip"
	"slices"
)

const (
	// MaxJoined leaves room for the datagram in one OpenFlow message.
	MaxJoined = 64_000
	// maxJoining is how many datagrams a [Joiner] holds. A switch sends each in one burst, so only those that lost a fragment wait.
	maxJoining = 64
)

// A Joiner reassembles datagrams whose fragments come in order, as they do from a switch that has tracked them.
type Joiner struct{ partial []*datagram }

type datagram struct {
	datagramID
	frame []byte
	// ipAt and dataAt are where the frame's IP header starts, and what was split.
	ipAt, dataAt int
}

type datagramID struct {
	src, dst netip.Addr
	number   uint32
}

// Add takes a fragment, and returns its datagram's frame if that is now complete.
func (j *Joiner) Add(frame []byte) (whole []byte, complete bool) {
	p, ok := parse(frame)
	if !ok || !p.fragment {
		return nil, false
	}
	f := p.readFragment()
	id := datagramID{p.src, p.dst, f.number}
	d := &datagram{datagramID: id}
	if at := slices.IndexFunc(j.partial, func(other *datagram) bool { return other.datagramID == id }); at >= 0 {
		d = j.partial[at]
		j.partial = slices.Delete(j.partial, at, at+1)
	}
	if f.offset == 0 {
		d.ipAt = 2*macSize + len(p.tags) + 2
		d.frame, d.dataAt = slices.Concat(frame[:d.ipAt], f.header), d.ipAt+len(f.header)
	}
	if f.offset != len(d.frame)-d.dataAt || len(d.frame)+len(f.data) > MaxJoined {
		return nil, false
	}
	if d.frame = append(d.frame, f.data...); f.more {
		j.partial = append(j.partial[max(len(j.partial)+1-maxJoining, 0):], d)
		return nil, false
	}
	if ip := d.frame[d.ipAt:]; p.src.Is4() {
		finishIPv4(ip, be.Uint16(ip[6:])&dontSplit)
	} else {
		be.PutUint16(ip[4:], uint16(len(ip)-ipv6Size))
	}
	return d.frame, true
}

// A fragment has its datagram's header, but for the length and the checksum.
type fragment struct {
	header, data []byte
	number       uint32
	offset       int
	more         bool
}

func (p packet) readFragment() fragment {
	if p.src.Is4() {
		size, place := int(p.ip[0]&0xf)*4, be.Uint16(p.ip[6:])
		return fragment{p.ip[:size], p.ip[size:], uint32(be.Uint16(p.ip[4:])), int(place&0x1fff) * 8, place&moreFragments != 0}
	}
	at := p.fragmentAt
	header, place := slices.Clone(p.ip[:at]), be.Uint16(p.ip[at+2:])
	header[p.fragmentNamedAt] = p.ip[at]
	return fragment{header, p.ip[at+8:], be.Uint32(p.ip[at+4:]), int(place &^ 7), place&1 != 0}
}
