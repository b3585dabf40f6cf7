package conflict

import (
	"iter"

	"github.com/google/btree"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"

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

	stage    stageVerdict
	pins     int32 // how many promoted rules leave their packets to this one
	unplaced bool  // the search for its parent gave up

	// Filled in where a transaction has several stages.
	cutOff     bool       // the earlier stages let no packet reach it
	arrival    fs.Witness // one that they do
	cutBy      *Entry     // of a logical flow that no packet reaches: one in an earlier table that keeps them from it
	feeders    []*Entry   // the rules that it was merged into
	mergedWith *Entry     // the later rule that was merged into it

	chain chainVerdict
}

// A Table is one stage of one transaction, with the verdict on each of its rules.
type Table struct {
	*ruleset.Table
	txn     *transaction
	records *btree.BTreeG[*record]
}

func newTable(txn *transaction, place Place) *Table {
	return &Table{ruleset.NewTable(place), txn, cow.New(func(a, b *record) bool { return a.Compare(b.Position) < 0 })}
}

func (t *Table) policy() ruleset.Policy {
	switch {
	case t.Stage == lang.ZoneStage || t.Stage == lang.OutputStage:
		return ruleset.Keep
	case t.IsInner():
		return ruleset.Strict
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
	for _, rec := range recs {
		signal.Check()
		t.records.ReplaceOrInsert(rec)
	}
	t.Insert(signal, entriesOf(recs))
}

func (t *Table) delete(rec *record) {
	t.records.Delete(rec)
	t.Delete(rec.Entry)
}
