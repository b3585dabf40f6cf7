package policy

import (
	"context"
	"fmt"
	"net/netip"
	"runtime/pprof"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/modules/tenant"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/internal/switchport"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

const benchHosts, benchTenants, benchPorts = 10, 10, 200

// cloudTopology gives each tenant a network, a security group and a distributed HA router.
func cloudTopology() *topology.Topology {
	address := func(a, b, c int) netip.Addr { return netip.AddrFrom4([4]byte{10, byte(a), byte(b), byte(c)}) }
	t := &topology.Topology{Networks: []topology.Network{{ID: "public", Key: 1, Physical: "public", MTU: 1500,
		Subnets: []topology.Subnet{{ID: "public", Prefix: netip.PrefixFrom(address(1, 0, 0), 24), Gateway: address(1, 0, 254)}}}}}
	for i := range benchTenants {
		id := fmt.Sprint("t", i)
		t.Networks = append(t.Networks, topology.Network{ID: id, Key: uint32(2 + i), MTU: 1400,
			Subnets: []topology.Subnet{{ID: id, Prefix: netip.PrefixFrom(address(0, i, 0), 24), Gateway: address(0, i, 1), DHCP: true}}})
		t.Groups = append(t.Groups, topology.SecurityGroup{ID: id, Rules: []topology.SecurityRule{
			{ID: id + "-out", Egress: true, Family: module.IPv4}, {ID: id + "-in", Family: module.IPv4, RemoteGroup: id}}})
		t.Routers = append(t.Routers, topology.Router{ID: "r" + id, Distributed: true, HA: true, SNAT: true,
			Interfaces: []topology.Interface{{ID: id + "-inside", Network: id, MAC: module.MAC{2, 1, 0, 0, 0, byte(i)},
				Addresses: []netip.Prefix{netip.PrefixFrom(address(0, i, 1), 24)}}},
			Gateway: &topology.Interface{ID: id + "-outside", Network: "public", MAC: module.MAC{2, 2, 0, 0, 0, byte(i)},
				Addresses: []netip.Prefix{netip.PrefixFrom(address(1, 0, 1+i), 24)}}})
	}
	for i := range benchPorts {
		n, name := i/(benchPorts/benchTenants), fmt.Sprint("vm", i)
		id := fmt.Sprint("t", n)
		t.Ports = append(t.Ports, topology.Port{ID: name, Network: id, Interface: module.PortName(name), MAC: module.MAC{2, 3, 0, 0, 0, byte(i)},
			Addresses: []netip.Addr{address(0, n, 2+i)}, Secured: true, Groups: []string{id}})
	}
	return t
}

// BenchmarkFabric measures the judging and compiling of a change of the fabric, for all hosts.
func BenchmarkFabric(b *testing.B) {
	var seen []ObservedSwitch
	var documents []File
	for h := range benchHosts {
		sighting := ObservedSwitch{ID: uint64(1 + h), Description: fmt.Sprint("h", h), Interfaces: []switchport.Interface{{Name: "tun0", Up: true}, {Name: "eth1", Up: true}}}
		for i := h; i < benchPorts; i += benchHosts {
			sighting.Interfaces = append(sighting.Interfaces, switchport.Interface{Name: fmt.Sprint("vm", i), Up: true})
		}
		seen = append(seen, sighting)
		documents = append(documents, File{Content: fmt.Appendf(nil,
			"{name: h%d, module: switch, spec: {tunnel: {port: tun0, address: 192.0.2.%d}, uplinks: {public: eth1}, gateway: %t}}", h, 1+h, h < 2)})
	}
	entries, err := Read(nil, documents)
	require.NoError(b, err)
	p := take(b, hear(b, Empty(), Observation{Switches: seen}), Change{Put: entries})

	p = submit(b, p, tenant.New(tenant.Settings{}), cloudTopology())

	seen[5].Interfaces = slices.DeleteFunc(seen[5].Interfaces, func(i switchport.Interface) bool { return i.Name == "vm5" })
	for name, observed := range map[string]Observation{"port": {Switches: seen[5:6]}, "gateway": {Dead: map[uint64]bool{1: true}}} {
		b.Run(name, func(b *testing.B) {
			began := processorTime(b)
			for b.Loop() {
				hear(b, p, observed)
			}
			b.ReportMetric((processorTime(b)-began).Seconds()/float64(b.N), "cpu-s/op")
		})
	}
}

// BenchmarkGroups measures changes to the security groups of 1,000 ports, from the topology to the flows.
func BenchmarkGroups(b *testing.B) {
	const ports, size = 1000, 50
	t := &topology.Topology{Networks: []topology.Network{{ID: "net", Key: 1, MTU: 1500,
		Subnets: []topology.Subnet{{ID: "net", Prefix: netip.MustParsePrefix("10.0.0.0/8"), DHCP: true}}}}}
	seen := ObservedSwitch{ID: 1}
	group := func(g int) string { return fmt.Sprint("g", g%(ports/size)) }
	port := func(i int) topology.Port {
		name := fmt.Sprint("p", i)
		return topology.Port{ID: name, Network: "net", Interface: module.PortName(name), MAC: module.MAC{2, 0, byte(i * 151), byte(i), byte(i >> 8), 0},
			Addresses: []netip.Addr{netip.AddrFrom4([4]byte{10, 0, byte(i / 250), byte(i%250 + 1)})}, Secured: true, Groups: []string{group(i / size)}}
	}
	rule := func(number int, remote string) topology.SecurityRule {
		return topology.SecurityRule{ID: fmt.Sprint("r", number), Family: module.IPv4, Protocol: new(uint8(module.TCP)),
			Ports: &module.PortRange{First: module.Port(number), Last: module.Port(number)}, RemoteGroup: remote}
	}
	for i := range ports {
		t.Ports = append(t.Ports, port(i))
		seen.Interfaces = append(seen.Interfaces, switchport.Interface{Name: string(port(i).Interface), Up: true})
	}
	t.Ports = append(t.Ports, port(2*ports))
	t.Ports[ports].Groups = nil
	for g := range ports / size {
		t.Groups = append(t.Groups, topology.SecurityGroup{ID: group(g), Rules: []topology.SecurityRule{{ID: group(g), Egress: true, Family: module.IPv4}}})
	}
	edited := func(t *topology.Topology) *topology.Topology {
		next := *t
		next.Groups = slices.Clone(t.Groups)
		return &next
	}
	ruled := edited(t)
	for g := range ruled.Groups {
		for r := range 10 {
			allowed := rule(1000+10*g+r, group(g+1+r))
			if r >= 5 {
				allowed.RemoteGroup, allowed.RemotePrefix = "", netip.PrefixFrom(netip.AddrFrom4([4]byte{172, 16, byte(r), 0}), 24)
			}
			ruled.Groups[g].Rules = append(ruled.Groups[g].Rules, allowed)
		}
	}
	oneMore, joined := edited(ruled), edited(ruled)
	oneMore.Groups[0].Rules = append(slices.Clip(ruled.Groups[0].Rules), rule(60000, group(1)))
	joined.Ports = append(slices.Clip(t.Ports[:ports]), port(2*ports))

	empty := hear(b, Empty(), Observation{Switches: []ObservedSwitch{seen}})
	for _, c := range []struct {
		name          string
		before, after *topology.Topology
	}{{"ports", &topology.Topology{}, t}, {"rules", t, ruled}, {"rule", ruled, oneMore}, {"member", ruled, joined}} {
		b.Run(c.name, func(b *testing.B) {
			builder := tenant.New(tenant.Settings{})
			p := submit(b, empty, builder, c.before)
			b.ReportAllocs()
			began := processorTime(b)
			for b.Loop() {
				submit(b, p, builder, c.after)
			}
			b.ReportMetric((processorTime(b)-began).Seconds()/float64(b.N), "cpu-s/op")
		})
	}
}

// BenchmarkTenants measures one tenant's change among many, whose networks all have the same addresses.
func BenchmarkTenants(b *testing.B) {
	for _, tenants := range []int{100, 1000} {
		b.Run(fmt.Sprint(tenants), func(b *testing.B) { benchmarkTenants(b, tenants) })
	}
}

func benchmarkTenants(b *testing.B, tenants int) {
	inner := func(n int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, byte(n)}) }
	outer := func(n int) netip.Addr { return netip.AddrFrom4([4]byte{100, 64, byte(n >> 8), byte(n)}) }
	mac := func(kind, n int) module.MAC {
		return module.MAC{2, byte(n * 151), byte(n * 29), byte(kind), byte(n >> 8), byte(n)}
	}
	port := func(tenant, k int) topology.Port {
		name := fmt.Sprint("v", tenant, "-", k)
		return topology.Port{ID: name, Network: fmt.Sprint("n", tenant), Interface: module.PortName(name), MAC: mac(k, tenant),
			Addresses: []netip.Addr{inner(2 + k)}, Secured: true, Groups: []string{"web"}}
	}
	floating := func(n int, to topology.Port) topology.FloatingIP {
		return topology.FloatingIP{ID: "f" + to.ID, Address: outer(n), MAC: mac(22, n), Port: to.ID, Fixed: to.Addresses[0]}
	}
	seen := ObservedSwitch{ID: 1, Interfaces: []switchport.Interface{{Name: "uplink", Up: true}, {Name: "v0-10", Up: true}}}
	t := &topology.Topology{
		Networks: []topology.Network{{ID: "ext", Key: 1, Physical: "uplink", MTU: 1500,
			Subnets: []topology.Subnet{{ID: "ext", Prefix: netip.PrefixFrom(outer(0), 16), Gateway: outer(1)}}}},
		Groups: []topology.SecurityGroup{{ID: "web", Rules: []topology.SecurityRule{{ID: "out", Egress: true, Family: module.IPv4},
			{ID: "in", Family: module.IPv4, Protocol: new(uint8(module.TCP)), Ports: &module.PortRange{First: 80, Last: 80}}}}},
	}
	for i := range tenants {
		id := fmt.Sprint("n", i)
		t.Networks = append(t.Networks, topology.Network{ID: id, Key: uint32(2 + i), MTU: 1500,
			Subnets: []topology.Subnet{{ID: id, Prefix: netip.PrefixFrom(inner(0), 24), Gateway: inner(1), DHCP: true}}})
		t.Routers = append(t.Routers, topology.Router{ID: "r" + id, SNAT: true, FloatingIPs: []topology.FloatingIP{floating(3+2*i, port(i, 0))},
			Interfaces: []topology.Interface{{ID: id + "-inside", Network: id, MAC: mac(20, i), Addresses: []netip.Prefix{netip.PrefixFrom(inner(1), 24)}}},
			Gateway:    &topology.Interface{ID: id + "-outside", Network: "ext", MAC: mac(21, i), Addresses: []netip.Prefix{netip.PrefixFrom(outer(2+2*i), 16)}}})
		for k := range 10 {
			t.Ports = append(t.Ports, port(i, k))
		}
		seen.Interfaces = append(seen.Interfaces, switchport.Interface{Name: port(i, 0).ID, Up: true})
	}
	withPort := *t
	withPort.Ports = append(slices.Clip(t.Ports), port(0, 10))
	withFloatingIP := withPort
	withFloatingIP.Routers = slices.Clone(t.Routers)
	withFloatingIP.Routers[0].FloatingIPs = append(slices.Clip(t.Routers[0].FloatingIPs), floating(2+2*tenants, port(0, 10)))

	builder, p := tenant.New(tenant.Settings{}), hear(b, Empty(), Observation{Switches: []ObservedSwitch{seen}})
	for _, c := range []struct {
		name          string
		before, after *topology.Topology
	}{{"port", t, &withPort}, {"floating IP", &withPort, &withFloatingIP}} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				b.StopTimer()
				p = submit(b, p, builder, c.before)
				b.StartTimer()
				pprof.Do(b.Context(), pprof.Labels("phase", c.name), func(context.Context) { p = submit(b, p, builder, c.after) })
			}
		})
	}
}

func hear(b *testing.B, p *Policy, observed Observation) *Policy {
	proposal, err := p.Observe(observed)
	require.NoError(b, err)
	return proposal.After
}

func take(b *testing.B, p *Policy, change Change) *Policy {
	proposal, err := p.Propose(change)
	require.NoError(b, err)
	require.NoError(b, proposal.Compile())
	return proposal.After
}

func submit(b *testing.B, p *Policy, builder *tenant.Builder, t *topology.Topology) *Policy {
	transactions, err := builder.Build(t)
	require.NoError(b, err)
	change := Change{Owner: "cloud"}
	for i, place := range builder.Places() {
		entry, err := p.Own(halt.Signal{}, change.Owner, Owned{Name: place.Name, Module: "tenant", Priority: place.Priority, Transaction: transactions[i]})
		require.NoError(b, err)
		change.Put = append(change.Put, entry)
	}
	return take(b, p, change)
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
