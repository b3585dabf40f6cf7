package report

import (
	"cmp"
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/policy"
)

// maxShifts bounds the classes of traffic in a plan.
const maxShifts = 100

// Plans reports what a compiled proposal would do to each chain that it changes.
func Plans(proposal *policy.Proposal) []client.Plan {
	var plans []client.Plan
	for _, move := range append(slices.Clip(proposal.Moves), proposal.Departures()...) {
		if move.Rules == move.From.Rules {
			continue
		}
		diff := proposal.Diff(move.From.Program, move.To.Program)
		before, after := move.From.Rules.Until(proposal.Halt), move.Rules.Until(proposal.Halt)
		plan := client.Plan{
			Switches: scope(proposal.After, move.Scopes),
			Rules:    ruleChanges(before, after),
			Flows: convert(diff.Flows, func(c compile.FlowChange) client.FlowChange {
				proposal.Halt.Check()
				return flowChange(c)
			}),
			Groups:  convert(diff.Groups, groupChange),
			Counts:  Count(diff.Flows),
			Traffic: traffic(conflict.Compare(before, after, maxShifts)),
		}
		services, more := conflict.CompareServices(before, after)
		for _, s := range services {
			plan.Services = append(plan.Services, client.ServiceChange{Service: s.Name, Before: s.Before, After: s.After, Gained: s.Gained, Lost: s.Lost})
		}
		if plan.MoreServices = more; move.Departs {
			plan.Switches = selectors(move.Scopes)
		}
		if len(plan.Rules)+len(plan.Flows)+len(plan.Groups)+len(plan.Traffic.Shifts) > 0 {
			plans = append(plans, plan)
		}
	}
	return plans
}

// Op names a change by whether its subject existed before it, and does after it.
func Op(before, after bool) client.Op {
	switch {
	case !before:
		return client.Added
	case !after:
		return client.Removed
	}
	return client.Changed
}

// Count sums up a difference of flows.
func Count(changes []compile.FlowChange) client.Counts {
	var counts client.Counts
	for _, change := range changes {
		switch {
		case change.Old == nil:
			counts.Added++
		case change.New == nil:
			counts.Removed++
		default:
			counts.Changed++
		}
	}
	return counts
}

func flowChange(c compile.FlowChange) client.FlowChange {
	return client.FlowChange{
		Op: Op(c.Old != nil, c.New != nil), Before: text(c.Old), After: text(c.New),
		Owner: name(c.Owner), Quiet: c.Owner.Rule != nil && c.Owner.Rule.Quiet,
	}
}

func groupChange(c compile.GroupChange) client.FlowChange {
	return client.FlowChange{Op: Op(c.Old != nil, c.New != nil), Before: text(c.Old), After: text(c.New)}
}

func text[T interface{ String() string }](entry *T) string {
	if entry == nil {
		return ""
	}
	return (*entry).String()
}

func ruleChanges(before, after *conflict.Chain) []client.RuleChange {
	changed := after.Changed()
	removed := map[string]bool{}
	for _, change := range changed {
		if change.New.Rule == nil {
			removed[change.Old.String()] = true
		}
	}
	surviving := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return removed[name] })
	}
	was, will := sharingOf(before), sharingOf(after)
	return convert(changed, func(c conflict.RuleChange) client.RuleChange {
		change := client.RuleChange{
			Op:     Op(c.Old.Rule != nil, c.New.Rule != nil),
			Before: optionalRule(c.Old), After: optionalRule(c.New),
		}
		if change.After != nil {
			change.ServedBy = will.owners[change.After.Name]
		} else {
			change.StaysFor = surviving(was.owners[change.Before.Name])
			change.PassesTo = slices.DeleteFunc(surviving(was.sharers[change.Before.Name]),
				func(name string) bool { return len(will.owners[name]) > 0 })
		}
		return change
	})
}

// sharing relates, by name, rules that have flows to the others that those serve.
type sharing struct{ sharers, owners map[string][]string }

func sharingOf(chain *conflict.Chain) sharing {
	s := sharing{sharers: map[string][]string{}, owners: map[string][]string{}}
	for ref, sharers := range chain.Sharers() {
		owner := ref.String()
		s.sharers[owner] = convert(sharers, name)
		for _, sharer := range s.sharers[owner] {
			s.owners[sharer] = append(s.owners[sharer], owner)
		}
	}
	for _, owners := range s.owners {
		slices.Sort(owners)
	}
	return s
}

// urgency is lowest for what a reviewer must not miss: traffic that a written rule
// no longer drops, then traffic that stops, that moves, and that starts.
func urgency(s conflict.Shift) int {
	const drop = string(lang.Drop)
	switch {
	case s.Before == drop && isWritten(s.BeforeRule):
		return 0
	case s.After == drop:
		return 1
	case s.Before != drop:
		return 2
	case isWritten(s.AfterRule):
		return 3
	}
	return 4
}

func isWritten(ref conflict.Ref) bool { return ref.Rule != nil && !ref.Rule.Quiet }

func traffic(t conflict.Traffic) client.Traffic {
	slices.SortStableFunc(t.Shifts, func(a, b conflict.Shift) int { return cmp.Compare(urgency(a), urgency(b)) })
	return client.Traffic{More: t.More, Undecided: t.Undecided, Shifts: convert(t.Shifts, func(s conflict.Shift) client.Shift {
		return client.Shift{
			Before: s.Before, After: s.After, Witness: s.Witness,
			BeforeRule: name(s.BeforeRule), AfterRule: name(s.AfterRule),
		}
	})}
}
