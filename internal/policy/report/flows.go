package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// Tables is what a switch should hold, and what it has counted.
type Tables struct {
	// Switch is its datapath id.
	Switch  string
	Program *compile.Program
	Edge    []wire.Flow
	Learnt  []LearntFlow
	// Counters, unless nil, has every flow that the switch holds. No other is listed.
	Counters map[wire.FlowKey]Counters
}

// A LearntFlow is a flow of the learnt rule Key, which refines Rule.
type LearntFlow struct {
	Flow      wire.Flow
	Rule, Key string
}

// Counters say how much traffic has hit a flow.
type Counters struct{ Packets, Bytes uint64 }

// A Filter selects the flows that serve a rule whose name it accepts. The nil
// filter selects all, the controller's own included.
type Filter func(rule string) bool

// OfRule selects the flows that serve one rule.
func OfRule(name string) Filter { return func(rule string) bool { return rule == name } }

// OfTransaction selects the flows that serve the rules of one transaction.
func OfTransaction(name string) Filter {
	prefix := name + "/"
	return func(rule string) bool { return strings.HasPrefix(rule, prefix) }
}

// Flows lists flows in the order that packets meet them.
func Flows(tables Tables, filter Filter) []client.Flow {
	flows := []client.Flow{}
	add := func(flow wire.Flow, rules []string, learnt string) {
		counters, held := tables.Counters[flow.Key()]
		if (tables.Counters != nil && !held) || (filter != nil && !slices.ContainsFunc(rules, filter)) {
			return
		}
		flows = append(flows, client.Flow{
			Switch: tables.Switch, Table: flow.Table, Priority: flow.Priority, Flow: flow.String(),
			Rules: rules, References: len(rules), Learnt: learnt,
			Packets: counters.Packets, Bytes: counters.Bytes,
		})
	}
	shared := sharingOf(tables.Program.Chain())
	for owned := range tables.Program.Flows() {
		add(owned.Flow, shared.users(convert(owned.Owners, name)), "")
	}
	for _, flow := range tables.Edge {
		add(flow, []string{}, "")
	}
	for _, learnt := range tables.Learnt {
		add(learnt.Flow, []string{learnt.Rule}, learnt.Key)
	}
	slices.SortFunc(flows, func(a, b client.Flow) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(b.Priority, a.Priority), strings.Compare(a.Flow, b.Flow))
	})
	return flows
}

// users returns the owners of a flow, then the other rules that it serves.
func (s sharing) users(owners []string) []string {
	var sharers []string
	for _, owner := range owners {
		sharers = append(sharers, s.sharers[owner]...)
	}
	slices.Sort(sharers)
	sharers = slices.DeleteFunc(slices.Compact(sharers), func(name string) bool { return slices.Contains(owners, name) })
	return append(owners, sharers...)
}
