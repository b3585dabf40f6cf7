package router

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/flowpact/flowpact/module"
)

const (
	gatewayName = "gateway"
	// slaacBits is the one prefix length in which hosts can choose their addresses.
	slaacBits    = 64
	leastIPv6MTU = 1280
)

// A document is a config whose interfaces are ports of switches.
type document struct {
	*config
	// shared says that the switches run one router together.
	shared bool
	// ports holds those of each interface but the gateway's, which is on uplink.
	ports     map[*iface][]module.PortName
	byPort    map[taggedPort]*iface
	uplink    string
	neighbors []staticNeighbor
	// serviceSpecs is the services' parts, as text.
	serviceSpecs string
}

type staticNeighbor struct {
	address netip.Addr
	iface   *iface
	mac     module.MAC
	port    module.PortName
	origin  module.Path
}

func readDocument(spec Spec) (*document, error) {
	d := &document{
		config: &config{
			kind:     kindOf(strings.HasPrefix(spec.Type, "distributed"), strings.HasSuffix(spec.Type, "ha")),
			lifetime: cmp.Or(time.Duration(spec.NeighborLifetime), defaultNeighborLifetime),
		},
		shared: spec.Type != "", ports: map[*iface][]module.PortName{}, byPort: map[taggedPort]*iface{},
	}
	if err := d.readInterfaces(spec); err != nil {
		return nil, err // the rest would only repeat it
	}
	// A module does not know its document's name. The gateway's MAC serves, and outlasts changes inside.
	d.id = cmp.Or(d.gateway, d.ifaces[0]).mac.String()

	serviceSpecs, err := json.Marshal(spec.Services)
	d.serviceSpecs = string(serviceSpecs)
	return d, errors.Join(err, d.readRoutes(spec.Routes), d.readNeighbors(spec.Neighbors), d.readFloatingIPs(spec.FloatingIPs))
}

func (d *document) readInterfaces(spec Spec) error {
	const list = module.Path("interfaces")
	if len(spec.Interfaces) == 0 {
		return list.Errorf("the list is empty")
	}
	if len(spec.Interfaces) >= maxInterfaces {
		return list.Errorf("a router has fewer than %d interfaces", maxInterfaces)
	}
	var errs []error
	for i, in := range spec.Interfaces {
		errs = append(errs, d.readInterface(in, list.Index(i)))
	}
	if g := spec.Gateway; g != nil {
		const at = module.Path("gateway")
		var err error
		d.gateway, err = d.addInterface(Interface{Name: gatewayName, Address: g.Address, MAC: g.MAC, VLAN: g.VLAN, MTU: g.MTU, VirtualIPs: g.VirtualIPs}, at)
		d.uplink, d.snat = g.Uplink, g.SNAT == nil || *g.SNAT
		if other := d.byPort[taggedPort{module.PortName(g.Uplink), vlan(g.VLAN)}]; other != nil {
			err = at.Key("uplink").Errorf("port %q belongs to interface %s already", g.Uplink, other.name)
		} else if invalid := new(module.PortName).UnmarshalText([]byte(g.Uplink)); invalid != nil {
			err = at.Key("uplink").Errorf("%w", invalid)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (d *document) readInterface(in Interface, at module.Path) error {
	if len(in.Ports) == 0 {
		return at.Key("ports").Errorf("the list is empty")
	}
	l, err := d.addInterface(in, at)
	if l == nil {
		return err
	}
	errs := []error{err}
	d.ports[l] = in.Ports
	for i, port := range in.Ports {
		if other := d.byPort[taggedPort{port, l.vlan}]; other != nil {
			errs = append(errs, at.Key("ports").Index(i).Errorf("port %q belongs to interface %s already", port, other.name))
		}
		d.byPort[taggedPort{port, l.vlan}] = l
	}
	if in.Advertise {
		l.advert = &advert{autonomous: filter(l.prefixes(module.IPv6), func(p netip.Prefix) bool { return p.Bits() == slaacBits }), mtu: in.MTU}
		if err == nil && !slices.ContainsFunc(l.addresses, netip.Addr.Is6) {
			errs = append(errs, at.Key("advertise").Errorf("router advertisements need an IPv6 address"))
		}
	}
	return errors.Join(errs...)
}

func (d *document) addInterface(in Interface, at module.Path) (*iface, error) {
	if len(in.Address) == 0 {
		return nil, at.Key("address").Errorf("the list is empty")
	}
	if in.Name == "" || d.named(in.Name) != nil {
		return nil, at.Key("name").Errorf("each interface needs a name of its own, found %q", in.Name)
	}
	l := &iface{name: in.Name, origin: at, vlan: vlan(in.VLAN), mtu: in.MTU, mac: derivedMAC(in.Name, in.Address[0].Addr())}
	d.ifaces = append(d.ifaces, l)

	var errs []error
	if in.MAC != nil {
		if l.mac = *in.MAC; !l.mac.IsHost() {
			errs = append(errs, at.Key("mac").Errorf("%v is not the address of a host", l.mac))
		}
	}
	for i, address := range in.Address {
		errs = append(errs, d.addAddress(l, address.Prefix, at.Key("address").Index(i)))
	}
	l.addLinkLocal()
	if l.mtu != 0 && l.mtu < leastIPv6MTU && slices.ContainsFunc(l.addresses, netip.Addr.Is6) {
		errs = append(errs, at.Key("mtu").Errorf("IPv6 needs an MTU of at least %d", leastIPv6MTU))
	}
	for i, vip := range in.VirtualIPs {
		if !isHost(vip.Addr) || l.answersFor(vip.Addr) {
			errs = append(errs, at.Key("virtual_ips").Index(i).Errorf("%v is not a further host address", vip))
		}
		l.virtual = append(l.virtual, vip.Addr)
	}
	return l, errors.Join(errs...)
}

func (d *document) addAddress(l *iface, address netip.Prefix, at module.Path) error {
	s := subnet{prefix: address.Masked(), own: address.Addr()}
	if !s.hasHost(s.own) {
		return at.Errorf("%v is not a host address of %v; give the router's own address there", s.own, s.prefix)
	}
	if slices.Contains(l.addresses, s.own) {
		return at.Errorf("%v is listed twice", s.own)
	}
	for _, other := range d.ifaces {
		for _, taken := range other.subnets {
			if other != l && !s.isLinkLocal() && taken.prefix.Overlaps(s.prefix) {
				return at.Errorf("%v overlaps %v of interface %s", s.prefix, taken.prefix, other.name)
			}
		}
	}
	l.addAddress(address, at)
	return nil
}

func (d *document) readRoutes(routes []Route) error {
	routed := map[netip.Prefix]module.Path{}
	for _, r := range d.connected() {
		routed[r.prefix] = r.origin
	}
	var errs []error
	for i, in := range routes {
		at := module.Path("routes").Index(i)
		r, err := d.resolveRoute(in, at)
		if first, taken := routed[r.prefix]; taken && err == nil {
			err = at.Key("to").Errorf("%s leads to %v already", first, r.prefix)
		}
		if errs = append(errs, err); err == nil {
			routed[r.prefix], d.routes = at, append(d.routes, r)
		}
	}
	return errors.Join(errs...)
}

func (d *document) resolveRoute(in Route, at module.Path) (route, error) {
	r := route{prefix: in.To.prefix, origin: at}
	switch {
	case in.Drop == (len(in.Via) > 0) || in.Drop && in.Interface != "":
		return r, at.Errorf(`give either "via" with a next hop, or "drop: true"`)
	case in.Drop && !r.prefix.IsValid():
		return r, at.Key("to").Errorf("packets with no route are dropped anyway")
	case len(in.Via) > maxHops:
		return r, at.Key("via").Errorf("a route has at most %d next hops", maxHops)
	case !r.prefix.IsValid():
		r.prefix = netip.PrefixFrom(in.Via[0].Addr, 0).Masked()
	}

	ifaces := d.ifaces
	if in.Interface != "" {
		if ifaces = []*iface{d.named(in.Interface)}; ifaces[0] == nil {
			return r, at.Key("interface").Errorf("there is no interface %q", in.Interface)
		}
	}
	for _, via := range in.Via {
		s, err := neighborSubnet(ifaces, via.Addr, at.Key("via"))
		h := hop{s.iface, via.Addr}
		switch {
		case r.prefix.Addr().Is4() != via.Is4():
			return r, at.Key("via").Errorf("an %v route needs a next hop of that family", module.FamilyOf(r.prefix.Addr()))
		case in.Interface == "" && linkLocal.Contains(via.Addr):
			return r, at.Key("via").Errorf(`a link-local next hop needs "interface"`)
		case err != nil:
			return r, err
		case slices.Contains(r.hops, h):
			return r, at.Key("via").Errorf("%v is listed twice", via)
		case r.hops != nil && (h.iface == d.gateway) != (r.hops[0].iface == d.gateway):
			return r, at.Key("via").Errorf("the next hops must all be outside, or all inside")
		}
		r.hops = append(r.hops, h)
	}
	return r, nil
}

func (d *document) readNeighbors(neighbors []Neighbor) error {
	var errs []error
	listed := map[netip.Addr]bool{}
	d.fixed = map[host]bool{}
	for i, in := range neighbors {
		at := module.Path("neighbors").Index(i)
		n, err := d.resolveNeighbor(in, at)
		if listed[n.address] {
			err = at.Key("address").Errorf("%v is listed twice", in.Address)
		}
		if listed[n.address] = true; n.iface != nil {
			d.fixed[host{n.iface.name, n.address}] = true
		}
		errs, d.neighbors = append(errs, err), append(d.neighbors, n)
	}
	return errors.Join(errs...)
}

func (d *document) resolveNeighbor(in Neighbor, at module.Path) (staticNeighbor, error) {
	n := staticNeighbor{address: in.Address.Addr, mac: in.MAC, port: in.Port, origin: at}
	ifaces := d.ifaces
	if linkLocal.Contains(n.address) {
		if ifaces = filter(ifaces, func(l *iface) bool { return d.hasPort(l, in.Port) }); len(ifaces) != 1 {
			return n, at.Key("port").Errorf("a link-local neighbour needs the port of one interface")
		}
	}
	s, err := neighborSubnet(ifaces, n.address, at.Key("address"))
	n.iface = s.iface
	switch ports := d.ports[n.iface]; {
	case err != nil:
		return n, err
	case !n.mac.IsHost():
		return n, at.Key("mac").Errorf("%v is not the address of a host", n.mac)
	case n.port == "" && len(ports) > 1:
		return n, at.Errorf(`interface %s has several ports: say which with "port"`, n.iface.name)
	case n.port == "" && len(ports) == 1:
		n.port = ports[0]
	case n.port != "" && !d.hasPort(n.iface, n.port):
		return n, at.Key("port").Errorf("%q is not a port of interface %s", n.port, n.iface.name)
	}
	return n, nil
}

// hasPort reports whether a port is one of an interface's, or the gateway's uplink.
func (d *document) hasPort(l *iface, port module.PortName) bool {
	return d.byPort[taggedPort{port, l.vlan}] == l || l == d.gateway && string(port) == d.uplink
}

// neighborSubnet finds the subnet in which address is another host.
func neighborSubnet(ifaces []*iface, address netip.Addr, at module.Path) (subnet, error) {
	for _, l := range ifaces {
		if l.answersFor(address) {
			return subnet{}, at.Errorf("%v is the router's own address", address)
		}
		if s, ok := l.subnetOf(address); ok {
			return s, nil
		}
	}
	if len(ifaces) == 1 {
		return subnet{}, at.Errorf("%v is not a host in a subnet of interface %s", address, ifaces[0].name)
	}
	return subnet{}, at.Errorf("%v is not a host in the subnet of any interface", address)
}

// derivedMAC is locally administered, and the same on every switch and start.
func derivedMAC(name string, address netip.Addr) module.MAC {
	sum := sha256.Sum256([]byte(name + " " + address.String()))
	return module.MAC{0x02, sum[0], sum[1], sum[2], sum[3], sum[4]}
}
