package ovsdb

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// progress counts the changes that the switch has been asked to follow, and has followed.
type progress struct {
	Asked    int `json:"next_cfg"`
	Followed int `json:"cur_cfg"`
}

// Reconfigure is [Conn.Transact], and then waits until ovs-vswitchd has followed, as ovs-vsctl does.
func (c *Conn) Reconfigure(ctx context.Context, operations ...Operation) error {
	ask := Operation{Op: "mutate", Table: TableRoot, Where: []clause{}, Mutations: []clause{newClause("next_cfg", "+=", 1)}}
	if err := c.Transact(ctx, append(slices.Clip(operations), ask)...); err != nil {
		return err
	}
	for wanted := 0; ; time.Sleep(time.Millisecond) {
		roots, err := Select[progress](ctx, c, TableRoot)
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("ovs-vswitchd has not followed a change of its database: %w", context.Cause(ctx))
		}
		if err != nil || len(roots) == 0 {
			return err
		}
		if wanted == 0 {
			wanted = roots[0].Asked
		}
		if roots[0].Followed >= wanted {
			return nil
		}
	}
}
