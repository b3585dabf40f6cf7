// Package e2e runs a whole controller inside a test, for bridges of an
// [ovstest.Lab] to attach to. Its methods fail the test on any error.
package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/server"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/modules"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
)

// A Controller serves on loopback, with its state in a temporary directory.
type Controller struct {
	// Client, Server and URL are new after each restart.
	Client *client.Client
	Server *server.Server
	URL    string
	// Config is what the next restart will use.
	Config server.Config

	t       testing.TB
	log     syncBuffer
	bridges []*ovstest.Bridge
}

// Start starts a controller with the built-in modules and any others. It is
// stopped when the test ends, and shows its log if that has failed.
func Start(t testing.TB, extra ...module.Module) *Controller {
	t.Helper()
	registry, err := build.NewRegistry(modules.All(extra...)...)
	require.NoError(t, err)
	c := &Controller{t: t}
	c.Config = server.Config{
		OpenFlow: "tcp:127.0.0.1:0", API: "127.0.0.1:0", StateDir: t.TempDir(), Registry: registry,
		UpdateGrace: time.Millisecond, Log: slog.New(slog.NewTextHandler(&c.log, nil)),
	}
	t.Cleanup(func() {
		c.Stop()
		if t.Failed() {
			t.Logf("controller:\n%s", c.Log())
		}
	})
	c.Restart()
	return c
}

// Stop shuts the controller down, if it is running.
func (c *Controller) Stop() {
	c.t.Helper()
	if running := c.Server; running != nil {
		c.Server = nil
		c.Client.HTTP.CloseIdleConnections()
		require.NoError(c.t, running.Close())
	}
}

// Restart starts the controller again on its state, and waits until the bridges
// that were attached are in sync. Its ports are new, as the old may be taken.
func (c *Controller) Restart() {
	c.t.Helper()
	c.Stop()
	s, err := server.Open(c.t.Context(), c.Config)
	require.NoError(c.t, err)
	s.Serve()
	c.Server, c.URL = s, "http://"+s.APIAddr().String()
	c.Client, err = client.New(c.URL, s.Token())
	require.NoError(c.t, err)
	c.Client.HTTP = &http.Client{Transport: &http.Transport{}}
	c.Attach(c.bridges...)
}

// Follow restarts the controller, to have it follow a lab's database as its local one.
func (c *Controller) Follow(lab *ovstest.Lab) *Controller {
	c.t.Helper()
	c.Config.OVSDBSocket = lab.Path("db.sock")
	c.Restart()
	return c
}

// Attach connects bridges, and waits until each holds its chain.
func (c *Controller) Attach(bridges ...*ovstest.Bridge) {
	c.t.Helper()
	for _, bridge := range bridges {
		bridge.Connect(c.Server.OpenFlowAddr())
		if !slices.Contains(c.bridges, bridge) {
			c.bridges = append(c.bridges, bridge)
		}
	}
	for _, bridge := range bridges {
		c.WaitForSwitch(bridge, "be in sync", func(sw client.Switch) bool { return sw.InSync })
	}
}

var datapathID = regexp.MustCompile(`dpid:([0-9a-f]{16})`)

// WaitForSwitch waits until what the controller says of a bridge meets a condition.
func (c *Controller) WaitForSwitch(bridge *ovstest.Bridge, what string, condition func(client.Switch) bool) client.Switch {
	c.t.Helper()
	id := datapathID.FindStringSubmatch(bridge.Ofctl("show"))[1]
	var found client.Switch
	ovstest.WaitFor(c.t, bridge.Name+" to "+what, func() bool {
		list, err := c.Client.Switches(c.t.Context())
		require.NoError(c.t, err)
		at := slices.IndexFunc(list.Switches, func(sw client.Switch) bool { return sw.ID == id })
		if at >= 0 {
			found = list.Switches[at]
		}
		return at >= 0 && condition(found)
	})
	return found
}

// Change makes a change of documents, each in a file of its own: 1.yaml, 2.yaml and so on.
func Change(documents ...string) client.Change {
	var change client.Change
	for i, text := range documents {
		change.Files = append(change.Files, client.File{Name: fmt.Sprintf("%d.yaml", i+1), Content: text})
	}
	return change
}

// Try applies documents as one change, which may be rejected or fail.
func (c *Controller) Try(documents ...string) (*client.Report, error) {
	return c.Client.Apply(c.t.Context(), Change(documents...))
}

// Apply applies documents as one change, which must be accepted.
func (c *Controller) Apply(documents ...string) *client.Report {
	c.t.Helper()
	return c.accepted(c.Try(documents...))
}

// Delete removes transactions.
func (c *Controller) Delete(names ...string) *client.Report {
	c.t.Helper()
	return c.accepted(c.Client.Delete(c.t.Context(), names...))
}

func (c *Controller) accepted(report *client.Report, err error) *client.Report {
	c.t.Helper()
	require.NoError(c.t, err)
	if !report.Accepted {
		findings, _ := json.MarshalIndent(report.Findings, "", "  ")
		c.t.Fatalf("the change was rejected: %s", findings)
	}
	return report
}

// Flows returns the flows that serve a transaction, or all flows if it is "".
func (c *Controller) Flows(transaction string) []client.Flow {
	c.t.Helper()
	list, err := c.Client.Flows(c.t.Context(), client.FlowFilter{Transaction: transaction})
	require.NoError(c.t, err)
	return list.Flows
}

// WaitForLearnt waits until the switches hold n learnt flows of a transaction.
func (c *Controller) WaitForLearnt(transaction string, n int) {
	c.t.Helper()
	ovstest.WaitFor(c.t, fmt.Sprintf("%s to have %d learnt flows", transaction, n), func() bool {
		return len(slices.DeleteFunc(c.Flows(transaction), func(f client.Flow) bool { return f.Learnt == "" })) == n
	})
}

// Metric returns one series, written as in `flowpact_changes_total{outcome="applied"}`.
func (c *Controller) Metric(series string) float64 {
	c.t.Helper()
	response, err := c.Client.HTTP.Get(c.URL + "/metrics")
	require.NoError(c.t, err)
	text, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	require.NoError(c.t, response.Body.Close())
	_, rest, found := strings.Cut(string(text), "\n"+series+" ")
	require.True(c.t, found, "no series %s in:\n%s", series, text)
	sample, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(sample, 64)
	require.NoError(c.t, err)
	return value
}

// Log returns what the controller has logged, over all of its runs.
func (c *Controller) Log() string {
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	return c.log.text.String()
}

type syncBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}
