package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// A stageRow is what the other rules of its stage mean for a rule.
type stageRow uint8

const (
	unhindered       stageRow = iota
	contradicted              // an earlier rule has its match and other actions
	redundant                 // its packets get its actions without it
	covered                   // earlier rules take all of its packets
	crossed                   // it intersects an earlier rule with other actions
	tied                      // it shares a packet and a priority with an earlier rule, where that is undefined
	undecidedInStage          // the search gave up
)

type stageVerdict struct {
	row     stageRow
	witness fs.Witness // a packet that it takes, if there is one
	proof   fs.Witness // the packet that shows the row
	by      []*Entry
	// leansOn lists the later rules that take its packets while it is left out.
	leansOn []*Entry
}

func (v *stageVerdict) live() bool { return v.witness != "" }

// judgeStage brings the verdicts inside one stage up to date.
func (a *admission) judgeStage(d *delta) {
	t := d.table
	for _, rec := range d.removed {
		a.pin(d, rec.stage.leansOn, -1)
	}
	if d.isLarge() {
		a.judgeRules(d, a.writableAll(t))
		return
	}
	stale := slices.Clone(d.added)
	listed := map[*Entry]bool{}
	for _, rec := range d.added {
		listed[rec.Entry] = true
	}
	for i, changed := range slices.Concat(d.added, d.removed) {
		a.Halt.Check()
		for e := range t.Overlapping(changed.Match) {
			if !listed[e] && a.invalidates(t, changed.Entry, i < len(d.added), e) {
				stale, listed[e] = append(stale, a.writable(e)), true
			}
		}
	}
	a.judgeRules(d, stale)
}

// invalidates reports whether the coming or going of changed, which overlaps e,
// may alter e's verdict. It spares a wide rule a search of all that it overlaps.
func (a *admission) invalidates(t *Table, changed *Entry, came bool, e *Entry) bool {
	if e.Parent != nil || t.policy() == ruleset.Strict && (changed.Priority == e.Priority || changed.Before(e)) {
		return true
	}
	if !changed.Before(e) && (came || changed.Parent == nil) {
		return false
	}
	v := &t.record(e).stage
	switch {
	case !v.live():
		return true
	case !came:
		return slices.Contains(v.by, changed)
	}
	if witness := v.witness.Packet(); changed.Match.Has(&witness) {
		return true
	}
	a.Budget = leastWork
	return v.row == unhindered && (a.crosses(t, changed, e) || a.Exhausted())
}

func (a *admission) judgeRules(d *delta, recs []*record) {
	ask := func(w *walker, i int) stageVerdict {
		if d.unobstructed != nil && d.unobstructed[i] && w.Outside(recs[i].Match, nil, &w.Packet) {
			return stageVerdict{witness: w.Packet.Pack()}
		}
		v := w.stageVerdict(d.table, recs[i].Entry)
		if d.table.policy() == ruleset.Strict {
			w.findTie(d.table, recs[i].Entry, &v)
		}
		return v
	}
	decideAll(a, len(recs), ask, func(i int, v stageVerdict, decided bool) {
		rec, was := recs[i], recs[i].stage
		if rec.stage = v; !decided || rec.unplaced {
			rec.stage = stageVerdict{row: undecidedInStage}
		}
		a.pin(d, rec.stage.leansOn, +1)
		a.pin(d, was.leansOn, -1)
		if was.live() != rec.stage.live() || (was.leansOn == nil) != (rec.stage.leansOn == nil) {
			d.shifted = append(d.shifted, rec.Entry)
		}
		if !rec.stage.live() {
			rec.chain = chainVerdict{}
		}
	})
}

func (a *admission) pin(d *delta, entries []*Entry, by int32) {
	for _, e := range entries {
		if rec := a.writable(e); rec != nil {
			if rec.pins += by; rec.pins == 0 || rec.pins == by {
				d.shifted = append(d.shifted, e)
			}
		}
	}
}

func (w *walker) stageVerdict(t *Table, e *Entry) (v stageVerdict) {
	var cover []*Entry
	w.Obstacles = &cover
	live := w.SolveIn(e.Match, walk.Demand{Table: t.Table, Hit: e})
	w.Obstacles = nil
	if !live {
		return w.hiddenVerdict(t, e, ruleset.Distinct(cover))
	}
	v.witness = w.Packet.Pack()

	others := func(other *Entry) bool { return other != e }
	if e.Parent != nil && !w.differs(t, e, others) {
		v.row, v.proof, v.by = redundant, v.witness, w.servers(t, e, others)
		// Leaving it out must not depend on an earlier rule, which may be leaning on this one.
		if later := e.Before; !e.Learns && !e.Logs && !w.differs(t, e, later) {
			v.leansOn = w.allServers(t, e, later)
		}
		return v
	}
	if t.policy() == ruleset.Keep || t.policy() == ruleset.Strict {
		return v
	}
	for _, b := range e.Match {
		if !t.Rules.OverlappingUpTo(b, t.Unlike(e), t.UpTo(e), func(found *fs.Entry[*Entry]) bool {
			if other := found.Item; w.crosses(t, other, e) && w.Common(other.Match, e.Match, &w.Packet) {
				v.row, v.proof, v.by = crossed, w.Packet.Pack(), []*Entry{other}
			}
			return v.row != crossed && w.Spend(1+int(found.Item.Depth)/32)
		}) {
			break
		}
	}
	return v
}

func (w *walker) crosses(t *Table, earlier, e *Entry) bool {
	return t.policy() != ruleset.Keep && earlier.Priority == e.Priority && earlier.Before(e) &&
		!earlier.Actions.Same(e.Actions) && w.Relate(earlier.Match, e.Match) == fs.Intersect
}

// findTie looks for a packet of e that an earlier rule of its priority takes, and treats otherwise.
func (w *walker) findTie(t *Table, e *Entry, v *stageVerdict) {
	for other := range t.Overlapping(e.Match) {
		if !w.Spend(1) {
			return
		}
		if other.Priority == e.Priority && other.Before(e) && !other.Actions.Same(e.Actions) &&
			w.SolveIn(e.Match.Intersect(other.Match), walk.Demand{Table: t.Table, Hit: other}) {
			v.row, v.proof, v.by = tied, w.Packet.Pack(), []*Entry{other}
			return
		}
	}
}

// hiddenVerdict says why no packet gets to e, given earlier rules that cover it.
func (w *walker) hiddenVerdict(t *Table, e *Entry, cover []*Entry) stageVerdict {
	if !w.Outside(e.Match, nil, &w.Packet) {
		return stageVerdict{row: covered}
	}
	sample := w.Packet
	earlier := func(other *Entry) bool { return other.Before(e) }
	differs := w.differs(t, e, earlier)
	if differs {
		sample = w.Packet
	}
	v := stageVerdict{proof: sample.Pack()}
	switch twin := w.firstEqual(t, e, &sample); {
	case twin != nil && !twin.Actions.Same(e.Actions):
		v.row, v.by = contradicted, []*Entry{twin}
	case !differs:
		v.row, v.by = redundant, w.servers(t, e, earlier)
	default:
		// Name first the rule that does something else with the witness.
		taker := t.First(&sample)
		v.row, v.by = covered, trim(e, append([]*Entry{taker}, slices.DeleteFunc(cover, func(c *Entry) bool { return c == taker })...))
	}
	return v
}

// firstEqual returns the first rule before e with its match, which holds p, if
// the transaction promotes. Elsewhere such a rule hides e like any other.
func (w *walker) firstEqual(t *Table, e *Entry, p *fs.Packet) (first *Entry) {
	if t.policy() != ruleset.Promote {
		return nil
	}
	maxRank := t.UpTo(e)
	w.Holding(&walk.Demand{Table: t.Table}, p, &maxRank, func(found *fs.Entry[*Entry]) bool {
		other := found.Item
		if other.Before(e) && (first == nil || other.Before(first)) && w.Relate(other.Match, e.Match) == fs.Equal {
			first, maxRank = other, t.UpTo(other)
		}
		return true
	})
	return first
}

// differs looks for a packet of e that, among the given rules, does not get e's actions.
func (w *walker) differs(t *Table, e *Entry, among func(*Entry) bool) bool {
	return w.SolveIn(e.Match, otherActions(t, e, among))
}

func otherActions(t *Table, e *Entry, among func(*Entry) bool) walk.Demand {
	other := func(hit *Entry) bool { return !hit.Actions.Same(e.Actions) }
	return walk.Demand{Table: t.Table, Among: among, Last: lastFor(e), Accept: other, Classes: t.Unlike(e), Miss: true}
}

// lastFor returns the last rule that can take a packet of e. Only a promoted rule
// is ever asked what would happen without it.
func lastFor(e *Entry) *Entry {
	if e.Parent != nil {
		return nil
	}
	return e
}

// servers returns a few of the given rules that cover e, each the first to match some of it.
func (w *walker) servers(t *Table, e *Entry, among func(*Entry) bool) (found []*Entry) {
	w.Obstacles = &found
	w.SolveIn(e.Match, walk.Demand{Table: t.Table, Among: among, Last: lastFor(e), Accept: func(*Entry) bool { return false }, Miss: true})
	w.Obstacles = nil
	return trim(e, ruleset.Distinct(found))
}

// allServers returns each of the given rules that is the first to match some packet of e.
func (w *walker) allServers(t *Table, e *Entry, among func(*Entry) bool) (found []*Entry) {
	for other := range t.Overlapping(e.Match) {
		if !w.Spend(1) {
			break
		}
		if among(other) && other.Actions.Same(e.Actions) &&
			w.SolveIn(e.Match.Intersect(other.Match), walk.Demand{Table: t.Table, Hit: other, Among: among}) {
			found = append(found, other)
		}
	}
	return ruleset.Distinct(found)
}

// shortCover is the most rules that it is worth naming across transactions, or trimming.
const shortCover = 64

// trim drops from a short cover of e the rules that it can do without. It keeps the first.
func trim(e *Entry, cover []*Entry) []*Entry {
	for i := len(cover) - 1; i > 0 && len(cover) <= shortCover; i-- {
		if rest := slices.Delete(slices.Clone(cover), i, i+1); covers(rest, e) {
			cover = rest
		}
	}
	return cover
}

// covers reports whether it is quick to see that the rules match every packet of e.
func covers(rules []*Entry, e *Entry) bool {
	var union fs.Match
	for _, r := range rules {
		union = append(union, r.Match...)
	}
	s := fs.Search{Budget: leastWork}
	return s.Covers(union, e.Match) && !s.Exhausted()
}
