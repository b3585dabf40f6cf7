package ruleset

import (
	"iter"
	"slices"

	"github.com/google/btree"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/cow"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// A Table is one stage of one transaction, indexed by what its rules match and do.
type Table struct {
	*Place
	// Header is its transaction's, and Siblings are all of that one's tables in the chain, this one too.
	Header   *Header
	Siblings []*Table
	// Inner has its transaction's tables below stage zero.
	Inner []*Table
	// Index is its position in the chain.
	Index int
	// Jumps says that a rule of its transaction goes on by another way than to the next table, so that its tables may run in any order.
	Jumps bool

	Rules   fs.Index[*Entry]
	Results fs.Index[*Entry] // by the images of the rules that edit

	Actions *btree.BTreeG[actionCount]
	// These count the rules that choose, those that do it by a hash, and those that send packets round the loop.
	Choices, Hashes, Loops int
	// These count the rules of [Entry.Scripted], of [lang.Actions.Strays] and of [lang.Actions.Jumps].
	Scripts, Strays, Jumpers int
	// Exposed counts the rules that are not both quiet and fallbacks.
	Exposed int
	// These summaries only grow. They save work, and never decide an answer.
	Tested    fs.Fields // all that the table's behaviour depends on
	Sensitive fs.Fields // those of them whose edits may alter it
	Written   fs.Fields // by rules that go on
	Edited    fs.Fields // by any rule
	Rewritten fs.Fields // see [Entry.Rewrites]
	EditKinds []EditKind
	Reordered bool // by a promotion

	sketching *sketching
}

// NewTable returns an empty table.
func NewTable(place Place) *Table {
	return &Table{Place: &place, Actions: cow.New(actionCount.less)}
}

// Clone returns a copy that may be changed.
func (t *Table) Clone() *Table {
	clone := *t
	clone.Actions = cow.Clone(t.Actions)
	return &clone
}

// Earlier returns the tables of t's transaction that come before it.
func (t *Table) Earlier() []*Table { return t.Siblings[:t.Index-t.Siblings[0].Index] }

// Insert adds entries to the indexes.
func (t *Table) Insert(signal halt.Signal, entries []*Entry) {
	rules := make([]fs.Entry[*Entry], 0, len(entries))
	var results []fs.Entry[*Entry]
	for _, e := range entries {
		signal.Check()
		for _, b := range e.Match {
			rules = append(rules, fs.Entry[*Entry]{Box: b, Item: e, Class: e.Class(), Rank: e.Rank()})
		}
		for b := range e.Images {
			results = append(results, fs.Entry[*Entry]{Box: b, Item: e, Class: e.Class()})
		}
		t.summarise(e)
	}
	t.Rules, t.Results = t.Rules.Insert(rules), t.Results.Insert(results)
	t.resketch(entries, nil)
}

// Delete takes an entry out of the indexes.
func (t *Table) Delete(e *Entry) {
	for _, b := range e.Match {
		t.Rules = t.Rules.Delete(b, e)
	}
	for b := range e.Images {
		t.Results = t.Results.Delete(b, e)
	}
	t.countActions(e, -1)
	t.resketch(nil, e)
}

// An actionCount is how many rules of a class have the actions with one digest.
type actionCount struct {
	Class  fs.Class
	digest uint64
	rules  int
	// Example has those actions. It may have left the table.
	Example *Entry
}

func (a actionCount) less(b actionCount) bool {
	return a.Class < b.Class || a.Class == b.Class && a.digest < b.digest
}

func (t *Table) countActions(e *Entry, by int) {
	a := e.Actions
	// Like a choice, a look-up may give what the engine has not tried.
	if a.Choice != nil || a.Script.Has(lang.OpLookUp) {
		t.Choices += by
	}
	if a.Choice != nil && a.Choice.Hashes() {
		t.Hashes += by
	}
	if a.Strays {
		t.Strays += by
	}
	if a.Jumps() {
		t.Jumpers += by
	}
	if e.Scripted() {
		t.Scripts += by
	}
	if a.Outputs(func(port fs.Value) bool { return port == Loop }) {
		t.Loops += by
	}
	if !e.Quiet || !e.Fallback {
		t.Exposed += by
	}
	count := actionCount{Class: e.Class(), digest: e.Actions.Digest(), Example: e}
	was, _ := t.Actions.Get(count)
	if count.rules = was.rules + by; count.rules > 0 {
		t.Actions.ReplaceOrInsert(count)
	} else {
		t.Actions.Delete(count)
	}
}

// HasActions reports whether the rules of one class include some that may have the
// actions a, and some that have others.
func (t *Table) HasActions(class fs.Class, a *lang.Actions) (same, others bool) {
	t.Actions.AscendGreaterOrEqual(actionCount{Class: class}, func(c actionCount) bool {
		others = c.Class == class && c.digest != a.Digest()
		return c.Class == class && !others
	})
	return t.Actions.Has(actionCount{Class: class, digest: a.Digest()}), others
}

// Does reports whether a rule of any class may have the actions a.
func (t *Table) Does(a *lang.Actions) bool {
	for class := Passes; class <= OverridingForwards; class <<= 1 {
		if t.Actions.Has(actionCount{Class: class, digest: a.Digest()}) {
			return true
		}
	}
	return false
}

// Unlike returns the classes that may hold a rule with other actions than e's.
func (t *Table) Unlike(e *Entry) fs.Class {
	if _, others := t.HasActions(e.Class(), e.Actions); others {
		return fs.AnyClass
	}
	return fs.AnyClass &^ e.Class()
}

// UpTo returns a rank that no rule before e, if there is an e, is above.
func (t *Table) UpTo(e *Entry) uint32 {
	if e == nil || t.Reordered {
		return fs.AnyRank
	}
	return e.Rank()
}

func (t *Table) summarise(e *Entry) {
	a := e.Actions
	t.Tested, t.Sensitive = t.Tested|e.tested(), t.Sensitive|e.sensitive()
	t.Edited |= a.Written
	t.countActions(e, +1)
	for _, outcome := range a.Outcomes {
		t.Rewritten |= e.Rewrites(outcome)
	}
	if a.Jumps() {
		t.Written, t.Edited = t.Written|a.Script.Written(), t.Edited|a.Script.Written()
	}
	if e.Class()&AnyEdit != 0 {
		t.Written |= a.Written
		if kind := KindOf(a); !slices.Contains(t.EditKinds, kind) {
			t.EditKinds = append(slices.Clip(t.EditKinds), kind)
		}
	}
}

// First returns the rule that takes p, or nil.
func (t *Table) First(p *fs.Packet) (hit *Entry) {
	maxRank := t.UpTo(nil)
	t.Rules.HoldingUpTo(p, fs.AnyClass, &maxRank, func(e *fs.Entry[*Entry]) bool {
		if hit == nil || e.Item.Before(hit) {
			hit, maxRank = e.Item, t.UpTo(e.Item)
		}
		return true
	})
	return hit
}

// Overlapping yields the rules that overlap m, perhaps more than once each.
func (t *Table) Overlapping(m fs.Match) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for _, b := range m {
			if !t.Rules.Overlapping(b, fs.AnyClass, func(e *fs.Entry[*Entry]) bool { return yield(e.Item) }) {
				return
			}
		}
	}
}

// Distinct returns entries in final order, once each.
func Distinct(entries []*Entry) []*Entry {
	slices.SortFunc(entries, (*Entry).Order)
	return slices.Compact(entries)
}

// TestedBy returns the fields that the behaviour of some tables depends on.
func TestedBy(tables []*Table) (fields fs.Fields) {
	for _, t := range tables {
		fields |= t.Tested
	}
	return fields
}

// WrittenBy returns the fields that some tables may edit in a packet that goes on.
func WrittenBy(tables []*Table) (fields fs.Fields) {
	for _, t := range tables {
		fields |= t.Written
	}
	return fields
}
