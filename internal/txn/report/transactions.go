package report

import (
	"strings"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/txn/policy"
)

// Transactions lists the transactions of a policy.
func Transactions(p *policy.Policy) *client.TransactionList {
	standing := byTransaction(Standing(p))
	return &client.TransactionList{
		Revision: p.Revision,
		Transactions: convert(p.Entries(), func(entry *policy.Entry) client.Transaction {
			return transaction(entry, standing[entry.Name()])
		}),
	}
}

// Transaction describes one transaction of a policy.
func Transaction(p *policy.Policy, name string) (*client.TransactionDetail, error) {
	entry, err := p.Find(name)
	if err != nil {
		return nil, err
	}
	standing := append([]client.Finding{}, byTransaction(Standing(p))[name]...)
	return &client.TransactionDetail{
		Transaction: transaction(entry, standing),
		Document:    string(entry.Document.Source.Text),
		Findings:    standing,
	}, nil
}

func byTransaction(findings []client.Finding) map[string][]client.Finding {
	grouped := map[string][]client.Finding{}
	for _, finding := range findings {
		txn, _, _ := strings.Cut(finding.Rule, "/")
		grouped[txn] = append(grouped[txn], finding)
	}
	return grouped
}

func transaction(entry *policy.Entry, standing []client.Finding) client.Transaction {
	doc := entry.Document
	txn := client.Transaction{
		Name: doc.Name, Module: doc.Module, Priority: doc.Priority, Switches: selectors(entry.Selectors),
		Rules: len(entry.Transaction.Rules), File: doc.File, Line: doc.Line,
		Revision: entry.Revision, Updated: entry.Updated,
	}
	for _, finding := range standing {
		switch finding.Severity {
		case client.SeverityError:
			txn.Errors++
		case client.SeverityWarning:
			txn.Warnings++
		case client.SeverityNote:
			txn.Notes++
		}
	}
	return txn
}
