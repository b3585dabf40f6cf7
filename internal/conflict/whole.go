package conflict

import (
	"iter"
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A proof is the answer to a question about the whole chain.
type proof struct {
	packet    fs.Witness // empty if there is no such packet
	by        []*Entry
	undecided bool
	// unfollowed says that some of the packets go where the engine does not follow.
	unfollowed bool
}

// A question looks in a chain for an entering packet within s and outside avoid.
// It leaves the packet in the walker and returns its path.
type question func(c *Chain, s scope, avoid fs.Match) (path, bool)

// reprove brings a proof up to date with a change within s.
func (a *admission) reprove(was proof, s scope, ask question) (now proof) {
	if was.packet != "" && !stale(was.packet, s) {
		return was
	}
	if was.packet != "" || was.undecided {
		s = nil
	}
	now.undecided = !a.decide(func() {
		if p, ok := ask(a.next, s, nil); ok {
			now.packet = a.packet.Pack()
			for step := p.steps; step != nil; step = step.prev {
				now.by = append(now.by, step.rule)
			}
		}
	})
	return now
}

// first returns the first path that a walk from each of the boxes finds a packet on.
func (w *walker) first(from fs.Match, avoid fs.Match, walk func(start path, goal func(path) bool)) (found path, ok bool) {
	for _, b := range from {
		walk(path{box: b, demands: &demand{avoid: avoid}}, func(p path) bool {
			found, ok = p, w.solve(p)
			return ok || w.Exhausted()
		})
		if ok {
			break
		}
	}
	return found, ok
}

// changedRegion returns the region as a scope, and whether any packet is in it.
func (a *admission) changedRegion() (scope, bool) {
	region := a.next.region
	if len(region) == 1 && region[0] == nil {
		return nil, true
	}
	return region, len(region) > 0
}

// A switch lets a packet recirculate 6 times. Entering takes one. A choice takes
// one to commit and another if it hashes, and each after the first takes two
// more: one on entering and one to look its own zone up.
const spareRecirculations = 6 - 1 + 2

func recirculations(c *lang.Choice) int {
	if len(c.Options) > 1 && !c.RoundRobin {
		return 4
	}
	return 3
}

func (w *walker) translatingTwice() question {
	return w.choosing(2, 1, func(*lang.Choice) int { return 1 })
}

func (w *walker) recirculatingTooOften() question {
	return w.choosing(spareRecirculations+1, 4, recirculations)
}

// choosing asks for a packet whose choices cost at least total. None costs more than most.
func (w *walker) choosing(total, most int, cost func(*lang.Choice) int) question {
	chooses := func(e *Entry) bool { return e != nil && e.Actions.Choice != nil }
	var walk func(p path, tables []*Table, view fs.Edits, left int, goal func(path) bool) bool
	walk = func(p path, tables []*Table, view fs.Edits, left int, goal func(path) bool) bool {
		if left <= 0 {
			return goal(p)
		}
		ahead := 0
		for _, t := range tables {
			ahead += most * min(t.choices, 1)
		}
		if ahead < left {
			return false
		}
		cross := crossing{table: tables[0], view: view, live: testedBy(tables[1:])}
		if tables[0].choices > 0 {
			cross.single = chooses
		}
		return w.through(p, cross, func(p path, e *Entry, made fs.Edits) bool {
			if chooses(e) {
				return walk(p, tables[1:], view.Then(made), left-cost(e.Actions.Choice), goal)
			}
			return walk(p, tables[1:], view.Then(made), left, goal)
		})
	}
	// Most chains have no such packet, and that is quicker to see from each first choice on than from every way to it.
	possible := func(c *Chain, s scope) bool {
		for t, e := range c.firstChoices(s) {
			for _, b := range e.Match {
				if !w.Spend(1) || eachOutcome(path{box: b}, e, func(p path, made fs.Edits) bool {
					return walk(p, c.tables[t.at+1:], made, total-cost(e.Actions.Choice), w.solve)
				}) {
					return true
				}
			}
		}
		return false
	}
	return func(c *Chain, s scope, avoid fs.Match) (path, bool) {
		if !possible(c, s) {
			return path{}, false
		}
		return w.first(within(fs.Match{c.entry}, s), avoid, func(start path, goal func(path) bool) { walk(start, c.tables, nil, total, goal) })
	}
}

// firstChoices yields the choices that the entering packets in s may meet ahead of another table with choices.
func (c *Chain) firstChoices(s scope) iter.Seq2[*Table, *Entry] {
	return func(yield func(*Table, *Entry) bool) {
		choosers := slices.DeleteFunc(slices.Clone(c.tables), func(t *Table) bool { return t.choices == 0 })
		if len(choosers) < 2 {
			return
		}
		met := map[*Table]fs.Match{}
		for _, b := range within(fs.Everything(), s) {
			spread(c.tables, b, false, func(t *Table, b fs.Box) { met[t] = append(met[t], b) })
		}
		for _, t := range choosers[:len(choosers)-1] {
			for _, e := range distinct(slices.Collect(t.Overlapping(met[t]))) {
				if e.Actions.Choice != nil && !yield(t, e) {
					return
				}
			}
		}
	}
}

// judgeTranslations finds out what the chain's connections need of the switch.
func (a *admission) judgeTranslations() {
	if s, changed := a.changedRegion(); changed {
		c := a.next
		c.twice = a.reprove(c.twice, s, a.translatingTwice())
		if !c.TranslatesTwice() {
			c.tooDeep = proof{}
			return
		}
		c.tooDeep = a.reprove(c.tooDeep, s, a.recirculatingTooOften())
		c.tooDeep.by = slices.DeleteFunc(slices.Clone(c.tooDeep.by), func(e *Entry) bool { return e.Actions.Choice == nil })
	}
}

func (a *admission) worsensRegion(now, before question) bool {
	s, changed := a.changedRegion()
	return changed && a.worsens(s, now, before)
}

// worsens reports whether a packet within s goes wrong now and did not before,
// and leaves it in the walker.
func (a *admission) worsens(s scope, now, before question) (worse bool) {
	a.decide(func() {
		var known fs.Match // went wrong before
		for !a.Exhausted() {
			if _, ok := now(a.next, s, known); !ok {
				return
			}
			packet := a.packet
			p, ok := before(a.old, scope{packet.Box()}, nil)
			if !ok {
				a.packet, worse = packet, !a.Exhausted()
				return
			}
			known = append(known, a.cell(p, &packet))
			a.Spend(len(known))
		}
	})
	return worse
}
