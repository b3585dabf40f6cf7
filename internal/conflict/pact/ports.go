package pact

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/cow"
)

// Ports judges whether another module has one of the ports that a transaction owns in a segment, or delivers to one.
func (n *Site) Ports(w *walk.Walker, txn *ruleset.Header) Outcome {
	owned := txn.Pacts.Ports.Names
	foreign := func(h *ruleset.Header) bool { return h.Module != txn.Module }
	for _, other := range n.sw.Transactions {
		if other.Pacts == nil || !foreign(other.Header) || len(other.Tables) == 0 {
			continue
		}
		for _, s := range other.Pacts.Segments {
			if at := slices.IndexFunc(s.Ports, owned.Has); at >= 0 && len(s.Addresses) > 0 {
				broken := wording.Broken{How: wording.SharedPort, By: segmentRule(other.Header, s.Ports[at]), Port: fs.PortName(s.Ports[at])}
				return Outcome{Fault: &Fault{Broken: broken, Packet: n.solicitation(s.Addresses[0].Addr(), s.Ports[at], s.VLAN)}}
			}
		}
	}
	if !n.mayDeliver(foreign, owned) {
		return Outcome{}
	}
	// What comes from those ports, or has a network's key, is the owner's guards' to stop.
	start := walk.Entering(n.Tested()).Set(fs.InPort, fs.InPort.Domain().Minus(owned)[0]).Set(fs.TunID, fs.Only(fs.Value{}))
	var fault *Fault
	t := n.traveller(w, false)
	t.cross(walk.Flight{Path: walk.Path{Box: start}}, n, nil, func(f walk.Flight, e walk.Exit, _ failure) bool {
		var out fs.Edits
		if e.End.Spreads() {
			out = toPort(owned.Min())
		}
		port, by := walk.Outport(e.AllEdits.Then(out)), n.sw.Ref(e.Rule)
		return e.End != lang.Controller && owned.Has(port) && foreign(by.Txn) && t.egress(f, e, n, out, nil, func(f walk.Flight) bool {
			if w.Solve(f.Path) {
				fault = &Fault{Broken: wording.Broken{How: wording.Intruded, By: by, Port: fs.PortName(port)}, Packet: w.Packet}
			}
			return fault != nil
		})
	})
	if fault == nil && w.Exhausted() {
		fault = &Fault{Broken: wording.Broken{How: wording.GuardUnproved}, Packet: request(start)}
	}
	return Outcome{Fault: fault}
}

// segmentRule returns what stands for a transaction's address on a port.
func segmentRule(txn *ruleset.Header, port fs.Value) ruleset.Ref {
	for _, o := range txn.Pacts.Owns {
		if slices.Contains(o.Ports, port) {
			return ruleset.Ref{Txn: txn, Rule: o.Rule}
		}
	}
	return ruleset.Ref{Txn: txn, Rule: &ruleset.Rule{ID: "segment", MatchText: "its segment", ActionsText: "has this port"}}
}

// mayDeliver is the quick look for a rule of some transactions that switches, or names one of some ports.
func (n *Site) mayDeliver(among func(*ruleset.Header) bool, ports fs.Set) bool {
	for _, txn := range n.sw.Transactions {
		if !among(txn.Header) {
			continue
		}
		for _, t := range slices.Concat(txn.Tables, txn.Inner) {
			for count := range cow.All(t.Actions) {
				if does := count.Example.Actions; does.End.Spreads() || does.Script.Has(lang.OpFlood, lang.OpNormal) || does.Outputs(ports.Has) {
					return true
				}
			}
		}
	}
	return false
}
