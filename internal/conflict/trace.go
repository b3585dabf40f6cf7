package conflict

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A Trace is what a chain does with one packet.
type Trace struct {
	// Packet is the packet as it was understood.
	Packet string
	// Ways has one element, unless a rule chooses among backends or makes copies.
	Ways []Way
}

// A Way is a packet's course through the chain.
type Way struct {
	Steps []Step
	// End is "drop", "output", "flood" or "controller".
	End  string
	Port string // of an output
	// Reason says why it is dropped, if no rule says drop.
	Reason string
	// Packet is the packet as it ends.
	Packet string
	// Switch names where it ends, in a trace from a [Node].
	Switch string

	loopsFrom int // the first step of a loop over links
}

// A Step is one stage on a way.
type Step struct {
	Switch string
	Txn    *Header
	Stage  int
	Rule   *Rule // nil if none matched
	Edits  []string
	Note   string
	// Datapath is set in a logical datapath, and StageName if its flows name the table.
	Datapath, StageName string
}

// Trace follows the packet that a match describes.
func (c *Chain) Trace(packet string) (Trace, error) { return (&Node{Chain: c}).Trace(packet) }

// Trace is [Chain.Trace], and goes on over links.
func (n *Node) Trace(packet string) (Trace, error) {
	p, err := lang.ParsePacket(packet)
	if err != nil {
		return Trace{}, err
	}
	understood := lang.FormatPacket(&p, 0)
	for _, txn := range n.Chain.txns {
		understood = txn.names().Spell(understood)
	}
	return Trace{understood, n.ways(p)}, nil
}

// ways follows a packet from where it comes in, which may be a logical port or datapath.
func (n *Node) ways(p fs.Packet) []Way {
	c, tr := n.Chain, tracer{Node: n, given: p, left: maxVisits, halt: n.Chain.halt}
	logical := func(name fs.Value) fs.Value {
		if lang.IsSwitchPort(name) {
			return lang.LogicalName(fs.PortName(name))
		}
		return name
	}
	named := logical(p[fs.Datapath])
	for _, txn := range c.txns {
		if txn.Logical == nil || c.binds(p[fs.InPort]) && named.IsZero() {
			continue
		}
		port, known := txn.Logical.Ports[logical(p[fs.InPort])]
		if !named.IsZero() {
			_, known = txn.Logical.Stages[LogicalTable{named, lang.LogicalStage(false, 0)}]
			port = LogicalPort{Datapath: named}
		}
		switch {
		case !known:
			continue
		case port.Bind.IsZero():
			p[fs.Datapath], p[fs.InPort], p[fs.OutPort] = port.Datapath, logical(p[fs.InPort]), logical(p[fs.OutPort])
			tr.call(&course{packet: p}, txn, lang.LogicalStage(false, 0))
			return tr.ways
		}
		p[fs.InPort] = port.Bind
		break
	}
	tr.follow(&course{packet: p, inPort: p[fs.InPort]}, 0)
	return tr.ways
}

// binds reports whether a logical port stands for a switch port.
func (c *Chain) binds(name fs.Value) bool {
	for _, txn := range c.txns {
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

func (w *Way) outcome() string {
	if w.End == string(lang.Output) {
		return "output to " + lang.Quote(w.Port)
	}
	return w.End
}

// causes returns the rule that ended the way, if one did, and then those that edited the packet.
func (w *Way) causes() (refs []Ref) {
	for _, s := range slices.Backward(w.Steps) {
		if s.Rule != nil && !s.Rule.Actions.IsPass() {
			refs = append(refs, Ref{s.Txn, s.Rule})
		}
	}
	return refs
}
