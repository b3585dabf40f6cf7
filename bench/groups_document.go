package main

import (
	"fmt"
	"net/netip"

	"github.com/stretchr/testify/require"
)

// documentGroups is one secgroup document, ahead of rules that deliver by MAC. A
// time is that of an API call with the whole document.
type documentGroups struct {
	*controller
	job groupsJob
	// rules goes by group.
	rules           [][]groupRule
	remotes, joined int
}

func (j groupsJob) inDocument(b *bridge) (groupsSystem, string) {
	b.plug(j.portNames()...)
	d := &documentGroups{controller: b.control(), job: j, rules: make([][]groupRule, j.groups())}
	d.update()
	d.apply(flowsDocument("delivery", 10, list(j.ports, ",\n", func(i int) string {
		return fmt.Sprintf(`{"match": "eth.dst == %v", "actions": "outport = \"%s\"; output;"}`, host(portAddress(i)).MAC, portName(i))
	})))
	require.Empty(b.t, b.connect(portName(groupSize), host(portAddress(groupSize)), host(portAddress(0)), 1000), "no rule admits it yet")
	return d, "document"
}

func (d *documentGroups) update() float64 {
	groups := list(len(d.rules), ",\n", func(g int) string {
		return fmt.Sprintf(`"g%d": {"ingress": [%s]}`, g, list(len(d.rules[g]), ", ", func(r int) string { return d.rules[g][r].json() }))
	})
	port := func(name string, address netip.Addr, groups string) string {
		return fmt.Sprintf(`{"name": %q, "mac": "%v", "addresses": ["%v"], "groups": [%s]}`, name, host(address).MAC, address, groups)
	}
	ports := list(d.job.ports+d.remotes, ",\n", func(i int) string {
		switch k := i - d.job.ports; {
		case k < 0:
			return port(portName(i), portAddress(i), fmt.Sprintf(`"g%d"`, i/groupSize))
		case k < d.joined:
			return port(remoteName(k), remoteAddress(k), `"g0"`)
		default:
			return port(remoteName(k), remoteAddress(k), "")
		}
	})
	return d.submit(fmt.Sprintf(`{"name": "groups", "module": "secgroup", "priority": 150, "spec": {"groups": {%s}, "ports": [%s]}}`, groups, ports))
}

func (r groupRule) json() string {
	remote := fmt.Sprintf(`"remote_group": "g%d"`, r.fromGroup)
	if r.fromPrefix != "" {
		remote = fmt.Sprintf(`"remote": %q`, r.fromPrefix)
	}
	return fmt.Sprintf(`{"family": "ipv4", "protocol": "tcp", "ports": %d, %s}`, r.port, remote)
}

func (d *documentGroups) applyRules() float64 {
	for g := range d.rules {
		d.rules[g] = d.job.rulesOf(g)
	}
	return d.update()
}

func (d *documentGroups) addRemotes() {
	d.remotes = d.t.repeats
	d.update()
}

func (d *documentGroups) join(k int) float64 {
	d.joined = k + 1
	return d.update()
}

func (d *documentGroups) addRule(r groupRule) float64 {
	d.rules[r.group] = append(d.rules[r.group], r)
	return d.update()
}
