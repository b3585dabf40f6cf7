package report

import (
	"slices"
	"strings"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/policy"
)

// maxEnforced is the most kinds of packet that a plan traces.
const maxEnforced = 200

// Enforced tells which packets of recent events a proposal would drop, if it ends an audit. Otherwise it returns nil.
func Enforced(proposal *policy.Proposal, recent func(fits func(*client.Event) bool) []client.Event) *client.Enforced {
	var ended []string
	for _, was := range proposal.Before.Entries() {
		if now := proposal.After.Entry(was.Name()); was.Document.Audit && now != nil && !now.Document.Audit {
			ended = append(ended, was.Name())
		}
	}
	if ended == nil {
		return nil
	}
	events := recent(func(e *client.Event) bool {
		return e.Verdict == client.VerdictAudit && slices.Contains(ended, transactionOf(e))
	})
	enforced := &client.Enforced{Events: len(events), Dropped: []client.RepeatedEvent{}}
	for i, kind := range kindsOf(events) {
		if i >= maxEnforced {
			enforced.Untraced += kind.Count
			continue
		}
		if rule, err := dropper(proposal, kind.Event, ended); err != nil {
			enforced.Untraced += kind.Count
		} else if kind.Rule = rule; rule != "" {
			enforced.Dropped = append(enforced.Dropped, kind)
		}
	}
	return enforced
}

// dropper returns the rule of some transactions that drops an event's packet after a proposal, or "".
func dropper(proposal *policy.Proposal, event client.Event, transactions []string) (string, error) {
	chain, err := proposal.After.FindChain(event.Switch)
	if err != nil {
		return "", err
	}
	traced, err := Trace(proposal.Halt, proposal.After, Tracing{TraceRequest: client.TraceRequest{Packet: event.Packet, Switch: event.Switch}})
	if err != nil {
		return "", err
	}
	for _, way := range traced.Ways {
		for _, step := range way.Steps {
			if step.Rule == nil || !slices.Contains(transactions, step.Transaction) {
				continue
			}
			if rule := chain.Rules.Find(step.Transaction, strings.TrimPrefix(step.Rule.Name, step.Transaction+"/")); rule != nil && rule.Actions.End == lang.Drop {
				return step.Rule.Name, nil
			}
		}
	}
	return "", nil
}

func transactionOf(e *client.Event) string {
	name, _, _ := strings.Cut(e.Rule, "/")
	return name
}

// kindsOf joins the events that differ only in their time and source port, and puts the most frequent first.
func kindsOf(events []client.Event) (kinds []client.RepeatedEvent) {
	places := map[client.Event]int{}
	for _, event := range slices.Backward(events) {
		key := event
		key.ID, key.Time, key.SourcePort, key.Packet = 0, time.Time{}, 0, ""
		at, seen := places[key]
		if !seen {
			at, kinds = len(kinds), append(kinds, client.RepeatedEvent{Event: event})
			places[key] = at
		}
		kinds[at].Count++
	}
	slices.SortStableFunc(kinds, func(a, b client.RepeatedEvent) int { return b.Count - a.Count })
	return kinds
}
