package report

import (
	"fmt"
	"strings"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/module"
)

// Transactions lists the transactions of a policy.
func Transactions(p *policy.Policy) *client.TransactionList {
	standing := byTransaction(Standing(p))
	return &client.TransactionList{
		Revision: p.Revision,
		Transactions: convert(p.Entries(), func(entry *policy.Entry) client.Transaction {
			return transaction(p, entry, standing[entry.Name()])
		}),
		SwitchDocuments: convert(p.SwitchDocuments(), func(entry *policy.Entry) client.SwitchDocument {
			return client.SwitchDocument{
				Name: entry.Name(), Switch: entry.Role.Selector.String(), Role: Role(entry.Role), Revision: entry.Revision,
			}
		}),
	}
}

// Transaction describes one transaction of a policy.
func Transaction(p *policy.Policy, name string) (*client.TransactionDetail, error) {
	entry, err := p.FindDocument(name)
	if err != nil {
		return nil, err
	}
	standing := append([]client.Finding{}, byTransaction(Standing(p))[name]...)
	return &client.TransactionDetail{
		Transaction: transaction(p, entry, standing),
		Document:    string(entry.Document.Whole().Text),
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

func transaction(p *policy.Policy, entry *policy.Entry, standing []client.Finding) client.Transaction {
	doc := entry.Document
	txn := client.Transaction{
		Name: doc.Name, Module: doc.Module, Priority: doc.Priority, Switches: selectors(entry.Selectors),
		File: doc.File, Line: doc.Line,
		Revision: entry.Revision, Updated: entry.Updated, Owner: entry.Owner, Set: entry.Set, Audit: doc.Audit,
	}
	txn.Rules, txn.Status = onSwitches(p, entry)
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

// onSwitches sums up the variants of a transaction: the most rules that a switch
// has, and the status lines of all. Without variants they are its own.
func onSwitches(p *policy.Policy, entry *policy.Entry) (rules int, status []string) {
	varies, seen := false, map[string]bool{}
	for i, sw := range p.Switches() {
		variant := p.Variant(sw.ID, entry.Name())
		if variant == nil {
			continue
		}
		varies, rules = true, max(rules, ruleCount(variant.Submitted))
		lines := variant.Submitted.Status
		if variant.Fault != nil {
			lines = []string{fmt.Sprintf("switch %s keeps its old rules: %v", p.Fabric().Hosts[i].Name, variant.Fault)}
		}
		for _, line := range lines {
			if !seen[line] {
				seen[line], status = true, append(status, line)
			}
		}
	}
	if !varies {
		return ruleCount(entry.Submitted), entry.Submitted.Status
	}
	return rules, status
}

// ruleCount counts what the module submitted, without the rules that join its datapaths.
func ruleCount(txn *module.Transaction) int {
	n := len(txn.Rules)
	for _, d := range txn.Datapaths {
		n += len(d.Flows)
	}
	return n
}

// Role words what a switch document says.
func Role(role *policy.Role) client.Role {
	worded := client.Role{Gateway: role.Gateway}
	if role.Tunnel.Port != "" {
		worded.Tunnel = &client.Tunnel{Port: string(role.Tunnel.Port), Address: role.Tunnel.Address.String()}
	}
	if len(role.Uplinks) > 0 {
		worded.Uplinks = map[string]string{}
	}
	for network, port := range role.Uplinks {
		worded.Uplinks[network] = string(port)
	}
	if len(role.Links) > 0 {
		worded.Links = map[string]client.LinkEnd{}
	}
	for port, far := range role.Links {
		worded.Links[string(port)] = client.LinkEnd{Switch: far.Switch.String(), Port: string(far.Port)}
	}
	return worded
}
