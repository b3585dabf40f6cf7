package inventory_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

var (
	h1 = ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1")
	h2 = ovstest.NewHost("02:00:00:00:00:02", "10.0.0.2")
	h3 = ovstest.NewHost("02:00:00:00:00:03", "10.0.0.3")
)

// The second block is shared, hidden is dormant, and to-server is merged into vip.
const site = `
name: fw
module: flows
priority: 300
shadowed: keep
rules:
- {id: block, match: "ip4.src == 10.0.0.3 && udp.dst == {53, 69}", actions: drop;}
- {id: hidden, match: ip4.src == 10.0.0.3 && udp.dst == 53, actions: next;}
- {id: idle, match: ip4.src == 10.0.0.4 && tcp, actions: drop;}
---
name: audit
module: flows
priority: 200
rules:
- {id: block, match: "ip4.src == 10.0.0.3 && udp.dst == {53, 69}", actions: drop;}
---
name: lb
module: flows
priority: 100
rules:
- {id: vip, match: ip4.dst == 10.0.0.2, actions: ip4.dst = 10.0.1.1; next;}
- {id: rest, match: "1", actions: drop;}
- {id: to-server, stage: 1, match: ip4.dst == 10.0.1.1, actions: outport = "p2"; output;}
`

func start(t testing.TB) (*e2e.Controller, *ovstest.Lab, *ovstest.Bridge) {
	t.Helper()
	lab := ovstest.Start(t)
	bridge := lab.Bridge("br0", ovstest.BridgeOptions{DatapathID: 1, Description: "edge", Ports: []string{"p1", "p2"}})
	c := e2e.Start(t, e2e.Learner())
	c.Attach(bridge)
	return c, lab, bridge
}

func rules(t testing.TB, c *e2e.Controller, filter client.RuleFilter) *client.RuleList {
	t.Helper()
	page, err := c.Client.Rules(t.Context(), filter)
	require.NoError(t, err)
	return page
}

func chain(t testing.TB, c *e2e.Controller) *client.Chain {
	t.Helper()
	chain, err := c.Client.Chain(t.Context(), "")
	require.NoError(t, err)
	return chain
}

func names(page *client.RuleList) string {
	var names []string
	for _, live := range page.Rules {
		names = append(names, live.Rule.Name)
	}
	return strings.Join(names, " ")
}

func waitForHits(t *testing.T, c *e2e.Controller, rule string, packets uint64) {
	t.Helper()
	ovstest.WaitFor(t, fmt.Sprint(rule, " to count ", packets), func() bool {
		return rules(t, c, client.RuleFilter{Search: rule}).Rules[0].Packets == packets
	})
}

func TestCountersFollowPackets(t *testing.T) {
	t.Parallel()
	c, _, bridge := start(t)
	c.Apply(site)
	assert.Equal(t, "fw/block fw/idle lb/vip lb/rest", names(rules(t, c, client.RuleFilter{Only: client.RulesNeverHit})))
	frame := ovstest.UDP(h3, h2, 1000, 53, make([]byte, 100))
	require.Empty(t, bridge.Send("p1", frame))
	require.Empty(t, bridge.Send("p1", ovstest.UDP(h3, h2, 1000, 69, make([]byte, 100))))
	for range 3 {
		require.Len(t, bridge.Send("p1", ovstest.UDP(h1, h2, 1000, 53, nil)), 1)
	}
	waitForHits(t, c, "lb/vip", 3)
	waitForHits(t, c, "fw/block", 2)

	page := rules(t, c, client.RuleFilter{})
	var lines []string
	for _, r := range page.Rules {
		lines = append(lines, fmt.Sprint(r.Rule.Name, " ", r.State, " ", r.Flows, r.References, r.Serves, r.ServedBy, r.Packets, r.NeverHit, len(r.Findings)))
	}
	assert.Equal(t, []string{
		"fw/block installed 2 2 [audit/block] [] 2 false 0",
		"fw/hidden dormant 0 0 [] [] 0 false 1",
		"fw/idle installed 1 1 [] [] 0 true 0",
		"audit/block shared 0 0 [] [fw/block] 0 false 0",
		"lb/vip installed 1 2 [lb/to-server] [] 3 false 0",
		"lb/rest installed 1 1 [] [] 0 true 0",
		"lb/to-server merged 0 0 [] [lb/vip] 0 false 0",
	}, lines)
	assert.EqualValues(t, 2*len(frame), page.Rules[0].Bytes)

	whole := chain(t, c)
	fw, audit := whole.Transactions[0], whole.Transactions[1]
	assert.Equal(t, client.ChainTransaction{
		Name: "fw", Module: "flows", Priority: 300, Rules: 3, NeverHit: 1, Warnings: 1,
		Tables: []client.Table{{Number: fw.Tables[0].Number, Flows: 3, Packets: 5, Hits: 2, Drops: 2}},
	}, fw)
	assert.Contains(t, bridge.Ofctl("dump-flows", fmt.Sprint("table=", fw.Tables[0].Number)), "nw_src=10.0.0.4")
	assert.Empty(t, audit.Tables)
	require.Len(t, whole.Findings, 1)
	assert.Equal(t, "fw/hidden", whole.Findings[0].Rule)
}

func TestFlowsSavedAreThoseThatComeBack(t *testing.T) {
	t.Parallel()
	c, _, bridge := start(t)
	c.Apply(site)
	assert.Equal(t, 3, chain(t, c).FlowsSaved)
	assert.Len(t, bridge.Flows(), chain(t, c).Flows)
	assert.Len(t, bridge.Flows(), int(c.Metric("flowpact_flows")))
	assert.Equal(t, 2.0, c.Metric(`flowpact_flows_saved{resolution="shared"}`))
	assert.Equal(t, 1.0, c.Metric(`flowpact_flows_saved{resolution="merged"}`))
	assert.Equal(t, 7.0, c.Metric("flowpact_rules"))

	c.Delete("fw")
	assert.Equal(t, 2, strings.Count(strings.Join(bridge.Flows(), "\n"), "nw_src=10.0.0.3"))
	assert.Zero(t, c.Metric(`flowpact_flows_saved{resolution="shared"}`))
	assert.Len(t, bridge.Flows(), int(c.Metric("flowpact_flows")))
	assert.Equal(t, 1, chain(t, c).FlowsSaved)
}

func TestConjunctionsAndLearntFlowsCountOnce(t *testing.T) {
	t.Parallel()
	c, _, bridge := start(t)
	var sources, ports []string
	for i := range 12 {
		sources, ports = append(sources, fmt.Sprint("10.0.0.", 3+2*i)), append(ports, fmt.Sprint(53+2*i))
	}
	c.Apply(fmt.Sprintf(`{name: fw, module: flows, priority: 300, rules: [{id: sets, match: "ip4.src == {%s} && udp.dst == {%s}", actions: drop;}]}`,
		strings.Join(sources, ", "), strings.Join(ports, ", ")), `{name: l2, module: learner, priority: 10}`)
	require.Contains(t, strings.Join(bridge.Flows(), "\n"), "conjunction")
	bridge.SendAndWait("p1", ovstest.UDP(h1, h2, 1, 2, nil), 1)
	ovstest.WaitFor(t, "h1 to be learnt", func() bool { return strings.Contains(strings.Join(bridge.Flows(), "\n"), "dl_dst=02:00:00:00:00:01") })
	bridge.SendAndWait("p2", ovstest.UDP(h2, h1, 2, 1, nil), 1)
	require.Empty(t, bridge.Send("p1", ovstest.UDP(h3, h2, 1000, 53, nil)))

	waitForHits(t, c, "fw/sets", 1)
	ovstest.WaitFor(t, "both packets to hit a rule of the last table", func() bool {
		tables := chain(t, c).Transactions[1].Tables
		return tables[len(tables)-1].Hits == 2
	})
}

func TestPagingAndSearch(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	c.Apply(site)
	for filter, want := range map[client.RuleFilter]string{
		{Limit: 2}:                    "7: fw/block fw/hidden",
		{Offset: 6, Limit: 2}:         "7: lb/to-server",
		{Offset: 7}:                   "7: ",
		{Transaction: "audit"}:        "1: audit/block",
		{Search: "DROP 10.0.0.3"}:     "2: fw/block audit/block",
		{Search: "block", Offset: 1}:  "2: audit/block",
		{Only: client.RulesShared}:    "2: fw/block lb/vip",
		{Only: client.RulesFlagged}:   "1: fw/hidden",
		{Only: client.RulesNeverHit}:  "0: ", // Without a switch nobody knows.
		{Search: `.*[ "<script> %00`}: "0: ",
	} {
		page := rules(t, c, filter)
		assert.Equal(t, want, fmt.Sprint(page.Total, ": ", names(page)), "%+v", filter)
		assert.Zero(t, page.Counted)
	}

	for filter, status := range map[client.RuleFilter]int{
		{Transaction: "fx"}: http.StatusNotFound, {Switch: "nowhere"}: http.StatusNotFound,
		{Only: "unused"}: http.StatusUnprocessableEntity, {Limit: 1001}: http.StatusUnprocessableEntity, {Offset: -1}: http.StatusUnprocessableEntity,
	} {
		_, err := c.Client.Rules(t.Context(), filter)
		var problem *client.Error
		require.ErrorAs(t, err, &problem)
		assert.Equal(t, status, problem.Status, "%+v", filter)
	}
}

func TestASwitchThatIsAwayHasNoCounters(t *testing.T) {
	t.Parallel()
	c, lab, bridge := start(t)
	c.Apply(site)
	require.NotZero(t, chain(t, c).Counted)
	lab.Vsctl("del-controller", "br0")
	c.WaitForSwitch(bridge, "leave", func(sw client.Switch) bool { return !sw.Connected })

	away := chain(t, c)
	assert.Equal(t, "0000000000000001", away.Switch)
	assert.Zero(t, away.Counted)
	assert.Zero(t, away.Transactions[0].NeverHit)
	assert.Zero(t, c.Metric("flowpact_flows"))
	assert.Equal(t, 1.0, c.Metric("flowpact_switches_known"))

	c.Attach(bridge)
	assert.NotZero(t, chain(t, c).Counted)
	assert.Equal(t, 2.0, c.Metric("flowpact_switch_connections_total"))
}

// BenchmarkRules searches 100,000 rules on a real switch, through the API.
func BenchmarkRules(b *testing.B) {
	c, _, _ := start(b)
	var doc strings.Builder
	doc.WriteString("name: big\nmodule: flows\npriority: 1\nrules:\n")
	for i := range 100_000 {
		fmt.Fprintf(&doc, "- {id: r%d, match: ip4.src == 10.%d.%d.%d && tcp.dst == 22, actions: drop;}\n", i, i>>16, i>>8&255, i&255)
	}
	c.Apply(doc.String())

	b.Run("first after a change", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			b.StopTimer()
			c.Apply(fmt.Sprintf("{name: small, module: flows, priority: 2, rules: [{match: udp.dst == %d, actions: drop;}]}", i))
			b.StartTimer()
			chain(b, c)
		}
	})
	b.Run("search", func(b *testing.B) {
		for b.Loop() {
			require.Equal(b, 1, rules(b, c, client.RuleFilter{Search: "10.1.134.159 drop"}).Total)
		}
	})
	b.Run("chain", func(b *testing.B) {
		for b.Loop() {
			chain(b, c)
		}
	})
}

func TestEachBrokenServiceHasItsFinding(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	c.Apply(`{name: web, module: lb, priority: 200, spec: {services: [{id: a, vip: 10.0.9.1, port: 80, backends: 10.0.1.1}, {id: b, vip: 10.0.9.2, port: 80, backends: 10.0.1.1}]}}`,
		`{name: shut, module: flows, priority: 150, after: web, rules: {match: ip4.dst == 10.0.1.1, actions: drop;, override: true}}`, `{name: l2, module: l2, priority: 100}`)
	flagged, err := c.Client.Rules(t.Context(), client.RuleFilter{Transaction: "web", Only: client.RulesFlagged})
	require.NoError(t, err)
	require.Len(t, flagged.Rules, 2)
	for _, rule := range []string{"web/a", "web/b"} {
		explained, err := c.Client.Explain(t.Context(), rule, "")
		require.NoError(t, err)
		assert.True(t, slices.ContainsFunc(explained.Findings, func(f client.Finding) bool { return f.Kind == "service" && f.Rule == rule }), explained.Findings)
	}
}
