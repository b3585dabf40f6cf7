package txn

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// Rollback is [Writer.Apply] of the documents as they were at a revision.
// The resources of owners stay as they are now.
func (w *Writer) Rollback(ctx context.Context, revision uint64) (*client.Report, error) {
	draft, err := w.draftRollback(ctx, revision)
	if err != nil {
		w.config.Observer.Ended(ctx, nil, nil, err)
		return nil, err
	}
	return w.write(ctx, &job{draft: draft, cause: store.Cause{Rollback: &revision}})
}

// PlanRollback tells what Rollback would do.
func (w *Writer) PlanRollback(ctx context.Context, revision uint64) (*client.Report, error) {
	draft, err := w.draftRollback(ctx, revision)
	if err != nil {
		return nil, err
	}
	return w.plan(ctx, draft, nil)
}

// draftRollback builds the old documents first, so that the writer has only to compare.
func (w *Writer) draftRollback(ctx context.Context, revision uint64) (draft, error) {
	wanted, err := w.documentsAt(ctx, revision)
	if err != nil {
		return nil, err
	}
	return func(p *policy.Policy, _ halt.Signal) (policy.Change, error) {
		change := policy.Change{Restores: true, Time: now()}
		for _, name := range slices.Sorted(maps.Keys(wanted)) {
			if live := p.Entry(name); live == nil || live != wanted[name] && !live.Same(wanted[name]) {
				change.Put = append(change.Put, new(*wanted[name])) // The policy takes it over.
			}
		}
		for _, live := range p.Documents() {
			if live.Owner == "" && wanted[live.Name()] == nil {
				change.Delete = append(change.Delete, live.Name())
			}
		}
		return change, nil
	}, nil
}

func (w *Writer) documentsAt(ctx context.Context, revision uint64) (map[string]*policy.Entry, error) {
	p := w.Policy()
	events, earliest := w.config.Store.History(p.Revision)
	switch {
	case revision > p.Revision:
		return nil, p.NoSuchRevision(revision)
	case revision < earliest:
		return nil, &policy.NotFoundError{Message: fmt.Sprintf("revision %d is no longer kept; the earliest to go back to is %d", revision, earliest)}
	}
	changed := map[string]*store.Document{}
	for _, event := range slices.Backward(events[len(store.EventsUpTo(events, revision)):]) {
		for _, change := range event.Documents {
			changed[change.Name] = change.Before
		}
	}
	entries := map[string]*policy.Entry{}
	for _, live := range p.Documents() {
		if _, has := changed[live.Name()]; !has && live.Owner == "" {
			entries[live.Name()] = live
		}
	}
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		if changed[name] == nil {
			continue
		}
		var err error
		if entries[name], err = w.rebuild(ctx, *changed[name]); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// rebuild builds a document of the history.
func (w *Writer) rebuild(ctx context.Context, doc store.Document) (entry *policy.Entry, err error) {
	if doc.Text, err = w.config.Store.Text(ctx, &doc); err != nil {
		return nil, err
	}
	err = halt.Run(ctx, func(signal halt.Signal) (err error) {
		entry, err = restoreEntry(w.config.Registry.Until(signal), doc)
		return err
	})
	return entry, err
}
