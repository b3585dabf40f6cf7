package client

import (
	"context"
	"net/http"
	"net/url"
)

// An Import is the verdict on an export of port forwardings.
type Import struct {
	Report
	// Created and Unchanged count the rows that were new, and those that were there already.
	Created   int `json:"created"`
	Unchanged int `json:"unchanged"`
}

// ImportPortForwardings loads a CSV or JSON export of Neutron's table, all or
// nothing. Bad rows are the mistakes of an [*Error].
func (c *Client) ImportPortForwardings(ctx context.Context, file string, content []byte) (*Import, error) {
	response, err := c.send(ctx, http.MethodPost, "import/port-forwardings", url.Values{"file": {file}}, content, http.StatusConflict)
	if err != nil {
		return nil, err
	}
	return decode[Import](c, response.Body)
}
