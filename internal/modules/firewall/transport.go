package firewall

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/flowpact/flowpact/module"
)

// A Service is the name of some protocols and ports.
type Service string

type service struct {
	protocols []module.Protocol
	ports     []module.PortRange
}

var tcp, udp, tcpAndUDP = []module.Protocol{module.TCP}, []module.Protocol{module.UDP}, []module.Protocol{module.TCP, module.UDP}

func on(protocols []module.Protocol, ports ...module.Port) service {
	s := service{protocols: protocols}
	for _, port := range ports {
		s.ports = append(s.ports, module.PortRange{First: port, Last: port})
	}
	return s
}

// services are fixed, so that a document means the same on every host. The ports are IANA's.
var services = map[Service]service{
	"bgp": on(tcp, 179), "dhcp": on(udp, 67, 68), "dhcpv6": on(udp, 546, 547), "dns": on(tcpAndUDP, 53), "http": on(tcp, 80), "https": on(tcpAndUDP, 443),
	"imap": on(tcp, 143), "imaps": on(tcp, 993), "ldap": on(tcp, 389), "ldaps": on(tcp, 636), "mysql": on(tcp, 3306), "nfs": on(tcpAndUDP, 2049),
	"ntp": on(udp, 123), "postgresql": on(tcp, 5432), "rdp": on(tcpAndUDP, 3389), "smb": on(tcp, 445), "smtp": on(tcp, 25), "snmp": on(udp, 161),
	"ssh": on(tcp, 22), "submission": on(tcp, 587), "syslog": on(udp, 514), "telnet": on(tcp, 23),
}

// UnmarshalText reads the name of a service.
func (s *Service) UnmarshalText(text []byte) error {
	*s = Service(strings.ToLower(string(text)))
	return known(services, *s, "service")
}

func (s Service) String() string { return string(s) }

func known[Name ~string, V any](table map[Name]V, name Name, what string) error {
	if _, found := table[name]; !found {
		return fmt.Errorf("%q is no %s; the names are %s", name, what, words("", slices.Sorted(maps.Keys(table)), func(n Name) string { return string(n) }))
	}
	return nil
}

// An ICMPType is a name, which holds for both families, or a number of the rule's protocol.
type ICMPType string

// icmpTypes has the numbers in IPv4 and in IPv6.
var icmpTypes = map[ICMPType][2]uint32{
	"echo-request": {8, 128}, "echo-reply": {0, 129}, "unreachable": {3, 1}, "time-exceeded": {11, 3}, "parameter-problem": {12, 4}, "redirect": {5, 137},
}

// UnmarshalText reads a name or a number.
func (t *ICMPType) UnmarshalText(text []byte) error {
	*t = ICMPType(strings.ToLower(string(text)))
	if _, isNumber := t.number(); isNumber {
		return nil
	}
	return known(icmpTypes, *t, "ICMP type or number up to 255")
}

func (t ICMPType) String() string { return string(t) }

func (t ICMPType) number() (uint32, bool) {
	n, err := strconv.ParseUint(string(t), 10, 8)
	return uint32(n), err == nil
}

// match takes a number for IPv4's type, unless the protocol is ICMPv6.
func (t ICMPType) match(protocol module.Protocol) module.Match {
	numbers, named := icmpTypes[t]
	if n, isNumber := t.number(); isNumber {
		numbers = [2]uint32{n, n}
	}
	v4, v6 := module.ICMP4Type.Is(numbers[0]), module.ICMP6Type.Is(numbers[1])
	switch {
	case protocol == module.ICMP6:
		return v6
	case named:
		return module.Or(v4, v6)
	}
	return v4
}

func (r *Rule) validateTransport(at module.Path) error {
	portless := func(p module.Protocol) bool { return !p.HasPorts() }
	switch {
	case r.Service != nil && (r.Protocol != nil || r.Ports != nil || r.NotPorts != nil):
		return at.Key("service").Errorf(`a service stands for "protocol" and "ports"; give one or the other`)
	case r.Service == nil && r.hasPorts() && (r.Protocol == nil || slices.ContainsFunc(r.Protocol, portless)):
		return at.Key("protocol").Errorf("a rule with ports needs the protocol tcp, udp or sctp")
	case r.Ports != nil && r.NotPorts != nil:
		return at.Key("not_ports").Errorf(`give "ports" or "not_ports", and not both`)
	case len(r.NotPorts) > 0 && len(otherPorts(r.NotPorts)) == 0:
		return at.Key("not_ports").Errorf("no port is left")
	case r.ICMPType != nil && (len(r.Protocol) != 1 || r.Protocol[0] != module.ICMP && r.Protocol[0] != module.ICMP6):
		return at.Key("icmp_type").Errorf("a rule with a type needs the protocol icmp or icmp6")
	}
	return nil
}

// protocols returns those that the rule names, itself or by its services.
func (r *Rule) protocols() []module.Protocol {
	protocols := slices.Clone(r.Protocol)
	for _, name := range r.Service {
		protocols = append(protocols, services[name].protocols...)
	}
	return protocols
}

// transport matches the rule's protocols, with their ports or types.
func (r *Rule) transport() module.Match {
	var matches []module.Match
	for _, name := range r.Service {
		matches = append(matches, module.Transport(services[name].protocols, r.SourcePorts, services[name].ports))
	}
	for _, t := range r.ICMPType {
		matches = append(matches, module.And(t.match(r.Protocol[0]), module.Not(module.LaterFragment))) // That shows type 0.
	}
	switch {
	case matches != nil:
		return module.Or(matches...)
	case r.NotPorts != nil:
		return module.And(module.Transport(r.Protocol, r.SourcePorts, otherPorts(r.NotPorts)), module.Not(module.LaterFragment))
	}
	return module.Transport(r.Protocol, r.SourcePorts, r.Ports)
}

// otherPorts returns the ports that are in none of some ranges.
func otherPorts(ranges []module.PortRange) (others []module.PortRange) {
	next := 0
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b module.PortRange) int { return cmp.Compare(a.First, b.First) }) {
		if int(r.First) > next {
			others = append(others, module.PortRange{First: module.Port(next), Last: r.First - 1})
		}
		next = max(next, int(r.Last)+1)
	}
	if next <= math.MaxUint16 {
		others = append(others, module.PortRange{First: module.Port(next), Last: math.MaxUint16})
	}
	return others
}
