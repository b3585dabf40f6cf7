package lang_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A field is a symbol with the few values that random matches and packets give it.
type field struct {
	name   string
	bits   int
	values []string
	// masked holds constants with a mask. A field that OVN cannot mask has none.
	masked []string
}

var (
	macs, maskedMACs = []string{"00:00:00:00:00:01", "02:00:00:00:01:0A", "ff:ff:ff:ff:ff:ff", "1"}, []string{"02:00:00:00:00:00/ff:00:00:00:00:00", "0x1/0x1"}
	ip4s, maskedIP4s = []string{"10.0.0.1", "10.0.1.2", "224.0.0.5", "0xa000001"}, []string{"10.0.0.0/24", "10.0.0.0/255.0.0.0", "0.0.0.1/0.0.1.1", "0.0.0.0/0"}
	ip6s, maskedIP6s = []string{"fd00::1", "::ffff:10.0.0.1", "ff02::16", "FE80:0:0:0:0:0:0:1"}, []string{"fd00::/8", "fe80::/ffc0::", "::1/::ff"}
	l4s, maskedL4s   = []string{"0", "80", "0x1bb", "65535"}, []string{"0x50/0xfff0", "1/1"}
	small, maskedLow = []string{"0", "1", "3"}, []string{"1/1", "0x2/0x3"}
)

// fields holds every symbol that has a value.
var fields = map[string]field{}

func init() {
	define := func(names string, bits int, values, masked []string) {
		for name := range strings.FieldsSeq(names) {
			fields[name] = field{name, bits, values, masked}
			fieldNames = append(fieldNames, name)
		}
	}
	define("eth.src eth.dst arp.sha arp.tha nd.sll nd.tll", 48, macs, maskedMACs)
	define("ip4.src ip4.dst arp.spa arp.tpa", 32, ip4s, maskedIP4s)
	define("ip6.src ip6.dst nd.target", 128, ip6s, maskedIP6s)
	define("tcp.src tcp.dst udp.src udp.dst sctp.src sctp.dst", 16, l4s, maskedL4s)
	define("reg0 reg1 reg2 reg3 reg4 reg5 reg6 reg7 reg8 reg9 ct_mark", 32, small, maskedLow)
	define("xxreg0 xxreg1 ct_label", 128, []string{"0", "1", "0x1000000000000000000000003"}, maskedLow)
	define("tcp.flags vlan.vid", 12, small, maskedLow)
	define("vlan.tci", 16, []string{"0", "0x1001", "0x7003"}, []string{"0x1000/0x1000"})
	define("vlan.pcp", 3, small, maskedLow)
	define("ip6.label", 20, small, maskedLow)
	define("ip.frag", 2, small, maskedLow)
	define("ct_state", 8, []string{"0", "0x21", "0x2a"}, []string{"0x20/0x20", "0x1/0x3", "0/2"})
	define("eth.type", 16, []string{"0x800", "0x86dd", "0x806", "0x88cc"}, nil)
	define("ip.proto", 8, []string{"1", "6", "17", "132"}, nil)
	define("ip.ttl", 8, []string{"1", "255", "255"}, nil)
	define("ip.dscp ip.ecn arp.op", 2, small, nil)
	define("icmp4.type icmp4.code icmp6.code", 8, []string{"0", "0", "8"}, nil)
	define("icmp6.type", 8, []string{"128", "131", "133", "134", "135", "136", "143"}, nil)
}

var (
	fieldNames []string
	tests      = strings.Fields(`eth.bcast eth.mcast vlan.present ip ip4 ip6 ip4.mcast ip4.src_mcast icmp icmp4 icmp6 ip.is_frag
		ip.later_frag ip.first_frag arp rarp nd nd_ns nd_na nd_rs nd_ra mldv1 mldv2 igmp tcp udp sctp flags.loopback
		ct.trk ct.new ct.est ct.rel ct.rpl ct.inv ct.snat ct.dnat`)
	addressSets = map[string][]string{"v4": {"10.0.0.0/24", "224.0.0.5"}, "v6": {"fd00::/64"}, "macs": {"00:00:00:00:00:01"}}
)

type random struct{ *rand.Rand }

func newRandom(seed uint64) random { return random{rand.New(rand.NewPCG(seed, 0))} }

func (r random) pick(choices ...string) string { return choices[r.IntN(len(choices))] }

func (r random) match(depth int) string {
	switch n := r.IntN(6); {
	case depth == 0 || n == 0:
		return r.test()
	case n == 1:
		return "!(" + r.match(depth-1) + ")"
	}
	return "(" + r.match(depth-1) + r.pick(" && ", "||", " || /* or */ ") + r.match(depth-1) + ")"
}

func (r random) test() string {
	f := fields[r.pick(fieldNames...)]
	value, equality := r.pick(f.values...), r.pick(" == ", "==", " != ")
	switch n := r.IntN(14); {
	case n < 3:
		return r.pick("", "", "!") + r.pick(tests...)
	case n == 3:
		return r.pick(tests...) + equality + r.pick("0", "1")
	case n == 4:
		return r.pick(`inport == "PORT_a"`, `outport == {"PORT_a", "PORT_b"}`, `"PORT_b" == inport`, "inport == @PORT_group",
			"ip4.src"+equality+"$v4", "ip6.dst == {$v6, ::1}", "eth.src"+equality+"$macs", "0", "1")
	case n == 5:
		return f.name + equality + "{" + value + r.pick(", ", " ") + r.pick(f.values...) + r.pick("}", ",}")
	case n == 6:
		return value + equality + f.name
	case n == 7 || f.masked == nil:
		return f.name + " == " + value
	case n == 8:
		return f.name + equality + r.pick(f.masked...)
	case n == 9:
		return r.pick("", "!") + fmt.Sprintf("%s[%d]", f.name, r.IntN(2)*(f.bits-1))
	case n == 10:
		low := r.IntN(2) * r.IntN(f.bits-1)
		return fmt.Sprintf("%s[%d..%d] %s %d", f.name, low, low+1, r.pick("==", "!=", "<", ">="), r.IntN(4))
	case n == 11:
		return "1" + r.pick(" <= ", " < ") + f.name + r.pick(" <= 3", " < 2")
	case n == 12:
		return value + r.pick(" < ", " <= ", " > ", " >= ") + f.name
	}
	return f.name + r.pick(" < ", " <= ", " > ", " >= ") + value
}

// packet gives every field of a random packet, as OVN's defaults are not ours.
func (r random) packet() string {
	terms := []string{
		r.pick(`inport == "PORT_a"`, `inport == "PORT_b"`), r.pick(`outport == "PORT_a"`, `outport == "PORT_c"`),
		r.pick("flags.loopback", "!flags.loopback"),
	}
	give := func(names string) {
		for name := range strings.FieldsSeq(names) {
			terms = append(terms, name+" == "+r.pick(fields[name].values...))
		}
	}
	give("eth.dst eth.src vlan.tci reg0 reg1 reg2 reg3 reg4 reg5 reg6 reg7 reg8 reg9")
	var protocols []string
	switch r.IntN(8) {
	case 0:
		give("arp.op arp.sha arp.tha arp.spa arp.tpa")
		return strings.Join(append(terms, "!ct.trk && ct_mark == 0 && ct_label == 0"), " && ")
	case 1:
		return strings.Join(append(terms, r.pick("rarp", "eth.type == 0x88cc"), "!ct.trk && ct_mark == 0 && ct_label == 0"), " && ")
	case 2, 3, 4:
		give("ip4.src ip4.dst")
		protocols = []string{"tcp.src tcp.dst tcp.flags", "udp.src udp.dst", "sctp.src sctp.dst", "icmp4.type icmp4.code"}
	default:
		give("ip6.src ip6.dst ip6.label")
		protocols = []string{"tcp.src tcp.dst tcp.flags", "udp.src udp.dst", "icmp6.type icmp6.code", "nd.target nd.sll", "nd.target nd.tll"}
	}
	protocol := r.pick(protocols...)
	give(protocol + " ct_mark ct_label")
	terms = append(terms, "ip.dscp == 3 && ip.ecn == 1")
	if slices.Contains(terms, "ip4.dst == 224.0.0.5") {
		terms[3] = "eth.dst == 01:00:5e:00:00:05" // which OVN's ip4.mcast asks for, though its manual does not
	}
	if !strings.HasPrefix(protocol, "nd") {
		give("ip.ttl")
	}
	terms = append(terms, r.pick("ip.frag == 0", "ip.frag == 0", "ip.frag == 1"), r.pick("!ct.trk", "ct_state == 0x21", "ct_state == 0x2a", "ct_state == 0xa2", "ct_state == 0x30"))
	return strings.Join(terms, " && ")
}

// slip makes the kind of mistake that fingers do.
func (r random) slip(text string) string {
	at := r.IntN(len(text))
	if r.IntN(2) == 0 {
		return text[:at] + text[at+1:]
	}
	return text[:at] + r.pick("(", ")", "!", "=", "0", "9", "f", ".", ":", "/", ",", " ", "{", "}", "[0]", " && tcp", " || udp") + text[at:]
}
