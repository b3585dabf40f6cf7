package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/support/spell"
	"github.com/flowpact/flowpact/module"
)

// sections sorts the commands in the help.
var sections = []struct {
	title    string
	commands []string
}{
	{"Change the rules:", []string{"check", "plan", "apply", "confirm", "edit", "append", "delete", "member", "rollback", "import"}},
	{"Look into them:", []string{"list", "get", "switches", "show", "flows", "events", "trace", "explain", "history"}},
	{"Run the controller:", []string{"serve", "attach", "detach", "adopt", "token", "backup", "restore"}},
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
			command.Args = func(_ *cobra.Command, topic []string) error {
				_, _, err := root.Find(topic)
				return err
			}
		case "completion":
			describeCompletion(command)
		}
	}
}

// suggestFlag adds the likeliest flag to the error for an unknown one.
func suggestFlag(command *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if nearest := spell.Nearest(unknown.GetSpecifiedName(), names); nearest != "" {
		return fmt.Errorf("%w; did you mean --%s?", err, nearest)
	}
	return err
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
