package neutron_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/modules/tenant"
	"github.com/flowpact/flowpact/internal/neutron"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/neutrontest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func (a api) waitForStatus(port object, status string) {
	a.t.Helper()
	ovstest.WaitFor(a.t, "the port to be "+status, func() bool { return a.Get("ports", port)["status"] == status })
}

func (a api) transactions() (places []string) {
	list, err := a.Client.Transactions(a.t.Context())
	require.NoError(a.t, err)
	for _, transaction := range list.Transactions {
		places = append(places, fmt.Sprint(transaction.Name, ":", transaction.Priority))
	}
	return places
}

func TestStatusFollowsTheFabric(t *testing.T) {
	a := start(t)
	lab := ovstest.Start(t)
	one := lab.Bridge("br1", ovstest.BridgeOptions{DatapathID: 1, Description: "one", Ports: []string{"uplink"}})
	two := lab.Bridge("br2", ovstest.BridgeOptions{DatapathID: 2, Description: "two", Ports: []string{"vm"}})
	a.Attach(one, two)
	b := a.Base(`"ha": true`)

	one.AddPort(b.A.Tap())
	a.waitForStatus(b.A, "ACTIVE")
	a.has(a.Get("ports", b.A), `"binding:host_id": "one", "binding:vif_type": "ovs"`)
	a.noUpdate("409 PortBound", "ports", b.A, `"mac_address": "02:00:00:00:00:01"`)
	a.has(a.Update("ports", b.B, `"binding:profile": {"interface": "vm"}`), `"status": "ACTIVE", "binding:host_id": "two"`)
	a.has(a.Update("ports", b.B, `"admin_state_up": false`), `"status": "DOWN", "binding:host_id": "two"`)
	a.has(a.Update("floatingips", b.F, `"port_id": %q`, b.A), `"status": "ACTIVE"`)

	// Only one switch has the uplink.
	a.has(a.Get("routers", b.Router), `"active_host": "one"`)
	a.has(a.Must(200, "GET", action(b.Router, "l3-agents"), "").List("agents")[0], `"host": "one", "ha_state": "active"`)
	a.has(a.List("ports", "device_owner=network:router_gateway")[0], `"binding:host_id": "one", "status": "ACTIVE"`)
	a.has(a.Update("routers", b.Router, `"admin_state_up": false`), `"active_host": null, "status": "DOWN"`)
	a.has(a.Get("floatingips", b.F), `"status": "DOWN"`)

	one.DelPort(b.A.Tap())
	a.waitForStatus(b.A, "DOWN")
	a.has(a.Update("ports", b.A, `"mac_address": "02:00:00:00:00:01"`), `"binding:host_id": "", "binding:vif_type": "unbound"`)
}

func TestRestartKeepsEverythingAndSendsNoFlowMod(t *testing.T) {
	a := start(t)
	b := a.Base(`"distributed": true, "tags": ["t"]`)
	a.Remove("networks", a.Create("networks", ""))
	a.Join(b.Router, a.Create("subnets", `"network_id": %q, "ip_version": 6, "cidr": "fd00::/64", "ipv6_address_mode": "slaac", "dns_nameservers": ["fd00::53"]`, b.Network))
	a.Update("routers", b.Router, `"routes": [{"destination": "0.0.0.0/0", "nexthop": "10.0.0.7"}]`)
	a.Update("ports", b.C, `"allowed_address_pairs": [{"ip_address": "10.0.0.99"}, {"ip_address": "0.0.0.0/0"}], "binding:profile": {"interface": "c", "n": 0}`)
	a.Create("floatingips", `"floating_network_id": %q, "port_id": %q`, b.External, b.B)
	a.Create(neutrontest.Forwardings(b.F), "%s", forward("tcp", "9000:9009", b.A, "8000:8009"))
	group := a.List(groups, "")[0]
	a.Create(rules, `"security_group_id": %q, "direction": "ingress", "protocol": "icmp", "port_range_min": 0, "port_range_max": 0, "remote_ip_prefix": "10.1.2.3/8"`, group)
	a.Create(rules, `"security_group_id": %q, "direction": "ingress", "protocol": 0, "remote_address_group_id": %q`, group, a.Create("address-groups", `"addresses": ["10.5.0.0/16"]`))
	a.Create(groups, `"stateful": false`)
	bridge := ovstest.Start(t).Bridge("br0", ovstest.BridgeOptions{DatapathID: 1, Ports: []string{"uplink", b.A.Tap(), b.B.Tap(), "c"}})
	a.Attach(bridge)
	a.waitForStatus(b.C, "ACTIVE")

	everything := func() (lists [][]object) {
		for _, collection := range []string{"networks", "subnets", "ports", "routers", "floatingips", neutrontest.Forwardings(b.F), groups, rules, "address-groups"} {
			lists = append(lists, a.List(collection, ""))
		}
		return lists
	}
	before, flows, revision := everything(), bridge.Flows(), a.revision()
	require.NotEmpty(t, a.Flows("neutron-nat"))
	a.Restart()
	assert.Equal(t, before, everything())
	assert.Equal(t, revision, a.revision())
	assert.Equal(t, flows, bridge.Flows())
	a.Update("networks", b.Network, `"name": "a name is nothing to a switch"`)
	assert.Zero(t, a.Metric("flowpact_flow_mods_total"))

	a.noCreate("409 IpAddressAlreadyAllocated", "ports", `"network_id": %q, "fixed_ips": [{"ip_address": "10.0.0.11"}]`, b.Network)
	a.has(a.Create("networks", ""), `"provider:segmentation_id": 4`)
}

const balancer = `
name: web
module: lb
priority: %d
spec:
  services:
  - {id: http, vip: 203.0.113.10, protocol: tcp, port: %d, backends: [10.9.0.1, 10.9.0.2]}
`

func TestABalancerOnAForwardedPortConflicts(t *testing.T) {
	// Both rejections are counted against the rule that would lose its packets.
	for priority, loser := range map[int]string{7100: "neutron", 6900: "lb"} {
		t.Run(fmt.Sprint("at priority ", priority), func(t *testing.T) {
			a := start(t)
			b := a.Base("")
			forwardings := neutrontest.Forwardings(b.F)
			const rejected = `flowpact_changes_total{outcome="rejected"}`

			rule := a.Create(forwardings, "%s", forward("tcp", "80:89", b.A, "80"))
			report, err := a.Try(fmt.Sprintf(balancer, priority, 85))
			require.NoError(t, err)
			require.False(t, report.Accepted)
			assert.Contains(t, fmt.Sprint(report.Findings[0].Rule, report.Findings[0].By), rule.String())
			assert.Equal(t, 1.0, a.Metric(rejected))

			a.Apply(fmt.Sprintf(balancer, priority, 443))
			reply := a.Do("POST", forwardings, neutrontest.Wrap(forwardings, "%s"), forward("tcp", "440:449", b.B, "80"))
			require.Equal(t, "409 RuleConflict", reply.Outcome())
			finding := reply.Body.Object("NeutronError").List("findings")[0]
			assert.Equal(t, string(client.SeverityError), finding["severity"])
			assert.Contains(t, finding["witness"], "tcp.dst == 443")
			assert.Contains(t, reply.Body.Object("NeutronError")["message"], "web/http")
			assert.Equal(t, 2.0, a.Metric(rejected))
			assert.Equal(t, 2.0, a.Metric(fmt.Sprintf(`flowpact_rules_rejected_total{kind=%q,module=%q}`, finding["kind"], loser)))

			imported, err := a.Client.ImportPortForwardings(t.Context(), "f.csv", []byte("floating_ip_address,protocol,external_port,socket\n203.0.113.10,tcp,443,10.0.0.12:80"))
			require.NoError(t, err)
			assert.False(t, imported.Accepted)

			a.Restart()
			assert.Equal(t, []object{rule}, a.List(forwardings, ""))
			a.Create(forwardings, "%s", forward("udp", "440:449", b.B, "80"))
		})
	}
}

func TestTransactionsAreSettings(t *testing.T) {
	a := start(t)
	a.List(groups, "")
	assert.Empty(t, a.transactions(), "without a network there is nothing to run")
	network := a.Create("networks", "")
	assert.Equal(t, strings.Fields("neutron-egress:9000 neutron-nat:7000 neutron-routing:5000 neutron-ingress:3000 neutron-delivery:1000"), a.transactions())

	a.Config.Neutron.NAT = tenant.Place{Name: "nat", Priority: 6000}
	a.Restart()
	assert.Equal(t, strings.Fields("neutron-egress:9000 nat:6000 neutron-routing:5000 neutron-ingress:3000 neutron-delivery:1000"), a.transactions())
	a.Remove("networks", network)
	assert.Empty(t, a.transactions())

	assert.EqualError(t, neutron.CheckSettings(tenant.Settings{NAT: tenant.Place{Priority: 10}}), "neutron-nat (10) must have a higher priority than neutron-routing (5000)")
	assert.ErrorContains(t, neutron.CheckSettings(tenant.Settings{NAT: tenant.Place{Name: "neutron-egress"}}), "two of")
}

func TestPortsAreFoundByTheirIfaceID(t *testing.T) {
	t.Parallel()
	lab := ovstest.Start(t)
	a := api{neutrontest.New(t, e2e.Start(t).Follow(lab)), t}
	bridge := lab.Bridge("br-int", ovstest.BridgeOptions{Description: "one"})
	a.Attach(bridge)
	b := a.Base("")
	plug := func(name string, port object) ovstest.Host {
		bridge.AddPort(name, "--", "set", "Interface", name, "external_ids:iface-id="+port.String())
		a.waitForStatus(port, "ACTIVE")
		return ovstest.NewHost(port["mac_address"].(string), port.List("fixed_ips")[0]["ip_address"].(string))
	}
	// The id wins over a name, even over that of another port.
	from, to := plug(b.C.Tap(), b.A), plug("a-virtual-machine-with-a-long-name", b.B)
	a.has(a.Get("ports", b.C), `"status": "DOWN"`)
	reaches := func(from ovstest.Host) []string {
		return ovstest.Ports(bridge.Send(b.C.Tap(), ovstest.UDP(from, to, 1000, 2000, nil)))
	}
	require.Equal(t, []string{"a-virtual-machine-with-a-long-name"}, reaches(from))
	require.Empty(t, reaches(ovstest.Host{MAC: from.MAC, IP: from.IP.Next().Next().Next()}), "the port is secured")

	lab.Vsctl("remove", "Interface", "a-virtual-machine-with-a-long-name", "external_ids", "iface-id")
	a.waitForStatus(b.B, "DOWN")
	require.Empty(t, reaches(from))
}
