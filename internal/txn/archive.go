package txn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"

	"github.com/flowpact/flowpact/internal/build"
	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/txn/policy"
)

// An archive keeps a policy in a store. It writes the difference from what the
// store is known to hold, so one failed write spoils no later one.
type archive struct {
	store  store.Store
	held   *policy.Policy
	ledger ledger
}

func openArchive(ctx context.Context, s store.Store, registry *build.Registry, owners []Owner) (*archive, error) {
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
	p, err := policy.Restore(state.Revision, entries, switches, func(chain string) iter.Seq2[string, []byte] {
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
	doc, err := document.Restore(document.Source{File: stored.File, Line: stored.Line, Text: []byte(stored.Text)})
	if err != nil {
		return nil, err
	}
	entry, err := policy.NewEntry(registry, doc)
	if err != nil {
		return nil, err
	}
	entry.Revision, entry.Updated = stored.Revision, stored.Time
	return entry, nil
}

// save makes the store hold p, and what the ledger has pending. The proposal that
// led to p, if there is one, saves writing whole layouts.
func (a *archive) save(ctx context.Context, p *policy.Policy, proposal *policy.Proposal) error {
	update := store.Update{Revision: p.Revision, Layouts: a.layoutUpdates(p, proposal), Owners: a.ledger.pending}
	for _, entry := range p.Documents() {
		if old := a.held.Entry(entry.Name()); entry.Owner == "" && (old == nil || !sameRecord(old, entry)) {
			source := entry.Document.Source
			update.Put = append(update.Put, store.Document{
				Name: entry.Name(), Text: string(source.Text), File: source.File, Line: source.Line,
				Revision: entry.Revision, Time: entry.Updated,
			})
		}
	}
	for _, old := range a.held.Documents() {
		if now := p.Entry(old.Name()); old.Owner == "" && (now == nil || now.Owner != "") {
			update.Delete = append(update.Delete, old.Name())
		}
	}
	for _, sw := range p.Switches() {
		if old, known := a.held.Switch(sw.ID); !known || !old.Equal(sw) {
			update.Switches = append(update.Switches, store.Switch(sw))
		}
	}
	for _, old := range a.held.Switches() {
		if _, stays := p.Switch(old.ID); !stays {
			update.Forget = append(update.Forget, old.ID)
		}
	}

	size := len(update.Put) + len(update.Delete) + len(update.Layouts) + len(update.Switches) + len(update.Forget) + len(update.Owners)
	if p.Revision != a.held.Revision || size > 0 {
		if err := a.store.Commit(ctx, update); err != nil {
			return fmt.Errorf("store the change: %w", err)
		}
	}
	a.held, a.ledger.pending = p, map[string]store.Owner{}
	return nil
}

func sameRecord(a, b *policy.Entry) bool {
	x, y := a.Document.Source, b.Document.Source
	return a == b || (a.Revision == b.Revision && x.File == y.File && x.Line == y.Line && bytes.Equal(x.Text, y.Text))
}

func (a *archive) layoutUpdates(p *policy.Policy, proposal *policy.Proposal) []store.LayoutUpdate {
	unclaimed := map[string]*compile.Program{}
	for _, chain := range a.held.Chains() {
		unclaimed[chain.Name()] = chain.Program
	}
	var updates []store.LayoutUpdate
	for _, chain := range p.Chains() {
		name := chain.Name()
		held := unclaimed[name]
		delete(unclaimed, name)
		var diff *compile.Diff
		if proposal != nil {
			diff = proposal.Derived(held, chain.Program)
		}
		switch {
		case held == chain.Program:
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
