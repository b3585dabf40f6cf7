package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/cli/render"
	"github.com/flowpact/flowpact/internal/policy/report"
)

func (a *app) traceCommand() *cobra.Command {
	var s subject
	command := &cobra.Command{
		Use:   "trace [PACKET]",
		Short: "Follow a packet and its reply through the chain, rule by rule",
		Long: `Follow a packet through the controller's transactions, or those of files, and show
each rule and edit on its way, and on that of its reply. The packet is written as a match,
so any witness will do. A field that it leaves out is zero, but for a TTL of 64 and the
MAC of its port's router; the connection is new.

With --plan, the files are added to the controller's transactions, as plan does, whether
or not that would be accepted. With files and no packet, it follows the witness of their
first error or warning, and marks the step that goes wrong.`,
		Example: `  flowpact trace 'inport == "p1" && ip4.dst == 10.0.9.9 && tcp.dst == 80'
  flowpact trace -f firewall.yaml -f router.yaml 'ip4.src == 10.0.0.1'
  flowpact trace --plan -f rejected.yaml`,
	}
	plan := command.Flags().Bool("plan", false, "add the files to the controller's transactions, and change nothing")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		request := client.TraceRequest{Switch: s.onSwitch}
		if len(args) > 0 || len(s.paths) == 0 {
			if request.Packet, err = s.split(command, args, "one packet, in quotes"); err != nil {
				return err
			}
		}
		switch {
		case *plan && len(s.paths) == 0:
			return usageError(command, "--plan takes at least one -f FILE")
		case *plan:
			return a.tracePlan(command.Context(), s.paths, request)
		case len(s.paths) > 0:
			return a.traceFiles(s, request)
		}
		return query(a, render.Printer.Trace, func(c *client.Client) (*client.Trace, error) {
			return c.Trace(command.Context(), request.Packet, request.Switch)
		})
	}
	s.addFlags(command)
	return command
}

func (a *app) traceFiles(s subject, request client.TraceRequest) error {
	proposal, err := a.load(s)
	if err != nil {
		return err
	}
	trace, err := report.Trace(proposal.Halt, proposal.After, report.Tracing{TraceRequest: request, Findings: report.Standing(proposal.After)})
	if err != nil {
		return err
	}
	return show(a, trace, render.Printer.Trace)
}

func (a *app) tracePlan(ctx context.Context, paths []string, request client.TraceRequest) error {
	files, err := a.readChange(paths)
	if err != nil {
		return err
	}
	return query(a, render.Printer.Trace, func(c *client.Client) (*client.Trace, error) {
		verdict, err := c.Plan(ctx, client.Change{Files: files, Trace: &request})
		if err != nil {
			return nil, err
		}
		return verdict.Trace, nil
	})
}
