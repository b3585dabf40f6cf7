package conflict

import (
	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// Resume is [Chain.Admit] for a change that has been judged once, on a chain that
// others have changed since. ahead is what came of it then, and catchUp must turn
// that into what the change makes of c. The search then costs only what theirs did,
// since a chain does not depend on the order of its changes. The verdict is on the
// step from c.
func (c *Chain) Resume(change Change, ahead *Chain, catchUp Change) (*Chain, Verdict) {
	next := ahead.Until(c.halt).settle(catchUp).next
	next.base, next.region, next.changed = c.version, fs.Everything(), nil
	// The deltas below cannot tell what the change adds: each rule of the others is there twice, as two entries.
	direct := newAdmission(c, c.fork())
	direct.take(direct.settleEgress(change))
	a := newAdmission(c, next)
	a.egress, a.egressChange = direct.egress, direct.egressChange
	next.egress, next.egressChanged = direct.next.egress, direct.next.egressChanged
	a.budget, a.adds, a.redeclared = newBudget(next.size()), direct.adds, true
	for _, txn := range next.txns {
		compareExpectations(c.transaction(txn.Name), txn)
		for _, t := range txn.allTables() {
			a.compareTables(c.byPlace[*t.Place], t)
		}
	}
	for _, t := range c.tablesWith(nil) {
		if next.byPlace[*t.Place] == nil {
			a.compareTables(t, newTable(t.txn, *t.Place))
		}
	}
	for _, d := range a.deltas {
		d.pair()
		a.noteChanged(d)
	}
	a.noteTouched()
	return next, a.verdict(change)
}

// compareExpectations tells each of txn's what had its id in was, which may be nil.
func compareExpectations(was, txn *transaction) {
	live := map[string]judged{}
	if was != nil {
		for _, x := range was.expectations {
			live[x.ID] = x.judged
		}
	}
	for i := range txn.expectations {
		x := &txn.expectations[i]
		x.before = live[x.ID]
		x.fresh = x.before.Expectation == nil || !x.before.same(x.Expectation)
	}
}

// compareTables makes the delta between two versions of a table. was may be nil.
func (a *admission) compareTables(was, t *Table) {
	if t.Undo {
		return
	}
	d := &delta{table: t, replaces: map[*Entry]*record{}}
	a.deltas, a.deltaOf[t] = append(a.deltas, d), d
	for rec := range t.all() {
		a.Halt.Check()
		if old := was.record(rec.Entry); old == nil {
			d.added = append(d.added, rec)
		} else if old != rec || rec.hasError(t.policy()) {
			a.rejudged = append(a.rejudged, rec.Entry)
		}
	}
	if was != nil {
		for rec := range was.all() {
			if t.record(rec.Entry) == nil {
				d.removed = append(d.removed, rec)
			}
		}
	}
}
