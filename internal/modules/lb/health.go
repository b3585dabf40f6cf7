package lb

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/frames"
)

// Health has the switch open a TCP connection to each backend now and then.
type Health struct {
	// Source holds the addresses that probes come from, one for each family.
	// They are free ones on the link of Ports.
	Source []module.Addr `json:"source" required:"true"`
	// Ports are those behind which the backends are.
	Ports []module.PortName `json:"ports" required:"true"`
	// Via holds the gateways, one for each family, if the backends are not on that link.
	Via []module.Addr `json:"via"`
	// Port is the one that is probed, in place of the one that the backend serves.
	Port module.Port `json:"port"`
	// Interval is the time between probes, and the time that one has to be answered.
	Interval module.Timeout `json:"interval"`
	// Fall and Rise are how many probes in a row make a backend dead, and alive again.
	Fall int `json:"fall" minimum:"1" maximum:"100"`
	Rise int `json:"rise" minimum:"1" maximum:"100"`
}

const (
	defaultInterval = 2 * time.Second
	defaultFall     = 3
	defaultRise     = 2
)

func (h *Health) interval() time.Duration { return cmp.Or(time.Duration(h.Interval), defaultInterval) }

// ofFamily returns the first address that has the family of other, or the zero address.
func ofFamily(addresses []module.Addr, other netip.Addr) netip.Addr {
	if i := slices.IndexFunc(addresses, func(a module.Addr) bool { return a.Is4() == other.Is4() }); i >= 0 {
		return addresses[i].Addr
	}
	return netip.Addr{}
}

func (h *Health) validate(at module.Path) error {
	if h == nil {
		return nil
	}
	var errs []error
	check := func(key string, addresses []module.Addr) {
		for i, a := range addresses {
			if at := at.Key(key).Index(i); a.IsUnspecified() || a.IsMulticast() {
				errs = append(errs, at.Errorf("%v is not the address of a host", a))
			} else if ofFamily(addresses[:i], a.Addr).IsValid() {
				errs = append(errs, at.Errorf("give at most one %v address", module.FamilyOf(a.Addr)))
			}
		}
	}
	check("source", h.Source)
	check("via", h.Via)
	if len(h.Ports) == 0 {
		errs = append(errs, at.Key("ports").Errorf("the list is empty"))
	}
	return errors.Join(errs...)
}

// validateFor checks that the backends of a service can be probed.
func (h *Health) validateFor(s *Service, at module.Path) error {
	source := ofFamily(h.Source, s.VIP.Addr)
	if !source.IsValid() {
		return at.Errorf(`its health check has no %v address in "source"`, module.FamilyOf(s.VIP.Addr))
	}
	for i, b := range s.Backends {
		switch at := at.Key("backends").Index(i); {
		case h.Port == 0 && (s.Protocol != module.TCP || cmp.Or(b.Address.Port, s.Port) == 0):
			return at.Errorf(`it has no TCP port to probe; give "port" in "health"`)
		case source == b.Address.Addr || source == s.VIP.Addr:
			return at.Errorf(`probes need an address of their own, and %v is taken; change "source" in "health"`, source)
		}
	}
	return nil
}

// A target is all that makes one probe differ from another.
type target struct {
	source, hop netip.Addr
	backend     netip.AddrPort
}

func (s *Service) target(b Backend) target {
	h, address := s.Health, b.Address.Addr
	return target{
		source: ofFamily(h.Source, address), hop: cmp.Or(ofFamily(h.Via, address), address),
		backend: netip.AddrPortFrom(address, uint16(cmp.Or(h.Port, b.Address.Port, s.Port))),
	}
}

// fingerprint differs between two lists of services if they need different probers.
func fingerprint(services []*Service) string {
	var text strings.Builder
	for _, s := range services {
		fmt.Fprintf(&text, "%q %q %v", s.ID, s.choose(s.Backends), *s.Health)
		for _, b := range s.active() {
			fmt.Fprint(&text, s.target(b).backend, ";")
		}
	}
	return text.String()
}

// probeHost gives a source of probes its locally administered MAC address.
func probeHost(source netip.Addr) frames.Host {
	sum := sha256.Sum256(append([]byte("lb probe "), source.AsSlice()...))
	return frames.Host{MAC: module.MAC(append([]byte{0x02}, sum[:5]...)), Addr: source}
}

// priorityProbes is above every service.
const priorityProbes = 2

// addProbes gives the reactor the frames for each source, and the ARP and neighbour solicitations for its address, which it owns.
func addProbes(t *module.Transaction, services []*Service) {
	ports, answers := map[netip.Addr][]module.PortName{}, map[netip.Addr]module.Match{}
	for _, s := range services {
		source := ofFamily(s.Health.Source, s.VIP.Addr)
		ports[source] = append(ports[source], s.Health.Ports...)
		backend := s.target(s.Backends[0]).backend
		answers[source] = module.And(module.FamilyOf(source).Src().Is(backend.Addr()), module.TCP.SrcPort().Is(uint32(backend.Port())))
	}
	for _, source := range slices.SortedFunc(maps.Keys(ports), netip.Addr.Compare) {
		family, address := module.FamilyOf(source), module.ARPTargetIP.Is(source)
		if family == module.IPv6 {
			address = module.And(module.NeighborSolicitation, module.NDTarget.Is(source))
		}
		behind := slices.Compact(slices.Sorted(slices.Values(ports[source])))
		t.Pacts.Owns = append(t.Pacts.Owns, module.Ownership{Address: source, MAC: probeHost(source).MAC, Ports: behind, Origin: "services"})
		t.Pacts.Vitals = append(t.Pacts.Vitals, module.Vital{
			ID: "answers:" + source.String(), Name: "the answers to its probes", Origin: "services",
			Match: module.And(module.InPort.Is(behind...), module.EthDst.Is(probeHost(source).MAC), family.Dst().Is(source), answers[source], module.CTReply, module.CTAdmitted),
		})
		t.Rules = append(t.Rules, module.Rule{
			ID: "probes:" + source.String(), Origin: "services", Priority: priorityProbes, Quiet: true, Override: true,
			Match: module.And(
				module.InPort.Is(behind...), module.Not(module.Tagged),
				module.Or(address, module.And(module.EthDst.Is(probeHost(source).MAC), family.Dst().Is(source)))),
			Actions: module.Controller,
		})
	}
}
