package txn

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/access"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/store"
)

// hidesFrom reports whether a live document has secrets that a token may not see.
func hidesFrom(caller client.Token, entry *policy.Entry) bool {
	return entry != nil && entry.Secrets.Any() && access.MayChange(caller, entry.Document) != nil
}

// Transaction describes a transaction, with its document as the caller may see it.
func (m *Manager) Transaction(ctx context.Context, name string) (*client.TransactionDetail, error) {
	p := m.Policy()
	detail, err := report.Transaction(p, name)
	if entry := p.Entry(name); err == nil && hidesFrom(access.Caller(ctx), entry) {
		detail.Document, detail.Redacted = string(entry.Redacted()), true
	}
	return detail, err
}

// textsOf returns a document before a change and after it, as the caller may see them. A secret
// outlives a revision, so it shows only to those who may change both and the live one too.
func (m *Manager) textsOf(ctx context.Context, p *policy.Policy, change store.DocumentChange) (texts [2][]byte, err error) {
	caller, live := access.Caller(ctx), p.Entry(change.Name)
	hide := live != nil && access.MayChange(caller, live.Document) != nil
	var docs [2]*document.Document
	for side, stored := range [...]*store.Document{change.Before, change.After} {
		if stored == nil {
			continue
		}
		if texts[side], err = m.store.Text(ctx, stored); err != nil {
			return texts, err
		}
		if caller.Role == client.TokenAdmin {
			continue
		}
		if docs[side], err = document.Restore(document.Source{File: stored.File, Line: stored.Line, Text: texts[side]}); err != nil {
			texts[side], hide = []byte(document.Withheld), true
		} else if access.MayChange(caller, docs[side]) != nil {
			hide = true
		}
	}
	for side, doc := range docs {
		if hide && doc != nil {
			texts[side] = m.registry.Redact(doc)
		}
	}
	return texts, nil
}

// withoutGuesses keeps a plan from telling whether a secret was guessed right: a document that
// differs from the live one only in what the caller may not see is planned as the live one.
func withoutGuesses(caller client.Token, p *policy.Policy, change policy.Change) policy.Change {
	change.Put = slices.Clone(change.Put)
	for i, entry := range change.Put {
		live := p.Entry(entry.Name())
		if hidesFrom(caller, live) && bytes.Equal(bytes.TrimSpace(live.Redacted()), bytes.TrimSpace(entry.Redacted())) {
			change.Put[i] = new(*live)
		}
	}
	return change
}

// refusePlaceholders fails if the caller could store a document that was shown without its secrets.
func refusePlaceholders(caller client.Token, submitted []*policy.Entry) error {
	var errs []error
	for _, entry := range submitted {
		if entry.Unfilled != nil && access.MayChange(caller, entry.Document) == nil {
			errs = append(errs, entry.Unfilled)
		}
	}
	return errors.Join(errs...)
}
