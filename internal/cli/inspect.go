package cli

import (
	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/cli/render"
	"github.com/flowpact/flowpact/internal/txn/policy"
	"github.com/flowpact/flowpact/internal/txn/report"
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

func (a *app) traceCommand() *cobra.Command {
	var s subject
	command := &cobra.Command{
		Use:   "trace PACKET",
		Short: "Follow a packet through the chain, rule by rule",
		Long: `Follow a packet through the controller's transactions, or those of files, and show
each rule and edit on its way. The packet is written as a match, so any witness will do.`,
		Example: `  flowpact trace 'inport == "p1" && ip4.dst == 10.0.9.9 && tcp.dst == 80'
  flowpact trace -f firewall.yaml -f router.yaml 'ip4.src == 10.0.0.1'`,
		Args: takes(1, 1, "one packet, in quotes"),
		RunE: func(command *cobra.Command, args []string) error {
			if len(s.paths) == 0 {
				return query(a, render.Printer.Trace, func(c *client.Client) (*client.Trace, error) {
					return c.Trace(command.Context(), args[0], s.onSwitch)
				})
			}
			proposal, err := a.load(s)
			if err != nil {
				return err
			}
			trace, err := report.Trace(proposal.After, args[0], s.onSwitch)
			if err != nil {
				return err
			}
			return show(a, trace, render.Printer.Trace)
		},
	}
	s.addFlags(command)
	return command
}

func (a *app) explainCommand() *cobra.Command {
	var s subject
	command := &cobra.Command{
		Use:   "explain RULE",
		Short: "Show a rule's relations, findings and flows",
		Long: `Show who overlaps a rule and how, who serves or hides it, and its findings, flows,
references and counters. A rule is named TRANSACTION/ID.`,
		Example: `  flowpact explain fw/block-h1
  flowpact explain -f firewall.yaml fw/block-h1`,
		Args: takes(1, 1, "one rule, as TRANSACTION/ID"),
		RunE: func(command *cobra.Command, args []string) error {
			if len(s.paths) == 0 {
				return query(a, render.Printer.Explanation, func(c *client.Client) (*client.Explanation, error) {
					return c.Explain(command.Context(), args[0], s.onSwitch)
				})
			}
			proposal, err := a.load(s)
			if err != nil {
				return err
			}
			if err := proposal.Compile(); err != nil {
				return err
			}
			explanation, err := report.Explain(proposal.After, args[0], s.onSwitch)
			if err != nil {
				return err
			}
			return show(a, explanation, render.Printer.Explanation)
		},
	}
	s.addFlags(command)
	return command
}
