package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/cli/render"
)

// How many items of live state are listed without --all or --json, and with.
const (
	someItems = 100
	allItems  = 1 << 20
)

func (a *app) showCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "show",
		Short:   "Show live state: MACs, neighbours, leases, backends, connections or modules",
		Example: "  flowpact show backends\n  flowpact show connections --address 10.0.0.7 --port 443",
		RunE: func(command *cobra.Command, _ []string) error {
			return usageError(command, "show takes macs, neighbors, leases, backends, connections or modules")
		},
	}
	command.AddCommand(
		liveCommand(a, "macs", "List the addresses that switching has learnt", (*client.Client).MACs, render.Printer.MACs, "switch", "mac", "port"),
		liveCommand(a, "neighbors", "List the hosts that routers have resolved", (*client.Client).Neighbors, render.Printer.Neighbors,
			"switch", "transaction", "address", "mac", "port"),
		liveCommand(a, "leases", "List the addresses that DHCP pools have given out", (*client.Client).Leases, render.Printer.Leases, "transaction", "address", "mac"),
		liveCommand(a, "backends", "List the backends of services, with their health", (*client.Client).Backends, render.Printer.Backends,
			"switch", "transaction", "address", "port"),
		liveCommand(a, "connections", "List the connections that the switches of the controller's host track", (*client.Client).Connections, render.Printer.Connections,
			"switch", "address", "port"),
		liveCommand(a, "modules", "List the status and metrics that modules report", (*client.Client).Modules, render.Printer.Modules, "transaction"),
	)
	return command
}

func liveCommand[Item any](a *app, name, short string, list func(*client.Client, context.Context, client.LiveFilter) (*client.LiveList[Item], error),
	text func(render.Printer, *client.LiveList[Item]), flags ...string,
) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, Example: "  flowpact show " + name, Args: noArguments}
	filter := a.liveFlags(command, flags...)
	command.RunE = func(command *cobra.Command, _ []string) error {
		return query(a, text, func(c *client.Client) (*client.LiveList[Item], error) { return list(c, command.Context(), filter()) })
	}
	addCompletions(command)
	return command
}

// liveFlags adds --all and some filters, and returns what reads them.
func (a *app) liveFlags(command *cobra.Command, names ...string) func() client.LiveFilter {
	var filter client.LiveFilter
	flags := command.Flags()
	for _, name := range names {
		switch name {
		case "switch":
			flags.StringVarP(&filter.Switch, name, "s", "", "only on this switch: "+switchUsage)
		case "transaction":
			flags.StringVarP(&filter.Transaction, name, "t", "", "only those of this transaction")
		case "address":
			flags.StringVar(&filter.Address, name, "", "only those with this address, or one in this prefix")
		case "mac":
			flags.StringVar(&filter.MAC, name, "", "only those with this MAC address")
		case "port":
			flags.StringVar(&filter.Port, name, "", "only those with this port")
		}
	}
	flags.BoolVar(&a.all, "all", false, "cut no list or line short")
	return func() client.LiveFilter {
		if filter.Limit = someItems; a.all || a.json {
			filter.Limit = allItems
		}
		return filter
	}
}
