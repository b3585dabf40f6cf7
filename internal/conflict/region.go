package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// A regionPart is some entering packets that may meet a changed rule, and the first table whose rules that can affect.
type regionPart struct {
	packets fs.Box
	first   int
}

// findRegion returns entering packets, among them all that the change may give another path. The admission keeps finer lists of them.
func (a *admission) findRegion() (parts []regionPart) {
	const few = 64
	entry := a.next.entering(ruleset.TestedBy(a.old.pipeline.Tables) | ruleset.TestedBy(a.next.pipeline.Tables))
	add := func(c *Chain, rec *record, m fs.Match, first int) {
		a.Halt.Check()
		if len(m) == 0 {
			return
		}
		at := c.byPlace[*rec.Place].Index
		origins := walk.Pipeline{Tables: c.pipeline.Tables, Entry: entry}.Origins(m, at)
		if a.origins = append(a.origins, origins...); !rec.Place.Undo && slices.ContainsFunc(c.pipeline.Tables[at:], hasChoices) {
			a.beforeChoices = append(a.beforeChoices, coarse(origins)...)
		}
		for _, b := range coarse(origins) {
			if !slices.ContainsFunc(parts[max(len(parts)-few, 0):], func(held regionPart) bool { return held.first <= first && held.packets.Contains(b) }) {
				parts = append(parts, regionPart{b, first})
			}
		}
	}
	for _, d := range a.deltas {
		first := a.firstAffected(d.table.txn)
		for old, now := range d.pairs {
			gained, lost := a.difference(old, now)
			add(a.next, now, gained, first)
			add(a.old, old, lost, first)
		}
	}
	return parts
}

// difference returns the packets of a rule's new form, and those of its old one, that may fare otherwise. Either form may be nil.
// A rule that only gains or loses a port or an address leaves the rest of its packets, and so most of the chain, alone.
func (a *admission) difference(old, now *record) (gained, lost fs.Match) {
	if old != nil {
		lost = old.Match
	}
	if now != nil {
		gained = now.Match
	}
	const few = 16
	if old == nil || now == nil || len(gained)+len(lost) > few || !now.StandsFor(old.Entry) || a.mayServeOthers(now.Entry) {
		return gained, lost
	}
	if more, less := minus(gained, lost), minus(lost, gained); len(more)+len(less) <= few {
		return more, less
	}
	return gained, lost
}

// mayServeOthers reports whether a later transaction has a rule's actions, and so may hold on to its entry as a stand-in.
func (a *admission) mayServeOthers(e *Entry) bool {
	return !e.Actions.IsPass() && slices.ContainsFunc(a.next.later(a.next.byPlace[*e.Place].Table), func(t *ruleset.Table) bool { return t.Does(e.Actions) })
}

func minus(m, other fs.Match) fs.Match {
	for _, taken := range other {
		var rest fs.Match
		for _, b := range m {
			b.Minus(taken, func(piece fs.Box) bool { rest = append(rest, piece); return true })
		}
		if m = rest; len(m) > 64 {
			break // It holds too much, which is safe.
		}
	}
	return m
}

// coarse joins many boxes into one that holds them, as each is followed through the chain.
func coarse(m fs.Match) fs.Match {
	const many = 8
	if len(m) <= many {
		return m
	}
	return fs.Match{m.Hull()}
}
