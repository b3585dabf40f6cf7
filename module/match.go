package module

import (
	"net/netip"
	"strings"
)

// Matches that the rule language has a word for.
const (
	Always Match = "1"
	Never  Match = "0"

	IP     Match = "ip"
	IP4    Match = "ip4"
	IP6    Match = "ip6"
	ARP    Match = "arp"
	Tagged Match = "vlan.present"
	// StackedTags is a frame with more VLAN tags than the switch reads, which is one by
	// default. No rule sees the packet inside, and a host may well unwrap it.
	StackedTags Match = "eth.type == {0x8100, 0x88a8}"
	Multicast   Match = "eth.mcast" // broadcast included

	// Switched holds in [Egress] for a frame whose ports were chosen by [Normal].
	Switched Match = "flags.switched"

	Fragment      Match = "ip.is_frag"
	LaterFragment Match = "ip.later_frag"

	NeighborSolicitation  Match = "nd_ns"
	NeighborAdvertisement Match = "nd_na"

	CTNew     Match = "ct.new"
	CTReply   Match = "ct.rpl"
	CTRelated Match = "ct.rel"
	CTInvalid Match = "ct.inv"
	// CTAdmitted holds while the chain forwards the connection's own packets.
	CTAdmitted Match = "ct.admitted"
)

// And matches what all of its arguments match.
func And(matches ...Match) Match { return join(matches, " && ", "||", Always, Never) }

// Or matches what any of its arguments matches.
func Or(matches ...Match) Match { return join(matches, " || ", "&&", Never, Always) }

// Not matches what m does not. The prerequisites of m's fields stay in force:
// the opposite of TCP port 80 is every other TCP port.
func Not(m Match) Match {
	if strings.ContainsAny(string(m), " !=<>&|") {
		return "!(" + m + ")"
	}
	return "!" + m
}

// join puts operator between matches. The language has no precedence between
// it and the other one, so an operand that uses that is put in parentheses.
func join(matches []Match, operator, other string, neutral, decisive Match) Match {
	operands := make([]string, 0, 8)
	for _, m := range matches {
		if m == decisive {
			return decisive
		}
		if m != neutral {
			operands = append(operands, string(m))
		}
	}
	switch len(operands) {
	case 0:
		return neutral
	case 1:
		return Match(operands[0])
	}
	for i, operand := range operands {
		if strings.Contains(operand, other) {
			operands[i] = "(" + operand + ")"
		}
	}
	return Match(strings.Join(operands, operator))
}

// In matches an address field against prefixes of the field's own family.
func In(f Field[netip.Addr], prefixes ...netip.Prefix) Match {
	values := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		values[i] = prefixText(prefix)
	}
	return oneOf(string(f), values)
}

// InSet matches an address field against one of [Transaction.Sets] or [Transaction.DynamicSets]. Members of
// the other family are passed over.
func InSet(f Field[netip.Addr], set SetName) Match {
	if !validSetName.MatchString(string(set)) {
		// The parser refuses this, where the bare name might have read as syntax.
		return Match(string(f) + " == " + quote("$"+string(set)))
	}
	return Match(string(f) + " == $" + string(set))
}

// InRanges matches a port field against ranges.
func InRanges(f Field[uint32], ranges ...PortRange) Match {
	var singles []uint32
	var spans []Match
	for _, r := range ranges {
		if r.First == r.Last {
			singles = append(singles, uint32(r.First))
		} else {
			spans = append(spans, f.Between(uint32(r.First), uint32(r.Last)))
		}
	}
	return Or(f.Is(singles...), Or(spans...))
}

func oneOf(field string, values []string) Match {
	switch len(values) {
	case 0:
		return Never
	case 1:
		return Match(field + " == " + values[0])
	}
	return Match(field + " == {" + strings.Join(values, ", ") + "}")
}

func prefixText(p netip.Prefix) string {
	if p.IsSingleIP() {
		return p.Addr().String()
	}
	return p.Masked().String()
}

// Transport matches the packets of some protocols from and to some ports. A nil list allows any.
func Transport(protocols []Protocol, from, to []PortRange) Match {
	if protocols == nil {
		return Always
	}
	among := func(field Field[uint32], ranges []PortRange) Match {
		if ranges == nil {
			return Always
		}
		return InRanges(field, ranges...)
	}
	matches := make([]Match, len(protocols))
	for i, protocol := range protocols {
		if matches[i] = protocol.Match(); from != nil || to != nil {
			matches[i] = And(among(protocol.SrcPort(), from), among(protocol.DstPort(), to))
		}
	}
	return Or(matches...)
}
