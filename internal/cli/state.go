package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/cli/render"
)

const switchUsage = "a datapath id, a dp-desc or the name of a switch document"

// query prints the controller's answer to a request.
func query[T any](a *app, text func(render.Printer, *T), request func(*client.Client) (*T, error)) error {
	progress := a.startProgress("waiting for the controller")
	reply, err := ask(request)
	progress.stop()
	if err != nil {
		return err
	}
	return show(a, reply, text)
}

func (a *app) listCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the transactions, highest priority first",
		Example: "  flowpact list",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			return query(a, render.Printer.Transactions, func(c *client.Client) (*client.TransactionList, error) {
				return c.Transactions(command.Context())
			})
		},
	}
}

func (a *app) switchesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "switches",
		Short: "List the switches and the chain that each runs",
		Long: `List every switch that has ever connected, with its chain. It says when a chain is
empty, and so drops everything, and names the ports that rules use but a switch lacks.`,
		Example: "  flowpact switches",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			return query(a, render.Printer.Switches, func(c *client.Client) (*client.SwitchList, error) {
				return c.Switches(command.Context())
			})
		},
	}
}

func (a *app) flowsCommand() *cobra.Command {
	var filter client.FlowFilter
	var watch bool
	var interval time.Duration
	command := &cobra.Command{
		Use:   "flows",
		Short: "List flows with their rules, reference counts and counters",
		Long: `List the flows of the connected switches, each with the rules that it serves. A flow
has one reference for each of them, and goes with the last.

With --watch, go on listing the flows of rules whose counters move, each with what it
has gained. With --json, each interval in which any moves is one line.`,
		Example: `  flowpact flows
  flowpact flows --switch edge-1 --transaction fw --watch`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if watch && interval < 100*time.Millisecond {
				return usageError(command, "--interval is at least 100ms")
			} else if watch {
				return a.watchFlows(command.Context(), filter, interval)
			}
			return query(a, render.Printer.Flows, func(c *client.Client) (*client.FlowList, error) {
				return c.Flows(command.Context(), filter)
			})
		},
	}
	command.Flags().StringVarP(&filter.Switch, "switch", "s", "", "only this switch: "+switchUsage)
	command.Flags().StringVarP(&filter.Transaction, "transaction", "t", "", "only the flows that serve this transaction")
	command.Flags().BoolVarP(&watch, "watch", "w", false, "go on showing which counters move")
	command.Flags().DurationVar(&interval, "interval", time.Second, "the time between two looks of --watch")
	return command
}
