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
	// Ports holds those that they have come in and left by.
	Ports []fs.Value
}

// A Fault is a packet with which a pact is broken.
type Fault struct {
	wording.Broken
	// Packet is the first of the connection, and Enters names the switch at which it comes in.
	Packet fs.Packet
	Enters string
}

// IsError reports whether the fault rejects a change. Blocking something is never refused, and neither is a chain that is not yet whole.
func (f *Fault) IsError() bool {
	switch f.How {
	case wording.Blocked, wording.Undelivered, wording.Unresolved, wording.Untried:
		return false
	case wording.Untranslated:
		return !f.By.Rule.Override
	}
	return true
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

// isOpaque reports whether a path goes where its reply cannot be told: through the translation of a logical datapath, or into a tunnel to an unknown peer.
func isOpaque(path trace.Path) bool {
	return path.Opaque || path.End == string(lang.Output) && !path.Last[fs.TunDst].IsZero() && path.Last[fs.TunDst] != path.At.Tunnel.Address
}
