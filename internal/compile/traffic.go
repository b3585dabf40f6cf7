package compile

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// Traffic is what has hit one rule.
type Traffic struct {
	Packets, Bytes uint64
	// Options counts the packets that each option of its choice has had.
	Options []uint64
}

// Cookie returns that of a rule's flows, unless it has none.
func (p *Program) Cookie(e *conflict.Entry) (uint64, bool) {
	s := p.stage(*e.Place)
	if sl := s.slot(e); sl != nil {
		return s.cookie | uint64(sl.serial), true
	}
	return 0, false
}

// Traffic sums up the counters of the flows that have a rule's cookie.
func (p *Program) Traffic(e *conflict.Entry, flows []wire.FlowStats) (t Traffic) {
	c := e.Actions.Choice
	if c != nil {
		t.Options = make([]uint64, len(c.Options))
	}
	for _, held := range flows {
		switch f := held.Flow; {
		case f.Table == p.stage(*e.Place).number:
			t.Packets, t.Bytes = t.Packets+held.Packets, t.Bytes+held.Bytes
		case c != nil && f.Table == tableChoose:
			if at := slices.IndexFunc(c.Options, func(o lang.Option) bool { return serves(f, c, o) }); at >= 0 {
				t.Options[at] += held.Packets
			}
		}
	}
	return t
}

// serves reports whether a flow of tableChoose takes the packets of a connection that has an option.
func serves(f wire.Flow, c *lang.Choice, o lang.Option) bool {
	terms := f.Match.Terms()
	if c.Kind == lang.Select {
		return f.Priority == priorityKept && wire.Lookup(terms, wire.CTLabel) == wire.Value(o.Value)
	}
	address, port := c.Fields()
	proto := protocol{ipProto: wire.Lookup(terms, wire.IPProto).Lo}
	sameOrAny := func(number uint64) bool {
		return number == 0 || o.Port == 0 || len(c.Options) == 1 || number == uint64(o.Port)
	}
	return (f.Priority == priorityCurrent || f.Priority == priorityToItself) &&
		fs.Value(wire.Lookup(terms, proto.field(address))) == o.Value && sameOrAny(wire.Lookup(terms, proto.field(port)).Lo)
}
