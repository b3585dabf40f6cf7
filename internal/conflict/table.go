package conflict

import (
	"cmp"
	"iter"
	"slices"

	"github.com/google/btree"

	"github.com/flowpact/flowpact/internal/cow"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A Place names a table in every version of a chain.
type Place struct {
	Txn   string
	Stage int
	undo  bool // the table before a stage, where replies are translated back
}

// A Position is where a rule is listed in its stage, before any promotion.
type Position struct {
	priority int
	seq      uint64 // sparse, so that an insertion moves no other rule
}

// Compare orders positions as listed.
func (p Position) Compare(q Position) int {
	if p.priority != q.priority {
		return cmp.Compare(q.priority, p.priority)
	}
	return cmp.Compare(p.seq, q.seq)
}

// An Entry is a rule at its place in the order. It stays the same value from
// one chain to the next until the rule's meaning or place changes.
type Entry struct {
	Position
	Place   *Place
	Match   fs.Match
	Actions *lang.Actions
	// Digest covers all that the rule means. It is the same in every run.
	Digest uint64

	parent             *Entry // the rule that it was promoted above
	depth              int32
	override, fallback bool
	Learns             bool
}

func newEntry(place *Place, r *Rule, seq uint64) *Entry {
	return &Entry{
		Position: Position{r.Priority, seq}, Place: place, Match: r.Match, Actions: r.Actions, Digest: r.digest(),
		override: r.Override, fallback: r.Fallback, Learns: r.Learns,
	}
}

func (r *Rule) digest() uint64 {
	var flags uint64
	for i, set := range [...]bool{r.Override, r.Fallback, r.Learns} {
		if set {
			flags |= 1 << i
		}
	}
	return uint64(r.Match.Digest().Add(r.Actions.Digest()).Add(uint64(r.Priority)).Add(flags))
}

func (e *Entry) means(r *Rule) bool {
	return e.priority == r.Priority && e.override == r.Override && e.fallback == r.Fallback && e.Learns == r.Learns &&
		e.Actions.Same(r.Actions) && e.Match.Same(r.Match)
}

// Before reports whether e comes before f in the final order of their stage.
// Promotion makes a forest, and the order is its post-order.
func (e *Entry) Before(f *Entry) bool {
	deeper := e.depth > f.depth
	for e.depth > f.depth {
		e = e.parent
	}
	for f.depth > e.depth {
		f = f.parent
	}
	if e == f {
		return deeper
	}
	for e.parent != f.parent {
		e, f = e.parent, f.parent
	}
	return e.Compare(f.Position) < 0
}

// Order compares two rules of one stage by their final order.
func (e *Entry) Order(f *Entry) int {
	switch {
	case e == f:
		return 0
	case e.Before(f):
		return -1
	}
	return 1
}

// The classes of the index, so that a query skips the rules it has no use for.
const (
	passes fs.Class = 1 << iota
	edits
	expiringEdits // with a TTL decrement, which may drop
	drops
	overridingDrops
	forwards
	overridingForwards

	anyEdit    = edits | expiringEdits
	anyDrop    = drops | overridingDrops
	anyForward = forwards | overridingForwards
	anyEnd     = anyDrop | anyForward
)

func (e *Entry) class() fs.Class {
	switch a := e.Actions; {
	case a.IsPass():
		return passes
	case a.End == lang.Next && a.Expired == nil:
		return edits
	case a.End == lang.Next:
		return expiringEdits
	case a.End == lang.Drop && e.override:
		return overridingDrops
	case a.End == lang.Drop:
		return drops
	case e.override:
		return overridingForwards
	}
	return forwards
}

func (e *Entry) ends() bool { return e.Actions.End != lang.Next }

// pipelineFields live only while a packet crosses the chain, and start at zero.
const pipelineFields = fs.Registers | 1<<fs.OutPort | 1<<fs.Flags

// headerFields are those that leave with the packet.
const headerFields = ^(pipelineFields | lang.ConnectionFields | 1<<fs.InPort)

// images yields boxes that hold what e makes of its packets, if a later rule or
// an earlier drop could care.
func (e *Entry) images(yield func(fs.Box) bool) {
	if a := e.Actions; a.Written == 0 || a.End == lang.Drop || e.ends() && a.Written&headerFields == 0 {
		return
	}
	for _, outcome := range e.Actions.Outcomes {
		for _, b := range e.Match {
			if !yield(outcome.Image(b)) {
				return
			}
		}
	}
}

// A record is what one version of a chain knows about an entry.
type record struct {
	*Entry
	rule    *Rule
	version *version // only that version's admission may write to it

	stage stageVerdict
	pins  int32 // how many promoted rules leave their packets to this one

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
	choices int
	// These summaries only grow. They save work, and never decide an answer.
	tested    fs.Fields // all that the table's behaviour depends on
	written   fs.Fields // by rules that go on
	edited    fs.Fields // by any rule
	rewritten fs.Fields // header fields that any rule gives a constant to
	editKinds []editKind
}

// An actionCount is how many rules have the actions with one digest.
type actionCount struct {
	digest uint64
	rules  int
}

func (t *Table) countActions(digest uint64, by int) {
	count, _ := t.actions.Get(actionCount{digest: digest})
	if count = (actionCount{digest, count.rules + by}); count.rules > 0 {
		t.actions.ReplaceOrInsert(count)
	} else {
		t.actions.Delete(count)
	}
}

// mayDo reports whether some rule may have the same actions as a.
func (t *Table) mayDo(a *lang.Actions) bool { return t.actions.Has(actionCount{digest: a.Digest()}) }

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
		actions: cow.New(func(a, b actionCount) bool { return a.digest < b.digest }),
	}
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

func (t *Table) insert(recs []*record) {
	rules := make([]fs.Entry[*Entry], 0, len(recs))
	var results []fs.Entry[*Entry]
	for _, rec := range recs {
		e := rec.Entry
		t.records.ReplaceOrInsert(rec)
		for _, b := range e.Match {
			rules = append(rules, fs.Entry[*Entry]{Box: b, Item: e, Class: e.class(), Rank: t.rank(e)})
		}
		for b := range e.images {
			results = append(results, fs.Entry[*Entry]{Box: b, Item: e, Class: e.class()})
		}
		t.summarise(e)
	}
	t.rules, t.results = t.rules.Insert(rules), t.results.Insert(results)
}

// rank returns a number that never falls along the final order, so that a search
// for earlier rules can skip most later ones unseen.
func (t *Table) rank(e *Entry) uint32 {
	const seqBits, top = 20, 1 << 11
	switch {
	case e == nil:
		return fs.AnyRank
	case t.txn.Shadowed == Promote || e.priority >= top:
		return 0
	case e.priority <= -top:
		return fs.AnyRank
	}
	return uint32(top-e.priority)<<seqBits | uint32(min(e.seq/seqStep, 1<<seqBits-1))
}

func (t *Table) summarise(e *Entry) {
	a := e.Actions
	t.tested |= e.Match.Fields() | a.Edits.Read()
	t.edited |= a.Written
	t.countActions(a.Digest(), +1)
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
	if a.Choice != nil {
		t.choices++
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
	t.countActions(e.Actions.Digest(), -1)
	if e.Actions.Choice != nil {
		t.choices--
	}
}

// first returns the rule that takes p, or nil.
func (t *Table) first(p *fs.Packet) (hit *Entry) {
	t.rules.Holding(p, fs.AnyClass, func(e *fs.Entry[*Entry]) bool {
		if hit == nil || e.Item.Before(hit) {
			hit = e.Item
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
