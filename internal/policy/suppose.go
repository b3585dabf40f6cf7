package policy

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// A Breach is an expectation that members of dynamic sets would break.
type Breach = conflict.Finding

// Expects reports whether any document has an expectation.
func (p *Policy) Expects() bool {
	for _, entry := range p.entries {
		if entry.Role == nil && len(entry.Transaction.Expect) > 0 {
			return true
		}
	}
	return false
}

// Suppose returns the expectations that hold in p, and would not for some members within other ranges than those that its dynamic sets declare.
// A limited token's expectation binds only its own sets, so each such token has a supposition of its own.
func (p *Policy) Suppose(signal halt.Signal, within func(txn, set string) []string) (broken []Breach) {
	judged := map[string]bool{}
	for _, entry := range p.Entries() {
		if token := entry.Token; entry.Role == nil && len(entry.Transaction.Expect) > 0 && !judged[token] {
			judged[token], broken = true, append(broken, p.supposeFor(signal, token, within)...)
		}
	}
	return broken
}

// supposeFor is Suppose for the expectations of one limited token, or for those of admins.
func (p *Policy) supposeFor(signal halt.Signal, token string, within func(txn, set string) []string) (broken []Breach) {
	change, anyMember := Change{Halt: signal, Undoes: true}, false
	for _, entry := range p.Entries() {
		if entry.Transaction.Declared.DynamicSets() == nil || token != "" && entry.Token != token {
			continue
		}
		declared := *entry.Transaction.Declared
		declared.Sets, declared.Supposed = slices.Clone(declared.Sets), true
		for i, set := range declared.Sets {
			declared.Sets[i].Within = within(entry.Name(), set.Name)
			anyMember = anyMember || declared.Sets[i].Within != nil
		}
		supposed := *entry
		var err error
		if supposed.Parsed, err = entry.With(signal, &declared); err != nil {
			return unproved(entry, err)
		}
		change.Put = append(change.Put, &supposed)
	}
	if !anyMember {
		return nil
	}
	proposal, err := p.Propose(change)
	if err != nil {
		return unproved(change.Put[0], err)
	}
	standing := p.unmet()
	for _, f := range proposal.After.unmet() {
		if p.entries[f.Rule.Txn.Name].Token == token && !slices.ContainsFunc(slices.Concat(standing, broken), func(b Breach) bool { return b.Rule.String() == f.Rule.String() }) {
			broken = append(broken, f)
		}
	}
	return broken
}

// unmet returns the findings on expectations.
func (p *Policy) unmet() (findings []conflict.Finding) {
	for _, chain := range p.chains {
		if chain.alone {
			findings = append(findings, chain.Rules.Unmet()...)
		}
	}
	for _, f := range p.PathFindings() {
		if slices.ContainsFunc(p.entries[f.Rule.Txn.Name].Transaction.Expect, func(x *conflict.Expectation) bool { return x.ID == f.Rule.Rule.ID }) {
			findings = append(findings, f)
		}
	}
	return findings
}

// unproved stands for a supposition that could not be judged. What is not proved counts as broken.
func unproved(entry *Entry, cause error) []Breach {
	return []Breach{{
		Severity: conflict.Error, Kind: conflict.Undecided, Resolution: conflict.Rejected,
		Rule: conflict.Ref{Txn: &entry.Transaction.Header, Rule: &conflict.Rule{ID: "members"}}, Message: "the members could not be judged: " + cause.Error(),
	}}
}
