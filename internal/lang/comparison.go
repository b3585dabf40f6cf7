package lang

import (
	"maps"
	"slices"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// values is one side of a comparison: a constant, or a set.
type values struct {
	at      token
	first   constant
	isSet   bool
	members []constant
	named   []*addressSet
	dynamic []DynamicSet
	groups  [][]string
}

func (p *matchParser) values() values {
	v := values{at: p.token, isSet: true}
	switch {
	case p.accept("{"):
		for !p.accept("}") {
			if p.member(&v); len(v.members)+len(v.named) > MaxMembers {
				p.fail(v.at, "the set has more than %d members", MaxMembers)
			}
			p.accept(",")
		}
	case p.token.isSetName():
		p.member(&v)
	default:
		v.first, v.isSet = p.constant(), false
	}
	return v
}

func (p *matchParser) member(v *values) {
	if name, isGroup := strings.CutPrefix(p.token.text, "@"); isGroup {
		at := p.take()
		group, ok := p.groups[name]
		if !ok {
			p.unknown(at, "unknown port group %s%s", at, suggestion(name, slices.Sorted(maps.Keys(p.groups))))
		}
		v.groups = append(v.groups, group)
		return
	}
	name, named := strings.CutPrefix(p.token.text, "$")
	if !named {
		v.members = append(v.members, p.constant())
		return
	}
	at := p.take()
	set, ok := p.sets[name]
	if !ok {
		p.unknown(at, "unknown set %s%s", at, suggestion(name, slices.Sorted(maps.Keys(p.sets))))
	}
	if at := slices.IndexFunc(p.dynamic, func(d DynamicSet) bool { return d.Name == name }); at >= 0 {
		v.dynamic = append(v.dynamic, p.dynamic[at])
	} else {
		v.named = append(v.named, set)
	}
}

func (p *matchParser) compare(r reference, op string, v values, negate bool) fs.Match {
	if negate {
		op = opposite[op]
	}
	if v.dynamic != nil && (op == "==" || op == "!=") {
		return p.compareDynamic(r, op == "==", v)
	}
	var sets []fs.Set
	switch op {
	case "==":
		sets = p.members(r, v)
	case "!=":
		sets = p.complement(r, p.members(r, v))
	default:
		sets = []fs.Set{p.beyond(r, op, v)}
	}

	var m fs.Match
	for _, s := range sets {
		if r.name == "ct_state" && p.table.Datapath != nil && s.Has(fs.Value{}) {
			m = append(m, untracked...)
		}
		if r.isWhole() {
			for _, b := range r.requires {
				if b, ok := b.Narrow(r.slice.Field, s); ok {
					m = append(m, b)
				}
			}
			continue
		}
		for _, pattern := range s.Patterns(r.bits) {
			m = append(m, r.fitting(pattern)...)
		}
	}
	return p.bounded(v.at, merge(m))
}

// fitting returns the packets in which r fits a pattern.
func (r reference) fitting(p fs.Pattern) fs.Match {
	var b fs.Box
	for _, c := range r.pieces() {
		var ok bool
		if b, ok = b.Narrow(c.Field, fs.Masked(c.place(p), c.Field.Width())); !ok {
			return nil
		}
	}
	return r.requires.Intersect(fs.Match{b})
}

func (p *matchParser) members(r reference, v values) []fs.Set {
	if !v.isSet {
		return []fs.Set{fs.Masked(p.fit(v.first, r), r.bits)}
	}
	kind := r.addressKind()
	if len(v.named) > 0 && !kind.isAddress() {
		p.fail(v.at, "a named set holds addresses, and %s is not an address", r.name)
	}
	if len(v.groups) > 0 && r.notation != portName {
		p.fail(v.at, "a port group holds ports, and %s is not one", r.name)
	}
	if len(v.named) == 1 && len(v.members) == 0 {
		return v.named[0][kind] // shared by every rule that names it
	}
	var all valueSet
	for _, c := range v.members {
		all.add(fs.Masked(p.fit(c, r), r.bits))
	}
	for _, named := range v.named {
		for _, s := range named[kind] {
			all.add(s)
		}
	}
	for _, group := range v.groups {
		for _, name := range group {
			all.add(fs.Only(p.groupMember(v.at, name)))
		}
	}
	return all.sets()
}

// addressKind returns the kind of address that r holds. A register holds the one of its size.
func (r reference) addressKind() notation {
	for kind := ip4Address; kind <= macAddress; kind++ {
		if r.bits == kind.bits() && (r.notation == kind || fs.Registers.Has(r.slice.Field)) {
			return kind
		}
	}
	return decimal
}

func (p *matchParser) groupMember(at token, name string) fs.Value {
	if p.table.Datapath != nil {
		return p.names.Value(name)
	}
	if len(name) > fs.MaxPortName {
		p.fail(at, "the group has the port %.60q, and a port's name has at most %d bytes", name, fs.MaxPortName)
	}
	return fs.PortValue(name)
}

func (p *matchParser) complement(r reference, sets []fs.Set) []fs.Set {
	rest := []fs.Set{fs.Range(fs.Value{}, fs.Ones(r.bits))}
	for _, s := range sets {
		var next []fs.Set
		for _, piece := range rest {
			next = append(next, piece.Minus(s)...)
		}
		if rest = next; len(rest) > MaxAlternatives {
			p.tooMany(r.at)
		}
	}
	return rest
}

// beyond returns the values on one side of a bound.
func (p *matchParser) beyond(r reference, op string, v values) fs.Set {
	if v.isSet || v.first.masked || r.notation == portName {
		p.fail(v.at, `a set, a prefix or a port name can only be compared with "==" or "!="`)
	}
	bound, top := p.fit(v.first, r).Value, fs.Ones(r.bits)
	switch {
	case op == "<=":
		return fs.Range(fs.Value{}, bound)
	case op == ">=":
		return fs.Range(bound, top)
	case op == "<" && !bound.IsZero():
		return fs.Range(fs.Value{}, bound.Prev())
	case op == ">" && bound != top:
		return fs.Range(bound.Next(), top)
	}
	return fs.Set{}
}
