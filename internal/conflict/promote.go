package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// promote gives each rule that d may affect its parent: the first rule, among
// those listed before it, that strictly contains it. Only a rule inside one that
// came or went can get another, and it then counts as removed and added.
func (a *admission) promote(d *delta) {
	t := d.table
	if t.policy() != ruleset.Promote {
		return
	}
	queue, whole := slices.Clone(d.added), d.isLarge()
	if whole {
		queue = slices.Collect(t.all())
	} else {
		for _, changed := range slices.Concat(d.added, d.removed) {
			a.Halt.Check()
			for e := range t.Overlapping(changed.Match) {
				if a.Budget = leastWork; changed.Compare(e.Position) < 0 && (a.contains(changed.Entry, e) || a.Exhausted()) {
					queue = append(queue, t.record(e))
				}
			}
		}
		slices.SortFunc(queue, func(a, b *record) int { return a.Compare(b.Position) })
		queue = slices.Compact(queue)
	}

	// Whether a rule has a parent does not depend on those of others, and few have.
	topmost, unobstructed := make([]bool, len(queue)), make([]bool, len(queue))
	inParallel(a.Halt, len(queue), func(w *walker, i int) {
		w.Budget = leastWork
		unobstructed[i] = whole && t.isUnobstructed(queue[i].Entry)
		topmost[i] = unobstructed[i] || w.container(t, queue[i].Entry) == nil && !w.Exhausted()
	})
	var previous *record
	for i, rec := range queue {
		var parent *Entry
		var placed bool
		if topmost[i] {
			placed = true
		} else if whole && previous != nil && previous.Match.Same(rec.Match) {
			parent, placed = previous.Parent, !previous.unplaced
		} else if placed = a.decide(func() { parent = a.container(t, rec.Entry) }); !placed {
			parent = nil
		}
		if rec.version != a.next.version && (parent != rec.Parent || placed == rec.unplaced) {
			old, moved := rec, *rec.Entry
			rec = a.newRecord(&moved, old.rule)
			t.delete(old)
			t.insert(a.Halt, []*record{rec})
			d.removed, d.added, d.replaces[&moved] = append(d.removed, old), append(d.added, rec), old
		}
		if previous = rec; rec.version == a.next.version {
			if rec.Parent, rec.Depth, rec.unplaced = parent, 0, !placed; parent != nil {
				rec.Depth, t.Reordered = parent.Depth+1, true
			}
		}
	}
	if whole && !t.Reordered {
		d.unobstructed = unobstructed
	}
}

// isUnobstructed reports whether no rule that is listed before e overlaps it.
func (t *Table) isUnobstructed(e *Entry) bool {
	return !slices.ContainsFunc(e.Match, func(b fs.Box) bool {
		return !t.Rules.OverlappingUpTo(b, fs.AnyClass, e.Rank(), func(found *fs.Entry[*Entry]) bool { return found.Item.Compare(e.Position) >= 0 })
	})
}

// isLarge reports whether it is quicker to look at the whole table than at what d touches.
func (d *delta) isLarge() bool { return 4*(len(d.added)+len(d.removed)) > d.table.records.Len() }

func (w *walker) container(t *Table, e *Entry) (first *Entry) {
	var p fs.Packet
	if !w.Outside(e.Match, nil, &p) {
		return nil
	}
	maxRank := e.Rank()
	w.Holding(&walk.Demand{Table: t.Table}, &p, &maxRank, func(found *fs.Entry[*Entry]) bool {
		c := found.Item
		if c.Compare(e.Position) < 0 && (first == nil || c.Before(first)) && w.contains(c, e) {
			first = c
		}
		return true
	})
	return first
}

// contains reports whether outer holds every packet of inner, and more.
func (w *walker) contains(outer, inner *Entry) bool {
	return w.Covers(outer.Match, inner.Match) && !w.Covers(inner.Match, outer.Match)
}
