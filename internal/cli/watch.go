package cli

import (
	"context"
	"encoding/json"
	"time"

	"github.com/flowpact/flowpact/client"
)

// watchFlows prints, at each interval, the flows whose counters have moved and by how much.
func (a *app) watchFlows(ctx context.Context, filter client.FlowFilter, interval time.Duration) error {
	type key struct{ sw, flow string }
	var before map[key]client.Flow
	for {
		list, err := ask(func(c *client.Client) (*client.FlowList, error) { return c.Flows(ctx, filter) })
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		now, moved := make(map[key]client.Flow, len(list.Flows)), &client.FlowList{}
		for _, flow := range list.Flows {
			at := key{flow.Switch, flow.Flow}
			// A flow that has been put back counts from zero.
			if now[at] = flow; before[at].Packets <= flow.Packets && before[at].Bytes <= flow.Bytes {
				flow.Packets, flow.Bytes = flow.Packets-before[at].Packets, flow.Bytes-before[at].Bytes
			}
			if flow.Packets > 0 && (len(flow.Rules) > 0 || a.all || a.json) {
				moved.Flows = append(moved.Flows, flow)
			}
		}
		switch {
		case before == nil:
			a.printer(a.Err, a.Err).Line("watching %d flows, every %s", len(now), interval)
		case moved.Flows == nil:
		case !a.json:
			a.printer(a.Out, a.Out).Moved(time.Now(), moved)
		default:
			if err := json.NewEncoder(a.Out).Encode(moved); err != nil {
				return err
			}
		}
		before = now
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
	}
}
