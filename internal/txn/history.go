package txn

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// history returns the live policy and the events that led to it: the store also
// has those of a change that is on its way.
func (m *Manager) history() (p *policy.Policy, events []store.Event, earliest uint64) {
	p = m.Policy()
	events, earliest = m.store.History()
	return p, events[:eventsUpTo(events, p.Revision)], earliest
}

// eventsUpTo counts the events that are no later than a revision.
func eventsUpTo(events []store.Event, revision uint64) int {
	n, found := slices.BinarySearchFunc(events, revision, func(e store.Event, r uint64) int { return cmp.Compare(e.Revision, r) })
	if found {
		n++
	}
	return n
}

// History lists a page of the changes that are kept.
func (m *Manager) History(filter client.HistoryFilter) *client.History {
	_, events, earliest := m.history()
	if filter.Before > 0 {
		events = events[:eventsUpTo(events, filter.Before-1)]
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
		page.Revisions = append(page.Revisions, report.Revision(event))
	}
	return page
}

// Revision describes one change, with the diff of each document.
func (m *Manager) Revision(ctx context.Context, revision uint64) (*client.Revision, error) {
	p, events, _ := m.history()
	n := eventsUpTo(events, revision)
	switch {
	case revision == 0 || revision > p.Revision:
		return nil, noSuchRevision(revision, p)
	case n == 0 || events[n-1].Revision != revision:
		return nil, report.NewProblem(http.StatusNotFound, fmt.Sprintf("revision %d is no longer kept", revision))
	}
	described := report.Revision(events[n-1])
	for i, change := range events[n-1].Documents {
		texts, err := m.textsOf(ctx, p, change)
		if err != nil {
			return nil, err
		}
		described.Documents[i].Diff, described.Documents[i].More = report.TextDiff(change, texts[0], texts[1])
	}
	return &described, nil
}

func noSuchRevision(revision uint64, p *policy.Policy) error {
	return report.NewProblem(http.StatusNotFound, fmt.Sprintf("no change has the revision %d; the latest is %d", revision, p.Revision))
}

// Rollback is [Manager.Apply] of the documents as they were at a revision.
// The resources of owners stay as they are now.
func (m *Manager) Rollback(ctx context.Context, revision uint64) (*client.Report, error) {
	draft, err := m.draftRollback(ctx, revision)
	if err != nil {
		m.record(ctx, nil, err)
		return nil, err
	}
	return m.write(ctx, &job{draft: draft, rollback: &revision})
}

// PlanRollback tells what Rollback would do.
func (m *Manager) PlanRollback(ctx context.Context, revision uint64) (*client.Report, error) {
	draft, err := m.draftRollback(ctx, revision)
	if err != nil {
		return nil, err
	}
	return m.plan(ctx, draft)
}

// draftRollback builds the old documents first, so that the writer has only to compare.
func (m *Manager) draftRollback(ctx context.Context, revision uint64) (draft, error) {
	wanted, err := m.documentsAt(ctx, revision)
	if err != nil {
		return nil, err
	}
	return func(p *policy.Policy, _ halt.Signal) (policy.Change, error) {
		change := policy.Change{Time: now()}
		for _, name := range slices.Sorted(maps.Keys(wanted)) {
			if live := p.Entry(name); live == nil || live != wanted[name] && !live.SameText(wanted[name]) {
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

func (m *Manager) documentsAt(ctx context.Context, revision uint64) (map[string]*policy.Entry, error) {
	p, events, earliest := m.history()
	switch {
	case revision > p.Revision:
		return nil, noSuchRevision(revision, p)
	case revision < earliest:
		return nil, report.NewProblem(http.StatusNotFound, fmt.Sprintf("revision %d is no longer kept; the earliest to go back to is %d", revision, earliest))
	}
	changed := map[string]*store.Document{}
	for _, event := range slices.Backward(events[eventsUpTo(events, revision):]) {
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
		doc, err := *changed[name], error(nil)
		if doc.Text, err = m.store.Text(ctx, &doc); err != nil {
			return nil, err
		}
		err = halt.Run(ctx, func(signal halt.Signal) (err error) {
			entries[name], err = restoreEntry(m.registry.Until(signal), doc)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}
