package offline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/flowpact/flowpact/client"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/offline/ofctl"
)

// maxCover is the most flows that a finding names.
const maxCover = 8

// judgeHidden reports r if the flows above it in its table take all its packets.
func (j *judge) judgeHidden(r *rule) {
	w := j.perhaps
	switch j.inTable.Ask(&w.Search, func() bool { return w.hits(r, goal{}, w.anyPacket(r.table)) }) {
	case fs.Unknown:
		j.leaveUndecided(r, "within the work budget whether higher flows hide this one")
	case fs.No:
		if !j.reportHidden(r, true) {
			j.report(r, client.Finding{Severity: client.SeverityNote, Kind: Shadowing, Message: "never hit: no packet gets to it through its conjunction and the flows above"}, nil)
			r.dead = true
		}
	case fs.Yes:
	}
}

// reportHidden reports a flow that is never hit, if it can name a higher flow that takes some
// of its packets. inTable says that the flow would be hidden whatever packets arrived at its
// table.
func (j *judge) reportHidden(r *rule, inTable bool) bool {
	w := j.surely
	var taker *rule
	taken := func(otherActions bool) func(source) bool {
		return func(from source) bool {
			taker = j.taker(r, otherActions, from)
			return taker != nil
		}
	}
	find := func(otherActions bool) *path {
		if inTable {
			return j.example(r.table, taken(otherActions))
		}
		if j.acrossTables.Ask(&w.Search, func() bool { return taken(otherActions)(w.arrivals(r.table)) }) == fs.Yes {
			return &w.path
		}
		return nil
	}
	whose := "all its packets"
	if r.standsForClause {
		whose = fmt.Sprintf("all its packets that complete conjunction %d", r.Match.Conjunction)
	} else if !inTable {
		whose = fmt.Sprintf("all its packets that get to table %s", r.Table)
	}
	witness := find(true)
	if witness == nil {
		switch {
		case w.Exhausted():
			j.leaveUndecided(r, "within the work budget what becomes of the packets of this flow, which is never hit")
		case find(false) != nil:
			by, names := j.cover(r, taker, inTable)
			j.report(r, client.Finding{Severity: client.SeverityNote, Kind: Redundancy, Message: fmt.Sprintf("never hit: %s go to %s, and get the same actions", whose, names)}, nil, by...)
		default:
			return false
		}
		r.dead = true
		return true
	}
	by, names := j.cover(r, taker, inTable)
	difference := "which has other actions"
	if names != lines(taker) {
		difference = "and " + lines(taker) + " has other actions"
	}
	f := client.Finding{
		Severity: client.SeverityError, Kind: Shadowing, Message: fmt.Sprintf("never hit: %s go to %s, %s", whose, names, difference),
		Advice: []string{fmt.Sprintf("if it is meant as an exception, raise its priority above %d; otherwise remove it", taker.rank())},
	}
	if r.standsForClause {
		f.Advice = []string{fmt.Sprintf("if it is meant as an exception, raise all flows of the conjunction above priority %d; otherwise remove it", taker.rank())}
	}
	// A catch-all at any priority is a safety net too, if only earlier tables keep it from being hit.
	if r.isSafetyNet() || !inTable && len(r.may) == 0 {
		f.Severity, f.Advice = client.SeverityNote, nil
		f.Message = fmt.Sprintf("a safety net that is never hit: %s go to %s", whose, names)
	}
	if !inTable {
		f = j.unlessDoubted(f, r)
	}
	j.reportDead(r, unlessAlias(f, r, taker), witness, by...)
	return true
}

func (j *judge) reportDead(r *rule, f client.Finding, witness *path, by ...*rule) {
	r.dead, r.excused = true, f.Severity != client.SeverityNote
	if r.excused {
		clear(j.perhaps.unreachable)
	} else {
		witness = nil
	}
	j.report(r, f, witness, by...)
}

// taker finds a higher flow that some packet of r hits. otherActions says whether its actions
// must differ from r's or be the same.
func (j *judge) taker(r *rule, otherActions bool, from source) (found *rule) {
	w := j.surely
	hull, ok := r.hull()
	if !ok {
		return nil
	}
	take := func(other *rule) bool {
		if other.compare(r) > 0 && other.sameActions(r) != otherActions &&
			w.inside(r, nil, func(b fs.Box) bool { return w.hits(other, goal{box: b}, from) }) {
			found = other
		}
		return found != nil
	}
	// The flow that one packet hits is usually the answer, which saves looking at every
	// overlap.
	var p fs.Packet
	hull.Corner(&p)
	if winner := r.table.winner(&p); winner != nil && take(winner) {
		return found
	}
	seen := 0
	r.table.index.Overlapping(hull, ordinaryFlow|conjunctiveFlow, func(e *fs.Entry[*rule]) bool {
		seen++
		return (seen%lookupsPerProbe != 0 || w.Spend(1)) && !take(e.Item) && !w.Exhausted()
	})
	return found
}

// cover returns a few flows that together hide r, starting with first, and their names for a
// message.
func (j *judge) cover(r, first *rule, inTable bool) (by []*rule, names string) {
	by = []*rule{first}
	w := j.perhaps
	from, work := w.anyPacket(r.table), &j.inTable
	if !inTable {
		from, work = w.arrivals(r.table), &j.acrossTables
	}
	listed := func(other *rule) bool { return slices.Contains(by, other) }
	escapes := func() bool {
		return w.inside(r, nil, func(b fs.Box) bool {
			return w.passes(r.table, listed, goal{box: b}, from)
		})
	}
	for {
		outcome := work.Ask(&w.Search, escapes)
		if outcome == fs.No {
			return by, lines(by...)
		}
		// Of the flows that leave the least of r uncovered, the highest comes next.
		widest := fs.Widest[*rule]{Within: r.may, WinsTie: func(offered, kept *rule) bool { return offered.compare(kept) > 0 }}
		r.table.takers(&w.now, perhaps, maxLookup, func(other *rule, _ fs.Box) bool {
			if other.compare(r) > 0 {
				widest.Offer(other, other.may)
			}
			return true
		})
		next := widest.Item
		if outcome == fs.Unknown || next == nil || listed(next) || len(by) == maxCover {
			return by, lines(by...) + ", among others"
		}
		by = append(by, next)
	}
}

// judgeTies reports the flows that overlap an earlier one of their priority with other actions.
func (j *judge) judgeTies(t *table) {
	ranks := map[int][]*rule{}
	for _, r := range t.rules {
		if r.isJudged() && !r.dead {
			ranks[r.rank()] = append(ranks[r.rank()], r)
		}
	}
	for _, rank := range slices.Sorted(maps.Keys(ranks)) {
		peers := ranks[rank]
		classes := classifyActions(peers)
		if len(classes) == 1 {
			continue
		}
		var entries []fs.Entry[*rule]
		for _, r := range peers {
			hull, _ := r.hull()
			entries = append(entries, fs.Entry[*rule]{Box: hull, Item: r, Class: classes[r.Actions.Key]})
		}
		index := fs.Index[*rule]{}.Insert(entries)
		// The last flows come first: they have the most earlier flows to overlap, which
		// matters if the budget runs out.
		for _, r := range slices.Backward(peers) {
			j.judgeTie(r, index, ^classes[r.Actions.Key]|rareActions)
		}
	}
}

// rareActions is the class that all but the seven commonest actions share.
const rareActions fs.Class = 1 << 7

// classifyActions gives each of the commonest actions a class of its own. The index can then
// skip overlaps between flows with the same actions, whose number can be quadratic.
func classifyActions(rules []*rule) map[string]fs.Class {
	counts := map[string]int{}
	for _, r := range rules {
		counts[r.Actions.Key]++
	}
	classes := make(map[string]fs.Class, len(counts))
	for i, key := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }) {
		classes[key] = 1 << min(i, 7)
	}
	return classes
}

func (j *judge) judgeTie(r *rule, peers fs.Index[*rule], classes fs.Class) {
	var doubtful *rule
	hull, _ := r.hull()
	scan := newWalker(j.pipeline, surely)
	outcome := j.inTable.Ask(&scan.Search, func() (found bool) {
		seen := 0
		peers.Overlapping(hull, classes, func(e *fs.Entry[*rule]) bool {
			other := e.Item
			if seen++; other.place.Line >= r.place.Line || other.sameActions(r) || other.compare(r) != 0 {
				return seen%lookupsPerProbe != 0 || scan.Spend(1)
			}
			switch j.tie(r, other) {
			case fs.Yes:
				found = true
				j.report(r, unlessAlias(client.Finding{
					Severity: client.SeverityError, Kind: Intersection,
					Message: fmt.Sprintf("overlaps %s at priority %d with other actions: the switch may pick either", lines(other), r.rank()),
					Advice:  []string{"give the flow that should win a higher priority, or narrow one of the matches"},
				}, r, other), &j.surely.path, other)
			case fs.Unknown:
				doubtful = cmp.Or(doubtful, other)
			case fs.No:
			}
			return !found && scan.Spend(4)
		})
		return found
	})
	switch {
	case outcome == fs.Yes:
	case doubtful != nil:
		j.leaveUndecided(r, fmt.Sprintf("whether a packet gets to where it overlaps %s, which has its priority and other actions", lines(doubtful)), doubtful)
	case outcome == fs.Unknown:
		j.leaveUndecided(r, "within the work budget whether it overlaps a flow of its priority")
	}
}

// tie asks whether a packet arrives that both flows match and no higher flow takes.
func (j *judge) tie(a, b *rule) fs.Answer {
	t := a.table
	var differing fs.Box
	if a.Actions.SameIfUntracked(b.Actions) {
		differing = fs.Box{{Field: ofctl.CtState, Set: ofctl.TrackedStates}}
	}
	above := func(other *rule) bool { return other.compare(a) > 0 || other.compare(b) > 0 }
	both := func(w *walker, from source) func() bool {
		return func() bool {
			return w.inside(a, differing, func(inA fs.Box) bool {
				return w.inside(b, inA, func(common fs.Box) bool { return w.passes(t, above, goal{box: common}, from) })
			})
		}
	}
	j.shown.coarse.focus = a.may.Fields() | b.may.Fields()
	switch {
	case !a.Match.Box.Overlaps(b.Match.Box),
		j.inTable.Ask(&j.shown.Search, both(j.shown, j.shown.anyPacket(t))) == fs.No,
		j.acrossTables.Ask(&j.shown.Search, both(j.shown, j.shown.arrivals(t))) == fs.No:
		return fs.No
	case j.acrossTables.Ask(&j.surely.Search, both(j.surely, j.surely.arrivals(t))) == fs.Yes:
		return fs.Yes
	}
	return fs.Unknown
}
