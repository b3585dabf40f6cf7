package router

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/internal/modules/portforward"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/frames"
)

// pacts declares a document's segments and fixed neighbours, the addresses that this host answers for, and what its services answer.
func (c *portMap) pacts(r *instance) (pacts module.Pacts) {
	for _, l := range c.ifaces {
		var ports []module.PortName
		var remote []module.Actions
		for _, port := range c.localPorts(l) {
			if to := c.portTo(port); to.port == port {
				ports = append(ports, port)
			} else if l != c.gateway {
				remote = append(remote, to.output())
			}
		}
		p := r.localInterface(l)
		pacts.Segments = append(pacts.Segments, module.Segment{
			Ports: ports, VLAN: uint16(l.vlan), MAC: l.mac, Addresses: c.describe(l).Addresses, Beyond: c.beyond(l), Remote: remote,
		})
		if p == nil || !r.isRouting || len(ports) == 0 {
			continue
		}
		for _, claim := range p.claims {
			for _, address := range claim.addresses {
				owned := module.Ownership{Address: address, MAC: claim.mac, Ports: ports, VLAN: uint16(l.vlan), Origin: l.origin}
				if at := slices.IndexFunc(r.localFloating, func(f floatingIP) bool { return f.Address == address }); at >= 0 {
					owned.Translated, owned.Origin = r.localFloating[at].translated(), r.localFloating[at].origin
				}
				pacts.Owns = append(pacts.Owns, owned)
			}
		}
		if at := slices.IndexFunc(r.openings, func(o opening) bool { return o.listener != "" && o.on(l) }); at >= 0 {
			pacts.Vitals = append(pacts.Vitals, vital(r.openings[at].listener, r.openings[at].match, l, ports))
		} else if at := slices.IndexFunc(r.answers, func(a answer) bool { return a.on(l) }); at >= 0 {
			pacts.Vitals = append(pacts.Vitals, vital(r.answers[at].service, r.answers[at].match, l, ports))
		}
	}
	for _, n := range c.neighbors {
		if n.port != "" {
			pacts.Neighbors = append(pacts.Neighbors, module.Neighbor{Address: n.address, MAC: n.mac, Port: n.port})
		}
	}
	return pacts
}

// beyond returns the prefixes that are routed to a next hop on an interface.
func (d *config) beyond(l *iface) (prefixes []netip.Prefix) {
	for _, r := range d.routes {
		if slices.ContainsFunc(r.hops, func(h hop) bool { return h.iface == l }) {
			prefixes = append(prefixes, r.prefix)
		}
	}
	return prefixes
}

// translated matches the packets to a floating IP that its router translates.
func (f floatingIP) translated() module.Match {
	if f.Fixed.IsValid() {
		return module.Always
	}
	var forwarded []module.Match
	for _, forwarding := range f.Forwardings {
		forwarded = append(forwarded, portforward.Rule(module.Always, f.Address, forwarding).Match)
	}
	return module.Or(forwarded...)
}

// vital stands for all that a service answers on an interface, as a host without an address broadcasts it.
func vital(service string, match module.Match, l *iface, ports []module.PortName) module.Vital {
	asked := module.And(module.InPort.Is(ports...), l.vlan.match(), module.EthDst.Is(frames.Broadcast), match)
	return module.Vital{
		ID: l.name + ":" + service, Name: "the " + service + " requests on " + l.name, Origin: module.Path("services").Key(service),
		Match: module.Or(module.And(asked, module.IP4Dst.Is(netip.AddrFrom4([4]byte{255, 255, 255, 255}))), module.And(asked, module.Not(module.IP4))),
	}
}
