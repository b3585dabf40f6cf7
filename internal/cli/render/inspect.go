package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/flowpact/flowpact/client"
)

// Standing writes a transaction with the findings that stand on its rules.
func (p Printer) Standing(txn *client.TransactionDetail) {
	p.Line("%s (%s:%d): module %s, priority %d, on %s", txn.Name, txn.File, txn.Line, txn.Module, txn.Priority, p.scope(txn.Switches))
	p.findings(txn.Findings)
	p.Line("%s, %s", count(txn.Rules, "rule"), cmp.Or(tallyFindings(txn.Findings), "no findings"))
}

// Explanation writes all that is known about a rule.
func (p Printer) Explanation(e *client.Explanation) {
	rule := e.Rule
	stage := fmt.Sprint("stage ", rule.Stage)
	switch {
	case rule.Table != nil:
		stage = fmt.Sprint(rule.Pipeline, " table ", *rule.Table)
	case rule.Pipeline == client.EgressPipeline:
		stage = "egress " + stage
	case rule.Pipeline != "":
		stage = "stage " + rule.Pipeline
	}
	p.Line("%s (%s): module %s, priority %d, %s, rule priority %d",
		rule.Name, place(rule), rule.Module, rule.TransactionPriority, stage, rule.Priority)
	rows := [][]string{{"match:", p.brief(rule.Match)}, {"actions:", p.brief(rule.Actions)}}
	if len(e.Switches) > 0 {
		rows = append(rows, []string{"on:", p.scope(e.Switches)})
	}
	rows = append(rows, []string{"installed:", choose(e.Installed, "yes, with "+count(e.References, "reference"), "no")})
	related := func(label string, names []string) {
		if len(names) > 0 {
			rows = append(rows, []string{label, p.names(names)})
		}
	}
	related("served by:", e.ServedBy)
	related("hidden by:", e.HiddenBy)
	related("serves:", e.Serves)
	p.table("  ", rows)

	for i := range e.Findings {
		p.finding(&e.Findings[i])
	}
	p.overlaps(e)
	if len(e.Flows) > 0 {
		p.Line("flows:")
		shown, left := head(p, e.Flows, maxItems)
		p.flows("    ", shown)
		p.more("    ", left, "flow")
	}
}

func (p Printer) overlaps(e *client.Explanation) {
	if len(e.Overlaps) == 0 {
		p.Line("overlaps: none")
		return
	}
	p.Line("overlaps:")
	written, plumbing := prefer(p, e.Overlaps, func(o client.Overlap) bool { return o.Rule.Quiet })
	shown, left := head(p, written, maxItems)
	rows := [][]string{{"RULE", "WHERE", "MATCH", "RUNS", "DOES", "WITNESS"}}
	for _, o := range shown {
		rows = append(rows, []string{
			o.Rule.Name, place(o.Rule), relation(o), choose(o.Earlier, "earlier", "later"),
			choose(o.SameActions, "same actions", "other actions"), o.Witness,
		})
	}
	p.table("    ", rows)
	p.more("    ", left, "overlap")
	p.folded(plumbing, "rule", "the modules'")
	if e.MoreOverlaps > 0 {
		p.Line("    %d more are not listed", e.MoreOverlaps)
	}
}

// relation says how the other rule of an overlap stands to the one explained.
func relation(o client.Overlap) string {
	if strings.HasPrefix(o.Relation, "contain") {
		return choose(o.Wider, "wider", "narrower")
	}
	return o.Relation
}
