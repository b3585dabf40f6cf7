package compile

import (
	"slices"

	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// Where the switch recirculates a packet for its hash, it gives up the actions that would have followed, even
// those outside a clone. Only the end of a bucket stops that. So ahead of a stage that hashes, copies are made by a group.

func (p *Program) hashesAfter(s *stage) bool {
	return slices.ContainsFunc(p.stages, func(later *stage) bool {
		return later.number > s.number && !later.IsInner() && later.needs()&needGroup != 0
	})
}

// copyingStep returns the step of a rule whose copies need its group, or nil.
func (enc *encoder) copyingStep(sl *slot) *lang.Step {
	script := sl.Does.Script
	if len(script) == 0 || script[len(script)-1].Op != lang.OpEach || hashing(sl.Does) != nil || !enc.program.hashesAfter(enc.stage) {
		return nil
	}
	if step := &script[len(script)-1]; step.Copies[0].Written()&transportFields == 0 { // A bucket does not know the protocol.
		return step
	}
	return nil
}

func (enc *encoder) copyingGroup(sl *slot) *wire.Group {
	step := enc.copyingStep(sl)
	if step == nil {
		return nil
	}
	g := &wire.Group{ID: sl.serial, All: true}
	for _, edits := range step.Copies {
		g.Buckets = append(g.Buckets, wire.Bucket{Actions: enc.edits(edits, protocol{}) + wire.Resubmit(enc.number+1)})
	}
	return g
}
