package pact

import (
	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// An Outcome is the judgement of one pact.
type Outcome struct {
	// Fault is nil if the pact holds, or if nothing shows that it does not.
	Fault *Fault
	// Traced holds the entering packets that the judgement rests on.
	Traced []fs.Witness
}

// A Fault is a packet with which a pact is broken.
type Fault struct {
	wording.Broken
	Packet fs.Packet
}

// IsError reports whether the fault rejects a change. Blocking something is never refused, and neither is a chain that is not yet whole.
func (f *Fault) IsError() bool {
	switch f.How {
	case wording.Blocked, wording.Undelivered, wording.Unresolved:
		return false
	case wording.Untranslated:
		return !f.By.Rule.Override
	}
	return true
}

func (n *Network) outcome(fault *Fault) Outcome {
	traced := n.traced
	n.traced = nil
	return Outcome{fault, traced}
}

// dropped says how a path's packet was lost, if it was.
func dropped(path trace.Path) (how wording.Fault, by ruleset.Ref, lost bool) {
	by = lastRule(path, true)
	switch {
	case by.Rule != nil && by.Rule.Actions.End == lang.Drop && (by.Rule.Override || !by.Rule.Quiet):
		return wording.Blocked, by, true
	case by.Rule != nil && by.Rule.Actions.End == lang.Drop:
		return wording.Unrouted, by, true
	}
	return wording.Undelivered, ruleset.Ref{}, path.End == string(lang.Drop)
}

// isOpaque reports whether a path goes where a connection is not followed: into a logical datapath, round the loop or into a tunnel.
func isOpaque(path trace.Path, entered *fs.Packet) bool {
	for _, hop := range path.Hops {
		if hop.Datapath != "" || hop.Rule != nil && hop.Rule.Actions.End == lang.Branch {
			return true
		}
	}
	return path.Last[fs.InPort] != entered[fs.InPort] || !path.Last[fs.TunDst].IsZero()
}
