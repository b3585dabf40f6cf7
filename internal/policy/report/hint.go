package report

import (
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/conflict/pact"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	"github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/policy"
)

// A hint is a courtesy, so little is spent on it.
const (
	hintTraces = 32
	hintWork   = 1 << 16
)

// unsendable are the fields that the chain fills in, not the sender.
const unsendable = flowspace.Registers | lang.ConnectionFields | 1<<flowspace.OutPort | 1<<flowspace.Flags

// hint completes a packet that fell off the end of the chain, so that it does
// not. People leave out what every real packet has, such as the router's MAC.
func hint(live *conflict.Node, chain *policy.Chain, packet string, traced pact.Trace) *client.Hint {
	if slices.ContainsFunc(traced.Paths, func(w pact.Leg) bool { return !fallsOff(w.Path) }) {
		return nil
	}
	parser, _ := lang.NewParser(nil) // Only a set can be wrong.
	given, err := parser.Match(packet)
	if err != nil {
		return nil
	}
	traces, search := 0, flowspace.Search{Budget: hintWork}
	for _, entry := range chain.Entries {
		for _, rule := range entry.Transaction.Rules {
			var fuller flowspace.Packet
			if rule.Actions.End == lang.Drop || rule.Match.Fields()&unsendable != 0 ||
				!rule.Match.Overlaps(given) || !search.Common(given, rule.Match, &fuller) {
				continue
			}
			text := lang.FormatPacket(&fuller, 0)
			if other, err := live.Trace(text); err == nil && !slices.ContainsFunc(other.Paths, missesOrDrops(entry.Name(), rule.ID)) {
				return &client.Hint{Packet: text, Rule: entry.Name() + "/" + rule.ID}
			}
			if traces++; traces == hintTraces {
				return nil
			}
		}
	}
	return nil
}

func fallsOff(way trace.Path) bool {
	return !slices.ContainsFunc(way.Hops, func(s trace.Hop) bool { return s.Rule != nil && s.Rule.Actions.End != lang.Next })
}

// missesOrDrops accepts a way that does not meet a rule, or ends in a drop.
func missesOrDrops(txn, id string) func(pact.Leg) bool {
	return func(way pact.Leg) bool {
		return way.End == string(lang.Drop) ||
			!slices.ContainsFunc(way.Hops, func(s trace.Hop) bool { return s.Rule != nil && s.Txn.Name == txn && s.Rule.ID == id })
	}
}
