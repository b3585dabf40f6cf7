package pact

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// anyField makes a walk follow every edit, since a reply is made from them.
const anyField = ^fs.Fields(0)

// A traveller follows sets of packets through both halves of a chain, and on into the next. Its methods return true to end the search.
type traveller struct {
	w *walk.Walker
	// every and live are those of [walk.Run].
	every bool
	live  fs.Fields
}

// A failure takes the packets for which one copy has not done what all must. It is nil unless the traveller asks that.
type failure = func(walk.Path) bool

// A stop is a site that some packets have entered, with the edits that they had by then, and their passes before.
type stop struct {
	*Site
	entered fs.Edits
	passes  []pass
}

// A pass is one crossing of a chain by a request.
type pass struct {
	site *Site
	// inPort is zero for the first.
	inPort        fs.Value
	entered, left fs.Edits
	walk.Connection
}

// with returns the passes of a flight that leaves the stop.
func (at stop) with(f walk.Flight) []pass {
	return append(slices.Clip(at.passes), pass{at.Site, f.InPort, at.entered, f.View, f.Connection})
}

// cross follows packets through the first half.
func (t *traveller) cross(f walk.Flight, at *Site, failed failure, visit func(walk.Flight, walk.Exit, failure) bool) bool {
	run := walk.Run{Walker: t.w, Tables: at.sw.Tables, Live: t.live, Every: t.every, Visit: func(f walk.Flight, e walk.Exit, rest failure) bool {
		return (e.Forwarded || t.every) && visit(f, e, rest)
	}}
	return run.Start(f, failed)
}

// toPort returns the edit that gives a switched or resolved packet its port.
func toPort(port fs.Value) fs.Edits { return fs.Edits{fs.SetTo(fs.OutPort, port)} }

// egress follows the packets of an exit through the second half. out addresses them to a port, if the exit has not.
func (t *traveller) egress(f walk.Flight, e walk.Exit, at *Site, out fs.Edits, failed failure, then func(walk.Flight) bool) bool {
	if f.View = e.AllEdits.Then(out); walk.Outport(f.View) == ruleset.Loop {
		return then(f)
	}
	view := f.View.Then(lang.EnterEgress(e.End == lang.Normal, e.End == lang.Output && lang.SendsBack(e.Rule.Actions.Edits)))
	return t.w.Leaving(f.Path, at.sw.Egress, view, t.live, t.every, func(p walk.Path, left walk.Exit) bool {
		if f.Path, f.View = p, left.AllEdits; left.Forwarded || left.Onward {
			return then(f)
		}
		return t.every && failed(p)
	})
}

// beyond returns the crossing that packets take once they have left with some edits, if any.
func (n *Site) beyond(view fs.Edits) (trace.Crossing, bool) {
	sent := fs.Packet{fs.InPort: walk.InputPort}
	view.Apply(&sent)
	return n.sw.Beyond(sent[fs.OutPort], sent[fs.TunDst])
}

// entering returns a flight as it enters the chain beyond a crossing. found holds what conntrack there makes of it.
func entering(f walk.Flight, c trace.Crossing, found fs.Edits) walk.Flight {
	f.InPort = c.InPort
	return walk.Flight{Path: f.Path, View: slices.Concat(f.View, c.Entry, found)}
}

// A request is as new, or as invalid, to the next switch as to the last, but has none of its marks. A reply that finds no request is invalid.
var (
	asBefore = fs.Edits{fs.SetBits(fs.CtState, fs.Pattern{Mask: fs.V(fs.CtSNAT | fs.CtDNAT)}), fs.SetBits(fs.CtMark, fs.Pattern{Mask: fs.V(1<<32 - 1 - 1<<lang.AdmittedBit)})}
	unknown  = fs.Edits{fs.SetTo(fs.CtState, fs.V(fs.CtTrk|fs.CtInv)), fs.SetTo(fs.CtMark, fs.Value{})}
)

// leave takes packets out of a port. Those that enter another chain go to onward, and the others to delivered.
func (t *traveller) leave(f walk.Flight, e walk.Exit, at stop, out fs.Edits, failed failure, onward func(walk.Flight, stop, failure) bool, delivered func(walk.Flight) bool) bool {
	return t.egress(f, e, at.Site, out, failed, func(f walk.Flight) bool {
		c, goesOn := at.beyond(f.View)
		switch {
		case !goesOn:
			return delivered(f)
		case len(at.passes) == maxPasses: // It goes round until a switch drops it.
			return t.every && failed(f.Path)
		}
		next := entering(f, c, asBefore)
		return onward(next, stop{at.of[c.To], next.View, at.with(f)}, failed)
	})
}

// leavingBy returns the entering packets that an exit may send to a port. A learning switch or a resolver knows where a host is, so it may send to any.
func (n *Site) leavingBy(f walk.Flight, e walk.Exit, port fs.Value) fs.Match {
	cameByIt := where(fs.InPort, fs.Only(port))
	if !f.InPort.IsZero() {
		if cameByIt = nil; f.InPort == port {
			cameByIt = fs.Everything()
		}
	}
	switch out := walk.Outport(e.AllEdits); {
	case e.End == lang.Output && out == port:
		return fs.Everything()
	case e.End == lang.Output && out == walk.InputPort:
		return cameByIt
	case e.End.Spreads():
		others := fs.Everything()
		for _, b := range cameByIt {
			others = nil
			fs.Box{}.Minus(b, func(rest fs.Box) bool { others = append(others, rest); return true })
		}
		return append(others, e.AllEdits.Preimage(loopback)...)
	case resolves(e):
		return n.resolvedOn(e, port)
	}
	return nil
}

func resolves(e walk.Exit) bool { return e.End == lang.Controller && e.Rule.Learns }

var loopback = lang.MustMatch("flags.loopback")

// resolvedOn returns the entering packets whose neighbour a resolver may find behind a port. A router's packets have the MAC of the segment that they are for.
func (n *Site) resolvedOn(e walk.Exit, port fs.Value) fs.Match {
	elsewhere := []fs.Set{fs.EthSrc.Domain()}
	var packets fs.Match
	for _, segment := range n.segments {
		if elsewhere = minus(elsewhere, fs.Only(segment.MAC)); slices.Contains(segment.Ports, port) || segment.Remote != nil && port == n.sw.Tunnel.Port {
			packets = append(packets, where(fs.EthSrc, fs.Only(segment.MAC))...)
		}
	}
	for _, macs := range elsewhere {
		packets = append(packets, where(fs.EthSrc, macs)...)
	}
	return e.AllEdits.Preimage(packets)
}

// spreading follows the copies that a switching exit sends to each of some ports.
func (t *traveller) spreading(f walk.Flight, e walk.Exit, at *Site, ports []fs.Value, then func(walk.Flight, fs.Edits) bool) bool {
	return slices.ContainsFunc(ports, func(port fs.Value) bool {
		return !t.w.Spend(1) || t.w.Narrow(f.Path, nil, at.leavingBy(f, e, port), func(p walk.Path) bool {
			f := f
			f.Path = p
			return then(f, toPort(port))
		})
	})
}
