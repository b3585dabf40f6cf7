// Package view answers the requests that change nothing. Each answer is made from
// one snapshot of the policy, so none waits for the writer.
package view

import (
	"context"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/view/inventory"
	"github.com/flowpact/flowpact/internal/api/view/rejection"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/live"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/policy/rights"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/switchd/fleet"
)

// Queries answers questions about a controller. It is safe for concurrent use.
type Queries struct {
	// Policy returns the latest snapshot.
	Policy   func() *policy.Policy
	Trials   func() []client.Trial
	Dynamic  func() *dynamic.State
	Reports  func() map[string]live.Report
	Store    store.Store
	Registry *build.Registry
	Fleet    *fleet.Fleet
	Rejected *rejection.Log

	// list is the summary of listed, as each scrape of the metrics needs one and it takes a pass over all rules.
	mu      sync.Mutex
	listed  weak.Pointer[policy.Policy]
	list    *client.TransactionList
	errorOn string
	stock   *inventory.Inventory
}

// Inventory returns the one that all readers share.
func (q *Queries) Inventory() *inventory.Inventory {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stock == nil {
		q.stock = inventory.New(q.Policy, q.Fleet)
	}
	return q.stock
}

// Transactions lists the live transactions.
func (q *Queries) Transactions() *client.TransactionList {
	list, reports := *q.stored(), q.Reports()
	list.Transactions = slices.Clone(list.Transactions)
	for i, txn := range list.Transactions {
		list.Transactions[i].Status = slices.Concat(txn.Status, reports[txn.Name].Status)
	}
	return &list
}

// stored is [Queries.Transactions] without what modules report. Callers share the list, and must not change it.
func (q *Queries) stored() *client.TransactionList {
	q.mu.Lock()
	defer q.mu.Unlock()
	if p := q.Policy(); q.listed.Value() != p {
		q.listed, q.list = weak.Make(p), report.Transactions(p)
		q.list.Trials, q.errorOn = q.Trials(), ""
		if slices.ContainsFunc(q.list.Transactions, func(t client.Transaction) bool { return t.Errors > 0 }) {
			q.errorOn = report.SwitchOf(report.Standing(p)[0])
		}
	}
	return q.list
}

// Transaction describes a transaction, with its document as the caller may see it.
func (q *Queries) Transaction(ctx context.Context, name string) (*client.TransactionDetail, error) {
	p := q.Policy()
	detail, err := report.Transaction(p, name)
	if err == nil {
		detail.Status = slices.Concat(detail.Status, q.Reports()[name].Status)
	}
	if entry := p.Entry(name); err == nil && rights.HidesFrom(rights.Caller(ctx), entry) {
		detail.Document, detail.Redacted = string(entry.Redacted()), true
	}
	return detail, err
}

// Summary tells the state of the controller in a few numbers.
func (q *Queries) Summary() *client.Summary {
	list := q.stored()
	summary := &client.Summary{Revision: list.Revision, LastRejection: q.Rejected.Last(), Switches: len(q.Policy().Switches()), Trials: len(list.Trials)}
	stats := q.Fleet.Stats()
	summary.Connected, summary.Behind, summary.Unadopted = stats.Connected, stats.Behind, stats.Unadopted
	for _, txn := range list.Transactions {
		summary.Errors, summary.Warnings = summary.Errors+txn.Errors, summary.Warnings+txn.Warnings
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	summary.ErrorOn = q.errorOn
	return summary
}

// Rejections returns a page of the log of rejections. The limit must be positive.
func (q *Queries) Rejections(filter client.RejectionFilter) *client.RejectionList {
	return q.Rejected.List(filter, selectorsFor(q.Policy(), filter.Switch), time.Now())
}

// selectorsFor lists the ways in which the scope of a finding can name a switch.
// An unknown one is no mistake: only a rejected document may have named it.
func selectorsFor(p *policy.Policy, name string) []string {
	selectors := []string{name, policy.ParseSelector(name).String()}
	switches, _ := p.FindSwitches(name)
	for _, sw := range switches {
		both := policy.Scope{ID: policy.FormatID(sw.ID), Description: sw.Description}
		selectors = append(selectors, both.ID, both.Description, both.String())
		if document := p.SwitchDocument(sw.ID); document != nil {
			selectors = append(selectors, document.Name())
		}
		if p.ChainOf(sw) == p.Chains()[0] {
			selectors = append(selectors, client.OtherSwitches)
		}
	}
	return selectors
}
