package report

import (
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/policy"
)

// Verdict reports how a change was judged.
func Verdict(change policy.Change, proposal *policy.Proposal) *client.Report {
	report := &client.Report{
		Accepted: proposal.Accepted,
		Findings: merge(proposal.After, convert(proposal.Moves, func(m *policy.Move) scoped {
			return scoped{m.Scopes, m.Findings}
		})),
	}
	report.Findings = withPaths(report.Findings, pathFindings(change, proposal))
	// An append shows only its new findings.
	report.Findings = withUnusedKeys(report.Findings, slices.DeleteFunc(slices.Clone(change.Put), func(e *policy.Entry) bool { return e.Extends != nil }))
	for _, entry := range change.Put {
		op := client.Changed
		if old := proposal.Before.Entry(entry.Name()); old == nil {
			op = client.Added
		} else if old.Same(entry) {
			op = client.Unchanged
		}
		if entry.Extends != nil {
			report.Rules += len(entry.Appended())
		} else {
			report.Rules += ruleCount(entry.Submitted)
		}
		report.Transactions = append(report.Transactions, transactionChange(op, entry))
	}
	for i, name := range change.Delete {
		if proposal.Before.Entry(name) != nil && !slices.Contains(change.Delete[:i], name) {
			report.Transactions = append(report.Transactions, transactionChange(client.Removed, proposal.Before.Entry(name)))
		}
	}
	for _, sw := range proposal.Forgotten() {
		report.Forgotten = append(report.Forgotten, policy.FormatID(sw.ID))
	}
	return report
}

// pathFindings returns those that are new, or stand on a submitted transaction.
func pathFindings(change policy.Change, proposal *policy.Proposal) []conflict.Finding {
	fresh := proposal.NewPathFindings()
	findings := slices.DeleteFunc(slices.Clone(proposal.After.PathFindings()), func(f conflict.Finding) bool {
		return !slices.ContainsFunc(fresh, f.Same) && !slices.ContainsFunc(change.Put, func(e *policy.Entry) bool { return e.Name() == f.Rule.Txn.Name })
	})
	for i, f := range findings {
		if !proposal.Accepted && f.Kind == conflict.Unmet && len(change.Put) == 0 && change.Limits == nil {
			findings[i].OfferForce()
		}
	}
	return findings
}

func transactionChange(op client.Op, entry *policy.Entry) client.TransactionChange {
	return client.TransactionChange{Op: op, Name: entry.Name(), Module: entry.Document.Module, Priority: entry.Document.Priority}
}
