package conflict

import (
	"github.com/flowpact/flowpact/internal/conflict/walk"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// A proof is the answer to a question about the whole chain.
type proof struct {
	packet    fs.Witness // empty if there is no such packet
	by        []*Entry
	undecided bool
}

// A question looks in a chain for an entering packet within s and outside avoid.
// It leaves the packet in the walker and returns its path.
type question func(c *Chain, s scope, avoid fs.Match) (walk.Path, bool)

// reprove brings a proof up to date with a change within s.
func (a *admission) reprove(was proof, s scope, ask question) (now proof) {
	if was.packet != "" && !stale(was.packet, s) {
		return was
	}
	if was.packet != "" || was.undecided {
		s = nil
	}
	now.undecided = !a.decide(func() {
		if p, ok := ask(a.next, s, nil); ok {
			now.packet = a.Packet.Pack()
			for step := p.Steps; step != nil; step = step.Prev {
				now.by = append(now.by, step.Rule)
			}
		}
	})
	return now
}

// changedRegion returns the region as a scope, and whether any packet is in it.
func (a *admission) changedRegion() (scope, bool) {
	region := a.next.region
	if len(region) == 1 && region[0] == nil {
		return nil, true
	}
	return region, len(region) > 0
}

func (a *admission) worsensRegion(now, before question) bool {
	s, changed := a.changedRegion()
	return changed && a.worsens(s, now, before)
}

// worsens reports whether a packet within s goes wrong now and did not before,
// and leaves it in the walker.
func (a *admission) worsens(s scope, now, before question) (worse bool) {
	a.decide(func() {
		var known fs.Match // went wrong before
		for !a.Exhausted() {
			if _, ok := now(a.next, s, known); !ok {
				return
			}
			packet := a.Packet
			a.Thorough = true
			p, ok := before(a.old, scope{packet.Box()}, nil)
			if a.Thorough = false; !ok {
				a.Packet, worse = packet, !a.Exhausted()
				return
			}
			known = append(known, a.Cell(p, &packet))
			a.Spend(len(known))
		}
	})
	return worse
}
