package router

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// A phoneBook holds the neighbours of tenants' routers that need no asking for:
// ports, routers and floating IPs. Its rules are by network and not by router, or
// an external network would cost the square of its routers.
type phoneBook struct {
	// networks holds those that this host routes to, by id.
	networks map[string]*topology.Network
	nextHops map[listing]bool
	entries  []entry
}

type listing struct {
	network string
	address netip.Addr
}

type entry struct {
	listing
	mac module.MAC
}

func newPhoneBook() *phoneBook {
	return &phoneBook{networks: map[string]*topology.Network{}, nextHops: map[listing]bool{}}
}

// need notes where an instance routes to.
func (b *phoneBook) need(r *instance, networks map[*link]*topology.Network) {
	for _, p := range r.presences {
		b.networks[networks[p.link].ID] = networks[p.link]
	}
	for _, route := range r.table() {
		for _, h := range route.hops {
			b.nextHops[listing{networks[h.link].ID, h.via}] = true
		}
	}
}

// list enters a router's addresses.
func (b *phoneBook) list(d tenantDesign, p placement) {
	for _, l := range d.links {
		for _, address := range slices.DeleteFunc(slices.Clone(l.addresses), linkLocal.Contains) {
			b.entries = append(b.entries, entry{listing{d.networks[l].ID, address}, l.mac})
		}
	}
	for _, f := range d.floating {
		_, mac := p.home(f, d.gateway)
		b.entries = append(b.entries, entry{listing{d.networks[d.gateway].ID, f.Address}, mac})
	}
}

func (b *phoneBook) rules(t *topology.Topology) []module.Rule {
	entries := b.entries
	for _, port := range t.Ports {
		for _, address := range port.Addresses {
			entries = append(entries, entry{listing{port.Network, address}, port.MAC})
		}
	}
	var rules []module.Rule
	for _, e := range entries {
		n := b.networks[e.network]
		if n == nil {
			continue
		}
		id, chosen := "neighbor:"+e.network+":"+e.address.String(), topology.OnNetwork.Is(n.Key)
		deliver := module.Do(module.EthDst.Set(e.mac), module.Next)
		rules = append(rules, known(id, chosen, e.address, false, deliver))
		if b.nextHops[e.listing] {
			rules = append(rules, known(id+":via", chosen, e.address, true, deliver))
		}
	}
	return rules
}
