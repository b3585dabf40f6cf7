package e2e_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// linked returns a controller whose chain goes on from edge to core, and the names of the switches as they commit.
func linked(t *testing.T) (c *e2e.Controller, lab *ovstest.Lab, edge, core *ovstest.Bridge, commits func() []string) {
	t.Parallel()
	lab, edge, core = twoSwitches(t)
	c = e2e.Start(t)
	c.Config.UpdateGrace = time.Minute // No change here needs it, but it keeps a busy switch from counting as slow.
	c.Restart()
	c.Apply("{name: edge, module: switch, spec: {links: {e2: {switch: core, port: c1}}}}",
		flows("in", "priority: 100\nswitches: [edge]", `e: inport == "e1" => outport = "e2"; output;`),
		flows("out", "priority: 100\nswitches: [core]", `c: inport == "c1" => outport = "c2"; output;`))
	order := make(chan string, 10)
	for _, bridge := range []*ovstest.Bridge{edge, core} {
		new(cable).attach(t, c, bridge).beforeCommit.Store(new(func() { order <- bridge.Name }))
	}
	return c, lab, edge, core, func() (names []string) {
		for len(order) > 0 {
			names = append(names, <-order)
		}
		return names
	}
}

func blockOnBoth(edgeRules int, source string) []string {
	var rules []string
	for n := range edgeRules {
		rules = append(rules, fmt.Sprintf("r%d: ip4.src == 10.7.0.%d => drop;", n, 2*n))
	}
	return []string{flows("near", "priority: 200\nswitches: [edge]", rules...), block("far", "priority: 200\nswitches: [core]", source)}
}

func TestDownstreamCommitsFirst(t *testing.T) {
	c, _, _, _, commits := linked(t)
	for n := range 5 {
		c.Apply(blockOnBoth(n+1, fmt.Sprint("10.0.0.", n))...)
		require.Equal(t, []string{"core", "edge"}, commits())
	}
}

func TestUpstreamRefusalUndoesDownstream(t *testing.T) {
	c, lab, edge, core, commits := linked(t)
	limit := []string{"--id=@t", "create", "Flow_Table", "flow_limit=8", "overflow_policy=refuse", "--", "set", "Bridge", edge.Name}
	for table := range 254 {
		limit = append(limit, fmt.Sprintf("flow_tables:%d=@t", table))
	}
	lab.Vsctl(limit...)
	before := core.Flows()

	_, err := c.Try(blockOnBoth(20, "10.0.0.1")...)
	require.Equal(t, "edge", problem(t, err, http.StatusBadGateway).Refusals[0].Description)
	require.Equal(t, []string{"core", "edge", "core"}, commits())
	require.Equal(t, before, core.Flows())
	require.Equal(t, []string{"c2"}, send(core, "c1", h1, h2))
}
