package client

import "context"

// A Controller says how switches reach a controller.
type Controller struct {
	// OpenFlow is the address that it listens on: "tcp:HOST:PORT", "ssl:HOST:PORT" or "unix:PATH".
	OpenFlow string `json:"openflow"`
	// Clustered is set if others may stand by. Each has an address of its own.
	Clustered bool `json:"clustered,omitempty"`
}

// Controller describes the controller, or in a cluster the leader.
func (c *Client) Controller(ctx context.Context) (*Controller, error) {
	return get[Controller](ctx, c, "controller", nil)
}

// Host returns the name or address that the client reaches the controller by.
func (c *Client) Host() string { return c.server.Hostname() }
