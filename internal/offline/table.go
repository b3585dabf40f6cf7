package offline

import (
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/offline/ofctl"
)

// A table is one flow table, and the edges that lead to it.
type table struct {
	name  ofctl.Table
	rules []*rule
	index fs.Index[*rule]

	conjunctions map[uint32][]*conjunction
	members      map[*rule][]member
	waiting      []*rule // conj_id flows whose conjunction lacks a clause
	lookups      int

	// root says that packets start in this table, and entry holds those that can.
	root   bool
	entry  fs.Box
	orphan bool // table 0 does not lead here
	depth  int  // jumps from the nearest root
	// edges are the jumps that lead here, by the packets that they may bring.
	edges fs.Index[*edgeGroup]
	// openTo holds the input ports whose packets may arrive by a path that the file does not
	// show.
	openTo   fs.Set
	upstream fs.Fields // the fields that earlier tables may have written

	// These describe the table when it runs as a subroutine.
	writes  fs.Fields
	learned fs.Fields // the fields that flows made by "learn" will write
	exits   bool
	returns *fs.Index[*edgeGroup] // the flows, indexed by the packets that they return
}

// Classes of a table's index.
const (
	ordinaryFlow fs.Class = 1 << iota
	clauseFlow
	conjunctiveFlow
)

func (t *table) buildIndex() {
	t.joinConjunctions()
	// Of the flows with one match, only the highest takes packets.
	highest := make(map[string]int, len(t.rules))
	keys := make([]string, len(t.rules))
	for i, r := range t.rules {
		if r.isJudged() && r.conjunction == nil {
			keys[i] = r.Match.Key()
			highest[keys[i]] = max(highest[keys[i]], r.Priority)
		}
	}
	entries := make([]fs.Entry[*rule], 0, len(t.rules))
	for i, r := range t.rules {
		if r.Priority < highest[keys[i]] {
			continue
		}
		class := ordinaryFlow
		if r.isClause() {
			class = clauseFlow
		} else if r.conjunction != nil {
			class = conjunctiveFlow
		}
		if hull, ok := r.hull(); ok {
			entries = append(entries, fs.Entry[*rule]{Box: hull, Item: r, Class: class})
		}
	}
	t.index = t.index.Insert(entries)
}

// takers yields the flows that may take p, each with a box around p that it takes too, until
// yield returns false. It returns the number of flows that it looked at, and stops once that
// is above limit.
func (t *table) takers(p *fs.Packet, want certainty, limit int, yield func(*rule, fs.Box) bool) (work int) {
	t.lookups++
	t.index.Holding(p, ordinaryFlow|clauseFlow, func(e *fs.Entry[*rule]) bool {
		if work++; work > limit {
			return false
		}
		b, stops := e.Item.stops(p, want)
		if !stops {
			return true
		}
		if e.Class == ordinaryFlow {
			return yield(e.Item, b)
		}
		for _, m := range t.members[e.Item] {
			work++
			if m.of.note(t.lookups, m.clause, b) && !m.of.takers(p, want, yield) {
				return false
			}
		}
		return true
	})
	return work
}

func (c *conjunction) takers(p *fs.Packet, want certainty, yield func(*rule, fs.Box) bool) bool {
	for _, r := range c.flows {
		b, stops := r.stops(p, want)
		if !stops || !b.Has(p) {
			continue
		}
		for _, clause := range c.boxes {
			b, _ = b.Intersect(clause)
		}
		if !yield(r, b) {
			return false
		}
	}
	return true
}

// maxLookup bounds the flows that one lookup examines where no budget applies.
const maxLookup = 256

// winner returns the flow that p hits, or nil if there is none or it is in doubt.
func (t *table) winner(p *fs.Packet) (best *rule) {
	tied := false
	work := t.takers(p, surely, maxLookup, func(r *rule, _ fs.Box) bool {
		if best == nil || r.compare(best) > 0 {
			best, tied = r, false
		} else if r.compare(best) == 0 && !r.sameActions(best) {
			tied = true
		}
		return true
	})
	if best == nil || tied || work > maxLookup || !best.understood || !best.Match.Box.Has(p) {
		return nil
	}
	return best
}

// target returns the table that a jump or call from this one names.
func (t *table) target(name ofctl.Table) ofctl.Table {
	if name == ofctl.ThisTable {
		return t.name
	}
	return name
}
