package inventory

import (
	"cmp"
	"context"
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/view/search"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/policy/report"
)

// Lists within a reply are cut to these lengths.
const (
	maxFindings = 20
	maxNames    = 10
)

// Chain describes the chain of a switch.
func (inv *Inventory) Chain(ctx context.Context, onSwitch string) (*client.Chain, error) {
	p := inv.policy()
	v, err := inv.viewOf(ctx, p, onSwitch)
	if err != nil {
		return nil, err
	}
	headers := v.program.Chain().Transactions()
	shown := min(len(v.findings), maxFindings)
	chain := &client.Chain{
		Switch: v.id, Counted: v.traffic.read, Flows: v.counts.Flows + v.traffic.edgeFlows, FlowsSaved: v.counts.Shared + v.counts.Merged,
		Transactions: make([]client.ChainTransaction, len(headers)),
		Findings:     report.Findings(v.findings[:shown]), MoreFindings: len(v.findings) - shown,
	}
	byName := map[string]*client.ChainTransaction{}
	for i, txn := range headers {
		chain.Transactions[i] = client.ChainTransaction{Name: txn.Name, Module: txn.Module, Priority: txn.Priority, Tables: []client.Table{}}
		if entry := p.Entry(txn.Name); entry != nil {
			chain.Transactions[i].Audit = entry.Document.Audit
		}
		byName[txn.Name] = &chain.Transactions[i]
	}
	for _, r := range v.rules {
		txn := byName[r.Txn.Name]
		if r.leftOut != isPact {
			txn.Rules++
		}
		if v.traffic.neverHit(r) {
			txn.NeverHit++
		}
	}
	for _, finding := range v.findings {
		if txn := byName[finding.Rule.Txn.Name]; finding.Severity == conflict.Error {
			txn.Errors++
		} else {
			txn.Warnings++
		}
	}
	for _, info := range v.program.Tables() {
		if txn := byName[info.Txn]; txn != nil {
			table, counted := report.Table(info.Number, info.Stage, info.Egress), v.traffic.tables[info.Number]
			table.Flows, table.Packets, table.Hits, table.Drops = v.flowsIn[info.Number], counted.packets, counted.hits, counted.drops
			txn.Tables = append(txn.Tables, table)
		}
	}
	return chain, nil
}

// Rules returns a page of the rules of a switch.
func (inv *Inventory) Rules(ctx context.Context, filter client.RuleFilter) (*client.RuleList, error) {
	p := inv.policy()
	if filter.Transaction != "" {
		if _, err := p.Find(filter.Transaction); err != nil {
			return nil, err
		}
	}
	v, err := inv.viewOf(ctx, p, filter.Switch)
	if err != nil {
		return nil, err
	}
	page := &client.RuleList{Switch: v.id, Counted: v.traffic.read, Rules: []client.LiveRule{}}
	query := search.For(filter.Search)
	rules := v.rules
	if filter.Name != "" {
		rules = slices.DeleteFunc([]*rule{v.byName[filter.Name]}, func(r *rule) bool { return r == nil })
	} else if filter.Sort == client.SortByHits {
		rules = slices.SortedStableFunc(slices.Values(rules), func(a, b *rule) int { return cmp.Compare(v.traffic.of(b).Packets, v.traffic.of(a).Packets) })
	}
	for _, r := range rules {
		if filter.Transaction != "" && r.Txn.Name != filter.Transaction || !v.inClass(r, filter.Only) || !query.Finds(r.text) {
			continue
		}
		if page.Total++; page.Total > filter.Offset && len(page.Rules) < filter.Limit {
			page.Rules = append(page.Rules, v.live(r))
		}
	}
	return page, nil
}

func (v view) inClass(r *rule, class client.RuleClass) bool {
	switch class {
	case client.RulesNeverHit:
		return v.traffic.neverHit(r)
	case client.RulesShared:
		return slices.ContainsFunc(r.serves, func(other conflict.Ref) bool { return !other.Rule.Quiet })
	case client.RulesFlagged:
		return len(r.findings) > 0
	}
	return true
}

func (v view) live(r *rule) client.LiveRule {
	counted := v.traffic.of(r)
	live := client.LiveRule{
		Rule: report.Rule(r.Ref), State: cmp.Or(string(r.leftOut), "installed"), Flows: len(r.flows),
		Serves: firstNames(r.serves), ServedBy: firstNames(r.servedBy), Findings: report.Findings(r.findings),
		Packets: counted.Packets, Bytes: counted.Bytes, NeverHit: v.traffic.neverHit(r),
	}
	if r.leftOut == "" {
		live.References = 1 + len(r.serves)
	}
	return live
}

func firstNames(refs []conflict.Ref) (names []string) {
	for _, ref := range refs[:min(len(refs), maxNames)] {
		names = append(names, ref.String())
	}
	return names
}
