package compile

import (
	"cmp"
	"math"
	"slices"

	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/support/cow"
)

// A point is a place on a packet's path through the tables. A stage has four: its undo flows,
// its rules, what follows the hash or the second zone of a choice, and the check of a translation.
type point int

const (
	atEntry point = 0
	atExit  point = math.MaxInt
)

func atRules(table uint8) point { return 4 * point(table) }

// recirculations returns the points right after which a packet may be recirculated, and
// whether it may come back to earlier ones in a later pass.
func (p *Program) recirculations() (after []point, cyclic bool) {
	if p.needs&needTracking != 0 {
		after = append(after, atEntry)
	}
	for _, s := range p.stages {
		n, rules := s.needs(), atRules(s.number)
		if s.IsInner() {
			cyclic = cyclic || n&(needInnerTracking|needGroup) != 0
			continue
		}
		if n&(needUndo4|needUndo6) != 0 {
			after = append(after, rules-1)
		}
		if n&needGroup != 0 || n&needTag != 0 && p.needs&needSecondZone != 0 {
			after = append(after, rules)
		}
		if n&(needTag|needGroup) != 0 {
			after = append(after, rules+1)
		}
	}
	return after, cyclic || len(after) > 0 && p.needs&needLoop != 0
}

// Straddles reports whether the diff from p to next, which includes one switch's
// own flows, lies on both sides of a recirculation. Made in one bundle, it could
// then give a packet a fate that neither program does.
//
// A recirculation that only next has is new to the switch's cache, and harmless,
// unless the cache is warm: it may hold passes of the programs before p.
func (p *Program) Straddles(next *Program, d *Diff, warm bool) bool {
	if len(p.stages) == 0 || len(next.stages) == 0 {
		return false // Half of a program that drops everything still does.
	}
	recirculations, cyclic := p.recirculations()
	if warm {
		more, also := next.recirculations()
		recirculations, cyclic = append(recirculations, more...), cyclic || also
	}
	if len(recirculations) == 0 && !cyclic {
		return false
	}
	r := extent{first: atExit, last: atEntry}
	r.cover(p, next, d)
	return cyclic && r.scattered || slices.ContainsFunc(recirculations, func(cut point) bool { return r.first <= cut && cut < r.last })
}

// An extent is the part of the path that a diff touches.
type extent struct {
	first, last point
	// scattered is set if it touches another table than the first that it did.
	scattered, begun bool
	table            uint8
}

func (r *extent) touch(table uint8, at point) {
	if !r.begun {
		r.begun, r.table = true, table
	}
	r.first, r.last, r.scattered = min(r.first, at), max(r.last, at), r.scattered || table != r.table
}

// entryNeeds are the needs that change what the first pass leaves for the chain.
const entryNeeds = needMirror | needTunnel | needSecondZone

func (r *extent) cover(old, next *Program, d *Diff) {
	if (old.needs^next.needs)&entryNeeds != 0 {
		r.touch(tableTrack, atEntry)
	}
	renamesPorts := false
	for _, c := range d.Flows {
		renamesPorts = renamesPorts || cmp.Or(c.Old, c.New).Table == tableIngress
		if f := cmp.Or(c.Old, c.New); f.Table == tableChoose && f.Priority >= priorityCurrent && (c.Old == nil || c.New == nil) &&
			next.callers.Has(&slot{serial: uint32(f.Cookie)}) {
			continue // While its rule stays, a packet that misses it only chooses again.
		}
		if c.Old != nil {
			r.coverFlow(old, c.Old, c, true)
		}
		if c.New != nil {
			r.coverFlow(next, c.New, c, false)
		}
	}
	// A port's id matters only to flows that test it, and those change with it.
	if renamesPorts && slices.ContainsFunc(d.Flows, func(c FlowChange) bool { return cmp.Or(c.Old, c.New).Match.Tests(regInPort) }) {
		r.touch(tableIngress, atEntry)
	}
	gone := map[uint32]bool{}
	for _, c := range d.Groups {
		if c.Old != nil {
			gone[c.Old.ID&(1<<serialBits-1)] = true
		}
	}
	old.groupRules(gone, func(s *stage, _ *slot) { r.touch(s.number, old.pointOf(s)+1) })
}

// coverFlow leaves out new flows that only other new flows lead to.
func (r *extent) coverFlow(p *Program, f *wire.Flow, c FlowChange, goes bool) {
	switch f.Table {
	case tableIngress, tableTrack, tableSecondZone, tableZones, tableMACBindings, tablePickUp:
	case tableDeliver, tableMark:
		// A SYN fares the same whether or not it is looked up for a clash.
		if goes && f.Priority != priorityClash || f.Table == tableDeliver && f.Priority == priorityEgress {
			r.touch(f.Table, atExit)
		}
	case tableDeny, tableAdmit:
		r.touch(f.Table, atExit)
	case tableRoutines:
		for _, s := range p.stages {
			if rule := c.Owner.Rule; rule != nil && s.cookie == f.Cookie>>32<<32 && s.Stage == rule.Stage && !s.Egress {
				r.touch(s.number, atRules(s.number))
			}
		}
	case tableChoose:
		for _, s := range p.stages {
			if s.cookie != f.Cookie>>32<<32 || s.needs()&needTag == 0 || c.Owner.Rule != nil && c.Owner.Rule.Stage != s.Stage {
				continue
			}
			if r.touch(s.number, atRules(s.number)); goes {
				r.touch(s.number, atRules(s.number)+1)
			}
			if goes && f.Priority >= priorityCurrent {
				r.touch(s.number, atRules(s.number)+2)
			}
		}
	default:
		switch s := p.stageAt(f.Table); {
		case s == nil:
			r.touch(f.Table, atRules(f.Table))
		case f.Priority == priorityUndo:
			r.touch(f.Table, atRules(f.Table)-1)
		default:
			r.touch(f.Table, p.pointOf(s))
		}
	}
}

func (p *Program) stageAt(table uint8) *stage {
	if i, found := slices.BinarySearchFunc(p.stages, table, func(s *stage, n uint8) int { return cmp.Compare(s.number, n) }); found {
		return p.stages[i]
	}
	return nil
}

// pointOf returns where a stage's rules run: for an inner one, where it is called.
func (p *Program) pointOf(s *stage) point {
	if s.Stage == lang.ZoneStage {
		return atEntry
	}
	if s.IsInner() {
		s = p.stages[slices.IndexFunc(p.stages, func(caller *stage) bool { return caller.Txn == s.Txn })]
	}
	return atRules(s.number)
}

// groupRules visits the rules with some serials, among those of the stages that have groups.
func (p *Program) groupRules(serials map[uint32]bool, visit func(*stage, *slot)) {
	for _, s := range p.stages {
		if len(serials) == 0 || s.needs()&(needGroup|needEach) == 0 {
			continue
		}
		for sl := range cow.All(s.slots) {
			if serials[sl.serial] {
				visit(s, sl)
			}
		}
	}
}
