package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document"
)

func (a *app) appendCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "append NAME FILE",
		Short: "Add rules to the end of a transaction of raw rules",
		Long: `Add the rules in a file, one or a list as under "rules", to a transaction of module
flows. They are written at the end of its document. Only they are read and judged,
so this is as quick among 100,000 rules as among ten. "-" is standard input.`,
		Example: `  flowpact append blocklist more.yaml
  echo '{match: ip4.src == 192.0.2.7, actions: drop;}' | flowpact append blocklist -`,
		Args: takes(2, 2, "the name of a transaction, and a file of rules"),
	}
	dryRun := command.Flags().Bool("dry-run", false, "show the plan, and change nothing")
	ifRevision := revisionFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		files, err := a.readFiles(args[1:])
		if err != nil {
			return err
		}
		if len(files) != 1 {
			return usageError(command, "append takes one file, not a directory")
		}
		content, err := asUTF8(files[0])
		if err != nil {
			return err
		}
		if content == "" { // The API would miss a body, and not know of the file.
			return &document.Error{File: files[0].Name, Line: 1, Column: 1, Message: document.NoRules}
		}
		how, send := applying, (*client.Client).Append
		if *dryRun {
			how, send = planning, (*client.Client).PlanAppend
		}
		how.send = func(c *client.Client, ctx context.Context, change client.Change) (*client.Report, error) {
			return send(c, ctx, args[0], change.Files[0])
		}
		return a.submit(command.Context(), ifRevision(how), client.Change{Files: []client.File{{Name: files[0].Name, Content: content}}})
	}
	return command
}
