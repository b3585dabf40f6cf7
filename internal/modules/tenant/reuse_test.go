package tenant_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/modules/tenant"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// choices are the numbers that a cloud follows from, so that changing one makes a small change to it.
type choices map[string]int

func (c choices) of(n int, name ...any) int {
	key := fmt.Sprint(name...)
	c[key] %= n // This also lists it.
	return c[key]
}

func (c choices) cloud() (*topology.Topology, module.Fabric) {
	hosts := make([]module.Host, 2)
	for h := range hosts {
		hosts[h] = module.Host{
			ID: fmt.Sprint("h", h), Name: fmt.Sprint("h", h), Alive: c.of(3, "alive", h) < 2, Gateway: c.of(2, "gateway", h) == 0,
			Tunnel: module.Tunnel{Port: "tun", Address: addr(fmt.Sprint("192.0.2.", 1+h+2*c.of(2, "tunnel", h)))},
			Ports:  map[module.PortName]module.HostPort{"public": {Up: c.of(3, "uplink", h) < 2, Since: uint64(c.of(2, "since", h))}},
		}
	}
	t := &topology.Topology{Networks: []topology.Network{{ID: "out", Key: uint32(1 + c.of(2, "key")), Physical: "public", MTU: 1500,
		Subnets: []topology.Subnet{{ID: "out", Prefix: prefix("100.64.0.0/24"), Gateway: addr(fmt.Sprint("100.64.0.", 250+c.of(2, "provider")))}}}}}
	for i := range 2 {
		id, inside := fmt.Sprint("n", i), addr(fmt.Sprint("10.0.0.", 5+c.of(2, "address", i)))
		t.Networks = append(t.Networks, topology.Network{ID: id, Key: uint32(10 + 2*i + c.of(2, "key", i)), MTU: 1400 + 100*c.of(2, "mtu", i), Disabled: c.of(4, "down", i) == 3,
			Subnets: []topology.Subnet{{ID: id, Prefix: prefix("10.0.0.0/24"), Gateway: addr("10.0.0.1")}}})
		t.Ports = append(t.Ports, topology.Port{ID: "p" + id, Network: id, Interface: module.PortName(id), MAC: module.MAC{2, 1, byte(i), byte(c.of(2, "mac", i))}, Addresses: []netip.Addr{inside}})
		hosts[c.of(2, "host", i)].Ports[module.PortName(id)] = module.HostPort{Up: true}
		t.Routers = append(t.Routers, topology.Router{
			ID: "r" + id, Distributed: c.of(2, "distributed", i) == 0, HA: c.of(2, "ha", i) == 0, SNAT: c.of(2, "snat", i) == 0,
			Interfaces:  []topology.Interface{{ID: "in" + id, Network: id, MAC: module.MAC{2, 2, byte(i)}, Addresses: []netip.Prefix{prefix("10.0.0.1/24")}}},
			Gateway:     &topology.Interface{ID: "out" + id, Network: "out", MAC: module.MAC{2, 3, byte(i)}, Addresses: []netip.Prefix{prefix(fmt.Sprint("100.64.0.", 1+i, "/24"))}},
			FloatingIPs: []topology.FloatingIP{{ID: "f" + id, Address: addr(fmt.Sprint("100.64.0.", 10+i)), MAC: module.MAC{2, 4, byte(i)}, Port: "p" + id, Fixed: inside}}[:c.of(2, "floating", i)],
			Routes:      []topology.Route{{To: prefix("172.16.0.0/16"), Via: addr("10.0.0.5")}}[:c.of(2, "route", i)],
		})
	}
	return t, module.NewFabric(hosts)
}

func TestABuilderGivesWhatANewOneWould(t *testing.T) {
	t.Parallel()
	on := func(b *tenant.Builder, cloud *topology.Topology, fabric module.Fabric) (all []module.Transaction) {
		anywhere, err := b.Build(cloud)
		require.NoError(t, err)
		for _, host := range fabric.Hosts {
			for _, base := range anywhere {
				here, err := base.On(host, fabric)
				require.NoError(t, err)
				for _, made := range []*module.Transaction{base, here} {
					all = append(all, module.Transaction{Rules: made.Rules, Zones: made.Zones, Status: made.Status, ReactKey: made.ReactKey})
				}
			}
		}
		return all
	}
	c, used, random := choices{}, tenant.New(tenant.Settings{}), rand.New(rand.NewPCG(1, 2))
	for range 300 {
		cloud, fabric := c.cloud()
		require.Equal(t, on(tenant.New(tenant.Settings{}), cloud, fabric), on(used, cloud, fabric))
		c[slices.Sorted(maps.Keys(c))[random.IntN(len(c))]]++
	}
}

// Or else each tenant would keep the networks of all who came before it.
func TestAKeptRouterHoldsNoEarlierTopology(t *testing.T) {
	t.Parallel()
	b := tenant.New(tenant.Settings{})
	build := func(c choices) weak.Pointer[topology.Network] {
		cloud, _ := c.cloud()
		_, err := b.Build(cloud)
		require.NoError(t, err)
		return weak.Make(&cloud.Networks[0])
	}
	first := build(choices{})
	build(choices{"mac0": 1})
	runtime.GC()
	require.Nil(t, first.Value())
	runtime.KeepAlive(b)
}
