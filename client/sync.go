package client

import (
	"net/netip"
	"slices"
	"strings"
)

// A SyncRequest asks for the security rules of some devices.
type SyncRequest struct {
	Devices []string `json:"devices" maxItems:"100000" doc:"Ids of ports, or names of their interfaces. Unknown ones are left out."`
}

// A CompactSync is what an agent needs to filter some devices, with each rule
// and each member once. All maps go by id.
type CompactSync struct {
	// Revision is where a watch takes over.
	Revision       uint64                   `json:"revision"`
	Devices        map[string]Device        `json:"devices"`
	SecurityGroups map[string]SecurityGroup `json:"security_groups"`
	// MemberIPs has every security group and address group that a rule names.
	MemberIPs map[string]MemberIPs `json:"security_group_member_ips"`
}

// A Device is a Neutron port.
type Device struct {
	MAC            string        `json:"mac_address"`
	FixedIPs       []string      `json:"fixed_ips" nullable:"false"`
	AddressPairs   []AddressPair `json:"allowed_address_pairs,omitempty"`
	PortSecurity   bool          `json:"port_security_enabled"`
	SecurityGroups []string      `json:"security_groups" nullable:"false"`
}

// An AddressPair is a further source that a device may send from.
type AddressPair struct {
	Address string `json:"ip_address"`
	MAC     string `json:"mac_address"`
}

// A SecurityGroup is the rules of a group, oldest first.
type SecurityGroup struct {
	Rules []SecurityRule `json:"rules" nullable:"false"`
}

// MemberIPs are addresses and CIDRs.
type MemberIPs struct {
	IPv4 []string `json:"ipv4" nullable:"false"`
	IPv6 []string `json:"ipv6" nullable:"false"`
}

// A SecurityRule allows some traffic. What is absent is any.
type SecurityRule struct {
	Direction string `json:"direction" enum:"ingress,egress"`
	EtherType string `json:"ethertype" enum:"IPv4,IPv6"`
	Protocol  string `json:"protocol,omitempty"`
	// For ICMP, PortMin is the type and PortMax the code.
	PortMin       *int `json:"port_range_min,omitempty"`
	PortMax       *int `json:"port_range_max,omitempty"`
	SourcePortMin int  `json:"source_port_range_min,omitempty"`
	SourcePortMax int  `json:"source_port_range_max,omitempty"`

	SourcePrefix       string `json:"source_ip_prefix,omitempty"`
	DestPrefix         string `json:"dest_ip_prefix,omitempty"`
	RemoteGroup        string `json:"remote_group_id,omitempty"`
	RemoteAddressGroup string `json:"remote_address_group_id,omitempty"`

	// Stateful is set in a compact rule, and SecurityGroup in an expanded one.
	Stateful      *bool  `json:"stateful,omitempty"`
	SecurityGroup string `json:"security_group_id,omitempty"`
}

func (r SecurityRule) remote() string { return r.RemoteGroup + r.RemoteAddressGroup }

// An ExpandedDevice is a device with a rule for each address that it may talk to.
// The server's has the other attributes of the port as well.
type ExpandedDevice struct {
	Device
	ID                  string         `json:"device"`
	SourceGroups        []string       `json:"security_group_source_groups" nullable:"false"`
	RemoteAddressGroups []string       `json:"security_group_remote_address_groups" nullable:"false"`
	Rules               []SecurityRule `json:"security_group_rules" nullable:"false"`
}

// Expand returns a device as [Client.ExpandedSync] would. It may be large: rules times members.
func (s *CompactSync) Expand(id string) (device ExpandedDevice, found bool) {
	device = ExpandedDevice{ID: id, SourceGroups: []string{}, RemoteAddressGroups: []string{}, Rules: []SecurityRule{}}
	if device.Device, found = s.Devices[id]; !found {
		return ExpandedDevice{}, false
	}
	for _, group := range device.SecurityGroups {
		for _, rule := range s.SecurityGroups[group].Rules {
			rule.Stateful, rule.SecurityGroup = nil, group
			device.SourceGroups = appendNew(device.SourceGroups, rule.RemoteGroup)
			device.RemoteAddressGroups = appendNew(device.RemoteAddressGroups, rule.RemoteAddressGroup)
			if rule.remote() == "" {
				device.Rules = append(device.Rules, rule)
			} else {
				device.addCopies(rule, s.MemberIPs[rule.remote()])
			}
		}
	}
	device.Rules = append(device.Rules, device.BuiltInRules()...)
	return device, true
}

func appendNew(ids []string, id string) []string {
	if id == "" || slices.Contains(ids, id) {
		return ids
	}
	return append(ids, id)
}

func (d *ExpandedDevice) addCopies(rule SecurityRule, members MemberIPs) {
	addresses, prefix := members.IPv4, &rule.SourcePrefix
	if rule.EtherType == "IPv6" {
		addresses = members.IPv6
	}
	if rule.Direction == "egress" {
		prefix = &rule.DestPrefix
	}
	for _, address := range addresses {
		if !slices.Contains(d.FixedIPs, address) {
			*prefix = asCIDR(address)
			d.Rules = append(d.Rules, rule)
		}
	}
}

func isIPv6(address string) bool { return strings.Contains(address, ":") }

func asCIDR(address string) string {
	if addr, err := netip.ParseAddr(address); err == nil {
		return netip.PrefixFrom(addr, addr.BitLen()).String()
	}
	return address
}

// BuiltInRules returns what a device needs to get its addresses, whatever its
// groups say: the replies of DHCP servers, and router advertisements.
func (d Device) BuiltInRules() (rules []SecurityRule) {
	dhcp := func(family string, server, client int, addresses []string, everyone string) {
		if len(addresses) == 0 {
			return
		}
		for _, address := range append(addresses, everyone) {
			rules = append(rules, SecurityRule{
				Direction: "ingress", EtherType: family, Protocol: "udp", DestPrefix: asCIDR(address),
				SourcePortMin: server, SourcePortMax: server, PortMin: new(client), PortMax: new(client),
			})
		}
	}
	v4 := slices.DeleteFunc(slices.Clone(d.FixedIPs), isIPv6)
	v6 := slices.DeleteFunc(slices.Clone(d.FixedIPs), func(address string) bool { return !isIPv6(address) })
	dhcp("IPv4", 67, 68, v4, "255.255.255.255/32")
	dhcp("IPv6", 547, 546, v6, "fe80::/64")
	if len(v6) > 0 {
		// Neutron has the ICMP type of this one rule as a source port.
		const routerAdvertisement = 134
		rules = append(rules, SecurityRule{Direction: "ingress", EtherType: "IPv6", Protocol: "ipv6-icmp", SourcePortMin: routerAdvertisement})
	}
	return rules
}
