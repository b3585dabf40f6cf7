package router

import (
	"net/netip"
	"slices"
	"time"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

const defaultNeighborLifetime = 5 * time.Minute

var (
	linkLocal = netip.MustParsePrefix("fe80::/64")
	families  = []module.Family{module.IPv4, module.IPv6}
)

// A config is a valid router with its references resolved, on no host in particular.
type config struct {
	// id tells it from other routers, and prefix starts the ids of its rules.
	id, prefix string
	// number tells it from the others of its transaction.
	number uint32
	kind   kind

	ifaces []*iface
	// gateway is the interface that leads outside, or nil.
	gateway  *iface
	snat     bool
	floating []floatingIP
	routes   []route
	// fixed holds the neighbours that are never asked for.
	fixed    map[host]bool
	services []Attached
	// lifetime is how long a resolved neighbour goes unquestioned.
	lifetime time.Duration
}

// An iface is one of the router's interfaces. The gateway is one too.
type iface struct {
	name   string
	origin module.Path
	mac    module.MAC
	vlan   vlan
	// mtu is 0 if packets of any size may leave by it.
	mtu     int
	subnets []subnet
	// addresses are the router's own; with IPv6, one of them is link-local.
	addresses []netip.Addr
	virtual   []netip.Addr
	// advert is nil unless the interface sends router advertisements.
	advert *advert
}

type advert struct {
	// autonomous lists the subnets in which hosts choose their own addresses.
	autonomous []netip.Prefix
	mtu        int
}

// A subnet is a prefix whose hosts are neighbours on an interface.
type subnet struct {
	iface  *iface
	prefix netip.Prefix
	// own is the address that the router asks from.
	own    netip.Addr
	origin module.Path
}

// A route shares a prefix among its hops. With none it drops.
type route struct {
	prefix netip.Prefix
	hops   []hop
	origin module.Path
}

// A hop without an address delivers to the destination itself.
type hop struct {
	iface *iface
	via   netip.Addr
}

type floatingIP struct {
	topology.FloatingIP
	origin module.Path
}

func (d *config) named(name string) *iface {
	if i := slices.IndexFunc(d.ifaces, func(l *iface) bool { return l.name == name }); i >= 0 {
		return d.ifaces[i]
	}
	return nil
}

// connected returns the routes to the subnets.
func (d *config) connected() []route {
	var routes []route
	for _, l := range d.ifaces {
		for _, s := range l.subnets {
			if !s.isLinkLocal() {
				routes = append(routes, route{s.prefix, []hop{{iface: l}}, s.origin})
			}
		}
	}
	return routes
}

// addAddress gives the interface an address, and the subnet that it is in.
func (l *iface) addAddress(address netip.Prefix, at module.Path) {
	l.addresses = append(l.addresses, address.Addr())
	l.addSubnet(address.Masked(), address.Addr(), at)
}

func (l *iface) addSubnet(prefix netip.Prefix, own netip.Addr, at module.Path) {
	if !slices.ContainsFunc(l.subnets, func(known subnet) bool { return known.prefix == prefix }) {
		l.subnets = append(l.subnets, subnet{l, prefix, own, at})
	}
}

// addLinkLocal gives an interface with IPv6 the modified EUI-64 address of RFC 4291, unless it has its own.
func (l *iface) addLinkLocal() {
	if slices.ContainsFunc(l.addresses, netip.Addr.Is6) && !slices.ContainsFunc(l.addresses, linkLocal.Contains) {
		m := l.mac
		address := netip.AddrFrom16([16]byte{0xfe, 0x80, 8: m[0] ^ 0x02, m[1], m[2], 0xff, 0xfe, m[3], m[4], m[5]})
		l.addAddress(netip.PrefixFrom(address, linkLocal.Bits()), l.origin)
	}
}

// subnetOf returns the narrowest subnet that address is a host of.
func (l *iface) subnetOf(address netip.Addr) (found subnet, ok bool) {
	for _, s := range l.subnets {
		if s.hasHost(address) && (!ok || s.prefix.Bits() > found.prefix.Bits()) {
			found, ok = s, true
		}
	}
	return found, ok
}

// primary returns the first address of a family that other interfaces can reach.
func (l *iface) primary(family module.Family) (netip.Addr, bool) {
	for _, address := range only(family, l.addresses) {
		if !linkLocal.Contains(address) {
			return address, true
		}
	}
	return netip.Addr{}, false
}

func (l *iface) answersFor(address netip.Addr) bool {
	return slices.Contains(l.addresses, address) || slices.Contains(l.virtual, address)
}

func (s subnet) family() module.Family { return module.FamilyOf(s.own) }

func (s subnet) isLinkLocal() bool { return linkLocal.Contains(s.prefix.Addr()) }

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

func single(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }

// only returns the addresses of one family.
func only(family module.Family, addresses []netip.Addr) []netip.Addr {
	return filter(addresses, func(a netip.Addr) bool { return module.FamilyOf(a) == family })
}

// among matches a family's field against the prefixes of that family, for both.
func among(field func(module.Family) module.Field[netip.Addr], prefixes []netip.Prefix) module.Match {
	var matches []module.Match
	for _, family := range families {
		ofFamily := filter(prefixes, func(p netip.Prefix) bool { return module.FamilyOf(p.Addr()) == family })
		matches = append(matches, module.In(field(family), ofFamily...))
	}
	return module.Or(matches...)
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}
