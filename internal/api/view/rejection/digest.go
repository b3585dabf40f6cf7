package rejection

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/client"
)

// An entry has at most this much of a verdict, and less if it must to fit.
const (
	maxFindings     = 10
	maxTransactions = 20
	maxCauses       = 5
	maxText         = 2000
	// An error on more switches than this is listed for all.
	maxSwitches = 200
)

// digest sums up all errors of a verdict. The first of each kind leads its findings,
// so that whichever kind a reader asks for is among the few that are kept.
func digest(verdict *client.Report) client.Rejection {
	r := client.Rejection{Revision: verdict.Revision}
	modules, switches, everywhere := map[string]bool{}, map[string]bool{}, false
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
		for _, selector := range finding.Switches {
			switches[selector] = true
		}
		everywhere = everywhere || len(finding.Switches) == 0
	}
	r.Findings, r.Modules = append(r.Findings, repeats...), slices.Sorted(maps.Keys(modules))
	if !everywhere && len(switches) <= maxSwitches {
		r.Switches = slices.Sorted(maps.Keys(switches))
	}
	return r
}

// fit returns as much of r as fits in MaxSize, and its JSON. It gives up findings before it shortens texts.
func fit(r client.Rejection) (client.Rejection, []byte) {
	for findings, text := maxFindings, maxText; ; {
		part := cut(r, findings, text)
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(part) // Nothing in it can fail to encode.
		switch {
		case encoded.Len() <= MaxSize || text == 0:
			return part, encoded.Bytes()
		case findings > 1:
			findings /= 2
		default:
			text /= 2
		}
	}
}

// cut returns a copy that shares no text with r, which may be part of a huge document.
func cut(r client.Rejection, findings, text int) client.Rejection {
	short := func(s string) string { return clip(s, text) }
	r.Switches = first(r.Switches, maxSwitches, short)
	r.Transactions = first(r.Transactions, maxTransactions, func(txn client.TransactionChange) client.TransactionChange {
		txn.Name = short(txn.Name)
		return txn
	})
	r.Findings = first(r.Findings, findings, func(f client.Finding) client.Finding {
		f.Rule, f.Message, f.Witness, f.Enters = short(f.Rule), short(f.Message), short(f.Witness), short(f.Enters)
		f.By, f.Advice, f.Switches = first(f.By, maxCauses, short), first(f.Advice, len(f.Advice), short), first(f.Switches, maxSwitches, short)
		f.Sources = first(f.Sources, 1+maxCauses, func(rule client.Rule) client.Rule {
			rule.Name, rule.File, rule.Match, rule.Actions = short(rule.Name), short(rule.File), short(rule.Match), short(rule.Actions)
			return rule
		})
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
