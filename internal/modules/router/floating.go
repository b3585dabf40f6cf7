package router

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

func (d *document) readFloatingIPs(all []FloatingIP) error {
	const list = module.Path("floating_ips")
	if len(all) == 0 {
		return nil
	}
	if d.gateway == nil || len(only(module.IPv4, d.gateway.addresses)) == 0 {
		return list.Errorf(`floating IPs need a "gateway" with an IPv4 address`)
	}
	// taken says what has each outside address, and each inside one that has a floating IP.
	taken := map[netip.Addr]module.Path{}
	for _, n := range d.neighbors {
		if n.iface == d.gateway {
			taken[n.address] = n.origin
		}
	}
	var errs []error
	for i, in := range all {
		errs = append(errs, d.readFloatingIP(in, list.Index(i), taken))
	}
	for _, f := range d.floating {
		for i, forwarding := range f.Forwardings {
			if first, floats := taken[forwarding.To]; floats {
				errs = append(errs, f.origin.Key("forwardings").Index(i).Key("to").Errorf("%s has %v already", first, forwarding.To))
			}
		}
	}
	return errors.Join(errs...)
}

func (d *document) readFloatingIP(in FloatingIP, at module.Path, taken map[netip.Addr]module.Path) error {
	f := floatingIP{topology.FloatingIP{
		ID: "floating:" + in.Address.String(), Address: in.Address.Addr, MAC: derivedMAC("floating", in.Address.Addr), Fixed: in.To.Addr,
	}, at}
	_, onLink := d.gateway.subnetOf(f.Address)
	switch {
	case !f.Address.Is4() || !isHost(f.Address) || d.gateway.answersFor(f.Address) || d.isInside(f.Address):
		return at.Key("address").Errorf("%v is not a further IPv4 host address outside", f.Address)
	case taken[f.Address] != "":
		return at.Key("address").Errorf("%s has %v already", taken[f.Address], f.Address)
	case f.Fixed.IsValid() == (len(in.Forwardings) > 0):
		return at.Errorf(`give either "to" or "forwardings"`)
	case f.Fixed.IsValid() && !d.isInside(f.Fixed):
		return notInside(at.Key("to"), f.Fixed)
	case taken[f.Fixed] != "":
		return at.Key("to").Errorf("%s has %v already", taken[f.Fixed], f.Fixed)
	case in.Port != "" && (!f.Fixed.IsValid() || !slices.ContainsFunc(d.ifaces, func(l *iface) bool { return d.byPort[taggedPort{in.Port, l.vlan}] == l })):
		return at.Key("port").Errorf(`%q is not the port of an interface that leads to "to"`, in.Port)
	}
	if taken[f.Address] = at; f.Fixed.IsValid() {
		taken[f.Fixed] = at
	}
	if onLink {
		// Any other is routed to the gateway's address, and so cannot live elsewhere.
		f.Port = string(in.Port)
	} else if !slices.ContainsFunc(d.routes, func(r route) bool { return r.prefix == single(f.Address) }) {
		d.routes = append(d.routes, route{single(f.Address), []hop{{iface: d.gateway}}, at})
	}

	var errs []error
	for i, in := range in.Forwardings {
		forwarding, err := d.resolveForwarding(f, in, at.Key("forwardings").Index(i))
		f.Forwardings, errs = append(f.Forwardings, forwarding), append(errs, err)
	}
	d.floating = append(d.floating, f)
	return errors.Join(errs...)
}

func (d *document) resolveForwarding(of floatingIP, in Forwarding, at module.Path) (topology.Forwarding, error) {
	f := topology.Forwarding{
		ID: fmt.Sprintf("%s:%s:%v", of.ID, in.Protocol, in.Ports), Protocol: in.Protocol, External: in.Ports, Internal: in.Ports, To: in.To.Addr,
	}
	if in.ToPorts != nil {
		f.Internal = *in.ToPorts
	}
	span := func(r module.PortRange) int { return int(r.Last-r.First) + 1 }
	if n := span(f.Internal); n != 1 && n != span(f.External) {
		return f, at.Key("to_ports").Errorf("%d ports cannot go to %d: give as many, or one", span(f.External), n)
	}
	if !d.isInside(f.To) {
		return f, notInside(at.Key("to"), f.To)
	}
	for _, other := range of.Forwardings {
		if other.Protocol == f.Protocol && other.External.First <= f.External.Last && f.External.First <= other.External.Last {
			return f, at.Key("ports").Errorf("%v overlaps %v, which is forwarded already", f.External, other.External)
		}
	}
	return f, nil
}

func notInside(at module.Path, address netip.Addr) error {
	return at.Errorf("%v is not an IPv4 host behind one of the interfaces", address)
}

// isInside reports whether an address is another IPv4 host's, and is routed to an interface.
func (d *document) isInside(address netip.Addr) bool {
	var best route
	for _, r := range slices.Concat(d.connected(), d.routes) {
		if r.prefix.Contains(address) && r.prefix.Bits() > best.prefix.Bits() {
			best = r
		}
	}
	return address.Is4() && isHost(address) && best.hops != nil && best.hops[0].iface != d.gateway && !best.hops[0].iface.answersFor(address)
}
