package resource

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/fault"
)

// A Protocol is the name or the number of an IP protocol, as it was given. Empty is any.
type Protocol string

const (
	protoICMP    = 1
	protoTCP     = 6
	protoUDP     = 17
	protoDCCP    = 33
	protoICMPv6  = 58
	protoSCTP    = 132
	protoUDPLite = 136
)

var protocolNumbers = map[Protocol]uint8{
	"ah": 51, "dccp": protoDCCP, "egp": 8, "esp": 50, "gre": 47, "hopopt": 0, "icmp": protoICMP, "icmpv6": protoICMPv6,
	"igmp": 2, "ip": 0, "ipip": 4, "ipv6-encap": 41, "ipv6-frag": 44, "ipv6-icmp": protoICMPv6, "ipv6-nonxt": 59,
	"ipv6-opts": 60, "ipv6-route": 43, "ospf": 89, "pgm": 113, "rsvp": 46, "sctp": protoSCTP, "tcp": protoTCP,
	"udp": protoUDP, "udplite": protoUDPLite, "vrrp": 112,
}

// Number returns its number, unless it is any.
func (p Protocol) Number() (uint8, bool) {
	if number, err := strconv.ParseUint(string(p), 10, 8); err == nil {
		return uint8(number), true
	}
	number, known := protocolNumbers[p]
	return number, known
}

func (p Protocol) among(numbers ...uint8) bool {
	number, ok := p.Number()
	return ok && slices.Contains(numbers, number)
}

func (p Protocol) isICMP() bool { return p.among(protoICMP, protoICMPv6) }
func (p Protocol) hasPorts() bool {
	return p.among(protoTCP, protoUDP, protoUDPLite, protoSCTP, protoDCCP)
}

// needsIPv6 holds for the protocols whose names start with "ipv6-".
func (p Protocol) needsIPv6() bool { return p.among(41, 43, 44, protoICMPv6, 59, 60) }

// UnmarshalJSON reads a number, or a name in any case.
func (p *Protocol) UnmarshalJSON(raw []byte) error {
	*p = Protocol(strings.ToLower(attr.Text(raw)))
	number, known := p.Number()
	_, named := protocolNumbers[*p]
	switch {
	case *p == "any":
		*p = ""
	case !known:
		return fault.Bad("SecurityGroupRuleInvalidProtocol", "%.60s is neither the name of a protocol nor a number from 0 to 255.", raw)
	case !named:
		*p = Protocol(strconv.Itoa(int(number)))
	}
	return nil
}

// An EtherType is the family of a rule.
type EtherType string

// The families.
const (
	IPv4 EtherType = "IPv4"
	IPv6 EtherType = "IPv6"
)

// Holds reports whether an address is of the family.
func (e EtherType) Holds(addr netip.Addr) bool { return addr.Is4() == (e == IPv4) }

// UnmarshalJSON reads either family, in any case.
func (e *EtherType) UnmarshalJSON(raw []byte) error {
	for _, *e = range []EtherType{IPv4, IPv6} {
		if strings.EqualFold(attr.Text(raw), string(*e)) {
			return nil
		}
	}
	return fault.Bad("SecurityGroupRuleInvalidEtherType", "The ethertype %.60s is neither IPv4 nor IPv6.", raw)
}

// A Bound is an end of a rule's ports, or its ICMP type or code.
type Bound int

// UnmarshalJSON reads a number from 0 to 65535.
func (b *Bound) UnmarshalJSON(raw []byte) error {
	number, err := strconv.ParseUint(attr.Text(raw), 10, 16)
	if err != nil {
		return fault.Bad("SecurityGroupInvalidPortValue", "Invalid value for port %.60s: a port is from 1 to 65535.", raw)
	}
	*b = Bound(number)
	return nil
}

// A RemotePrefix is a CIDR that keeps its host bits.
type RemotePrefix struct{ netip.Prefix }

// UnmarshalJSON reads a CIDR or an address.
func (p *RemotePrefix) UnmarshalJSON(raw []byte) error {
	var source Source
	if err := source.UnmarshalText([]byte(attr.Text(raw))); err != nil {
		return fault.Bad("InvalidCIDR", "%v.", err)
	}
	p.Prefix = source.Prefix
	return nil
}
