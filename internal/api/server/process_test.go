package server_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/flowpact/flowpact"
	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/server"
	"github.com/flowpact/flowpact/internal/testing/certtest"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/etcdtest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// asProgram makes the test binary be flowpact.
const asProgram = "FLOWPACT_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		flowpact.Main(herald)
	}
	goleak.VerifyTestMain(m)
}

// A process is a controller that can be killed and paused. Its API has TLS.
type process struct {
	*client.Client
	t             testing.TB
	api, openFlow string
	dir           string
	args          []string
	command       *exec.Cmd
}

func startProcess(t testing.TB, authority *certtest.Authority, args ...string) *process {
	own := authority.Issue("controller")
	p := &process{t: t, api: etcdtest.FreeAddress(t), openFlow: "tcp:" + etcdtest.FreeAddress(t), dir: t.TempDir()}
	p.args = append([]string{"serve", "--state", p.dir, "--api", p.api, "--openflow", p.openFlow, "--api-cert", own.Cert, "--api-key", own.Key}, args...)
	t.Cleanup(func() {
		p.end(syscall.SIGKILL)
		if t.Failed() {
			t.Logf("controller %s:\n%s", p.api, p.log())
		}
	})
	p.start()
	var err error
	p.Client, err = client.New("https://"+p.api, p.token())
	require.NoError(t, err)
	p.HTTP = &http.Client{Transport: &http.Transport{TLSClientConfig: authority.Client(), DisableKeepAlives: true}}
	return p
}

func (p *process) start() {
	before := strings.Count(p.log(), "msg=serving")
	log, err := os.OpenFile(filepath.Join(p.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(p.t, err)
	p.command = exec.Command(os.Args[0], p.args...)
	p.command.Env = []string{asProgram + "=1", "XDG_STATE_HOME=" + p.dir, "OVS_RUNDIR=" + p.dir, "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
	p.command.Stderr, p.command.SysProcAttr = log, ovstest.DieWithParent()
	require.NoError(p.t, errors.Join(p.command.Start(), log.Close()))
	ovstest.WaitFor(p.t, "the controller", func() bool { return strings.Count(p.log(), "msg=serving") > before })
}

func (p *process) token() string {
	token, err := os.ReadFile(filepath.Join(p.dir, server.TokenName))
	require.NoError(p.t, err)
	return string(token)
}

func (p *process) log() string {
	text, _ := os.ReadFile(filepath.Join(p.dir, "log"))
	return string(text)
}

func (p *process) signal(signal syscall.Signal) {
	require.NoError(p.t, p.command.Process.Signal(signal))
}

func (p *process) pause() { ovstest.Pause(p.t, p.command.Process) }

// end returns whether the process exited well.
func (p *process) end(signal syscall.Signal) bool {
	if p.command == nil {
		return true
	}
	p.signal(signal)
	err := p.command.Wait()
	p.command = nil
	require.NotContains(p.t, p.log(), "DATA RACE")
	return err == nil
}

// metric returns "" if the controller lacks the series.
func (p *process) metric(series string) string {
	response, err := p.HTTP.Get("https://" + p.api + "/metrics")
	require.NoError(p.t, err)
	text, err := io.ReadAll(response.Body)
	require.NoError(p.t, errors.Join(err, response.Body.Close()))
	return string(bytes.TrimPrefix(regexp.MustCompile(`(?m)^`+series+` .*`).Find(text), []byte(series+" ")))
}

// apply tries again as a client would: on a busy machine a lease can run out at any time.
func (p *process) apply(documents ...string) {
	p.t.Helper()
	ovstest.WaitFor(p.t, "a change", func() bool {
		report, err := p.Apply(context.Background(), e2e.Change(documents...))
		if isPassing(err) {
			return false
		}
		require.NoError(p.t, err)
		require.True(p.t, report.Accepted)
		return true
	})
}

func isPassing(err error) bool {
	return statusOf(err) == http.StatusServiceUnavailable || statusOf(err) == http.StatusGatewayTimeout
}

func statusOf(err error) int {
	if problem, ok := errors.AsType[*client.Error](err); ok {
		return problem.Status
	}
	return 0
}

func (p *process) awaitSync() {
	p.t.Helper()
	ovstest.WaitFor(p.t, "the switch", func() bool {
		list, err := p.Switches(context.Background())
		return err == nil && len(list.Switches) == 1 && list.Switches[0].InSync
	})
}

// route sends packets for 10.0.0.N out of a port.
func route(n int, port string) string {
	return fmt.Sprintf("name: to-%d\nmodule: flows\npriority: %[1]d\nrules:\n- match: ip4.dst == 10.0.0.%[1]d\n  actions: outport = %q; output;\n", n, port)
}

func newBridge(lab *ovstest.Lab) *ovstest.Bridge {
	return lab.Bridge("br0", ovstest.BridgeOptions{DatapathID: 1, Ports: []string{"p1", "p2", "p3"}})
}

// leaves returns the ports that a packet for 10.0.0.N leaves by.
func leaves(bridge *ovstest.Bridge, n int) []string {
	from, to := ovstest.NewHost("02:00:00:00:00:01", "10.9.9.9"), ovstest.NewHost("02:00:00:00:00:02", fmt.Sprint("10.0.0.", n))
	return ovstest.Ports(bridge.Send("p1", ovstest.UDP(from, to, 1000, 2000, nil)))
}
