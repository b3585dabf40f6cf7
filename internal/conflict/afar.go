package conflict

import (
	"iter"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/pact"
	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A packet that enters a chain again, round the loop or over a link, has another input port there, and perhaps another
// source. So a drop that names both a sender and a destination does not see what a translation then makes of it.

const hostDestinations fs.Fields = 1<<fs.IP4Dst | 1<<fs.IP6Dst | 1<<fs.DstPort

func isBetweenHosts(e *Entry) bool {
	named := e.Match.Fields()
	return e.Actions.End == lang.Drop && !e.Quiet && named&sources != 0 && named&hostDestinations != 0
}

// dropsBetweenHosts yields the drops that name a sender and a destination.
func (c *Chain) dropsBetweenHosts(yield func(*Table, *record) bool) {
	c.dropsThat(isBetweenHosts)(yield)
}

func (c *Chain) dropsThat(wanted func(*Entry) bool) iter.Seq2[*Table, *record] {
	return func(yield func(*Table, *record) bool) {
		for _, t := range c.tables {
			if t.Exposed == 0 || t.Tested&hostDestinations == 0 || !t.Rules.Holds(ruleset.AnyDrop) {
				continue
			}
			for rec := range t.all() {
				if rec.Actions.End == lang.Drop && rec.stage.live() && wanted(rec.Entry) && !yield(t, rec) {
					return
				}
			}
		}
	}
}

// afarWork is the most that is spent on one drop. A bypass is a warning, and so not finding one is no reason for an error.
const afarWork = 20 * leastWork

// bypassAfar looks for a packet that gets past a drop at a site, and that a rule of the chain which it then enters, on the
// switch to, addresses to what the drop forbids its sender. It tries the packets that are sent to the address which that rule takes.
func (w *walker) bypassAfar(from *pact.Site, chain *Chain, to *trace.Switch, t *ruleset.Table, drop *Entry) (found walk.Path, by *Entry) {
	defer func(kept int) { w.Budget = kept }(w.Budget)
	w.Budget = afarWork
	forbidden := drop.Match.Free(ruleset.PipelineFields)
	senders := forbidden.Free(hostDestinations).Intersect(fs.Match{walk.Entering(from.Tested())})
	leadsIn := func(p walk.Path, e *Entry, made fs.Edits) bool {
		direct := slices.DeleteFunc(slices.Concat(made, e.Hop(made)), func(edit fs.Edit) bool { return !hostDestinations.Has(edit.Dst.Field) })
		return w.Claiming(p, t, direct, drop, func(p walk.Path, _ fs.Edits) bool {
			if w.Solve(p) {
				found, by = p, e
			}
			return by != nil
		})
	}
	for far, e := range translationsInto(chain, forbidden) {
		for _, start := range senders.Intersect(e.Match.Free(^(hostDestinations | 1<<fs.EthType | 1<<fs.IPProto))) {
			if from.Reentering(&w.Walker, walk.Path{Box: start, Demands: &walk.Demand{Avoid: forbidden}}, func(p walk.Path, at *trace.Switch, view fs.Edits) bool {
				return at == to && w.Across(p, chain.pipeline.Tables[:far.Index], view, far.Tested, func(p walk.Path, view fs.Edits) bool {
					return w.Hitting(p, far, view, e, func(p walk.Path) bool {
						return walk.EachOutcome(p, e, func(p walk.Path, made fs.Edits) bool { return leadsIn(p, e, made) })
					})
				})
			}) {
				return found, by
			}
		}
	}
	return found, nil
}

// translationsInto yields the rules that may give a packet a destination in m.
func translationsInto(c *Chain, m fs.Match) iter.Seq2[*ruleset.Table, *Entry] {
	return func(yield func(*ruleset.Table, *Entry) bool) {
		named := m.Fields() & hostDestinations
		for _, t := range c.pipeline.Tables {
			for i := 0; i < len(m) && t.Rewritten&named != 0; i++ {
				if !t.Results.Overlapping(m[i].Free(sources|^ruleset.HeaderFields), fs.AnyClass, func(e *fs.Entry[*Entry]) bool {
					return e.Item.Rewrites(e.Item.Actions.Outcomes[0])&named == 0 || yield(t, e.Item)
				}) {
					return
				}
			}
		}
	}
}
