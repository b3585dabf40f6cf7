package cli

import (
	"context"
	"os"
	"os/signal"
	"regexp"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/attach"
	"github.com/flowpact/flowpact/internal/cli/render"
	"github.com/flowpact/flowpact/internal/ovsdb"
)

var controllerTarget = regexp.MustCompile(`^(tcp|ssl|unix):.`)

func (a *app) attachCommand() *cobra.Command {
	var request attach.Request
	command := &cobra.Command{
		Use:   "attach BRIDGE",
		Short: "Hand a bridge of this host to the controller",
		Long: `Save a bridge's flows, groups, meters and settings, and connect it to the controller in
secure mode. It goes on switching as it did, by an l2 of its own if its chain would
forward nothing. If it would lose something, such as flows of its own, nothing is changed
and the exit code is 1. If the controller does not take it, everything is undone.

It finds the switch as ovs-vsctl does, by OVS_RUNDIR too, and needs the same rights.`,
		Example: `  sudo flowpact attach --dry-run br0
  sudo flowpact attach br0
  sudo flowpact attach br0 --controller ssl:10.0.0.1:6653 --controller ssl:10.0.0.2:6653`,
		Args: takes(1, 1, "the name of one bridge"),
		RunE: func(command *cobra.Command, args []string) error {
			for _, target := range request.Targets {
				if !controllerTarget.MatchString(target) {
					return usageError(command, "--controller "+target+" is neither tcp:HOST:PORT nor ssl:HOST:PORT, nor unix:PATH")
				}
			}
			if request.Timeout <= 0 {
				return usageError(command, "--timeout must be above zero")
			}
			request.RunDir, request.Bridge = ovsdb.RunDir(), args[0]
			return a.onBridge(command.Context(), "attaching "+args[0], render.Printer.Attached, func(ctx context.Context) (*attach.Report, error) {
				// Only an error of this request is the controller's, and deserves that advice.
				c, err := ask(func(c *client.Client) (*client.Client, error) {
					_, err := c.Controller(ctx)
					return c, err
				})
				if err != nil {
					return nil, err
				}
				return attach.Attach(ctx, c, request)
			})
		},
	}
	flags := command.Flags()
	flags.BoolVar(&request.DryRun, "dry-run", false, "show the steps, and change nothing")
	flags.BoolVar(&request.Force, "force", false, "go on although the bridge loses something")
	flags.StringArrayVar(&request.Targets, "controller", nil, "where the bridge finds a controller, as a `target` of ovs-vsctl; repeatable (default: where the controller listens)")
	flags.DurationVar(&request.Timeout, "timeout", attach.DefaultTimeout, "how long the controller has to take the bridge")
	return command
}

func (a *app) detachCommand() *cobra.Command {
	var request attach.Request
	command := &cobra.Command{
		Use:   "detach BRIDGE",
		Short: "Make a bridge what it was before attach",
		Long: `Put back the flows, groups, meters and settings that "flowpact attach" saved. They are in
the switch's own database, so this works with the controller down.`,
		Example: "  sudo flowpact detach br0",
		Args:    takes(1, 1, "the name of one bridge"),
		RunE: func(command *cobra.Command, args []string) error {
			request.RunDir, request.Bridge = ovsdb.RunDir(), args[0]
			return a.onBridge(command.Context(), "detaching "+args[0], render.Printer.Detached, func(ctx context.Context) (*attach.Report, error) {
				return attach.Detach(ctx, client.FromEnvironment, request)
			})
		},
	}
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "show the steps, and change nothing")
	return command
}

// onBridge lets no signal end the work halfway, a hangup included: the user may be
// logged in through that very bridge.
func (a *app) onBridge(ctx context.Context, doing string, text func(render.Printer, *attach.Report), work func(context.Context) (*attach.Report, error)) error {
	ctx, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer release()
	progress := a.startProgress(doing)
	report, err := work(ctx)
	progress.stop()
	if err != nil {
		return err
	}
	if err := show(a, report, text); err != nil || report.Accepted {
		return err
	}
	return errRejected
}
