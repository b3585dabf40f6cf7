package pact

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// maxLoops is how often a packet is followed round the loop.
const maxLoops = 4

// anyField makes a walk follow every edit, since a reply is made from them.
const anyField = ^fs.Fields(0)

// entering returns the edits with which a packet that has left the chain comes in again by a port.
func entering(port fs.Value, state uint64) (edits fs.Edits) {
	for f := range (ruleset.PipelineFields | 1<<fs.CtMark).All() {
		edits = append(edits, fs.SetTo(f, fs.Value{}))
	}
	return append(edits, fs.SetTo(fs.InPort, port), fs.SetTo(fs.CtState, fs.V(state)))
}

// crossing follows packets through the first half. Only a reach that must hold is told of drops, and only one that must not is followed round the loop.
func (s *search) crossing(p walk.Path, view fs.Edits, loops int, then func(walk.Path, walk.Exit) bool) bool {
	s.unfollowed = s.unfollowed || s.w.Meets(p, s.sw.Tables, view, func(does *lang.Actions) bool { return does.Strays || does.Forks && s.reach.Never })
	outer := s.w.InPort
	defer func() { s.w.InPort = outer }()
	if view != nil {
		var entered fs.Packet
		view.Apply(&entered)
		s.w.InPort = entered[fs.InPort]
	}
	return s.w.Leaving(p, s.sw.Tables, view, anyField, !s.reach.Never, func(p walk.Path, e walk.Exit) bool {
		if !e.Forwarded {
			return !s.reach.Never && then(p, e)
		}
		if !s.w.Solve(p) {
			return s.w.Exhausted()
		}
		end := e.Rule.Actions.End
		looped := end == lang.Output && walk.Outport(e.AllEdits) == walk.Loop
		switch {
		case looped && s.reach.Never && loops < maxLoops:
			return s.crossing(p, e.AllEdits.Then(entering(walk.Loop, fs.CtTrk|fs.CtNew)), loops+1, then)
		case looped || end == lang.Branch || e.AllEdits.Written().Has(fs.TunDst) && !s.isAnswer(e):
			s.unfollowed = true
			return false
		}
		return then(p, e)
	})
}

// isAnswer reports whether a rule has turned a packet into the answer to it.
func (s *search) isAnswer(e walk.Exit) bool {
	edits := e.Rule.Actions.Edits
	return lang.SendsBack(edits) && edits.Written().Has(s.dst) && edits.Read().Has(s.src)
}

// leavingBy returns the entering packets that an exit may send to a port. A learning switch or a resolver knows where a host is, so it may send to any.
func (s *search) leavingBy(e walk.Exit, port fs.Value) fs.Match {
	cameByIt := where(fs.InPort, fs.Only(port))
	if !s.w.InPort.IsZero() {
		if cameByIt = nil; s.w.InPort == port {
			cameByIt = fs.Everything()
		}
	}
	switch end, out := e.Rule.Actions.End, walk.Outport(e.AllEdits); {
	case s.isAnswer(e):
	case end == lang.Output && out == port:
		return fs.Everything()
	case end == lang.Output && out == walk.InputPort:
		return cameByIt
	case end.Spreads():
		others := fs.Everything()
		for _, b := range cameByIt {
			others = nil
			fs.Box{}.Minus(b, func(rest fs.Box) bool { others = append(others, rest); return true })
		}
		return append(others, e.AllEdits.Preimage(loopback)...)
	case end == lang.Controller && e.Rule.Learns:
		return s.resolvedOn(e, port)
	}
	return nil
}

var loopback = lang.MustMatch("flags.loopback")

// resolvedOn returns the entering packets whose neighbour a resolver may find behind a port. A router's packets have the MAC of the segment that they are for.
func (s *search) resolvedOn(e walk.Exit, port fs.Value) fs.Match {
	elsewhere := []fs.Set{fs.EthSrc.Domain()}
	var packets fs.Match
	for _, segment := range s.segments {
		if elsewhere = minus(elsewhere, fs.Only(segment.MAC)); slices.Contains(segment.Ports, port) {
			packets = append(packets, where(fs.EthSrc, fs.Only(segment.MAC))...)
		}
	}
	for _, macs := range elsewhere {
		packets = append(packets, where(fs.EthSrc, macs)...)
	}
	return e.AllEdits.Preimage(packets)
}

// egress follows the packets of an exit through the second half, for one port.
func (s *search) egress(p walk.Path, e walk.Exit, port fs.Value, then func(p walk.Path, edits fs.Edits, leaves bool) bool) bool {
	view := e.AllEdits.Then(lang.EnterEgress(e.Rule.Actions.End == lang.Normal, false)).Then(fs.Edits{fs.SetTo(fs.OutPort, port)})
	return s.w.Leaving(p, s.sw.Egress, view, anyField, !s.reach.Never, func(p walk.Path, out walk.Exit) bool {
		return then(p, out.AllEdits, out.Forwarded || out.Onward)
	})
}
