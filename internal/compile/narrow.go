package compile

import (
	"errors"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// An optionSet has a bit for each option of a choice.
type optionSet [32]byte

func (s optionSet) has(i int) bool { return s[i/8]&(1<<(i%8)) != 0 }

// only returns the options in their places, with no weight for those that s lacks.
func (s optionSet) only(options []lang.Option) []lang.Option {
	options = slices.Clone(options)
	for i := range options {
		if !s.has(i) {
			options[i].Weight = 0
		}
	}
	return options
}

// narrower returns what compiles the learnt rules of a rule that has options, and for any other rule nil.
func (p *Program) narrower(refined *conflict.Entry) func(*conflict.Entry, Learnt) ([]wire.Flow, []wire.Group, error) {
	switch {
	case refined.Actions.Choice != nil:
		return p.narrowChoice
	case refined.Actions.Script.Has(lang.OpSelect):
		return p.narrowSelect
	}
	return nil
}

// narrowSelect compiles a learnt rule that leaves a select fewer values. Its flows are the rule's own, with another group.
func (p *Program) narrowSelect(refined *conflict.Entry, l Learnt) (flows []wire.Flow, groups []wire.Group, err error) {
	actions, err := lang.ParseActions(l.Actions)
	if err != nil {
		return nil, nil, err
	}
	isForeign := func(value fs.Edits) bool {
		return !slices.ContainsFunc(refined.Actions.Copies, func(own fs.Edits) bool { return slices.Equal(own, value) })
	}
	if l.Match != "1" || !actions.Script.Has(lang.OpSelect) || slices.ContainsFunc(actions.Copies, isForeign) {
		return nil, nil, errors.New("a learnt rule that refines a select matches 1, and selects among some of its values")
	}
	s := p.stage(*refined.Place)
	sl := s.slot(refined)
	if sl == nil {
		return nil, nil, nil
	}
	enc := p.encoder(s)
	g := enc.group(&slot{Settled: conflict.Settled{Entry: refined, Does: actions}, serial: groupNarrowed | sl.serial})
	enc.products(sl.Settled, func(product *product) bool {
		in := enc.instructions(sl, product.protocol)
		in.actions, in.meter = wire.Actions(strings.TrimSuffix(string(in.actions), string(wire.ToGroup(sl.serial))))+wire.ToGroup(g.ID), sl.meter
		product.each(func(m wire.Match) {
			f := enc.flow(sl, s.number, sl.priority+1, m, in)
			f.IdleTimeout, f.HardTimeout = l.Idle, l.Hard
			flows = append(flows, f)
		})
		return len(flows) <= maxLearntFlows
	})
	if len(flows) > maxLearntFlows {
		return nil, nil, errTooManyFlows
	}
	out := encoded{flows: flows}
	out.dropRepeats()
	return out.flows, []wire.Group{*g}, nil
}

// narrowChoice compiles a learnt rule that leaves a choice fewer options, or with a drop
// none. It takes the place of the flow that picks for a new connection, so the
// others keep what they have. Weights stay as declared.
func (p *Program) narrowChoice(refined *conflict.Entry, l Learnt) (flows []wire.Flow, groups []wire.Group, err error) {
	c := refined.Actions.Choice
	actions, err := lang.ParseActions(l.Actions)
	if err != nil {
		return nil, nil, err
	}
	var offered []lang.Option
	if actions.Choice != nil && actions.Choice.Kind == c.Kind {
		offered = actions.Choice.Options
	}
	var set optionSet
	var left []lang.Option
	for i, o := range c.Options {
		if o.IsOffered() && slices.ContainsFunc(offered, func(other lang.Option) bool { return other.Value == o.Value && other.Port == o.Port }) {
			set[i/8] |= 1 << (i % 8)
			left = append(left, o)
		}
	}
	if drops := actions.IsPlain() && actions.End == lang.Drop; l.Match != "1" || c.First != 0 || left == nil && !drops {
		return nil, nil, errors.New("a learnt rule that refines a choice matches 1, and makes that choice among some of its options or drops")
	}
	s := p.stage(*refined.Place)
	sl := s.slot(refined)
	if sl == nil || sl.Does.Choice == nil {
		return nil, nil, nil
	}

	enc := p.encoder(s)
	var pick, ask wire.Actions
	switch {
	case len(left) == 0:
	case len(left) == 1:
		pick = enc.offer(sl, left[0])
	case c.RoundRobin:
		ask = wire.Controller(append(callData(sl.serial, callForTurn), set[:]...))
		groups = []wire.Group{{ID: groupNarrowed | sl.serial, Buckets: enc.inTurn(sl, left)}}
		pick = wire.ToGroup(groups[0].ID)
	default:
		g := wire.Group{ID: groupNarrowed | sl.serial}
		for _, o := range left {
			g.Buckets = append(g.Buckets, wire.Bucket{Weight: o.Weight, Actions: enc.offer(sl, o)})
		}
		g.Buckets = evenOut(g.Buckets)
		pick, groups = wire.ToGroup(g.ID), []wire.Group{g}
	}
	for _, family := range families(sl.Match) {
		add := func(priority uint16, actions wire.Actions, terms ...wire.Term) {
			m := wire.NewMatch(append(terms, family, bits(regChoice, uint64(sl.serial), 1<<serialBits-1))...)
			f := enc.flow(sl, tableChoose, priority, m, instructions{actions: actions})
			f.IdleTimeout, f.HardTimeout = l.Idle, l.Hard
			flows = append(flows, f)
		}
		if add(priorityNarrowed, pick); ask != "" {
			add(priorityAskingNarrowed, ask, asking)
		}
	}
	return flows, groups, nil
}

// LearntGroups returns the groups that the flows of a learnt rule use.
func (p *Program) LearntGroups(txn string, l Learnt) (groups []wire.Group) {
	if refined := p.chain.Find(txn, l.Refines); refined != nil && p.narrower(refined) != nil {
		_, groups, _ = p.narrower(refined)(refined, l) // [Program.Learnt] tells of an error
	}
	return groups
}
