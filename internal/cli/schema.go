package cli

import (
	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/internal/modules"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/module"
)

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of documents, for editors",
		Long: `Print a JSON Schema for the documents of every module in this binary. An editor
then completes keys and marks mistakes. For one with the YAML language server, start
a file with the line:

  # yaml-language-server: $schema=flowpact.schema.json`,
		Example: `  flowpact schema > flowpact.schema.json`,
		Args:    noArguments,
		RunE: func(*cobra.Command, []string) error {
			var all []module.Module
			for _, name := range a.registry.Names() {
				all = append(all, a.registry.Module(name))
			}
			return printJSON(a.Out, policy.SpecTypes(a.registry, modules.Services(all...)).Schema())
		},
	}
}
