package webcluster_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/ovstest"
)

func TestDemo(t *testing.T) {
	requireLab(t)
	bin := t.TempDir()
	output, err := exec.Command("go", "build", "-o", bin, "../../cmd/controller", "./backend").CombinedOutput()
	require.NoError(t, err, "%s", output)

	// demo returns the command, and the directory in which it makes its own.
	demo := func(t *testing.T) (*exec.Cmd, string) {
		scratch, err := os.MkdirTemp("", "demo") // t.TempDir is too long for a socket's path
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, os.Remove(scratch), "the demo left files behind") })
		cmd := exec.Command("./demo.sh")
		cmd.Env = append(os.Environ(), "TMPDIR="+scratch,
			"FLOWPACT="+filepath.Join(bin, "controller"), "BACKEND="+filepath.Join(bin, "backend"))
		return cmd, scratch
	}

	t.Run("every step passes", func(t *testing.T) {
		cmd, _ := demo(t)
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Contains(t, string(output), "Every step passed")
	})

	t.Run("Ctrl-C cleans up", func(t *testing.T) {
		cmd, scratch := demo(t)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		stdout, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		lines := bufio.NewScanner(stdout)
		for !strings.HasPrefix(lines.Text(), "== 1.") {
			require.True(t, lines.Scan(), "the demo ended before its first step")
		}
		labs, err := os.ReadDir(scratch)
		require.NoError(t, err)
		require.Len(t, labs, 1)
		pattern := "/run/netns/flowpact-" + strings.TrimPrefix(filepath.Ext(labs[0].Name()), ".") + "-*"
		namespaces, _ := filepath.Glob(pattern)
		require.Len(t, namespaces, 5)
		var processes []string
		for _, namespace := range namespaces {
			pids, err := exec.Command("ip", "netns", "pids", filepath.Base(namespace)).Output()
			require.NoError(t, err)
			processes = append(processes, strings.Fields(string(pids))...)
		}

		require.NoError(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT))
		assert.EqualError(t, cmd.Wait(), "exit status 130")
		namespaces, _ = filepath.Glob(pattern)
		assert.Empty(t, namespaces)
		for _, pid := range processes {
			assert.NoDirExists(t, "/proc/"+pid)
		}
	})
}

func requireLab(t *testing.T) {
	t.Helper()
	ovstest.Need(t, "ovs-vswitchd", "ip", "ethtool", "curl")
	if os.Geteuid() != 0 {
		if os.Getenv("FLOWPACT_REQUIRE_TOOLS") == "1" {
			t.Fatal("the demo needs root, and FLOWPACT_REQUIRE_TOOLS=1")
		}
		t.Skip("the demo needs root for its network namespaces")
	}
}
