package pact

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// This file follows packets to where they leave the network, whoever they are for.

func (n *Site) traveller(w *walk.Walker, every bool) *traveller {
	t := &traveller{w: w, every: every, live: ruleset.TestedBy(n.sw.Egress) | 1<<fs.OutPort | 1<<fs.Flags}
	if len(n.sites) > 1 || slices.ContainsFunc(n.sw.Tables, func(t *ruleset.Table) bool { return t.Loops > 0 }) {
		t.live |= n.Tested() | 1<<fs.TunDst
	}
	if w.Relooks {
		t.live |= lang.SetAddresses
	}
	return t
}

// anyCopy follows every copy of some packets. entered, if set, is told of those that enter another chain, and delivered of those that leave for good.
func (t *traveller) anyCopy(f walk.Flight, at stop, entered func(walk.Flight, *Site) bool, delivered func(walk.Flight, walk.Exit) bool) bool {
	onward := func(f walk.Flight, next stop, _ failure) bool {
		return entered != nil && entered(f, next.Site) || t.anyCopy(f, next, entered, delivered)
	}
	return t.cross(f, at.Site, nil, func(f walk.Flight, e walk.Exit, _ failure) bool {
		leave := func(f walk.Flight, out fs.Edits) bool {
			return t.leave(f, e, at, out, nil, onward, func(f walk.Flight) bool { return delivered(f, e) })
		}
		switch {
		case e.End == lang.Output:
			return leave(f, nil)
		case e.End.Spreads():
			return t.spreading(f, e, at.Site, slices.Concat([]fs.Value{walk.UnnamedPort}, at.sw.EgressPorts(), at.sw.LinkPorts()), leave)
		}
		return delivered(f, e)
	})
}

// Undropped follows the packets of which a copy leaves the network, or goes to a module.
func (n *Site) Undropped(w *walk.Walker, start walk.Path, then func(walk.Path) bool) bool {
	return n.traveller(w, false).anyCopy(walk.Flight{Path: start}, stop{Site: n}, nil, func(f walk.Flight, _ walk.Exit) bool { return then(f.Path) })
}

// Reentering follows the packets that enter a chain again, with the edits that they have by then.
func (n *Site) Reentering(w *walk.Walker, start walk.Path, then func(walk.Path, *trace.Switch, fs.Edits) bool) bool {
	entered := func(f walk.Flight, at *Site) bool { return then(f.Path, at.sw, f.View) }
	return n.traveller(w, false).anyCopy(walk.Flight{Path: start}, stop{Site: n}, entered, func(walk.Flight, walk.Exit) bool { return false })
}

// NotOutput follows the packets of which no copy is output to a port with a name, on any switch.
func (n *Site) NotOutput(w *walk.Walker, start walk.Path, port fs.Value, then func(walk.Path) bool) bool {
	t := n.traveller(w, true)
	var from func(walk.Flight, stop, failure) bool
	from = func(f walk.Flight, at stop, failed failure) bool {
		return t.cross(f, at.Site, failed, func(f walk.Flight, e walk.Exit, failed failure) bool {
			if e.End != lang.Output {
				return failed(f.Path)
			}
			there, elsewhere := at.leavingBy(f, e, port), f
			elsewhere.Path = f.Demanding(walk.Demand{Avoid: there})
			return w.Narrow(f.Path, nil, there, func(p walk.Path) bool {
				return t.egress(walk.Flight{Path: p}, e, at.Site, nil, failed, func(walk.Flight) bool { return false })
			}) || !there.Encloses(nil) && t.leave(elsewhere, e, at, nil, failed, from, func(f walk.Flight) bool { return failed(f.Path) })
		})
	}
	return from(walk.Flight{Path: start}, stop{Site: n}, then)
}

// FromHosts returns some packets without those that come in by a link or the tunnel, unless they are named by their port. Those are judged from where they first entered.
func (n *Site) FromHosts(m fs.Match) fs.Match {
	ports := []fs.Set{fs.InPort.Domain()}
	for _, port := range append(n.sw.LinkPorts(), n.sw.Tunnel.Port) {
		if !port.IsZero() {
			ports = minus(ports, fs.Only(port))
		}
	}
	if m.Fields().Has(fs.InPort) || ports[0] == fs.InPort.Domain() {
		return m
	}
	return m.Intersect(where(fs.InPort, ports[0]))
}
