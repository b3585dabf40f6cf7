package view

import (
	"context"
	"fmt"
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/rights"
	"github.com/flowpact/flowpact/internal/store"
)

// history returns the live policy and the events that led to it: the store also
// has those of a change that is on its way.
func (q *Queries) history() (p *policy.Policy, events []store.Event, earliest uint64) {
	p = q.Policy()
	events, earliest = q.Store.History(p.Revision)
	return p, events, earliest
}

// History lists a page of the changes that are kept.
func (q *Queries) History(filter client.HistoryFilter) *client.History {
	_, events, earliest := q.history()
	if filter.Before > 0 {
		events = store.EventsUpTo(events, filter.Before-1)
	}
	page := &client.History{Revisions: []client.Revision{}, Earliest: earliest}
	for _, event := range slices.Backward(events) {
		if filter.Transaction != "" && !slices.ContainsFunc(event.Documents, func(c store.DocumentChange) bool { return c.Name == filter.Transaction }) {
			continue
		}
		if n := len(page.Revisions); n > 0 && n == filter.Limit {
			page.Next = page.Revisions[n-1].Revision
			break
		}
		page.Revisions = append(page.Revisions, describe(event))
	}
	return page
}

// Revision describes one change, with the diff of each document.
func (q *Queries) Revision(ctx context.Context, revision uint64) (*client.Revision, error) {
	p, events, _ := q.history()
	n := len(store.EventsUpTo(events, revision))
	switch {
	case revision == 0 || revision > p.Revision:
		return nil, p.NoSuchRevision(revision)
	case n == 0 || events[n-1].Revision != revision:
		return nil, &policy.NotFoundError{Message: fmt.Sprintf("revision %d is no longer kept", revision)}
	}
	described := describe(events[n-1])
	for i, change := range events[n-1].Documents {
		texts, err := q.textsOf(ctx, p, change)
		if err != nil {
			return nil, err
		}
		described.Documents[i].Diff, described.Documents[i].More = textDiff(change, texts[0], texts[1])
	}
	return &described, nil
}

// textsOf returns a document before a change and after it, as the caller may see them. A secret
// outlives a revision, so it shows only to those who may change both and the live one too.
func (q *Queries) textsOf(ctx context.Context, p *policy.Policy, change store.DocumentChange) (texts [2][]byte, err error) {
	caller, live := rights.Caller(ctx), p.Entry(change.Name)
	hide := live != nil && rights.MayChange(caller, live.Document) != nil
	var docs [2]*document.Document
	for side, stored := range [...]*store.Document{change.Before, change.After} {
		if stored == nil {
			continue
		}
		if texts[side], err = q.Store.Text(ctx, stored); err != nil {
			return texts, err
		}
		if caller.Role == client.TokenAdmin {
			continue
		}
		if docs[side], err = document.Restore(document.Source{File: stored.File, Line: stored.Line, Text: texts[side]}); err != nil {
			texts[side], hide = []byte(document.Withheld), true
		} else if rights.MayChange(caller, docs[side]) != nil {
			hide = true
		}
	}
	for side, doc := range docs {
		if hide && doc != nil {
			texts[side] = q.Registry.Redact(doc)
		}
	}
	return texts, nil
}
