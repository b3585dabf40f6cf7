package e2e_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// stallAtH1 attaches a bridge by a cable that stalls at the first flow to name h1.
func stallAtH1(t *testing.T, c *e2e.Controller, bridge *ovstest.Bridge) *cable {
	t.Helper()
	slow := new(cable).attach(t, c, bridge)
	slow.stallAt.Store(new(h1.IP.AsSlice()))
	return slow
}

// patientController never gives up on a switch.
func patientController(t *testing.T) *e2e.Controller {
	c := e2e.Start(t, e2e.Learner())
	c.Config.SwitchTimeout = time.Hour
	c.Restart()
	return c
}

func TestStalledSwitchDelaysNoOther(t *testing.T) {
	t.Parallel()
	lab, edge, core := twoSwitches(t)
	c := patientController(t)
	c.Apply(bothRoutes)
	c.Attach(edge)
	slow := stallAtH1(t, c, core)
	lab.Vsctl("set", "Controller", core.Name, "inactivity_probe=0")

	done := make(chan error, 1)
	go func() {
		_, err := c.Try(block("fw", "priority: 200\nswitches: [core]", "10.0.0.1"))
		done <- err
	}()
	ovstest.WaitFor(t, "the stall", func() bool { return slow.stallAt.Load() == nil })

	installs := c.Apply(block("audit", "priority: 300\nswitches: [edge]", "10.0.0.3")).Switches
	require.Len(t, installs, 1)
	require.True(t, installs[0].Committed)
	require.Empty(t, send(edge, "e1", h3, h2))

	late := lab.Bridge("late", ovstest.BridgeOptions{Description: "late", Ports: []string{"l1", "l2"}})
	c.Attach(late)
	c.Apply("{name: l2, module: learner, priority: 1, switches: [late]}")
	send(late, "l1", h1, h2)
	ovstest.WaitFor(t, "late to learn", func() bool { return len(send(late, "l2", h2, h1)) == 1 })

	installs = c.Apply(block("all", "priority: 400", "10.0.0.2")).Switches
	require.True(t, installs[0].Committed)
	require.False(t, installs[1].Committed)
	require.Contains(t, installs[1].Reason, "stalled")
	require.Empty(t, send(edge, "e1", h2, h3))
	require.Equal(t, []string{"c2"}, send(core, "c1", h2, h3))
	require.NoError(t, receive(t, done))

	close(slow.resume)
	c.WaitForSwitch(core, "be in sync", func(sw client.Switch) bool { return sw.InSync })
	require.Empty(t, send(core, "c1", h1, h2))
	require.Empty(t, send(core, "c1", h2, h3))
	require.Equal(t, []string{"c2"}, send(core, "c1", h3, h2))
}

func TestChangeGoesOnWithoutASwitchThatStaysStalled(t *testing.T) {
	t.Parallel()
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
	require.Empty(t, send(edge, "e1", h1, h2))
	c.WaitForSwitch(core, "be given up", func(sw client.Switch) bool { return !sw.Connected })

	close(slow.resume)
	ovstest.WaitFor(t, "core to block h1", func() bool { return send(core, "c1", h1, h2) == nil })
}
