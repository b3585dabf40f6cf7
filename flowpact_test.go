package flowpact_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"
)

// Main exits, so its example runs as a command.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"blackhole": ExampleMain}) }

func TestTheExampleIsAController(t *testing.T) {
	command := exec.Command("blackhole", "trace", "-f", "-", "ip4.dst == 10.1.2.3")
	command.Stdin = strings.NewReader("{name: hole, module: blackhole, priority: 1, spec: {to: 10.1.0.0/16}}")
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "ip4.dst == 10.1.0.0/16  =>  drop;")
}
