package conflict

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/google/btree"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/support/cow"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// A version tells one chain from another without keeping it in memory.
type version struct{ _ byte }

// A Chain is the transactions of a switch, highest priority first, with all
// that is known about their rules. It is immutable.
type Chain struct {
	txns []*transaction
	// tables are the stages in the order that a packet crosses them, and the pipeline has their indexes.
	tables   []*Table
	pipeline walk.Pipeline
	byPlace  map[Place]*Table
	// open is the first table that packets may reach which no rule claims, so that nothing can be said of all packets.
	open int

	// egress is the second half, which is judged as a chain of its own. It has only the transactions
	// with egress rules, and its own egress is nil. egressChanged says that it is not base's.
	egress        *Chain
	egressChanged bool
	// evaded holds, by transaction, the proof of a packet that the first half rewrites away from an egress rule.
	evaded map[string]proof

	twice   proof // of a connection that meets two choices, and so needs a second zone
	tooDeep proof // of a packet that needs too many recirculations

	pacts []judgedPact

	version, base *version
	// How it differs from base.
	touched []Touch
	changed []RuleChange
	region  fs.Match // holds every entering packet whose path may differ

	// halt is set only in the copy that [Chain.Until] makes.
	halt halt.Signal
}

// Until returns the same chain, whose methods stop at a signal. The chains that it admits do not.
func (c *Chain) Until(signal halt.Signal) *Chain {
	same := *c
	same.halt = signal
	return &same
}

// A walker is a [walk.Walker] with the questions that verdicts rest on.
type walker struct{ walk.Walker }

// walker returns one with a budget.
func (c *Chain) walker(budget int) walker {
	return walker{walk.Walker{Search: fs.Search{Budget: budget, Halt: c.halt}}}
}

type transaction struct {
	*Header
	tables       []*Table
	indexes      []*ruleset.Table // those of tables
	inner        []*Table         // the stages below zero
	byID         *btree.BTreeG[ruleKey]
	expectations []expectation
}

// A ruleKey finds a rule by its id.
type ruleKey struct {
	id    string
	stage int
	Position
}

// New returns the empty chain, which drops every packet.
func New() *Chain { return &Chain{version: new(version), egress: &Chain{version: new(version)}} }

// fork returns a copy whose transactions and tables may be changed.
func (c *Chain) fork() *Chain {
	next := &Chain{egress: c.egress, evaded: c.evaded, twice: c.twice, tooDeep: c.tooDeep, version: new(version), base: c.version}
	for _, old := range c.txns {
		txn := &transaction{Header: old.Header, byID: cow.Clone(old.byID), expectations: slices.Clone(old.expectations)}
		for i, x := range txn.expectations {
			txn.expectations[i].before, txn.expectations[i].fresh = x.judged, false
		}
		for _, t := range old.allTables() {
			txn.add(&Table{t.Clone(), txn, cow.Clone(t.records)})
		}
		next.txns = append(next.txns, txn)
	}
	return next
}

func (txn *transaction) allTables() []*Table {
	if txn.inner == nil {
		return txn.tables
	}
	return slices.Concat(txn.tables, txn.inner)
}

func (txn *transaction) add(t *Table) {
	if t.IsInner() {
		txn.inner = append(txn.inner, t)
	} else {
		txn.tables = append(txn.tables, t)
	}
}

func (txn *transaction) jumps() bool {
	return txn != nil && slices.ContainsFunc(txn.tables, func(t *Table) bool { return t.Jumpers > 0 })
}

// loops reports whether a packet may enter the chain again.
func (c *Chain) loops() bool {
	return slices.ContainsFunc(c.tables, func(t *Table) bool { return t.Loops > 0 })
}

// strays reports whether the transaction sends on copies of packets, or new ones, which no rule after it claims.
func (txn *transaction) strays() bool {
	return txn != nil && slices.ContainsFunc(txn.tables, func(t *Table) bool { return t.Strays > 0 })
}

// arrange puts transactions and tables in order, once they have changed.
func (c *Chain) arrange() {
	slices.SortFunc(c.txns, func(a, b *transaction) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	c.byPlace = map[Place]*Table{}
	c.tables = nil
	var indexes []*ruleset.Table
	for _, txn := range c.txns {
		txn.tables, txn.inner = inOrder(txn.tables), inOrder(txn.inner)
		txn.indexes = make([]*ruleset.Table, len(txn.tables))
		inner, jumps := make([]*ruleset.Table, len(txn.inner)), txn.jumps()
		for i, t := range txn.inner {
			t.Header, t.Inner, inner[i], c.byPlace[*t.Place] = txn.Header, inner, t.Table, t
		}
		for i, t := range txn.tables {
			t.Header, t.Siblings, t.Inner, t.Index, t.Jumps = txn.Header, txn.indexes, inner, len(c.tables), jumps
			txn.indexes[i], c.byPlace[*t.Place], c.tables = t.Table, t, append(c.tables, t)
		}
		indexes = append(indexes, txn.indexes...)
	}
	c.pipeline, c.open = walk.NewPipeline(indexes), math.MaxInt
	if i := slices.IndexFunc(c.txns, (*transaction).strays); i >= 0 {
		c.open = c.txns[i].tables[0].Index
	}
}

func inOrder(tables []*Table) []*Table {
	tables = slices.DeleteFunc(tables, func(t *Table) bool { return t.records.Len() == 0 })
	slices.SortFunc(tables, func(a, b *Table) int {
		if a.Stage == b.Stage && a.Undo {
			return -1
		}
		return cmp.Compare(a.Stage, b.Stage)
	})
	return tables
}

func (c *Chain) transaction(name string) *transaction {
	if i := slices.IndexFunc(c.txns, func(t *transaction) bool { return t.Name == name }); i >= 0 {
		return c.txns[i]
	}
	return nil
}

func (txn *transaction) table(stage int, undo bool) *Table {
	tables := txn.tables
	if stage < 0 {
		tables = txn.inner
	}
	for _, t := range tables {
		if t.Stage == stage && t.Undo == undo {
			return t
		}
	}
	return nil
}

// find returns the rule with an id, or a nil record.
func (txn *transaction) find(id string) (*Table, *record) {
	if txn == nil {
		return nil, nil
	}
	l, ok := txn.byID.Get(ruleKey{id: id})
	if !ok {
		return nil, nil
	}
	t := txn.table(l.stage, false)
	return t, t.recordAt(l.Position)
}

// records yields the rules that the transaction's author wrote.
func (txn *transaction) records(yield func(*Table, *record) bool) {
	for _, t := range txn.allTables() {
		if t.Undo {
			continue
		}
		for rec := range t.all() {
			if !yield(t, rec) {
				return
			}
		}
	}
}

func (c *Chain) size() (rules int) {
	for _, t := range c.byPlace {
		rules += t.records.Len()
	}
	return rules
}

// Ref returns the rule that an entry of this chain stands for.
func (c *Chain) Ref(e *Entry) Ref {
	if e.Place.Egress && c.egress != nil {
		return c.egress.Ref(e)
	}
	t := c.byPlace[Place{Txn: e.Place.Txn, Stage: e.Place.Stage, Egress: e.Place.Egress}]
	return Ref{Txn: t.txn.Header, Rule: t.recordAt(e.Position).rule}
}

func (c *Chain) refs(entries []*Entry) (refs []Ref) {
	seen := make(map[Ref]bool, len(entries))
	for _, e := range entries {
		if ref := c.Ref(e); !seen[ref] {
			seen[ref], refs = true, append(refs, ref)
		}
	}
	return refs
}

// Transactions returns the chain in order.
func (c *Chain) Transactions() []*Header {
	headers := make([]*Header, len(c.txns))
	for i, txn := range c.txns {
		headers[i] = txn.Header
	}
	return headers
}

// Rules yields a transaction's rules by half and stage, then by priority, then as listed.
func (c *Chain) Rules(name string) iter.Seq[*Rule] {
	return func(yield func(*Rule) bool) {
		for _, half := range c.halves() {
			if txn := half.transaction(name); txn != nil {
				for _, rec := range txn.records {
					if !yield(rec.rule) {
						return
					}
				}
			}
		}
	}
}

// Find returns the entry of the rule with an id, or nil.
func (c *Chain) Find(txn, id string) *Entry {
	for _, half := range c.halves() {
		if _, rec := half.transaction(txn).find(id); rec != nil {
			return rec.Entry
		}
	}
	return nil
}

// A RuleChange is a rule that was added (no Old), removed (no New), edited or moved.
type RuleChange struct{ Old, New Ref }

// Changed returns how the rules differ from those of the chain that admitted this one.
func (c *Chain) Changed() []RuleChange {
	if c.egressChanged {
		return slices.Concat(c.changed, c.egress.changed)
	}
	return c.changed
}

// Follows reports whether c came straight from base.Admit.
func (c *Chain) Follows(base *Chain) bool { return c.base == base.version }

// A Touch is an entry whose flows may differ from those in the chain before. Old
// is nil if it is new, New is nil if it is gone, and they differ if the rule
// was edited or moved.
type Touch struct{ Old, New *Entry }

// Touched returns all that a compiler needs to look at, given the chain that
// admitted this one.
func (c *Chain) Touched() []Touch {
	if c.egressChanged {
		return slices.Concat(c.touched, c.egress.touched)
	}
	return c.touched
}

// Tables returns the stages of all transactions, in the order that a packet crosses them,
// and then those below zero.
func (c *Chain) Tables() []*Table { return c.tablesWith(c.egress.tables) }

// tablesWith is [Chain.Tables] with some others in place of those of the second half.
func (c *Chain) tablesWith(egress []*Table) []*Table {
	tables := slices.DeleteFunc(slices.Concat(c.tables, egress), func(t *Table) bool { return t.Undo })
	for _, txn := range c.txns {
		tables = append(tables, txn.inner...)
	}
	return tables
}

// TranslatesTwice reports whether some connection may meet two choices on its way.
func (c *Chain) TranslatesTwice() bool { return c.twice.packet != "" || c.twice.undecided }
