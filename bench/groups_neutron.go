package main

import (
	"fmt"
	"net/http"
	"net/netip"

	"github.com/stretchr/testify/require"
)

// neutronGroups is a tenant network. A time is that of API calls.
type neutronGroups struct {
	*controller
	job             groupsJob
	network         string
	groups, remotes []string
}

func (j groupsJob) inNeutron(b *bridge) (groupsSystem, string) {
	b.plug(j.portNames()...)
	n := &neutronGroups{controller: b.control(), job: j}
	n.network = n.create("networks", 1, func(int) string { return "{}" })[0]
	n.create("subnets", 1, func(int) string {
		return fmt.Sprintf(`{"network_id": %q, "ip_version": 4, "cidr": "10.0.0.0/8", "gateway_ip": null, "enable_dhcp": false}`, n.network)
	})
	n.groups = n.create("security-groups", j.groups(), func(g int) string { return fmt.Sprintf(`{"name": "g%d"}`, g) })
	n.create("ports", j.ports, func(i int) string { return n.port(portName(i), portAddress(i), `"`+n.groups[i/groupSize]+`"`) })
	require.Empty(b.t, b.connect(portName(groupSize), host(portAddress(groupSize)), host(portAddress(0)), 1000), "no rule admits it yet")
	return n, "neutron"
}

func (n *neutronGroups) port(name string, address netip.Addr, groups string) string {
	return fmt.Sprintf(`{"network_id": %q, "mac_address": "%v", "fixed_ips": [{"ip_address": "%v"}], "security_groups": [%s], "binding:profile": {"interface": %q}}`,
		n.network, host(address).MAC, address, groups, name)
}

func (n *neutronGroups) rule(r groupRule) string {
	remote := fmt.Sprintf(`"remote_group_id": %q`, n.groups[r.fromGroup])
	if r.fromPrefix != "" {
		remote = fmt.Sprintf(`"remote_ip_prefix": %q`, r.fromPrefix)
	}
	return fmt.Sprintf(`{"security_group_id": %q, "direction": "ingress", "protocol": "tcp", "port_range_min": %d, "port_range_max": %[2]d, %s}`,
		n.groups[r.group], r.port, remote)
}

// applyRules makes a call for each group, as one call may not span groups.
func (n *neutronGroups) applyRules() float64 {
	return n.together(n.job.groups(), func(g int) error {
		rules := n.job.rulesOf(g)
		_, err := n.bulk("security-group-rules", len(rules), func(r int) string { return n.rule(rules[r]) })
		return err
	})
}

func (n *neutronGroups) addRemotes() {
	n.remotes = n.create("ports", n.t.repeats, func(k int) string { return n.port(remoteName(k), remoteAddress(k), "") })
}

func (n *neutronGroups) join(k int) float64 {
	return timed(func() {
		_, err := n.request(http.MethodPut, "/v2.0/ports/"+n.remotes[k], fmt.Sprintf(`{"port": {"security_groups": [%q]}}`, n.groups[0]))
		require.NoError(n.t, err)
	})
}

func (n *neutronGroups) addRule(r groupRule) float64 {
	return timed(func() { n.create("security-group-rules", 1, func(int) string { return n.rule(r) }) })
}
