package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestAppendedRulesAreJudgedInstalledAndKept(t *testing.T) {
	t.Parallel()
	bridge := ovstest.Start(t).Bridge("br0", ovstest.BridgeOptions{Ports: []string{"in", "out"}})
	c := e2e.Start(t)
	c.Attach(bridge)
	const text = `name: list
module: flows
priority: 10
sets: {bad: [10.0.0.66], worse: [10.0.0.67]}
rules:
- {id: web, match: tcp.dst == 80, actions: outport = "out"; output;} # stays
`
	c.Apply(text)
	server := ovstest.NewHost("02:00:00:00:00:02", "10.0.1.1")
	reaches := func(from string, port uint16) bool {
		return len(bridge.Send("in", ovstest.TCP(ovstest.NewHost("02:00:00:00:00:01", from), server, 1000, port, ovstest.SYN))) == 1
	}
	add := func(rules string) (*client.Report, error) {
		return c.Client.Append(t.Context(), "list", client.File{Name: "more.yaml", Content: rules})
	}

	report, err := add("match: ip4.src == $bad\nactions: drop;\npriority: 5")
	require.NoError(t, err)
	require.True(t, report.Accepted)
	assert.Equal(t, 1, report.Rules)
	assert.Equal(t, client.Counts{Added: 1}, report.Switches[0].Flows)

	report, err = add("{match: tcp.dst == 80, actions: drop;}")
	require.NoError(t, err)
	require.False(t, report.Accepted)
	assert.Equal(t, "list/3", report.Findings[0].Rule)
	_, err = add("{id: web, match: udp, actions: drop;}")
	assert.ErrorContains(t, err, `more.yaml:1:6: duplicate id "web"`)
	_, err = add("\n{match: tcp.dts == 22, actions: drop;}")
	assert.ErrorContains(t, err, "more.yaml:2:9")
	_, err = add(`{match: tcp.dst == 22, actions: outport = "out"; output;}`)
	require.NoError(t, err)

	flows := bridge.Flows()
	for range 2 {
		assert.Equal(t, []bool{true, true, false, false}, []bool{reaches("10.0.0.1", 80), reaches("10.0.0.1", 22), reaches("10.0.0.66", 80), reaches("10.0.0.1", 23)})
		stored, err := c.Client.Transaction(t.Context(), "list")
		require.NoError(t, err)
		assert.Equal(t, text+`- {"match":"ip4.src == $bad","actions":"drop;","priority":5}
- {"match":"tcp.dst == 22","actions":"outport = \"out\"; output;"}
`, stored.Document)
		assert.Equal(t, client.Unchanged, c.Apply(stored.Document).Transactions[0].Op)
		assert.Equal(t, flows, bridge.Flows())
		c.Restart()
	}
}
