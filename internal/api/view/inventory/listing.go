package inventory

import (
	"slices"

	"github.com/flowpact/flowpact/internal/api/view/search"
	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// A listing is a chain's rules laid out for paging and search. It never changes.
type listing struct {
	program *compile.Program
	counts  compile.FlowCounts
	rules   []*rule
	byName  map[string]*rule
	// findings are the errors and warnings, in that order.
	findings []conflict.Finding
	// flowsIn counts the flows of rules by table.
	flowsIn [256]int
}

type rule struct {
	conflict.Ref
	// at is its place in the listing.
	at   int
	text search.Text
	// leftOut says why it has no flow, if it has none.
	leftOut          conflict.Resolution
	flows            []wire.FlowKey
	serves, servedBy []conflict.Ref
	findings         []conflict.Finding
}

// list takes a few passes over all rules. The paths are the findings over links that stand on this switch.
func list(program *compile.Program, findings []conflict.Finding) *listing {
	chain := program.Chain()
	l := &listing{program: program, counts: program.CountFlows(), byName: map[string]*rule{}}
	for _, txn := range chain.Transactions() {
		for written := range chain.Rules(txn.Name) {
			l.add(conflict.Ref{Txn: txn, Rule: written})
		}
	}
	l.addFlows()
	l.addSharing(chain)
	l.addFindings(findings)
	return l
}

func (l *listing) add(ref conflict.Ref) *rule {
	name := ref.String()
	r := &rule{Ref: ref, at: len(l.rules), text: search.In(name, ref.Rule.MatchText, ref.Rule.ActionsText)}
	l.rules, l.byName[name] = append(l.rules, r), r
	return r
}

// isPact stands for the state of an expectation or another pact, which is listed only while a finding stands on it.
const isPact conflict.Resolution = "pact"

// each calls do on those of the rules that are listed.
func (l *listing) each(do func(*rule), refs ...conflict.Ref) {
	for _, ref := range refs {
		if r := l.byName[ref.String()]; r != nil {
			do(r)
		}
	}
}

func (l *listing) addFlows() {
	for owned := range l.program.Flows() {
		if len(owned.Owners) > 0 {
			l.flowsIn[owned.Flow.Table]++
		}
		l.each(func(r *rule) { r.flows = append(r.flows, owned.Flow.Key()) }, owned.Owners...)
	}
}

func (l *listing) addSharing(chain *conflict.Chain) {
	for entry, why := range chain.LeftOut() {
		l.each(func(r *rule) { r.leftOut = why }, chain.Ref(entry))
	}
	for owner, sharers := range chain.Sharers() {
		l.each(func(r *rule) { r.serves = sharers }, owner)
	}
	for _, owner := range l.rules {
		l.each(func(r *rule) { r.servedBy = append(r.servedBy, owner.Ref) }, owner.serves...)
	}
}

func (l *listing) addFindings(all []conflict.Finding) {
	for _, severity := range []conflict.Severity{conflict.Error, conflict.Warning} {
		for _, finding := range all {
			if finding.Severity == severity {
				if l.findings = append(l.findings, finding); l.byName[finding.Rule.String()] == nil {
					l.add(finding.Rule).leftOut = isPact
				}
				l.each(func(r *rule) { r.findings = append(r.findings, finding) }, append(slices.Clip(finding.Others), finding.Rule)...)
			}
		}
	}
}
