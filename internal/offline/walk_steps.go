package offline

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/offline/ofctl"
)

// after looks for a packet that hits r and that the steps then bring to the goal.
func (w *walker) after(r *rule, steps lang.Script, g goal, from source) bool {
	if len(steps) == 0 {
		return (g.was == nil || r.table.upstream&g.rewritten != 0) && w.hits(r, g, from)
	}
	step := &steps[len(steps)-1]
	before := func(g goal) bool {
		if g.was != nil && step.Op != lang.OpCall && step.Written()&g.rewritten != 0 {
			if b, ok := g.box.Intersect(g.was); ok && w.after(r, steps[:len(steps)-1], goal{box: b}, from) {
				w.rewriter = r
				return true
			}
		}
		return w.Spend(1) && w.after(r, steps[:len(steps)-1], g, from)
	}
	switch step.Op {
	case lang.OpEdit:
		return w.edited(step.Edits, g, before)
	case lang.OpTrack:
		return w.track(g, before)
	case lang.OpCommit:
		return w.commit(step, g, before)
	case lang.OpCall:
		return w.returns(w.callee(r.table, step), g, before)
	default:
		return w.overwritten(step.Unknown, g, before)
	}
}

// liveTTL holds the packets that dec_ttl does not drop.
var liveTTL = fs.Box{{Field: fs.IPTTL, Set: fs.Range(fs.V(2), fs.V(255))}}

func (w *walker) edited(edits fs.Edits, g goal, before source) bool {
	m := fs.Match{g.box}
	for i := len(edits) - 1; i >= 0 && w.Spend(len(m)/lookupsPerProbe); i-- {
		if m = edits[i : i+1].Preimage(m); edits[i].Op == fs.Decrement {
			m = m.Intersect(fs.Match{liveTTL})
		}
	}
	for _, b := range m {
		if !w.Exhausted() && before(g.in(b)) {
			edits.Apply(&w.now)
			return true
		}
	}
	return false
}

// overwritten handles fields that get values which the dump does not show. A walker that lets
// doubtful packets through gives them whatever values the goal needs.
func (w *walker) overwritten(fields fs.Fields, g goal, before source) bool {
	if fields != 0 && w.want == surely || fields == ofctl.Anything && w.shownOnly || !before(g.in(g.box.Free(fields))) {
		return false
	}
	for _, t := range g.box {
		if fields.Has(t.Field) && !t.Set.Has(w.now[t.Field]) {
			w.now[t.Field] = t.Set.Min()
		}
	}
	return true
}

func (w *walker) track(g goal, before source) bool {
	wanted, isTracked := g.box.Free(^ofctl.Tracked).Narrow(ofctl.CtState, ofctl.TrackedStates)
	rest, isIP := g.box.Free(ofctl.Tracked).Narrow(fs.EthType, ipTypes)
	var state fs.Packet
	var translated fs.Fields
	if w.translates && w.want == perhaps {
		translated = ofctl.Addresses
	}
	if !isTracked || !isIP || !w.pickConnection(wanted, &state) || !w.overwritten(translated, g.in(rest), before) {
		return false
	}
	for f := range ofctl.Tracked.All() {
		w.now[f] = state[f]
	}
	w.tracked = append(w.tracked, &state)
	return true
}

// pickConnection sets p to a packet of b. If the file has commits that set a mark or a label,
// a witness gets only values that one of them can have stored.
func (w *walker) pickConnection(b fs.Box, p *fs.Packet) bool {
	for _, f := range []fs.Field{fs.CtMark, fs.CtLabel} {
		have := b.Get(f)
		if w.commits[f] == nil || have.Has(fs.Value{}) || w.want == perhaps {
			continue
		}
		storable := func(set fs.Value) fs.Set {
			return fs.Masked(fs.Pattern{Mask: fs.Ones(f.Width()).AndNot(set)}, f.Width())
		}
		i := slices.IndexFunc(w.commits[f], func(set fs.Value) bool { return storable(set).Overlaps(have) })
		if i < 0 {
			return false
		}
		b, _ = b.Narrow(f, storable(w.commits[f][i]))
	}
	return w.pick(b, p)
}

var validStates = ofctl.TrackedStates.Minus(fs.Of(fs.CtTrk | fs.CtInv))[0]

// commit treats an address translation as an edit. That would be wrong for a goal that wants
// only the later packets of a connection, and for a flow that replies may hit, so there the
// new addresses count as unknown.
func (w *walker) commit(step *lang.Step, g goal, before source) bool {
	if w.want == surely {
		b, ok := g.box, true
		if len(step.Edits) > 0 {
			b, ok = b.Narrow(ofctl.CtState, validStates)
		}
		return ok && w.edited(step.Edits, g.in(b), before)
	}
	if !step.OneWay || !g.box.Get(ofctl.CtState).Overlaps(ofctl.NewStates) {
		return w.overwritten(step.Unknown, g, before)
	}
	return w.edited(step.Edits, g, func(g goal) bool { return w.overwritten(step.Unknown&^step.Edits.Written(), g, before) })
}

// returns looks for a packet of a goal that table t, run as a subroutine, returns to its
// caller. t is nil if the file does not have the table.
func (w *walker) returns(t *table, g goal, call source) bool {
	switch {
	case t == nil && !w.shownOnly:
		return w.overwritten(ofctl.Anything, g, call)
	case t == nil, t.writes == 0 && !t.exits:
		return call(g)
	case w.want == perhaps && w.shownOnly && t.writes&g.box.Fields() == 0:
		// The table may stop this packet. That is safe, as the walker for witnesses checks it.
		return call(g)
	case w.want == perhaps && t.learned != 0 && w.overwritten(t.learned, g, call):
		return true
	case w.calls == maxCalls:
		w.giveUp()
		return false
	}
	level := w.calls
	caller := func(g goal) bool {
		inner := w.calls
		w.calls = level
		defer func() { w.calls = inner }()
		return call(g)
	}
	w.calls++
	found := w.anyEdge(w.returning(t), g.box, fs.AnyClass, func(e edge) bool { return w.after(e.from, e.steps, g, caller) })
	w.calls = level
	// A packet that hits no flow returns unchanged.
	return found || w.passes(t, func(*rule) bool { return true }, g, call)
}
