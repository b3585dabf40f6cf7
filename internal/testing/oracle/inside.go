package oracle

import (
	"cmp"
	"slices"
)

// stagePackets returns a packet of each kind that the stages' matches tell apart.
func stagePackets(stages ...*stage) []Packet {
	var v vocabulary
	for _, s := range stages {
		for _, r := range s.rules {
			v.tests = append(v.tests, r.Match.tests...)
		}
	}
	return v.packets(anyMetadata)
}

// order sorts a stage by priority, then as listed. Promotion takes the rules in
// that order and puts each just above the first one placed that strictly contains it.
func (s *stage) order(policy Policy) {
	s.packets = stagePackets(s)
	slices.SortStableFunc(s.rules, func(a, b *Rule) int { return cmp.Compare(b.priority, a.priority) })
	if policy != Promote {
		return
	}
	var placed []*Rule
	for _, r := range s.rules {
		at := slices.IndexFunc(placed, func(other *Rule) bool { return other.contains(r) && !r.contains(other) })
		if at < 0 {
			at = len(placed)
		} else {
			r.promotedAbove = placed[at]
		}
		placed = slices.Insert(placed, at, r)
	}
	s.rules = placed
}

// some reports whether a packet of r's match satisfies the condition.
func (r *Rule) some(condition func(Packet) bool) bool {
	return slices.ContainsFunc(r.stage.packets, func(p Packet) bool { return r.Match.Has(p) && condition(p) })
}

// every reports whether all the packets of r's match satisfy the condition.
func (r *Rule) every(condition func(Packet) bool) bool {
	return !r.some(func(p Packet) bool { return !condition(p) })
}

func (r *Rule) contains(other *Rule) bool { return other.every(r.Match.Has) }
func (r *Rule) equals(other *Rule) bool   { return r.contains(other) && other.contains(r) }

func (r *Rule) intersects(other *Rule) bool {
	return r.some(other.Match.Has) && !r.contains(other) && !other.contains(r)
}

func (r *Rule) actsLike(other *Rule) bool { return other != nil && r.Actions.same(other.Actions) }

// everHit returns the rules that some packet hits when t runs alone. With
// "after", the metadata may be whatever an earlier transaction left there.
func (t *transaction) everHit() map[*Rule]bool {
	hit := map[*Rule]bool{}
	for _, p := range new(vocabulary).addRules(t.rules()).packets(len(t.after) > 0) {
		for _, s := range travel(p, t) {
			hit[s.rule] = true
		}
	}
	return hit
}

// judgeInside applies the table under "Inside one transaction".
func (t *transaction) judgeInside() (findings []Finding) {
	hit := t.everHit()
	for _, r := range t.rules() {
		if f, found := r.insideFinding(r.stage != t.stages[0] && !hit[r]); found {
			findings = append(findings, f)
		}
	}
	return findings
}

func (r *Rule) insideFinding(keptFromIt bool) (Finding, bool) {
	policy, at := r.owner.policy, slices.Index(r.stage.rules, r)
	earlier, others := r.stage.rules[:at], slices.Concat(r.stage.rules[:at], r.stage.rules[at+1:])
	getsTheSameFrom := func(rules []*Rule) func(Packet) bool {
		return func(p Packet) bool { return r.actsLike(firstHit(rules, p)) }
	}
	firstEqual := slices.IndexFunc(earlier, r.equals)
	covered := r.every(func(p Packet) bool { return firstHit(earlier, p) != nil })
	rival := func(other *Rule) bool {
		return other.priority == r.priority && !r.actsLike(other) && r.intersects(other)
	}

	var row Row
	switch {
	case r.every(constant(false).Has):
		row = MatchesNothing
	case policy == Promote && firstEqual >= 0 && !r.actsLike(earlier[firstEqual]):
		row = Contradicted
	case r.every(getsTheSameFrom(earlier)):
		row = RepeatsEarlierRules
	case r.promotedAbove != nil && r.every(getsTheSameFrom(others)):
		row = PromotedInVain
	case covered && policy == Reject:
		row = CoveredAndRejected
	case covered:
		row = Covered
	case keptFromIt:
		row = KeptOutByStages
	case policy != Keep && slices.ContainsFunc(earlier, rival):
		row = SplitInside
	case r.promotedAbove == nil || r.actsLike(r.promotedAbove):
		return Finding{}, false
	case r.promotedAbove.priority > r.priority:
		row = PromotedOverPriority
	default:
		row = Promoted
	}

	losesIt := func(p Packet) bool { return r.Match.Has(p) && !getsTheSameFrom(earlier)(p) }
	f := Finding{Row: row, Rule: r.Name, stage: r.stage, shows: losesIt}
	if !r.some(losesIt) {
		f.anyOf = r.Match.Has
	}
	return f, true
}
