package cli

import (
	"os"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

func TestEveryCommandHasAnExampleAndIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cli.md")
	require.NoError(t, err)
	for _, command := range new(app).root().Commands() {
		require.Contains(t, command.Example, "flowpact "+command.Name())
		require.Contains(t, string(manual), "`"+command.Use+"`")
		command.Flags().VisitAll(func(flag *pflag.Flag) { require.Contains(t, string(manual), "--"+flag.Name) })
	}
}
