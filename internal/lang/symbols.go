package lang

import (
	"fmt"
	"maps"
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/spell"
)

// Bits of the Flags field.
const (
	FlagLoopback = 1 << iota
	FlagNextHop
)

// The ct_mark field: rules have the low bits, and the core keeps the rest.
const (
	MarkBits    = 24
	AdmittedBit = 31
)

type notation uint8

const (
	decimal notation = iota
	hex
	ip4Address
	ip6Address
	macAddress
	portName
)

type access uint8

const (
	writable access = iota
	readOnly
	commitOnly // written by ct_commit alone
	packetOnly // has a meaning in a witness, but not in a rule
)

// A symbol names some bits of a field, or of neighbouring registers.
type symbol struct {
	name     string
	slice    fs.Slice // of an xxreg: 128 bits that start in its last register
	notation notation
	access   access
	needs    string // its prerequisite

	requires fs.Match
}

func whole(name string, f fs.Field, n notation, a access, needs string) *symbol {
	return &symbol{name: name, slice: f.Whole(), notation: n, access: a, needs: needs}
}

func part(name string, f fs.Field, offset, bits int, n notation, a access, needs string) *symbol {
	return &symbol{name: name, slice: fs.Slice{Field: f, Offset: offset, Bits: bits}, notation: n, access: a, needs: needs}
}

// headers lists the symbols that print a packet, in order. A prerequisite names
// only what comes before it.
var headers = append([]*symbol{
	whole("inport", fs.InPort, portName, writable, "1"),
	whole("outport", fs.OutPort, portName, writable, "1"),
	whole("eth.src", fs.EthSrc, macAddress, writable, "1"),
	whole("eth.dst", fs.EthDst, macAddress, writable, "1"),
	whole("eth.type", fs.EthType, hex, readOnly, "1"),
	whole("vlan.tci", fs.VlanTCI, hex, readOnly, "1"),
	whole("ip4.src", fs.IP4Src, ip4Address, writable, "ip4"),
	whole("ip4.dst", fs.IP4Dst, ip4Address, writable, "ip4"),
	whole("ip6.src", fs.IP6Src, ip6Address, writable, "ip6"),
	whole("ip6.dst", fs.IP6Dst, ip6Address, writable, "ip6"),
	whole("ip6.label", fs.IP6Label, hex, writable, "ip6"),
	whole("ip.proto", fs.IPProto, decimal, readOnly, "ip"),
	whole("ip.dscp", fs.IPDSCP, decimal, writable, "ip"),
	whole("ip.ecn", fs.IPECN, decimal, writable, "ip"),
	whole("ip.ttl", fs.IPTTL, decimal, writable, "ip"),
	whole("ip.frag", fs.IPFrag, decimal, readOnly, "ip"),
	whole("arp.op", fs.ARPOp, decimal, writable, "arp"),
	whole("arp.spa", fs.ARPSpa, ip4Address, writable, "arp"),
	whole("arp.tpa", fs.ARPTpa, ip4Address, writable, "arp"),
	whole("arp.sha", fs.ARPSha, macAddress, writable, "arp"),
	whole("arp.tha", fs.ARPTha, macAddress, writable, "arp"),
	whole("tcp.src", fs.SrcPort, decimal, writable, "tcp"),
	whole("tcp.dst", fs.DstPort, decimal, writable, "tcp"),
	whole("tcp.flags", fs.TCPFlags, hex, readOnly, "tcp"),
	whole("udp.src", fs.SrcPort, decimal, writable, "udp"),
	whole("udp.dst", fs.DstPort, decimal, writable, "udp"),
	whole("sctp.src", fs.SrcPort, decimal, writable, "sctp"),
	whole("sctp.dst", fs.DstPort, decimal, writable, "sctp"),
	whole("icmp4.type", fs.ICMPType, decimal, writable, "icmp4"),
	whole("icmp4.code", fs.ICMPCode, decimal, writable, "icmp4"),
	whole("icmp6.type", fs.ICMPType, decimal, writable, "icmp6"),
	whole("icmp6.code", fs.ICMPCode, decimal, writable, "icmp6"),
	whole("nd.target", fs.NDTarget, ip6Address, writable, "nd"),
	whole("nd.sll", fs.NDSll, macAddress, writable, "nd_ns"),
	whole("nd.tll", fs.NDTll, macAddress, writable, "nd_na"),
	part("ct.new", fs.CtState, 0, 1, decimal, readOnly, "ip"),
	part("ct.est", fs.CtState, 1, 1, decimal, readOnly, "ip"),
	part("ct.rel", fs.CtState, 2, 1, decimal, readOnly, "ip"),
	part("ct.rpl", fs.CtState, 3, 1, decimal, readOnly, "ip"),
	part("ct.inv", fs.CtState, 4, 1, decimal, readOnly, "ip"),
	part("ct.snat", fs.CtState, 6, 1, decimal, readOnly, "ip"),
	part("ct.dnat", fs.CtState, 7, 1, decimal, readOnly, "ip"),
	part("ct.admitted", fs.CtMark, AdmittedBit, 1, decimal, readOnly, "ip"),
	part("ct_mark", fs.CtMark, 0, MarkBits, hex, commitOnly, "ip"),
	whole("ct_label", fs.CtLabel, hex, commitOnly, "ip"),
	part("ct.ip4.src", fs.CtSrc, 0, 32, ip4Address, packetOnly, "ip4"),
	part("ct.ip4.dst", fs.CtDst, 0, 32, ip4Address, packetOnly, "ip4"),
	whole("ct.ip6.src", fs.CtSrc, ip6Address, packetOnly, "ip6"),
	whole("ct.ip6.dst", fs.CtDst, ip6Address, packetOnly, "ip6"),
	whole("ct.tp.src", fs.CtSrcPort, decimal, packetOnly, "ip"),
	whole("ct.tp.dst", fs.CtDstPort, decimal, packetOnly, "ip"),
	part("flags.loopback", fs.Flags, 0, 1, decimal, writable, "1"),
	part("flags.nexthop", fs.Flags, 1, 1, decimal, writable, "1"),
}, registers()...)

// RuleRegisters is how many registers rules have. The core keeps the rest.
const RuleRegisters = 10

func registers() (regs []*symbol) {
	for n := range fs.Field(16) {
		a := writable
		if n >= RuleRegisters {
			a = packetOnly
		}
		regs = append(regs, whole(fmt.Sprint("reg", n), fs.Reg0+n, hex, a, "1"))
	}
	return regs
}

// overlays are other names for bits that headers already has.
var overlays = []*symbol{
	part("vlan.vid", fs.VlanTCI, 0, 12, decimal, readOnly, "1"),
	part("vlan.pcp", fs.VlanTCI, 13, 3, decimal, readOnly, "1"),
	whole("ct_state", fs.CtState, hex, readOnly, "ip"),
	part("xxreg0", fs.Reg0+3, 0, 128, hex, writable, "1"),
	part("xxreg1", fs.Reg0+7, 0, 128, hex, writable, "1"),
}

var predicateTexts = map[string]string{
	"eth.bcast":     "eth.dst == ff:ff:ff:ff:ff:ff",
	"eth.mcast":     "eth.dst[40]",
	"vlan.present":  "vlan.tci[12]",
	"ip4":           "eth.type == 0x800",
	"ip6":           "eth.type == 0x86dd",
	"ip":            "eth.type == {0x800, 0x86dd}",
	"arp":           "eth.type == 0x806",
	"ip4.mcast":     "ip4.dst == 224.0.0.0/4",
	"ip6.mcast":     "ip6.dst == ff00::/8",
	"ip.is_frag":    "ip.frag[0]",
	"ip.later_frag": "ip.frag[1]",
	"ip.first_frag": "ip.frag == 1",
	"tcp":           "ip.proto == 6",
	"udp":           "ip.proto == 17",
	"sctp":          "ip.proto == 132",
	"icmp4":         "ip4 && ip.proto == 1",
	"icmp6":         "ip6 && ip.proto == 58",
	"icmp":          "icmp4 || icmp6",
	"nd":            "icmp6.type == {135, 136} && icmp6.code == 0 && ip.ttl == 255",
	"nd_ns":         "icmp6.type == 135 && icmp6.code == 0 && ip.ttl == 255",
	"nd_na":         "icmp6.type == 136 && icmp6.code == 0 && ip.ttl == 255",
	"ct.trk":        "ip", // the core tracks every IP packet
}

// A predicate is a name for a match. Its negation keeps the prerequisites, so it
// is not the complement.
type predicate struct{ holds, fails fs.Match }

var (
	symbols    = map[string]*symbol{}
	predicates = map[string]predicate{}
	names      []string
)

func init() {
	for _, s := range slices.Concat(headers, overlays) {
		s.requires = MustMatch(s.needs)
		symbols[s.name] = s
		if s.access != packetOnly {
			names = append(names, s.name)
		}
	}
	for name := range predicateTexts {
		lookupPredicate(name)
	}
	names = append(names, slices.Sorted(maps.Keys(predicateTexts))...)
}

// lookupPredicate works a predicate out on first use, which is always in init.
func lookupPredicate(name string) (predicate, bool) {
	p, ok := predicates[name]
	if text := predicateTexts[name]; !ok && text != "" {
		p, ok = predicate{MustMatch(text), MustMatch("!(" + text + ")")}, true
		predicates[name] = p
	}
	return p, ok
}

// ofctlNames helps those who think in ovs-ofctl's field names.
var ofctlNames = map[string]string{
	"in_port": "inport", "dl_src": "eth.src", "dl_dst": "eth.dst", "dl_type": "eth.type", "dl_vlan": "vlan.vid",
	"nw_src": "ip4.src", "nw_dst": "ip4.dst", "nw_proto": "ip.proto", "tp_src": "tcp.src", "tp_dst": "tcp.dst",
}

func suggestion(word string, choices []string) string {
	meant, ok := ofctlNames[word]
	if !ok {
		meant = spell.Nearest(word, choices)
	}
	if meant == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", meant)
}

// A reference is a symbol as a rule uses it, perhaps cut down by [i] or [i..j].
type reference struct {
	*symbol
	at           token
	offset, bits int // in the symbol's field
}

// A piece is the part of a reference that lies in one field.
type piece struct {
	fs.Slice
	shift int // where it starts in the reference
}

// pieces has one element, unless r spans registers of an xxreg.
func (r reference) pieces() (pieces []piece) {
	width := r.slice.Field.Width()
	for done := 0; done < r.bits; {
		at := r.offset + done
		n := min(r.bits-done, width-at%width)
		pieces = append(pieces, piece{fs.Slice{Field: r.slice.Field - fs.Field(at/width), Offset: at % width, Bits: n}, done})
		done += n
	}
	return pieces
}

func (r reference) isWhole() bool { return r.offset == 0 && r.bits == r.slice.Field.Width() }

// place returns the part of p, a pattern on a whole reference, that falls in this piece.
func (c piece) place(p fs.Pattern) fs.Pattern {
	move := func(v fs.Value) fs.Value { return v.Shr(c.shift).And(fs.Ones(c.Bits)).Shl(c.Offset) }
	return fs.Pattern{Value: move(p.Value), Mask: move(p.Mask)}
}

// reference reads a symbol and its slice. others are more words that would fit here.
func (s *scanner) reference(inPacket bool, others ...string) reference {
	at := s.take()
	sym, ok := symbols[at.text]
	switch {
	case !at.isName():
		s.fail(at, "expected a field, found %s", at)
	case !ok && predicateTexts[at.text] != "":
		s.fail(at, "%s is a test, not a field", at)
	case !ok && len(others) > 0:
		s.fail(at, "unknown action or field %s%s", at, suggestion(at.text, slices.Concat(others, names)))
	case !ok || sym.access == packetOnly && !inPacket:
		s.fail(at, "unknown field %s%s", at, suggestion(at.text, names))
	}
	r := reference{sym, at, sym.slice.Offset, sym.slice.Bits}
	if !s.accept("[") {
		return r
	}
	low := s.number(0, sym.slice.Bits-1, "a bit of "+sym.name)
	high := low
	if s.accept("..") {
		high = s.number(low, sym.slice.Bits-1, "the last bit")
	}
	s.expect("]")
	if sym.notation == portName {
		s.fail(at, "%s holds a name, so it has no bits to select", sym.name)
	}
	r.offset, r.bits = r.offset+low, high-low+1
	return r
}
