package limits_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLimitsOfCheck(t *testing.T) {
	t.Parallel()
	large, many := filepath.Join(t.TempDir(), "large"), filepath.Join(t.TempDir(), "many")
	require.NoError(t, os.WriteFile(large, nil, 0o600))
	require.NoError(t, os.Truncate(large, 256<<20+1))
	require.NoError(t, os.WriteFile(many, []byte(strings.Repeat("actions=drop\n", 1_000_001)), 0o600))
	for file, says := range map[string]string{large: "larger than 256 MiB", many: "more than 1000000 flows"} {
		// The kernel ends it at the cap, as the peak that it reports of a child includes that of its parent.
		command := exec.CommandContext(t.Context(), "prlimit", "--data=1000000000", os.Args[0], "check", file)
		command.Env = []string{asProgram + "=1"}
		output, err := command.CombinedOutput()
		require.EqualError(t, err, "exit status 2")
		require.Contains(t, string(output), says)
		require.Less(t, (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds(), float64(cpuCap))
	}
}
