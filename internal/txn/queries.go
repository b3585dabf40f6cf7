package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// Switches lists every switch that has ever connected.
func (m *Manager) Switches() *client.SwitchList {
	p := m.Policy()
	list := &client.SwitchList{Switches: []client.Switch{}, UnknownSwitches: m.unknownSwitches(p, p.Documents())}
	switches, foreign := p.Switches(), map[uint64]int{}
	for _, s := range m.strangers.all() {
		if _, known := p.Switch(s.ID); !known && foreign[s.ID] == 0 {
			switches, foreign[s.ID] = append(switches, s.Switch), s.flows
		}
	}
	slices.SortFunc(switches, func(a, b policy.Switch) int { return cmp.Compare(a.ID, b.ID) })
	for _, known := range switches {
		chain := p.ChainOf(known)
		sw := client.Switch{ID: policy.FormatID(known.ID), Description: known.Description, Chain: []string{}, Ports: []client.Port{}}
		if entry := p.SwitchDocument(known.ID); entry != nil {
			sw.Name, sw.Role = entry.Name(), report.Role(entry.Role)
		}
		sw.Dead = known.Dead
		for _, id := range known.FormerIDs {
			sw.FormerIDs = append(sw.FormerIDs, policy.FormatID(id))
		}
		for _, entry := range chain.Entries {
			sw.Chain = append(sw.Chain, entry.Name())
		}
		if sw.ForeignFlows = foreign[known.ID]; sw.ForeignFlows > 0 {
			sw.Connected, sw.Reason = true, leftAlone(known.ID, sw.ForeignFlows)
		} else if d := m.link(known.ID); d != nil {
			sw.Connected, sw.InSync = true, true
			if reason := d.Behind(); reason != nil {
				sw.InSync, sw.Reason = false, reason.Error()
			} else if !d.ready() {
				sw.InSync, sw.Reason = false, "a change is on its way"
			}
			for _, port := range d.Interfaces() {
				sw.Ports = append(sw.Ports, client.Port{Name: port.Name, Number: port.Number, Up: port.Up, Bond: port.Bond.Name, ID: port.ID})
			}
			sw.MissingPorts, sw.Problems = d.MissingPorts(), d.Problems()
		}
		list.Switches = append(list.Switches, sw)
	}
	return list
}

// Flows lists the flows of connected switches.
func (m *Manager) Flows(ctx context.Context, filter client.FlowFilter) (*client.FlowList, error) {
	p := m.Policy()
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
	flows, err := m.flows(ctx, switches, wanted)
	return &client.FlowList{Flows: flows}, err
}

func (m *Manager) flows(ctx context.Context, switches []policy.Switch, filter report.Filter) ([]client.Flow, error) {
	flows := []client.Flow{}
	for _, sw := range switches {
		d := m.link(sw.ID)
		if d == nil {
			continue
		}
		tables, err := d.Tables(ctx)
		if errors.Is(err, ofconn.ErrDisconnected) {
			continue
		} else if err != nil {
			return nil, report.NewProblem(http.StatusBadGateway, fmt.Sprintf("switch %s: %v", policy.FormatID(sw.ID), err))
		}
		flows = append(flows, report.Flows(tables, filter)...)
	}
	return flows, nil
}

// Trace follows a packet through the chain of a switch, and on over links.
func (m *Manager) Trace(ctx context.Context, packet, onSwitch string) (trace *client.Trace, err error) {
	err = halt.Run(ctx, func(signal halt.Signal) (err error) {
		trace, err = report.Trace(signal, m.Policy(), packet, onSwitch)
		return err
	})
	return trace, err
}

// Explain describes a rule, with its flows on the connected switches. If there
// are none, it lists the flows that a switch would get.
func (m *Manager) Explain(ctx context.Context, rule, onSwitch string) (*client.Explanation, error) {
	p := m.Policy()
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
	flows, err := m.flows(ctx, switches, report.OfRule(rule))
	if len(flows) > 0 {
		explanation.Flows = flows
	}
	return explanation, err
}
