package conflict

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/halt"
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

	im := newImpact(txn.byID.Len())
	whole := a.restaged[txn] || a.reordered || slices.ContainsFunc(deltas, (*delta).isLarge)
	if !whole {
		for _, d := range deltas {
			im.follow(a.Halt, txn, was, d.table.Place, entriesOf(d.removed))
			im.follow(a.Halt, txn, txn, d.table.Place, append(entriesOf(d.added), d.shifted...))
		}
	}
	if whole || im.overflowed() {
		for _, t := range txn.tables {
			if !t.undo {
				for _, rec := range a.writableAll(t) {
					a.judgeArrival(t, rec, nil)
				}
			}
		}
		return
	}
	for _, e := range im.order {
		a.judgeArrival(a.next.byPlace[*e.Place], a.writable(e), im.scopes[e])
	}
}

func entriesOf(recs []*record) []*Entry {
	entries := make([]*Entry, len(recs))
	for i, rec := range recs {
		entries[i] = rec.Entry
	}
	return entries
}

// follow adds the rules of txn's later stages that packets of the changed rules
// may meet, going by the tables of one version of it.
func (im *impact) follow(signal halt.Signal, txn, version *transaction, place *Place, changed []*Entry) {
	alone := pipeline{tables: version.tables}
	at := slices.IndexFunc(alone.tables, func(t *Table) bool { return *t.Place == *place })
	for _, e := range changed {
		signal.Check()
		for _, origin := range alone.origins(e.Match, at) {
			spread(alone.tables, origin, false, func(t *Table, b fs.Box) {
				if t.Stage >= place.Stage && t != alone.tables[0] {
					im.add(txn.table(t.Stage, t.undo), fs.AnyClass, b, origin)
				}
			})
		}
	}
}

func (a *admission) judgeArrival(t *Table, rec *record, s scope) {
	a.Halt.Check()
	a.unmerge(rec)
	earlier := t.before()
	if !rec.stage.live() || len(earlier) == 0 || t.txn.strays() {
		rec.arrival, rec.cutOff = "", false
		return
	}
	if !rec.cutOff && (rec.arrival == "" || stale(rec.arrival, s)) {
		rec.arrival, s = "", nil
	}
	if rec.arrival == "" && !rec.quiet {
		alone := pipeline{tables: t.txn.tables}
		if len(t.txn.After) == 0 {
			alone = newPipeline(t.txn.tables)
		}
		decided := a.decide(func() {
			for _, b := range within(alone.origins(rec.Match, len(earlier)), s) {
				if a.claiming(path{box: b}, t, nil, rec.Entry, func(p path, _ fs.Edits) bool { return a.solve(p) }) {
					rec.arrival = a.packet.Pack()
					return
				}
			}
		})
		if !decided {
			rec.arrival = ""
		}
		rec.cutOff = decided && rec.arrival == ""
	}
	a.merge(earlier[len(earlier)-1], t, rec)
}

// merge folds a rule that ends the chain into the rules of the stage before, if
// their edits send all of their packets to it and nothing else does.
func (a *admission) merge(previous, t *Table, rec *record) {
	if !rec.ends() || !rec.Actions.IsPlain() || rec.Learns || rec.pins > 0 || rec.stage.leansOn != nil || rec.cutOff ||
		previous.undo || previous.written&rec.Match.Fields() == 0 {
		return
	}
	var feeders []*Entry
	feeds := func(e *Entry) bool { return a.feeds(previous, e, t, rec.Entry) }
	decided := a.decide(func() {
		others := crossing{table: previous, live: t.tested, barred: feeds}
		for _, b := range (pipeline{tables: []*Table{previous}}).origins(rec.Match, 1) {
			if a.through(path{box: b}, others, func(p path, _ *Entry, made fs.Edits) bool {
				return a.hitting(p, t, made, rec.Entry, a.solve)
			}) {
				return
			}
		}
		for _, b := range rec.Match {
			previous.results.Overlapping(b, anyEdit, func(e *fs.Entry[*Entry]) bool {
				if feeds(e.Item) {
					feeders = append(feeders, e.Item)
				}
				return a.Spend(1)
			})
		}
	})
	if decided && feeders != nil {
		rec.feeders = distinct(feeders)
		for _, e := range rec.feeders {
			a.writable(e).mergedWith = rec.Entry
		}
	}
}

// feeds reports whether e, in the table before t, makes an edit that target
// depends on and that sends it every packet.
func (w *walker) feeds(previous *Table, e *Entry, t *Table, target *Entry) bool {
	a := e.Actions
	if a.End != lang.Next || a.Written&target.Match.Fields() == 0 || !a.IsPlain() || a.Tracks || a.Notify || e.Learns {
		return false
	}
	if v := &previous.record(e).stage; !v.live() || v.leansOn != nil {
		return false
	}
	image := fs.Match(slices.Collect(e.images))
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
