package report

import (
	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
)

// Judge proposes a change and, if it is accepted, compiles it. A controller and moduletest both get their verdicts here.
func Judge(p *policy.Policy, members *dynamic.State, change policy.Change) (*policy.Proposal, *client.Report, error) {
	proposal, err := p.Propose(change)
	if err != nil {
		return nil, nil, err
	}
	var broken []policy.Breach
	if proposal.Accepted && !change.Undoes && !change.Force {
		broken = members.Breaches(proposal)
	}
	if proposal.Accepted = proposal.Accepted && broken == nil; proposal.Accepted {
		if err := proposal.Compile(); err != nil {
			return nil, nil, err
		}
	}
	verdict := Verdict(change, proposal)
	verdict.Findings = append(breaches(broken, "remove that member from its dynamic set first"), verdict.Findings...)
	return proposal, verdict, nil
}

// Edited reports on a change to dynamic sets, which is rejected if it would break some expectations.
func Edited(p *policy.Policy, edits []dynamic.Edit, broken []policy.Breach) *client.Report {
	verdict := &client.Report{Accepted: broken == nil, Findings: breaches(broken, "leave out the member that this packet is from or to"), Members: &client.Counts{}}
	if verdict.Revision = p.Revision; broken != nil {
		verdict.Transactions = []client.TransactionChange{transactionChange(client.Unchanged, p.Entry(edits[0].New.Set.Txn))}
	}
	for _, e := range edits {
		switch {
		case broken != nil:
		case e.Old == nil:
			verdict.Members.Added++
		case e.New == nil:
			verdict.Members.Removed++
		default:
			verdict.Members.Changed++
		}
	}
	return verdict
}

func breaches(broken []policy.Breach, advice string) []client.Finding {
	findings := Findings(broken)
	for i := range findings {
		findings[i].Advice = []string{advice, "narrow the expectation"}
	}
	return findings
}
