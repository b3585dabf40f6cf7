package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/cli/render"
)

func (a *app) importCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "import",
		Short:   "Load what was exported from Neutron",
		Example: `  flowpact import port-forwardings portforwardings.csv`,
		Args:    takes(0, 0, `"port-forwardings" and a file`),
		RunE: func(command *cobra.Command, _ []string) error {
			return usageError(command, `import takes "port-forwardings" and a file`)
		},
	}
	command.AddCommand(a.importForwardingsCommand())
	return command
}

func (a *app) importForwardingsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "port-forwardings FILE",
		Short: "Load an export of Neutron's table of port forwardings",
		Long: `Load a CSV or JSON export of Neutron's table "portforwardings", in the old layout
(socket, external_port) or the new (start and end columns). The floating IPs and
ports must exist. Either all rows are loaded, or none and each bad one is named.
Rows that are there already are left alone, so it is safe to repeat.`,
		Example: `  flowpact import port-forwardings portforwardings.csv
  mysql -B neutron -e 'select * from portforwardings' | flowpact import port-forwardings -`,
		Args: cobra.ArbitraryArgs,
	}
	paths := command.Flags().StringArrayP("file", "f", nil, `the file, as with apply; "-" is standard input`)
	command.RunE = func(command *cobra.Command, more []string) error {
		if *paths = append(*paths, more...); len(*paths) != 1 {
			return usageError(command, "import port-forwardings takes one file")
		}
		file, err := a.readFile((*paths)[0])
		if err == nil && len(file.Content) == 0 {
			err = errors.New("the file is empty")
		}
		if err != nil {
			return unreadable(file.Name, err)
		}
		result, err := ask(func(c *client.Client) (*client.Import, error) {
			return c.ImportPortForwardings(command.Context(), file.Name, file.Content)
		})
		if problem, ok := errors.AsType[*client.Error](err); ok && len(problem.Mistakes) > 0 && !a.json {
			problem.Mistakes = append(problem.Mistakes, client.Mistake{Message: "nothing was imported"})
		}
		if err != nil {
			return err
		}
		if !result.Accepted {
			return showVerdict(a, &result.Report, render.Printer.Apply)
		}
		return show(a, result, func(p render.Printer, result *client.Import) {
			fmt.Fprintf(p.Out, "Port forwardings: %d created, %d there already.\n", result.Created, result.Unchanged)
		})
	}
	return command
}
