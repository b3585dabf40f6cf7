package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// judgeStages works out what a transaction's stages mean for each other: which
// rules the earlier ones keep every packet from, and which can be merged.
func (a *admission) judgeStages(txn *transaction) {
	var deltas []*delta
	for _, d := range a.deltas {
		if d.table.txn == txn {
			deltas = append(deltas, d)
			for _, rec := range d.removed {
				a.unmerge(rec)
			}
		}
	}
	was := a.old.transaction(txn.Name)
	if deltas == nil || len(txn.tables) < 2 && (was == nil || len(was.tables) < 2) {
		return
	}

	im := newImpact()
	whole := a.restaged[txn] || a.reordered || slices.ContainsFunc(deltas, (*delta).isLarge) || !a.isSmall()
	if !whole {
		for _, d := range deltas {
			im.follow(a.Halt, txn, was, d.table.Place, entriesOf(d.removed))
			im.follow(a.Halt, txn, txn, d.table.Place, append(entriesOf(d.added), d.shifted...))
		}
	}
	if whole {
		for _, t := range txn.tables {
			if !t.Undo {
				a.judgeArrivals(a.writableAll(t), nil)
			}
		}
		return
	}
	var recs []*record
	scopes := map[*Entry]scope{}
	im.each(func(_ *Table, rec *record, s scope) {
		if settled := rec.Quiet || rec.stage.live() && rec.arrival != "" && !stale(rec.arrival, s); !settled || rec.Ends() {
			recs, scopes[rec.Entry] = append(recs, a.writable(rec.Entry)), s
		}
	})
	a.judgeArrivals(recs, scopes)
}

func entriesOf(recs []*record) []*Entry {
	entries := make([]*Entry, len(recs))
	for i, rec := range recs {
		entries[i] = rec.Entry
	}
	return entries
}

// judgeArrivals finds for each rule a packet that the earlier stages let reach it. Only its scope, if it has one, has changed.
func (a *admission) judgeArrivals(recs []*record, scopes map[*Entry]scope) {
	tableOf := func(rec *record) *Table { return a.next.byPlace[*rec.Place] }
	judged := func(t *Table, rec *record) bool { return rec.stage.live() && len(t.Earlier()) > 0 && !t.txn.strays() }
	ask := func(w *walker, i int) fs.Witness {
		if t, rec := tableOf(recs[i]), recs[i]; judged(t, rec) && !rec.Quiet {
			return w.arrival(t, rec, scopes[rec.Entry])
		}
		return ""
	}
	decideAll(a, len(recs), ask, func(i int, arrival fs.Witness, decided bool) {
		t, rec := tableOf(recs[i]), recs[i]
		a.unmerge(rec)
		if rec.arrival, rec.cutOff = arrival, false; judged(t, rec) {
			rec.cutOff = decided && arrival == "" && !rec.Quiet
			a.merge(a.next.tables[t.Index-1], t, rec)
		}
	})
}

func (w *walker) arrival(t *Table, rec *record, s scope) fs.Witness {
	if rec.arrival != "" && !stale(rec.arrival, s) {
		return rec.arrival
	}
	if !rec.cutOff {
		s = nil
	}
	alone := walk.Pipeline{Tables: t.Siblings}
	if len(t.txn.After) == 0 {
		alone = walk.NewPipeline(t.Siblings)
	}
	for origins := range alone.DirectFirst(rec.Match, len(t.Earlier())) {
		for _, b := range within(origins, s) {
			if w.Claiming(walk.Sketched(walk.Path{Box: b}), t.Table, nil, rec.Entry, func(p walk.Path, _ fs.Edits) bool { return w.Solve(p) }) && !w.Exhausted() {
				return w.Packet.Pack()
			}
		}
	}
	return ""
}

// merge folds a rule that ends the chain into the rules of the stage before, if
// their edits send all of their packets to it and nothing else does.
func (a *admission) merge(previous, t *Table, rec *record) {
	if !rec.Ends() || !rec.Actions.IsPlain() || rec.Learns || rec.Logs || rec.pins > 0 || rec.stage.leansOn != nil || rec.cutOff ||
		previous.Undo || previous.Written&rec.Match.Fields() == 0 {
		return
	}
	var feeders []*Entry
	feeds := func(e *Entry) bool { return a.feeds(previous, e, t, rec.Entry) }
	decided := a.decide(func() {
		others := walk.Crossing{Table: previous.Table, Live: t.Tested, Barred: feeds}
		for _, b := range (walk.Pipeline{Tables: []*ruleset.Table{previous.Table}}).Origins(rec.Match, 1) {
			if a.Through(walk.Path{Box: b}, others, func(p walk.Path, _ *Entry, made fs.Edits) bool {
				return a.Hitting(p, t.Table, made, rec.Entry, a.Solve)
			}) {
				return
			}
		}
		for _, b := range rec.Match {
			previous.Results.Overlapping(b, ruleset.AnyEdit, func(e *fs.Entry[*Entry]) bool {
				if feeds(e.Item) {
					feeders = append(feeders, e.Item)
				}
				return a.Spend(1)
			})
		}
	})
	if decided && feeders != nil {
		rec.feeders = ruleset.Distinct(feeders)
		for _, e := range rec.feeders {
			a.writable(e).mergedWith = rec.Entry
		}
	}
}

// feeds reports whether e, in the table before t, makes an edit that target
// depends on and that sends it every packet.
func (w *walker) feeds(previous *Table, e *Entry, t *Table, target *Entry) bool {
	a := e.Actions
	if a.End != lang.Next || a.Written&target.Match.Fields() == 0 || !a.IsPlain() || a.Tracks || a.Notify || e.Learns || e.Logs {
		return false
	}
	if v := &previous.record(e).stage; !v.live() || v.leansOn != nil {
		return false
	}
	image := fs.Match(slices.Collect(e.Images))
	if !w.Covers(target.Match, image) {
		return false
	}
	for other := range t.Overlapping(image) {
		if other.Before(target) {
			return false
		}
	}
	return true
}

func (a *admission) unmerge(rec *record) {
	for _, e := range rec.feeders {
		if feeder := a.writable(e); feeder != nil && feeder.mergedWith == rec.Entry {
			feeder.mergedWith = nil
		}
	}
	if rec.version == a.next.version {
		rec.feeders = nil
	}
}
