package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A controller is "flowpact serve", as a process of its own.
type controller struct {
	*daemon
	client         *client.Client
	address, token string
	// openflow is where switches connect.
	openflow string
	state    string
	// runDir is where it looks for the switch's database.
	runDir string

	// Under -profile, orders and replies lead to bench/profiled.
	orders  io.Writer
	replies *bufio.Reader
}

// startController starts one with no state, which listens for switches on a unix socket.
func (t *trial) startController(socket string) *controller {
	state, err := os.MkdirTemp(t.dir, "state")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(state)) })
	c := t.spawnController(state, socket)
	c.awaitAPI()
	return c
}

func (t *trial) spawnController(state, socket string) *controller {
	c := &controller{state: state, runDir: filepath.Dir(socket), openflow: "unix:" + socket}
	cmd := ovstest.Command(t.binary(), "serve", "--state", state, "--api", "127.0.0.1:0", "--openflow", c.openflow)
	cmd.Env = c.environment()
	orders, err := cmd.StdinPipe()
	require.NoError(t, err)
	replies, err := cmd.StdoutPipe()
	require.NoError(t, err)
	c.daemon, c.orders, c.replies = t.spawn(cmd), orders, bufio.NewReader(replies)
	return c
}

// environment keeps the user's own controller and settings out, but for those of Go's runtime.
func (c *controller) environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool { return !strings.HasPrefix(variable, "GO") })
	return append(env, "HOME="+c.state, "OVS_RUNDIR="+c.runDir)
}

var apiAddress = regexp.MustCompile(`msg=serving .*api=(\S+)\s`)

func (c *controller) awaitAPI() {
	var found []string
	c.t.await("the controller to serve", func() bool {
		found = apiAddress.FindStringSubmatch(c.output())
		return found != nil
	})
	token, err := os.ReadFile(filepath.Join(c.state, "admin.token"))
	require.NoError(c.t, err)
	c.address, c.token = found[1], strings.TrimSpace(string(token))
	c.client, err = client.New(c.address, c.token)
	require.NoError(c.t, err)
	// Each call connects anew, as the peers' commands do.
	c.client.HTTP = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
}

// awaitSync waits until n switches hold their chains.
func (c *controller) awaitSync(n int) {
	c.t.await("the switches to be in sync", func() bool {
		known, err := c.client.Switches(c.t.ctx)
		require.NoError(c.t, err)
		return len(slices.DeleteFunc(known.Switches, func(sw client.Switch) bool { return !sw.InSync })) == n
	})
}

// control starts a controller for a bridge that has all of its ports.
func (b *bridge) control() *controller {
	c := b.t.startController(b.lab.Path("openflow.sock"))
	b.Connect(c.openflow)
	c.awaitSync(1)
	return c
}

func (c *controller) command(args ...string) *exec.Cmd {
	cmd := ovstest.Command(c.t.binary(), args...)
	cmd.Env = append(c.environment(), "FLOWPACT_SERVER="+c.address, "FLOWPACT_TOKEN="+c.token)
	return cmd
}

// apply times "flowpact apply" of some documents, from start to exit.
func (c *controller) apply(documents string) float64 {
	return c.t.execute(c.command("apply", "-f", c.t.file("*.json", documents)))
}

func change(documents string) client.Change {
	return client.Change{Files: []client.File{{Name: "change.json", Content: documents}}}
}

// submit times the same as one call of the API.
func (c *controller) submit(documents string) float64 {
	return c.commit(func() (*client.Report, error) { return c.client.Apply(c.t.ctx, change(documents)) })
}

// commit times a request that every switch must have committed.
func (c *controller) commit(request func() (*client.Report, error)) float64 {
	var report *client.Report
	var err error
	took := timed(func() { report, err = request() })
	require.NoError(c.t, err)
	require.True(c.t, report.Accepted, "%v", report.Findings)
	for _, sw := range report.Switches {
		require.True(c.t, sw.Committed, sw.Reason)
	}
	return took
}

// request makes a call of any path. It may run on any goroutine.
func (c *controller) request(method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(c.t.ctx, method, "http://"+c.address+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Auth-Token", c.token)
	response, err := c.client.HTTP.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %.1000s", method, path, response.Status, reply)
	}
	return reply, err
}

func (c *controller) metric(series string) float64 {
	text, err := c.request(http.MethodGet, "/metrics", "")
	require.NoError(c.t, err)
	return c.t.numberAfter("\n"+series+" ", string(text))
}

// profile starts the profiles of a step, and returns what ends them.
func (c *controller) profile(step string) (end func()) {
	if c.t.profiles == "" {
		return func() {}
	}
	order := func(line string) {
		fmt.Fprintln(c.orders, line)
		_, err := c.replies.ReadString('\n')
		require.NoError(c.t, err, "the profiler has stopped")
	}
	order(filepath.Join(c.t.profiles, step))
	return func() { order("") }
}

// step returns the time that f reports, and has it profiled.
func (c *controller) step(name string, f func() float64) float64 {
	end := c.profile(name)
	took := f()
	end()
	return took
}
