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
	return &compile.Diff{Flows: compareFlows(from, to), Groups: compareGroups(from, to), EdgeChanged: true}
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

func compareGroups(from, to *compile.Program) []compile.GroupChange {
	before := from.Groups()
	unmatched := map[uint32]*wire.Group{}
	for _, group := range before {
		unmatched[group.ID] = &group
	}
	var changes []compile.GroupChange
	for _, group := range to.Groups() {
		if old := unmatched[group.ID]; old == nil || !old.Equal(group) {
			changes = append(changes, compile.GroupChange{Old: old, New: &group})
		}
		delete(unmatched, group.ID)
	}
	for _, group := range before {
		if old := unmatched[group.ID]; old != nil {
			changes = append(changes, compile.GroupChange{Old: old})
		}
	}
	return changes
}
