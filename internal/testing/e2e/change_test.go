package e2e_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
)

func TestApplyReplaceAndDelete(t *testing.T) {
	c, bridge := oneSwitch(t)
	empty := bridge.Flows()
	require.Empty(t, send(bridge, "p1", h1, h2), "an empty chain drops")

	report := c.Apply(routes)
	require.Equal(t, uint64(1), report.Revision)
	require.Len(t, report.Switches, 1)
	require.True(t, report.Switches[0].Committed)
	require.Equal(t, []string{"p2"}, send(bridge, "p1", h1, h2))
	require.Equal(t, []string{"p3"}, send(bridge, "p1", h1, h3))
	require.Len(t, c.Flows(""), len(bridge.Flows()), "every flow on the switch is accounted for")

	c.Apply(flows("routes", "priority: 100", `h2: ip4.dst == 10.0.0.2 => outport = "p3"; output;`))
	require.Equal(t, []string{"p3"}, send(bridge, "p1", h1, h2))
	require.Empty(t, send(bridge, "p1", h1, h3))

	require.Equal(t, uint64(3), c.Delete("routes").Revision)
	require.Empty(t, send(bridge, "p1", h1, h2))
	require.Equal(t, empty, bridge.Flows())
}

func TestUnchangedApplyMakesNoRevision(t *testing.T) {
	c, _ := oneSwitch(t)
	c.Apply(routes)
	sent := c.Metric(flowMods)

	stored, err := c.Client.Transaction(t.Context(), "routes")
	require.NoError(t, err)
	report, err := c.Client.Apply(t.Context(), client.Change{Files: []client.File{{Name: "moved.yaml", Content: stored.Document}}})
	require.NoError(t, err)
	require.Equal(t, uint64(1), report.Revision)
	require.Equal(t, client.Unchanged, report.Transactions[0].Op)
	require.Equal(t, sent, c.Metric(flowMods))

	c.Restart()
	stored, err = c.Client.Transaction(t.Context(), "routes")
	require.NoError(t, err)
	require.Equal(t, "moved.yaml", stored.File, "findings point at the file that was applied last")
}

func TestRejectionChangesNothing(t *testing.T) {
	c, bridge := oneSwitch(t)
	c.Apply(routes)
	before, sent := bridge.Flows(), c.Metric(flowMods)
	const rejected = `flowpact_rules_rejected_total{kind="intersection",module="flows"}`
	late, harmless := block("late", "priority: 50", "10.0.0.1"), block("early", "priority: 200", "10.9.9.9")

	plan, err := c.Client.Plan(t.Context(), e2e.Change(late))
	require.NoError(t, err)
	require.False(t, plan.Accepted)
	require.Zero(t, c.Metric(rejected))

	report, err := c.Try(harmless, late)
	require.NoError(t, err)
	require.False(t, report.Accepted)
	finding := report.Findings[0]
	require.Equal(t, "late/block", finding.Rule)
	require.Equal(t, "2.yaml", finding.Sources[0].File)
	require.Equal(t, 5, finding.Sources[0].Line)
	require.Equal(t, 1.0, c.Metric(rejected))

	trace, err := c.Client.Trace(t.Context(), finding.Witness, "")
	require.NoError(t, err)
	require.Equal(t, "output", trace.Ways[0].End, "the witness gets past the block")

	require.Equal(t, before, bridge.Flows())
	require.Equal(t, sent, c.Metric(flowMods))
	c.Restart()
	names, revision := transactions(t, c)
	require.Equal(t, []string{"routes"}, names)
	require.Equal(t, uint64(1), revision)
}

func TestBadInputChangesNothing(t *testing.T) {
	c := e2e.Start(t)
	c.Apply(routes)

	_, err := c.Try(block("fine", "priority: 300", "10.0.0.1"), block("twin", "priority: 100", "10.0.0.1"))
	mistake := problem(t, err, http.StatusUnprocessableEntity).Mistakes[0]
	require.Equal(t, "2.yaml:3:11", mistake.Place())
	require.Contains(t, mistake.Message, "routes (1.yaml:1)")

	_, err = c.Client.Delete(t.Context(), "routes", "absent")
	problem(t, err, http.StatusNotFound)

	names, revision := transactions(t, c)
	require.Equal(t, []string{"routes"}, names)
	require.Equal(t, uint64(1), revision)
}

func TestSharedFlowGoesWithItsLastReference(t *testing.T) {
	c, bridge := oneSwitch(t)
	c.Apply(routes, block("fw", "priority: 300", "10.0.0.1"), block("audit", "priority: 200", "10.0.0.1"))
	require.Empty(t, send(bridge, "p1", h1, h2))

	shared := c.Flows("audit")
	require.Len(t, shared, 1)
	require.Equal(t, []string{"fw/block", "audit/block"}, shared[0].Rules)
	require.Equal(t, 2, shared[0].References)
	explanation, err := c.Client.Explain(t.Context(), "audit/block", "")
	require.NoError(t, err)
	require.False(t, explanation.Installed)
	require.Equal(t, []string{"fw/block"}, explanation.ServedBy)
	require.Equal(t, uint64(1), explanation.Flows[0].Packets)

	plan := func(name string) client.Plan {
		report, err := c.Client.Plan(t.Context(), client.Change{Delete: []string{name}})
		require.NoError(t, err)
		require.Empty(t, report.Plans[0].Traffic.Shifts)
		return report.Plans[0]
	}
	require.Equal(t, []string{"fw/block"}, plan("audit").Rules[0].StaysFor)
	require.Equal(t, []string{"audit/block"}, plan("fw").Rules[0].PassesTo)

	c.Delete("fw")
	require.Empty(t, send(bridge, "p1", h1, h2))
	require.Equal(t, []string{"audit/block"}, c.Flows("audit")[0].Rules)

	c.Delete("audit")
	require.Equal(t, []string{"p2"}, send(bridge, "p1", h1, h2))
}

func TestConcurrentChangesAllLand(t *testing.T) {
	const writers = 8
	c, bridge := oneSwitch(t)
	var running sync.WaitGroup
	for i := range writers {
		running.Go(func() {
			report, err := c.Try(block(fmt.Sprint("fw", i), fmt.Sprint("priority: ", 200+i), fmt.Sprint("10.1.0.", i)))
			if assert.NoError(t, err) {
				assert.True(t, report.Accepted)
			}
			_, err = c.Client.Flows(t.Context(), client.FlowFilter{})
			assert.NoError(t, err)
		})
	}
	bridge.AddPort("p4")
	running.Wait()
	c.WaitForSwitch(bridge, "have the new port", func(sw client.Switch) bool { return hasPort(sw, "p4") })

	c.Restart()
	names, revision := transactions(t, c)
	require.Len(t, names, writers)
	require.Equal(t, uint64(writers), revision)
	require.Zero(t, c.Metric(flowMods), "the switch held exactly what was stored")
}
