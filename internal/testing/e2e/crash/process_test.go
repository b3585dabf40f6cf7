// Package crash_test kills the controller's process under a running switch.
package crash_test

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/flowpact/flowpact"
	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// asController has the test binary be the controller, so that none has to be built.
const asController = "FLOWPACT_TEST_AS_CONTROLLER"

func TestMain(m *testing.M) {
	if os.Getenv(asController) != "" {
		flowpact.Main(e2e.Learner())
		return
	}
	goleak.VerifyTestMain(m)
}

// A site is a controller's process, and a bridge with the ports p1 to p4.
type site struct {
	*ovstest.Bridge
	t      *testing.T
	lab    *ovstest.Lab
	state  string
	url    string
	client *client.Client
	kill   func()
}

func newSite(t *testing.T, flags ...string) *site {
	t.Parallel()
	s := &site{t: t, lab: ovstest.Start(t), state: t.TempDir()}
	s.Bridge = s.lab.Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2", "p3", "p4"}})
	t.Cleanup(func() {
		if s.kill(); t.Failed() {
			t.Log(s.log())
		}
	})
	s.Connect("unix:" + s.lab.Path("openflow"))
	s.start(flags...)
	return s
}

var apiAddress = regexp.MustCompile(`msg=serving .* api=(\S+)`)

// start returns once the bridge is in sync.
func (s *site) start(flags ...string) {
	log, err := os.Create(s.lab.Path("flowpact.log"))
	require.NoError(s.t, err)
	cmd := exec.Command(os.Args[0], append([]string{
		"serve", "--state", s.state, "--api", "127.0.0.1:0", "--openflow", "unix:" + s.lab.Path("openflow"),
	}, flags...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), asController+"=1", "OVS_RUNDIR="+s.lab.Path(""), "XDG_STATE_HOME="+s.lab.Path("xdg")), log
	cmd.SysProcAttr = ovstest.DieWithParent()
	require.NoError(s.t, cmd.Start())
	require.NoError(s.t, log.Close())
	s.kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}

	ovstest.WaitFor(s.t, "the controller to serve", func() bool { return apiAddress.MatchString(s.log()) })
	token, err := os.ReadFile(filepath.Join(s.state, "admin.token"))
	require.NoError(s.t, err)
	s.url = "http://" + apiAddress.FindStringSubmatch(s.log())[1]
	s.client, err = client.New(s.url, strings.TrimSpace(string(token)))
	require.NoError(s.t, err)
	s.client.HTTP = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	ovstest.WaitFor(s.t, "the bridge to be in sync", func() bool {
		list, err := s.client.Switches(s.t.Context())
		require.NoError(s.t, err)
		return len(list.Switches) == 1 && list.Switches[0].InSync
	})
}

// log returns that of the last process.
func (s *site) log() string {
	text, err := os.ReadFile(s.lab.Path("flowpact.log"))
	require.NoError(s.t, err)
	return string(text)
}

func (s *site) apply(documents ...string) {
	s.t.Helper()
	report, err := s.client.Apply(s.t.Context(), e2e.Change(documents...))
	require.NoError(s.t, err)
	require.True(s.t, report.Accepted, report.Findings)
}

func (s *site) metric(name string) int {
	response, err := s.client.HTTP.Get(s.url + "/metrics")
	require.NoError(s.t, err)
	text, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	require.NoError(s.t, response.Body.Close())
	value, err := strconv.Atoi(regexp.MustCompile(`\nflowpact_` + name + ` (\d+)`).FindStringSubmatch(string(text))[1])
	require.NoError(s.t, err)
	return value
}

var durations = regexp.MustCompile(`duration=([\d.]+)s`)

// youngest returns the seconds for which every flow has been on the switch.
func (s *site) youngest() float64 {
	least := 1e9
	for _, found := range durations.FindAllStringSubmatch(s.Ofctl("dump-flows"), -1) {
		age, err := strconv.ParseFloat(found[1], 64)
		require.NoError(s.t, err)
		least = min(least, age)
	}
	return least
}

// crash kills and starts the controller, and requires that the switch does not notice.
func (s *site) crash() {
	s.t.Helper()
	s.kill()
	flows, groups, age := s.Flows(), s.Groups(), s.youngest()
	s.start()
	s.requireUntouched()
	require.Equal(s.t, flows, s.Flows())
	require.Equal(s.t, groups, s.Groups())
	require.Greater(s.t, s.youngest(), age)
}

func (s *site) requireUntouched() {
	s.t.Helper()
	require.Zero(s.t, s.metric("flow_mods_total"))
	require.Zero(s.t, s.metric("group_mods_total"))
}

// waitFor waits until n flows have some text.
func (s *site) waitFor(text string, n int) {
	s.t.Helper()
	ovstest.WaitFor(s.t, strconv.Itoa(n)+" flows with "+text, func() bool {
		have := 0
		for _, flow := range s.Flows() {
			have += min(strings.Count(flow, text), 1)
		}
		return have == n
	})
}
