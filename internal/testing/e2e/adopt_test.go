package e2e_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// occupy gives a bridge flows, and a controller that never answers: setting the first wipes them.
func occupy(bridge *ovstest.Bridge, flows ...string) {
	bridge.Disconnect()
	for _, flow := range flows {
		bridge.Ofctl("add-flow", flow)
	}
}

const foreign = "in_port=1,actions=output:3"

func TestSwitchWithForeignFlowsIsLeftAloneUntilAdopted(t *testing.T) {
	t.Parallel()
	_, edge, _ := twoSwitches(t)
	occupy(edge, foreign, "priority=0,actions=normal")
	held := edge.Flows()
	c := e2e.Start(t)
	meet := func() {
		edge.Connect(c.Server.OpenFlowAddr())
		sw := c.WaitForSwitch(edge, "connect", func(sw client.Switch) bool { return sw.Connected })
		require.Equal(t, 1, sw.ForeignFlows)
		require.False(t, sw.InSync)
		require.Contains(t, sw.Reason, "flowpact adopt 000000000000000a")
	}
	meet()
	report := c.Apply(bothRoutes + "switches: [edge]\n")
	require.Len(t, report.Switches, 1)
	require.False(t, report.Switches[0].Committed)
	require.Contains(t, report.Switches[0].Reason, "a foreign flow")
	require.Empty(t, report.UnknownSwitches)
	require.Contains(t, c.Log(), "left alone until it is adopted")
	require.Equal(t, 1.0, c.Metric("flowpact_switches_unadopted"))

	c.Restart()
	meet()
	require.Equal(t, held, edge.Flows())
	require.Equal(t, "normal", edge.Ofctl("get-frags"))
	require.Equal(t, []string{"e3"}, send(edge, "e1", h1, h2))

	_, err := c.Client.Adopt(t.Context(), "core")
	problem(t, err, http.StatusNotFound)
	for _, name := range []string{"edge", "0xa"} {
		sw, err := c.Client.Adopt(t.Context(), name)
		require.NoError(t, err)
		require.True(t, sw.InSync)
		require.Equal(t, []string{"e2"}, send(edge, "e1", h1, h2))
	}
	require.Zero(t, c.Metric("flowpact_switches_unadopted"))

	c.Stop()
	edge.Ofctl("add-flow", foreign)
	c.Restart()
	c.Attach(edge)
	require.Equal(t, []string{"e2"}, send(edge, "e1", h1, h2), "adoption is remembered")
}

func TestWhatNeedsNoAdoption(t *testing.T) {
	t.Parallel()
	_, edge, core := twoSwitches(t)
	occupy(edge, "priority=0,actions=normal")
	occupy(core, foreign)
	c := e2e.Start(t)
	c.Apply(bothRoutes)
	c.Attach(edge)
	require.Equal(t, []string{"e2"}, send(edge, "e1", h1, h2))

	c.Config.Adopt = true
	c.Restart()
	c.Attach(core)
	require.Equal(t, []string{"c2"}, send(core, "c1", h1, h2))
}
