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

func recirculations(hashes bool) int {
	if hashes {
		return 4
	}
	return 3
}

func (w *walker) translatingTwice() question {
	return w.choosing(2, func(bool) int { return 1 })
}

func (w *walker) recirculatingTooOften() question {
	return w.choosing(spareRecirculations+1, recirculations)
}

// No choice is made for a reply.
var requests = lang.MustMatch("!ct.rpl")

// choosing asks for a packet whose choices cost at least total.
func (w *walker) choosing(total int, cost func(hashes bool) int) question {
	return func(c *Chain, s scope, avoid fs.Match) (found walk.Path, ok bool) {
		search := choiceSearch{w, c.pipeline.Tables, cost}
		for t, e := range search.firsts(s, total) {
			if found, ok = w.FirstPath(within(c.pipeline.Origins(e.Match, t.Index), s).Intersect(requests), avoid, func(start walk.Path, goal func(walk.Path) bool) {
				w.Across(walk.Sketched(start), search.tables[:t.Index], nil, ruleset.TestedBy(search.tables[t.Index:]), func(p walk.Path, view fs.Edits) bool {
					return w.Hitting(p, t, view, e, func(p walk.Path) bool {
						return w.Narrow(p, view, e.Actions.Survives, func(p walk.Path) bool {
							return walk.EachOutcome(p, e, func(p walk.Path, made fs.Edits) bool {
								return search.follow(p, t.Index+1, view.Then(made), total-cost(e.Actions.Choice.Hashes()), goal)
							})
						})
					})
				})
			}); ok || w.Exhausted() {
				break
			}
		}
		return found, ok
	}
}

// A choiceSearch adds up what the choices on a path cost.
type choiceSearch struct {
	*walker
	tables []*ruleset.Table
	cost   func(hashes bool) int
}

func chooses(e *Entry) bool { return e != nil && e.Actions.Choice != nil }

func hasChoices(t *ruleset.Table) bool { return t.Choices > 0 }

// follow takes a path on from a table until its further choices have cost so much.
func (s *choiceSearch) follow(p walk.Path, at int, view fs.Edits, left int, goal func(walk.Path) bool) bool {
	if left <= 0 {
		return goal(p)
	}
	if !slices.ContainsFunc(s.tables[at:], hasChoices) {
		return false
	}
	cross := walk.Crossing{Table: s.tables[at], View: view, Live: ruleset.TestedBy(s.tables[at+1:])}
	if hasChoices(cross.Table) {
		cross.Single = chooses
	}
	return s.Through(p, cross, func(p walk.Path, e *Entry, made fs.Edits) bool {
		if chooses(e) {
			return s.follow(p, at+1, view.Then(made), left-s.cost(e.Actions.Choice.Hashes()), goal)
		}
		return s.follow(p, at+1, view.Then(made), left, goal)
	})
}

// firsts yields the choices that the entering packets in a scope may meet, and from which on they may cost a total.
// Most chains have none, and that is quicker to see from each choice on than from every path to it.
func (s *choiceSearch) firsts(region scope, total int) iter.Seq2[*ruleset.Table, *Entry] {
	return func(yield func(*ruleset.Table, *Entry) bool) {
		choosers := slices.DeleteFunc(slices.Clone(s.tables), func(t *ruleset.Table) bool { return !hasChoices(t) })
		most := 0
		for _, t := range choosers {
			most += s.cost(t.Hashes > 0)
		}
		if len(choosers) < 2 || most < total {
			return
		}
		met := map[*ruleset.Table]fs.Match{}
		for _, b := range within(fs.Everything(), region) {
			walk.Spread(s.tables, b, false, func(t *ruleset.Table, b fs.Box) { met[t] = append(met[t], b) })
		}
		for _, t := range choosers[:len(choosers)-1] {
			tried := map[*Entry]bool{}
			for e := range t.Overlapping(met[t]) {
				if !chooses(e) || tried[e] {
					continue
				}
				if tried[e] = true; len(tried) == manyChoices && !s.anySketchCosts(t, total) {
					break
				}
				if s.mayCost(t, e, slices.Collect(e.Images), total) && !yield(t, e) {
					return
				}
			}
		}
	}
}

// manyChoices is how many are tried one by one before the table's sketches are.
const manyChoices = 8

func (s *choiceSearch) anySketchCosts(t *ruleset.Table, total int) bool {
	return t.Sketches() == nil || slices.ContainsFunc(t.Sketches(), func(sketch ruleset.Sketch) bool {
		return chooses(sketch.Example) && s.mayCost(t, sketch.Example, fs.Match{sketch.Image}, total)
	})
}

// mayCost reports whether a choice, which makes the packets of image, may cost a total together with later ones.
func (s *choiceSearch) mayCost(t *ruleset.Table, e *Entry, image fs.Match, total int) bool {
	return slices.ContainsFunc(coarse(image), func(b fs.Box) bool {
		sum := s.cost(e.Actions.Choice.Hashes())
		walk.Spread(s.tables[t.Index+1:], b, false, func(later *ruleset.Table, b fs.Box) {
			most := 0
			dearer := func(hit *Entry) bool { return chooses(hit) && s.cost(hit.Actions.Choice.Hashes()) > most }
			for sum+most < total && hasChoices(later) && later.Meets(b, ruleset.AnyEdit) &&
				s.Solve(walk.Path{Box: b}.Demanding(walk.Demand{Table: later, Classes: ruleset.AnyEdit, Accept: dearer})) {
				most = s.cost(later.First(&s.Packet).Actions.Choice.Hashes())
			}
			sum += most
		})
		return sum >= total
	})
}

// judgeTranslations finds out what the chain's connections need of the switch.
func (a *admission) judgeTranslations() {
	s, changed := a.changedRegion()
	if s != nil && len(a.beforeChoices) <= len(s)+manyOrigins {
		s, changed = a.beforeChoices, a.beforeChoices != nil
	}
	if changed {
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
