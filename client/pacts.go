package client

import (
	"context"
	"net/url"
	"strconv"
	"time"
)

// A Pact is a service, or something else that a transaction needs from the whole chain.
type Pact struct {
	Kind string `json:"kind" enum:"service,expectation,vital,owns,guard"`
	Rule Rule   `json:"rule"`
	// Finding is the error or warning that stands on it, or on another for the same cause. Without one, it holds.
	Finding *Finding `json:"finding,omitempty"`
	// Packets have hit a service.
	Packets  uint64    `json:"packets"`
	Backends []Backend `json:"backends,omitempty"`
}

// A PactFilter narrows the pacts of a chain. An empty field selects everything.
type PactFilter struct {
	// Switch, Search, Offset and Limit are as in [RuleFilter].
	Switch, Search string
	Kind           string
	// Troubled leaves out those that hold and have no dead backend.
	Troubled      bool
	Offset, Limit int
}

// A PactList is a page of pacts, with the services first.
type PactList struct {
	// Counted is as in [Chain].
	Counted time.Time `json:"counted,omitzero"`
	Pacts   []Pact    `json:"pacts" nullable:"false"`
	// Total counts what the filter selects, on all pages.
	Total int `json:"total"`
}

// Pacts lists the services and other pacts of a chain, with their state.
func (c *Client) Pacts(ctx context.Context, f PactFilter) (*PactList, error) {
	query := url.Values{"switch": {f.Switch}, "search": {f.Search}, "kind": {f.Kind}, "troubled": {strconv.FormatBool(f.Troubled)}, "offset": {strconv.Itoa(f.Offset)}}
	if f.Limit != 0 {
		query.Set("limit", strconv.Itoa(f.Limit))
	}
	return get[PactList](ctx, c, "pacts", query)
}
