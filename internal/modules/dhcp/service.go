package dhcp

import (
	"errors"
	"net/netip"
	"slices"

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
	Hosts  []Host        `json:"hosts" required:"true"`
	DNS    []module.Addr `json:"dns"`
	Routes []Route       `json:"routes"`
	MTU    int           `json:"mtu" minimum:"68" maximum:"65535"`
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
		case address == own.Addr() || own.Bits() < 31 && (address == options.Prefix.Addr() || address == netipx.PrefixLastIP(own)):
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
	return errors.Join(errs...)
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
