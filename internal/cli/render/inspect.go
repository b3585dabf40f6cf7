package render

import (
	"fmt"
	"strings"

	"github.com/flowpact/flowpact/client"
)

// Trace writes a packet's way, stage by stage.
func (p Printer) Trace(trace *client.Trace) {
	p.Line("packet: %s", trace.Packet)
	if len(trace.Switches) > 0 {
		p.Line("on: %s", p.scope(trace.Switches))
	}
	shown, left := head(p, trace.Ways, maxItems)
	for i, way := range shown {
		if len(trace.Ways) > 1 {
			p.Line("way %d of %d:", i+1, len(trace.Ways))
		}
		p.way(way, trace.Packet)
	}
	p.more("", left, "way")
}

func (p Printer) way(way client.Way, entered string) {
	var rows [][]string
	for _, step := range way.Steps {
		stage := fmt.Sprintf("%s, stage %d", step.Transaction, step.Stage)
		remark := func(text string) { rows = append(rows, []string{"", "", text}) }
		if step.Rule == nil {
			rows = append(rows, []string{stage, "no rule matches", ""})
		} else {
			rows = append(rows, []string{stage, fmt.Sprintf("%s (%s)", step.Rule.Name, place(*step.Rule)), p.ruleText(*step.Rule)})
		}
		if len(step.Edits) > 0 {
			remark("edits: " + strings.Join(step.Edits, ", "))
		}
		if step.Note != "" {
			remark(step.Note)
		}
	}
	p.table("    ", rows)

	end := way.End
	if way.Port != "" {
		end += " to " + way.Port
	}
	if way.Reason != "" {
		end += ": " + way.Reason
	}
	p.Line("end: %s", end)
	if way.Packet != "" && way.Packet != entered {
		p.Line("  as: %s", way.Packet)
	}
}

// Explanation writes all that is known about a rule.
func (p Printer) Explanation(e *client.Explanation) {
	rule := e.Rule
	p.Line("%s (%s): module %s, priority %d, stage %d, rule priority %d",
		rule.Name, place(rule), rule.Module, rule.TransactionPriority, rule.Stage, rule.Priority)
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

	p.findings(e.Findings)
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
	shown, left := head(p, e.Overlaps, maxItems)
	var rows [][]string
	for _, o := range shown {
		rows = append(rows, []string{
			o.Rule.Name, place(o.Rule), relation(o), choose(o.Earlier, "earlier", "later"),
			choose(o.SameActions, "same actions", "other actions"), o.Witness,
		})
	}
	p.table("    ", rows)
	p.more("    ", left, "overlap")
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
