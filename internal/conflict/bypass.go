package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// later returns the tables after t's transaction.
func (c *Chain) later(t *ruleset.Table) []*ruleset.Table {
	own := t.Siblings
	return c.pipeline.Tables[own[0].Index+len(own):]
}

// bypassable reports whether e is a drop that names a field which some later
// transaction rewrites.
func (c *Chain) bypassable(t *ruleset.Table, e *Entry) bool {
	if e.Actions.End != lang.Drop {
		return false
	}
	named := e.Match.Fields()
	for _, later := range c.later(t) {
		if later.Rewritten&named != 0 {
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
		forbidden = append(forbidden, b.Free(ruleset.PipelineFields))
	}
	own := walk.Pipeline{Tables: q.table.Siblings}
	entries := own.Origins(forbidden, len(q.table.Earlier()))
	for _, t := range q.chain.later(q.table) {
		if t.Undo || t.Rewritten&forbidden.Fields() == 0 {
			continue
		}
		for _, b := range entries {
			if !t.Results.Overlapping(b.Free(^ruleset.HeaderFields), fs.AnyClass, func(e *fs.Entry[*Entry]) bool {
				return q.Spend(1) && !q.bypassThrough(t, e.Item, forbidden, s)
			}) {
				return
			}
		}
	}
}

func (q *inquiry) bypassThrough(t *ruleset.Table, e *Entry, forbidden fs.Match, s scope) bool {
	if c := e.Actions.Choice; c != nil && c.Kind == lang.SNAT {
		return false // A deny of a source is about who sends, and SNAT makes nobody else the sender.
	}
	named := forbidden.Fields() & ruleset.HeaderFields
	if !slices.ContainsFunc(e.Actions.Outcomes, func(made fs.Edits) bool { return ruleset.Assigned(made)&named != 0 }) {
		return false
	}
	tested := ruleset.TestedBy(q.table.Siblings)
	var fresh fs.Edits // makes the rewritten packet one that enters the chain
	for f := range (tested & ruleset.PipelineFields).All() {
		fresh = append(fresh, fs.SetTo(f, fs.Value{}))
	}
	rewrite := func(p walk.Path, view fs.Edits) bool {
		p = p.Demanding(walk.Demand{Avoid: view.Preimage(forbidden)})
		return walk.EachOutcome(p, e, func(p walk.Path, made fs.Edits) bool {
			return ruleset.Assigned(made)&named != 0 && q.Claiming(p, q.table, view.Then(made).Then(fresh), q.rule, func(p walk.Path, _ fs.Edits) bool {
				return q.prove(bypassed, p, e)
			})
		})
	}
	for _, b := range within(q.chain.pipeline.Origins(e.Match, t.Index), s) {
		if q.Across(walk.Path{Box: b}, q.chain.pipeline.Tables[:t.Index], nil, t.Tested|tested, func(p walk.Path, view fs.Edits) bool {
			return q.Hitting(p, t, view, e, func(p walk.Path) bool {
				return q.Narrow(p, view, e.Actions.Survives, func(p walk.Path) bool { return rewrite(p, view) })
			})
		}) {
			return true
		}
	}
	return false
}
