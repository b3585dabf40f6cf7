package report

import (
	"fmt"
	"slices"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/policy"
)

// A plan lists so many edits to a document, each of so many characters.
const (
	maxEdits    = 200
	maxEditText = 1000
)

// Edits says how each document that a proposal replaces would differ, without the secrets.
func Edits(proposal *policy.Proposal, changes []client.TransactionChange) (all []client.DocumentEdits) {
	for _, txn := range changes {
		before, after := proposal.Before.Entry(txn.Name), proposal.After.Entry(txn.Name)
		if txn.Op != client.Changed || len(before.Document.Source.Text) > document.MaxCompared {
			continue
		}
		proposal.Halt.Check()
		if differences, compared := document.Differences(before.Redacted(), after.Redacted()); compared {
			if before.Set != after.Set {
				differences = slices.Insert(differences, 0, document.Difference{Path: "(set)", Before: before.Set, After: after.Set})
			}
			shown := differences[:min(len(differences), maxEdits)]
			all = append(all, client.DocumentEdits{Name: txn.Name, Edits: convert(shown, documentEdit), More: len(differences) - len(shown)})
		}
	}
	return all
}

func documentEdit(d document.Difference) client.DocumentEdit {
	if d.Reordered {
		return client.DocumentEdit{Op: client.Changed, Path: d.Path}
	}
	return client.DocumentEdit{
		Op: Op(d.Before != "", d.After != ""), Path: d.Path, Before: fmt.Sprintf("%.*s", maxEditText, d.Before), After: fmt.Sprintf("%.*s", maxEditText, d.After),
	}
}
