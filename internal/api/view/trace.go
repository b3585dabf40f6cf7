package view

import (
	"context"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// Trace follows a packet and its replies, with what the connected switches have learnt.
func (q *Queries) Trace(ctx context.Context, packet, onSwitch string) (traced *client.Trace, err error) {
	p := q.Policy()
	learnt := func(onSwitch string) trace.Learnt {
		switches, _ := p.FindSwitches(onSwitch) // A document may name a switch that has never connected.
		if len(switches) != 1 || q.Fleet.Datapath(switches[0].ID) == nil {
			return nil
		}
		return q.Fleet.Datapath(switches[0].ID).Learnt(ctx)
	}
	err = halt.Run(ctx, func(signal halt.Signal) (err error) {
		traced, err = report.Trace(signal, p, report.Tracing{TraceRequest: client.TraceRequest{Packet: packet, Switch: onSwitch}, Findings: report.Standing(p), Learnt: learnt, Members: q.Dynamic().Holds})
		return err
	})
	return traced, err
}
