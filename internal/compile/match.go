package compile

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// A protocol is what a flow's match says exactly, and other fields depend on. Zero is unknown.
type protocol struct {
	ethType, ipProto uint64
	laterFragment    bool
}

var wireFields = [fs.NumFields]wire.Field{
	fs.InPort: regInPort, fs.OutPort: regOutPort, fs.Flags: regFlags,
	fs.EthSrc: wire.EthSrc, fs.EthDst: wire.EthDst, fs.EthType: wire.EthType, fs.VlanTCI: wire.VLANTCI,
	fs.IP4Src: wire.IPv4Src, fs.IP4Dst: wire.IPv4Dst, fs.IP6Src: wire.IPv6Src, fs.IP6Dst: wire.IPv6Dst, fs.IP6Label: wire.IPv6Label,
	fs.IPProto: wire.IPProto, fs.IPDSCP: wire.IPDSCP, fs.IPECN: wire.IPECN, fs.IPTTL: wire.IPTTL, fs.IPFrag: wire.IPFrag,
	fs.ARPOp: wire.ARPOp, fs.ARPSpa: wire.ARPSPA, fs.ARPTpa: wire.ARPTPA, fs.ARPSha: wire.ARPSHA, fs.ARPTha: wire.ARPTHA,
	fs.SrcPort: wire.TCPSrc, fs.DstPort: wire.TCPDst, fs.TCPFlags: wire.TCPFlags, fs.ICMPType: wire.ICMPv4Type, fs.ICMPCode: wire.ICMPv4Code,
	fs.NDTarget: wire.NDTarget, fs.NDSll: wire.NDSLL, fs.NDTll: wire.NDTLL,
	fs.CtState: wire.CTState, fs.CtMark: wire.CTMark, fs.CtLabel: wire.CTLabel,
	fs.TunID: regNetwork, fs.TunSrc: wire.TunSrc, fs.TunDst: wire.TunDst, fs.Datapath: regNetwork,
}

// lowestBit is where a field's value starts, for those that keep it in their top bits.
var lowestBit = [fs.NumFields]int{fs.TunID: 128 - tunnelIDBits, fs.TunSrc: 128 - 32, fs.TunDst: 128 - 32}

// field returns the switch's name for f in a packet of this protocol.
func (p protocol) field(f fs.Field) wire.Field {
	switch {
	case fs.Registers.Has(f):
		return wire.Reg(int(f - fs.Reg0))
	case (f == fs.SrcPort || f == fs.DstPort) && p.ipProto == fs.ProtoUDP:
		return wire.UDPSrc + wire.Field(f-fs.SrcPort)
	case (f == fs.SrcPort || f == fs.DstPort) && p.ipProto == fs.ProtoSCTP:
		return wire.SCTPSrc + wire.Field(f-fs.SrcPort)
	case (f == fs.ICMPType || f == fs.ICMPCode) && p.ethType == fs.EthIP6:
		return wire.ICMPv6Type + wire.Field(f-fs.ICMPType)
	}
	return wireFields[f]
}

// members returns the values of a set on a narrow field, up to one more than most.
func members(s fs.Set, most int) (values []uint64) {
	spans, _ := s.Spans()
	for _, span := range spans {
		for n := span.Lo.Lo; n <= span.Hi.Lo; n++ {
			if s.Has(fs.V(n)) {
				if values = append(values, n); len(values) > most {
					return values
				}
			}
		}
	}
	return values
}

// isMirrored reports whether a set of Ethernet types or IP protocols, which the
// switch cannot mask, is matched on their copy in regFlags rather than listed.
func isMirrored(s fs.Set, f fs.Field) bool {
	const few = 16
	_, single := s.Single()
	return !single && s != f.Domain() && len(members(s, few)) > few
}

// A product is the flows of a box for one protocol: each has all of the common
// terms, and one term from each of the choices.
type product struct {
	protocol
	common  []wire.Term
	choices [][]wire.Term
	// listed says that a choice is a long list of addresses or ports, which other rules may well share.
	listed bool
}

// conjunctionsFrom is the size from which a product is worth the second lookup that a conjunction costs.
const conjunctionsFrom = 65

// size returns how many flows the product takes, and whether as a conjunction.
func (p *product) size() (flows int, conjoined bool) {
	all, sum := p.multiplied(), 2
	for _, terms := range p.choices {
		sum += len(terms)
	}
	// One large set is a conjunction too if there is more to the match: the flows of
	// its members then say nothing of the rule, and other rules can share them.
	if (all >= conjunctionsFrom || p.listed) && (len(p.choices) > 1 || slices.ContainsFunc(p.common, isRuleSpecific)) {
		return sum, true
	}
	return all, false
}

// isRuleSpecific tells the terms of a rule from those that other fields may require.
func isRuleSpecific(t wire.Term) bool {
	return t.Field != wire.EthType && t.Field != wire.IPProto && t.Field != wire.ICMPv6Type && t.Field != wire.ICMPv6Code
}

// clauses returns the matches of each clause of the product as a conjunction.
func (p *product) clauses() (clauses [][]wire.Match) {
	required := slices.Clip(slices.DeleteFunc(slices.Clone(p.common), isRuleSpecific))
	for _, terms := range p.choices {
		matches := make([]wire.Match, len(terms))
		for i, term := range terms {
			matches[i] = wire.NewMatch(append(required, term)...)
		}
		clauses = append(clauses, matches)
	}
	if len(required) < len(p.common) {
		clauses = append(clauses, []wire.Match{wire.NewMatch(p.common...)})
	}
	return clauses
}

// multiplied returns the number of combinations, or some number that is far too large.
func (p *product) multiplied() int {
	all := 1
	for _, terms := range p.choices {
		all = min(all*len(terms), 1<<32)
	}
	return all
}

// each yields the match of every flow of the product, multiplied out.
func (p *product) each(yield func(wire.Match)) {
	terms := append(slices.Clip(p.common), make([]wire.Term, len(p.choices))...)
	var fill func(i int)
	fill = func(i int) {
		if i == len(p.choices) {
			yield(wire.NewMatch(terms...))
			return
		}
		for _, terms[len(p.common)+i] = range p.choices[i] {
			fill(i + 1)
		}
	}
	fill(0)
}

// A matcher turns sets of packets into terms.
type matcher struct {
	// portID returns the value of a port in the port registers, or 0 if no packet can have it.
	portID func(name fs.Value) uint32
	// egress has connection state and marks matched on their saved copies.
	egress bool
	// members moves a pattern on the bits of dynamic sets to where the stage has them.
	members func(fs.Pattern) fs.Pattern
}

// counting returns a matcher that makes as many terms as any would, but not the right ones.
func counting() matcher {
	next := uint32(firstPortID)
	return matcher{portID: func(fs.Value) uint32 { next++; return next }, members: func(p fs.Pattern) fs.Pattern { return p }}
}

const listFields fs.Fields = 1<<fs.InPort | 1<<fs.OutPort | 1<<fs.IP4Src | 1<<fs.IP4Dst | 1<<fs.IP6Src | 1<<fs.IP6Dst

const ndFields fs.Fields = 1<<fs.NDTarget | 1<<fs.NDSll | 1<<fs.NDTll

// products yields the products that make up a rule's match.
func (m matcher) products(s conflict.Settled, yield func(*product) bool) {
	more := true
	// A field that others depend on must have one value in all flows of a product.
	split := []fs.Field{fs.EthType, fs.IPProto, fs.ICMPType}
	if (s.Match.Fields()|s.Does.Written|s.Does.Edits.Read())&ndFields == 0 && s.Does.Script == nil {
		split = split[:2]
	}
	var each func(b fs.Box, split []fs.Field)
	each = func(b fs.Box, split []fs.Field) {
		if len(split) == 0 {
			if more {
				if p, ok := m.product(b); ok {
					more = yield(p)
				}
			}
			return
		}
		f, values := split[0], b.Get(split[0])
		if _, single := values.Single(); single || values == f.Domain() || isMirrored(values, f) {
			each(b, split[1:])
			return
		}
		for _, n := range members(values, 256) {
			each(b.Set(f, fs.Of(n)), split[1:])
		}
	}
	for _, b := range s.Match {
		// The switch refuses a port on a flow for later fragments, so give those their own.
		if frag := b.Get(fs.IPFrag); frag.Equal(notFirstFragment) {
			each(b.Set(fs.IPFrag, fs.Of(0)), split)
			b = b.Set(fs.IPFrag, fs.Of(fs.FragAny|fs.FragLater))
		}
		if b, ok := b.Possible(); ok {
			each(b, split)
		}
	}
}

var notFirstFragment = fs.Of(0, fs.FragAny|fs.FragLater)

func (m matcher) product(b fs.Box) (*product, bool) {
	p := &product{common: make([]wire.Term, 0, len(b)+1)}
	if v, ok := b.Get(fs.EthType).Single(); ok {
		p.ethType = v.Lo
	}
	if v, ok := b.Get(fs.IPProto).Single(); ok {
		p.ipProto = v.Lo
	}
	if v, ok := b.Get(fs.IPFrag).Single(); ok {
		p.laterFragment = v.Lo&fs.FragLater != 0
	}
	for _, t := range b {
		// One value is by far the most common case.
		if v, ok := t.Set.Single(); ok && p.field(t.Field).Bits() == t.Field.Width() && t.Field != fs.VlanTCI && t.Field != fs.CtState && t.Field != fs.CtMark {
			p.common = append(p.common, wire.Exact(p.field(t.Field), wire.Value(v)))
			continue
		}
		switch terms := m.terms(p.protocol, t); len(terms) {
		case 0:
			return nil, false
		case 1:
			p.common = append(p.common, terms[0])
		default:
			p.choices = append(p.choices, terms)
			p.listed = p.listed || listFields.Has(t.Field) && t.Set.Pieces() > largeSet && !t.Set.Has(fs.Ones(t.Field.Width()))
		}
	}
	return p, true
}

// terms returns alternatives that together match one field's set.
func (m matcher) terms(p protocol, t fs.Term) (terms []wire.Term) {
	field := p.field(t.Field)
	masked := func(field wire.Field, patterns []fs.Pattern, shift int) {
		for _, p := range patterns {
			terms = append(terms, wire.Term{Field: field, Value: wire.Value(p.Value.Shl(shift)), Mask: wire.Value(p.Mask.Shl(shift))})
		}
	}
	switch f := t.Field; {
	case isPort(f):
		names, except := lang.ListedPorts(t.Set)
		var ids []uint64
		whole := wire.Uint(idMask(field))
		for _, name := range names {
			if id := m.portID(name); id != 0 || name.IsZero() {
				ids, terms = append(ids, uint64(id)), append(terms, wire.Term{Field: field, Value: wire.Uint(uint64(id)), Mask: whole})
			}
		}
		if except {
			terms = nil
			masked(field, fs.Range(fs.Value{}, fs.Ones(portIDBits)).Minus(fs.Of(ids...))[0].Patterns(portIDBits), 0)
		}
	case tunnelFields.Has(f):
		for _, p := range f.Patterns(t.Set) {
			masked(field, []fs.Pattern{{Value: p.Value.Shr(lowestBit[f]), Mask: p.Mask.Shr(lowestBit[f])}}, 0)
		}
	case f == fs.Lookups:
		for _, p := range f.Patterns(t.Set) {
			masked(regMembers, []fs.Pattern{m.members(p)}, 0)
		}
	case f == fs.EthType && isMirrored(t.Set, f):
		masked(regFlags, f.Patterns(t.Set), mirrorEthTypeAt)
	case f == fs.IPProto && isMirrored(t.Set, f):
		masked(regFlags, f.Patterns(t.Set), mirrorProtoAt)
	case f == fs.CtMark && m.egress:
		masked(regSavedMark, f.Patterns(t.Set), 0)
	case f == fs.CtState && m.egress:
		masked(regNetwork, f.Patterns(t.Set), stateAt)
	case f == fs.CtState:
		for _, p := range f.Patterns(t.Set) {
			terms = append(terms, state(p.Value.Lo, p.Mask.Lo))
		}
	case f == fs.VlanTCI:
		for _, p := range f.Patterns(t.Set) {
			masked(field, vlanPatterns(p), 0)
		}
	case field.Maskable():
		masked(field, f.Patterns(t.Set), 0)
	default:
		for _, n := range members(t.Set, 256) {
			terms = append(terms, wire.Exact(field, wire.Uint(n)))
		}
	}
	return terms
}

// vlanPatterns respells p as OpenFlow 1.3 needs: a priority is matched whole, and only on a tagged frame.
func vlanPatterns(p fs.Pattern) (patterns []fs.Pattern) {
	const priority = 0xe000
	if p.Mask.Lo&priority == 0 {
		return []fs.Pattern{p}
	}
	if p.Value.IsZero() {
		patterns = append(patterns, fs.Pattern{Mask: fs.V(wire.VLANPresent)})
	}
	for pcp := range uint64(8) {
		if tag := (fs.Pattern{Value: fs.V(pcp<<13 | wire.VLANPresent), Mask: fs.V(priority | wire.VLANPresent)}); tag.Agrees(p) {
			patterns = append(patterns, fs.Pattern{Value: tag.Value.Or(p.Value), Mask: tag.Mask.Or(p.Mask)})
		}
	}
	return patterns
}
