package tenant_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/modules/tenant"
	"github.com/flowpact/flowpact/internal/topology"
	"github.com/flowpact/flowpact/module"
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
	before := len(needs.Flows())
	assert.NotContains(t, fmt.Sprint(other.Flows()), "10.0.0.1", "a host has only its own ports' filters")

	var allowed []topology.SecurityRule
	for i := range rules + 1 {
		allowed = append(allowed, allow(module.TCP, module.Port(1000+2*i), "clients"))
	}
	c.group("servers", allowed[:rules]...)
	c.apply()
	assert.LessOrEqual(t, len(needs.Flows())-before, 2*rules+members+1)

	c.add("newcomer", "red", "10.3.0.1", "clients")
	assert.Equal(t, map[string]int{"needs": 1}, flowMods(c.apply()), "a member")
	c.Ports = c.Ports[:len(c.Ports)-1]
	assert.Equal(t, map[string]int{"needs": 1}, flowMods(c.apply()), "one that leaves")

	before = len(needs.Flows())
	c.group("servers", allowed...)
	assert.NotContains(t, flowMods(c.apply()), "other")
	assert.Equal(t, 2, len(needs.Flows())-before, "a rule")

	needs.AddPort("late")
	c.controller.WaitForSwitch(needs.Bridge, "have the port", func(sw client.Switch) bool { return sw.InSync && len(sw.Ports) > ports+1 })
	c.add("late", "red", "10.0.9.1", "servers")
	mods := flowMods(c.apply())
	assert.Less(t, mods["needs"], 20, "a port costs less than its rules")
	assert.NotContains(t, mods, "other")
}

// BenchmarkSecurityGroups has one network of 1,000 ports on one switch, in groups
// of 50. Each group has five rules from other groups, and five from prefixes.
func BenchmarkSecurityGroups(b *testing.B) {
	const ports, size, groups = 1000, 50, 20
	name := func(g int) string { return fmt.Sprint("g", g) }
	c := newCloud(b, tenant.Settings{})
	h := c.host("br0")
	var plug []string
	for i := range ports {
		m := c.add(fmt.Sprint("p", i), "net", fmt.Sprintf("10.0.%d.%d", i/250, i%250+1), name(i/size))
		plug = append(plug, "--", "add-port", "br0", m.name, "--", "set", "Interface", m.name, "type=dummy")
	}
	c.network("net").Subnets = []topology.Subnet{{Prefix: prefix("10.0.0.0/8"), DHCP: true}}
	h.lab.Vsctl(plug...)
	c.controller.WaitForSwitch(h.Bridge, "have the ports", func(sw client.Switch) bool { return sw.InSync && len(sw.Ports) >= ports })
	rules := make([][]topology.SecurityRule, groups)
	for g := range groups {
		for r := range 10 {
			rule := allow(module.TCP, module.Port(1000+10*g+r), name((g+1+r%(groups-1))%groups))
			if r >= 5 {
				rule.RemoteGroup, rule.RemotePrefix = "", netip.MustParsePrefix(fmt.Sprintf("172.16.%d.0/24", r))
			}
			rules[g] = append(rules[g], rule)
		}
	}
	set := func(rules [][]topology.SecurityRule) *client.Report {
		for g := range groups {
			c.group(name(g), rules[g]...)
		}
		return c.apply()
	}
	// Measure times a change, from the state that reset makes.
	measure := func(what string, reset func(), change func() *client.Report) {
		b.Run(what, func(b *testing.B) {
			var report *client.Report
			var before int
			for b.Loop() {
				b.StopTimer()
				reset()
				before = len(h.Flows())
				b.StartTimer()
				report = change()
			}
			require.NotEmpty(b, flowMods(report))
			b.ReportMetric(float64(before), "flows-before")
			b.ReportMetric(float64(len(h.Flows())-before), "flows-added")
			b.ReportMetric(float64(flowMods(report)["br0"]), "flow-mods")
		})
	}
	all := c.Ports
	ready := func() {
		c.Ports = slices.Clip(all)
		set(rules)
	}
	measure("all ports", func() { c.Ports = nil; set(rules) }, func() *client.Report { c.Ports = all; return c.apply() })
	measure("all rules", func() { set(make([][]topology.SecurityRule, groups)) }, func() *client.Report { return set(rules) })
	measure("one member", ready, func() *client.Report {
		c.add("remote", "net", "10.1.0.1", name(0))
		return c.apply()
	})
	measure("one rule", ready, func() *client.Report {
		c.group(name(0), append(slices.Clip(rules[0]), allow(module.TCP, 60000, name(1)))...)
		return c.apply()
	})
}
