package resource

import (
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/internal/neutron/table"
	"github.com/flowpact/flowpact/module"
)

// A Subnet is a range of addresses on a network.
type Subnet struct {
	Tagged
	Name         string       `json:"name" api:"post put"`
	NetworkID    ID           `json:"network_id" api:"post required"`
	Version      int          `json:"ip_version" api:"post required"`
	CIDR         netip.Prefix `json:"cidr" api:"post nullable"`
	Gateway      netip.Addr   `json:"gateway_ip" api:"post put null"`
	Pools        []Pool       `json:"allocation_pools" api:"post put"`
	DHCP         bool         `json:"enable_dhcp" api:"post put"`
	DNS          []netip.Addr `json:"dns_nameservers" api:"post put noquery"`
	Routes       []Route      `json:"host_routes" api:"post put"`
	RAMode       string       `json:"ipv6_ra_mode" api:"post null enum=slaac|dhcpv6-stateful|dhcpv6-stateless"`
	AddressMode  string       `json:"ipv6_address_mode" api:"post null enum=slaac|dhcpv6-stateful|dhcpv6-stateless"`
	SubnetPoolID ID           `json:"subnetpool_id" api:"post null"`
	ServiceTypes EmptyList    `json:"service_types" api:"post put nullable"`
	// Shared is that of its network.
	Shared bool `json:"shared" api:"derived filteronly"`
}

// A Pool is addresses to hand out, both ends included.
type Pool struct {
	Start netip.Addr `json:"start"`
	End   netip.Addr `json:"end"`
}

func (p Pool) addresses() netipx.IPRange { return netipx.IPRangeFrom(p.Start, p.End) }

// A Route sends a prefix to a next hop.
type Route struct {
	Destination netip.Prefix `json:"destination"`
	NextHop     netip.Addr   `json:"nexthop"`
}

// What one DHCP reply has room for.
const (
	maxNameServers = 5
	maxHostRoutes  = 20
)

func (s *Subnet) defaults()         { s.DHCP = true }
func (s *Subnet) keys() []table.Key { return []table.Key{key(byNetwork, s.NetworkID)} }

func (s *Subnet) derive(v View) { s.Shared = v.Networks.Lookup(s.NetworkID).Shared }

// automatic reports whether ports make their addresses of their MACs.
func (s *Subnet) automatic() bool {
	stateless := func(mode string) bool { return mode == "slaac" || mode == "dhcpv6-stateless" }
	return stateless(s.AddressMode) || stateless(s.RAMode)
}

// hosts returns the addresses that a port can have.
func (s *Subnet) hosts() netipx.IPRange {
	all := netipx.RangeOfPrefix(s.CIDR)
	switch {
	case s.hostBits() <= 1:
		return all
	case s.Version == 4:
		return netipx.IPRangeFrom(all.From().Next(), all.To().Prev())
	}
	return netipx.IPRangeFrom(all.From().Next(), all.To())
}

func (s *Subnet) hostBits() int { return s.CIDR.Addr().BitLen() - s.CIDR.Bits() }

func (s *Subnet) holdsFamily(addr netip.Addr) bool { return int(module.FamilyOf(addr)) == s.Version }

func (s *Subnet) admit(tx *Tx, old *Subnet, given attr.Object) error {
	if old == nil {
		if err := s.place(tx); err != nil {
			return err
		}
		if !given.Has("gateway_ip") {
			s.Gateway = s.hosts().From()
		}
		if !given.Sets("allocation_pools") {
			s.Pools = s.defaultPools()
		}
	} else if s.Gateway != old.Gateway {
		if port := tx.holder(s.ID, old.Gateway); port != nil && port.Role == roleInterface {
			return fault.Conflict("GatewayIpInUse", "Router %s holds the gateway address %v, on port %s.", port.DeviceID, old.Gateway, port.ID)
		}
		if port := tx.holder(s.ID, s.Gateway); port != nil && (port.Role == roleGateway || port.Role == roleFloating) {
			return fault.Conflict("GatewayIpInUse", "%v cannot be the gateway: port %s has it, as a %s.", s.Gateway, port.ID, port.DeviceOwner)
		}
	}
	for _, check := range []func() error{s.checkDHCP, s.checkGateway, s.checkPools} {
		if err := check(); err != nil {
			return err
		}
	}
	if old != nil {
		return nil
	}
	tx.Subnets.put(tx, s)
	tx.Networks.touch(tx, s.NetworkID)
	return s.reachPorts(tx)
}

// reserved holds the addresses that no port can have.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("224.0.0.0/4"),
	netip.MustParsePrefix("::/127"), netip.MustParsePrefix("ff00::/8"),
}

// place checks what cannot change after creation.
func (s *Subnet) place(tx *Tx) error {
	switch s.CIDR = s.CIDR.Masked(); {
	case s.Version != 4 && s.Version != 6:
		return fault.Malformed("Invalid input for ip_version: it is 4 or 6.")
	case s.SubnetPoolID != "":
		return fault.NotFound("SubnetPoolNotFound", "No subnet pool has the id %s: there are none.", s.SubnetPoolID)
	case !s.CIDR.IsValid():
		return fault.BadRequest("A subnet needs a cidr.")
	case !s.holdsFamily(s.CIDR.Addr()):
		return fault.Invalid("%v is not IPv%d.", s.CIDR, s.Version)
	case s.CIDR.Bits() == 0:
		return fault.Invalid("A subnet cannot be /0.")
	case slices.ContainsFunc(reserved, s.CIDR.Overlaps):
		return fault.Invalid("%v has unspecified, loopback or multicast addresses.", s.CIDR)
	case s.Version == 4 && s.RAMode+s.AddressMode != "":
		return fault.Invalid("An IPv4 subnet takes neither ipv6_ra_mode nor ipv6_address_mode.")
	case s.RAMode != "" && s.AddressMode != "" && s.RAMode != s.AddressMode:
		return fault.Invalid("ipv6_ra_mode and ipv6_address_mode must be equal if both are set.")
	case s.automatic() && s.CIDR.Bits() != 64:
		return fault.Invalid("Addresses can be made of MACs only in a /64.")
	}
	network, err := tx.Networks.Get(s.NetworkID)
	if err != nil {
		return err
	}
	for _, other := range tx.Subnets.under(byNetwork, s.NetworkID) {
		if other.CIDR.Overlaps(s.CIDR) {
			// Clients try the next CIDR when they find the words "overlaps with another subnet".
			return fault.Invalid("%v overlaps with another subnet of the network: %v, subnet %s.", s.CIDR, other.CIDR, other.ID)
		}
	}
	return network.carries(s)
}

func (s *Subnet) defaultPools() (pools []Pool) {
	var free netipx.IPSetBuilder
	free.AddRange(s.hosts())
	if s.Gateway.IsValid() {
		free.Remove(s.Gateway)
	}
	set, _ := free.IPSet() // Both were valid.
	for _, r := range set.Ranges() {
		pools = append(pools, Pool{r.From(), r.To()})
	}
	return pools
}

func (s *Subnet) checkDHCP() error {
	if err := checkRoutes("host_routes", s.Routes); err != nil {
		return err
	}
	if server, twice := repeated(s.DNS); twice {
		return fault.Malformed("Invalid input for dns_nameservers: %v is given twice.", server)
	}
	switch {
	case slices.Contains(s.DNS, netip.Addr{}):
		return fault.Malformed("Invalid input for dns_nameservers: null is not an address.")
	case s.DHCP && s.hostBits() < 2:
		return fault.Invalid("%v is too small for DHCP.", s.CIDR)
	case len(s.DNS) > maxNameServers:
		return fault.Bad("DNSNameServersExhausted", "A subnet has at most %d name servers.", maxNameServers)
	case len(s.Routes) > maxHostRoutes:
		return fault.Bad("HostRoutesExhausted", "A subnet has at most %d host routes.", maxHostRoutes)
	}
	for _, server := range s.DNS {
		if !s.holdsFamily(server) {
			return fault.Invalid("The name server %v is not IPv%d.", server, s.Version)
		}
	}
	for _, route := range s.Routes {
		if !s.holdsFamily(route.NextHop) || !s.holdsFamily(route.Destination.Addr()) {
			return fault.Invalid("The route to %v by %v is not IPv%d.", route.Destination, route.NextHop, s.Version)
		}
	}
	return nil
}

// checkRoutes checks the form of routes.
func checkRoutes(attribute string, routes []Route) error {
	for _, route := range routes {
		if !route.Destination.IsValid() || !route.NextHop.IsValid() {
			return fault.Malformed("Invalid input for %s: a route needs a destination and a nexthop.", attribute)
		}
		if network := route.Destination.Masked(); network != route.Destination {
			return fault.Malformed("Invalid input for %s: %v has host bits; its network is %v.", attribute, route.Destination, network)
		}
	}
	if route, twice := repeated(routes); twice {
		return fault.Malformed("Invalid input for %s: the route to %v by %v is given twice.", attribute, route.Destination, route.NextHop)
	}
	return nil
}

func (s *Subnet) checkGateway() error {
	switch gateway := s.Gateway; {
	case !gateway.IsValid():
	case !s.holdsFamily(gateway):
		return fault.Invalid("The gateway %v is not IPv%d.", gateway, s.Version)
	case gateway.IsUnspecified() || gateway.IsMulticast() || gateway.Is4() && s.CIDR.Contains(gateway) && !s.hosts().Contains(gateway):
		return fault.Invalid("The gateway %v is not a host's address.", gateway)
	}
	return nil
}

func (s *Subnet) checkPools() error {
	for _, pool := range s.Pools {
		switch {
		case !pool.Start.IsValid() || !pool.End.IsValid():
			return fault.Malformed("Invalid input for allocation_pools: a pool needs a start and an end.")
		case !pool.addresses().IsValid() || !s.holdsFamily(pool.Start):
			return fault.Bad("InvalidAllocationPool", "%v to %v is not a rising range of IPv%d addresses.", pool.Start, pool.End, s.Version)
		case !s.hosts().Contains(pool.Start) || !s.hosts().Contains(pool.End):
			return fault.Bad("OutOfBoundsAllocationPool", "The pool %v goes beyond the hosts of %v.", pool.addresses(), s.CIDR)
		}
	}
	sorted := slices.SortedFunc(slices.Values(s.Pools), func(a, b Pool) int { return a.Start.Compare(b.Start) })
	for i := 1; i < len(sorted); i++ {
		if a, b := sorted[i-1].addresses(), sorted[i].addresses(); a.Overlaps(b) {
			return fault.Conflict("OverlappingAllocationPools", "The pools %v and %v overlap.", a, b)
		}
	}
	for _, pool := range s.Pools {
		if pool.addresses().Contains(s.Gateway) {
			return fault.Conflict("GatewayConflictWithAllocationPools", "The gateway %v is in the pool %v.", s.Gateway, pool.addresses())
		}
	}
	return nil
}

// reachPorts gives addresses of a new subnet to the ports that were waiting for
// one, and keeps it clear of the routers whose gateway is on its network.
func (s *Subnet) reachPorts(tx *Tx) error {
	for _, port := range tx.Ports.under(byNetwork, s.NetworkID) {
		if port.Role == roleGateway {
			if err := tx.Routers.Lookup(ID(port.DeviceID)).checkClearOf(tx, s); err != nil {
				return err
			}
		}
		if port.Role == roleGateway && len(port.FixedIPs) == 0 || s.automatic() && port.Role == roleNone {
			if addr, ok := tx.pick(s, port, nil); ok {
				tx.Ports.edit(tx, port.ID, func(p *Port) { p.FixedIPs = slices.Concat(p.FixedIPs, FixedIPs{{s.ID, addr}}) })
			}
		}
	}
	return nil
}

func (s *Subnet) release(tx *Tx) error {
	for _, port := range tx.Ports.under(bySubnet, s.ID) {
		if port.Role != roleNone || port.DeviceOwner != ownerDHCP && !s.automatic() {
			return fault.Conflict("SubnetInUse", "Subnet %s still has ports, such as %s.", s.ID, port.ID)
		}
		left := tx.Ports.edit(tx, port.ID, func(p *Port) { p.FixedIPs = p.FixedIPs.outside(s.ID) })
		if err := left.followAddresses(tx); err != nil {
			return err
		}
	}
	tx.Networks.touch(tx, s.NetworkID)
	return nil
}
