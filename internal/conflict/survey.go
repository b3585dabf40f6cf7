package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// An outlook is what an inquiry knows of a table before it gets there.
type outlook struct {
	// ahead holds the facts that can still come about from this table on.
	ahead fact
	// live holds the fields that matter beyond it. idle says that the table does nothing that matters.
	live fs.Fields
	idle bool
}

// survey glances at the rules that the entering packets of a box may meet, and so rules out facts, fields
// and whole tables. To prove that no packet shows a fact takes every path, so this saves the most.
// given holds the facts that edits before the chain make possible.
func (q *inquiry) survey(origin fs.Box, given fact) {
	own := q.table.Siblings
	earlier := q.chain.pipeline.Tables[:own[0].Index]
	if q.Thorough {
		origin = nil
	}
	boxes, glances := make([]fs.Box, 0, len(earlier)), map[int]ruleset.Glance{}
	walk.Spread(earlier, origin, false, func(_ *ruleset.Table, b fs.Box) { boxes = append(boxes, b) })
	glance := func(i int) ruleset.Glance {
		g, known := glances[i]
		if origin == nil {
			return earlier[i].Glance(nil, nil)
		} else if !known {
			if g = earlier[i].Glance(boxes[i], nil); g.Classes != 0 {
				glances[i] = g
			}
		}
		return g
	}
	live := q.deciding
	arriving := given | q.arriving(earlier, live, glance)
	if arriving&diverted != 0 {
		live = ruleset.SensitiveOf(own) // It matters what else the packets may hit.
	}
	q.outlook = slices.Grow(q.outlook[:0], len(earlier)+1)[:len(earlier)+1]
	q.outlook[len(earlier)] = outlook{ahead: arriving}
	for i, t := range slices.Backward(earlier) {
		o := &q.outlook[i]
		*o = outlook{q.outlook[i+1].ahead, live, true}
		alike := q.mayEditAlike(t)
		copies := t.Jumps || t.Scripts > 0 && q.mayBeCopied()
		if !alike && !copies && t.Written&live == 0 && !t.Rules.Holds(ruleset.AnyStop) {
			continue
		}
		g := glance(i)
		if o.idle = !copies && g.Classes&ruleset.AnyStop == 0 && g.Written&live == 0 && (!alike || g.Written == 0); !o.idle {
			live |= g.Sensitive
		}
		if copies && q.mayBeCopied() {
			o.ahead |= copied
		}
		if t.Jumps {
			o.ahead |= fates | q.escapes(t.Header)
		}
		for _, class := range endingClasses {
			if g.Classes&class != 0 {
				o.ahead |= q.possible(&editedPath{}, t, class)
			}
		}
	}
}

// anyFacts returns those that a rule of this table with these actions may have, whatever it matches.
func (q *inquiry) anyFacts() fact {
	q.deciding = ruleset.SensitiveOf(q.table.Siblings)
	q.survey(nil, 0)
	return q.outlook[0].ahead
}

// arriving returns the facts that packets can show once they have crossed the earlier tables. seen holds the fields that decide whether they hit the rule.
func (q *inquiry) arriving(earlier []*ruleset.Table, seen fs.Fields, glance func(int) ruleset.Glance) fact {
	facts := servedHere | reached
	for i, t := range slices.Backward(earlier) {
		if q.mayEditAlike(t) && glance(i).Written != 0 {
			facts |= servedEarlier
		}
		if t.Written&seen == 0 {
			continue
		}
		g := glance(i)
		switch edited := g.Written & seen; {
		case edited == 0:
			continue
		case q.table.Header.Expects(t.Txn):
			facts |= lostToAfter
		case edited&fs.Registers != 0:
			facts |= diverted | ledIn | ledInByRegister
		default:
			facts |= diverted | ledIn
		}
		seen |= g.Read // a copy carries an earlier edit on
	}
	return facts
}

// mayEditAlike reports whether t may hold a rule that goes on after the rule's own edits.
func (q *inquiry) mayEditAlike(t *ruleset.Table) bool {
	if q.rule.Class()&ruleset.AnyEdit == 0 || t.Edited&q.rule.Actions.Written != q.rule.Actions.Written {
		return false
	}
	same, _ := t.HasActions(q.rule.Class(), q.rule.Actions)
	return same
}

var endingClasses = [...]fs.Class{ruleset.ExpiringEdits, ruleset.Drops, ruleset.OverridingDrops, ruleset.Forwards, ruleset.OverridingForwards}

// possible returns the facts that a packet can show by ending at a rule of some class in t.
func (q *inquiry) possible(j *editedPath, t *ruleset.Table, class fs.Class) (f fact) {
	same, others := t.HasActions(class, q.rule.Actions)
	switch {
	case j.servedBy != nil:
		f = servedEarlier
	case !others && !mayBeOwn(q.rule.Actions):
	case class&(ruleset.OverridingDrops|ruleset.OverridingForwards) != 0 || q.rule.Fallback || q.rule.Actions.IsPass():
		f = ceded
	case class == ruleset.Forwards:
		f = dropped | rewritten | taken
	case class == ruleset.ExpiringEdits:
		f = dropped | ceded
	default:
		f = dropped
	}
	if class == ruleset.OverridingForwards {
		f |= q.escapes(t.Header)
	}
	if same {
		f |= servedEarlier
	}
	if len(j.expected) > 0 {
		f |= lostToAfter
	}
	return f
}
