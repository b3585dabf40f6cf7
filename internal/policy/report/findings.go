// Package report words what the engine knows as the values of the public API.
// The server and the commands that work on files alone both go through it.
package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/module"
)

// Standing returns the findings that stand on the rules of a policy.
func Standing(p *policy.Policy) []client.Finding {
	var all []scoped
	for _, chain := range p.Chains() {
		all = append(all, scoped{chain.Scopes, chain.Findings()})
	}
	return withUnusedKeys(withPaths(merge(p, all), p.PathFindings()), p.Entries())
}

// withUnusedKeys adds a warning for each entry in the "acknowledge" of some documents that fits none of their findings, on any switch.
func withUnusedKeys(list []client.Finding, entries []*policy.Entry) []client.Finding {
	for _, entry := range entries {
		doc := entry.Document
		for i, key := range doc.Acknowledge {
			if slices.ContainsFunc(list, func(f client.Finding) bool { return f.Key == key && strings.HasPrefix(f.Rule, doc.Name+"/") }) {
				continue
			}
			at := client.Rule{
				Name: doc.Name + "/acknowledge", Module: doc.Module, File: doc.File, Line: doc.Spec().BlameHeader(module.Path("acknowledge").Index(i), 0, "").Line,
				TransactionPriority: doc.Priority, Match: key, Actions: "is meant",
			}
			message, advice := wording.UnusedAcknowledgement(doc.Name, key)
			list = append(list, client.Finding{
				Severity: client.SeverityWarning, Kind: string(conflict.Redundancy), Resolution: string(conflict.Kept),
				Rule: at.Name, By: []string{}, Sources: []client.Rule{at}, Message: message, Advice: advice,
			})
			sortFindings(list)
		}
	}
	return list
}

// withPaths adds findings on the paths over links.
func withPaths(list []client.Finding, paths []conflict.Finding) []client.Finding {
	if len(paths) == 0 {
		return list
	}
	for i, f := range Findings(paths) {
		f.Switches = client.Scope{paths[i].On}
		list = append(list, f)
	}
	sortFindings(list)
	return list
}

// scoped is findings and the switches that they hold for.
type scoped struct {
	scopes   []policy.Scope
	findings []conflict.Finding
}

// merge reports once what several chains have in common.
func merge(p *policy.Policy, all []scoped) []client.Finding {
	if len(all) == 1 && len(p.Chains()) == 1 {
		return Findings(all[0].findings)
	}
	type identity struct {
		severity                client.Severity
		kind, rule, by, witness string
	}
	merged := []client.Finding{}
	var holdsFor [][]policy.Scope
	seen := map[identity]int{}
	for _, part := range all {
		for _, f := range Findings(part.findings) {
			id := identity{f.Severity, f.Kind, f.Rule, strings.Join(f.By, "\n"), f.Witness}
			at, repeated := seen[id]
			if !repeated {
				at, seen[id] = len(merged), len(merged)
				merged, holdsFor = append(merged, f), append(holdsFor, nil)
			}
			holdsFor[at] = append(holdsFor[at], part.scopes...)
		}
	}
	for i := range merged {
		merged[i].Switches = scope(p, holdsFor[i])
	}
	sortFindings(merged)
	return merged
}

// Add adds to a report the verdict on a file that was judged alone.
func Add(report, file *client.Report) {
	report.Accepted = report.Accepted && file.Accepted
	report.Rules += file.Rules
	report.Unread += file.Unread
	report.Findings = append(report.Findings, file.Findings...)
	sortFindings(report.Findings)
}

// sortFindings puts errors first, then warnings, and otherwise keeps the order.
func sortFindings(list []client.Finding) {
	order := []client.Severity{client.SeverityError, client.SeverityWarning, client.SeverityNote}
	slices.SortStableFunc(list, func(a, b client.Finding) int {
		return slices.Index(order, a.Severity) - slices.Index(order, b.Severity)
	})
}

// scope names some of the scopes of p, and is empty if they are all of them.
func scope(p *policy.Policy, scopes []policy.Scope) client.Scope {
	total := 0
	for _, chain := range p.Chains() {
		total += len(chain.Scopes)
	}
	if len(scopes) == total {
		return nil
	}
	return selectors(scopes)
}

func selectors(scopes []policy.Scope) client.Scope {
	return convert(scopes, func(s policy.Scope) string { return cmp.Or(s.String(), client.OtherSwitches) })
}

// Findings words some findings of one chain.
func Findings(list []conflict.Finding) []client.Finding {
	return convert(list, func(f conflict.Finding) client.Finding {
		sources := append(make([]client.Rule, 0, 1+len(f.By)), Rule(f.Rule))
		by := make([]string, len(f.By))
		for i, ref := range f.By {
			sources = append(sources, Rule(ref))
			by[i] = sources[i+1].Name
		}
		return client.Finding{
			Severity: client.Severity(f.Severity), Kind: string(f.Kind),
			Resolution: string(f.Resolution), Relation: string(f.Relation),
			Rule: sources[0].Name, By: by, Sources: sources,
			Witness: f.Witness, Fields: f.Fields, Message: f.Message, Likewise: f.Likewise, Key: f.Key(), Advice: f.Advice, Enters: f.Enters,
		}
	})
}

// Rule words a rule.
func Rule(ref conflict.Ref) client.Rule {
	txn, r := ref.Txn, ref.Rule
	pipeline, table := pipelineOf(r.Stage, r.Egress)
	return client.Rule{
		Name: ref.String(), Module: txn.Module, File: txn.File, Line: cmp.Or(r.Line, txn.Line),
		TransactionPriority: txn.Priority, Stage: max(r.Stage, 0), Priority: r.Priority, Pipeline: pipeline, Table: table,
		Match: r.MatchText, Actions: r.ActionsText, Quiet: r.Quiet,
	}
}

// optionalRule returns nil for the zero reference.
func optionalRule(ref conflict.Ref) *client.Rule {
	if ref.Rule == nil {
		return nil
	}
	return new(Rule(ref))
}

// name returns "" for the zero reference.
func name(ref conflict.Ref) string {
	if ref.Rule == nil {
		return ""
	}
	return ref.String()
}

// convert never returns nil, so that JSON has [] for an empty list.
func convert[From, To any](list []From, each func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = each(item)
	}
	return converted
}
