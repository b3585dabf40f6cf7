package router

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// knownNeighbors holds the neighbours of tenants' routers that need not be resolved:
// ports, routers and floating IPs. Its rules are by network and not by router, or
// an external network would cost the square of its routers.
type knownNeighbors struct {
	// networks holds those that this host routes to, by id.
	networks map[string]*topology.Network
	nextHops map[networkAddress]bool
	entries  []knownNeighbor
}

type networkAddress struct {
	network string
	address netip.Addr
}

type knownNeighbor struct {
	networkAddress
	mac module.MAC
}

func newKnownNeighbors() *knownNeighbors {
	return &knownNeighbors{networks: map[string]*topology.Network{}, nextHops: map[networkAddress]bool{}}
}

// addInstance notes where an instance routes to.
func (k *knownNeighbors) addInstance(r *instance, networks map[*iface]*topology.Network) {
	for _, p := range r.local {
		k.networks[networks[p.iface].ID] = networks[p.iface]
	}
	for _, route := range r.table() {
		for _, h := range route.hops {
			k.nextHops[networkAddress{networks[h.iface].ID, h.via}] = true
		}
	}
}

// list adds a router's own addresses and floating IPs.
func (k *knownNeighbors) list(d tenantConfig, p placement) {
	for _, l := range d.ifaces {
		for _, address := range slices.DeleteFunc(slices.Clone(l.addresses), linkLocal.Contains) {
			k.entries = append(k.entries, knownNeighbor{networkAddress{d.networks[l].ID, address}, l.mac})
		}
	}
	for _, f := range d.floating {
		_, mac := p.home(f, d.gateway)
		k.entries = append(k.entries, knownNeighbor{networkAddress{d.networks[d.gateway].ID, f.Address}, mac})
	}
}

func (k *knownNeighbors) rules(t *topology.Topology) []module.Rule {
	entries := k.entries
	for _, port := range t.Ports {
		for _, address := range port.Addresses {
			entries = append(entries, knownNeighbor{networkAddress{port.Network, address}, port.MAC})
		}
	}
	var rules []module.Rule
	for _, e := range entries {
		n := k.networks[e.network]
		if n == nil {
			continue
		}
		id, chosen := "neighbor:"+e.network+":"+e.address.String(), topology.OnNetwork.Is(n.Key)
		deliver := module.Do(module.EthDst.Set(e.mac), module.Next)
		rules = append(rules, known(id, chosen, e.address, false, deliver))
		if k.nextHops[e.networkAddress] {
			rules = append(rules, known(id+":via", chosen, e.address, true, deliver))
		}
	}
	return rules
}
