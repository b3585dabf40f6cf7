// Package trace follows one packet through a chain, and over links, as the switches would.
package trace

import (
	"net/netip"
	"slices"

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
	EgressPorts func() []fs.Value
	// Ref returns the rule that an entry stands for.
	Ref func(*ruleset.Entry) ruleset.Ref
	// Links are by the name of the port at this end.
	Links map[string]Link
	// Tunnel is zero if it has none.
	Tunnel Tunnel
	// Learnt is nil unless the switch is connected.
	Learnt Learnt
	// Members is nil unless those of dynamic sets are known.
	Members Members
	Halt    halt.Signal
}

// Members reports whether a dynamic set holds an address.
type Members func(txn, set string, address netip.Addr) bool

// Learnt is what a connected switch has learnt from traffic.
type Learnt interface {
	// Rule returns the rule that takes a packet above one that learns, or nil.
	Rule(refined ruleset.Ref, p *fs.Packet) *ruleset.Rule
	// Port returns the port that switching has seen a frame's destination on.
	Port(p *fs.Packet) (port fs.Value, known bool)
}

// Refining returns a learnt rule if it takes a packet, or else nil.
func Refining(refined ruleset.Ref, match, actions string, p *fs.Packet) *ruleset.Rule {
	parser, _ := lang.NewParser(nil) // Only a set can be wrong.
	parser.Declare(refined.Txn.Declared)
	if m, does, err := parser.Rule(match, actions); err == nil && m.Has(p) {
		return &ruleset.Rule{Match: m, Actions: does, MatchText: match, ActionsText: actions}
	}
	return nil
}

// A Transaction has the tables that are in the chain, and the inner ones that only a call reaches.
type Transaction struct {
	*ruleset.Header
	Tables, Inner []*ruleset.Table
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
	// At is where it ends, and Last is the packet there.
	At   *Switch
	Last *fs.Packet
	// IsAnswer says that its last rule has sent it back. Opaque says that a logical datapath has translated it, whose replies are not followed.
	IsAnswer, Opaque bool
	// IsRefusal says that what ends is not the packet, but a reset or an ICMP error about it.
	IsRefusal bool
	// passes are those of a request, and known those of the request that a reply is to.
	passes, known []pass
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
	// ToModule is the packet as the rule gives it to its module, if it does.
	ToModule *fs.Packet
	// Option is the one that the rule's choice has taken.
	Option int
	// Datapath is set in a logical datapath, and StageName if its flows name the table.
	Datapath, StageName string
}

// Paths follows a packet from where it comes in, which may be a logical port or datapath.
func (n *Switch) Paths(p fs.Packet) []Path { return n.Trace(p, false) }

// Trace is [Switch.Paths]. anySource says that the packet's source was left out, and stands for any host's.
func (n *Switch) Trace(p fs.Packet, anySource bool) []Path {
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
	tr.enter(&inFlight{packet: p, inPort: p[fs.InPort]})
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

// Causes returns the rule that ended the path, if one did, and then those that edited or copied the packet.
func (w *Path) Causes() (refs []ruleset.Ref) {
	for _, s := range slices.Backward(w.Hops) {
		if s.Rule != nil && (!s.Rule.Actions.IsPass() || s.Rule.Actions.Forks) {
			refs = append(refs, ruleset.Ref{Txn: s.Txn, Rule: s.Rule})
		}
	}
	return refs
}
