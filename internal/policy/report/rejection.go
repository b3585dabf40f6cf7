package report

import (
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/module"
)

// Rejection returns what a module is told of a verdict, if anything. It shares
// no memory with the verdict, as the module may keep or change it.
func Rejection(verdict *client.Report, moduleName string) (rejection module.Rejection, concerned bool) {
	for _, txn := range verdict.Transactions {
		if txn.Module == moduleName && txn.Op != client.Removed {
			rejection.Transactions = append(rejection.Transactions, txn.Name)
		}
	}
	if verdict.Accepted || len(rejection.Transactions) == 0 {
		return module.Rejection{}, false
	}
	rejection.Findings = Refusal(verdict).Findings
	return rejection, true
}

// Refusal returns a verdict as the source that has asked for the change gets it.
func Refusal(verdict *client.Report) (rejection module.Rejection) {
	rejection.Transactions = convert(verdict.Transactions, func(t client.TransactionChange) string { return t.Name })
	for _, f := range verdict.Findings {
		if f.Severity == client.SeverityError {
			rejection.Findings = append(rejection.Findings, module.Finding{
				Kind: f.Kind, Rule: f.Rule, By: slices.Clone(f.By),
				Witness: module.Match(f.Witness), Message: f.Message, Advice: slices.Clone(f.Advice),
			})
		}
	}
	return rejection
}
