package lang

import (
	"fmt"
	"maps"
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/support/spell"
)

// Bits of the Flags field.
const (
	FlagLoopback = 1 << iota
	FlagNextHop
	FlagTracked  // in a logical datapath
	FlagSwitched // in the chain's egress half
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
	whole("datapath", fs.Datapath, portName, packetOnly, "1"),
	whole("inport", fs.InPort, portName, writable, "1"),
	whole("outport", fs.OutPort, portName, writable, "1"),
	part("tun.id", fs.TunID, 128-24, 24, decimal, writable, "1"),
	part("tun.src", fs.TunSrc, 128-32, 32, ip4Address, readOnly, "1"),
	part("tun.dst", fs.TunDst, 128-32, 32, ip4Address, writable, "1"),
	whole("eth.src", fs.EthSrc, macAddress, writable, "1"),
	whole("eth.dst", fs.EthDst, macAddress, writable, "1"),
	whole("eth.type", fs.EthType, hex, readOnly, "1"),
	whole("vlan.tci", fs.VlanTCI, hex, writable, "1"),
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
	part("flags.switched", fs.Flags, 3, 1, decimal, readOnly, "1"),
	part("flags.tracked", fs.Flags, 2, 1, decimal, packetOnly, "1"),
	{name: "bound.mac", slice: boundMAC, notation: macAddress, access: packetOnly, needs: "1"},
	part("in_sets", fs.Lookups, 0, LookupBits, hex, packetOnly, "1"),
}, registers()...)

var boundMAC = fs.Slice{Field: fs.Lookups, Offset: 128 - 48, Bits: 48}

const tunnelFields fs.Fields = 1<<fs.TunID | 1<<fs.TunSrc | 1<<fs.TunDst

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
	part("vlan.vid", fs.VlanTCI, 0, 12, decimal, writable, "vlan.present"),
	part("vlan.pcp", fs.VlanTCI, 13, 3, decimal, writable, "vlan.present"),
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
	"ip4.src_mcast": "ip4.src == 224.0.0.0/4",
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
	"nd_rs":         "icmp6.type == 133 && icmp6.code == 0 && ip.ttl == 255",
	"nd_ra":         "icmp6.type == 134 && icmp6.code == 0 && ip.ttl == 255",
	"igmp":          "ip4 && ip.proto == 2",
	"mldv1":         "ip6.src == fe80::/10 && icmp6.type == {130, 131, 132}",
	"mldv2":         "ip6.dst == ff02::16 && icmp6.type == 143",
	"rarp":          "eth.type == 0x8035",
	"ct.trk":        "ip", // the core tracks every IP packet
}

// A predicate is a name for a match. Its negation keeps the prerequisites, so it
// is not the complement.
type predicate struct{ holds, fails fs.Match }

func (p predicate) match(negate bool) fs.Match {
	if negate {
		return p.fails
	}
	return p.holds
}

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
	defineLogicalSymbols()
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
