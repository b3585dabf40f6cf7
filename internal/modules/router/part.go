package router

import (
	"net/netip"
	"reflect"
	"slices"

	"github.com/flowpact/flowpact/internal/modules/network"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// A Part is what the routers of a topology add to one host. Its rules take frames
// with [topology.OnNetwork] set, and leave it at the network that they go out on.
type Part struct {
	// NAT comes before Routing, which leaves its stage 0 free. Both need [module.Keep].
	NAT, Routing *module.Transaction
	Stations     []network.Station

	shares    map[string]*share
	neighbors *knownNeighbors
}

// FirstStage is the one stage of [Part.NAT].
const FirstStage = stageTranslate

// A share is what one router adds to a host.
type share struct {
	basis
	config tenantConfig
	// instance is nil unless the router routes here.
	instance                *instance
	fingerprint             []byte
	nat, answering, routing []module.Rule
	status                  []string
	stations                []network.Station
}

// A basis is all that a share follows from.
type basis struct {
	router    topology.Router
	networks  []*topology.Network
	number    uint32
	here      module.Host
	peers     []netip.Addr
	placement placement
}

// Place returns the part of one host. On the zero host, every router runs whole.
// It makes only the rules that an earlier part lacks, as a change mostly concerns one tenant.
func Place(t *topology.Topology, layout *network.Layout, here module.Host, fabric module.Fabric, earlier Part) Part {
	all, numbers := newTenancy(t, layout, fabric), newNumbering(routerNumbers)
	here = all.host(here.ID)
	var peers []netip.Addr
	for _, host := range all.hosts {
		peers = append(peers, host.Tunnel.Address)
	}
	part := Part{NAT: &module.Transaction{}, Routing: &module.Transaction{}, shares: make(map[string]*share, len(t.Routers)), neighbors: newKnownNeighbors()}
	var instances []*instance
	var nat, answering, routing [][]module.Rule
	var fingerprints []byte
	for i, router := range t.Routers {
		if router.Disabled {
			continue
		}
		d := all.config(&t.Routers[i])
		d.number = numbers.take(d.id)
		from := basis{router: router, number: d.number, here: here, peers: peers, placement: d.place(all.site(d))}
		for _, l := range d.ifaces {
			from.networks = append(from.networks, d.networks[l])
		}
		s := earlier.shares[d.id]
		if s == nil || !reflect.DeepEqual(&s.basis, &from) {
			s = newShare(d, from)
		}
		if part.shares[d.id] = s; s.instance != nil {
			instances, fingerprints = append(instances, s.instance), append(fingerprints, s.fingerprint...)
			nat, answering, routing = append(nat, s.nat), append(answering, s.answering), append(routing, s.routing)
			part.Routing.Status = append(part.Routing.Status, s.status...)
			part.neighbors.addInstance(s.instance, s.config.networks)
		}
		part.Stations = append(part.Stations, s.stations...)
		part.neighbors.list(s.config, s.placement)
	}
	part.NAT.Rules = skipExpiring(slices.Concat(nat...))
	part.Routing.Rules = slices.Concat(slices.Concat(append(answering, listeningRules(instances...)), routing, part.neighbors.rules(t, earlier.neighbors))...)
	for i := range part.Routing.Rules {
		// A tenant's packets are nobody else's, and no tenant wrote these rules.
		rule := &part.Routing.Rules[i]
		rule.Override, rule.Fallback, rule.Quiet = true, true, true
	}
	if instances != nil {
		part.Routing.React, part.Routing.ReactKey = react(instances), string(fingerprints)
	}
	return part
}

func newShare(d tenantConfig, from basis) *share {
	s, zone := &share{basis: from, config: d}, ""
	if from.placement.routesOn(from.here) {
		r := d.on(from.here, from.placement, func(l *iface) attachment { return attachToNetwork(from.here, from.peers, d.networks[l]) })
		s.instance, s.fingerprint, zone = r, r.fingerprint(), r.zone()
		s.nat, s.answering, s.routing = r.translateRules(), r.answeringRules(), r.routingRules()
		for _, line := range r.status() {
			s.status = append(s.status, "router "+r.id+": "+line)
		}
	}
	s.stations = d.stations(from.here, from.placement, zone)
	return s
}
