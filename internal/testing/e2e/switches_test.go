package e2e_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func hasPort(sw client.Switch, name string) bool {
	return slices.ContainsFunc(sw.Ports, func(p client.Port) bool { return p.Name == name })
}

// blockMany blocks h1 and enough others to overflow a table that limitTable has limited.
func blockMany(header string) string {
	var rules []string
	for i := range 50 {
		rules = append(rules, fmt.Sprintf("r%d: ip4.src == 10.%d.0.1 => drop;", i, i))
	}
	return flows("fw", header, rules...)
}

// limitTable makes a bridge refuse to hold many flows in the table of the transaction fw.
func limitTable(c *e2e.Controller, lab *ovstest.Lab, bridge *ovstest.Bridge) {
	lab.Vsctl("--id=@t", "create", "Flow_Table", "flow_limit=10", "overflow_policy=refuse",
		"--", "set", "Bridge", bridge.Name, fmt.Sprintf("flow_tables:%d=@t", c.Flows("fw")[0].Table))
}

func unplug(c *e2e.Controller, lab *ovstest.Lab, bridge *ovstest.Bridge) {
	bridge.Connect("unix:" + lab.Path("nobody"))
	c.WaitForSwitch(bridge, "be away", func(sw client.Switch) bool { return !sw.Connected })
}

func TestOneRefusalUndoesTheChangeEverywhere(t *testing.T) {
	lab, edge, core := twoSwitches(t)
	c := e2e.Start(t)
	c.Attach(edge, core)
	c.Apply(bothRoutes, block("fw", "priority: 200", "10.0.0.3"))
	limitTable(c, lab, core)
	edgeBefore, coreBefore := edge.Flows(), core.Flows()

	_, err := c.Try(blockMany("priority: 200"))
	refusals := problem(t, err, http.StatusBadGateway).Refusals
	require.Len(t, refusals, 1)
	require.Equal(t, "core", refusals[0].Description)
	require.Contains(t, refusals[0].Reason, "full")
	require.Equal(t, 1.0, c.Metric(`flowpact_changes_total{outcome="refused"}`))

	require.Equal(t, edgeBefore, edge.Flows())
	require.Equal(t, coreBefore, core.Flows())
	require.Equal(t, []string{"e2"}, send(edge, "e1", h1, h2))
	require.Empty(t, send(edge, "e1", h3, h2))

	require.Equal(t, uint64(2), c.Apply(block("fw", "priority: 200", "10.0.0.1")).Revision)
	require.Empty(t, send(core, "c1", h1, h2))
	_, err = c.Try(blockMany("priority: 200"))
	problem(t, err, http.StatusBadGateway)
	c.Restart()
	require.Zero(t, c.Metric(flowMods), "the store was put back too")
}

func TestSwitchCatchesUpWhenItReturns(t *testing.T) {
	lab, edge, core := twoSwitches(t)
	c := e2e.Start(t)
	c.Attach(edge, core)
	c.Apply(bothRoutes)
	unplug(c, lab, core)
	require.Equal(t, 1.0, c.Metric("flowpact_switches_connected"))

	installs := c.Apply(block("fw", "priority: 200", "10.0.0.1")).Switches
	require.True(t, installs[0].Committed)
	require.Equal(t, client.Install{ID: "000000000000000b", Description: "core", Reason: "it is not connected"}, installs[1])
	require.Empty(t, send(edge, "e1", h1, h2))
	require.Equal(t, []string{"c2"}, send(core, "c1", h1, h2))

	c.Attach(core)
	require.Empty(t, send(core, "c1", h1, h2))
	require.Equal(t, []string{"c2"}, send(core, "c1", h3, h2))
}

func TestSwitchThatIsTooSmallSaysSoAndRecovers(t *testing.T) {
	lab, _, core := twoSwitches(t)
	c := e2e.Start(t)
	c.Attach(core)
	c.Apply(bothRoutes, block("fw", "priority: 200", "10.0.0.3"), block("other", "priority: 300", "10.0.0.9"))
	limitTable(c, lab, core)
	unplug(c, lab, core)
	c.Apply(blockMany("priority: 200"))

	core.Connect(c.Server.OpenFlowAddr())
	c.WaitForSwitch(core, "refuse its chain", func(sw client.Switch) bool { return strings.Contains(sw.Reason, "full") })
	require.Equal(t, 1.0, c.Metric("flowpact_switches_behind"))
	_, err := c.Try(block("more", "priority: 400", "10.0.0.8"))
	problem(t, err, http.StatusBadGateway)

	install := c.Delete("other").Switches[0]
	require.False(t, install.Committed, "a removal goes through, although it is not enough")
	require.Contains(t, install.Reason, "full")

	require.True(t, c.Apply(block("fw", "priority: 200", "10.0.0.1")).Switches[0].Committed)
	require.Zero(t, c.Metric("flowpact_switches_behind"))
	require.Empty(t, send(core, "c1", h1, h2))
	require.Equal(t, []string{"c2"}, send(core, "c1", h3, h2))
}

func TestSelectors(t *testing.T) {
	_, edge, core := twoSwitches(t)
	c := e2e.Start(t)
	c.Attach(edge, core)
	c.Apply(block("gone", "priority: 500", "10.9.9.9"))
	c.Apply(bothRoutes)
	c.Delete("gone")
	require.Equal(t, []string{"e2"}, send(edge, "e1", h1, h2))
	routed := c.Flows("routes")

	installs := c.Apply(block("by-name", "priority: 200\nswitches: [edge]", "10.0.0.1")).Switches
	require.Len(t, installs, 1, "core is not concerned")
	require.Equal(t, routed, c.Flows("routes"), "flows and counters stay as a switch gets a chain of its own")
	c.Apply(
		block("by-id", "priority: 300\nswitches: [0xa]", "10.0.0.3"),
		block("elsewhere", "priority: 200\nswitches: ['00:00:00:00:00:00:00:0B']", "10.0.0.2"))

	passes := func(bridge *ovstest.Bridge, port string) (sources []string) {
		for _, from := range []ovstest.Host{h1, h2, h3} {
			if send(bridge, port, from, h1) != nil {
				sources = append(sources, from.IP.String())
			}
		}
		return sources
	}
	require.Equal(t, []string{"10.0.0.2"}, passes(edge, "e1"))
	require.Equal(t, []string{"10.0.0.1", "10.0.0.3"}, passes(core, "c1"))

	_, err := c.Try(block("twin", "priority: 200\nswitches: [000000000000000a]", "10.0.0.7"))
	require.ErrorContains(t, err, "transaction by-name")
	_, err = c.Client.Trace(t.Context(), "ip4", "")
	require.ErrorContains(t, err, "name one switch")

	c.Restart()
	require.Zero(t, c.Metric(flowMods))
	for _, step := range []struct {
		name    string
		passing []string
	}{
		{"by-name", []string{"10.0.0.1", "10.0.0.2"}},
		{"by-id", []string{"10.0.0.1", "10.0.0.2", "10.0.0.3"}},
	} {
		c.Delete(step.name)
		require.Equal(t, step.passing, passes(edge, "e1"))
		c.Restart()
		require.Zero(t, c.Metric(flowMods))
	}
}

func TestChainOfAnAbsentSwitchIsJudged(t *testing.T) {
	_, edge, _ := twoSwitches(t)
	c := e2e.Start(t)
	c.Apply(block("fw", "priority: 50\nswitches: [edge]", "10.0.0.1"))

	report, err := c.Try(bothRoutes)
	require.NoError(t, err)
	require.False(t, report.Accepted)
	require.Equal(t, client.Scope{"edge"}, report.Findings[0].Switches)

	// Nothing says yet that this is the same switch.
	c.Apply(bothRoutes + "switches: [0xa]\n")
	c.Attach(edge)
	fw, err := c.Client.Transaction(t.Context(), "fw")
	require.NoError(t, err)
	require.Equal(t, 1, fw.Errors)
	require.Equal(t, 1.0, c.Metric(`flowpact_findings{severity="error"}`))
}

func TestPortThatAppearsLater(t *testing.T) {
	c, bridge := oneSwitch(t)
	c.Apply(flows("routes", "priority: 100", `late: ip4 => outport = "p9"; output;`))
	missing := func(names ...string) {
		t.Helper()
		c.WaitForSwitch(bridge, fmt.Sprint("lack ", names), func(sw client.Switch) bool { return slices.Equal(sw.MissingPorts, names) })
	}
	missing("p9")
	require.Empty(t, send(bridge, "p1", h1, h2))

	for range 2 { // The port has another number the second time.
		bridge.AddPort("p9")
		missing()
		require.Equal(t, []string{"p9"}, send(bridge, "p1", h1, h2))
		bridge.DelPort("p9")
		missing("p9")
		require.Empty(t, send(bridge, "p1", h1, h2))
	}
}

func TestMalformedOpenFlowClosesOnlyItsConnection(t *testing.T) {
	c, bridge := oneSwitch(t)
	hello := "\x04\x00\x00\x08\x00\x00\x00\x01"
	for name, message := range map[string]string{
		"no hello":       "\x04\x02\x00\x08\x00\x00\x00\x01",
		"old version":    "\x01\x00\x00\x08\x00\x00\x00\x01",
		"length too low": hello + "\x04\x06\x00\x02\x00\x00\x00\x02",
		"body too short": hello + "\x04\x0c\x00\x09\x00\x00\x00\x02\x00",
	} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(c.Server.OpenFlowAddr(), "tcp:"))
		require.NoError(t, err)
		require.NoError(t, conn.SetDeadline(time.Now().Add(5*time.Second)), "sooner than the handshake times out")
		_, err = io.WriteString(conn, message)
		require.NoError(t, err)
		_, err = io.ReadAll(conn)
		require.NoError(t, err, name)
		require.NoError(t, conn.Close())
	}

	require.True(t, c.Apply(routes).Switches[0].Committed)
	require.Equal(t, []string{"p2"}, send(bridge, "p1", h1, h2))
	require.NotContains(t, c.Log(), `msg="switch disconnected"`)
}
