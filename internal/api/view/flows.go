package view

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// Flows lists the flows of connected switches.
func (q *Queries) Flows(ctx context.Context, filter client.FlowFilter) (*client.FlowList, error) {
	p := q.Policy()
	switches, err := p.FindSwitches(filter.Switch)
	if err != nil {
		return nil, err
	}
	var wanted report.Filter
	if filter.Transaction != "" {
		if _, err := p.Find(filter.Transaction); err != nil {
			return nil, err
		}
		wanted = report.OfTransaction(filter.Transaction)
	}
	flows, err := q.flows(ctx, switches, wanted)
	return &client.FlowList{Flows: flows}, err
}

func (q *Queries) flows(ctx context.Context, switches []policy.Switch, filter report.Filter) ([]client.Flow, error) {
	flows := []client.Flow{}
	for _, sw := range switches {
		tables, err := q.Fleet.Tables(ctx, sw.ID)
		if errors.Is(err, ofconn.ErrDisconnected) {
			continue
		} else if err != nil {
			return nil, err
		}
		flows = append(flows, report.Flows(tables, filter)...)
	}
	return flows, nil
}

// Explain describes a rule, with its flows on the connected switches. If there
// are none, it lists the flows that a switch would get.
func (q *Queries) Explain(ctx context.Context, rule, onSwitch string) (*client.Explanation, error) {
	p := q.Policy()
	txn, id, _ := strings.Cut(rule, "/")
	var explanation *client.Explanation
	err := halt.Run(ctx, func(signal halt.Signal) (err error) {
		explanation, err = report.Explain(signal, p, rule, cmp.Or(onSwitch, p.SwitchWith(txn, id)))
		return err
	})
	if err != nil {
		return nil, err
	}
	switches, _ := p.FindSwitches(onSwitch) // A document may name a switch that has never connected.
	flows, err := q.flows(ctx, switches, report.OfRule(rule))
	if len(flows) > 0 {
		explanation.Flows = flows
	}
	return explanation, err
}
