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
	named, tables := e.Match.Fields(), c.later(t)
	if isBetweenHosts(e) && c.loops() {
		tables = c.pipeline.Tables
	}
	for _, later := range tables {
		if later.Rewritten&named != 0 {
			return true
		}
	}
	return false
}

// A bypass is the search for a packet that gets past a drop, and that a later transaction then rewrites into one that the drop forbids.
type bypass struct {
	*inquiry
	scope scope
	// forbidden is the drop's match, and entering holds the headers with which packets that come to it enter its transaction.
	forbidden, entering fs.Match
	named, tested       fs.Fields
	// fresh makes a rewritten packet one that enters the chain.
	fresh fs.Edits
}

func (q *inquiry) searchBypass(s scope) {
	if !q.chain.bypassable(q.table, q.rule) {
		return
	}
	if q.chain.loops() && s == nil && isBetweenHosts(q.rule) {
		at := (&Node{Chain: q.chain}).site()
		if p, by := q.bypassAfar(at, q.chain, at.Switch(), q.table, q.rule); by != nil && q.prove(bypassed, p, by) {
			return
		}
	}
	b := bypass{inquiry: q, scope: s, forbidden: q.rule.Match.Free(ruleset.PipelineFields), tested: ruleset.TestedBy(q.table.Siblings)}
	b.named = b.forbidden.Fields() & ruleset.HeaderFields
	b.entering = walk.Pipeline{Tables: q.table.Siblings}.Origins(b.forbidden, len(q.table.Earlier())).Free(^ruleset.HeaderFields)
	b.fresh = fs.Clear(b.tested & ruleset.PipelineFields)
	for _, t := range q.chain.later(q.table) {
		if !t.Undo && t.Rewritten&b.named != 0 && (b.among(t, ruleset.AnyEdit) || b.among(t, ruleset.AnyEnd)) {
			return
		}
	}
}

// among tries the rules of some classes, and reports whether to stop.
func (b *bypass) among(t *ruleset.Table, classes fs.Class) (stop bool) {
	tried := 0
	for _, box := range b.entering {
		if !t.Results.Overlapping(box, classes, func(found *fs.Entry[*Entry]) bool {
			if tried++; classes == ruleset.AnyEdit && walk.SketchesPay(tried) && b.ruledOut(t) {
				return false
			}
			e := found.Item
			stop = !b.Spend(1) || slices.ContainsFunc(e.Actions.Outcomes, func(made fs.Edits) bool { return b.rewrites(e, made) }) &&
				b.reaching(t, e.Match, e.Actions.Written|e.Rewrites(e.Actions.Outcomes[0]), func(p walk.Path, view fs.Edits) bool {
					return b.Hitting(p, t, view, e, func(p walk.Path) bool {
						return b.Narrow(p, view, e.Actions.Survives, func(p walk.Path) bool {
							return walk.EachOutcome(p, e, func(p walk.Path, made fs.Edits) bool { return b.rewrites(e, made) && b.leadsIn(p, view, e, made) })
						})
					})
				})
			return !stop
		}) {
			break
		}
	}
	return stop
}

func (b *bypass) ruledOut(t *ruleset.Table) bool {
	return t.Sketches() != nil && b.RulesOut(walk.Sketched(walk.Path{}), func() bool {
		return slices.ContainsFunc(t.Sketches(), func(s ruleset.Sketch) bool {
			return s.Example.Hop(s.Edits) != nil || b.rewrites(s.Example, s.Edits) && b.reaching(t, fs.Match{s.Match}, s.Edits.Written(), func(p walk.Path, view fs.Edits) bool {
				return b.Sketching(p, view, &s, b.tested, func(p walk.Path, made fs.Edits) bool { return b.leadsIn(p, view, s.Example, made) })
			})
		})
	})
}

func (b *bypass) rewrites(e *Entry, made fs.Edits) bool { return e.Rewrites(made)&b.named != 0 }

// reaching follows the packets that may be in m at a table, and that edits to some fields may make forbidden.
func (b *bypass) reaching(t *ruleset.Table, m fs.Match, edited fs.Fields, then func(walk.Path, fs.Edits) bool) bool {
	pipeline := b.chain.pipeline
	return slices.ContainsFunc(within(pipeline.Origins(m.Intersect(coarse(b.entering.Free(edited))), t.Index), b.scope), func(from fs.Box) bool {
		return b.Across(walk.Sketched(walk.Path{Box: from}), pipeline.Tables[:t.Index], nil, t.Tested|b.tested, then)
	})
}

// leadsIn proves the bypass of a packet that is forbidden only once e has made its edits.
func (b *bypass) leadsIn(p walk.Path, view fs.Edits, e *Entry, made fs.Edits) bool {
	p = p.Demanding(walk.Demand{Avoid: view.Preimage(b.forbidden)})
	return b.Claiming(p, b.table, slices.Concat(view, made, e.Hop(made), b.fresh), b.rule, func(p walk.Path, _ fs.Edits) bool { return b.prove(bypassed, p, e) })
}
