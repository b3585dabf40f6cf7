// Package trace follows one packet through a chain, and over links, as the switches would.
package trace

import (
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// A Switch is a chain as a trace sees it, with the links that leave it.
type Switch struct {
	Name         string
	Transactions []Transaction
	// Tables are in the order that a packet crosses them.
	Tables []*ruleset.Table
	// Egress has the tables of the second half, and EgressPorts the ports that they tell from others.
	Egress      []*ruleset.Table
	EgressPorts []fs.Value
	// Ref returns the rule that an entry stands for.
	Ref func(*ruleset.Entry) ruleset.Ref
	// Links are by the name of the port at this end.
	Links map[string]Link
	Halt  halt.Signal
}

// A Transaction has the tables that are in the chain, and the inner ones that only a call reaches.
type Transaction struct {
	*ruleset.Header
	Tables, Inner []*ruleset.Table
}

// A Link carries what leaves a port to a port of another switch.
type Link struct {
	To   *Switch
	Port string
}

// A Trace is what a chain does with one packet.
type Trace struct {
	// Packet is the packet as it was understood.
	Packet string
	// Paths has one element, unless a rule chooses among backends or makes copies.
	Paths []Path
}

// A Path is what happens to a packet, or to one copy of it.
type Path struct {
	Hops []Hop
	// End is "drop", "output", "flood" or "controller".
	End  string
	Port string // of an output
	// Reason says why it is dropped, if no rule says drop.
	Reason string
	// Packet is the packet as it ends.
	Packet string
	// Switch names where it ends, if the switch has a name.
	Switch string

	LoopsFrom int // the first step of a loop over links
	// Only [Switch.Follow] sets these. Last is the packet as it ends, and Chosen as each choice left it.
	Last   *fs.Packet
	Chosen []*fs.Packet
}

// A Hop is one stage on a path.
type Hop struct {
	Switch string
	Txn    *ruleset.Header
	Stage  int
	Egress bool
	Rule   *ruleset.Rule // nil if none matched
	Edits  []string
	Note   string
	// Option is the one that the rule's choice has taken.
	Option int
	// Datapath is set in a logical datapath, and StageName if its flows name the table.
	Datapath, StageName string
}

// Trace follows the packet that a match describes, also over links.
func (n *Switch) Trace(packet string) (Trace, error) {
	p, err := lang.ParsePacket(packet)
	if err != nil {
		return Trace{}, err
	}
	understood := lang.FormatPacket(&p, 0)
	for _, txn := range n.Transactions {
		understood = txn.Names().Spell(understood)
	}
	anySource := !strings.Contains(packet, "ip4.src") && !strings.Contains(packet, "ip6.src")
	return Trace{understood, n.paths(p, anySource)}, nil
}

// Paths follows a packet from where it comes in, which may be a logical port or datapath.
func (n *Switch) Paths(p fs.Packet) []Path { return n.paths(p, false) }

// Follow is [Switch.Paths] for the engine's own use. It puts nothing in words, and ends a flood before egress.
func (n *Switch) Follow(p fs.Packet) []Path {
	tr := tracer{Switch: n, given: p, terse: true, left: maxVisits, halt: n.Halt}
	tr.follow(&inFlight{packet: p, inPort: p[fs.InPort]}, 0)
	return tr.paths
}

// Deliver takes a path of [Switch.Follow] that has not chosen a port on, through egress and out of one.
func (n *Switch) Deliver(path Path, port fs.Value, switched bool) Path {
	tr := tracer{Switch: n, terse: true, halt: n.Halt}
	out, leaves := tr.egress(&inFlight{packet: *path.Last, hops: path.Hops, chosen: path.Chosen}, port, switched)
	if leaves {
		tr.finish(out, lang.Output, "")
	} else {
		tr.finish(out, lang.Drop, "")
	}
	return tr.paths[0]
}

func (n *Switch) paths(p fs.Packet, anySource bool) []Path {
	tr := tracer{Switch: n, given: p, anySource: anySource, left: maxVisits, halt: n.Halt}
	logical := func(name fs.Value) fs.Value {
		if lang.IsSwitchPort(name) {
			return lang.LogicalName(fs.PortName(name))
		}
		return name
	}
	named := logical(p[fs.Datapath])
	for _, txn := range n.Transactions {
		if txn.Logical == nil || n.binds(p[fs.InPort]) && named.IsZero() {
			continue
		}
		port, known := txn.Logical.Ports[logical(p[fs.InPort])]
		if !named.IsZero() {
			_, known = txn.Logical.Stages[ruleset.LogicalTable{Datapath: named, Stage: lang.LogicalStage(false, 0)}]
			port = ruleset.LogicalPort{Datapath: named}
		}
		switch {
		case !known:
			continue
		case port.Bind.IsZero():
			p[fs.Datapath], p[fs.InPort], p[fs.OutPort] = port.Datapath, logical(p[fs.InPort]), logical(p[fs.OutPort])
			tr.call(&inFlight{packet: p}, txn.Header, lang.LogicalStage(false, 0))
			return tr.paths
		}
		p[fs.InPort] = port.Bind
		break
	}
	tr.follow(&inFlight{packet: p, inPort: p[fs.InPort]}, 0)
	return tr.paths
}

// binds reports whether a logical port stands for a switch port.
func (n *Switch) binds(name fs.Value) bool {
	for _, txn := range n.Transactions {
		if txn.Logical == nil {
			continue
		}
		for _, port := range txn.Logical.Ports {
			if port.Bind == name {
				return true
			}
		}
	}
	return false
}

// Ending says how the path ends, as an expectation would.
func (w *Path) Ending() string {
	if w.End == string(lang.Output) {
		return "output to " + lang.Quote(w.Port)
	}
	return w.End
}

// Causes returns the rule that ended the path, if one did, and then those that edited the packet.
func (w *Path) Causes() (refs []ruleset.Ref) {
	for _, s := range slices.Backward(w.Hops) {
		if s.Rule != nil && !s.Rule.Actions.IsPass() {
			refs = append(refs, ruleset.Ref{Txn: s.Txn, Rule: s.Rule})
		}
	}
	return refs
}
