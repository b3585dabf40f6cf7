package policy

import (
	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// compare finds the difference between any two programs, by reading both whole.
// It is for the rare step that the compiler did not take itself: that of a
// switch that joins a chain which others already run.
func compare(from, to *compile.Program) *compile.Diff {
	if from == to {
		return &compile.Diff{}
	}
	return &compile.Diff{Flows: compareFlows(from, to), Groups: compareGroups(from, to), Meters: compareMeters(from, to), EdgeChanged: true}
}

func compareFlows(from, to *compile.Program) []compile.FlowChange {
	unmatched := map[wire.FlowKey]*wire.Flow{}
	for owned := range from.Flows() {
		unmatched[owned.Flow.Key()] = &owned.Flow
	}
	var changes []compile.FlowChange
	for owned := range to.Flows() {
		key := owned.Flow.Key()
		if old := unmatched[key]; old == nil || *old != owned.Flow {
			changes = append(changes, compile.FlowChange{Old: old, New: &owned.Flow, Owner: firstOwner(owned)})
		}
		delete(unmatched, key)
	}
	for owned := range from.Flows() {
		if old := unmatched[owned.Flow.Key()]; old != nil {
			changes = append(changes, compile.FlowChange{Old: old, Owner: firstOwner(owned)})
		}
	}
	return changes
}

func firstOwner(owned compile.Owned) conflict.Ref {
	if len(owned.Owners) == 0 {
		return conflict.Ref{}
	}
	return owned.Owners[0]
}

func compareGroups(from, to *compile.Program) (changes []compile.GroupChange) {
	for _, net := range changesBetween(from.Groups(), to.Groups(), func(g *wire.Group) uint32 { return g.ID }).net(wire.Group.Equal) {
		changes = append(changes, compile.GroupChange{Old: net.before, New: net.after})
	}
	return changes
}

func compareMeters(from, to *compile.Program) (changes []compile.MeterChange) {
	for _, net := range changesBetween(from.Meters(), to.Meters(), func(m *wire.Meter) uint32 { return m.ID }).net(func(a, b wire.Meter) bool { return a == b }) {
		changes = append(changes, compile.MeterChange{Old: net.before, New: net.after})
	}
	return changes
}

// changesBetween returns the changes that remove all of before and add all of after.
func changesBetween[V any](before, after []V, id func(*V) uint32) *netChanges[uint32, V] {
	b := new(netChanges[uint32, V])
	for i := range before {
		b.add(&before[i], nil, id)
	}
	for i := range after {
		b.add(nil, &after[i], id)
	}
	return b
}
