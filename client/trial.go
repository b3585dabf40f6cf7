package client

import (
	"context"
	"net/url"
	"strconv"
	"time"
)

// A Trial is a change that the controller undoes at a deadline, unless it has been confirmed.
type Trial struct {
	Revision uint64    `json:"revision"`
	Author   string    `json:"author"`
	Deadline time.Time `json:"deadline"`
	// Documents are those that would be put back.
	Documents []string `json:"documents" nullable:"false"`
}

// Confirm makes a [Trial] last. Revision 0 stands for all those that this token has made.
func (c *Client) Confirm(ctx context.Context, revision uint64) (*Report, error) {
	return c.submit(ctx, "confirm", url.Values{"revision": {strconv.FormatUint(revision, 10)}}, nil)
}
