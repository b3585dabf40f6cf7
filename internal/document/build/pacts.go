package build

import (
	"cmp"
	"reflect"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/module"
)

func (b *builder) pacts(parser *lang.Parser, from module.Pacts) *ruleset.Pacts {
	if reflect.ValueOf(from).IsZero() {
		return nil
	}
	standIn := func(id string, match module.Match, needs string, origin module.Path) *conflict.Rule {
		rule := &conflict.Rule{ID: id, Line: b.spec.Line(origin), MatchText: string(match), ActionsText: needs}
		var err error
		if rule.Match, err = parser.Match(rule.MatchText); err != nil {
			b.blameRule(rule, origin, err)
		}
		return rule
	}
	p := &ruleset.Pacts{Guard: from.Guard}
	for _, s := range from.Segments {
		segment := ruleset.Segment{Ports: portValues(s.Ports), VLAN: s.VLAN, MAC: fs.FromBytes(s.MAC[:]), Addresses: s.Addresses, Beyond: s.Beyond}
		for _, actions := range s.Remote {
			if _, does, err := parser.Rule(string(module.Always), string(actions)); err != nil {
				b.blameRule(&conflict.Rule{ID: "segment", ActionsText: string(actions)}, "", err)
			} else {
				segment.Remote = append(segment.Remote, does.Edits)
			}
		}
		p.Segments = append(p.Segments, segment)
	}
	if len(from.Ports) > 0 {
		spans := make([]fs.Span, len(from.Ports))
		for i, port := range portValues(from.Ports) {
			spans[i] = fs.Span{Lo: port, Hi: port}
		}
		rule := &conflict.Rule{ID: "ports", MatchText: "its ports", ActionsText: "are this module's"}
		p.Ports = &ruleset.PortOwnership{Rule: rule, Names: fs.FromSpans(spans)}
	}
	for _, n := range from.Neighbors {
		p.Neighbors = append(p.Neighbors, ruleset.Neighbor{Address: n.Address, MAC: fs.FromBytes(n.MAC[:]), Port: fs.PortValue(string(n.Port))})
	}
	for _, o := range from.Owns {
		if !o.Address.IsValid() {
			b.blame(o.Origin, 0, "module %s owns no valid address", b.doc.Module)
			continue
		}
		family := module.FamilyOf(o.Address)
		rule := standIn("owns:"+o.Address.String(), module.And(family.Dst().Is(o.Address), cmp.Or(o.Translated, module.Always)), "is this transaction's", o.Origin)
		if o.Translated == "" {
			rule.Match = nil
		}
		p.Owns = append(p.Owns, ruleset.Ownership{Rule: rule, Address: o.Address, MAC: fs.FromBytes(o.MAC[:]), Ports: portValues(o.Ports), VLAN: o.VLAN})
	}
	for _, v := range from.Vitals {
		p.Vitals = append(p.Vitals, ruleset.Vital{Rule: standIn(v.ID, v.Match, "must be answered", v.Origin), Name: v.Name})
	}
	return p
}

func portValues(names []module.PortName) []fs.Value {
	values := make([]fs.Value, len(names))
	for i, name := range names {
		values[i] = fs.PortValue(string(name))
	}
	return values
}
