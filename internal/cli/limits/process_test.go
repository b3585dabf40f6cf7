// Package limits_test goes just past the limits that the manual states. Each case has a
// controller to itself, which must refuse it within a cap on memory and time, and live on.
package limits_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact"
	"github.com/flowpact/flowpact/internal/api/server"
	"github.com/flowpact/flowpact/internal/testing/etcdtest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

const (
	// asProgram makes the test binary be flowpact.
	asProgram = "FLOWPACT_TEST_AS_PROGRAM"
	// memoryCap is for each 8 MiB of a body.
	memoryCap = 400e6
	// cpuCap is in seconds of the controller's own, so a busy machine does not matter.
	cpuCap = 20
	// patience ends a request that hangs.
	patience = 2 * time.Minute
)

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		flowpact.Main()
	}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return // The race detector multiplies both memory and time.
	}
	m.Run()
}

type controller struct {
	t          *testing.T
	url, token string
	process    procfs.Proc
}

func start(t *testing.T, flags ...string) *controller {
	dir, address := t.TempDir(), etcdtest.FreeAddress(t)
	command := exec.CommandContext(t.Context(), os.Args[0], append([]string{"serve", "--state", dir, "--api", address, "--openflow", "tcp:127.0.0.1:0"}, flags...)...)
	command.Env, command.SysProcAttr = []string{asProgram + "=1", "XDG_STATE_HOME=" + dir, "OVS_RUNDIR=" + dir}, ovstest.DieWithParent()
	require.NoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // It has been killed.
	ovstest.WaitFor(t, "the controller", func() bool {
		listening, _ := filepath.Glob(filepath.Join(dir, "flowpact", "servers", "*.token"))
		return len(listening) > 0
	})
	token, err := os.ReadFile(filepath.Join(dir, server.TokenName))
	require.NoError(t, err)
	process, err := procfs.NewProc(command.Process.Pid)
	require.NoError(t, err)
	return &controller{t, "http://" + address, strings.TrimSpace(string(token)), process}
}

// ask makes a request such as "GET /v1/tokens", and returns the start of the reply.
func (c *controller) ask(line, body string) (status int, reply string, err error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("X-Auth-Token", c.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	_, rest := io.Copy(io.Discard, response.Body)
	return response.StatusCode, string(text), errors.Join(err, rest, response.Body.Close())
}

func (c *controller) gets(status int, line, body string) string {
	c.t.Helper()
	got, reply, err := c.ask(line, body)
	require.NoError(c.t, err)
	require.Equal(c.t, status, got, "%.500s", reply)
	return reply
}

// staysWithin checks the most memory that the controller has ever had and the time that it has worked, and that it still takes a change.
func (c *controller) staysWithin(memory, seconds float64) {
	c.t.Helper()
	status, err := c.process.NewStatus()
	require.NoError(c.t, err)
	stat, err := c.process.Stat()
	require.NoError(c.t, err)
	c.t.Logf("%d MB, %.1f s", status.VmHWM/1e6, stat.CPUTime())
	require.Less(c.t, float64(status.VmHWM), memory)
	require.Less(c.t, stat.CPUTime(), seconds)
	c.gets(http.StatusOK, apply, "{name: after, module: flows, priority: 1, rules: []}")
}
