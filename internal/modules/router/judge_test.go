package router_test

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/modules/tenant"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/moduletest"
	"github.com/flowpact/flowpact/module/topology"
)

var (
	types  = []string{"legacy", "distributed", "ha", "distributed-ha"}
	addr   = netip.MustParseAddr
	prefix = netip.MustParsePrefix
)

// example returns the router of examples/fabric with a type, and more keys.
func example(t testing.TB, routerType string, more ...string) string {
	text, err := os.ReadFile("../../../examples/fabric/router.yaml")
	require.NoError(t, err)
	document := strings.Replace(string(text), "type: distributed-ha", "type: "+routerType, 1)
	for _, key := range more {
		document += "  " + key + "\n"
	}
	return document
}

// threeHosts is the fabric of examples/fabric.
func threeHosts() module.Fabric {
	var fabric module.Fabric
	for i, ports := range [][]module.PortName{{}, {"app"}, {"web", "db"}} {
		host := module.Host{
			ID: fmt.Sprintf("%016x", i+1), Name: []string{"gw-1", "gw-2", "compute"}[i], Gateway: i < 2, Alive: true, Since: uint64(i + 1),
			Tunnel:  module.Tunnel{Port: "tun0", Address: netip.AddrFrom4([4]byte{198, 18, 0, byte(i + 1)})},
			Uplinks: map[string]module.PortName{"public": "ext0"}, Ports: map[module.PortName]module.HostPort{},
		}
		for _, port := range append(ports, "tun0", "ext0") {
			host.Ports[port] = module.HostPort{Up: true, Since: host.Since}
		}
		fabric.Hosts = append(fabric.Hosts, host)
	}
	return fabric
}

// tenants returns n routers like the example's on one external network. The first has the ports.
func tenants(n int, routerType string) *topology.Topology {
	t := &topology.Topology{
		Networks: []topology.Network{{ID: "public", Key: 1, Physical: "public", Subnets: []topology.Subnet{
			{ID: "public", Prefix: prefix("100.64.0.0/16"), Gateway: addr("100.64.0.1")},
		}}},
		Groups: []topology.SecurityGroup{{ID: "open", Rules: []topology.SecurityRule{
			{ID: "out", Egress: true, Family: module.IPv4}, {ID: "in", Family: module.IPv4, RemotePrefix: prefix("10.0.0.0/8")},
		}}},
	}
	for i := range n {
		name := func(kind string) string { return fmt.Sprint(kind, i) }
		mac := func(kind byte) module.MAC { return module.MAC{2, 0, 0, 0, kind, byte(i)} }
		outside := func(kind byte) netip.Addr { return netip.AddrFrom4([4]byte{100, 64, kind, byte(i)}) }
		r := topology.Router{
			ID: name("router"), Distributed: strings.HasPrefix(routerType, "distributed"), HA: strings.HasSuffix(routerType, "ha"), SNAT: true,
			Gateway: &topology.Interface{ID: name("gateway"), Network: "public", MAC: mac(0), Addresses: []netip.Prefix{netip.PrefixFrom(outside(1), 16)}},
			Routes:  []topology.Route{{To: prefix("10.8.0.0/16"), Via: addr("10.0.1.10")}, {To: prefix("10.8.0.0/16"), Via: addr("10.0.2.10")}},
			FloatingIPs: []topology.FloatingIP{
				{ID: name("floating"), Address: outside(2), MAC: mac(9), Port: name("web"), Fixed: addr("10.0.1.10")},
				{ID: name("forwarding"), Address: outside(3), Forwardings: []topology.Forwarding{{
					ID: name("range"), Protocol: "tcp", To: addr("10.0.2.10"),
					External: module.PortRange{First: 9000, Last: 9009}, Internal: module.PortRange{First: 8000, Last: 8009},
				}}},
			},
		}
		for j, port := range []string{"web", "app"} {
			network, k := name(port+"-net"), byte(j+1)
			own := []netip.Prefix{prefix(fmt.Sprintf("10.0.%d.1/24", k)), prefix(fmt.Sprintf("fd00:%d::1/64", k))}
			t.Networks = append(t.Networks, topology.Network{ID: network, Key: uint32(len(t.Networks) + 1), MTU: 1500, Subnets: []topology.Subnet{
				{ID: network, Prefix: own[0].Masked(), Gateway: own[0].Addr(), DHCP: true},
			}})
			r.Interfaces = append(r.Interfaces, topology.Interface{ID: name(port + "-interface"), Network: network, MAC: mac(k), Addresses: own})
			t.Ports = append(t.Ports, topology.Port{
				ID: name(port), Network: network, Interface: module.PortName(strings.TrimSuffix(name(port+"-"), "-0")), MAC: mac(4 + k),
				Addresses: []netip.Addr{netip.AddrFrom4([4]byte{10, 0, k, 10})}, Secured: true, Groups: []string{"open"},
			})
		}
		t.Routers = append(t.Routers, r)
	}
	return t
}

// asDocuments wraps the transactions of a topology in modules, and returns documents for them.
func asDocuments(t testing.TB, top *topology.Topology) (documents string, modules []module.Module) {
	builder := tenant.New(tenant.Settings{})
	transactions, err := builder.Build(top)
	require.NoError(t, err)
	for i, place := range builder.Places() {
		modules = append(modules, module.New(place.Name, func(struct{}) (*module.Transaction, error) { return transactions[i], nil }))
		documents += fmt.Sprintf("---\n{name: %s, module: %[1]s, priority: %d}\n", place.Name, place.Priority)
	}
	return documents, modules
}

func problems(t testing.TB, documents string, extra ...module.Module) []string {
	report, err := moduletest.CheckOn(threeHosts(), documents, extra...)
	require.NoError(t, err)
	for _, f := range report.Findings {
		if f.Severity != "note" {
			t.Log(f.Message, f.Witness)
		}
	}
	return moduletest.Problems(report)
}

func TestEveryTypeIsJudgedWithNoWarning(t *testing.T) {
	const around = `---
{name: fw, module: firewall, priority: 300, spec: {default: allow, rules: {action: deny, from: 192.0.2.0/24}}}
---
{name: switch, module: l2, priority: 10}
`
	for _, routerType := range types {
		t.Run(routerType, func(t *testing.T) {
			assert.Empty(t, problems(t, example(t, routerType, `services: {
    firewall: {interfaces: back, default: allow, rules: {action: deny, to: 10.0.2.30, protocol: tcp, ports: 22}},
    vpn: {tunnels: {remote: 172.16.0.0/12, via: 203.0.113.9}}}`)+around))
			documents, modules := asDocuments(t, tenants(2, routerType))
			assert.Empty(t, problems(t, documents, modules...))
		})
	}
}

func BenchmarkJudgeRouters(b *testing.B) {
	for _, n := range []int{10, 50, 200} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				documents, modules := asDocuments(b, tenants(n, "distributed-ha"))
				require.Empty(b, problems(b, documents, modules...))
			}
		})
	}
}
