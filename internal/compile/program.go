// Package compile turns a judged chain into flows and groups.
//
// Like the engine it is pure, and a [Program] is immutable. A program does not
// depend on any switch: the few flows that do come from [Program.Bind].
//
// Invariant: table numbers, priorities and ids stay as they are unless a change
// leaves them no room, so the flows that differ follow the rules that differ.
package compile

import (
	"fmt"
	"iter"
	"slices"

	"github.com/google/btree"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/support/cow"
)

// A Program is the flows and groups for one chain.
type Program struct {
	chain    *conflict.Chain
	stages   []*stage // those that have a flow, in order
	ports    portTable
	needs    needs
	backends backends
	// callers finds the rule that sent a packet to the controller.
	callers *btree.BTreeG[*slot]
	// metered holds the rules with a meter, by its id.
	metered *btree.BTreeG[*slot]
	serial  uint32 // the last one given out
	lookups []Lookup
}

// A stage is a table of the switch.
type stage struct {
	conflict.Place
	number uint8
	tag    uint8  // marks the connections that its choices have taken; 0 if it has none
	cookie uint64 // of its transaction
	digest uint64 // the sum of those of its slots
	// lookups has the bits of dynamic sets that its rules test.
	lookups uint64

	slots   *btree.BTreeG[*slot]
	clauses *btree.BTreeG[clause]
	uses    [numNeeds]int // how many slots have each need
}

// A slot is a rule with its place in the switch. Its flows are worked out when
// needed, not kept.
type slot struct {
	conflict.Settled
	serial   uint32 // names its conjunctions, its group, and itself to the controller
	priority uint16
	meter    uint16
}

func newStage(place conflict.Place) *stage {
	return &stage{
		Place: place, cookie: cookieOf(place.Txn),
		slots:   cow.New(func(a, b *slot) bool { return a.Compare(b.Position) < 0 }),
		clauses: cow.New(func(a, b clause) bool { return a.compare(b) < 0 }),
	}
}

// slot returns e's slot, or nil.
func (s *stage) slot(e *conflict.Entry) *slot {
	if s == nil || e == nil {
		return nil
	}
	if found, ok := s.slots.Get(&slot{Settled: conflict.Settled{Entry: e}}); ok && found.Entry == e {
		return found
	}
	return nil
}

// Empty returns the program of the empty chain. It has no flow, so a switch drops everything.
func Empty() *Program {
	return &Program{
		chain: conflict.New(), ports: newPortTable(),
		callers: cow.New(func(a, b *slot) bool { return a.serial < b.serial }),
		metered: cow.New(func(a, b *slot) bool { return a.meter < b.meter }),
	}
}

// Chain returns the chain that p runs.
func (p *Program) Chain() *conflict.Chain { return p.chain }

func (p *Program) stage(place conflict.Place) *stage {
	if i := slices.IndexFunc(p.stages, func(s *stage) bool { return s.Place == place }); i >= 0 {
		return p.stages[i]
	}
	return nil
}

// Owned is a flow with the rules that it was made for. The core's flows have none.
type Owned struct {
	Flow   wire.Flow
	Owners []conflict.Ref
}

// Flows yields every flow but those of [Program.Bind].
func (p *Program) Flows() iter.Seq[Owned] {
	return func(yield func(Owned) bool) {
		for _, f := range append(p.coreFlows(), p.backends.flows()...) {
			if !yield(Owned{Flow: f}) {
				return
			}
		}
		for _, s := range p.stages {
			if !p.stageFlows(s, yield) {
				return
			}
		}
	}
}

func (p *Program) stageFlows(s *stage, yield func(Owned) bool) bool {
	enc := p.encoder(s)
	conjoined := map[uint32]conflict.Ref{}
	for sl := range cow.All(s.slots) {
		owners := []conflict.Ref{p.chain.Ref(sl.Entry)}
		out := enc.encode(sl)
		for _, f := range out.flows {
			if !yield(Owned{f, owners}) {
				return false
			}
		}
		if len(out.parts) > 0 {
			conjoined[sl.serial] = owners[0]
		}
	}
	for c := range cow.All(s.clauses) {
		var owners []conflict.Ref
		for _, m := range c.members {
			owners = append(owners, conjoined[m.serial()])
		}
		if !yield(Owned{s.clauseFlow(c), slices.Compact(owners)}) {
			return false
		}
	}
	return true
}

// Groups returns every group.
func (p *Program) Groups() (groups []wire.Group) {
	for _, s := range p.stages {
		if s.needs()&(needGroup|needEach) == 0 {
			continue
		}
		enc := p.encoder(s)
		for sl := range cow.All(s.slots) {
			if g := enc.group(sl); g != nil {
				groups = append(groups, *g)
			}
		}
	}
	return groups
}

// TableInfo says what one table of the switch is for.
type TableInfo struct {
	Number uint8
	// Txn and Stage are set for the table of a transaction, and Role for the others.
	Txn    string
	Stage  int
	Egress bool
	Role   string
}

// Tables returns the tables that may have flows, in order.
func (p *Program) Tables() []TableInfo {
	if len(p.stages) == 0 {
		return nil
	}
	var tables []TableInfo
	for number, role := range coreTables {
		tables = append(tables, TableInfo{Number: number, Role: role})
	}
	for from := range p.connectors {
		tables = append(tables, TableInfo{Number: from, Role: "link"})
	}
	for _, s := range p.stages {
		if s.lookups != 0 {
			tables = append(tables, TableInfo{Number: s.firstTable(), Role: "look-up"})
		}
		tables = append(tables, TableInfo{Number: s.number, Txn: s.Txn, Stage: s.Stage, Egress: s.Egress})
	}
	slices.SortFunc(tables, func(a, b TableInfo) int { return int(a.Number) - int(b.Number) })
	return tables
}

// A LimitError is a chain that no switch can hold.
type LimitError struct {
	// Rule is where the limit is passed.
	Rule    conflict.Ref
	Message string
}

func (e *LimitError) Error() string { return e.Rule.String() + ": " + e.Message }

func limitError(chain *conflict.Chain, e *conflict.Entry, format string, args ...any) error {
	return &LimitError{chain.Ref(e), fmt.Sprintf(format, args...)}
}

// Fits makes the checks of [Program.Next] that need no compiling.
func Fits(chain *conflict.Chain) error {
	var size flowCount
	stages := 0
	for _, t := range chain.Tables() {
		rules := t.Settled()
		for _, s := range rules {
			if err := size.add(chain, s); err != nil {
				return err
			}
		}
		if stages += min(len(rules), 1); stages > MaxStages {
			return tooManyStages(chain, rules[0].Entry)
		}
	}
	return nil
}

func tooManyStages(chain *conflict.Chain, e *conflict.Entry) error {
	return limitError(chain, e, "the chain has more than %d stages, and the switch has no table for this one", MaxStages)
}
