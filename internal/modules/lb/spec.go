package lb

import (
	"cmp"
	"errors"
	"slices"

	"github.com/flowpact/flowpact/module"
)

// Spec lists services. Its method, mode and health hold for those that name none.
type Spec struct {
	Method   module.Method `json:"method" enum:"hash,round-robin"`
	Mode     Mode          `json:"mode" enum:"nat,direct"`
	Health   *Health       `json:"health"`
	Services []Service     `json:"services" required:"true"`
}

// A Mode is the way a packet gets to its backend.
type Mode string

const (
	// NAT translates the destination, and the source of replies back.
	NAT Mode = "nat"
	// Direct changes only the next hop: the backends hold the VIP themselves.
	Direct Mode = "direct"
)

// A Service spreads the connections to a virtual address over backends.
type Service struct {
	ID       string          `json:"id"`
	VIP      module.Addr     `json:"vip" required:"true"`
	Protocol module.Protocol `json:"protocol"`
	// Port is zero for a service that takes every port.
	Port     module.Port   `json:"port"`
	Method   module.Method `json:"method" enum:"hash,round-robin"`
	Mode     Mode          `json:"mode" enum:"nat,direct"`
	Health   *Health       `json:"health"`
	Backends []Backend     `json:"backends" required:"true"`
}

// A Backend is a server. Its address alone may stand for it.
type Backend struct {
	Address module.Endpoint `json:"address" required:"true"`
	// Weight is 1 if absent. At 0 the backend gets no new connection.
	Weight *int `json:"weight" minimum:"0" maximum:"256"`
	// MAC, in direct mode, reaches the backend without a router.
	MAC *module.MAC `json:"mac"`
}

// UnmarshalText reads a backend that is only an address.
func (b *Backend) UnmarshalText(text []byte) error { return b.Address.UnmarshalText(text) }

func (b Backend) weight() int {
	if b.Weight == nil {
		return 1
	}
	return *b.Weight
}

func (s *Service) setDefaults(spec *Spec) {
	s.Protocol = cmp.Or(s.Protocol, module.TCP)
	s.Method = cmp.Or(s.Method, spec.Method, module.Hash)
	s.Mode = cmp.Or(s.Mode, spec.Mode, NAT)
	s.Health = cmp.Or(s.Health, spec.Health)
	s.ID = cmp.Or(s.ID, s.address())
}

// address tells the service from all others, as in tcp:10.0.9.9:80.
func (s *Service) address() string {
	return s.Protocol.String() + ":" + module.Endpoint{Addr: s.VIP.Addr, Port: s.Port}.String()
}

// active returns the backends that take new connections.
func (s *Service) active() []Backend {
	return slices.DeleteFunc(slices.Clone(s.Backends), func(b Backend) bool { return b.weight() == 0 })
}

// byMAC reports whether packets are sent straight to the backends' MACs.
func (s *Service) byMAC() bool {
	return s.Mode == Direct && slices.ContainsFunc(s.Backends, func(b Backend) bool { return b.MAC != nil })
}

func (s *Service) validate(at module.Path) error {
	var errs []error
	if s.VIP.IsUnspecified() || s.VIP.IsMulticast() {
		errs = append(errs, at.Key("vip").Errorf("%v is not the address of a host", s.VIP))
	}
	if !s.Protocol.HasPorts() {
		errs = append(errs, at.Key("protocol").Errorf("expected tcp, udp or sctp, found %v", s.Protocol))
	}
	if len(s.Backends) == 0 {
		errs = append(errs, at.Key("backends").Errorf("the list is empty"))
	}
	byMAC := s.byMAC()
	listed := map[module.Endpoint]bool{}
	for i, b := range s.Backends {
		at := at.Key("backends").Index(i)
		address := module.Endpoint{Addr: b.Address.Addr, Port: cmp.Or(b.Address.Port, s.Port)}
		switch family := module.FamilyOf(address.Addr); {
		case family != module.FamilyOf(s.VIP.Addr):
			errs = append(errs, at.Errorf("%v is an %v address and the VIP is not", address.Addr, family))
		case address.Addr.IsUnspecified() || address.Addr.IsMulticast():
			errs = append(errs, at.Errorf("%v is not the address of a host", address.Addr))
		case listed[address]:
			errs = append(errs, at.Errorf(`%v is listed twice; "weight" gives it a larger share`, address))
		case s.Mode == Direct && address.Port != s.Port:
			errs = append(errs, at.Errorf("direct mode cannot change the port to %d; leave it out, or use mode nat", address.Port))
		case byMAC && b.MAC == nil:
			errs = append(errs, at.Errorf(`give "mac" for every backend of the service, or for none`))
		case b.MAC != nil && !b.MAC.IsHost():
			errs = append(errs, at.Key("mac").Errorf("%v is not the address of a host", b.MAC))
		}
		listed[address] = true
	}
	if s.Health != nil {
		errs = append(errs, s.Health.validateFor(s, at))
	}
	return errors.Join(errs...)
}
