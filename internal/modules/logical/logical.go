// Package logical is the module of OVN-style datapaths and their flows.
package logical

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/flowpact/flowpact/module"
)

// Module submits a document's datapaths as they are written.
func Module() module.Module { return module.New("logical", build) }

func build(s spec) (*module.Transaction, error) {
	txn := &module.Transaction{Sets: s.AddressSets, SetsOrigin: "address_sets", PortGroups: s.PortGroups, Shadowed: module.Keep}
	for i, d := range s.Datapaths {
		txn.Datapaths = append(txn.Datapaths, d.build(module.Path("datapaths").Index(i)))
	}
	return txn, s.checkPortGroups()
}

// checkPortGroups refuses a member that is no port, as a filter on its group would silently miss it.
func (s spec) checkPortGroups() error {
	declared := map[string]bool{}
	for _, d := range s.Datapaths {
		for _, p := range d.Ports {
			declared[p.Name] = true
		}
	}
	var mistakes []error
	for _, name := range slices.Sorted(maps.Keys(s.PortGroups)) {
		for i, member := range s.PortGroups[name] {
			if !declared[member] {
				mistakes = append(mistakes, module.Path("port_groups").Key(name).Index(i).Errorf("no datapath has a port %q", member))
			}
		}
	}
	return errors.Join(mistakes...)
}

func (d datapath) build(at module.Path) module.Datapath {
	built := module.Datapath{Name: d.Name, Router: d.Kind == "router", Flows: buildFlows(d.Flows, at.Key("flows")), Origin: at}
	for i, p := range d.Ports {
		built.Ports = append(built.Ports, module.LogicalPort{Name: p.Name, Bind: p.Bind, Peer: p.Peer, Origin: at.Key("ports").Index(i)})
	}
	for i, g := range d.Groups {
		built.Groups = append(built.Groups, module.MulticastGroup{Name: g.Name, Ports: g.Ports, Origin: at.Key("multicast_groups").Index(i)})
	}
	return built
}

type table struct {
	pipeline module.Pipeline
	number   int
}

func (f flow) table() table { return table{cmp.Or(f.Pipeline, module.Ingress), f.Table} }

// buildFlows lets one flow name the stage for all of its table.
func buildFlows(flows []flow, at module.Path) []module.LogicalFlow {
	stages := map[table]string{}
	for _, f := range flows {
		stages[f.table()] = cmp.Or(stages[f.table()], f.Stage)
	}
	built := make([]module.LogicalFlow, len(flows))
	for i, f := range flows {
		built[i] = module.LogicalFlow{
			ID: f.ID, Pipeline: f.table().pipeline, Table: f.Table, Stage: cmp.Or(f.Stage, stages[f.table()]),
			Priority: f.Priority, Match: f.Match, Actions: f.Actions, Origin: at.Index(i),
		}
	}
	return built
}
