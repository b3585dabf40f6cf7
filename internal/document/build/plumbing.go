package build

import (
	"fmt"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/conflict/ruleset"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/module"
)

// plumb adds the rules that carry packets into a datapath, from its ingress to
// its egress, and out again. Those that take them from the chain go in stage gate.
func (n *network) plumb(d *datapath, gate int) {
	here := fs.Box{}.Set(fs.Datapath, fs.Only(n.Names.Value(d.Name)))
	add := func(id string, origin module.Path, stage int, match fs.Match, matchText, does string, script ...lang.Step) {
		rule := &conflict.Rule{
			ID: id, Stage: stage, Line: n.spec.Line(origin), Quiet: stage < 0,
			Match: match, MatchText: matchText, Actions: lang.Scripted(script), ActionsText: does,
		}
		if line, taken := n.lines[id]; taken {
			n.blame(origin, 0, "the id %q, on line %d, is needed for this port", id, line)
		}
		n.txn.Rules = append(n.txn.Rules, rule)
	}
	for _, from := range d.from.Ports {
		p, name, quoted := n.ports[from.Name], n.Names.Value(from.Name), lang.Quote(from.Name)
		bind := fs.PortValue(string(p.Bind))
		n.Ports[name] = ruleset.LogicalPort{Datapath: n.Names.Value(d.Name), Bind: bind}
		to, toText := fs.Match{here.Set(fs.OutPort, fs.Only(name))}, "outport == "+quoted

		add("hairpin:"+p.Name, p.Origin, lang.OutputStage, to.Intersect(noLoopback).Intersect(fs.Match{{{Field: fs.InPort, Set: fs.Only(name)}}}),
			fmt.Sprintf("%s && inport == %s && !flags.loopback", toText, quoted), "drop;")
		add("egress:"+p.Name, p.Origin, lang.OutputStage, to, toText, "run the egress pipeline",
			clone(edit(fs.Clear(registers)...), untrack, p.useZone(), call(lang.LogicalStage(true, 0))))
		switch {
		case p.Bind != "":
			add("bind:"+p.Name, p.Origin, gate, fs.Match{{{Field: fs.InPort, Set: fs.Only(bind)}}}, "inport == "+lang.Quote(string(p.Bind)),
				p.entering(), lang.Step{Op: lang.OpAdmit}, n.enter(p))
			add("deliver:"+p.Name, p.Origin, lang.DeliveryStage, to, toText, "output to "+lang.Quote(string(p.Bind)), clone(
				untrack, lang.Step{Op: lang.OpUseZone},
				edit(fs.SetTo(fs.Datapath, fs.Value{}), fs.SetTo(fs.OutPort, bind), fs.SetTo(fs.Flags, fs.V(lang.FlagLoopback))),
				lang.Step{Op: lang.OpOutput}))
		case p.Peer != "":
			add("deliver:"+p.Name, p.Origin, lang.DeliveryStage, to, toText, n.ports[p.Peer].entering(), n.enter(n.ports[p.Peer]))
		}
	}
	for _, g := range d.from.Groups {
		var copies lang.Script
		for _, member := range slices.Compact(slices.Sorted(slices.Values(g.Ports))) {
			copies = append(copies, edit(fs.SetTo(fs.OutPort, n.Names.Value(member))), call(lang.OutputStage))
		}
		fanOut := clone(copies...)
		if len(g.Ports) > smallGroup {
			for _, passes := range d.passes {
				fanOut.Passes += passes
			}
		}
		add("group:"+d.Name+":"+g.Name, g.Origin, lang.OutputStage, fs.Match{here.Set(fs.OutPort, fs.Only(n.Names.Value(g.Name)))},
			"outport == "+lang.Quote(g.Name), "output to each port of the group", fanOut)
	}
}

// smallGroup is the most copies for which the kernel's queue has room, however deep they are.
const smallGroup = 4

func recirculations(script lang.Script) (n int) {
	for step := range script.All() {
		if step.Op == lang.OpTrack || step.Op == lang.OpTranslate {
			n++
		}
		if step.Choice != nil && len(step.Choice.Options) > 1 {
			n++ // for the hash
		}
	}
	return n
}

// enter runs a copy of the packet through a port's datapath, as a new packet from that port.
func (n *network) enter(p *port) lang.Step {
	fresh := append(fs.Clear(registers|1<<fs.Flags|1<<fs.OutPort),
		fs.SetTo(fs.Datapath, n.Names.Value(p.datapath.Name)), fs.SetTo(fs.InPort, n.Names.Value(p.Name)))
	return clone(untrack, edit(fresh...), p.useZone(), call(lang.LogicalStage(false, 0)))
}

func (p *port) entering() string {
	return fmt.Sprintf("enter %s by %s", p.datapath.Name, lang.Quote(p.Name))
}

func (p *port) useZone() lang.Step {
	step := lang.Step{Op: lang.OpUseZone}
	if p.datapath.tracks {
		step.Zone = p.datapath.PortZone(p.Name)
	}
	return step
}

const registers fs.Fields = (1<<lang.RuleRegisters - 1) << fs.Reg0

var (
	noLoopback = lang.MustMatch("!flags.loopback")
	untrack    = lang.Step{Op: lang.OpUntrack}
)

func edit(edits ...fs.Edit) lang.Step    { return lang.Step{Op: lang.OpEdit, Edits: edits} }
func call(stage int) lang.Step           { return lang.Step{Op: lang.OpCall, Stage: stage} }
func clone(steps ...lang.Step) lang.Step { return lang.Step{Op: lang.OpClone, Body: steps} }
