package conflict

import (
	"github.com/flowpact/flowpact/internal/conflict/wording"
)

// manyAlike is how many findings with one cause are still listed one by one.
const manyAlike = 8

// fold keeps one of many marks that another transaction causes on the rules of one, up to a severity: the first that is not on plumbing.
// Notes have one cause if they name the same transaction, and others if they name the same rule.
func fold(all []marked, upTo Severity) []marked {
	type cause struct {
		mark
		txn, by string
		rule    *Entry
	}
	causeOf := func(m marked) (c cause, folds bool) {
		ev := m.rec.chain.showing(shownBy(m.mark.cause))
		if ev == nil || len(ev.by) == 0 || m.mark.severity.rank() < upTo.rank() || m.mark.severity == Warning && m.table.txn.Acknowledged != nil {
			return c, false
		}
		if c = (cause{mark: m.mark, txn: m.table.Txn, by: ev.by[0].Place.Txn}); m.mark.severity != Note {
			c.rule = ev.by[0]
		}
		return c, true
	}
	if len(all) <= manyAlike {
		return all
	}
	type group struct {
		cause
		size  int
		first *record
	}
	groups, groupOf := map[cause]*group{}, make([]*group, len(all))
	var g *group
	for i, m := range all {
		c, folds := causeOf(m)
		if !folds {
			continue
		}
		if g == nil || g.cause != c { // Most have the cause of the one before.
			if g = groups[c]; g == nil {
				g = &group{cause: c, first: m.rec}
				groups[c] = g
			}
		}
		if g.size, groupOf[i] = g.size+1, g; g.first.Quiet && !m.rec.Quiet {
			g.first = m.rec
		}
	}
	var kept []marked
	for i, m := range all {
		if g := groupOf[i]; g == nil || g.size <= manyAlike {
			kept = append(kept, m)
		} else if m.likewise = g.size - 1; g.first == m.rec {
			kept = append(kept, m)
		}
	}
	return kept
}

// standFor says in a finding that it holds for so many others too.
func (f *Finding) standFor(others int) {
	if f.Likewise = others; others > 0 {
		f.Message = wording.Likewise(f.Message, others)
	}
}
