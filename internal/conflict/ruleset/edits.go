package ruleset

import (
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// Rewrites returns the headers that an outcome of e gives a constant to, and so may make into what a drop forbids.
// A deny of a source is about who sends, and SNAT makes nobody else the sender.
func (e *Entry) Rewrites(outcome fs.Edits) fs.Fields {
	if c := e.Actions.Choice; c != nil && c.Kind == lang.SNAT {
		return 0
	}
	return (Assigned(outcome) | e.Hop(outcome).Written()) & HeaderFields
}

// Hop returns the edit that puts a backend in the place of the destination, if an outcome of e has chosen it as the next hop.
func (e *Entry) Hop(outcome fs.Edits) fs.Edits {
	if c := e.Actions.Choice; c == nil || c.Kind != lang.Select {
		return nil
	}
	var made fs.Packet
	switch outcome.Apply(&made); {
	case made[fs.Flags].Lo&lang.FlagNextHop == 0:
		return nil
	case outcome.Written().Has(fs.Reg0 + 4):
		return fs.Edits{fs.SetTo(fs.IP6Dst, NextHop(&made))}
	}
	return fs.Edits{fs.SetTo(fs.IP4Dst, made[fs.Reg0+7])}
}

// NextHop reads registers 4 to 7, of which IPv4 uses the last.
func NextHop(p *fs.Packet) fs.Value {
	return fs.Value{Hi: p[fs.Reg0+4].Lo<<32 | p[fs.Reg0+5].Lo, Lo: p[fs.Reg0+6].Lo<<32 | p[fs.Reg0+7].Lo}
}

// Loop is the port by which a packet enters the chain again.
var Loop = fs.PortValue(lang.Loop)

// Assigned returns the fields that edits give a constant to.
func Assigned(made fs.Edits) (fields fs.Fields) {
	for _, e := range made {
		if e.Op == fs.Assign {
			fields = fields.With(e.Dst.Field)
		}
	}
	return fields
}

// An EditKind is the fields that some rule writes, sets outright, and copies from.
type EditKind struct{ Written, Fixed, Read fs.Fields }

// KindOf sums up the edits of some actions.
func KindOf(a *lang.Actions) EditKind {
	kind := EditKind{Written: a.Written, Fixed: a.Written, Read: a.Edits.Read()}
	for _, outcome := range a.Outcomes {
		var fixed fs.Fields
		for _, e := range outcome {
			if fixed &^= 1 << e.Dst.Field; e.Op == fs.Assign && e.To.Mask == e.Dst.Mask() {
				fixed = fixed.With(e.Dst.Field)
			}
		}
		kind.Fixed &= fixed
	}
	return kind
}

// Images yields boxes that hold what e makes of its packets, if a later rule or
// an earlier drop could care. A packet with a backend as its next hop also counts as addressed to that.
func (e *Entry) Images(yield func(fs.Box) bool) {
	if a := e.Actions; a.Written == 0 || a.End == lang.Drop || e.Ends() && a.Written&HeaderFields == 0 {
		return
	}
	for _, outcome := range e.Actions.Outcomes {
		for _, b := range e.Match {
			image, hop := outcome.Image(b), e.Hop(outcome)
			if !yield(image) || hop != nil && !yield(hop.Image(image)) {
				return
			}
		}
	}
}
