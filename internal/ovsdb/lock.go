package ovsdb

import (
	"context"
	"encoding/json"
)

// TryLock reports whether it got a lock, which lasts until [Conn.Unlock] or the end of
// the connection. The name is an identifier, and means only what its users agree on.
func (c *Conn) TryLock(ctx context.Context, name string) (bool, error) {
	var result struct{ Locked bool }
	if err := c.call(ctx, func(text json.RawMessage) error { return json.Unmarshal(text, &result) }, "lock", encode(name)); err != nil {
		return false, err
	}
	return result.Locked, nil
}

// Unlock returns once another can take the lock, which closing the connection does not wait for.
func (c *Conn) Unlock(ctx context.Context, name string) error {
	return c.call(ctx, func(json.RawMessage) error { return nil }, "unlock", encode(name))
}
