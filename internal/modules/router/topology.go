package router

import (
	"crypto/sha256"
	"errors"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
)

var linkLocal = netip.MustParsePrefix("fe80::/64")

// A topology is a spec that has been checked, with its references resolved.
type topology struct {
	links     []*link
	routes    []route
	neighbors []staticNeighbor
	byPort    map[module.PortName]*link
}

// A link is an interface.
type link struct {
	name   string
	origin module.Path
	// number tells links apart in a register. It counts from 1.
	number  uint32
	mac     module.MAC
	ports   []module.PortName
	subnets []subnet
	// addresses are the router's own; with IPv6, one of them is link-local.
	addresses []netip.Addr
	virtual   []netip.Addr
}

// A subnet is a prefix whose hosts are neighbours on a link.
type subnet struct {
	link   *link
	prefix netip.Prefix
	// own is the router's address in it.
	own    netip.Addr
	origin module.Path
}

type route struct {
	prefix netip.Prefix
	// via and link are unset for a route that drops.
	via    netip.Addr
	link   *link
	origin module.Path
}

type staticNeighbor struct {
	address netip.Addr
	subnet  subnet
	location
	origin module.Path
}

// A location is where a neighbour is.
type location struct {
	mac  module.MAC
	port module.PortName
}

func newTopology(spec Spec) (*topology, error) {
	t := &topology{byPort: map[module.PortName]*link{}}
	var errs []error
	if len(spec.Interfaces) == 0 {
		errs = append(errs, module.Path("interfaces").Errorf("the list is empty"))
	}
	for i, in := range spec.Interfaces {
		errs = append(errs, t.addLink(in, module.Path("interfaces").Index(i)))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err // routes and neighbours would only repeat it
	}

	routed := map[netip.Prefix]module.Path{}
	for _, l := range t.links {
		for _, s := range l.subnets {
			routed[s.prefix] = s.origin
		}
	}
	for i, in := range spec.Routes {
		at := module.Path("routes").Index(i)
		r, err := t.resolveRoute(in, at)
		if first, taken := routed[r.prefix]; taken && err == nil {
			err = at.Key("to").Errorf("%s leads to %v already", first, r.prefix)
		}
		if errs = append(errs, err); err == nil {
			routed[r.prefix], t.routes = at, append(t.routes, r)
		}
	}

	listed := map[netip.Addr]bool{}
	for i, in := range spec.Neighbors {
		at := module.Path("neighbors").Index(i)
		n, err := t.resolveNeighbor(in, at)
		if listed[in.Address.Addr] {
			err = at.Key("address").Errorf("%v is listed twice", in.Address)
		}
		listed[in.Address.Addr] = true
		errs, t.neighbors = append(errs, err), append(t.neighbors, n)
	}
	return t, errors.Join(errs...)
}

func (t *topology) addLink(in Interface, at module.Path) error {
	if len(in.Address) == 0 {
		return at.Key("address").Errorf("the list is empty")
	}
	if len(in.Ports) == 0 {
		return at.Key("ports").Errorf("the list is empty")
	}
	if in.Name == "" || t.named(in.Name) != nil {
		return at.Key("name").Errorf("each interface needs a name of its own, found %q", in.Name)
	}
	l := &link{name: in.Name, origin: at, number: uint32(len(t.links) + 1), mac: derivedMAC(in), ports: in.Ports}
	t.links = append(t.links, l)

	var errs []error
	if in.MAC != nil {
		if l.mac = *in.MAC; !l.mac.IsHost() {
			errs = append(errs, at.Key("mac").Errorf("%v is not the address of a host", l.mac))
		}
	}
	for i, port := range in.Ports {
		if other := t.byPort[port]; other != nil {
			errs = append(errs, at.Key("ports").Index(i).Errorf("port %q belongs to interface %s already", port, other.name))
		}
		t.byPort[port] = l
	}
	for i, address := range in.Address {
		errs = append(errs, t.addAddress(l, address.Prefix, at.Key("address").Index(i)))
	}
	if _, has := l.subnetOf(linkLocal.Addr().Next()); !has && slices.ContainsFunc(l.addresses, netip.Addr.Is6) {
		errs = append(errs, t.addAddress(l, netip.PrefixFrom(linkLocalAddress(l.mac), linkLocal.Bits()), at))
	}
	for i, vip := range in.VirtualIPs {
		if !isHost(vip.Addr) || l.answersFor(vip.Addr) {
			errs = append(errs, at.Key("virtual_ips").Index(i).Errorf("%v is not a further host address", vip))
		}
		l.virtual = append(l.virtual, vip.Addr)
	}
	return errors.Join(errs...)
}

func (t *topology) addAddress(l *link, address netip.Prefix, at module.Path) error {
	s := subnet{link: l, prefix: address.Masked(), own: address.Addr(), origin: at}
	if !s.hasHost(s.own) {
		return at.Errorf("%v is not a host address of %v; give the router's own address there", s.own, s.prefix)
	}
	if slices.Contains(l.addresses, s.own) {
		return at.Errorf("%v is listed twice", s.own)
	}
	for _, other := range t.links {
		for _, taken := range other.subnets {
			if other != l && !s.isLinkLocal() && taken.prefix.Overlaps(s.prefix) {
				return at.Errorf("%v overlaps %v of interface %s", s.prefix, taken.prefix, other.name)
			}
		}
	}
	l.addresses = append(l.addresses, s.own)
	if !slices.ContainsFunc(l.subnets, func(known subnet) bool { return known.prefix == s.prefix }) {
		l.subnets = append(l.subnets, s)
	}
	return nil
}

func (t *topology) resolveRoute(in Route, at module.Path) (route, error) {
	r := route{prefix: in.To.prefix, via: in.Via.Addr, origin: at}
	switch {
	case in.Drop == r.via.IsValid() || in.Drop && in.Interface != "":
		return r, at.Errorf(`give either "via" with a next hop, or "drop: true"`)
	case in.Drop && !r.prefix.IsValid():
		return r, at.Key("to").Errorf("packets with no route are dropped anyway")
	case in.Drop:
		return r, nil
	case !r.prefix.IsValid():
		r.prefix = netip.PrefixFrom(r.via, 0).Masked()
	case r.prefix.Addr().Is4() != r.via.Is4():
		return r, at.Key("via").Errorf("an %v route needs a next hop of that family", module.FamilyOf(r.prefix.Addr()))
	}

	links := t.links
	if in.Interface != "" {
		if links = []*link{t.named(in.Interface)}; links[0] == nil {
			return r, at.Key("interface").Errorf("there is no interface %q", in.Interface)
		}
	} else if linkLocal.Contains(r.via) {
		return r, at.Key("via").Errorf(`a link-local next hop needs "interface"`)
	}
	s, err := neighborSubnet(links, r.via, at.Key("via"))
	r.link = s.link
	return r, err
}

func (t *topology) resolveNeighbor(in Neighbor, at module.Path) (staticNeighbor, error) {
	n := staticNeighbor{address: in.Address.Addr, location: location{in.MAC, in.Port}, origin: at}
	links := t.links
	if linkLocal.Contains(n.address) {
		if links = []*link{t.byPort[in.Port]}; links[0] == nil {
			return n, at.Key("port").Errorf("a link-local neighbour needs the port of an interface")
		}
	}
	var err error
	if n.subnet, err = neighborSubnet(links, n.address, at.Key("address")); err != nil {
		return n, err
	}
	switch l := n.subnet.link; {
	case !n.mac.IsHost():
		return n, at.Key("mac").Errorf("%v is not the address of a host", n.mac)
	case n.port == "" && len(l.ports) > 1:
		return n, at.Errorf(`interface %s has several ports: say which with "port"`, l.name)
	case n.port == "":
		n.port = l.ports[0]
	case t.byPort[n.port] != l:
		return n, at.Key("port").Errorf("%q is not a port of interface %s", n.port, l.name)
	}
	return n, nil
}

// neighborSubnet finds the subnet in which address is another host.
func neighborSubnet(links []*link, address netip.Addr, at module.Path) (subnet, error) {
	for _, l := range links {
		if l.answersFor(address) {
			return subnet{}, at.Errorf("%v is the router's own address", address)
		}
		if s, ok := l.subnetOf(address); ok {
			return s, nil
		}
	}
	if len(links) == 1 {
		return subnet{}, at.Errorf("%v is not a host in a subnet of interface %s", address, links[0].name)
	}
	return subnet{}, at.Errorf("%v is not a host in the subnet of any interface", address)
}

func (t *topology) named(name string) *link {
	if i := slices.IndexFunc(t.links, func(l *link) bool { return l.name == name }); i >= 0 {
		return t.links[i]
	}
	return nil
}

// subnetOf returns the narrowest subnet that address is a host of.
func (l *link) subnetOf(address netip.Addr) (found subnet, ok bool) {
	for _, s := range l.subnets {
		if s.hasHost(address) && (!ok || s.prefix.Bits() > found.prefix.Bits()) {
			found, ok = s, true
		}
	}
	return found, ok
}

func (l *link) answersFor(address netip.Addr) bool {
	return slices.Contains(l.addresses, address) || slices.Contains(l.virtual, address)
}

func (s subnet) family() module.Family { return module.FamilyOf(s.own) }

func (s subnet) isLinkLocal() bool { return linkLocal.Contains(s.own) }

// hasHost leaves out the first and last address of an IPv4 subnet that has more than two.
func (s subnet) hasHost(address netip.Addr) bool {
	if !isHost(address) || !s.prefix.Contains(address) {
		return false
	}
	return address.Is6() || s.prefix.Bits() >= 31 || s.prefix.Contains(address.Prev()) && s.prefix.Contains(address.Next())
}

func isHost(address netip.Addr) bool {
	return address.IsGlobalUnicast() && !address.Is4In6() || address.IsLinkLocalUnicast()
}

// derivedMAC is locally administered, and the same on every switch and start.
func derivedMAC(in Interface) module.MAC {
	sum := sha256.Sum256([]byte(in.Name + " " + in.Address[0].Addr().String()))
	return module.MAC{0x02, sum[0], sum[1], sum[2], sum[3], sum[4]}
}

// linkLocalAddress is the modified EUI-64 address of RFC 4291.
func linkLocalAddress(m module.MAC) netip.Addr {
	return netip.AddrFrom16([16]byte{0xfe, 0x80, 8: m[0] ^ 0x02, m[1], m[2], 0xff, 0xfe, m[3], m[4], m[5]})
}
