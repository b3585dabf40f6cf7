package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// datapathWork is the work for each logical flow. Its finding is a warning, and so is not worth more.
const datapathWork = 4 * leastWork

// judgeDatapaths finds the logical flows that the earlier tables of their pipeline keep every packet from.
func (a *admission) judgeDatapaths(txn *transaction, deltas []*delta) {
	if txn.Logical == nil || !slices.ContainsFunc(deltas, func(d *delta) bool { return d.table.txn == txn && d.table.IsInner() && len(d.added)+len(d.removed) > 0 }) {
		return
	}
	for _, t := range txn.inner {
		recs := slices.Collect(t.all())
		cutBy := make([]*Entry, len(recs))
		inParallel(a.Halt, len(recs), func(w *walker, i int) {
			if by := hindrance(t.Table, recs[i].Entry); by != nil && recs[i].stage.live() && !w.reachesFlow(t.Table, recs[i].Entry) {
				cutBy[i] = by
			}
		})
		for i, rec := range recs {
			if rec.cutBy != cutBy[i] {
				a.writable(rec.Entry).cutBy = cutBy[i]
			}
		}
	}
}

// hindrance returns a flow in an earlier table of e's pipeline that drops some of its packets, or rewrites a header that it tests.
func hindrance(t *ruleset.Table, e *Entry) (found *Entry) {
	_, number := lang.DescribeStage(t.Stage)
	sent := e.Match.Free(fs.Registers | lang.ConnectionFields | 1<<fs.Flags | 1<<fs.OutPort)
	for _, earlier := range t.Inner {
		if earlier.Stage >= t.Stage || earlier.Stage < t.Stage-number {
			continue
		}
		for _, other := range ruleset.Distinct(slices.Collect(earlier.Overlapping(sent))) {
			rewrites := other.Actions.Script.Written()&e.Match.Fields()&ruleset.HeaderFields != 0
			if (rewrites || other.Actions.End == lang.Drop) && slices.ContainsFunc(sent, other.Match.Free(fs.Registers).Encloses) {
				return other
			}
		}
	}
	return nil
}

// reachesFlow reports whether a packet that enters either pipeline of a flow's datapath may hit it.
func (w *walker) reachesFlow(t *ruleset.Table, e *Entry) bool {
	w.Budget = datapathWork
	run := walk.Run{
		Walker: &w.Walker, At: t, Barred: func(hit *Entry) bool { return hit.Place.Stage == lang.OutputStage },
		Arrive: func(p walk.Path, view fs.Edits) bool { return w.Hitting(p, t, view, e, w.Solve) },
	}
	entering := walk.Entering(fs.Registers).Set(fs.Datapath, e.Match[0].Get(fs.Datapath))
	return slices.ContainsFunc(t.Inner, func(first *ruleset.Table) bool {
		_, number := lang.DescribeStage(first.Stage)
		return number == 0 && run.Calling(walk.Flight{Path: walk.Path{Box: entering}}, first)
	})
}
