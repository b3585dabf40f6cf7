package rejection

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// An entry has at most this much of a verdict, and less if it must to fit.
const (
	maxFindings     = 10
	maxTransactions = 20
	maxCauses       = 5
	maxText         = 2000
	maxRules        = 200
	maxWays         = 4
	// An error on more switches than this is listed for all.
	maxSwitches = 200
)

// digest sums up all errors of a verdict. The first of each kind leads its findings,
// so that whichever kind a reader asks for is among the few that are kept.
func digest(verdict *client.Report) record {
	r := record{Rejection: client.Rejection{Revision: verdict.Revision}, Scopes: map[string]client.Scope{}}
	modules, switches := map[string]bool{}, map[string]map[string]bool{}
	for _, txn := range verdict.Transactions {
		if txn.Op != client.Unchanged {
			r.Transactions, modules[txn.Module] = append(r.Transactions, txn), true
		}
	}
	var repeats []client.Finding
	for _, finding := range verdict.Findings {
		if finding.Severity != client.SeverityError {
			continue
		}
		r.Errors++
		if !slices.Contains(r.Kinds, finding.Kind) {
			r.Kinds, r.Findings = append(r.Kinds, finding.Kind), append(r.Findings, finding)
		} else if len(repeats) < maxFindings {
			repeats = append(repeats, finding)
		}
		for _, rule := range finding.Sources {
			modules[rule.Module] = true
		}
		if switches[finding.Kind] == nil {
			switches[finding.Kind] = map[string]bool{}
		}
		if note(switches[finding.Kind], finding.Switches); len(finding.Switches) == 0 {
			switches[finding.Kind][everywhere] = true
		}
		if len(r.Rules) < maxRules {
			r.Rules = append(r.Rules, finding.Rule)
		}
	}
	r.Findings, r.Modules = append(r.Findings, repeats...), slices.Sorted(maps.Keys(modules))
	all := map[string]bool{}
	for kind, selectors := range switches {
		if maps.Copy(all, selectors); !selectors[everywhere] && len(selectors) <= maxSwitches {
			r.Scopes[kind] = sorted(selectors)
		}
	}
	if !all[everywhere] && len(all) <= maxSwitches {
		r.Switches = sorted(all)
	} else if len(all) > maxSwitches {
		clear(r.Scopes)
	}
	return r
}

// everywhere is no selector, and stands for the empty scope.
const everywhere = ""

// addEvidence adds what only the rejected policy can tell.
func (r *record) addEvidence(rejected *policy.Policy) {
	r.Named = []string{}
	for _, sw := range rejected.Switches() {
		if rejected.ChainOf(sw) != rejected.Chains()[0] && len(r.Scopes) > 0 && len(r.Named) < maxSwitches {
			r.Named = append(r.Named, policy.FormatID(sw.ID))
		}
	}
	for _, f := range r.Findings[:min(len(r.Findings), maxFindings)] {
		traced, err := report.Trace(halt.Signal{}, rejected, report.Tracing{Findings: []client.Finding{f}, InDefaultChain: true})
		if err != nil { // It has no witness.
			traced = &client.Trace{Ways: []client.Way{}}
		}
		r.Traces = append(r.Traces, *traced)
	}
}

// fit returns as much of r as fits in MaxSize, and its JSON. It gives up the later traces, then findings, and then shortens texts.
func fit(r record) (record, []byte) {
	for traces, findings, text := maxFindings, maxFindings, maxText; ; {
		part := cut(r, min(traces, findings), findings, text)
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(part) // Nothing in it can fail to encode.
		switch {
		case encoded.Len() <= MaxSize || text == 0:
			return part, encoded.Bytes()
		case traces > 1 || traces == 1 && text < maxText/8:
			traces /= 2
		case findings > 1:
			findings /= 2
		default:
			text /= 2
		}
	}
}

// cut returns a copy that shares no text with r, which may be part of a huge document.
func cut(r record, traces, findings, text int) record {
	short := func(s string) string { return clip(s, text) }
	shortRule := func(rule client.Rule) client.Rule {
		rule.Name, rule.File, rule.Match, rule.Actions = short(rule.Name), short(rule.File), short(rule.Match), short(rule.Actions)
		return rule
	}
	var shortWay func(client.Way) client.Way
	shortWay = func(way client.Way) client.Way {
		way.Steps = first(way.Steps, len(way.Steps), func(s client.Step) client.Step {
			if s.Finding = short(s.Finding); s.Rule != nil {
				s.Rule = new(shortRule(*s.Rule))
			}
			return s
		})
		if way.Reply != nil {
			way.Reply = &client.Reply{Packet: way.Reply.Packet, Assumed: way.Reply.Assumed, Ways: first(way.Reply.Ways, maxWays, shortWay)}
		}
		return way
	}
	r.Traces = first(r.Traces, traces, func(t client.Trace) client.Trace {
		t.Ways, t.Hint = first(t.Ways, maxWays, shortWay), nil
		return t
	})
	scopes := map[string]client.Scope{}
	for kind, scope := range r.Scopes {
		scopes[kind] = first(scope, maxSwitches, short)
	}
	r.Scopes = scopes
	r.Rules = first(r.Rules, maxRules*findings/maxFindings, short)
	r.Switches = first(r.Switches, maxSwitches, short)
	r.Transactions = first(r.Transactions, maxTransactions, func(txn client.TransactionChange) client.TransactionChange {
		txn.Name = short(txn.Name)
		return txn
	})
	r.Findings = first(r.Findings, findings, func(f client.Finding) client.Finding {
		f.Rule, f.Message, f.Witness, f.Enters = short(f.Rule), short(f.Message), short(f.Witness), short(f.Enters)
		f.By, f.Advice, f.Switches = first(f.By, maxCauses, short), first(f.Advice, len(f.Advice), short), first(f.Switches, maxSwitches, short)
		f.Sources = first(f.Sources, 1+maxCauses, shortRule)
		return f
	})
	return r
}

// first never returns nil, so that JSON has [] for an empty list.
func first[T any](list []T, n int, shorten func(T) T) []T {
	kept := make([]T, min(len(list), n))
	for i := range kept {
		kept[i] = shorten(list[i])
	}
	return kept
}

func clip(text string, size int) string {
	if len(text) <= size {
		return strings.Clone(text)
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}
