package offline

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// A conjunction holds the packets that match some flow of each of its clauses.
// The product is never multiplied out.
type conjunction struct {
	priority int
	clauses  [][]*rule
	flows    []*rule // those that match its conj_id
	hull     fs.Box
	possible bool // the hull is not empty

	// During a lookup, matched has a bit for each clause that the packet is known to match,
	// and boxes has the box that holds it there.
	lookup  int
	matched uint64
	boxes   []fs.Box
}

// A member says which clause of a conjunction a flow belongs to.
type member struct {
	of     *conjunction
	clause int
}

func (c *conjunction) complete() bool {
	return !slices.ContainsFunc(c.clauses, func(flows []*rule) bool { return flows == nil })
}

// note records that a packet is in box b of a clause, and reports whether that
// completes the conjunction.
func (c *conjunction) note(lookup, clause int, b fs.Box) bool {
	if c.lookup != lookup {
		c.lookup, c.matched = lookup, 0
	}
	if c.matched>>clause&1 != 0 {
		return false
	}
	c.matched, c.boxes[clause] = c.matched|1<<clause, b
	return c.matched == fs.Ones(len(c.clauses)).Lo
}

func (c *conjunction) findHull() {
	c.possible = true
	for _, flows := range c.clauses {
		common := ^fs.Fields(0)
		for _, r := range flows {
			common &= r.may.Fields()
		}
		for f := range common.All() {
			var spans []fs.Span
			for _, r := range flows {
				own, _ := r.may.Get(f).Spans()
				spans = append(spans, own...)
			}
			if c.hull, c.possible = c.hull.Narrow(f, fs.FromSpans(spans)); !c.possible {
				return
			}
		}
	}
}

// joinConjunctions ties each conj_id flow to its clauses, which share one priority.
func (t *table) joinConjunctions() {
	type key struct {
		id              uint32
		priority, count int
	}
	byKey := map[key]*conjunction{}
	t.conjunctions, t.members = map[uint32][]*conjunction{}, map[*rule][]member{}
	for _, r := range t.rules {
		for _, clause := range r.Actions.Clauses {
			k := key{clause.ID, r.Priority, clause.Count}
			c := byKey[k]
			if c == nil {
				c = &conjunction{priority: r.Priority, clauses: make([][]*rule, clause.Count), boxes: make([]fs.Box, clause.Count)}
				byKey[k], t.conjunctions[clause.ID] = c, append(t.conjunctions[clause.ID], c)
			}
			c.clauses[clause.Index-1] = append(c.clauses[clause.Index-1], r)
			t.members[r] = append(t.members[r], member{c, clause.Index - 1})
		}
	}
	for _, r := range t.rules {
		if r.Match.Conjunction == 0 {
			continue
		}
		complete := slices.DeleteFunc(slices.Clone(t.conjunctions[r.Match.Conjunction]), func(c *conjunction) bool { return !c.complete() })
		switch len(complete) {
		case 0:
			if r.understood {
				t.waiting = append(t.waiting, r)
			}
			r.understood, r.absent = false, true
		case 1:
			r.conjunction = complete[0]
			if r.conjunction.flows == nil {
				r.conjunction.findHull()
			}
			r.conjunction.flows = append(r.conjunction.flows, r)
		default:
			r.understood = false
		}
	}
}
