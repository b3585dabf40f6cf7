package ovsdb

import (
	"context"
	"encoding/json"
	"fmt"
)

// Monitor calls follow with the tables as they are, before it returns, and again
// after each change until the connection ends. The calls come one at a time, and
// must not wait for this connection. A connection has at most one monitor.
func (c *Conn) Monitor(ctx context.Context, follow func(Tables)) error {
	var tables Tables
	update := func(text json.RawMessage) error {
		if err := json.Unmarshal(text, &tables); err != nil {
			return fmt.Errorf("read the database's tables: %w", err)
		}
		follow(tables)
		return nil
	}
	c.mu.Lock()
	c.update = update
	c.mu.Unlock()
	return c.call(ctx, update, "monitor", encode(database), encode("flowpact"), encode(monitorRequests()))
}
