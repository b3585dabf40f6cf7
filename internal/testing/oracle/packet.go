package oracle

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// A Field is one value that a packet has.
type Field int

// The fields. Those from OutPort on are metadata: zero as a packet enters the
// chain, and gone when it leaves.
const (
	InPort Field = iota
	EthType
	Proto
	Src
	Dst
	TTL
	SrcPort
	DstPort
	OutPort
	Loopback
	Reg0
	Reg1
	Reg2
	numFields
)

// The values of EthType and Proto. The last of each stands for all the others.
const (
	IPv4  = 0x0800
	IPv6  = 0x86dd
	NotIP = 0x88b5

	TCP     = 6
	UDP     = 17
	NoPorts = 253
)

// Ports gives the names behind the values of InPort and OutPort. Zero is no
// port, and the last stands for any port that no rule names.
var Ports = []string{"", "p1", "p2", "p3", "other"}

func (f Field) isMetadata() bool { return f >= OutPort }
func (f Field) isRegister() bool { return f >= Reg0 }

// A Packet has a value for each field: zero, if it lacks the field's protocol.
type Packet [numFields]uint32

// IsIP reports whether p is IPv4 or IPv6.
func (p Packet) IsIP() bool { return p[EthType] == IPv4 || p[EthType] == IPv6 }

// HasPorts reports whether p is TCP or UDP.
func (p Packet) HasPorts() bool { return p.IsIP() && (p[Proto] == TCP || p[Proto] == UDP) }

// Real returns p with zeros in the fields of protocols that it does not carry.
func (p Packet) Real() Packet {
	if p[EthType] != IPv4 {
		p[Src], p[Dst] = 0, 0
	}
	if !p.IsIP() {
		p[Proto], p[TTL] = 0, 0
	}
	if !p.HasPorts() {
		p[SrcPort], p[DstPort] = 0, 0
	}
	return p
}

// Headers returns what is left of p on the wire.
func (p Packet) Headers() Packet {
	p[InPort] = 0
	return p.withMetadataOf(Packet{})
}

func (p Packet) withMetadataOf(other Packet) Packet {
	copy(p[OutPort:], other[OutPort:])
	return p
}

// Address returns the value of Src or Dst.
func (p Packet) Address(f Field) netip.Addr {
	return netip.AddrFrom4([4]byte{byte(p[f] >> 24), byte(p[f] >> 16), byte(p[f] >> 8), byte(p[f])})
}

// String writes p as a match.
func (p Packet) String() string {
	var terms []string
	add := func(present bool, name, value string) {
		if present {
			terms = append(terms, name+" == "+value)
		}
	}
	number := func(f Field) string { return fmt.Sprint(p[f]) }
	transport := "tcp"
	if p[Proto] == UDP {
		transport = "udp"
	}
	add(p[InPort] != 0, "inport", strconv.Quote(Ports[p[InPort]]))
	add(true, "eth.type", fmt.Sprintf("%#x", p[EthType]))
	add(p[EthType] == IPv4, "ip4.src", p.Address(Src).String())
	add(p[EthType] == IPv4, "ip4.dst", p.Address(Dst).String())
	add(p.IsIP(), "ip.proto", number(Proto))
	add(p.IsIP(), "ip.ttl", number(TTL))
	add(p.HasPorts(), transport+".src", number(SrcPort))
	add(p.HasPorts(), transport+".dst", number(DstPort))
	add(p[OutPort] != 0, "outport", strconv.Quote(Ports[p[OutPort]]))
	add(p[Loopback] != 0, "flags.loopback", number(Loopback))
	for f := Reg0; f <= Reg2; f++ {
		add(p[f] != 0, fmt.Sprint("reg", int(f-Reg0)), number(f))
	}
	return strings.Join(terms, " && ")
}

// A slice is some neighbouring bits of a field.
type slice struct {
	field        Field
	offset, bits int
}

// lowBits is how many bits of a field a slice may reach, unless it takes them
// all. The universe depends on that.
const lowBits = 2

func whole(f Field) slice { return slice{f, 0, 32} }

func (s slice) isWhole() bool      { return s.bits == 32 }
func (s slice) mask() uint32       { return ^uint32(0) >> (32 - s.bits) << s.offset }
func (s slice) of(v uint32) uint32 { return v & s.mask() >> s.offset }

func (s slice) get(p Packet) uint32 { return s.of(p[s.field]) }

func (s slice) set(p *Packet, v uint32) {
	p[s.field] = p[s.field]&^s.mask() | v<<s.offset&s.mask()
}
