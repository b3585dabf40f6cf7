package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/client"
)

var severities = []client.Severity{client.SeverityError, client.SeverityWarning, client.SeverityNote}

// findings writes every error and the first warnings. Notes are for those who ask for all.
func (p Printer) findings(findings []client.Finding) {
	for _, severity := range severities {
		if severity == client.SeverityNote && !p.All {
			break
		}
		shown, left := withSeverity(findings, severity), 0
		if severity != client.SeverityError {
			shown, left = head(p, shown, maxItems)
		}
		for _, finding := range shown {
			p.finding(finding)
		}
		p.more("", left, string(severity))
	}
}

func withSeverity(findings []client.Finding, severity client.Severity) []*client.Finding {
	var matching []*client.Finding
	for i := range findings {
		if findings[i].Severity == severity {
			matching = append(matching, &findings[i])
		}
	}
	return matching
}

// finding reads like a compiler's message.
func (p Printer) finding(f *client.Finding) {
	at := f.Rule
	if len(f.Sources) > 0 {
		at = place(f.Sources[0])
	}
	where := ""
	if len(f.Switches) > 0 {
		where = " (on " + p.scope(f.Switches) + ")"
	}
	p.diagnostic(at, f.Severity, f.Kind+": "+f.Message+where)

	p.sources(f.Sources)
	if f.Relation != "" {
		p.Line("  relation: %s", f.Relation)
	}
	if f.Witness != "" {
		p.spans(span{plain, "  witness: "}, span{cyan, f.Witness})
	}
	if f.Enters != "" {
		p.Line("  entering: switch %s", f.Enters)
	}
	label := "to fix:"
	for _, advice := range f.Advice {
		if command, ok := strings.CutPrefix(advice, "see it with: "); ok {
			p.Line("  to see it: %s", command)
			continue
		}
		p.spans(span{green, "  " + label}, span{plain, " " + advice})
		label = "    or:"
	}
	if f.Key != "" && f.Severity == client.SeverityWarning {
		p.Line("  if meant: add %q to its document's \"acknowledge\"", f.Key)
	}
}

func (p Printer) diagnostic(place string, severity client.Severity, message string) {
	p.spans(span{bold, place + ":"}, span{plain, " "}, span{severityStyles[severity], string(severity) + ":"}, span{plain, " " + message})
}

// sources writes the rules behind a finding, and then the rule that it is on.
func (p Printer) sources(sources []client.Rule) {
	if len(sources) == 0 {
		return
	}
	by, left := head(p, sources[1:], maxNames)
	var rows [][]string
	for _, rule := range append(slices.Clip(by), sources[0]) {
		if rule.Flow != "" {
			rows = append(rows, []string{rule.Name, p.brief(rule.Flow)})
			continue
		}
		priority := fmt.Sprintf("priority %d", rule.TransactionPriority)
		if rule.Priority != 0 {
			priority += fmt.Sprintf(", rule priority %d", rule.Priority)
		}
		rows = append(rows, []string{rule.Name, place(rule), priority, p.ruleText(rule)})
	}
	p.table("    ", rows)
	p.more("    ", left, "rule")
}

// place is just the owner for a rule that no document holds.
func place(rule client.Rule) string {
	return client.Mistake{File: rule.File, Line: rule.Line}.Place()
}

func (p Printer) ruleText(rule client.Rule) string {
	return p.brief(rule.Match) + "  =>  " + p.brief(rule.Actions)
}

func (p Printer) scope(scope client.Scope) string {
	if len(scope) == 0 {
		return "all switches"
	}
	named := slices.DeleteFunc(slices.Clone(scope), func(s string) bool { return s == client.OtherSwitches })
	if len(named) < len(scope) {
		named = append(named, "switches that no document names")
	}
	return p.names(named)
}

// tally returns "1 error, 2 notes", or "" if all counts are zero.
func tally(errors, warnings, notes int) string {
	var parts []string
	for i, n := range []int{errors, warnings, notes} {
		if n > 0 {
			parts = append(parts, count(n, string(severities[i])))
		}
	}
	return strings.Join(parts, ", ")
}

func tallyFindings(findings []client.Finding) string {
	counts := map[client.Severity]int{}
	for i := range findings {
		counts[findings[i].Severity]++
	}
	return tally(counts[client.SeverityError], counts[client.SeverityWarning], counts[client.SeverityNote])
}
