package txn

import (
	"bytes"
	"maps"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/store"
)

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
	doc := store.Document{Name: entry.Name(), File: source.File, Line: source.Line, Revision: entry.Revision, Time: entry.Updated, Token: entry.Token, Set: entry.Set}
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
	if a == b || a.Revision != b.Revision || a.Set != b.Set {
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
