// Package examples_test takes the examples of a third party's module out of the checkout, and uses them as their authors would.
package examples_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/etcdtest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// goIn runs the go command on a module outside the checkout. The workspace lets it reuse what has been compiled.
func goIn(t *testing.T, dir string, args ...string) {
	t.Helper()
	checkout, err := filepath.Abs("..")
	require.NoError(t, err)
	work := filepath.Join(dir, "go.work")
	require.NoError(t, os.WriteFile(work, fmt.Appendf(nil, "go 1.26.0\nuse .\nuse %q\nreplace github.com/flowpact/flowpact v0.0.0 => %[1]q\n", checkout), 0o600))
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir, command.Env = dir, append(os.Environ(), "GOWORK="+work)
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestTheExampleOfTheFirstReleaseStillPasses(t *testing.T) {
	t.Parallel()
	archive, err := txtar.ParseFile("testdata/first-release.txtar")
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, txtar.Write(archive, dir))
	goIn(t, dir, "test", "-vet=off", ".")
}

// A site is an example's own controller, with a bridge.
type site struct {
	t                         *testing.T
	binary, state, listen, at string
	process                   *exec.Cmd
	client                    *client.Client
	lab                       *ovstest.Lab
	bridge                    *ovstest.Bridge
}

// newSite tests and builds an example, and starts it.
func newSite(t *testing.T, example string) *site {
	t.Parallel()
	dir := t.TempDir()
	s := &site{t: t, binary: filepath.Join(dir, "controller"), state: filepath.Join(dir, "state"), lab: ovstest.Start(t)}
	require.NoError(t, os.CopyFS(dir, os.DirFS(example)))
	goIn(t, dir, "test", "-vet=off", ".")
	goIn(t, dir, "build", "-o", s.binary, ".")
	s.bridge = s.lab.Bridge("br0", ovstest.BridgeOptions{Ports: []string{"wan", "srv"}})
	t.Cleanup(s.kill)
	s.start()
	return s
}

func (s *site) start() {
	s.listen, s.at = "unix:"+s.lab.Path("controller.sock"), etcdtest.FreeAddress(s.t)
	s.process = exec.Command(s.binary, "serve", "--state", s.state, "--openflow", s.listen, "--api", s.at)
	s.process.Env, s.process.Stderr, s.process.SysProcAttr = s.lab.Env(), s.t.Output(), ovstest.DieWithParent()
	require.NoError(s.t, s.process.Start())
	answers := func(condition func(*client.Summary) bool) func() bool {
		return func() bool {
			token, _ := os.ReadFile(filepath.Join(s.state, "admin.token"))
			s.client, _ = client.New(s.at, string(token))
			summary, err := s.client.Summary(s.t.Context())
			return err == nil && condition(summary)
		}
	}
	ovstest.WaitFor(s.t, "the controller", answers(func(*client.Summary) bool { return true }))
	s.bridge.Disconnect()
	s.bridge.Connect(s.listen)
	ovstest.WaitFor(s.t, "the switch", answers(func(all *client.Summary) bool { return all.Connected == 1 && all.Behind == 0 }))
}

func (s *site) kill() {
	_ = s.process.Process.Kill() // It may have gone.
	_ = s.process.Wait()
}

func (s *site) apply(document string) {
	verdict, err := s.client.Apply(s.t.Context(), e2e.Change(document, `{name: wire, module: flows, priority: 1, rules: [
  {match: 'inport == "wan"', actions: 'outport = "srv"; output;'}, {match: 'inport == "srv"', actions: 'outport = "wan"; output;'}]}`))
	require.NoError(s.t, err)
	require.True(s.t, verdict.Accepted, "%+v", verdict.Findings)
}

var server = ovstest.NewHost("02:00:00:00:00:22", "10.0.0.22")

func visitor(address string) ovstest.Host { return ovstest.NewHost("02:00:00:00:00:01", address) }

func (s *site) connects(from string, port uint16) bool {
	s.lab.Appctl("revalidator/wait")
	return len(s.bridge.Send("wan", ovstest.TCP(visitor(from), server, port, 22, ovstest.SYN))) == 1
}

func (s *site) awaitMembers(want ...string) {
	ovstest.WaitFor(s.t, fmt.Sprint("the members ", want), func() bool {
		list, err := s.client.Members(s.t.Context(), "", client.LiveFilter{})
		require.NoError(s.t, err)
		var got []string
		for _, m := range list.Items {
			got = append(got, m.Prefix.Addr().String())
		}
		flows := strings.Join(s.bridge.Flows(), "\n")
		return slices.Equal(got, want) && !slices.ContainsFunc(want, func(a string) bool { return !strings.Contains(flows, "nw_src="+a) })
	})
}

func TestKnockOnARealSwitch(t *testing.T) {
	s := newSite(t, "custom-module")
	s.apply(`{name: ssh, module: knock, priority: 200, spec: {guard: 22, knock: 7000, open: 1h}}`)
	knock := func(from string) {
		assert.Empty(t, s.bridge.Send("wan", ovstest.UDP(visitor(from), server, 999, 7000, nil)))
	}
	assert.False(t, s.connects("10.0.0.7", 1000))
	knock("10.0.0.7")
	s.awaitMembers("10.0.0.7")
	assert.True(t, s.connects("10.0.0.7", 1001))

	s.kill()
	s.start()
	assert.True(t, s.connects("10.0.0.7", 1002))
	assert.False(t, s.connects("10.0.0.8", 1003))
	knock("10.0.0.8")
	s.awaitMembers("10.0.0.7", "10.0.0.8")
	assert.True(t, s.connects("10.0.0.8", 1004))
}

func TestBanListOnARealSwitch(t *testing.T) {
	s := newSite(t, "banlist")
	file := filepath.Join(t.TempDir(), "list.txt")
	require.NoError(t, os.WriteFile(file, []byte("203.0.113.7\n192.0.2.9\n"), 0o600))
	document, err := os.ReadFile("banlist/bans.yaml")
	require.NoError(t, err)
	s.apply(strings.NewReplacer("/var/lib/bans/list.txt", file, "every: 10s", "every: 1s", "from: 192.0.2.0/24", `in_port: wan, from: 192.0.2.0/24`).Replace(string(document)))
	s.awaitMembers("203.0.113.7")
	assert.False(t, s.connects("203.0.113.7", 1000))
	assert.True(t, s.connects("192.0.2.9", 1001), "the office is expected to get in")

	s.kill()
	assert.False(t, s.connects("203.0.113.7", 1002))
	require.NoError(t, os.WriteFile(file, []byte("203.0.113.8\n"), 0o600))
	s.start()
	s.awaitMembers("203.0.113.8")
	ovstest.WaitFor(t, "the ban to be lifted", func() bool { return s.connects("203.0.113.7", 1003) })
	assert.False(t, s.connects("203.0.113.8", 1004))
}
