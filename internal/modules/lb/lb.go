// Package lb spreads the connections to a virtual address over backends.
//
// It only chooses: a router or a switch later in the chain delivers the packet.
// The choice is kept with the connection, for as long as its backend is listed.
package lb

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
)

// Module returns the module "lb".
func Module() module.Module { return module.New("lb", build) }

func build(spec Spec) (*module.Transaction, error) {
	t := &module.Transaction{}
	errs := []error{spec.Health.validate("health")}
	var checked []*Service
	var icmp errorRules
	served := map[string]module.Path{}
	for i := range spec.Services {
		service, at := &spec.Services[i], module.Path("services").Index(i)
		errs = append(errs, service.Health.validate(at.Key("health")))
		service.setDefaults(&spec)
		if first, taken := served[service.address()]; taken {
			errs = append(errs, at.Errorf("%s has %s already", first, service.address()))
		} else if err := service.validate(at); err != nil {
			errs = append(errs, err)
		} else {
			served[service.address()] = at
			t.Rules = append(t.Rules, service.rules(at)...)
			icmp.add(service, at)
			if service.Health != nil {
				checked = append(checked, service)
			}
		}
	}
	t.Rules = append(t.Rules, icmp.rules()...)
	if checked != nil {
		addProbes(t, checked)
		t.ReactKey = fingerprint(checked)
		t.React = func(sw module.Switch) module.Reactor { return newProber(sw, checked) }
	}
	return t, errors.Join(errs...)
}

// A service on one port comes before one that takes every port of its VIP.
const (
	priorityOnePort   = 0
	priorityEveryPort = -2
)

const tcpSYN module.Field[uint32] = "tcp.flags[1]"

func (s *Service) rules(at module.Path) []module.Rule {
	rule := module.Rule{ID: s.ID, Unnamed: s.ID == s.address(), Origin: at, Priority: priorityEveryPort, Learns: s.Health != nil}
	service := s.Protocol.Match()
	if s.Port != 0 {
		rule.Priority, service = priorityOnePort, s.Protocol.DstPort().Is(uint32(s.Port))
	}
	rule.Match = module.And(module.FamilyOf(s.VIP.Addr).Dst().Is(s.VIP.Addr), service)

	rule.Actions = s.choose(s.Backends)
	if len(s.active()) > 0 {
		return []module.Rule{rule}
	}
	// Every backend is draining: open connections still need the rule that
	// recalls their choice, and new ones must not reach it.
	opening := module.CTNew
	if s.Mode == Direct && s.Protocol == module.TCP {
		opening = module.And(opening, tcpSYN.Is(1)) // The kernel calls every packet new until the connection has had a reply.
	}
	return []module.Rule{{
		ID: s.ID + ":drained", Origin: at, Priority: rule.Priority + 1, Quiet: true,
		Match: module.And(rule.Match, opening), Actions: module.Drop,
	}, rule}
}

func (s *Service) choose(backends []Backend) module.Actions {
	switch {
	case s.Mode == NAT:
		return module.Balance(s.Method, choices(backends, func(b Backend) module.Endpoint { return b.Address })...)
	case s.byMAC():
		return module.EthDst.Select(s.Method, choices(backends, func(b Backend) module.MAC { return *b.MAC })...)
	}
	hops := choices(backends, func(b Backend) netip.Addr { return b.Address.Addr })
	return module.Do(module.UseNextHop.Set(1), module.FamilyOf(s.VIP.Addr).NextHop().Select(s.Method, hops...))
}

// option writes a backend as [Service.choose] does.
func (s *Service) option(b Backend) string {
	switch {
	case s.Mode == NAT:
		return b.Address.String()
	case s.byMAC():
		return b.MAC.String()
	}
	return b.Address.Addr.String()
}

func choices[V any](backends []Backend, value func(Backend) V) []module.Choice[V] {
	list := make([]module.Choice[V], len(backends))
	for i, b := range backends {
		list[i] = module.Choice[V]{Value: value(b), Weight: b.weight()}
	}
	if !slices.ContainsFunc(backends, func(b Backend) bool { return b.weight() > 0 }) {
		list[0].Weight = 1 // A choice must offer something, though no new connection gets to it.
	}
	return list
}
