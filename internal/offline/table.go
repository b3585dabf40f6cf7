package offline

import (
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/offline/ofctl"
)

// A table is one flow table, and the ways into it.
type table struct {
	name  ofctl.Table
	rules []*rule
	index fs.Index[*rule]

	conjunctions map[uint32][]*conjunction
	members      map[*rule][]member
	waiting      []*rule // conj_id flows that no whole conjunction leads to
	lookups      int

	// Packets start in a root: any of those in entry.
	root   bool
	entry  fs.Box
	orphan bool // table 0 does not lead here
	depth  int  // jumps from the nearest root
	// edges are the jumps that lead here, by the packets that they may bring.
	edges fs.Index[*bunch]
	// openTo is the input ports whose packets may come by a way that the file does not show.
	openTo   fs.Set
	upstream fs.Fields // what may have been written on the way here

	// As a subroutine:
	writes  fs.Fields
	learned fs.Fields // what flows that are yet to be learned write
	exits   bool
	returns *fs.Index[*bunch] // the flows, by the packets that they may hand back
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

// takers yields the flows that stand in the way of p, each with a box of its own
// around p, until yield returns false. It returns the number of flows that it
// looked at, and stops once that is above limit.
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

// maxGlance bounds the flows that a lookup outside a search looks at.
const maxGlance = 256

// winner returns the flow that p hits, or nil if there is none or it is in doubt.
func (t *table) winner(p *fs.Packet) (best *rule) {
	tied := false
	work := t.takers(p, surely, maxGlance, func(r *rule, _ fs.Box) bool {
		if best == nil || r.compare(best) > 0 {
			best, tied = r, false
		} else if r.compare(best) == 0 && !r.sameActions(best) {
			tied = true
		}
		return true
	})
	if best == nil || tied || work > maxGlance || !best.understood || !best.Match.Box.Has(p) {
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
