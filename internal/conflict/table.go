package conflict

import (
	"iter"
	"slices"

	"github.com/google/btree"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/cow"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// A record is what one version of a chain knows about an entry.
type record struct {
	*Entry
	rule    *Rule
	version *version // only that version's admission may write to it

	unplaced bool // the search for its parent gave up
	stage    stageVerdict
	pins     int32 // how many promoted rules leave their packets to this one

	// Filled in where a transaction has several stages.
	arrival    fs.Witness // a packet that the earlier stages let reach it
	cutOff     bool       // there is none
	feeders    []*Entry   // the rules that it was merged into
	mergedWith *Entry     // the later rule that was merged into it

	chain chainVerdict
}

// A Table is one stage of one transaction.
type Table struct {
	*Place
	txn *transaction
	at  int // its index in the chain

	records *btree.BTreeG[*record]
	rules   fs.Index[*Entry]
	results fs.Index[*Entry] // by the images of the rules that edit

	actions *btree.BTreeG[actionCount]
	// These count the rules that choose, and those that the engine cannot follow all the way.
	choices, strays int
	// exposed counts the rules that are not both quiet and fallbacks.
	exposed int
	// These summaries only grow. They save work, and never decide an answer.
	tested    fs.Fields // all that the table's behaviour depends on
	written   fs.Fields // by rules that go on
	edited    fs.Fields // by any rule
	rewritten fs.Fields // header fields that any rule gives a constant to
	editKinds []editKind
	reordered bool // by a promotion
}

// An actionCount is how many rules of a class have the actions with one digest.
type actionCount struct {
	class  fs.Class
	digest uint64
	rules  int
	// example has those actions. It may have left the table.
	example *Entry
}

func (a actionCount) less(b actionCount) bool {
	return a.class < b.class || a.class == b.class && a.digest < b.digest
}

func (t *Table) countActions(e *Entry, by int) {
	a := e.Actions
	// Like a choice, a look-up may give what the engine has not tried.
	if a.Choice != nil || a.Script.Has(lang.OpLookUp) {
		t.choices += by
	}
	if a.Strays {
		t.strays += by
	}
	if !e.quiet || !e.fallback {
		t.exposed += by
	}
	count := actionCount{class: e.class(), digest: e.Actions.Digest(), example: e}
	was, _ := t.actions.Get(count)
	if count.rules = was.rules + by; count.rules > 0 {
		t.actions.ReplaceOrInsert(count)
	} else {
		t.actions.Delete(count)
	}
}

// does reports whether the rules of one class include some that may have the
// actions a, and some that have others.
func (t *Table) does(class fs.Class, a *lang.Actions) (same, others bool) {
	t.actions.AscendGreaterOrEqual(actionCount{class: class}, func(c actionCount) bool {
		others = c.class == class && c.digest != a.Digest()
		return c.class == class && !others
	})
	return t.actions.Has(actionCount{class: class, digest: a.Digest()}), others
}

// unlike returns the classes that may hold a rule with other actions than e's.
func (t *Table) unlike(e *Entry) fs.Class {
	if _, others := t.does(e.class(), e.Actions); others {
		return fs.AnyClass
	}
	return fs.AnyClass &^ e.class()
}

// An editKind is the fields that some rule writes, sets outright, and copies from.
type editKind struct{ written, fixed, read fs.Fields }

func kindOf(a *lang.Actions) editKind {
	kind := editKind{written: a.Written, fixed: a.Written, read: a.Edits.Read()}
	for _, outcome := range a.Outcomes {
		var fixed fs.Fields
		for _, e := range outcome {
			if fixed &^= 1 << e.Dst.Field; e.Op == fs.Assign && e.To.Mask == e.Dst.Mask() {
				fixed = fixed.With(e.Dst.Field)
			}
		}
		kind.fixed &= fixed
	}
	return kind
}

func newTable(txn *transaction, place Place) *Table {
	return &Table{
		Place: &place, txn: txn,
		records: cow.New(func(a, b *record) bool { return a.Compare(b.Position) < 0 }),
		actions: cow.New(actionCount.less),
	}
}

func (t *Table) policy() Policy {
	switch {
	case t.Stage == lang.ZoneStage || t.Stage == lang.OutputStage:
		return Keep
	case t.IsInner():
		return strict
	}
	return t.txn.Shadowed
}

// recordAt returns the record at a position, or nil.
func (t *Table) recordAt(p Position) *record {
	rec, _ := t.records.Get(&record{Entry: &Entry{Position: p}})
	return rec
}

// record returns e's record, or nil if e is not in this version of the table.
func (t *Table) record(e *Entry) *record {
	if t == nil {
		return nil
	}
	if rec, ok := t.records.Get(&record{Entry: e}); ok && rec.Entry == e {
		return rec
	}
	return nil
}

func (t *Table) all() iter.Seq[*record] { return cow.All(t.records) }

func (t *Table) insert(signal halt.Signal, recs []*record) {
	rules := make([]fs.Entry[*Entry], 0, len(recs))
	var results []fs.Entry[*Entry]
	for _, rec := range recs {
		signal.Check()
		e := rec.Entry
		t.records.ReplaceOrInsert(rec)
		for _, b := range e.Match {
			rules = append(rules, fs.Entry[*Entry]{Box: b, Item: e, Class: e.class(), Rank: e.rank()})
		}
		for b := range e.images {
			results = append(results, fs.Entry[*Entry]{Box: b, Item: e, Class: e.class()})
		}
		t.summarise(e)
	}
	t.rules, t.results = t.rules.Insert(rules), t.results.Insert(results)
}

// upTo returns a rank that no rule before e, if there is an e, is above.
func (t *Table) upTo(e *Entry) uint32 {
	if e == nil || t.reordered {
		return fs.AnyRank
	}
	return e.rank()
}

func (t *Table) summarise(e *Entry) {
	a := e.Actions
	t.tested |= e.Match.Fields() | a.Edits.Read()
	t.edited |= a.Written
	t.countActions(e, +1)
	for _, outcome := range a.Outcomes {
		t.rewritten |= assigned(outcome) & headerFields
	}
	if a.Expired != nil {
		t.tested = t.tested.With(fs.IPTTL)
	}
	switch a.End {
	case lang.Output:
		t.tested |= (1<<fs.OutPort)&^a.Written | 1<<fs.Flags
	case lang.Flood:
		t.tested = t.tested.With(fs.Flags)
	}
	if e.class()&anyEdit != 0 {
		t.written |= a.Written
		if kind := kindOf(a); !slices.Contains(t.editKinds, kind) {
			t.editKinds = append(slices.Clip(t.editKinds), kind)
		}
	}
}

func (t *Table) delete(rec *record) {
	e := rec.Entry
	t.records.Delete(rec)
	for _, b := range e.Match {
		t.rules = t.rules.Delete(b, e)
	}
	for b := range e.images {
		t.results = t.results.Delete(b, e)
	}
	t.countActions(e, -1)
}

// first returns the rule that takes p, or nil.
func (t *Table) first(p *fs.Packet) (hit *Entry) {
	maxRank := t.upTo(nil)
	t.rules.HoldingUpTo(p, fs.AnyClass, &maxRank, func(e *fs.Entry[*Entry]) bool {
		if hit == nil || e.Item.Before(hit) {
			hit, maxRank = e.Item, t.upTo(e.Item)
		}
		return true
	})
	return hit
}

// Overlapping yields the rules that overlap m, perhaps more than once each.
func (t *Table) Overlapping(m fs.Match) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for _, b := range m {
			if !t.rules.Overlapping(b, fs.AnyClass, func(e *fs.Entry[*Entry]) bool { return yield(e.Item) }) {
				return
			}
		}
	}
}

// distinct returns entries in final order, once each.
func distinct(entries []*Entry) []*Entry {
	slices.SortFunc(entries, (*Entry).Order)
	return slices.Compact(entries)
}
