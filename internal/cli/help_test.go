package cli

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
)

// Walk visits a command and all below it.
func Walk(command *cobra.Command, visit func(*cobra.Command)) {
	visit(command)
	for _, below := range command.Commands() {
		Walk(below, visit)
	}
}

func TestEveryCommandHasAnExampleAndASection(t *testing.T) {
	root, err := Commands()
	require.NoError(t, err)
	Walk(root, func(command *cobra.Command) {
		require.NotEmpty(t, command.Short, command.CommandPath())
		require.Contains(t, command.Example, command.CommandPath())
		if command.Parent() == root {
			require.NotEmpty(t, command.GroupID, "%s is in no section of the help", command.Name())
		}
	})
}
