package conflict

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// survey rules facts out by the kinds of rule that the earlier tables hold. To
// prove that no packet shows a fact takes every path, so this saves the most.
func (q *inquiry) survey() {
	txn := q.table.txn
	earlier, tested := q.chain.tables[:txn.tables[0].at], testedBy(txn.tables)
	arriving := servedHere | reached
	for _, t := range slices.Backward(earlier) {
		switch seen := t.written & tested; {
		case seen == 0:
		case txn.expects(t.Txn):
			arriving |= lostToAfter
		default:
			arriving |= diverted | ledIn
		}
		if t.written&fs.Registers != 0 && !txn.expects(t.Txn) {
			arriving |= ledInByRegister
		}
		if q.mayEditAlike(t) {
			arriving |= servedEarlier
		}
		for _, kind := range t.editKinds {
			tested |= kind.read // a copy carries an earlier edit on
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
			if t.rules.Holds(class) {
				q.ahead[i] |= q.possible(&journey{}, t, class)
			}
		}
	}
}

// mayEditAlike reports whether t may hold a rule that goes on after the rule's own edits.
func (q *inquiry) mayEditAlike(t *Table) bool {
	if q.rule.class()&anyEdit == 0 {
		return false
	}
	same, _ := t.does(q.rule.class(), q.rule.Actions)
	return same
}

var endingClasses = [...]fs.Class{expiringEdits, drops, overridingDrops, forwards, overridingForwards}

// possible returns the facts that a packet can show by ending at a rule of some class in t.
func (q *inquiry) possible(j *journey, t *Table, class fs.Class) (f fact) {
	same, others := t.does(class, q.rule.Actions)
	switch {
	case j.servedBy != nil:
		f = servedEarlier
	case !others && !mayBeOwn(q.rule.Actions):
	case class&(overridingDrops|overridingForwards) != 0 || q.rule.fallback || q.rule.Actions.IsPass():
		f = ceded
	case class == forwards:
		f = dropped | rewritten | taken
	case class == expiringEdits:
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
