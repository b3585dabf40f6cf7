package compile

import (
	"cmp"
	"iter"
	"slices"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// Adding returns the diff that puts some flows and groups in an empty switch.
func Adding(flows []wire.Flow, groups iter.Seq[wire.Group]) *Diff {
	diff := &Diff{}
	for i := range flows {
		diff.Flows = append(diff.Flows, FlowChange{New: &flows[i]})
	}
	for group := range groups {
		diff.Groups = append(diff.Groups, GroupChange{New: &group})
	}
	return diff
}

// Compare finds the difference between any two programs, by reading both whole.
// It is for the rare step that the compiler did not take itself: that of a
// switch that joins a chain which others already run.
func Compare(from, to *Program) *Diff {
	if from == to {
		return &Diff{}
	}
	return Sum(from.whole().Reversed(), to.whole())
}

// whole returns the diff that puts the program in an empty switch.
func (p *Program) whole() *Diff {
	diff := Adding(nil, slices.Values(p.Groups()))
	diff.EdgeChanged = true
	for owned := range p.Flows() {
		change := FlowChange{New: &owned.Flow}
		if len(owned.Owners) > 0 {
			change.Owner = owned.Owners[0]
		}
		diff.Flows = append(diff.Flows, change)
	}
	for _, meter := range p.Meters() {
		diff.Meters = append(diff.Meters, MeterChange{New: &meter})
	}
	return diff
}

// Reversed returns the diff that takes the flows, groups and meters back.
func (d *Diff) Reversed() *Diff {
	back := &Diff{EdgeChanged: d.EdgeChanged}
	for _, c := range d.Flows {
		back.Flows = append(back.Flows, FlowChange{Old: c.New, New: c.Old, Owner: c.Owner})
	}
	for _, c := range d.Groups {
		back.Groups = append(back.Groups, GroupChange{Old: c.New, New: c.Old})
	}
	for _, c := range d.Meters {
		back.Meters = append(back.Meters, MeterChange{Old: c.New, New: c.Old})
	}
	return back
}

// Sum returns the difference that several make, one after the other.
func Sum(diffs ...*Diff) *Diff {
	total := &Diff{}
	for _, diff := range diffs {
		total.Flows = append(total.Flows, diff.Flows...)
		total.Groups = append(total.Groups, diff.Groups...)
		total.Meters = append(total.Meters, diff.Meters...)
		total.Layout = append(total.Layout, diff.Layout...)
		total.EdgeChanged = total.EdgeChanged || diff.EdgeChanged
	}
	total.Flows = mergeByKey(total.Flows,
		func(c FlowChange) wire.FlowKey { return cmp.Or(c.Old, c.New).Key() },
		func(first *FlowChange, later FlowChange) { first.New, first.Owner = later.New, later.Owner })
	total.Groups = mergeByKey(total.Groups,
		func(c GroupChange) uint32 { return cmp.Or(c.Old, c.New).ID },
		func(first *GroupChange, later GroupChange) { first.New = later.New })
	total.Meters = mergeByKey(total.Meters,
		func(c MeterChange) uint32 { return cmp.Or(c.Old, c.New).ID },
		func(first *MeterChange, later MeterChange) { first.New = later.New })
	total.dropUnchanged()
	return total
}

// mergeByKey merges each change into the first that has its key.
func mergeByKey[C any, K comparable](changes []C, keyOf func(C) K, merge func(first *C, later C)) (merged []C) {
	at := map[K]int{}
	for _, change := range changes {
		key := keyOf(change)
		if i, seen := at[key]; seen {
			merge(&merged[i], change)
		} else {
			at[key], merged = len(merged), append(merged, change)
		}
	}
	return merged
}

// dropUnchanged removes the changes that end where they began.
func (d *Diff) dropUnchanged() {
	d.Flows = slices.DeleteFunc(d.Flows, func(c FlowChange) bool { return sameValue(c.Old, c.New) })
	d.Meters = slices.DeleteFunc(d.Meters, func(c MeterChange) bool { return sameValue(c.Old, c.New) })
	d.Groups = slices.DeleteFunc(d.Groups, func(c GroupChange) bool {
		return c.Old == c.New || c.Old != nil && c.New != nil && c.Old.Equal(*c.New)
	})
}

func sameValue[T comparable](a, b *T) bool { return a == b || a != nil && b != nil && *a == *b }
