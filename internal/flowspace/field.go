package flowspace

import (
	"iter"
	"math/bits"
	"slices"
)

// A Field is one dimension of the packet space. Protocols that keep a header
// field in the same place share one, as they do in the switch; a field means
// nothing in a packet that lacks its protocol.
type Field uint8

// The fields. Their order is the order in which a packet is printed.
const (
	InPort  Field = iota // a port name: see [PortValue]
	OutPort              // likewise
	EthSrc
	EthDst
	EthType
	VlanTCI
	IP4Src
	IP4Dst
	IP6Src
	IP6Dst
	IP6Label
	IPProto
	IPDSCP
	IPECN
	IPTTL
	IPFrag
	ARPOp
	ARPSpa
	ARPTpa
	ARPSha
	ARPTha
	SrcPort
	DstPort
	TCPFlags
	ICMPType
	ICMPCode
	NDTarget
	NDSll
	NDTll
	CtState // of a tracked packet
	CtMark
	CtLabel
	CtSrc // the connection's addresses and ports as its first packet had them
	CtDst
	CtSrcPort
	CtDstPort
	Flags
	Reg0 // Reg0+n is register n, up to 15

	// Scratch carries a value between the copies that make up a swap.
	Scratch = Reg0 + 16
	// Spare and the fields after it are 128 bits wide. A flow dump uses them as it
	// needs, and rules as follows. A shorter value is kept in the top bits.
	Spare = Scratch + 1

	TunID    = Spare
	TunSrc   = Spare + 1
	TunDst   = Spare + 2
	Datapath = Spare + 3 // a name, like a port's
	// Lookups has what the switch's live tables would answer: a neighbour's MAC address, and in the low half whether dynamic sets hold the packet's addresses.
	Lookups = Spare + 4
	// Variable and the fields after it stand for values that a search has yet to choose.
	Variable = Spare + 5

	NumFields = 64
)

// Protocol numbers that prerequisites name.
const (
	EthIP4 = 0x0800
	EthARP = 0x0806
	EthIP6 = 0x86dd

	ProtoICMP4    = 1
	ProtoTCP      = 6
	ProtoUDP      = 17
	ProtoFragment = 44
	ProtoICMP6    = 58
	ProtoSCTP     = 132
)

// Bits of [CtState].
const (
	CtNew = 1 << iota
	CtEst
	CtRel
	CtRpl
	CtInv
	CtTrk
	CtSNAT
	CtDNAT
)

// Bits of [IPFrag].
const (
	FragAny   = 1
	FragLater = 2
)

var widths = func() (w [NumFields]int) {
	for f := range w {
		w[f] = 128
	}
	for f := Reg0; f < Scratch; f++ {
		w[f] = 32
	}
	for width, fields := range map[int][]Field{
		2: {IPECN, IPFrag}, 6: {IPDSCP}, 12: {TCPFlags}, 20: {IP6Label},
		8:  {IPProto, IPTTL, ARPOp, ICMPType, ICMPCode, CtState, Flags},
		16: {EthType, VlanTCI, SrcPort, DstPort, CtSrcPort, CtDstPort},
		32: {IP4Src, IP4Dst, ARPSpa, ARPTpa, CtMark},
		48: {EthSrc, EthDst, ARPSha, ARPTha, NDSll, NDTll},
	} {
		for _, f := range fields {
			w[f] = width
		}
	}
	return w
}()

var domains = func() (d [NumFields]Set) {
	for f := range d {
		d[f] = Range(Value{}, Ones(widths[f]))
	}
	d[IPFrag] = Of(0, FragAny, FragAny|FragLater)

	tagged := []Span{{}}
	for pcp := range uint64(8) {
		tagged = append(tagged, Span{V(pcp<<13 | 0x1000), V(pcp<<13 | 0x1fff)})
	}
	d[VlanTCI] = FromSpans(tagged)

	states := []uint64{CtTrk | CtInv}
	for _, state := range []uint64{CtNew, CtNew | CtRel, CtEst, CtEst | CtRpl, CtEst | CtRel, CtEst | CtRel | CtRpl, CtRel, CtRel | CtRpl} {
		for _, nat := range []uint64{0, CtSNAT, CtDNAT, CtSNAT | CtDNAT} {
			states = append(states, CtTrk|state|nat)
		}
	}
	d[CtState] = Of(states...)
	return d
}()

// Of returns the set of the given numbers.
func Of(numbers ...uint64) Set {
	spans := make([]Span, len(numbers))
	for i, n := range numbers {
		spans[i] = Span{V(n), V(n)}
	}
	return FromSpans(spans)
}

// Width returns the field's size in bits.
func (f Field) Width() int { return widths[f] }

// Domain returns the values that the field can have.
func (f Field) Domain() Set { return domains[f] }

// Patterns returns patterns whose union agrees with s on the field's domain. It
// uses the values that cannot occur to make do with fewer. The caller must not change them.
func (f Field) Patterns(s Set) (patterns []Pattern) {
	width := f.Width()
	switch {
	case domains[f].shape == solid:
		return s.Patterns(width)
	case width > 8:
		if p := s.shape.pattern; s.Contains(Masked(p, width).Intersect(domains[f])) {
			return []Pattern{p}
		}
		return s.Patterns(width)
	}

	if known := s.shape.fewest.Load(); known != nil && known.field == f {
		return known.patterns
	}
	if patterns = f.fewestPatterns(s); s.shape != solid {
		s.shape.fewest.Store(&fieldPatterns{f, patterns})
	}
	return patterns
}

// Tells reports whether some bits of the field may decide if a value is in s.
func (f Field) Tells(s Set, bits Value) bool {
	return slices.ContainsFunc(f.Patterns(s), func(p Pattern) bool { return !p.Mask.And(bits).IsZero() })
}

type fieldPatterns struct {
	field    Field
	patterns []Pattern
}

// fewestPatterns is [Field.Patterns] for a field that is narrow enough to try each value.
func (f Field) fewestPatterns(s Set) (patterns []Pattern) {
	width := f.Width()
	var in, out []uint64
	for n := range uint64(1) << width {
		if s.Has(V(n)) {
			in = append(in, n)
		} else if domains[f].Has(V(n)) {
			out = append(out, n)
		}
	}
	safe := func(value, mask uint64) bool {
		return !slices.ContainsFunc(out, func(n uint64) bool { return (n^value)&mask == 0 })
	}
	for len(in) > 0 {
		// Take in as many of the members as one pattern can, then let go of every bit that it can spare.
		value, mask := in[0], uint64(1)<<width-1
		for _, n := range in {
			if wider := mask &^ (n ^ value); safe(value, wider) {
				mask = wider
			}
		}
		for _, candidates := range [...]uint64{^value, value} {
			for bit := uint64(1); bit <= mask; bit <<= 1 {
				if candidates&bit != 0 && safe(value, mask&^bit) {
					mask &^= bit
				}
			}
		}
		patterns = append(patterns, Pattern{V(value & mask), V(mask)})
		in = slices.DeleteFunc(in, func(n uint64) bool { return (n^value)&mask == 0 })
	}
	return patterns
}

// Fields is a set of fields.
type Fields uint64

// Registers are the general-purpose fields.
const Registers Fields = 0xffff << Reg0

// FieldsOf returns the set of the given fields.
func FieldsOf(fields ...Field) (set Fields) {
	for _, f := range fields {
		set = set.With(f)
	}
	return set
}

// Has reports whether f is in the set.
func (s Fields) Has(f Field) bool { return s>>f&1 != 0 }

// With returns the set with f added.
func (s Fields) With(f Field) Fields { return s | 1<<f }

// All yields the fields in order.
func (s Fields) All() iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for rest := uint64(s); rest != 0 && yield(Field(bits.TrailingZeros64(rest))); {
			rest &= rest - 1
		}
	}
}

func (s Fields) count() int { return bits.OnesCount64(uint64(s)) }
