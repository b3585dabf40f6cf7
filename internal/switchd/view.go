package switchd

import (
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/switchd/liveness"
	"github.com/flowpact/flowpact/internal/switchport"
)

// A view is a chain as it runs on this switch. It never changes.
type view struct {
	chain             *policy.Chain
	interfaces        []switchport.Interface
	mayHavePatchPorts bool
	binding           *compile.Binding
	edge, epoch       []wire.Flow
	// reactors, and the entries that they run, are by the name of their transaction.
	reactors map[string]*reactor
	reacting map[string]*policy.Entry
}

// A step leads from the current view to another. Nothing has happened until switchTo is called.
type step struct {
	view   *view
	learnt *learntSet
	// lost are learnt rules that no longer compile.
	lost []learntID
	// unbound are the bindings that have lost their meaning.
	unbound []wire.FlowKey
	// local changes the edge and learnt flows, and the groups of those.
	local compile.Diff
}

// prepare works out the step to a chain and ports. Edge and learnt flows are compiled again if rebind is set, or if
// the chain has other zones or another tunnel address. Learnt flows also are if the document of a reactor comes, goes or changes.
func (d *Datapath) prepare(chain *policy.Chain, interfaces []switchport.Interface, rebind bool) step {
	old := d.view.Load()
	v := &view{chain: chain, interfaces: interfaces, binding: old.binding, edge: old.edge, epoch: chain.Program.EpochFlows()}
	v.mayHavePatchPorts = slices.ContainsFunc(interfaces, func(i switchport.Interface) bool { return i.Patch || !i.Described })
	v.reactors, v.reacting = map[string]*reactor{}, map[string]*policy.Entry{}
	relearn := d.learnt.mayDrop && old.chain.Rules != chain.Rules
	for _, entry := range chain.Entries {
		if entry.React == nil {
			continue
		}
		name := entry.Name()
		r, was := old.reactors[name], old.reacting[name]
		if r == nil || was.Document.Module != entry.Document.Module || was.ReactsAs != entry.ReactsAs && (!r.hasHeir.Load() || r.hangs()) {
			r = newReactor(d, name)
		}
		v.reactors[name], v.reacting[name] = r, entry
		relearn = relearn || was != entry // Its tables may have moved.
	}
	rebind = rebind || !maps.Equal(old.chain.Zones, chain.Zones) || old.chain.Tunnel != chain.Tunnel || old.chain.MACTable() != chain.MACTable()
	s := step{view: v, learnt: d.learnt}
	if len(d.bindings.held) > 0 {
		s.unbound = d.bindings.outdated(chain.Program.Keeps(old.chain.Program))
	}

	gone, come := slices.Clone(old.epoch), slices.Clone(v.epoch)
	if old.chain != nil { // The first step is made by a read-back.
		gone, come = slices.AppendSeq(gone, d.memberFlows(lookupsOnlyIn(old, v))), slices.AppendSeq(come, d.memberFlows(lookupsOnlyIn(v, old)))
	}
	var oldGroups, newGroups map[uint32]wire.Group
	if rebind {
		v.binding = chain.Program.Bind(compile.Switch{ID: d.sw.ID(), Interfaces: interfaces, Zone: d.zone, Zones: chain.Zones, MACTable: chain.MACTable()})
		v.edge = slices.Concat(v.binding.Flows, liveness.Flows(chain.Tunnel))
		gone, come = append(gone, old.edge...), append(come, v.edge...)
	}
	if rebind || relearn || len(v.reactors) != len(old.reactors) {
		s.learnt, s.lost = d.learnt.recompile(v)
		gone, come = append(gone, d.learnt.flows()...), append(come, s.learnt.flows()...)
		oldGroups, newGroups = d.learnt.groups, s.learnt.groups
	}
	s.local = *compile.Sum(compile.Adding(gone, maps.Values(oldGroups)).Reversed(), compile.Adding(come, maps.Values(newGroups)))
	return s
}

// delta returns what takes a step in one bundle, given the diff of its programs.
func (s step) delta(diff *compile.Diff) ofconn.Delta {
	return withDiff(ofconn.Delta{DeleteFlows: slices.Clone(s.unbound)}, diff)
}

// with returns the diff of a step's programs together with its own.
func (s step) with(diff *compile.Diff) *compile.Diff {
	if len(s.local.Flows)+len(s.local.Groups) == 0 {
		return diff
	}
	return &compile.Diff{Flows: slices.Concat(s.local.Flows, diff.Flows), Groups: slices.Concat(s.local.Groups, diff.Groups), Meters: diff.Meters}
}

func (s step) groups() []wire.Group {
	return slices.AppendSeq(s.view.chain.Program.Groups(), maps.Values(s.learnt.groups))
}

// switchTo makes a step's view the current one.
func (d *Datapath) switchTo(s step) {
	old := d.view.Swap(s.view)
	d.learnt = s.learnt
	d.settingsChanged.raise()
	for _, key := range s.unbound {
		d.bindings.remove(key)
	}
	for name, r := range old.reactors {
		if s.view.reactors[name] != r {
			r.stop()
		}
	}
	for name, r := range s.view.reactors {
		if old.reactors[name] != r {
			r.launch()
		} else {
			r.notified.raise() // It may have an heir to make.
		}
	}
	for _, id := range s.lost {
		id.reactor.tellExpired(id.key)
	}
}

// localFlows returns the flows that are this switch's alone.
func localFlows(v *view, learnt *learntSet) []wire.Flow {
	return slices.Concat(learnt.flows(), v.edge, v.epoch)
}
