package router

import (
	"net/netip"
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
}

// Place returns the part of one host. On the zero host, every router runs whole.
func Place(t *topology.Topology, layout *network.Layout, here module.Host, fabric module.Fabric, services ...Attached) Part {
	all := newTenancy(t, layout, fabric)
	part := Part{NAT: &module.Transaction{}, Routing: &module.Transaction{}}
	numbers, neighbors := newNumbering(routerNumbers), newKnownNeighbors()
	var instances []*instance
	for i := range t.Routers {
		if t.Routers[i].Disabled {
			continue
		}
		d := all.config(&t.Routers[i])
		d.number, d.services = numbers.take(d.id), services
		p := d.place(all.site(d))
		zone := ""
		if p.routesOn(here) {
			r := d.on(here, p, func(l *iface) attachment { return attachToNetwork(here, d.networks[l]) })
			_ = r.notify() // there is no document to refuse, and the status has it all
			instances, zone = append(instances, r), r.zone()
			part.add(r)
			neighbors.addInstance(r, d.networks)
		}
		part.Stations = append(part.Stations, d.stations(here, p, zone)...)
		neighbors.list(d, p)
	}
	part.NAT.Rules = skipExpiring(part.NAT.Rules)
	part.Routing.Rules = append(part.Routing.Rules, neighbors.rules(t)...)
	for i := range part.Routing.Rules {
		// A tenant's packets are nobody else's, and no tenant wrote these rules.
		rule := &part.Routing.Rules[i]
		rule.Override, rule.Fallback, rule.Quiet = true, true, true
	}
	if instances != nil {
		part.Routing.React, part.Routing.ReactKey = react(instances)
	}
	return part
}

func (p Part) add(r *instance) {
	p.NAT.Rules = append(p.NAT.Rules, r.translateRules()...)
	p.Routing.Rules = append(p.Routing.Rules, r.rules()...)
	for _, line := range r.status() {
		p.Routing.Status = append(p.Routing.Status, "router "+r.id+": "+line)
	}
	for name, members := range r.sets {
		if p.Routing.Sets == nil {
			p.Routing.Sets = map[string][]string{}
		}
		p.Routing.Sets[name] = members
	}
}

// Gateways gives, by a router's id, the host of its central part and then those that stand by.
func Gateways(t *topology.Topology, fabric module.Fabric) map[string][]module.Host {
	if len(fabric.Hosts) == 0 {
		return nil
	}
	all, hosts := newTenancy(t, network.NewLayout(t, fabric), fabric), map[string][]module.Host{}
	for i := range t.Routers {
		d := all.config(&t.Routers[i])
		for _, c := range d.place(all.site(d)).gateways {
			hosts[d.id] = append(hosts[d.id], c.Host)
		}
	}
	return hosts
}

// A tenancy is a topology on a fabric.
type tenancy struct {
	layout *network.Layout
	hosts  []module.Host
	// populated holds the pairs of a network and a host that has a port of it.
	populated map[[2]string]bool
}

func newTenancy(t *topology.Topology, layout *network.Layout, fabric module.Fabric) *tenancy {
	all := &tenancy{layout, fabric.Hosts, map[[2]string]bool{}}
	if len(all.hosts) == 0 {
		all.hosts = []module.Host{{}}
	}
	for _, port := range t.Ports {
		if host, plugged := layout.HostOf(port.ID); plugged {
			all.populated[[2]string{port.Network, host.ID}] = true
		}
	}
	return all
}

// A tenantConfig is a config whose interfaces are on networks.
type tenantConfig struct {
	*config
	networks map[*iface]*topology.Network
}

func (all *tenancy) config(r *topology.Router) tenantConfig {
	d := tenantConfig{
		&config{id: r.ID, prefix: r.ID + ":", kind: kindOf(r.Distributed, r.HA), snat: r.SNAT, lifetime: defaultNeighborLifetime},
		map[*iface]*topology.Network{},
	}
	for _, in := range r.Interfaces {
		if l := d.addInterface(in, all.layout.Network(in.Network)); l != nil && slices.ContainsFunc(l.addresses, netip.Addr.Is6) {
			l.advert = &advert{in.Autoconfigure, d.networks[l].MTU}
		}
	}
	var defaults []topology.Route
	if r.Gateway != nil {
		d.gateway = d.addInterface(*r.Gateway, all.layout.Network(r.Gateway.Network))
	}
	if d.gateway != nil {
		defaults = d.reachOutside()
		for _, f := range r.FloatingIPs {
			if f.Fixed.IsValid() || len(f.Forwardings) > 0 {
				d.floating = append(d.floating, floatingIP{FloatingIP: f})
			}
		}
	}
	for l, n := range d.networks {
		if n.MTU <= maxMTU && slices.ContainsFunc(d.ifaces, func(other *iface) bool { return d.networks[other].MTU > n.MTU }) {
			l.mtu = n.MTU // Only a network with a larger one can send it too much.
		}
	}
	d.addRoutes(r.Routes)
	d.addRoutes(defaults)
	return d
}

// addInterface returns nil for an interface that has no traffic.
func (d tenantConfig) addInterface(in topology.Interface, n *topology.Network) *iface {
	if n.Disabled {
		return nil
	}
	l := &iface{name: in.ID, mac: in.MAC}
	for _, address := range in.Addresses {
		l.addAddress(address, "")
	}
	l.addLinkLocal()
	d.ifaces, d.networks[l] = append(d.ifaces, l), n
	return l
}

// reachOutside puts all subnets of the external network on the gateway's interface, as
// a floating IP may be from any. It returns a default route for each family.
func (d tenantConfig) reachOutside() []topology.Route {
	var defaults []topology.Route
	for _, family := range families {
		own, hasAddress := d.gateway.primary(family)
		if !hasAddress {
			continue
		}
		var via netip.Addr
		for _, s := range d.networks[d.gateway].Subnets {
			if module.FamilyOf(s.Prefix.Addr()) != family {
				continue
			}
			if !slices.ContainsFunc(d.connected(), func(r route) bool { return r.prefix.Overlaps(s.Prefix) }) {
				d.gateway.addSubnet(s.Prefix, own, "")
			}
			if s.Prefix.Contains(own) {
				via = s.Gateway
			}
		}
		if _, onLink := d.gateway.subnetOf(via); via.IsValid() && !onLink {
			d.gateway.addSubnet(single(via), own, "")
		}
		if via.IsValid() {
			defaults = append(defaults, topology.Route{To: netip.PrefixFrom(via, 0).Masked(), Via: via})
		}
	}
	return defaults
}

// addRoutes adds those whose prefixes have no route yet. A prefix is either inside
// or outside, so of next hops on both sides only the inside ones count.
func (d tenantConfig) addRoutes(routes []topology.Route) {
	at := map[netip.Prefix]int{}
	for _, taken := range slices.Concat(d.connected(), d.routes) {
		at[taken.prefix] = -1
	}
	for _, in := range routes {
		ifaces := d.ifaces
		if linkLocal.Contains(in.Via) && d.gateway != nil {
			ifaces = []*iface{d.gateway}
		}
		s, err := neighborSubnet(ifaces, in.Via, "")
		i, seen := at[in.To.Masked()]
		if err != nil || i < 0 {
			continue // its network is disabled, or a subnet has the prefix
		}
		if !seen {
			i, at[in.To.Masked()] = len(d.routes), len(d.routes)
			d.routes = append(d.routes, route{prefix: in.To.Masked()})
		}
		hops := append(slices.Clip(d.routes[i].hops), hop{s.iface, in.Via})
		if inside := filter(hops, func(h hop) bool { return h.iface != d.gateway }); len(inside) > 0 {
			hops = inside
		}
		d.routes[i].hops = hops[:min(len(hops), maxHops)]
	}
}

func (all *tenancy) site(d tenantConfig) site {
	return site{
		hosts: all.hosts, hostOf: all.layout.HostOf,
		members: filter(all.hosts, func(host module.Host) bool {
			return slices.ContainsFunc(d.ifaces, func(l *iface) bool {
				return l != d.gateway && all.populated[[2]string{d.networks[l].ID, host.ID}]
			})
		}),
		uplink: func(host module.Host) uplink {
			if d.gateway == nil || d.networks[d.gateway].Physical == "" {
				return noUplinkNeeded
			}
			_, state := uplinkOf(host, d.networks[d.gateway].Physical)
			return state
		},
	}
}

func attachToNetwork(here module.Host, n *topology.Network) attachment {
	loop := outPort{port: module.Loop, key: n.Key}
	w := attachment{
		arrived: topology.OnNetwork.Is(n.Key), choose: topology.OnNetwork.Set(n.Key), chosen: topology.OnNetwork.Is(n.Key),
		tunnelKeys: []tunnelKey{{key: n.Key}}, flood: []outPort{loop}, viaChain: &loop,
	}
	if name, present := network.Uplink(here, n); present {
		w.uplink, w.since = name, here.Ports[name].Since
	}
	return w
}

// stations says where a host finds the router's MACs.
func (d tenantConfig) stations(here module.Host, p placement, zone string) []network.Station {
	var stations []network.Station
	for _, l := range d.ifaces {
		host := p.active()
		if l != d.gateway && p.routesOn(here) {
			host = here
		}
		stations = append(stations, network.Station{Network: d.networks[l].ID, MAC: l.mac, Host: host.ID, Zone: zone})
	}
	for _, f := range d.floating {
		if host, distributedFloating := p.distributedFloating[f.ID]; distributedFloating {
			stations = append(stations, network.Station{Network: d.networks[d.gateway].ID, MAC: f.MAC, Host: host.ID, Zone: zone})
		}
	}
	return stations
}
