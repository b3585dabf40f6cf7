package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// pruneFacts rules facts out by the kinds of rule that the earlier tables hold. To
// prove that no packet shows a fact takes every path, so this saves the most.
func (q *inquiry) pruneFacts() {
	txn, own := q.table.Header, q.table.Siblings
	earlier, tested := q.chain.pipeline.Tables[:own[0].Index], ruleset.TestedBy(own)
	arriving := servedHere | reached
	for _, t := range slices.Backward(earlier) {
		switch seen := t.Written & tested; {
		case seen == 0:
		case txn.Expects(t.Txn):
			arriving |= lostToAfter
		default:
			arriving |= diverted | ledIn
		}
		if t.Written&fs.Registers != 0 && !txn.Expects(t.Txn) {
			arriving |= ledInByRegister
		}
		if q.mayEditAlike(t) {
			arriving |= servedEarlier
		}
		for _, kind := range t.EditKinds {
			tested |= kind.Read // a copy carries an earlier edit on
		}
	}
	if arriving&ledIn == 0 {
		arriving &^= ledInByRegister
	}
	q.ahead = make([]fact, len(earlier)+1)
	q.ahead[len(earlier)] = arriving
	for i, t := range slices.Backward(earlier) {
		q.ahead[i] = q.ahead[i+1]
		for _, class := range endingClasses {
			if t.Rules.Holds(class) {
				q.ahead[i] |= q.possible(&editedPath{}, t, class)
			}
		}
	}
}

// mayEditAlike reports whether t may hold a rule that goes on after the rule's own edits.
func (q *inquiry) mayEditAlike(t *ruleset.Table) bool {
	if q.rule.Class()&ruleset.AnyEdit == 0 {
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
	if same {
		f |= servedEarlier
	}
	if len(j.expected) > 0 {
		f |= lostToAfter
	}
	return f
}
