// Package packaging_test takes the ways in which a user gets flowpact.
package packaging_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func command(dir string, env []string, name string, args ...string) *exec.Cmd {
	c := exec.Command(name, args...)
	c.Dir, c.Env = dir, env
	return c
}

func run(t *testing.T, c *exec.Cmd) string {
	t.Helper()
	output, err := c.CombinedOutput()
	require.NoError(t, err, "%s:\n%s", c, output)
	return string(output)
}

// clone gives the working tree, and not the last commit, by a git URL.
func clone(t *testing.T, env []string) string {
	dir := t.TempDir()
	tree, err := filepath.Abs("..")
	require.NoError(t, err)
	origin := filepath.Join(dir, "origin.git")
	run(t, command(dir, env, "git", "init", "-q", "--bare", origin))
	for _, args := range [][]string{{"add", "-A"}, {"commit", "-qm", "Release"}, {"tag", "v1.2.3"}} {
		fixed := []string{"-c", "user.name=test", "-c", "user.email=test@localhost", "--git-dir", origin, "--work-tree", tree}
		run(t, command(tree, env, "git", append(fixed, args...)...))
	}
	run(t, command(dir, env, "git", "clone", "-q", "file://"+origin, "flowpact"))
	checkout := filepath.Join(dir, "flowpact")
	// Go reuses a test's result until a file changes that the test itself has looked at.
	for name := range strings.Lines(run(t, command(checkout, env, "git", "ls-files"))) {
		_, _ = os.Stat(filepath.Join(tree, strings.TrimSpace(name)))
	}
	return checkout
}

func TestEveryWayToInstallGivesAWorkingController(t *testing.T) {
	ovstest.Need(t, "git", "make", "dpkg-deb", "tar")
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") || strings.HasPrefix(v, "MAKE") || strings.HasPrefix(v, "DESTDIR=") || strings.HasPrefix(v, "VERSION=")
	})
	env = append(env, "GIT_CONFIG_GLOBAL="+os.DevNull)
	checkout, root := clone(t, env), t.TempDir()
	installed, deb, tarball := filepath.Join(root, "my prefix"), filepath.Join(root, "deb"), filepath.Join(root, "flowpact-1.2.3-linux-"+runtime.GOARCH)

	packages := strings.Fields(run(t, command(checkout, env, "make", "-s", "dist")))
	require.GreaterOrEqual(t, len(packages), 2)
	packages = packages[len(packages)-2:]
	run(t, command(checkout, env, "tar", "-C", root, "-xzf", packages[0]))
	run(t, command(checkout, env, "dpkg-deb", "--extract", packages[1], deb))
	require.Equal(t, "Package: flowpact\nVersion: 1.2.3\n", run(t, command(checkout, env, "dpkg-deb", "--field", packages[1], "Package", "Version")))
	// Under sudo there may be no Go.
	run(t, command(checkout, env, "make", "install", "GO=false", "PREFIX="+installed))
	require.Empty(t, run(t, command(checkout, env, "git", "status", "--porcelain")))

	gone := filepath.Join(root, "gone")
	run(t, command(checkout, env, "make", "install", "uninstall", "PREFIX="+gone))
	require.Empty(t, run(t, command(root, env, "find", gone, "-type", "f")))
	require.NoError(t, os.RemoveAll(checkout))

	unit, err := os.ReadFile(filepath.Join(deb, "usr/lib/systemd/system/flowpact.service"))
	require.NoError(t, err)
	require.Subset(t, strings.Split(string(unit), "\n"), []string{"User=flowpact", "CapabilityBoundingSet=", "NoNewPrivileges=yes"})

	require.FileExists(t, filepath.Join(deb, "usr/share/doc/flowpact/deploy/alerts.yaml"))

	for name, prefix := range map[string]string{"clone": installed, "deb": filepath.Join(deb, "usr"), "tarball": tarball} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, pattern := range []string{
				"man/man1/flowpact.1*", "man/man1/flowpact-apply.1*",
				"bash-completion/completions/flowpact", "zsh/*/_flowpact", "fish/vendor_completions.d/flowpact.fish",
			} {
				found, _ := filepath.Glob(filepath.Join(prefix, "share", pattern))
				require.Len(t, found, 1, pattern)
			}
			binary := filepath.Join(prefix, "bin", "flowpact")
			requireStatic(t, binary)
			runMainJob(t, binary)
		})
	}
}

func requireStatic(t *testing.T, binary string) {
	file, err := elf.Open(binary)
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	require.False(t, slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }), "it needs a dynamic linker")
}

const (
	accepted = `
- {name: fw, module: firewall, priority: 300, spec: {default: allow, rules: {action: deny, protocol: tcp, ports: 23}}}
- {name: switch, module: l2, priority: 10}`
	bypass = `{name: bypass, module: flows, priority: 400, rules: {match: tcp, actions: flood;}}`
)

// runMainJob has a binary filter packets on a switch, and refuse a rule that would undo that.
func runMainJob(t *testing.T, binary string) {
	lab, home := ovstest.Start(t), t.TempDir()
	env := append(lab.Env(), "HOME="+home)
	flowpact := func(input string, args ...string) *exec.Cmd {
		c := command(home, env, binary, args...)
		c.Stdin = strings.NewReader(input)
		return c
	}
	require.Contains(t, run(t, flowpact("", "version")), "flowpact 1.2.3 (")

	openflow := "unix:" + lab.Path("openflow")
	serve := flowpact("", "serve", "--api", "127.0.0.1:0", "--openflow", openflow)
	serve.Stderr = t.Output()
	require.NoError(t, serve.Start())
	defer func() {
		require.NoError(t, serve.Process.Signal(os.Interrupt))
		require.NoError(t, serve.Wait())
	}()
	var tokens []string
	ovstest.WaitFor(t, "flowpact serve", func() bool {
		tokens, _ = filepath.Glob(filepath.Join(home, ".local/state/flowpact/servers/*.token"))
		return len(tokens) > 0
	})
	env = append(env, "FLOWPACT_SERVER="+strings.Replace(strings.TrimSuffix(filepath.Base(tokens[0]), ".token"), "-", ":", 1))

	run(t, flowpact(accepted, "apply", "-f", "-"))
	bridge := lab.Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2"}})
	bridge.Connect(openflow)
	ovstest.WaitFor(t, "the switch", func() bool {
		return strings.Contains(run(t, flowpact("", "switches", "--json")), `"in_sync": true`)
	})

	refused := flowpact(bypass, "apply", "-f", "-")
	output, _ := refused.CombinedOutput()
	require.Equal(t, 1, refused.ProcessState.ExitCode(), "%s", output)
	require.Contains(t, string(output), "witness: ")

	a, b := ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1"), ovstest.NewHost("02:00:00:00:00:02", "10.0.0.2")
	require.Equal(t, []string{"p2"}, ovstest.Ports(bridge.Send("p1", ovstest.TCP(a, b, 40000, 80, ovstest.SYN))))
	require.Empty(t, bridge.Send("p1", ovstest.TCP(a, b, 40000, 23, ovstest.SYN)))
}
