package router

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/internal/modules/network"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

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
	// hosts have only the ports that routers care about, so that no other port's coming or going changes a router.
	hosts []module.Host
	// populated holds the pairs of a network and a host that has a port of it.
	populated map[[2]string]bool
}

func newTenancy(t *topology.Topology, layout *network.Layout, fabric module.Fabric) *tenancy {
	all := &tenancy{layout: layout, populated: map[[2]string]bool{}}
	physical := filter(t.Networks, func(n topology.Network) bool { return n.Physical != "" })
	for _, host := range fabric.Hosts {
		uplinks := map[module.PortName]module.HostPort{}
		for i := range physical {
			if name, present := network.Uplink(host, &physical[i]); present {
				uplinks[name] = host.Ports[name]
			}
		}
		host.Ports = uplinks
		all.hosts = append(all.hosts, host)
	}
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

// host returns the tenancy's form of one. Only the zero host may be missing.
func (all *tenancy) host(id string) module.Host {
	if at := slices.IndexFunc(all.hosts, func(host module.Host) bool { return host.ID == id }); at >= 0 {
		return all.hosts[at]
	}
	return module.Host{}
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
	// A copy, as a router that is kept would otherwise hold all the networks of its topology.
	d.ifaces, d.networks[l] = append(d.ifaces, l), new(*n)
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
		hosts: all.hosts,
		hostOf: func(port string) (module.Host, bool) {
			host, plugged := all.layout.HostOf(port)
			return all.host(host.ID), plugged
		},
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

func attachToNetwork(here module.Host, peers []netip.Addr, n *topology.Network) attachment {
	loop := outPort{port: module.Loop, key: n.Key}
	w := attachment{
		segment: n.ID, arrived: topology.OnNetwork.Is(n.Key), choose: topology.OnNetwork.Set(n.Key), chosen: topology.OnNetwork.Is(n.Key),
		tunnelKeys: []tunnelKey{{key: n.Key}}, flood: []outPort{loop}, viaChain: &loop, tunnel: here.Tunnel.Port, peers: peers,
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
