package conflict

import (
	"iter"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	"github.com/flowpact/flowpact/internal/conflict/wording"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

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
	var follow func(p walk.Path, tables []*ruleset.Table, view fs.Edits, left int, goal func(walk.Path) bool) bool
	follow = func(p walk.Path, tables []*ruleset.Table, view fs.Edits, left int, goal func(walk.Path) bool) bool {
		if left <= 0 {
			return goal(p)
		}
		ahead := 0
		for _, t := range tables {
			ahead += most * min(t.Choices, 1)
		}
		if ahead < left {
			return false
		}
		cross := walk.Crossing{Table: tables[0], View: view, Live: ruleset.TestedBy(tables[1:])}
		if tables[0].Choices > 0 {
			cross.Single = chooses
		}
		return w.Through(p, cross, func(p walk.Path, e *Entry, made fs.Edits) bool {
			if chooses(e) {
				return follow(p, tables[1:], view.Then(made), left-cost(e.Actions.Choice), goal)
			}
			return follow(p, tables[1:], view.Then(made), left, goal)
		})
	}
	// Most chains have no such packet, and that is quicker to see from each first choice on than from every path to it.
	possible := func(c *Chain, s scope) bool {
		for t, e := range c.firstChoices(s) {
			for _, b := range e.Match {
				if !w.Spend(1) || walk.EachOutcome(walk.Path{Box: b}, e, func(p walk.Path, made fs.Edits) bool {
					return follow(p, c.pipeline.Tables[t.Index+1:], made, total-cost(e.Actions.Choice), w.Solve)
				}) {
					return true
				}
			}
		}
		return false
	}
	return func(c *Chain, s scope, avoid fs.Match) (walk.Path, bool) {
		if !possible(c, s) {
			return walk.Path{}, false
		}
		return w.FirstPath(within(fs.Match{c.pipeline.Entry}, s), avoid, func(start walk.Path, goal func(walk.Path) bool) { follow(start, c.pipeline.Tables, nil, total, goal) })
	}
}

// firstChoices yields the choices that the entering packets in s may meet ahead of another table with choices.
func (c *Chain) firstChoices(s scope) iter.Seq2[*ruleset.Table, *Entry] {
	return func(yield func(*ruleset.Table, *Entry) bool) {
		choosers := slices.DeleteFunc(slices.Clone(c.pipeline.Tables), func(t *ruleset.Table) bool { return t.Choices == 0 })
		if len(choosers) < 2 {
			return
		}
		met := map[*ruleset.Table]fs.Match{}
		for _, b := range within(fs.Everything(), s) {
			walk.Spread(c.pipeline.Tables, b, false, func(t *ruleset.Table, b fs.Box) { met[t] = append(met[t], b) })
		}
		for _, t := range choosers[:len(choosers)-1] {
			for _, e := range ruleset.Distinct(slices.Collect(t.Overlapping(met[t]))) {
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

// appendLimit adds the finding for a packet that recirculates too often.
func (c *Chain) appendLimit(findings []Finding) []Finding {
	if c.tooDeep.packet == "" {
		return findings
	}
	packet, rules := c.tooDeep.packet.Packet(), c.refs(c.tooDeep.by)
	slices.Reverse(rules[1:])
	f := Finding{Severity: Error, Kind: Limit, Resolution: Rejected, Rule: rules[0], By: rules[1:], Witness: lang.FormatPacket(&packet, 0)}
	f.Message, f.Advice = wording.TooManyRecirculations(f.Rule, f.By)
	return append(findings, f)
}
