package cli

import (
	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/cli/render"
	"github.com/flowpact/flowpact/internal/document"
)

func (a *app) getCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "get NAME",
		Short: "Print a transaction's document",
		Long: `Print a transaction's document as it was submitted, so that it can be edited and
applied again. The key "revision" is added, by which apply refuses to erase a change
that came between. Secrets are shown only to a token that may change the document.
With --json, print it with the findings that stand on its rules.`,
		Example: `  flowpact get fw > fw.yaml
  flowpact get fw --json`,
		Args: takes(1, 1, "the name of one transaction"),
	}
	bare := command.Flags().Bool("no-revision", false, "leave the revision out, for a file that is to replace whatever is there")
	command.RunE = func(command *cobra.Command, args []string) error {
		text := func(p render.Printer, txn *client.TransactionDetail) { a.printDocument(p, txn, *bare) }
		return query(a, text, func(c *client.Client) (*client.TransactionDetail, error) {
			return c.Transaction(command.Context(), args[0])
		})
	}
	return command
}

// printDocument escapes a document for a terminal, and gives a file or a pipe
// the very text.
func (a *app) printDocument(p render.Printer, txn *client.TransactionDetail, bare bool) {
	text := txn.Document
	if !bare {
		text = document.WithRevision(text, txn.Revision)
	}
	switch {
	case txn.Owner != "":
		p.Owned(txn)
	case isTerminal(a.Out):
		p.Lines(text)
	default:
		p.Verbatim(text)
	}
}
