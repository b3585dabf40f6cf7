// Package portforward sends ports, and ranges of them, to other addresses.
//
// It only translates: a router or a switch later in the chain delivers the packet.
package portforward

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// Module returns the module "portforward".
func Module() module.Module { return module.New("portforward", build) }

// Spec lists forwardings. Its address holds for those that name none.
type Spec struct {
	Address     *module.Addr `json:"address"`
	Forwardings []Forwarding `json:"forwardings" required:"true"`
}

// A Forwarding sends some ports of an address to another address.
type Forwarding struct {
	ID       string           `json:"id"`
	Address  *module.Addr     `json:"address"`
	Protocol module.Protocol  `json:"protocol"`
	Ports    module.PortRange `json:"ports" required:"true"`
	To       module.Addr      `json:"to" required:"true"`
	// ToPorts is as long as Ports, or one port. It is Ports if absent.
	ToPorts *module.PortRange `json:"to_ports"`
}

// A listed forwarding is a valid one, with its defaults and its place.
type listed struct {
	topology.Forwarding
	address netip.Addr
	index   int
}

func (l listed) at() module.Path { return module.Path("forwardings").Index(l.index) }

func build(spec Spec) (*module.Transaction, error) {
	t := &module.Transaction{}
	var all []listed
	var errs []error
	for i, f := range spec.Forwardings {
		l, err := f.read(i, cmp.Or(f.Address, spec.Address))
		if err != nil {
			errs = append(errs, err)
			continue
		}
		rule := Rule(module.Always, l.address, l.Forwarding)
		rule.Origin = l.at()
		all, t.Rules = append(all, l), append(t.Rules, rule)
	}
	return t, errors.Join(append(errs, overlaps(all)...)...)
}

func (f Forwarding) read(index int, address *module.Addr) (listed, error) {
	protocol := cmp.Or(f.Protocol, module.TCP)
	l := listed{index: index, Forwarding: topology.Forwarding{
		Protocol: protocol.String(), External: f.Ports, Internal: *cmp.Or(f.ToPorts, &f.Ports), To: f.To.Addr,
	}}
	switch at := l.at(); {
	case address == nil:
		return l, at.Errorf(`give the "address" that clients connect to, here or beside "forwardings"`)
	case !isHost(address.Addr):
		return l, at.Errorf("%v is not the address of a host", address)
	case !isHost(l.To):
		return l, at.Key("to").Errorf("%v is not the address of a host", l.To)
	case address.Is4() != l.To.Is4():
		return l, at.Key("to").Errorf("%v is an %v address and %v is not", l.To, module.FamilyOf(l.To), address)
	case !protocol.HasPorts():
		return l, at.Key("protocol").Errorf("%v cannot be forwarded by port: use tcp, udp or sctp", protocol)
	case length(l.Internal) != 1 && length(l.Internal) != length(l.External):
		return l, at.Key("to_ports").Errorf("%v cannot go to %v: give one port, or a range of the same length", l.External, l.Internal)
	}
	l.address = address.Addr
	l.ID = cmp.Or(f.ID, fmt.Sprintf("%v:%v", protocol, module.Endpoint{Addr: l.address, Port: l.External.First}))
	return l, nil
}

func length(r module.PortRange) int { return int(r.Last-r.First) + 1 }

func isHost(address netip.Addr) bool { return !address.IsUnspecified() && !address.IsMulticast() }

// overlaps blames the later listed of two forwardings that take the same port.
func overlaps(all []listed) []error {
	service := func(a, b listed) int {
		return cmp.Or(a.address.Compare(b.address), cmp.Compare(a.Protocol, b.Protocol))
	}
	slices.SortStableFunc(all, func(a, b listed) int { return cmp.Or(service(a, b), cmp.Compare(a.External.First, b.External.First)) })
	var errs []error
	var furthest listed
	for _, l := range all {
		same := service(furthest, l) == 0
		if same && l.External.First <= furthest.External.Last {
			earlier, later := furthest, l
			if later.index < earlier.index {
				earlier, later = later, earlier
			}
			errs = append(errs, later.at().Key("ports").Errorf("%s has %s port %d of %v already", earlier.at(), l.Protocol, l.External.First, l.address))
		}
		if !same || l.External.Last > furthest.External.Last {
			furthest = l
		}
	}
	return errs
}
