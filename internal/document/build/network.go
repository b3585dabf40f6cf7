package build

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/module"
)

// MaxGroupPorts bounds a multicast group, so that one flow can send to all of it.
const MaxGroupPorts = 1024

// A network is the datapaths of one transaction, as they are being built.
type network struct {
	*builder
	*ruleset.Network
	txn    *conflict.Transaction
	parser *lang.Parser
	ports  map[string]*port
}

type datapath struct {
	lang.Datapath
	from *module.Datapath
	// tracks says that its ports need conntrack zones.
	tracks bool
	// passes says how often each egress table may recirculate a packet.
	passes [module.MaxLogicalTable + 1]int
}

type port struct {
	module.LogicalPort
	datapath *datapath
}

func (b *builder) addDatapaths(t *conflict.Transaction, parser *lang.Parser, submitted []module.Datapath) {
	if len(submitted) == 0 {
		return
	}
	t.Logical = ruleset.NewNetwork(parser.Names)
	n := &network{builder: b, Network: t.Logical, txn: t, parser: parser, ports: map[string]*port{}}
	gate := 0
	for _, r := range t.Rules {
		if !r.Egress {
			gate = max(gate, r.Stage+1)
		}
	}
	datapaths := n.declare(submitted)
	for _, d := range datapaths {
		n.joinPeers(d)
		n.addFlows(d)
	}
	if n.mistakes.Err() == nil {
		for _, d := range datapaths {
			n.plumb(d, gate)
		}
	}
}

// declare checks the names of datapaths, ports and groups.
func (n *network) declare(submitted []module.Datapath) (datapaths []*datapath) {
	named, bound := map[string]bool{}, map[module.PortName]string{}
	for i := range submitted {
		from := &submitted[i]
		d := &datapath{Datapath: lang.Datapath{Txn: n.txn.Name, Name: from.Name, Router: from.Router, Ports: map[string]bool{}}, from: from}
		if n.checkName(from.Origin, from.Name); named[from.Name] {
			n.blame(from.Origin.Key("name"), 0, "duplicate datapath %q", from.Name)
		}
		named[from.Name], datapaths = true, append(datapaths, d)
		for _, p := range from.Ports {
			if n.checkName(p.Origin, p.Name); n.ports[p.Name] != nil {
				n.blame(p.Origin.Key("name"), 0, "duplicate port %q: datapath %s has it too", p.Name, n.ports[p.Name].datapath.Name)
			}
			n.ports[p.Name], d.Ports[p.Name] = &port{p, d}, true
			switch other, taken := bound[p.Bind]; {
			case p.Bind == "":
			case taken:
				n.blame(p.Origin.Key("bind"), 0, "switch port %q is already bound to %s", p.Bind, other)
			case len(p.Bind) > module.MaxPortName:
				n.blame(p.Origin.Key("bind"), 0, "a port's name has at most %d bytes", module.MaxPortName)
			}
			bound[p.Bind] = p.Name
		}
		n.declareGroups(d)
	}
	return datapaths
}

func (n *network) checkName(origin module.Path, name string) {
	if err := document.CheckID(name); err != nil {
		n.blame(origin.Key("name"), 0, "name: %v", err)
	}
}

func (n *network) declareGroups(d *datapath) {
	ports := maps.Clone(d.Ports)
	for _, g := range d.from.Groups {
		if n.checkName(g.Origin, g.Name); d.Ports[g.Name] {
			n.blame(g.Origin.Key("name"), 0, "datapath %s already has a port or group %q", d.Name, g.Name)
		}
		if d.Ports[g.Name] = true; len(g.Ports) > MaxGroupPorts {
			n.blame(g.Origin.Key("ports"), 0, "a multicast group has at most %d ports", MaxGroupPorts)
			continue
		}
		for i, member := range g.Ports {
			if !ports[member] {
				n.blame(g.Origin.Key("ports").Index(i), 0, "datapath %s has no port %q; %s",
					d.Name, member, document.Suggest(member, slices.Sorted(maps.Keys(ports))))
			}
		}
	}
}

func (n *network) joinPeers(d *datapath) {
	for _, p := range d.from.Ports {
		blame := func(format string, args ...any) { n.blame(p.Origin.Key("peer"), 0, format, args...) }
		switch peer := n.ports[p.Peer]; {
		case p.Peer == "":
		case p.Bind != "":
			blame("port %s is bound to a switch port, so it cannot have a peer too", p.Name)
		case peer == nil:
			blame("no datapath has a port %q; %s", p.Peer, document.Suggest(p.Peer, slices.Sorted(maps.Keys(n.ports))))
		case peer.datapath == d:
			blame("%s is a port of the same datapath", p.Peer)
		case peer.Bind != "":
			blame("%s is bound to a switch port, so it cannot be a peer", p.Peer)
		case cmp.Or(peer.Peer, p.Name) != p.Name:
			blame("the peer of %s is %s", p.Peer, peer.Peer)
		default:
			peer.Peer = p.Name
		}
	}
}

func (n *network) addFlows(d *datapath) {
	for i, from := range d.from.Flows {
		table := lang.Table{Datapath: &d.Datapath, Egress: from.Pipeline == module.Egress, Number: from.Table}
		if from.Table < 0 || from.Table > module.MaxLogicalTable {
			n.blame(from.Origin.Key("table"), 0, "a table is from 0 to %d", module.MaxLogicalTable)
			continue
		}
		if !table.Egress && cmp.Or(from.Pipeline, module.Ingress) != module.Ingress {
			n.blame(from.Origin.Key("pipeline"), 0, `a pipeline is "ingress" or "egress"`)
		}
		rule := &conflict.Rule{
			ID: cmp.Or(from.ID, fmt.Sprint(d.Name, ":", i+1)), Stage: lang.LogicalStage(table.Egress, table.Number),
			Priority: from.Priority, Line: n.spec.Line(from.Origin), MatchText: string(from.Match), ActionsText: string(from.Actions),
		}
		n.claimID(rule, from.Origin)
		var err error
		if rule.Match, rule.Actions, err = n.parser.Logical(table, rule.MatchText, rule.ActionsText); err != nil {
			n.blameRule(rule, from.Origin, err)
			continue
		}
		key := ruleset.LogicalTable{Datapath: n.Names.Value(d.Name), Stage: rule.Stage}
		n.Stages[key] = cmp.Or(n.Stages[key], from.Stage)
		if table.Egress {
			d.passes[table.Number] = max(d.passes[table.Number], recirculations(rule.Actions.Script))
		}
		d.tracks, n.txn.Rules = d.tracks || rule.Actions.UsesPortZone(), append(n.txn.Rules, rule)
	}
}
