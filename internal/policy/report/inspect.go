package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// pipelineOf describes a stage that is not in the chain's first half.
func pipelineOf(stage int, egress bool) (string, *int) {
	if egress {
		return client.EgressPipeline, nil
	}
	if stage >= 0 {
		return "", nil
	}
	name, table := lang.DescribeStage(stage)
	if table < 0 {
		return name, nil
	}
	return name, &table
}

// Explain describes a rule in the chain of a switch, or else in the first chain
// that has it. Its flows are the program's, on no switch.
func Explain(signal halt.Signal, p *policy.Policy, ruleName, onSwitch string) (*client.Explanation, error) {
	txn, id, ok := strings.Cut(ruleName, "/")
	if !ok {
		return nil, &document.Error{Message: fmt.Sprintf("%q is no rule name: expected TRANSACTION/ID", ruleName)}
	}
	entry, err := p.Find(txn)
	if err != nil {
		return nil, err
	}
	chain, err := chainWith(p, txn, onSwitch)
	if err != nil {
		return nil, err
	}
	e, ok := chain.Rules.Until(signal).Explain(txn, id)
	if !ok {
		if slices.ContainsFunc(entry.Transaction.Expect, func(e *conflict.Expectation) bool { return e.ID == id }) {
			return nil, &policy.NotFoundError{Message: fmt.Sprintf(
				"%s is an expectation, not a rule; if it is broken, that is among the findings of %s", ruleName, txn)}
		}
		return nil, policy.NotFound("rule of "+txn, id,
			convert(entry.Transaction.Rules, func(r *conflict.Rule) string { return r.ID }))
	}
	explanation := &client.Explanation{
		Rule: Rule(e.Rule), Switches: scope(p, chain.Scopes), Installed: e.Installed,
		Findings: Findings(chain.Rules.Until(signal).Advise(e.Findings)), Overlaps: convert(e.Overlaps, overlap), MoreOverlaps: e.MoreOverlaps,
		ServedBy: convert(e.ServedBy, name), HiddenBy: convert(e.HiddenBy, name), Serves: convert(e.Serves, name),
		Flows: Flows(Tables{Program: chain.Program}, OfRule(ruleName)),
	}
	if e.Installed {
		explanation.References = 1 + len(e.Serves)
	}
	return explanation, nil
}

func chainWith(p *policy.Policy, txn, onSwitch string) (*policy.Chain, error) {
	if onSwitch == "" {
		return p.Chains()[slices.IndexFunc(p.Chains(), func(c *policy.Chain) bool { return c.Runs(txn) })], nil
	}
	chain, err := p.FindChain(onSwitch)
	if err == nil && !chain.Runs(txn) {
		err = &policy.NotFoundError{Message: fmt.Sprintf("transaction %s does not run on switch %s", txn, onSwitch)}
	}
	return chain, err
}

func overlap(o conflict.Overlap) client.Overlap {
	return client.Overlap{
		Rule: Rule(o.Rule), Relation: string(o.Relation), Wider: o.Wider,
		Earlier: o.Earlier, SameActions: o.SameActions, Witness: o.Witness,
	}
}

// Table words the table of a stage, without its counts.
func Table(number uint8, stage int, egress bool) client.Table {
	table := client.Table{Number: number, Stage: max(stage, 0)}
	table.Pipeline, table.LogicalTable = pipelineOf(stage, egress)
	return table
}
