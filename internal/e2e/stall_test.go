package e2e_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/e2e"
	"github.com/flowpact/flowpact/internal/ovstest"
)

// stallAtH1 attaches a bridge by a cable that stalls at the first flow to name h1.
func stallAtH1(t *testing.T, c *e2e.Controller, bridge *ovstest.Bridge) *cable {
	t.Helper()
	slow := &cable{resume: make(chan struct{})}
	bridge.Connect(slow.lay(t, c.Server.OpenFlowAddr()))
	c.WaitForSwitch(bridge, "be in sync", func(sw client.Switch) bool { return sw.InSync })
	slow.stallAt.Store(new(h1.IP.AsSlice()))
	return slow
}

func change(document string) client.Change {
	return client.Change{Files: []client.File{{Name: "test.yaml", Content: document}}}
}

func TestStalledSwitchHoldsUpChangesButNotReaders(t *testing.T) {
	_, edge, core := twoSwitches(t)
	c := e2e.Start(t)
	c.Apply(bothRoutes)
	c.Attach(edge)
	slow := stallAtH1(t, c, core)

	done := make(chan error, 2)
	apply := func(document string) {
		_, err := c.Client.Apply(t.Context(), change(document))
		done <- err
	}
	go apply(block("fw", "priority: 200", "10.0.0.1"))
	ovstest.WaitFor(t, "the stall", func() bool { return slow.stallAt.Load() == nil })
	second := block("audit", "priority: 300", "10.0.0.3")
	go apply(second)

	names, _ := transactions(t, c)
	require.Equal(t, []string{"routes"}, names)
	plan, err := c.Client.Plan(t.Context(), change(second))
	require.NoError(t, err)
	require.True(t, plan.Accepted)
	require.Equal(t, []string{"e2"}, send(edge, "e1", h1, h2), "no switch commits before all have the change")
	require.Empty(t, done)

	close(slow.resume)
	require.NoError(t, receive(t, done))
	require.NoError(t, receive(t, done))
	for port, bridge := range map[string]*ovstest.Bridge{"e1": edge, "c1": core} {
		require.Empty(t, send(bridge, port, h1, h2))
		require.Empty(t, send(bridge, port, h3, h2))
	}
}

func TestChangeGoesOnWithoutASwitchThatStaysStalled(t *testing.T) {
	_, edge, core := twoSwitches(t)
	c := e2e.Start(t)
	c.Config.SwitchTimeout = 3 * time.Second
	c.Restart()
	c.Apply(bothRoutes)
	c.Attach(edge)
	slow := stallAtH1(t, c, core)

	installs := c.Apply(block("fw", "priority: 200", "10.0.0.1")).Switches
	require.True(t, installs[0].Committed)
	require.False(t, installs[1].Committed)
	require.Contains(t, installs[1].Reason, "timed out")
	require.Empty(t, send(edge, "e1", h1, h2))

	close(slow.resume)
	ovstest.WaitFor(t, "core to block h1", func() bool { return send(core, "c1", h1, h2) == nil })
}
