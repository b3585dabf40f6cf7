package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/client"
)

var signs = map[client.Op]string{client.Added: "+", client.Changed: "~", client.Removed: "-"}

// Plan writes what a change would do.
func (p Printer) Plan(r *client.Report) {
	p.documents(r)
	p.findings(r.Findings)
	switch {
	case !r.Accepted:
		p.rejection(r)
		return
	case !r.Changes():
		p.Line("Nothing would change: the controller has these documents already.")
		return
	case len(r.Plans) == 0:
		p.Line("No rule or flow would change, and nothing changes for traffic.")
	}
	p.chains(r)
	p.enforced(r.Enforced)
	p.unknownSwitches(r.UnknownSwitches)
	if slices.ContainsFunc(r.Transactions, func(t client.TransactionChange) bool { return t.Op != client.Removed }) {
		p.Line(`Nothing was changed; "flowpact apply" installs this.`)
	} else {
		p.Line(`Nothing was changed; "flowpact delete" does this.`)
	}
}

// chains writes the plan of each chain. Those that read alike are written once.
func (p Printer) chains(r *client.Report) {
	var texts []string
	scopes := map[string]client.Scope{}
	for _, plan := range r.Plans {
		var text strings.Builder
		aside := p
		aside.Out = &text
		aside.chain(r.Transactions, plan)
		if _, seen := scopes[text.String()]; !seen {
			texts = append(texts, text.String())
		}
		scopes[text.String()] = append(scopes[text.String()], plan.Switches...)
	}
	for _, text := range texts {
		if len(scopes[text]) > 0 {
			p.Line("on %s:", p.scope(scopes[text]))
		}
		p.Verbatim(text)
	}
}

func (p Printer) chain(transactions []client.TransactionChange, plan client.Plan) {
	p.ruleChanges(transactions, plan.Rules)
	if p.Details || p.All {
		p.flowChanges(plan.Flows)
		p.groupChanges(plan.Groups)
	}
	p.services(plan)
	p.traffic(plan.Traffic)
	p.in(bold).Line("%s to add, %d to change, %d to remove%s.", count(plan.Counts.Added, "flow"), plan.Counts.Changed, plan.Counts.Removed,
		choose(p.Details || p.All || len(plan.Flows) == 0, "", "; --flows lists them"))
}

// documents writes what would change in the documents' own terms.
func (p Printer) documents(r *client.Report) {
	changed, left := head(p, slices.DeleteFunc(slices.Clone(r.Transactions), func(t client.TransactionChange) bool { return t.Op == client.Unchanged }), maxItems)
	for _, txn := range changed {
		p.in(signStyles[signs[txn.Op]]).Line("%s %s (%s)", signs[txn.Op], txn.Name, choose(hasRules(txn), fmt.Sprintf("%s, priority %d", txn.Module, txn.Priority), txn.Module))
		at := slices.IndexFunc(r.Documents, func(d client.DocumentEdits) bool { return d.Name == txn.Name })
		if at < 0 {
			continue
		} else if len(r.Documents[at].Edits) == 0 {
			p.Line("    only its comments, layout or secrets differ")
		}
		shown, left := head(p, r.Documents[at].Edits, maxEdits)
		for _, e := range shown {
			what := p.brief(cmp.Or(e.After, e.Before, "in another order"))
			if e.Before != "" && e.After != "" {
				what = p.brief(e.Before) + " -> " + what
			}
			p.in(signStyles[signs[e.Op]]).Line("    %s %s: %s", signs[e.Op], e.Path, what)
		}
		p.more("    ", left+r.Documents[at].More, "edit")
	}
	p.more("", left, "document")
}

// ruleChanges writes the changed rules under their transactions.
func (p Printer) ruleChanges(transactions []client.TransactionChange, changes []client.RuleChange) {
	byTransaction := map[string][]client.RuleChange{}
	for _, change := range changes {
		txn, _, _ := strings.Cut(cmp.Or(change.After, change.Before).Name, "/")
		byTransaction[txn] = append(byTransaction[txn], change)
	}
	for _, txn := range transactions {
		if txn.Op == client.Unchanged || len(byTransaction[txn.Name]) == 0 {
			continue
		}
		p.Line("rules of %s:", txn.Name)
		written, plumbing := fold(p, byTransaction[txn.Name], func(c client.RuleChange) bool { return cmp.Or(c.After, c.Before).Quiet })
		shown, left := head(p, written, maxItems)
		var rows [][]string
		for _, change := range shown {
			rows = append(rows, p.ruleChange(change)...)
		}
		p.differences("    ", rows)
		p.more("    ", left, "rule")
		p.folded(plumbing, "rule", "the module's")
	}
}

func (p Printer) ruleChange(change client.RuleChange) [][]string {
	rule := cmp.Or(change.After, change.Before)
	_, id, _ := strings.Cut(rule.Name, "/")
	rows := [][]string{{signs[change.Op] + " " + id, p.ruleText(*rule)}}
	remark := func(text string) { rows = append(rows, []string{"", text}) }
	if change.Op == client.Changed && (change.Before.Match != rule.Match || change.Before.Actions != rule.Actions) {
		remark("was: " + p.ruleText(*change.Before))
	}
	if len(change.ServedBy) > 0 {
		remark("needs no flow: served by " + p.names(change.ServedBy))
	}
	if len(change.StaysFor) > 0 {
		remark("flow stays: " + p.names(change.StaysFor) + choose(len(change.StaysFor) == 1, " still uses it", " still use it"))
	}
	if len(change.PassesTo) > 0 {
		remark("flow passes to " + p.names(change.PassesTo))
	}
	return rows
}

func (p Printer) flowChanges(changes []client.FlowChange) {
	if len(changes) == 0 {
		return
	}
	p.Line("flows:")
	owned, plumbing := fold(p, changes, func(c client.FlowChange) bool { return c.Owner == "" })
	written, quiet := prefer(p, owned, func(c client.FlowChange) bool { return c.Quiet })
	shown, left := head(p, written, maxItems)
	var rows [][]string
	for _, change := range shown {
		rows = append(rows, []string{signs[change.Op] + " " + cmp.Or(change.Owner, ownFlow), p.briefFlow(cmp.Or(change.After, change.Before))})
		if change.Op == client.Changed {
			rows = append(rows, []string{"", "was: " + p.briefFlow(change.Before)})
		}
	}
	p.differences("    ", rows)
	p.more("    ", left, "flow")
	p.folded(quiet+plumbing, "flow", choose(quiet > 0, "flowpact's and the modules'", "flowpact's"))
}

func (p Printer) groupChanges(changes []client.FlowChange) {
	if len(changes) == 0 {
		return
	}
	p.Line("groups:")
	shown, left := head(p, changes, maxItems)
	for _, change := range shown {
		p.in(signStyles[signs[change.Op]]).Line("    %s %s", signs[change.Op], p.brief(cmp.Or(change.After, change.Before)))
	}
	p.more("    ", left, "group")
}

// briefFlow leaves out the cookie, which only repeats the owner.
func (p Printer) briefFlow(flow string) string {
	if !p.All && strings.HasPrefix(flow, "cookie=") {
		_, flow, _ = strings.Cut(flow, ",")
	}
	return flow
}

func (p Printer) services(plan client.Plan) {
	if len(plan.Services) == 0 {
		return
	}
	p.Line("services:")
	shown, left := head(p, plan.Services, maxItems)
	for _, s := range shown {
		if s.Before && !s.After {
			p.in(red).Line("    %s becomes unreachable for every client", s.Service)
		} else if len(s.Lost) > 0 {
			p.in(red).Line("    %s becomes unreachable for clients such as %s", s.Service, p.names(s.Lost))
		}
		if len(s.Gained) > 0 {
			p.in(green).Line("    %s becomes reachable for clients such as %s", s.Service, p.names(s.Gained))
		}
	}
	if p.more("    ", left, "service"); plan.MoreServices {
		p.Line("    more services may change than a plan compares")
	}
}

func (p Printer) traffic(traffic client.Traffic) {
	if len(traffic.Shifts) == 0 && !traffic.Undecided {
		p.Line("traffic: nothing changes")
		return
	}
	p.Line("traffic:")
	shown, left := head(p, traffic.Shifts, maxShifts)
	for _, shift := range shown {
		p.Line("    before: %s; now: %s", fate(shift.Before, shift.BeforeRule), fate(shift.After, shift.AfterRule))
		p.spans(span{plain, "        witness: "}, span{cyan, shift.Witness})
	}
	p.more("    ", left, "class")
	if traffic.More {
		p.Line("    more classes of packets change than a plan lists")
	}
	if traffic.Undecided {
		p.Line("    some packets could not be compared: they meet logical flows, meters or nested actions, or the work budget ran out")
	}
}

func fate(end, rule string) string {
	if rule == "" {
		return end
	}
	return end + " (" + rule + ")"
}
