package conflict

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// later returns the tables after t's transaction.
func (c *Chain) later(t *Table) []*Table {
	own := t.txn.tables
	return c.tables[own[0].at+len(own):]
}

// bypassable reports whether e is a drop that names a field which some later
// transaction rewrites.
func (c *Chain) bypassable(t *Table, e *Entry) bool {
	if e.Actions.End != lang.Drop {
		return false
	}
	named := e.Match.Fields()
	for _, later := range c.later(t) {
		if later.rewritten&named != 0 {
			return true
		}
	}
	return false
}

// searchBypass looks for a packet that gets past the rule, a drop, and that a
// later transaction then rewrites into one that the drop forbids.
func (q *inquiry) searchBypass(s scope) {
	if !q.chain.bypassable(q.table, q.rule) {
		return
	}
	var forbidden fs.Match
	for _, b := range q.rule.Match {
		forbidden = append(forbidden, b.Free(pipelineFields))
	}
	own := pipeline{tables: q.table.txn.tables}
	entries := own.origins(forbidden, len(q.table.before()))
	for _, t := range q.chain.later(q.table) {
		if t.undo || t.rewritten&forbidden.Fields() == 0 {
			continue
		}
		for _, b := range entries {
			if !t.results.Overlapping(b.Free(^headerFields), fs.AnyClass, func(e *fs.Entry[*Entry]) bool {
				return q.Spend(1) && !q.bypassThrough(t, e.Item, forbidden, s)
			}) {
				return
			}
		}
	}
}

func (q *inquiry) bypassThrough(t *Table, e *Entry, forbidden fs.Match, s scope) bool {
	named := forbidden.Fields() & headerFields
	if !slices.ContainsFunc(e.Actions.Outcomes, func(made fs.Edits) bool { return assigned(made)&named != 0 }) {
		return false
	}
	tested := testedBy(q.table.txn.tables)
	var fresh fs.Edits // makes the rewritten packet one that enters the chain
	for f := range (tested & pipelineFields).All() {
		fresh = append(fresh, fs.SetTo(f, fs.Value{}))
	}
	rewrite := func(p path, view fs.Edits) bool {
		p = p.demanding(demand{avoid: view.Preimage(forbidden)})
		return eachOutcome(p, e, func(p path, made fs.Edits) bool {
			return assigned(made)&named != 0 && q.claiming(p, q.table, view.Then(made).Then(fresh), q.rule, func(p path, _ fs.Edits) bool {
				return q.prove(bypassed, p, e)
			})
		})
	}
	for _, b := range within(q.chain.origins(e.Match, t.at), s) {
		if q.across(path{box: b}, q.chain.tables[:t.at], nil, t.tested|tested, func(p path, view fs.Edits) bool {
			return q.hitting(p, t, view, e, func(p path) bool {
				return q.narrow(p, view, e.Actions.Survives, func(p path) bool { return rewrite(p, view) })
			})
		}) {
			return true
		}
	}
	return false
}

// assigned returns the fields that edits give a constant to.
func assigned(made fs.Edits) (fields fs.Fields) {
	for _, e := range made {
		if e.Op == fs.Assign {
			fields = fields.With(e.Dst.Field)
		}
	}
	return fields
}
