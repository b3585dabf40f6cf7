package dhcp

import (
	"cmp"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"go4.org/netipx"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// Service returns the router service "dhcp".
func Service() module.Service {
	return module.NewService("dhcp", func(spec Spec) (module.Observer, error) { return server{Spec: spec}, spec.validate() })
}

// Spec lists the machines to answer, and what to tell them besides their subnet and router.
type Spec struct {
	Hosts []Host `json:"hosts"`
	// Pools hold the addresses that are leased to any other machine.
	Pools []module.AddrRange `json:"pools"`
	// LeaseTime is that of an address from a pool.
	LeaseTime module.Timeout `json:"lease_time"`
	DNS       []module.Addr  `json:"dns"`
	Routes    []Route        `json:"routes"`
	MTU       int            `json:"mtu" minimum:"68" maximum:"65535"`
}

// A Host is a machine and its address.
type Host struct {
	MAC     module.MAC  `json:"mac" required:"true"`
	Address module.Addr `json:"address" required:"true"`
}

// A Route is given to the hosts on the subnet of its next hop.
type Route struct {
	To  module.Prefix `json:"to" required:"true"`
	Via module.Addr   `json:"via" required:"true"`
}

func (s Spec) validate() error {
	var errs []error
	needIPv4 := func(at module.Path, address netip.Addr) {
		if !address.Is4() {
			errs = append(errs, at.Errorf("%v is not an IPv4 address", address))
		}
	}
	for i, h := range s.Hosts {
		needIPv4(module.Path("hosts").Index(i).Key("address"), h.Address.Addr)
	}
	if s.Hosts == nil && s.Pools == nil {
		errs = append(errs, module.Path("").Errorf(`give "hosts", "pools" or both`))
	}
	for i, r := range s.Pools {
		needIPv4(module.Path("pools").Index(i), r.Prefixes()[0].Addr())
	}
	for i, address := range s.DNS {
		needIPv4(module.Path("dns").Index(i), address.Addr)
	}
	for i, r := range s.Routes {
		needIPv4(module.Path("routes").Index(i).Key("to"), r.To.Addr())
		needIPv4(module.Path("routes").Index(i).Key("via"), r.Via.Addr)
	}
	return errors.Join(errs...)
}

type server struct {
	module.Unconcerned
	Spec
}

func (s server) RouterAdded(r module.Router) error {
	ifaces := r.Interfaces()
	var errs []error
	for i, route := range s.Routes {
		if _, own := subnetOf(ifaces, route.Via.Addr); !own.IsValid() {
			errs = append(errs, module.Path("routes").Index(i).Key("via").Errorf("%v is in no subnet of the router", route.Via))
		}
	}
	owners := map[string]module.Path{}
	for i, h := range s.Hosts {
		at := module.Path("hosts").Index(i)
		iface, own := subnetOf(ifaces, h.Address.Addr)
		id, options := iface+":"+h.MAC.String(), s.options(own)
		switch address := h.Address.Addr; {
		case !own.IsValid():
			errs = append(errs, at.Key("address").Errorf("%v is in no subnet of the router", address))
		case !isForHosts(address, own):
			errs = append(errs, at.Key("address").Errorf("%v is not free for a host of %v", address, options.Prefix))
		case owners[address.String()] != "":
			errs = append(errs, at.Key("address").Errorf("%s has %v already", owners[address.String()], address))
		case owners[id] != "":
			errs = append(errs, at.Key("mac").Errorf("%s has %v already", owners[id], h.MAC))
		default:
			if err := options.Validate(); err != nil {
				return module.Path("").Errorf("%w", err)
			}
			owners[id], owners[address.String()] = at, at
			errs = append(errs, r.Answer(id, module.And(module.EthSrc.Is(h.MAC), Request), options.Offer(address, module.Answered), iface))
		}
	}
	return errors.Join(append(errs, s.openPools(r, func(a netip.Addr) bool { return owners[a.String()] != "" }))...)
}

// isForHosts is false for the router's own address in a subnet, and for the subnet's first and last.
func isForHosts(address netip.Addr, own netip.Prefix) bool {
	return address != own.Addr() && (own.Bits() >= 31 || address != own.Masked().Addr() && address != netipx.PrefixLastIP(own))
}

// openPools has each interface with a pool serve the machines that no rule answers. Addresses that are spoken for are left out.
func (s server) openPools(r module.Router, isFixed func(netip.Addr) bool) error {
	ifaces, pools := r.Interfaces(), map[string]*pool{}
	for i, addresses := range s.Pools {
		at, prefixes := module.Path("pools").Index(i), addresses.Prefixes()
		first, last := prefixes[0].Addr(), netipx.PrefixLastIP(prefixes[len(prefixes)-1])
		iface, own := subnetOf(ifaces, first)
		if !own.Contains(last) {
			return at.Errorf("%v is not within one subnet of the router", addresses)
		}
		if pools[iface] == nil {
			pools[iface] = newPool(cmp.Or(time.Duration(s.LeaseTime), leaseSeconds*time.Second))
		}
		p, options, had := pools[iface], s.options(own), len(pools[iface].addresses)
		if err := options.Validate(); err != nil {
			return module.Path("").Errorf("%w", err)
		}
		for a := first; a.IsValid() && !last.Less(a); a = a.Next() {
			if isForHosts(a, own) && !isFixed(a) && !isRouters(ifaces, a) {
				p.addresses = append(p.addresses, a)
			}
			if len(p.addresses) > maxPool {
				return at.Errorf("the pools of an interface have at most %d addresses", maxPool)
			}
		}
		if p.subnets = append(p.subnets, options); len(p.addresses) == had {
			return at.Errorf("%v has no address that is free for a host", addresses)
		}
	}
	var errs []error
	for _, iface := range slices.Sorted(maps.Keys(pools)) {
		p := pools[iface]
		slices.SortFunc(p.addresses, netip.Addr.Compare)
		errs = append(errs, r.Listen("pool", Request, p.serve, iface))
	}
	return errors.Join(errs...)
}

func isRouters(ifaces []module.RouterInterface, address netip.Addr) bool {
	return slices.ContainsFunc(ifaces, func(l module.RouterInterface) bool {
		return slices.ContainsFunc(l.Addresses, func(own netip.Prefix) bool { return own.Addr() == address })
	})
}

// subnetOf returns the interface that an address is behind, and the router's own address there.
func subnetOf(ifaces []module.RouterInterface, address netip.Addr) (iface string, own netip.Prefix) {
	for _, l := range ifaces {
		if at := slices.IndexFunc(l.Addresses, func(p netip.Prefix) bool { return p.Contains(address) }); at >= 0 {
			return l.Name, l.Addresses[at]
		}
	}
	return "", own
}

func (s server) options(own netip.Prefix) Options {
	o := Options{Subnet: topology.Subnet{Prefix: own.Masked(), Gateway: own.Addr()}, MTU: s.MTU}
	for _, address := range s.DNS {
		o.DNS = append(o.DNS, address.Addr)
	}
	for _, r := range s.Routes {
		if own.Contains(r.Via.Addr) {
			o.Routes = append(o.Routes, topology.Route{To: r.To.Prefix, Via: r.Via.Addr})
		}
	}
	return o
}
