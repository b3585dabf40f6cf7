package txn

import (
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/store"
)

// ownerRecords has the owners' records, so that a change to them can be undone.
type ownerRecords struct {
	owners map[string]store.Owner
	// pending is what the store has yet to be told.
	pending map[string]store.Owner
}

func newOwnerRecords(stored map[string]store.Owner) ownerRecords {
	l := ownerRecords{owners: map[string]store.Owner{}, pending: map[string]store.Owner{}}
	maps.Copy(l.owners, stored)
	return l
}

// apply makes a change, and returns the one that undoes it.
func (l ownerRecords) apply(name string, change store.Owner) (undo store.Owner) {
	undo = l.owners[name]
	held, pending := l.owners[name].Records, l.pending[name].Records
	if held == nil {
		held = map[string][]byte{}
	}
	if pending == nil {
		pending = map[string][]byte{}
	}
	undo.Records = make(map[string][]byte, len(change.Records))
	for key, value := range change.Records {
		undo.Records[key], pending[key] = held[key], value
		if held[key] = value; value == nil {
			delete(held, key)
		}
	}
	l.owners[name] = store.Owner{Revision: change.Revision, Time: change.Time, Records: held}
	l.pending[name] = store.Owner{Revision: change.Revision, Time: change.Time, Records: pending}
	return undo
}

// maxNamedRecords bounds what the history says of one change by an owner.
const maxNamedRecords = 20

func describeRecords(cause *store.Cause, before, after map[string][]byte) {
	keys := slices.Sorted(maps.Keys(after))
	cause.Records, cause.MoreRecords = nil, max(len(keys)-maxNamedRecords, 0)
	for _, key := range keys[:len(keys)-cause.MoreRecords] {
		cause.Records = append(cause.Records, store.RecordChange{Key: key, Before: before[key] != nil, After: after[key] != nil})
	}
}
