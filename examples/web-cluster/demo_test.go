package webcluster_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestDemo(t *testing.T) {
	ovstest.Need(t, "ovs-vswitchd", "ip", "ethtool", "curl")
	ovstest.NeedRoot(t)
	bin := t.TempDir()
	output, err := exec.Command("go", "build", "-o", bin, "../../cmd/controller", "../lab/backend").CombinedOutput()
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
		t.Parallel()
		cmd, _ := demo(t)
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Contains(t, string(output), "Every step passed")
		assert.NotContains(t, string(output), "Stay up")
	})

	t.Run("in a terminal it stays up for the dashboard", func(t *testing.T) {
		t.Parallel()
		ovstest.Need(t, "script")
		plain, _ := demo(t)
		cmd := exec.Command("script", "--quiet", "--return", "--command", plain.Path, os.DevNull)
		cmd.Env = plain.Env
		keyboard, err := cmd.StdinPipe()
		require.NoError(t, err)
		screen, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		var shown strings.Builder
		words := bufio.NewScanner(io.TeeReader(screen, &shown))
		words.Split(bufio.ScanWords)
		readTo := func(word string) {
			for words.Text() != word {
				require.True(t, words.Scan(), "the demo ended before %q:\n%s", word, &shown)
			}
		}
		after := func(word string) string {
			readTo(word)
			require.True(t, words.Scan())
			return words.Text()
		}
		defer func() {
			fmt.Fprintln(keyboard)
			_, _ = io.Copy(&shown, screen) // Wait reports any failure.
			assert.NoError(t, cmd.Wait(), shown.String())
		}()

		readTo("[y/N]")
		fmt.Fprintln(keyboard, "y")
		c, err := client.New(after("dashboard:"), after("token:"))
		require.NoError(t, err)
		rejections, err := c.Rejections(t.Context(), client.RejectionFilter{})
		require.NoError(t, err)
		assert.Equal(t, []string{"dependency", "service"}, rejections.Kinds)
		ovstest.WaitFor(t, "H1's requests to hit the block", func() bool {
			page, err := c.Rules(t.Context(), client.RuleFilter{Search: "fw/block-h1"})
			require.NoError(t, err)
			return page.Rules[0].Packets > 0
		})
	})

	t.Run("Ctrl-C cleans up", func(t *testing.T) {
		t.Parallel()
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
		// The controller is in no namespace.
		var processes []string
		commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, path := range commands {
			if command, _ := os.ReadFile(path); strings.Contains(string(command), "serve\x00--state\x00"+scratch) {
				processes = append(processes, filepath.Base(filepath.Dir(path)))
			}
		}
		require.Len(t, processes, 1)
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
