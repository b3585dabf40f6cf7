package conflict

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// promote gives each rule that d may affect its parent: the first rule, among
// those listed before it, that strictly contains it. Only a rule inside one that
// came or went can get another, and it then counts as removed and added.
func (a *admission) promote(d *delta) {
	t := d.table
	if t.txn.Shadowed != Promote {
		return
	}
	queue := slices.Clone(d.added)
	if d.isLarge() {
		queue = slices.Collect(t.all())
	} else {
		for _, changed := range slices.Concat(d.added, d.removed) {
			for e := range t.Overlapping(changed.Match) {
				if changed.Compare(e.Position) < 0 && a.contains(changed.Entry, e) {
					queue = append(queue, t.record(e))
				}
			}
		}
		slices.SortFunc(queue, func(a, b *record) int { return a.Compare(b.Position) })
		queue = slices.Compact(queue)
	}

	for _, rec := range queue {
		parent := a.container(t, rec.Entry)
		if rec.version != a.next.version {
			if parent == rec.parent {
				continue
			}
			old, moved := rec, *rec.Entry
			rec = a.newRecord(&moved, old.rule)
			t.delete(old)
			t.insert([]*record{rec})
			d.removed, d.added, d.heirs[&moved] = append(d.removed, old), append(d.added, rec), old
		}
		if rec.parent, rec.depth = parent, 0; parent != nil {
			rec.depth = parent.depth + 1
		}
	}
}

// isLarge reports whether it is quicker to look at the whole table than at what d touches.
func (d *delta) isLarge() bool { return 4*(len(d.added)+len(d.removed)) > d.table.records.Len() }

func (a *admission) container(t *Table, e *Entry) (first *Entry) {
	a.Budget = leastWork
	var p fs.Packet
	if !a.Outside(e.Match, nil, &p) {
		return nil
	}
	t.rules.Holding(&p, fs.AnyClass, func(found *fs.Entry[*Entry]) bool {
		c := found.Item
		if c.Compare(e.Position) < 0 && (first == nil || c.Before(first)) && a.contains(c, e) {
			first = c
		}
		return true
	})
	return first
}

// contains reports whether outer is known to hold every packet of inner, and more.
func (a *admission) contains(outer, inner *Entry) (strictly bool) {
	decided := a.decide(func() { strictly = a.Covers(outer.Match, inner.Match) && !a.Covers(inner.Match, outer.Match) })
	return strictly && decided
}
