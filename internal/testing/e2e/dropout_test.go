package e2e_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestSwitchThatDropsOutOfAChangeCatchesUp(t *testing.T) {
	t.Parallel()
	for moment, mark := range map[string][]byte{"staging": h1.IP.AsSlice(), "committing": commitRequest} {
		t.Run(moment, func(t *testing.T) {
			t.Parallel()
			_, edge, core := twoSwitches(t)
			c := e2e.Start(t)
			c.Apply(bothRoutes)
			c.Attach(edge)
			weak := new(cable).attach(t, c, core)

			weak.cutAt.Store(&mark)
			installs := c.Apply(block("fw", "priority: 200", "10.0.0.1")).Switches
			require.True(t, installs[0].Committed)
			require.False(t, installs[1].Committed)
			require.Contains(t, installs[1].Reason, "disconnected")
			require.Empty(t, send(edge, "e1", h1, h2))

			ovstest.WaitFor(t, "core to block h1", func() bool { return send(core, "c1", h1, h2) == nil })
			require.Equal(t, []string{"c2"}, send(core, "c1", h3, h2))
		})
	}
}

func TestCommitThatTimesOutIsReadBack(t *testing.T) {
	t.Parallel()
	_, edge, _ := twoSwitches(t)
	c := e2e.Start(t)
	c.Config.SwitchTimeout = 3 * time.Second
	c.Restart()
	c.Apply(bothRoutes)
	line := new(cable).attach(t, c, edge)

	line.beforeCommit.Store(new(func() { line.deaf.Store(true) }))
	install := c.Apply(block("fw", "priority: 200", "10.0.0.1")).Switches[0]
	require.Contains(t, install.Reason, "timed out")
	require.Empty(t, send(edge, "e1", h1, h2), "it did happen")
	sent := c.Metric(flowMods)
	c.WaitForSwitch(edge, "be in sync", func(sw client.Switch) bool { return sw.InSync && c.Metric("flowpact_switch_connections_total") == 2 })
	require.Equal(t, sent, c.Metric(flowMods))
}

func TestRestartedSwitchIsRefilledInOneBundle(t *testing.T) {
	t.Parallel()
	lab, edge, _ := twoSwitches(t)
	c := e2e.Start(t)
	c.Apply(firewall, balancer, bothRoutes+"after: [lb]\n")
	line := new(cable).attach(t, c, edge)
	flows, groups := edge.Flows(), edge.Groups()
	require.NotEmpty(t, groups)

	line.commits.Store(0)
	lab.RestartSwitch()
	c.WaitForSwitch(edge, "be in sync", func(sw client.Switch) bool { return sw.InSync && line.commits.Load() > 0 })
	require.Equal(t, flows, edge.Flows())
	require.Equal(t, groups, edge.Groups())
	require.EqualValues(t, 1, line.commits.Load())
}
