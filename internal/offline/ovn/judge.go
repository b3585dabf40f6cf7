package ovn

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/conflict/ruleset"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/offline"
)

// A verdict is a finding of the engine, with the flows that it is about.
type verdict struct {
	conflict.Finding
	flow *parsedFlow
	by   []*parsedFlow
}

// judge finds the conflicts inside one table. It first judges the flows that are wholly
// understood among themselves. With the other flows it can still prove that a flow is covered,
// whatever the opaque tests say, but not that two flows overlap.
func judge(flows []*parsedFlow, names lang.Names) (findings []client.Finding) {
	sure := slices.DeleteFunc(slices.Clone(flows), func(m *parsedFlow) bool { return m.doubtful })
	reported := map[*parsedFlow]bool{}
	for _, v := range verdicts(sure) {
		v.Witness = names.Spell(v.Witness)
		findings, reported[v.flow] = append(findings, v.worded()), true
	}
	if len(sure) == len(flows) {
		return findings
	}
	for _, v := range verdicts(flows) {
		if !reported[v.flow] && v.holdsRegardless() {
			v.Witness = ""
			findings = append(findings, v.worded())
		}
	}
	return findings
}

func verdicts(flows []*parsedFlow) (all []verdict) {
	txn := &conflict.Transaction{Header: conflict.Header{Name: "table", Shadowed: ruleset.Keep}}
	parsed := make(map[*conflict.Rule]*parsedFlow, len(flows))
	for i, m := range flows {
		rule := &conflict.Rule{ID: strconv.Itoa(i), Stage: lang.LogicalStage(false, 0), Priority: m.priority, Match: m.packets, Actions: m.does}
		txn.Rules, parsed[rule] = append(txn.Rules, rule), m
	}
	_, report := conflict.New().Admit(conflict.Change{Put: []*conflict.Transaction{txn}})
	for _, f := range report.Findings {
		v := verdict{Finding: f, flow: parsed[f.Rule.Rule]}
		for _, ref := range f.By {
			v.by = append(v.by, parsed[ref.Rule])
		}
		all = append(all, v)
	}
	return all
}

// tied returns the flows of v.by that have the flow's priority and other actions. OVN may pick
// any of them.
func (v verdict) tied() []*parsedFlow {
	return slices.DeleteFunc(slices.Clone(v.by), func(m *parsedFlow) bool { return m.priority != v.flow.priority || m.does.Same(v.flow.does) })
}

func (v verdict) holdsRegardless() bool {
	if v.Kind != conflict.Intersection && len(v.tied()) == 0 {
		return true
	}
	return len(v.by) == 1 && (v.Relation == fs.Equal || v.Relation == fs.Contain)
}

func (v verdict) worded() client.Finding {
	f := client.Finding{
		Severity: client.Severity(v.Severity), Kind: string(v.Kind), Resolution: string(v.Resolution), Relation: string(v.Relation),
		Witness: v.Witness,
	}
	by := v.by
	if tied := v.tied(); len(tied) > 0 {
		if tied[0] != by[0] {
			f.Relation, f.Witness = "", ""
		}
		by, f.Kind, f.Resolution = tied, offline.Intersection, string(conflict.Kept)
	}
	var places []offline.Place
	var lines []string
	for _, m := range by {
		places, lines = append(places, m.Place), append(lines, strconv.Itoa(m.Line))
	}
	others := "line " + strings.Join(lines, "")
	if len(lines) > 1 {
		others = "lines " + strings.Join(lines, ", ")
	}

	switch {
	case f.Kind == offline.Undecided:
		f.Message = "the flow could not be judged within the work budget"
	case len(by) == 0:
		f.Message = "the flow matches no packet"
	case f.Kind == offline.Intersection:
		f.Message = fmt.Sprintf("the flow overlaps %s, with the same priority and other actions: OVN may pick either", others)
		f.Advice = []string{"give one of the two a higher priority, to say which is meant to win"}
	case f.Kind == offline.Redundancy:
		f.Message = "the flow is not needed: its packets get the same actions from " + others
	default:
		f.Message = "the flow is never hit: its packets go to " + others
		f.Advice = []string{"raise its priority, or remove it"}
	}
	return v.flow.Finding(f, places...)
}
