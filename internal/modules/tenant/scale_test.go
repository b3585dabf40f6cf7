package tenant_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/modules/tenant"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

func flowMods(report *client.Report) map[string]int {
	mods := map[string]int{}
	for _, sw := range report.Switches {
		if n := sw.Flows.Added + sw.Flows.Changed + sw.Flows.Removed; n > 0 {
			mods[sw.Description] = n
		}
	}
	return mods
}

// count leaves out memos, which follow a change in their own time.
func count(flows []string) int {
	return len(slices.DeleteFunc(flows, func(flow string) bool { return strings.Contains(flow, "actions=note:") }))
}

// scattered gives addresses that no prefix joins.
func scattered(subnet, i int) string { return fmt.Sprintf("10.%d.%d.%d", subnet, i/100, 2*(i%100)+1) }

func TestFlowsAddUp(t *testing.T) {
	t.Parallel()
	const ports, members, rules = 20, 40, 30
	c := newCloud(t, tenant.Settings{})
	c.group("servers")
	c.group("clients")
	var names []string
	for i := range ports {
		names = append(names, c.add(fmt.Sprint("server", i), "red", scattered(0, i), "servers").name)
	}
	for i := range members {
		c.add(fmt.Sprint("client", i), "red", scattered(1, i), "clients")
	}
	c.add("bystander", "red", "10.2.0.1", "clients")
	needs, other := c.host("needs", names...), c.host("other", "bystander")
	c.apply()
	before := count(needs.Flows())
	assert.NotContains(t, fmt.Sprint(other.Flows()), "10.0.0.1", "a host has only its own ports' filters")

	var allowed []topology.SecurityRule
	for i := range rules + 1 {
		allowed = append(allowed, allow(module.TCP, module.Port(1000+2*i), "clients"))
	}
	c.group("servers", allowed[:rules]...)
	c.apply()
	assert.LessOrEqual(t, count(needs.Flows())-before, 2*rules+members+1)

	c.add("newcomer", "red", "10.3.0.1", "clients")
	assert.Equal(t, map[string]int{"needs": 1}, flowMods(c.apply()), "a member")
	c.Ports = c.Ports[:len(c.Ports)-1]
	assert.Equal(t, map[string]int{"needs": 1}, flowMods(c.apply()), "one that leaves")

	before = count(needs.Flows())
	c.group("servers", allowed...)
	assert.NotContains(t, flowMods(c.apply()), "other")
	assert.Equal(t, 2, count(needs.Flows())-before, "a rule")

	needs.AddPort("late")
	c.controller.WaitForSwitch(needs.Bridge, "have the port", func(sw client.Switch) bool { return sw.InSync && len(sw.Ports) > ports+1 })
	c.add("late", "red", "10.0.9.1", "servers")
	mods := flowMods(c.apply())
	assert.Less(t, mods["needs"], 20, "a port costs less than its rules")
	assert.NotContains(t, mods, "other")
}
