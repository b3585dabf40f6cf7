package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/cli/render"
)

// largestPage is the most changes that the API lists at a time.
const largestPage = 10_000

func parseRevision(command *cobra.Command, text string) (uint64, error) {
	revision, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, usageError(command, fmt.Sprintf("%q is not the number of a revision", text))
	}
	return revision, nil
}

func (a *app) historyCommand() *cobra.Command {
	var filter client.HistoryFilter
	command := &cobra.Command{
		Use:   "history [REVISION]",
		Short: "List who changed what, or show one change's difference",
		Long: `List the changes that were made, newest first, each with its time and the token
that made it. Given a revision, show how that change altered each document.`,
		Example: `  flowpact history
  flowpact history --transaction fw
  flowpact history 42`,
		Args: takes(0, 1, "at most one revision"),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return query(a, render.Printer.History, func(c *client.Client) (*client.History, error) {
					return a.history(command.Context(), c, filter)
				})
			}
			revision, err := parseRevision(command, args[0])
			if err != nil {
				return err
			}
			return query(a, render.Printer.Revision, func(c *client.Client) (*client.Revision, error) {
				described, err := c.Revision(command.Context(), revision)
				if err == nil && filter.Transaction != "" {
					described.Documents = slices.DeleteFunc(described.Documents, func(e client.Edit) bool { return e.Name != filter.Transaction })
				}
				return described, err
			})
		},
	}
	command.Flags().StringVarP(&filter.Transaction, "transaction", "t", "", "only the changes to this transaction")
	command.Flags().BoolVar(&a.all, "all", false, "cut no list or line short")
	return command
}

// history returns the newest page for a reader, and all pages for a program.
func (a *app) history(ctx context.Context, c *client.Client, filter client.HistoryFilter) (*client.History, error) {
	if !a.all && !a.json {
		return c.History(ctx, filter)
	}
	filter.Limit = largestPage
	whole, err := c.History(ctx, filter)
	for err == nil && whole.Next != 0 {
		var page *client.History
		filter.Before = whole.Next
		if page, err = c.History(ctx, filter); err == nil {
			whole.Revisions, whole.Next = append(whole.Revisions, page.Revisions...), page.Next
		}
	}
	return whole, err
}

func (a *app) rollbackCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "rollback REVISION",
		Short: "Make the documents what they were at a revision",
		Long: `Make every document what it was just after a revision, as one new change that is
judged like any other. Neutron's resources stay as they are now.`,
		Example: `  flowpact rollback --dry-run 41
  flowpact rollback 41`,
		Args: takes(1, 1, "one revision"),
	}
	dryRun := command.Flags().Bool("dry-run", false, "show the plan, and change nothing")
	command.Flags().BoolVar(&a.all, "all", false, "cut no list or line short")
	command.RunE = func(command *cobra.Command, args []string) error {
		revision, err := parseRevision(command, args[0])
		if err != nil {
			return err
		}
		submit, text := (*client.Client).Rollback, render.Printer.Apply
		if *dryRun {
			submit, text = (*client.Client).PlanRollback, render.Printer.Plan
		}
		verdict, err := ask(func(c *client.Client) (*client.Report, error) { return submit(c, command.Context(), revision) })
		if err != nil {
			return err
		}
		return showVerdict(a, verdict, text)
	}
	return command
}
