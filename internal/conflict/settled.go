package conflict

import (
	"iter"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/lang"
)

// Settled is a rule that needs flows.
type Settled struct {
	*Entry
	// Does is what those flows do: the rule's actions, and those of a rule merged into it.
	Does *lang.Actions
}

// Settled returns the rules that need flows, in their final order.
func (t *Table) Settled() (settled []Settled) {
	for rec := range t.all() {
		if rec.installed() {
			settled = append(settled, rec.settled())
		}
	}
	if t.policy() == ruleset.Promote {
		slices.SortFunc(settled, func(a, b Settled) int { return a.Order(b.Entry) })
	}
	return settled
}

// Settle reports whether e is in the table and needs flows.
func (t *Table) Settle(e *Entry) (Settled, bool) {
	if rec := t.record(e); rec != nil && rec.installed() {
		return rec.settled(), true
	}
	return Settled{}, false
}

func (rec *record) settled() Settled {
	if rec.mergedWith != nil {
		return Settled{rec.Entry, rec.mergedWith.Actions.After(rec.Actions.Edits)}
	}
	return Settled{rec.Entry, rec.Actions}
}

// installed reports whether the rule needs flows. It is left out only where
// that changes no packet's fate.
func (rec *record) installed() bool {
	switch {
	case rec.stage.leansOn != nil, rec.feeders != nil:
		return false
	case rec.pins > 0, rec.stage.row == undecidedInStage:
		return true
	}
	return rec.stage.live() && !rec.chain.spare
}

// LeftOut yields the rules that have no flows of their own, each with the reason:
// [Shared], [Merged] or [Dormant].
func (c *Chain) LeftOut() iter.Seq2[*Entry, Resolution] {
	return func(yield func(*Entry, Resolution) bool) {
		for _, t := range c.Tables() {
			for rec := range t.all() {
				if !rec.installed() && !yield(rec.Entry, rec.whyLeftOut()) {
					return
				}
			}
		}
	}
}

// whyLeftOut follows the cases of [Chain.standIns].
func (rec *record) whyLeftOut() Resolution {
	switch {
	case rec.feeders != nil:
		return Merged
	case rec.stage.leansOn != nil, rec.stage.row == redundant && !rec.stage.live(), rec.chain.facts()&fates == servedEarlier:
		return Shared
	}
	return Dormant
}
