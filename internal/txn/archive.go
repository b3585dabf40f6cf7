package txn

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/store"
)

// An archive keeps a policy in a store. It writes the difference from what the
// store is known to hold, so one failed write spoils no later one.
type archive struct {
	store  store.Store
	held   *policy.Policy
	ledger ledger
}

func openArchive(ctx context.Context, s store.Store, registry *build.Registry, zones policy.ZoneRange, owners []Owner) (*archive, error) {
	state, err := s.Load(ctx)
	if err != nil {
		return nil, err
	}
	entries := make([]*policy.Entry, len(state.Documents))
	for i, stored := range state.Documents {
		if entries[i], err = restoreEntry(registry, stored); err != nil {
			// Not wrapped: the mistake is in nobody's input.
			return nil, errors.New("stored transaction " + stored.Name + " does not build:\n" + err.Error() +
				"\nNothing was changed. Start the flowpact that applied it, and delete or replace it there.")
		}
	}
	owned, err := restoreOwners(owners, state)
	if err != nil {
		return nil, err
	}
	entries = append(entries, owned...)
	switches := make([]policy.Switch, len(state.Switches))
	for i, sw := range state.Switches {
		switches[i] = policy.Switch(sw)
	}
	p, err := policy.Restore(state.Revision, entries, switches, zones, func(chain string) iter.Seq2[string, []byte] {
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
	return &archive{store: s, held: p, ledger: newLedger(state.Owners)}, err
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
	entry.Revision, entry.Updated, entry.Token = stored.Revision, stored.Time, stored.Token
	return entry, nil
}

// A step is a proposal to be stored, with what an owner stores beside it.
type step struct {
	*policy.Proposal
	// cause is nil for what makes no revision.
	cause   *store.Cause
	records map[string][]byte
}

// save stores what the switches have told. It makes no history.
func (a *archive) save(ctx context.Context, proposal *policy.Proposal) error {
	_, err := a.saveAll(ctx, []step{{Proposal: proposal}})
	return err
}

// saveAll stores some steps that follow each other, in one commit. If they are
// stored, undo takes them back.
func (a *archive) saveAll(ctx context.Context, steps []step) (undo func(context.Context) error, err error) {
	before := steps[0].Before
	// The store is ahead if an undo has failed.
	updates := appendUpdate(nil, a.held, before, nil, nil)
	var undoRecords []func()
	for _, s := range steps {
		if s.cause != nil && s.cause.Owner != "" {
			old := a.ledger.enter(s.cause.Owner, store.Owner{Revision: s.After.Revision, Time: s.cause.Time, Records: s.records})
			describeRecords(s.cause, old.Records, s.records)
			undoRecords = append(undoRecords, func() { a.ledger.enter(s.cause.Owner, old) })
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

// commit writes the updates that lead to p, and what the ledger has pending.
func (a *archive) commit(ctx context.Context, updates []store.Update, p *policy.Policy) error {
	if len(a.ledger.pending) > 0 {
		updates = append(updates, store.Update{Revision: p.Revision, Owners: a.ledger.pending})
	}
	if len(updates) > 0 {
		if err := a.store.Commit(ctx, updates...); err != nil {
			return report.Unstored(err)
		}
	}
	a.held, a.ledger.pending = p, map[string]store.Owner{}
	return nil
}

// appendUpdate adds the difference between two policies, if there is one. The
// proposal that led from one to the other, if any, saves writing whole layouts.
func appendUpdate(updates []store.Update, held, p *policy.Policy, proposal *policy.Proposal, cause *store.Cause) []store.Update {
	if held == p {
		return updates
	}
	update := store.Update{Revision: p.Revision, Cause: cause, Layouts: layoutUpdates(held, p, proposal)}
	for _, entry := range p.Documents() {
		if old := held.Entry(entry.Name()); entry.Owner == "" && (old == nil || !sameRecord(old, entry)) {
			update.Put = append(update.Put, record(old, entry))
		}
	}
	for _, old := range held.Documents() {
		if now := p.Entry(old.Name()); old.Owner == "" && (now == nil || now.Owner != "") {
			update.Delete = append(update.Delete, old.Name())
		}
	}
	for _, sw := range p.Switches() {
		if old, known := held.Switch(sw.ID); !known || !old.Equal(sw) {
			update.Switches = append(update.Switches, store.Switch(sw))
		}
	}
	for _, old := range held.Switches() {
		if _, stays := p.Switch(old.ID); !stays {
			update.Forget = append(update.Forget, old.ID)
		}
	}

	size := len(update.Put) + len(update.Delete) + len(update.Layouts) + len(update.Switches) + len(update.Forget)
	if p.Revision == held.Revision && size == 0 {
		return updates
	}
	return append(updates, update)
}

// record returns an entry as the store takes it, given the one that it replaces, if any.
func record(old, entry *policy.Entry) store.Document {
	source := entry.Document.Source
	doc := store.Document{Name: entry.Name(), File: source.File, Line: source.Line, Revision: entry.Revision, Time: entry.Updated, Token: entry.Token}
	if old == nil || old.Owner != "" {
		doc.Text = entry.Document.Whole().Text
	} else if offset, text, extends := entry.Document.Extends(old.Document); extends {
		doc.Splices = []store.Splice{{Offset: offset, Inserted: text}}
	} else {
		doc.Text = entry.Document.Whole().Text
		doc.Splices = []store.Splice{store.Difference(old.Document.Whole().Text, doc.Text)}
	}
	return doc
}

func sameRecord(a, b *policy.Entry) bool {
	if a == b || a.Revision != b.Revision {
		return a == b
	}
	x, y := a.Document.Whole(), b.Document.Whole()
	return x.File == y.File && x.Line == y.Line && bytes.Equal(x.Text, y.Text)
}

func layoutUpdates(held, p *policy.Policy, proposal *policy.Proposal) []store.LayoutUpdate {
	unclaimed := map[string]*compile.Program{}
	for _, chain := range held.Chains() {
		unclaimed[chain.Name()] = chain.Program
	}
	var updates []store.LayoutUpdate
	for _, chain := range p.Chains() {
		name := chain.Name()
		stored := unclaimed[name]
		delete(unclaimed, name)
		var diff *compile.Diff
		if proposal != nil {
			diff = proposal.Derived(stored, chain.Program)
		}
		switch {
		case stored == chain.Program:
		case diff == nil:
			updates = append(updates, wholeLayout(chain))
		case len(diff.Layout) > 0:
			entries := make(store.Layout, len(diff.Layout))
			for _, entry := range diff.Layout {
				entries[entry.Key] = entry.Value
			}
			updates = append(updates, store.LayoutUpdate{Chain: name, Entries: entries})
		}
	}
	for name := range unclaimed {
		updates = append(updates, store.LayoutUpdate{Chain: name, Reset: true})
	}
	return updates
}

func wholeLayout(chain *policy.Chain) store.LayoutUpdate {
	return store.LayoutUpdate{Chain: chain.Name(), Reset: true, Entries: maps.Collect(chain.Program.Layout())}
}
