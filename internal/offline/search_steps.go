package offline

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/offline/ofctl"
)

// after looks for a packet that hits r and that the steps then bring to the goal.
func (s *search) after(r *rule, steps []ofctl.Step, g goal, from source) bool {
	if len(steps) == 0 {
		return (g.was == nil || r.table.upstream&g.rewritten != 0) && s.hits(r, g, from)
	}
	step := &steps[len(steps)-1]
	before := func(g goal) bool {
		if g.was != nil && step.Op != ofctl.Call && step.Written()&g.rewritten != 0 {
			if b, ok := g.box.Intersect(g.was); ok && s.after(r, steps[:len(steps)-1], goal{box: b}, from) {
				s.rewriter = r
				return true
			}
		}
		return s.Spend(1) && s.after(r, steps[:len(steps)-1], g, from)
	}
	switch step.Op {
	case ofctl.Edit:
		return s.edited(step.Edits, g, before)
	case ofctl.Track:
		return s.track(g, before)
	case ofctl.Commit:
		return s.commit(step, g, before)
	case ofctl.Call:
		return s.returns(s.named[r.table.target(step.Table)], g, before)
	default:
		return s.guessed(step.Fields, g, before)
	}
}

// survivors is the packets that dec_ttl lets go on.
var survivors = fs.Box{{Field: fs.IPTTL, Set: fs.Range(fs.V(2), fs.V(255))}}

func (s *search) edited(edits fs.Edits, g goal, before source) bool {
	m := fs.Match{g.box}
	for i := len(edits) - 1; i >= 0 && s.Spend(len(m)/lookupsPerProbe); i-- {
		if m = edits[i : i+1].Preimage(m); edits[i].Op == fs.Decrement {
			m = m.Intersect(fs.Match{survivors})
		}
	}
	for _, b := range m {
		if !s.Exhausted() && before(g.in(b)) {
			edits.Apply(&s.now)
			return true
		}
	}
	return false
}

// guessed lets the fields become whatever the goal needs, where perhaps will do.
func (s *search) guessed(fields fs.Fields, g goal, before source) bool {
	if fields != 0 && s.want == surely || fields == ofctl.Anything && s.shownOnly || !before(g.in(g.box.Free(fields))) {
		return false
	}
	for _, t := range g.box {
		if fields.Has(t.Field) && !t.Set.Has(s.now[t.Field]) {
			s.now[t.Field] = t.Set.Min()
		}
	}
	return true
}

func (s *search) track(g goal, before source) bool {
	wanted, isTracked := g.box.Free(^ofctl.Tracked).Narrow(ofctl.CtState, ofctl.TrackedStates)
	rest, isIP := g.box.Free(ofctl.Tracked).Narrow(fs.EthType, ipTypes)
	var state fs.Packet
	var translated fs.Fields
	if s.translates && s.want == perhaps {
		translated = ofctl.Addresses
	}
	if !isTracked || !isIP || !s.pickConnection(wanted, &state) || !s.guessed(translated, g.in(rest), before) {
		return false
	}
	for f := range ofctl.Tracked.All() {
		s.now[f] = state[f]
	}
	s.tracked = append(s.tracked, &state)
	return true
}

// pickConnection sets p to a packet of b. A witness gets only a mark and a label
// that some commit in the file can have stored, if the file shows any.
func (s *search) pickConnection(b fs.Box, p *fs.Packet) bool {
	for _, f := range []fs.Field{fs.CtMark, fs.CtLabel} {
		have := b.Get(f)
		if s.commits[f] == nil || have.Has(fs.Value{}) || s.want == perhaps {
			continue
		}
		storable := func(set fs.Value) fs.Set {
			return fs.Masked(fs.Pattern{Mask: fs.Ones(f.Width()).AndNot(set)}, f.Width())
		}
		i := slices.IndexFunc(s.commits[f], func(set fs.Value) bool { return storable(set).Overlaps(have) })
		if i < 0 {
			return false
		}
		b, _ = b.Narrow(f, storable(s.commits[f][i]))
	}
	return s.pick(b, p)
}

var validStates = ofctl.TrackedStates.Minus(fs.Of(fs.CtTrk | fs.CtInv))[0]

// commit takes a translation for an edit, except for flows that look only at
// the later packets of a connection, or that replies may get to.
func (s *search) commit(step *ofctl.Step, g goal, before source) bool {
	if s.want == surely {
		b, ok := g.box, true
		if len(step.Edits) > 0 {
			b, ok = b.Narrow(ofctl.CtState, validStates)
		}
		return ok && s.edited(step.Edits, g.in(b), before)
	}
	if !step.OneWay || !g.box.Get(ofctl.CtState).Overlaps(ofctl.NewStates) {
		return s.guessed(step.Fields, g, before)
	}
	return s.edited(step.Edits, g, func(g goal) bool { return s.guessed(step.Fields&^step.Edits.Written(), g, before) })
}

// returns looks for a packet that a subroutine hands back. A nil table is one
// that the file does not have.
func (s *search) returns(t *table, g goal, call source) bool {
	switch {
	case t == nil && !s.shownOnly:
		return s.guessed(ofctl.Anything, g, call)
	case t == nil, t.writes == 0 && !t.exits:
		return call(g)
	case s.want == perhaps && s.shownOnly && t.writes&g.box.Fields() == 0:
		// This may find a packet too many, which a search for a witness weeds out.
		return call(g)
	case s.want == perhaps && t.learned != 0 && s.guessed(t.learned, g, call):
		return true
	case s.calls == maxCalls:
		s.giveUp()
		return false
	}
	level := s.calls
	caller := func(g goal) bool {
		inner := s.calls
		s.calls = level
		defer func() { s.calls = inner }()
		return call(g)
	}
	s.calls++
	found := s.anyEdge(s.returning(t), g.box, fs.AnyClass, func(e edge) bool { return s.after(e.from, e.steps, g, caller) })
	s.calls = level
	// A packet that hits nothing comes back as it went.
	return found || s.passes(t, func(*rule) bool { return true }, g, call)
}
