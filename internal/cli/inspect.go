package cli

import (
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/cli/render"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
)

// A subject is the chain that trace or explain looks at.
type subject struct {
	paths    []string
	onSwitch string
}

func (s *subject) addFlags(command *cobra.Command) {
	command.Flags().StringArrayVarP(&s.paths, "file", "f", nil, "instead of the controller, use "+fileUsage)
	command.Flags().StringVarP(&s.onSwitch, "switch", "s", "", "the switch whose chain is meant, if they differ: "+switchUsage)
}

// split returns the last argument. Any before it are files, as a shell turns
// "-f *.yaml" into one flag and more arguments.
func (s *subject) split(command *cobra.Command, args []string, what string) (string, error) {
	last := len(args) - 1
	if last < 0 || (last > 0 && len(s.paths) == 0) || strings.TrimSpace(args[last]) == "" {
		return "", usageError(command, command.Name()+" takes "+what)
	}
	s.paths = append(s.paths, args[:last]...)
	return args[last], nil
}

// load judges the subject's files. A conflict does not stop it: to look into
// one is what these commands are for.
func (a *app) load(s subject) (*policy.Proposal, error) {
	files, err := a.readTransactions(s.paths)
	if err != nil {
		return nil, err
	}
	_, proposal, err := a.judge(files)
	return proposal, err
}

func (a *app) explainCommand() *cobra.Command {
	var s subject
	command := &cobra.Command{
		Use:   "explain RULE",
		Short: "Show a rule's relations, findings and flows",
		Long: `Show who overlaps a rule and how, who serves or hides it, and its findings, flows,
references and counters. A rule is named TRANSACTION/ID. Given a transaction alone,
show the findings that stand on its rules and expectations.`,
		Example: `  flowpact explain fw/block-h1
  flowpact explain fw
  flowpact explain -f firewall.yaml fw/block-h1`,
		RunE: func(command *cobra.Command, args []string) error {
			name, err := s.split(command, args, "one rule, as TRANSACTION/ID, or one transaction")
			if err != nil {
				return err
			}
			if !strings.Contains(name, "/") {
				return a.explainTransaction(command, s, name)
			}
			if len(s.paths) == 0 {
				return query(a, render.Printer.Explanation, func(c *client.Client) (*client.Explanation, error) {
					return c.Explain(command.Context(), name, s.onSwitch)
				})
			}
			proposal, err := a.load(s)
			if err != nil {
				return err
			}
			if err := proposal.Compile(); err != nil {
				return err
			}
			explanation, err := report.Explain(proposal.Halt, proposal.After, name, s.onSwitch)
			if err != nil {
				return err
			}
			return show(a, explanation, render.Printer.Explanation)
		},
	}
	s.addFlags(command)
	return command
}

func (a *app) explainTransaction(command *cobra.Command, s subject, name string) error {
	var txn *client.TransactionDetail
	var err error
	if len(s.paths) == 0 {
		txn, err = ask(func(c *client.Client) (*client.TransactionDetail, error) {
			return c.Transaction(command.Context(), name)
		})
	} else if proposal, loadErr := a.load(s); loadErr != nil {
		return loadErr
	} else {
		txn, err = report.Transaction(proposal.After, name)
	}
	if err != nil {
		described := problem.Of(err)
		if described.Status == http.StatusNotFound {
			described.Detail += "\nA rule is named TRANSACTION/ID."
		}
		return described
	}
	return show(a, txn, render.Printer.Standing)
}
