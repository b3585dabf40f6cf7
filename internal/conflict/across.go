package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// smallChange is how many changed rules are worth following one by one, however short the chain.
const smallChange = 8

// isSmall reports whether it is quicker to follow each changed rule through the chain than to judge all again.
// To follow one takes the longer, the more different edits it may meet.
func (a *admission) isSmall() bool {
	changed, edits := 0, 0
	for _, d := range a.deltas {
		changed += len(d.added) + len(d.removed)
	}
	for _, t := range a.next.tables {
		if t.Written != 0 {
			edits += t.Actions.Len()
		}
	}
	return changed <= a.next.size()/4/(1+edits/128)+smallChange
}

// judgeChain brings up to date the facts about each rule that the change may affect.
func (a *admission) judgeChain() {
	next := a.next
	changed, first := 0, len(next.tables)
	for _, d := range a.deltas {
		if n := len(d.added) + len(d.removed); n > 0 {
			changed, first = changed+n, min(first, a.firstAffected(d.table.txn))
		}
	}
	everything := a.reordered || a.old.firstChoice() != next.firstChoice() || a.demotesFirstStage()
	if everything {
		first = 0
	} else if changed == 0 {
		return
	}

	next.region = fs.Everything()
	small := !a.reordered && a.isSmall()
	if small {
		parts := a.findRegion()
		next.region = fs.Match{}
		for _, part := range parts {
			next.region = append(next.region, part.packets)
		}
		if !everything {
			a.judgeImpact(a.impact(parts))
			return
		}
	}
	var reviews []review
	for _, t := range next.tables {
		if t.Undo {
			continue
		}
		for rec := range t.all() {
			if t.Index >= first {
				reviews = a.review(reviews, t, rec, allFacts, nil)
			} else if rec.chain.facts()&bypassed != 0 || next.bypassable(t.Table, rec.Entry) {
				reviews = a.review(reviews, t, rec, bypassed, nil)
			}
		}
	}
	a.judgeFacts(reviews)
}

// firstAffected returns the first table of the new chain that is not ahead of txn.
func (a *admission) firstAffected(txn *transaction) int {
	i := slices.IndexFunc(a.next.tables, func(t *Table) bool { return t.txn.Priority <= txn.Priority })
	if i < 0 {
		return len(a.next.tables)
	}
	return i
}

// demotesFirstStage reports whether the first table, whose rules keep no evidence,
// has had a stage put before it.
func (a *admission) demotesFirstStage() bool {
	if len(a.old.tables) == 0 {
		return false
	}
	t := a.next.byPlace[*a.old.tables[0].Place]
	return t != nil && len(t.Earlier()) > 0
}

// firstChoice returns the first table that makes a choice for a connection.
func (c *Chain) firstChoice() Place {
	if i := slices.IndexFunc(c.tables, func(t *Table) bool { return t.Choices > 0 }); i >= 0 {
		return *c.tables[i].Place
	}
	return Place{}
}

// impact finds the rules that the region's packets may meet, before the change
// or after it, and the drops whose packets they may be rewritten into.
func (a *admission) impact(parts []regionPart) (rules, drops *impact) {
	next := a.next
	rules, drops = newImpact(), newImpact()
	chains := []*Chain{next}
	if slices.ContainsFunc(a.deltas, func(d *delta) bool {
		return slices.ContainsFunc(d.removed, func(rec *record) bool { return rec.Actions.Written != 0 })
	}) {
		chains = append(chains, a.old)
	}
	exposed := map[Place]*Table{}
	for _, t := range next.tables {
		if next.exposes(t) {
			exposed[*t.Place] = t
		}
	}
	for _, c := range chains {
		evaded := slices.DeleteFunc(slices.Clone(c.pipeline.Tables), func(t *ruleset.Table) bool {
			return !slices.ContainsFunc(c.later(t), func(later *ruleset.Table) bool { return later.Rewritten&t.Tested != 0 })
		})
		evaded = slices.DeleteFunc(evaded, func(t *ruleset.Table) bool { return t.Exposed == 0 || !t.Rules.Holds(ruleset.AnyDrop) })
		followed := c.pipeline.Tables
		for len(evaded) == 0 && len(followed) > 0 && exposed[*followed[len(followed)-1].Place] == nil {
			followed = followed[:len(followed)-1]
		}
		for _, part := range parts {
			a.Halt.Check()
			origin := part.packets
			last := walk.Spread(followed, origin, len(evaded) > 0, func(t *ruleset.Table, b fs.Box) {
				if now := exposed[*t.Place]; now != nil && now.Index >= part.first {
					rules.add(now, fs.AnyClass, b, origin)
				}
			})
			for _, t := range evaded {
				for _, b := range last {
					drops.add(next.byPlace[*t.Place], ruleset.AnyDrop, b.Free(ruleset.PipelineFields|ruleset.WrittenBy(t.Earlier())), origin)
				}
			}
		}
	}
	return rules, drops
}

// exposes reports whether what comes before a table can give one of its rules a finding.
// Plumbing that takes whatever is left, and expects every edit, can have none.
func (c *Chain) exposes(t *Table) bool {
	return t.Exposed > 0 || slices.ContainsFunc(c.tables[:t.Siblings[0].Index], func(earlier *Table) bool {
		return earlier.Written != 0 && !t.txn.Expects(earlier.Txn)
	})
}

func (a *admission) judgeImpact(rules, drops *impact) {
	judged := map[*Entry]bool{}
	var reviews []review
	note := func(want fact) func(*Table, *record, scope) {
		return func(t *Table, rec *record, s scope) {
			if !judged[rec.Entry] {
				reviews = a.review(reviews, t, rec, want, s)
			}
		}
	}
	judge := func() {
		a.judgeFacts(reviews)
		reviews = nil
	}
	for _, d := range a.deltas {
		for _, e := range append(entriesOf(d.added), d.shifted...) {
			if rec := d.table.record(e); !d.table.Undo && rec != nil && !rec.chain.known {
				note(allFacts)(d.table, rec, nil)
				judged[e] = true
			}
		}
	}
	judge()
	rules.each(note(allFacts &^ bypassed))
	judge()
	drops.each(note(bypassed))
	judge()
	if a.old.loops() || a.next.loops() { // The region says nothing of a packet's second pass.
		for t, rec := range a.next.dropsBetweenHosts {
			note(bypassed)(t, rec, nil)
		}
		judge()
	}
	for _, d := range a.deltas {
		for _, e := range a.ownDrops(d) {
			t := a.next.byPlace[*e.Place]
			note(bypassed)(t, t.record(e), nil)
		}
		judge()
	}
	rules.each(func(t *Table, rec *record, _ scope) {
		if rec.hasError(t.policy()) {
			a.revisited = append(a.revisited, rec.Entry)
		}
	})
	for _, e := range slices.Clone(a.rejudged) {
		a.settleSpare(a.next.byPlace[*e.Place], a.writable(e))
	}
}

// ownDrops returns the drops of d's transaction that may now forbid other packets.
func (a *admission) ownDrops(d *delta) (found []*Entry) {
	txn := d.table.txn
	if slices.Contains(a.gone, txn) {
		return nil
	}
	unsure := ruleset.WrittenBy(txn.indexes)
	if was := a.old.transaction(txn.Name); was != nil {
		unsure |= ruleset.WrittenBy(was.indexes)
	}
	for _, t := range txn.tables {
		if t.Stage < d.table.Stage || !slices.ContainsFunc(a.next.later(t.Table), func(l *ruleset.Table) bool { return l.Rewritten&t.Tested != 0 }) {
			continue
		}
		for _, rec := range slices.Concat(d.added, d.removed) {
			a.Halt.Check()
			for _, b := range rec.Match {
				if t != d.table {
					b = b.Free(unsure)
				}
				t.Rules.Overlapping(b, ruleset.AnyDrop, func(e *fs.Entry[*Entry]) bool {
					found = append(found, e.Item)
					return true
				})
			}
		}
	}
	seen := map[*Entry]bool{}
	return slices.DeleteFunc(found, func(e *Entry) bool {
		again := seen[e]
		seen[e] = true
		return again
	})
}
