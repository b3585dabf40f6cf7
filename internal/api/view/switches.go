package view

import (
	"cmp"
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/switchd/fleet"
)

// Switches lists every switch that has ever connected.
func (q *Queries) Switches() *client.SwitchList {
	p := q.Policy()
	list := &client.SwitchList{Switches: []client.Switch{}, UnknownSwitches: q.Fleet.UnknownSwitches(p, p.Documents())}
	switches, unadopted := p.Switches(), map[uint64]*fleet.Unadopted{}
	for _, s := range q.Fleet.Unadopted() {
		if _, known := p.Switch(s.ID); !known && unadopted[s.ID] == nil {
			switches, unadopted[s.ID] = append(switches, s.Switch), s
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
		if u := unadopted[known.ID]; u != nil {
			sw.Connected, sw.ForeignFlows, sw.Reason = true, u.Flows, u.Reason()
		} else if d := q.Fleet.Datapath(known.ID); d != nil {
			sw.Connected, sw.InSync = true, true
			if reason := d.Behind(); reason != nil {
				sw.InSync, sw.Reason = false, reason.Error()
			} else if !d.InSync() {
				sw.InSync, sw.Reason = false, "a change is on its way"
			}
			for _, port := range d.Interfaces() {
				sw.Ports = append(sw.Ports, client.Port{Name: port.Name, Number: port.Number, Up: port.Up, Bond: port.Bond.Name, ID: port.ID})
			}
			sw.MissingPorts, sw.Problems = d.MissingPorts(), q.Fleet.Problems(d)
		}
		list.Switches = append(list.Switches, sw)
	}
	return list
}

// Switch describes the known switch with a datapath id.
func (q *Queries) Switch(id uint64) (*client.Switch, error) {
	for _, sw := range q.Switches().Switches {
		if sw.ID == policy.FormatID(id) {
			return &sw, nil
		}
	}
	return nil, policy.NotFound("switch", policy.FormatID(id), nil)
}
