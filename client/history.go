package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// A History lists changes, newest first.
type History struct {
	Revisions []Revision `json:"revisions" nullable:"false"`
	// Earliest is the furthest that a rollback can go.
	Earliest uint64 `json:"earliest"`
	// Next is the Before of the next page, if there is one.
	Next uint64 `json:"next,omitempty"`
}

// A HistoryFilter chooses a page of the history. The zero value is the newest page.
type HistoryFilter struct {
	// Transaction leaves only the changes to one document.
	Transaction string
	// Before leaves only the revisions below it.
	Before uint64
	Limit  int
}

// A Revision is a change that was made.
type Revision struct {
	Revision uint64    `json:"revision"`
	Time     time.Time `json:"time"`
	// Author is the name of the token that made it.
	Author string `json:"author"`
	// Rollback is the revision that it went back to, if it did.
	Rollback *uint64 `json:"rollback,omitempty"`
	// Deadline is set if it was a [Trial]. Confirms and Undoes name the trials that it ended.
	Deadline  *time.Time `json:"deadline,omitempty"`
	Confirms  []uint64   `json:"confirms,omitempty"`
	Undoes    uint64     `json:"undoes,omitempty"`
	Documents []Edit     `json:"documents,omitempty"`
	// Forgotten holds the datapath ids of the switches that it forgot.
	Forgotten []string `json:"forgotten,omitempty"`

	// Owner is set for a change to the resources of another API. Resources has
	// the first few of those, and MoreResources counts the rest.
	Owner         string `json:"owner,omitempty"`
	Resources     []Edit `json:"resources,omitempty"`
	MoreResources int    `json:"more_resources,omitempty"`
}

// An Edit is what a change did to one document or resource.
type Edit struct {
	Op   Op     `json:"op"`
	Name string `json:"name"`
	// Diff is a document's unified diff. Only [Client.Revision] gives it.
	Diff string `json:"diff,omitempty"`
	// More is set if the diff was cut short.
	More bool `json:"more,omitempty"`
}

// History lists the changes that are kept.
func (c *Client) History(ctx context.Context, filter HistoryFilter) (*History, error) {
	query := url.Values{"transaction": {filter.Transaction}, "before": {strconv.FormatUint(filter.Before, 10)}}
	if filter.Limit != 0 {
		query.Set("limit", strconv.Itoa(filter.Limit))
	}
	return get[History](ctx, c, "history", query)
}

func revisionPath(revision uint64) string { return "history/" + strconv.FormatUint(revision, 10) }

// Revision returns one change, with its diffs.
func (c *Client) Revision(ctx context.Context, revision uint64) (*Revision, error) {
	return get[Revision](ctx, c, revisionPath(revision), nil)
}

// Rollback makes the documents what they were at a revision, as a new change
// that is judged like any other.
func (c *Client) Rollback(ctx context.Context, revision uint64) (*Report, error) {
	return c.submit(ctx, revisionPath(revision)+"/rollback", nil, nil)
}

// PlanRollback tells what [Client.Rollback] would do, and changes nothing.
func (c *Client) PlanRollback(ctx context.Context, revision uint64) (*Report, error) {
	return c.submit(ctx, revisionPath(revision)+"/rollback", url.Values{"dry_run": {"true"}}, nil)
}

// Backup returns the controller's whole state, as "flowpact restore" takes it. The caller closes it.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	response, err := c.send(ctx, http.MethodGet, "backup", nil, nil)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}
