package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document"
)

// Check writes the verdict on files.
func (p Printer) Check(r *client.Report) {
	p.findings(r.Findings)
	noun := choose(len(r.Transactions) == 0, "flow", "rule")
	if r.Accepted && r.Unread > 0 {
		p.in(yellow).Line("partly checked: %d of %s, %s", r.Rules-r.Unread, count(r.Rules, noun), tallyFindings(r.Findings))
		return
	}
	p.in(choose(r.Accepted, green, red)).Line("%s: %s, %s", choose(r.Accepted, "accepted", "rejected"),
		count(r.Rules, noun), cmp.Or(tallyFindings(r.Findings), "no findings"))
}

// Apply writes the outcome of a change.
func (p Printer) Apply(r *client.Report) {
	p.findings(r.Findings)
	if !r.Accepted {
		p.rejection(r)
		return
	}
	done := map[client.Op]string{client.Added: "created", client.Changed: "replaced", client.Removed: "deleted"}
	for _, txn := range r.Transactions {
		kind := choose(txn.Module == document.SwitchModule, "switch document", "transaction")
		p.Line("%s %s %s", kind, txn.Name, cmp.Or(done[txn.Op], string(txn.Op)))
	}
	for _, id := range r.Forgotten {
		p.Line("switch %s forgotten", id)
	}
	for _, sw := range r.Switches {
		name := switchName(sw.ID, sw.Description)
		switch {
		case !sw.Committed:
			p.in(yellow).Line("switch %s has yet to catch up: %s", name, sw.Reason)
		case sw.Flows == client.Counts{}:
			p.Line("switch %s is up to date", name)
		default:
			p.Line("switch %s committed: %s added, %d changed, %d removed",
				name, count(sw.Flows.Added, "flow"), sw.Flows.Changed, sw.Flows.Removed)
		}
		if sw.EmptyChain {
			p.in(yellow).Line("switch %s now has an empty chain, and drops every packet", name)
		}
		p.missingPorts(name, sw.MissingPorts)
		p.switchProblems(name, sw.Problems)
	}
	p.unknownSwitches(r.UnknownSwitches)
	switch {
	case !r.Changes():
		p.Line("nothing changed: still revision %d", r.Revision)
	case len(r.Switches) == 0 && slices.ContainsFunc(r.Transactions, hasRules):
		p.Line("revision %d is stored; it concerns no switch that has connected so far", r.Revision)
	default:
		p.in(green).Line("revision %d", r.Revision)
	}
	p.trials(r.Trials)
}

func hasRules(t client.TransactionChange) bool { return t.Module != document.SwitchModule }

func (p Printer) rejection(r *client.Report) {
	var names []string
	for _, txn := range r.Transactions {
		names = append(names, txn.Name)
	}
	p.in(red).Line("%s %s rejected: %s. Nothing was changed.",
		choose(len(names) == 1, "transaction", "transactions"), p.names(names), tallyFindings(r.Findings))
}

func switchName(id, description string) string {
	if description == "" {
		return id
	}
	return fmt.Sprintf("%s (%s)", id, description)
}

// Problem writes why a request failed.
func (p Printer) Problem(e *client.Error) {
	for _, mistake := range e.Mistakes {
		if place := mistake.Place(); place != "" {
			p.diagnostic(place, client.SeverityError, mistake.Message)
		} else {
			p.Line("flowpact: %s", mistake.Message)
		}
	}
	for _, refusal := range e.Refusals {
		p.diagnostic("switch "+switchName(refusal.ID, refusal.Description), client.SeverityError, refusal.Reason)
	}
	if len(e.Mistakes) == 0 {
		p.Lines("flowpact: " + e.Detail)
	}
}
