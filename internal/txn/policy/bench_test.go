package policy

import (
	"fmt"
	"net/netip"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/modules/tenant"
	"github.com/flowpact/flowpact/internal/topology"
	"github.com/flowpact/flowpact/module"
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
	hear := func(p *Policy, news News) *Policy {
		proposal, err := p.Hear(news)
		require.NoError(b, err)
		return proposal.After
	}
	take := func(p *Policy, change Change) *Policy {
		proposal, err := p.Propose(change)
		require.NoError(b, err)
		require.NoError(b, proposal.Compile())
		return proposal.After
	}
	var seen []Sighting
	var documents []File
	for h := range benchHosts {
		sighting := Sighting{ID: uint64(1 + h), Description: fmt.Sprint("h", h), Ports: map[module.PortName]bool{"tun0": true, "eth1": true}}
		for i := h; i < benchPorts; i += benchHosts {
			sighting.Ports[module.PortName(fmt.Sprint("vm", i))] = true
		}
		seen = append(seen, sighting)
		documents = append(documents, File{Content: fmt.Appendf(nil,
			"{name: h%d, module: switch, spec: {tunnel: {port: tun0, address: 192.0.2.%d}, uplinks: {public: eth1}, gateway: %t}}", h, 1+h, h < 2)})
	}
	entries, err := Read(nil, documents)
	require.NoError(b, err)
	p := take(hear(Empty(), News{Seen: seen}), Change{Put: entries})

	builder := tenant.New(tenant.Settings{})
	transactions, err := builder.Build(cloudTopology())
	require.NoError(b, err)
	change := Change{Owner: "cloud"}
	for i, place := range builder.Places() {
		entry, err := p.Own(change.Owner, Owned{Name: place.Name, Module: "tenant", Priority: place.Priority, Transaction: transactions[i]})
		require.NoError(b, err)
		change.Put = append(change.Put, entry)
	}
	p = take(p, change)

	delete(seen[5].Ports, "vm5")
	for name, news := range map[string]News{"port": {Seen: seen[5:6]}, "gateway": {Dead: map[uint64]bool{1: true}}} {
		b.Run(name, func(b *testing.B) {
			began := processorTime(b)
			for b.Loop() {
				hear(p, news)
			}
			b.ReportMetric((processorTime(b)-began).Seconds()/float64(b.N), "cpu-s/op")
		})
	}
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
