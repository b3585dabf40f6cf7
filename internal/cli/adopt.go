package cli

import (
	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/cli/render"
)

// switchCommands are the commands that act on a switch.
func (a *app) switchCommands() []*cobra.Command {
	return []*cobra.Command{a.attachCommand(), a.detachCommand(), a.adoptCommand()}
}

func (a *app) adoptCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "adopt SWITCH",
		Short: "Take over a switch that holds foreign flows",
		Long: `A switch that has flows of its own when it first connects is left alone. This replaces
all of its flows, groups and meters with its chain, in one bundle, and is remembered.
SWITCH is a datapath id or a description, as "flowpact switches" shows them.`,
		Example: "  flowpact adopt edge-1",
		Args:    takes(1, 1, "the datapath id or description of one switch"),
		RunE: func(command *cobra.Command, args []string) error {
			return query(a, render.Printer.Adopted, func(c *client.Client) (*client.Switch, error) {
				return c.Adopt(command.Context(), args[0])
			})
		},
	}
}
