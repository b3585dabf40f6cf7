package client

import (
	"context"
	"net/url"
	"strconv"
	"time"
)

// A Rejection is a change that was turned down for its conflicts. Plans leave none.
type Rejection struct {
	// ID grows with each rejection.
	ID   uint64    `json:"id"`
	Time time.Time `json:"time"`
	// Author names the token that submitted the change.
	Author string `json:"author"`
	// Revision is the one that the change was judged against.
	Revision uint64 `json:"revision"`
	// Transactions are those that it would have changed, or the first of very many.
	Transactions []TransactionChange `json:"transactions" nullable:"false"`
	// Modules are those of the transactions, and of the rules on both sides of the errors.
	Modules []string `json:"modules" nullable:"false"`
	// Kinds are those of the errors. The first is the one that a filter has found, and that the timeline counts.
	Kinds []string `json:"kinds" nullable:"false"`
	// Switches is empty if an error holds on every switch.
	Switches Scope `json:"switches,omitempty"`
	// Errors counts them all. Findings has the first few, with long texts cut short.
	Errors   int       `json:"errors"`
	Findings []Finding `json:"findings" nullable:"false"`
	// Traces has the way of each finding's witness through the rejected change, as far as there was room. Only [RejectionFilter.ID] lists them.
	Traces []Trace `json:"traces,omitempty"`
}

// A RejectionFilter narrows a list of rejections. An empty field selects everything.
type RejectionFilter struct {
	Module, Kind string
	// Switch is a datapath id, a description or the name of a switch document.
	Switch string
	// Search has words that must all occur, in the author, a name, a rule or a witness.
	Search string
	Since  time.Time
	// Before is the Next of the page before.
	Before uint64
	// Limit is the size of a page. Zero leaves it to the server.
	Limit int
	// ID selects one rejection.
	ID uint64
}

// A RejectionList is a page of rejections, newest first.
type RejectionList struct {
	Rejections []Rejection `json:"rejections" nullable:"false"`
	// Next leads to the next page, if there is one.
	Next uint64 `json:"next,omitempty"`
	// Newer counts those on the pages before, and Last is the Before of the last page.
	Newer int    `json:"newer"`
	Last  uint64 `json:"last,omitempty"`
	// Total and Timeline count what the filter selects, on all pages.
	Total    int      `json:"total"`
	Timeline Timeline `json:"timeline"`
	// Modules and Kinds are all that occur in the log, whatever the filter.
	Modules []string `json:"modules" nullable:"false"`
	Kinds   []string `json:"kinds" nullable:"false"`
}

// A Timeline counts rejections in periods of equal length, the last of which holds the present.
type Timeline struct {
	PeriodSeconds int      `json:"period_seconds"`
	Periods       []Period `json:"periods" nullable:"false"`
}

// A Period counts each rejection once: under the first of its kinds that fits the filter.
type Period struct {
	Start time.Time      `json:"start"`
	Kinds map[string]int `json:"kinds,omitempty"`
}

// Rejections lists the changes that were rejected, as far as the log goes back.
func (c *Client) Rejections(ctx context.Context, filter RejectionFilter) (*RejectionList, error) {
	query := url.Values{"module": {filter.Module}, "kind": {filter.Kind}, "switch": {filter.Switch}, "search": {filter.Search}}
	if !filter.Since.IsZero() {
		query.Set("since", filter.Since.Format(time.RFC3339Nano))
	}
	if filter.Before != 0 {
		query.Set("before", strconv.FormatUint(filter.Before, 10))
	}
	if filter.ID != 0 {
		query.Set("id", strconv.FormatUint(filter.ID, 10))
	}
	if filter.Limit != 0 {
		query.Set("limit", strconv.Itoa(filter.Limit))
	}
	return get[RejectionList](ctx, c, "rejections", query)
}
