package ofctl

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// A Match is what a flow asks of a packet.
type Match struct {
	// Box holds every packet that the flow matches, and no other if Exact.
	Box   fs.Box
	Exact bool
	// Conjunction is the conj_id that it asks for, or zero.
	Conjunction uint32

	bits     []bits // as the switch stores it, by field
	protocol protocol
}

// Key is equal for two exact matches if the switch takes them for one.
func (m *Match) Key() string {
	key := strconv.AppendUint(make([]byte, 0, 64), uint64(m.Conjunction), 10)
	for _, b := range m.bits {
		value, mask, skip := b.Value.Bytes(), b.Mask.Bytes(), 16-(b.field.Width()+7)/8
		key = append(append(append(key, ' ', byte(b.field)), value[skip:]...), mask[skip:]...)
	}
	return string(key)
}

// Selects reports whether n tests all that m does, which is how a deletion without --strict
// selects flows.
func (m *Match) Selects(n *Match) bool {
	for _, b := range m.bits {
		if within(n.pattern(b.field), b.Mask) != b.Pattern {
			return false
		}
	}
	return m.Conjunction == 0 || m.Conjunction == n.Conjunction
}

func (m *Match) pattern(f fs.Field) fs.Pattern {
	for _, b := range m.bits {
		if b.field == f {
			return b.Pattern
		}
	}
	return fs.Pattern{}
}

const (
	vlanPresent = 0x1000
	vlanID      = 0x0fff
)

func (m *Match) context() actionContext {
	tag := within(m.pattern(fs.VlanTCI), fs.V(vlanPresent))
	return actionContext{m.protocol, m.Box.Fields(), tag == fs.Pattern{Mask: fs.V(vlanPresent)}}
}

// A term is one field as the match names it.
type term struct {
	*field
	fs.Pattern
	key, value string
}

func (t term) String() string { return strings.TrimSuffix(t.key+"="+t.value, "=") }

type matchReader struct {
	*Parser
	flow  *Flow
	terms []term
}

func exactly(n uint64, width int) fs.Pattern { return fs.Pattern{Value: fs.V(n), Mask: fs.Ones(width)} }

func (r *matchReader) read(key, value string) error {
	if strings.ContainsAny(key, "${") || strings.ContainsAny(value, "${") {
		return unknownf("variable in %q", term{key: key, value: value}.String())
	}
	if known, err := r.flow.setting(key, value); known {
		return err
	}
	if i := slices.IndexFunc(shorthands, func(s shorthand) bool { return s.name == key }); i >= 0 {
		r.terms = append(r.terms, term{fieldNamed["dl_type"], exactly(shorthands[i].eth, 16), key, ""})
		if ip := shorthands[i].ip; ip != 0 {
			r.terms = append(r.terms, term{fieldNamed["nw_proto"], exactly(ip, 8), key, ""})
		}
		return nil
	}
	switch key {
	case "conj_id":
		id, err := strconv.ParseUint(value, 0, 32)
		if r.flow.Match.Conjunction = uint32(id); err != nil {
			return fmt.Errorf("%q is not a value of conj_id", value)
		}
		if id == 0 {
			return unknownf("conjunction 0, which every packet starts with")
		}
		return nil
	case "packet_type":
		if value == "(0,0)" || value == "(0,0x0)" {
			return nil
		}
		return unknownf("packet_type %s", value)
	}
	s, err := parseSubfield(key)
	if err != nil {
		return err
	}
	if !strings.Contains(key, "[") {
		s = s.whole()
	}
	pattern, err := r.parseValue(s, value)
	switch {
	case err != nil:
	case pattern.Mask.IsZero() && s.bits == s.width:
		// A wildcard cancels the earlier terms on the field.
		r.terms = slices.DeleteFunc(r.terms, func(t term) bool { return t.field == s.field || slices.Contains(storedWith[s.field], t.field) })
	case !pattern.Mask.IsZero():
		r.terms = append(r.terms, tagged(term{s.field, shifted(pattern, s.from), key, value}))
	}
	return err
}

// tagged turns the VLAN fields that imply a tag, or its absence, into vlan_tci.
func tagged(t term) term {
	switch {
	case t.name == "dl_vlan" && t.Value.Lo == 0xffff:
		t.Pattern = exactly(0, 13)
	case t.name == "dl_vlan":
		t.Pattern = exactly(vlanPresent|t.Value.Lo&vlanID, 13)
	case t.name == "dl_vlan_pcp":
		t.Pattern = shifted(exactly(t.Value.Lo<<1|1, 4), 12)
	default:
		return t
	}
	t.field = fieldNamed["vlan_tci"]
	return t
}

func (r *matchReader) protocol() (p protocol) {
	for _, t := range r.terms {
		switch t.home {
		case fs.EthType:
			p.eth = t.Value.Lo
		case fs.IPProto, fs.ARPOp:
			p.ip = t.Value.Lo
		case fs.ICMPType, fs.SrcPort:
			p.icmpType = t.Value.Lo
		case fs.ICMPCode, fs.DstPort:
			p.icmpCode = t.Value.Lo
		case CtState:
			p.connected = isConnected(t.Pattern)
		default:
			if t.name == "ct_nw_proto" {
				p.ctProto = t.Value.Lo
			}
		}
	}
	return p
}

func (r *matchReader) report(fault Fault, advice, format string, args ...any) {
	r.flow.Problems = append(r.flow.Problems, Problem{Fault: fault, Message: fmt.Sprintf(format, args...), Advice: advice})
}

// finish makes the match from its terms.
func (r *matchReader) finish() {
	m := &r.flow.Match
	m.protocol = r.protocol()
	m.bits = make([]bits, 0, len(r.terms))
	// What could not be read may be the very prerequisite that seems to be missing.
	complete := len(r.flow.Problems) == 0
	for _, t := range r.terms {
		if f := m.protocol.reads(t.field); f != nil {
			r.store(t, f)
		} else if complete {
			r.drop(t)
		}
	}
	slices.SortFunc(m.bits, func(a, b bits) int { return cmp.Compare(a.field, b.field) })
	m.Box = make(fs.Box, 0, len(m.bits))
	for _, b := range m.bits {
		switch set := r.values(b); {
		case set.IsEmpty():
			r.impossible(b)
		case !set.Contains(b.field.Domain()):
			m.Box = append(m.Box, fs.Term{Field: b.field, Set: set})
		}
	}
	r.checkCombinations()
	m.Exact = !slices.ContainsFunc(r.flow.Problems, func(p Problem) bool { return p.Fault != Surprising })
}

// values returns the values that fit b and can occur.
func (p *Parser) values(b bits) fs.Set {
	if b.field != CtState {
		return fs.Masked(b.Pattern, b.field.Width()).Intersect(b.field.Domain())
	}
	// Sets that are shared compare at once.
	states, known := p.states[b.Pattern]
	if !known {
		states = ctStates(b.Pattern)
		p.states[b.Pattern] = states
	}
	return states
}

// store adds a term to the match as field f. As in the switch, a later term on a field
// replaces an earlier one.
func (r *matchReader) store(t term, f *field) {
	m := &r.flow.Match
	// OpenFlow 1.0 had only the nw_ names for ARP's fields, and the tp_ names for ICMP's.
	traditional := strings.HasPrefix(t.key, "nw_") || t.key == "tp_src"
	if f != t.field && f.home != t.home && !traditional {
		r.report(Surprising, "add "+t.needs.String()+" to the match, or write "+f.name,
			"%s needs %s; with this protocol the switch reads it as %s", t, t.needs, f.name)
	}
	if f.width > t.width {
		t.Mask = fs.Ones(f.width)
	}
	parts, err := r.spread(f, t.Pattern)
	if err != nil {
		r.flow.fail(err)
	}
	for _, part := range parts {
		i := slices.IndexFunc(m.bits, func(b bits) bool { return b.field == part.field })
		switch {
		case part.Mask.IsZero():
		case i < 0:
			m.bits = append(m.bits, part)
		default:
			old := m.bits[i].Pattern
			if !old.Agrees(part.Pattern) {
				r.report(Surprising, "write one flow for each value", "%s contradicts an earlier part of the match; the switch keeps only the last", t)
			}
			// A term on a whole field replaces it, except that the VLAN fields add to each
			// other.
			if !strings.Contains(t.key, "[") && (f.home != fs.VlanTCI || t.key == "vlan_tci") {
				whole, _ := r.spread(f, fs.Pattern{Mask: fs.Ones(f.width)})
				old = within(old, whole[0].Mask.Not())
			}
			m.bits[i].Pattern = old.Overwrite(part.Pattern)
		}
	}
}

func (r *matchReader) drop(t term) {
	advice := "add " + t.needs.String() + " to the match"
	if t.needs == isNSH || t.needs >= connected && !r.flow.Match.protocol.connected {
		r.report(Malformed, advice, "%s needs %s", t, t.needs)
		return
	}
	r.report(Dropped, advice, "%s needs %s; without that the switch silently leaves the field out, and the flow matches more than it says", t, t.needs)
	if parts, err := r.spread(t.field, t.Pattern); err == nil && !r.values(parts[0]).IsEmpty() {
		r.flow.Problems[len(r.flow.Problems)-1].Meant = fs.Box{{Field: parts[0].field, Set: r.values(parts[0])}}
	}
}

// written returns the last term on a field.
func (r *matchReader) written(f fs.Field) (last term) {
	for _, t := range r.terms {
		if t.home == f {
			last = t
		}
	}
	return last
}

func (r *matchReader) impossible(b bits) {
	t := r.written(b.field)
	switch b.field {
	case CtState:
		r.report(Impossible, "inv comes with trk alone, new never with est or rpl, and no flag without trk",
			"%s can match no packet: connection tracking never reports that state", t)
	case fs.VlanTCI:
		fault := Impossible
		if b.Pattern == exactly(vlanID, 13) {
			fault = Inert // OpenStack marks dead ports with this reserved VLAN.
		}
		r.report(fault, fmt.Sprintf("a tagged frame has bit 0x1000 set: write dl_vlan=%d", b.Value.Lo&vlanID),
			"%s can match no frame: it asks for a VLAN and for no tag", t)
	default:
		r.report(Impossible, "", "%s can match no packet", t)
	}
}

// checkCombinations reports terms that are each possible, but not together.
func (r *matchReader) checkCombinations() {
	box := r.flow.Match.Box
	if box.Fields().Has(fs.IPFrag) {
		if search := (fs.Search{Budget: 1000}); !search.Outside(fs.Match{box}, nil, new(fs.Packet)) && !search.Exhausted() {
			r.report(Impossible, "match later fragments by their addresses alone",
				"%s can match no packet here: a later fragment has no transport header", r.written(fs.IPFrag))
		}
	}
	if state, only := box.Get(CtState).Single(); only && state.IsZero() {
		for f := range (box.Fields() & Tracked).All() {
			if !box.Get(f).Has(fs.Value{}) {
				r.report(Impossible, "send the packet through ct(table=...) first, and match +trk",
					"%s can match no packet with %s: an untracked packet has no connection", r.written(f), r.written(CtState))
				return
			}
		}
	}
}
