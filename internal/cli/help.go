package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/internal/build"
	"github.com/flowpact/flowpact/module"
)

// sections sorts the commands in the help.
var sections = []struct {
	title    string
	commands []string
}{
	{"Change the rules:", []string{"check", "plan", "apply", "delete", "rollback", "import"}},
	{"Look into them:", []string{"list", "get", "switches", "flows", "trace", "explain", "history"}},
	{"Run the controller:", []string{"serve", "adopt", "token", "backup", "restore"}},
	{"Set up your tools:", []string{"schema", "completion", "version", "help"}},
}

func init() { cobra.EnableCommandSorting = false }

// arrange puts root's commands in their sections, with those that cobra provides.
func arrange(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	commands := slices.Clone(root.Commands())
	for _, section := range sections {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, name := range section.commands {
			if i := slices.IndexFunc(commands, func(c *cobra.Command) bool { return c.Name() == name }); i >= 0 {
				root.RemoveCommand(commands[i])
				commands[i].GroupID = section.title
				root.AddCommand(commands[i])
			}
		}
	}
	for _, command := range commands {
		switch command.Name() {
		case "help":
			command.Short, command.Example = "Describe a command", "  flowpact help apply"
		case "completion":
			describeCompletion(command)
		}
	}
}

func describeCompletion(command *cobra.Command) {
	examples := map[string]string{
		"bash":       "  source <(flowpact completion bash)",
		"zsh":        "  source <(flowpact completion zsh)",
		"fish":       "  flowpact completion fish | source",
		"powershell": "  flowpact completion powershell | Out-String | Invoke-Expression",
	}
	command.Short, command.Example = "Print a shell's completion script", examples["bash"]
	command.Long = `Print the script that has a shell complete commands, flags and the names that your
controller knows. The package and "make install" put these scripts in place.`
	command.RunE = func(command *cobra.Command, _ []string) error {
		return usageError(command, "completion takes a shell: bash, zsh, fish or powershell")
	}
	for _, shell := range command.Commands() {
		shell.Short, shell.Long, shell.Example = "Print the script for "+shell.Name(), "", examples[shell.Name()]
	}
}

// Commands returns the tree of commands, to be described and not run.
func Commands(modules ...module.Module) (*cobra.Command, error) {
	registry, err := build.NewRegistry(modules...)
	return (&app{registry: registry}).root(), err
}
