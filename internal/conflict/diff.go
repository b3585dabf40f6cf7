package conflict

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/support/cow"
)

// A delta is what a change does to one table.
type delta struct {
	table   *Table
	removed []*record
	added   []*record
	// replaces pairs an added entry with the removed one that it is a new form of.
	replaces map[*Entry]*record
	// shifted lists the rules whose verdict inside the stage matters anew to other stages.
	shifted []*Entry
	// unobstructed, if set, tells of each rule of the table that no earlier one overlaps it.
	unobstructed []bool
}

func (a *admission) delta(txn *transaction, stage int, undo bool) *delta {
	t := txn.table(stage, undo)
	if t == nil {
		t = newTable(txn, Place{Txn: txn.Name, Stage: stage, Egress: a.next.isEgress(), Undo: undo})
		txn.add(t)
	}
	if a.deltaOf[t] == nil {
		a.deltaOf[t] = &delta{table: t, replaces: map[*Entry]*record{}}
		a.deltas = append(a.deltas, a.deltaOf[t])
	}
	return a.deltaOf[t]
}

// put turns a whole transaction into the least change to the live one.
func (a *admission) put(submitted *Transaction) {
	header := submitted.Header
	txn := a.next.transaction(header.Name)
	if txn == nil {
		txn = &transaction{Header: &header, byID: cow.New(func(a, b ruleKey) bool { return a.id < b.id })}
		a.next.txns = append(a.next.txns, txn)
	}
	was := txn.Header
	txn.Header = &header
	if !was.RunsLike(&header) {
		a.reordered, a.adds = true, true
	}
	a.putExpectations(txn, submitted.Expect)

	stages := map[int][]*Rule{}
	for _, t := range txn.allTables() {
		stages[t.Stage] = nil
	}
	for _, r := range submitted.Rules {
		stages[r.Stage] = append(stages[r.Stage], r)
	}
	for _, stage := range slices.Sorted(maps.Keys(stages)) {
		rules := stages[stage]
		byPriority := func(a, b *Rule) int { return cmp.Compare(b.Priority, a.Priority) }
		if !slices.IsSortedFunc(rules, byPriority) {
			slices.SortStableFunc(rules, byPriority)
		}
		d := a.delta(txn, stage, false)
		live := slices.Collect(d.table.all())
		kept := make([]*record, len(rules))
		if was.Shadowed == header.Shadowed {
			align(live, rules, kept)
		}
		a.relist(d, live, rules, kept)
	}
}

// align sets kept[i] to the live record that rules[i] leaves as it is, keeping
// as many as can stay in order. It goes by meaning, because an insertion
// changes every later id that is a position.
func align(live []*record, rules []*Rule, kept []*record) {
	for len(live) > 0 && len(rules) > 0 && live[0].Means(rules[0]) {
		kept[0] = live[0]
		live, rules, kept = live[1:], rules[1:], kept[1:]
	}
	for len(live) > 0 && len(rules) > 0 && live[len(live)-1].Means(rules[len(rules)-1]) {
		last := len(rules) - 1
		kept[last] = live[len(live)-1]
		live, rules = live[:len(live)-1], rules[:last]
	}
	if len(live) == 0 {
		return
	}
	unclaimed := make(map[uint64][]int, len(live))
	for i, rec := range live {
		unclaimed[rec.Digest] = append(unclaimed[rec.Digest], i)
	}

	// The longest run of rules whose old places rise, by patience sorting.
	type run struct {
		rule, live int
		prev       *run
	}
	var tails []*run
	for i, r := range rules {
		digest := r.Digest()
		same := unclaimed[digest]
		if len(same) == 0 || !live[same[0]].Means(r) {
			continue
		}
		unclaimed[digest] = same[1:]
		l := &run{rule: i, live: same[0]}
		n := sort.Search(len(tails), func(n int) bool { return tails[n].live > l.live })
		if n > 0 {
			l.prev = tails[n-1]
		}
		if n == len(tails) {
			tails = append(tails, nil)
		}
		tails[n] = l
	}
	if len(tails) > 0 {
		for l := tails[len(tails)-1]; l != nil; l = l.prev {
			kept[l.rule] = live[l.live]
		}
	}
}

// relist makes d turn the live records into rules, of which those with a kept
// record stay where they are.
func (a *admission) relist(d *delta, live []*record, rules []*Rule, kept []*record) {
	txn := d.table.txn
	var last Position
	for i := 0; i < len(rules); {
		if rules[i].Priority != last.Priority {
			last = Position{Priority: rules[i].Priority}
		}
		if kept[i] != nil {
			last, i = kept[i].Position, i+1
			continue
		}
		// Number a run of new rules. If the gap is too tight, the rules after it move too.
		end, step := i, uint64(0)
		for step == 0 {
			for end < len(rules) && kept[end] == nil && rules[end].Priority == last.Priority {
				end++
			}
			limit := uint64(math.MaxUint64)
			if end < len(rules) && rules[end].Priority == last.Priority {
				limit = kept[end].Seq
			}
			if step = spacing(last.Seq, limit, end-i); step == 0 {
				kept[end] = nil
			}
		}
		for ; i < end; i++ {
			a.Halt.Check()
			last.Seq += step
			d.added = append(d.added, a.newRecord(ruleset.NewEntry(d.table.Place, rules[i], last.Seq), rules[i]))
		}
	}

	for i, rec := range kept {
		for rec != nil && live[0] != rec {
			d.removed, live = append(d.removed, live[0]), live[1:]
		}
		if rec != nil {
			live = live[1:]
			a.rename(txn, d.table, rec, rules[i])
		}
	}
	d.removed = append(d.removed, live...)
}

// spacing returns the step at which n numbers fit between two others, or 0. A
// longer run must leave more room, so that renumbering stays rare.
func spacing(low, high uint64, n int) uint64 {
	if step := min((high-low)/uint64(n+1), ruleset.SeqStep); step >= uint64(n) || high == math.MaxUint64 {
		return step
	}
	return 0
}

// rename gives a kept rule the id, line and spelling that it has now.
func (a *admission) rename(txn *transaction, t *Table, rec *record, r *Rule) {
	was := rec.rule
	if was.ID == r.ID && was.Line == r.Line && was.MatchText == r.MatchText && was.ActionsText == r.ActionsText {
		return
	}
	renamed, fresh := *rec, *r
	fresh.Match, fresh.Actions = rec.Match, rec.Actions
	renamed.rule = &fresh
	t.records.ReplaceOrInsert(&renamed)
	if was.ID != r.ID {
		txn.unlist(rec)
		txn.list(&renamed)
	}
}

func (txn *transaction) list(rec *record) {
	txn.byID.ReplaceOrInsert(ruleKey{rec.rule.ID, rec.Place.Stage, rec.Position})
}

// unlist forgets rec's id, unless another rule has taken it over.
func (txn *transaction) unlist(rec *record) {
	mine := ruleKey{rec.rule.ID, rec.Place.Stage, rec.Position}
	if l, _ := txn.byID.Get(mine); l == mine {
		txn.byID.Delete(mine)
	}
}

// edit applies an Edit one rule at a time, in time that does not depend on the
// rules that stay.
func (a *admission) edit(e Edit) {
	txn := a.next.transaction(e.Txn)
	if txn == nil {
		return
	}
	remove := func(id string) {
		if t, rec := txn.find(id); rec != nil {
			a.withdraw(a.delta(txn, t.Stage, false), rec)
		}
	}
	for _, id := range e.Remove {
		remove(id)
	}
	for _, in := range e.Insert {
		a.Halt.Check()
		remove(in.Rule.ID)
		a.insert(a.delta(txn, in.Rule.Stage, false), in)
	}
}

// withdraw takes a record out of the listed order at once. The indexes follow later.
func (a *admission) withdraw(d *delta, rec *record) {
	d.table.records.Delete(rec)
	d.table.txn.unlist(rec)
	if i := slices.Index(d.added, rec); i >= 0 {
		d.added = slices.Delete(d.added, i, i+1)
	} else {
		d.removed = append(d.removed, rec)
	}
}

func (a *admission) insert(d *delta, in Insertion) {
	t, priority := d.table, in.Rule.Priority
	pivot := &record{Entry: &Entry{Position: Position{Priority: priority, Seq: math.MaxUint64}}}
	if other, before := t.txn.find(in.Before); other == t && before.Priority == priority {
		pivot = before
	}
	var low uint64
	t.records.DescendLessOrEqual(pivot, func(rec *record) bool {
		if rec != pivot && rec.Priority == priority {
			low = rec.Seq
		}
		return rec == pivot
	})
	rules, high := []*Rule{in.Rule}, uint64(math.MaxUint64)
	var moved []*record
	t.records.AscendGreaterOrEqual(pivot, func(rec *record) bool {
		if rec.Priority != priority {
			return false
		}
		if spacing(low, rec.Seq, len(rules)) > 0 {
			high = rec.Seq
			return false
		}
		rules, moved = append(rules, rec.rule), append(moved, rec)
		return true
	})
	for _, rec := range moved {
		a.withdraw(d, rec)
	}
	step := spacing(low, high, len(rules))
	for i, r := range rules {
		rec := a.newRecord(ruleset.NewEntry(t.Place, r, low+step*uint64(i+1)), r)
		t.records.ReplaceOrInsert(rec)
		t.txn.list(rec)
		d.added = append(d.added, rec)
	}
}

func (a *admission) newRecord(e *Entry, r *Rule) *record {
	return &record{Entry: e, rule: r, version: a.next.version}
}

// pair finds, for each added rule, the removed one that it replaces: one that
// means the same, or else one with its id. Flows stay put along that line.
func (d *delta) pair() {
	if len(d.added) == 0 || len(d.removed) == 0 {
		return
	}
	byDigest, byID := map[uint64][]*record{}, map[string]*record{}
	for _, rec := range d.removed {
		byDigest[rec.Digest], byID[rec.rule.ID] = append(byDigest[rec.Digest], rec), rec
	}
	for _, rec := range d.added {
		if same := byDigest[rec.Digest]; len(same) > 0 {
			d.replaces[rec.Entry], byDigest[rec.Digest] = same[0], same[1:]
			delete(byID, same[0].rule.ID)
		}
	}
	for _, rec := range d.added {
		if old := byID[rec.rule.ID]; old != nil && d.replaces[rec.Entry] == nil {
			d.replaces[rec.Entry] = old
		}
	}
}
