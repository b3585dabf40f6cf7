package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/pact"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/memory"
)

// A Verdict is the verdict on a change.
type Verdict struct {
	Accepted bool
	// Findings are those of the transactions that were put, and those that are
	// new elsewhere. Errors come first.
	Findings []Finding
}

// Admit judges a change. It returns the chain with the change made even if the
// verdict rejects it, which is how stored state is loaded whatever it holds.
func (c *Chain) Admit(change Change) (*Chain, Verdict) {
	a := c.settle(change)
	return a.next, a.verdict(change)
}

// settle makes the chain that follows from a change, with the facts about its rules.
func (c *Chain) settle(change Change) *admission {
	a := newAdmission(c, c.fork())
	a.take(a.settleEgress(change))
	a.applyDeltas()
	a.budget = newBudget(a.next.size())

	for _, d := range a.deltas {
		if !d.table.Undo && d.table.records.Len() > 0 {
			a.promote(d)
			a.judgeStage(d)
		}
	}
	all := a.deltas
	a.deltas = slices.DeleteFunc(slices.Clone(all), func(d *delta) bool { return d.table.IsInner() })
	a.rewired = slices.ContainsFunc(all, func(d *delta) bool {
		return d.table.Stage != lang.ZoneStage && d.table.IsInner() && len(d.added)+len(d.removed) > 0
	})
	for _, txn := range a.next.txns {
		a.judgeStages(txn)
		a.judgeDatapaths(txn, all)
	}
	a.judgeChain()
	a.redeclared = !a.next.isEgress() && a.declaresOtherwise(true)
	a.judgeExpectations()
	a.judgeEvasions()
	a.judgeTranslations()
	a.judgePacts()
	a.deltas = all
	a.noteTouched()
	return a
}

// take turns a change into deltas.
func (a *admission) take(change Change) {
	for _, name := range change.Delete {
		if !slices.ContainsFunc(change.Put, func(t *Transaction) bool { return t.Name == name }) {
			a.remove(name)
		}
	}
	for _, txn := range change.Put {
		a.put(txn)
	}
	for _, e := range change.Edits {
		a.edit(e)
	}
	a.adds = a.adds || slices.ContainsFunc(a.deltas, func(d *delta) bool { return len(d.added) > 0 })
}

func newAdmission(old, next *Chain) *admission {
	return &admission{old: old, next: next, walker: old.walker(0), deltaOf: map[*Table]*delta{}, restaged: map[*transaction]bool{}, possible: map[ruleKind]fact{}, sites: map[*Chain]*pact.Site{}}
}

// An admission is the work of making one chain from another.
type admission struct {
	old, next *Chain
	walker
	budget
	bounds Bounds
	// egress is the work on the second half, and egressChange its part of the change. It is nil if that is empty.
	egress       *admission
	egressChange Change

	gone    []*transaction
	deltas  []*delta
	deltaOf map[*Table]*delta
	// rejudged lists the entries that stay, and whose records have been written to.
	rejudged []*Entry
	possible map[ruleKind]fact
	sites    map[*Chain]*pact.Site
	// If the change is small, origins is the region in smaller boxes, and beforeChoices its part that meets a changed rule on the way to a choice.
	origins, beforeChoices fs.Match
	// revisited lists those with an error that the change may have made worse.
	revisited []*Entry

	adds       bool                  // it is not a pure removal
	reordered  bool                  // a transaction's priority or "after" has changed, or whether it strays
	rewired    bool                  // a logical datapath has changed
	redeclared bool                  // a transaction declares other pacts
	restaged   map[*transaction]bool // has gained or lost a table
}

// The work that a change may take, in probes. One rule gets a share that grows
// with the chain, since it may have to look at every other; once hard rules have
// drained the pool, the rest get what an ordinary rule needs many times over.
const (
	ruleWork, ruleWorkPerRule = 200_000, 16
	poolWork, poolWorkPerRule = 1_500_000, 400
	leastWork                 = 500
)

type budget struct{ perRule, pool int }

func newBudget(rules int) budget {
	return budget{ruleWork + ruleWorkPerRule*rules, poolWork + poolWorkPerRule*rules}
}

// decide runs one question, and reports whether it was answered within its budget.
func (a *admission) decide(question func()) bool {
	allowed := max(min(a.perRule, a.pool), leastWork)
	a.Budget = allowed
	a.Halt.Check()
	question()
	a.pool -= allowed - a.Budget
	return !a.Exhausted()
}

func (a *admission) remove(name string) {
	txn := a.next.transaction(name)
	if txn == nil {
		return
	}
	for _, t := range txn.allTables() {
		d := a.delta(txn, t.Stage, t.Undo)
		d.removed = slices.Collect(t.all())
		*t = *newTable(txn, *t.Place)
	}
	a.next.txns = slices.DeleteFunc(a.next.txns, func(t *transaction) bool { return t == txn })
	a.gone = append(a.gone, txn)
}

func (a *admission) applyDeltas() {
	for _, d := range slices.Clone(a.deltas) {
		if txn := d.table.txn; !slices.Contains(a.gone, txn) {
			a.followWithUndo(d)
			for _, rec := range d.removed {
				txn.unlist(rec)
			}
		}
	}
	for _, d := range a.deltas {
		a.Halt.Take(memoryOf(d.added) - memoryOf(d.removed))
	}
	for _, d := range a.deltas {
		t := d.table
		if !slices.Contains(a.gone, t.txn) {
			for _, rec := range d.removed {
				a.Halt.Check()
				t.delete(rec)
			}
			t.insert(a.Halt, d.added)
		}
		if was := a.old.byPlace[*t.Place]; (was == nil) != (t.records.Len() == 0) && !t.IsInner() {
			a.restaged[t.txn] = true
		}
		if !t.Undo {
			d.pair()
			a.noteChanged(d)
			for _, rec := range d.added {
				a.Halt.Check()
				t.txn.list(rec)
			}
		}
	}
	a.next.arrange()
	for _, txn := range slices.Concat(a.next.txns, a.gone) {
		if was := a.old.transaction(txn.Name); txn.strays() != was.strays() || txn.jumps() != was.jumps() {
			a.reordered = true
		}
	}
}

// memoryOf returns the memory that some rules take in a chain.
func memoryOf(recs []*record) (bytes int) {
	for _, rec := range recs {
		bytes += memory.Entry + len(rec.Match)*memory.Indexed
	}
	return bytes
}

// writable returns e's record in the new chain, ready to be changed, or nil if e has left.
func (a *admission) writable(e *Entry) *record {
	t := a.next.byPlace[*e.Place]
	rec := t.record(e)
	if rec == nil || rec.version == a.next.version {
		return rec
	}
	own := *rec
	own.version = a.next.version
	t.records.ReplaceOrInsert(&own)
	a.rejudged = append(a.rejudged, e)
	return &own
}

// writableAll returns every record of t, ready to be changed.
func (a *admission) writableAll(t *Table) []*record {
	recs := slices.Collect(t.all())
	for i, rec := range recs {
		if rec.version != a.next.version {
			recs[i] = a.writable(rec.Entry)
		}
	}
	return recs
}

// pairs yields each rule that d adds, replaces or removes.
func (d *delta) pairs(yield func(old, now *record) bool) {
	replaced := make(map[*record]bool, len(d.replaces))
	for _, rec := range d.added {
		old := d.replaces[rec.Entry]
		if old != nil {
			replaced[old] = true
		}
		if !yield(old, rec) {
			return
		}
	}
	for _, rec := range d.removed {
		if !replaced[rec] && !yield(rec, nil) {
			return
		}
	}
}

func (a *admission) noteChanged(d *delta) {
	was := a.old.transaction(d.table.Txn)
	a.next.changed = slices.Grow(a.next.changed, max(len(d.added), len(d.removed)))
	for old, now := range d.pairs {
		var change RuleChange
		if old != nil {
			change.Old = Ref{Txn: was.Header, Rule: old.rule}
		}
		if now != nil {
			change.New = Ref{Txn: d.table.txn.Header, Rule: now.rule}
		}
		a.next.changed = append(a.next.changed, change)
	}
}

func (a *admission) noteTouched() {
	touched := make([]Touch, 0, len(a.next.changed)+len(a.rejudged))
	for _, d := range a.deltas {
		if d.table.Undo {
			continue
		}
		for old, now := range d.pairs {
			var touch Touch
			if old != nil {
				touch.Old = old.Entry
			}
			if now != nil {
				touch.New = now.Entry
			}
			touched = append(touched, touch)
		}
	}
	for _, e := range a.rejudged {
		touched = append(touched, Touch{e, e})
	}
	a.next.touched = touched
}
