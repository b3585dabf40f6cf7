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
	networks map[string]*knownOn
	nextHops map[networkAddress]bool
	// ofRouters holds their addresses on any network.
	ofRouters map[string][]knownNeighbor
}

type networkAddress struct {
	network string
	address netip.Addr
}

// knownOn is the known neighbours of one network.
type knownOn struct {
	key       uint32
	neighbors []knownNeighbor
	rules     []module.Rule
}

type knownNeighbor struct {
	address   netip.Addr
	mac       module.MAC
	isNextHop bool
}

func newKnownNeighbors() *knownNeighbors {
	return &knownNeighbors{networks: map[string]*knownOn{}, nextHops: map[networkAddress]bool{}, ofRouters: map[string][]knownNeighbor{}}
}

// addInstance notes where an instance routes to.
func (k *knownNeighbors) addInstance(r *instance, networks map[*iface]*topology.Network) {
	for _, p := range r.local {
		k.networks[networks[p.iface].ID] = &knownOn{key: networks[p.iface].Key}
	}
	for _, route := range r.table() {
		for _, h := range route.hops {
			k.nextHops[networkAddress{networks[h.iface].ID, h.via}] = true
		}
	}
}

// list adds a router's own addresses and floating IPs.
func (k *knownNeighbors) list(d tenantConfig, p placement) {
	add := func(l *iface, address netip.Addr, mac module.MAC) {
		id := d.networks[l].ID
		k.ofRouters[id] = append(k.ofRouters[id], knownNeighbor{address: address, mac: mac})
	}
	for _, l := range d.ifaces {
		for _, address := range l.addresses {
			if !linkLocal.Contains(address) {
				add(l, address, l.mac)
			}
		}
	}
	for _, f := range d.floating {
		_, mac := p.home(f, d.gateway)
		add(d.gateway, f.Address, mac)
	}
}

// rules returns those of each network, and takes them from an earlier list where that has the same neighbours. earlier may be nil.
func (k *knownNeighbors) rules(t *topology.Topology, earlier *knownNeighbors) (rules [][]module.Rule) {
	for id, n := range k.networks {
		n.neighbors = k.ofRouters[id]
	}
	for i := range t.Ports {
		if port, n := &t.Ports[i], k.networks[t.Ports[i].Network]; n != nil {
			for _, address := range port.Addresses {
				n.neighbors = append(n.neighbors, knownNeighbor{address: address, mac: port.MAC})
			}
		}
	}
	for _, network := range t.Networks {
		n := k.networks[network.ID]
		if n == nil {
			continue
		}
		for i := range n.neighbors {
			n.neighbors[i].isNextHop = k.nextHops[networkAddress{network.ID, n.neighbors[i].address}]
		}
		if earlier != nil {
			if was := earlier.networks[network.ID]; was != nil && was.key == n.key && slices.Equal(was.neighbors, n.neighbors) {
				n.rules = was.rules
			}
		}
		if n.rules == nil {
			n.rules = n.spell(network.ID)
		}
		rules = append(rules, n.rules)
	}
	return rules
}

func (n *knownOn) spell(network string) (rules []module.Rule) {
	chosen := topology.OnNetwork.Is(n.key)
	for _, e := range n.neighbors {
		id, deliver := "neighbor:"+network+":"+e.address.String(), module.Do(module.EthDst.Set(e.mac), module.Next)
		rules = append(rules, known(id, chosen, e.address, false, deliver))
		if e.isNextHop {
			rules = append(rules, known(id+":via", chosen, e.address, true, deliver))
		}
	}
	return rules
}
