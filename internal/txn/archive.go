package txn

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/store"
)

// An archive keeps a policy in a store. It writes the difference from what the
// store is known to hold, so one failed write spoils no later one.
type archive struct {
	store   store.Store
	held    *policy.Policy
	records ownerRecords
}

func openArchive(ctx context.Context, config Config, state *store.State) (_ *archive, err error) {
	s := config.Store
	entries := make([]*policy.Entry, len(state.Documents))
	for i, stored := range state.Documents {
		if entries[i], err = restoreEntry(config.Registry, stored); err != nil {
			// Not wrapped: the mistake is in nobody's input.
			return nil, errors.New("stored transaction " + stored.Name + " does not build:\n" + err.Error() +
				"\nNothing was changed. Start the flowpact that applied it, and delete or replace it there.")
		}
	}
	owned, err := restoreOwners(config.Owners, state)
	if err != nil {
		return nil, err
	}
	entries = append(entries, owned...)
	switches := make([]policy.Switch, len(state.Switches))
	for i, sw := range state.Switches {
		switches[i] = policy.Switch(sw)
	}
	p, err := policy.Restore(state.Revision, entries, switches, config.Zones, func(chain string) iter.Seq2[string, []byte] {
		return maps.All(state.Layouts[chain])
	})
	if err != nil {
		return nil, err
	}

	// A newer module or compiler may have laid the same documents out otherwise.
	update := store.Update{Revision: p.Revision}
	for _, chain := range p.Chains() {
		if whole := wholeLayout(chain); !maps.EqualFunc(whole.Entries, state.Layouts[chain.Name()], bytes.Equal) {
			update.Layouts = append(update.Layouts, whole)
		}
	}
	for i, sw := range p.Switches() {
		if !sw.Equal(switches[i]) {
			update.Switches = append(update.Switches, store.Switch(sw))
		}
	}
	if update.Layouts != nil || update.Switches != nil {
		err = s.Commit(ctx, update)
	}
	return &archive{store: s, held: p, records: newOwnerRecords(state.Owners)}, err
}

func restoreEntry(registry *build.Registry, stored store.Document) (*policy.Entry, error) {
	doc, err := document.Restore(document.Source{File: stored.File, Line: stored.Line, Text: stored.Text})
	if err != nil {
		return nil, err
	}
	entry, err := policy.NewEntry(registry, doc)
	if err != nil {
		return nil, err
	}
	entry.Revision, entry.Updated, entry.Token, entry.Set = stored.Revision, stored.Time, stored.Token, stored.Set
	return entry, nil
}

// A step is a proposal to be stored, with what an owner stores beside it.
type step struct {
	*policy.Proposal
	// cause is nil for what makes no revision.
	cause   *store.Cause
	records map[string][]byte
}

// save stores some steps that follow each other, in one commit. If they are
// stored, undo takes them back.
func (a *archive) save(ctx context.Context, steps ...step) (undo func(context.Context) error, err error) {
	before := steps[0].Before
	// The store is ahead if an undo has failed.
	updates := appendUpdate(nil, a.held, before, nil, nil)
	var undoRecords []func()
	for _, s := range steps {
		if s.cause != nil && s.cause.Owner != "" {
			old := a.records.apply(s.cause.Owner, store.Owner{Revision: s.After.Revision, Time: s.cause.Time, Records: s.records})
			describeRecords(s.cause, old.Records, s.records)
			undoRecords = append(undoRecords, func() { a.records.apply(s.cause.Owner, old) })
		}
		updates = appendUpdate(updates, s.Before, s.After, s.Proposal, s.cause)
	}
	takeBack := func() {
		for _, undo := range slices.Backward(undoRecords) {
			undo()
		}
	}
	if err := a.commit(ctx, updates, steps[len(steps)-1].After); err != nil {
		takeBack()
		return nil, err
	}
	return func(ctx context.Context) error {
		takeBack()
		return a.commit(ctx, appendUpdate(nil, a.held, before, nil, nil), before)
	}, nil
}

// commit writes the updates that lead to p, and the owners' pending records.
func (a *archive) commit(ctx context.Context, updates []store.Update, p *policy.Policy) error {
	if len(a.records.pending) > 0 {
		updates = append(updates, store.Update{Revision: p.Revision, Owners: a.records.pending})
	}
	if len(updates) > 0 {
		if err := a.store.Commit(ctx, updates...); err != nil {
			return store.Unstored(err)
		}
	}
	a.held, a.records.pending = p, map[string]store.Owner{}
	return nil
}
