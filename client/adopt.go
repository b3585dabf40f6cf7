package client

import (
	"context"
	"net/http"
	"net/url"
)

// Adopt replaces the foreign flows of a switch that is being left alone with its
// chain, and returns the switch as it is then. It takes a datapath id or a description.
func (c *Client) Adopt(ctx context.Context, name string) (*Switch, error) {
	return call[Switch](ctx, c, http.MethodPost, "switches/adopt", url.Values{"switch": {name}}, nil)
}
