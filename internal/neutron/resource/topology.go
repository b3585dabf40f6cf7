package resource

import (
	"iter"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// Topology returns what the resources mean to the switches.
func (s *State) Topology() *topology.Topology {
	t := &topology.Topology{
		Networks: convert(s.Networks.All(), s.network),
		Routers:  convert(s.Routers.All(), s.router),
		Groups: convert(s.Groups.All(), func(g *Group) topology.SecurityGroup {
			return topology.SecurityGroup{ID: string(g.ID), Stateless: !g.Stateful, Rules: convert(s.Rules.rows.Find(byGroup, string(g.ID)), (*Rule).topology)}
		}),
		AddressGroups: convert(s.AddressGroups.All(), func(g *AddressGroup) topology.AddressGroup {
			return topology.AddressGroup{ID: string(g.ID), Prefixes: convert(slices.Values(g.Addresses), func(a Source) netip.Prefix { return a.Prefix })}
		}),
	}
	for port := range s.Ports.All() {
		if port.Role == roleNone {
			t.Ports = append(t.Ports, port.topology())
		}
	}
	return t
}

func convert[From, To any](items iter.Seq[From], to func(From) To) (converted []To) {
	for item := range items {
		converted = append(converted, to(item))
	}
	return converted
}

func routes(list []Route) []topology.Route {
	return convert(slices.Values(list), func(r Route) topology.Route { return topology.Route{To: r.Destination, Via: r.NextHop} })
}

func (s *State) network(n *Network) topology.Network {
	return topology.Network{
		ID: string(n.ID), Key: uint32(n.Key), Physical: n.Physical, MTU: n.MTU, Disabled: !n.Up,
		Subnets: convert(s.Subnets.rows.Find(byNetwork, string(n.ID)), func(s *Subnet) topology.Subnet {
			return topology.Subnet{ID: string(s.ID), Prefix: s.CIDR, Gateway: s.Gateway, DHCP: s.DHCP, DNS: s.DNS, Routes: routes(s.Routes)}
		}),
	}
}

func (p *Port) topology() topology.Port {
	return topology.Port{
		ID: string(p.ID), Network: string(p.NetworkID), Interface: p.Interface, MAC: p.MAC, Disabled: !p.Up,
		Device: p.DeviceID, Project: p.ProjectID, Secured: p.Secured,
		Addresses: convert(slices.Values(p.FixedIPs), func(ip FixedIP) netip.Addr { return ip.Address }),
		Groups:    convert(slices.Values(p.Groups), func(id ID) string { return string(id) }),
		Pairs: convert(slices.Values(p.Pairs), func(pair AddressPair) topology.AddressPair {
			return topology.AddressPair{Prefix: pair.Address.Prefix.Masked(), MAC: pair.MAC}
		}),
	}
}

func (s *State) router(r *Router) topology.Router {
	router := topology.Router{
		ID: string(r.ID), Distributed: r.Distributed, HA: r.HA, Disabled: !r.Up, Routes: routes(r.Routes),
		Interfaces:  convert(slices.Values(r.interfaces(s)), s.routerInterface),
		FloatingIPs: convert(s.FloatingIPs.rows.Find(byRouter, string(r.ID)), s.floatingIP),
	}
	if port := r.gateway(s); port != nil && len(port.FixedIPs) > 0 {
		router.Gateway, router.SNAT = new(s.routerInterface(port)), r.SNAT
	}
	return router
}

func (s *State) routerInterface(p *Port) topology.Interface {
	attached := topology.Interface{ID: string(p.ID), Network: string(p.NetworkID), MAC: p.MAC}
	for _, ip := range p.FixedIPs {
		subnet := s.Subnets.Lookup(ip.SubnetID)
		attached.Addresses = append(attached.Addresses, netip.PrefixFrom(ip.Address, subnet.CIDR.Bits()))
		if subnet.automatic() {
			attached.Autoconfigure = append(attached.Autoconfigure, subnet.CIDR)
		}
	}
	return attached
}

func (s *State) floatingIP(f *FloatingIP) topology.FloatingIP {
	return topology.FloatingIP{
		ID: string(f.ID), Address: f.Address, MAC: f.port(s).MAC, Port: string(f.PortID), Fixed: f.Fixed,
		Forwardings: convert(s.Forwardings.rows.Find(byFloatingIP, string(f.ID)), func(f *Forwarding) topology.Forwarding {
			return topology.Forwarding{
				ID: string(f.ID), Protocol: string(f.Protocol), To: f.Address,
				External: module.PortRange(f.External), Internal: module.PortRange(f.Internal),
			}
		}),
	}
}

func (r *Rule) topology() topology.SecurityRule {
	rule := topology.SecurityRule{
		ID: string(r.ID), Egress: r.Direction == Egress, Family: module.IPv4,
		RemotePrefix: r.NormalizedCIDR, RemoteGroup: string(r.RemoteGroup), RemoteAddressGroup: string(r.RemoteAddressGroup),
	}
	if r.EtherType == IPv6 {
		rule.Family = module.IPv6
	}
	if number, limited := r.Protocol.Number(); limited {
		rule.Protocol = &number
	}
	switch {
	case r.Min == nil:
	case !r.Protocol.isICMP():
		rule.Ports = &module.PortRange{First: module.Port(*r.Min), Last: module.Port(*r.Max)}
	case r.Max == nil:
		rule.ICMPType = new(uint8(*r.Min))
	default:
		rule.ICMPType, rule.ICMPCode = new(uint8(*r.Min)), new(uint8(*r.Max))
	}
	return rule
}
