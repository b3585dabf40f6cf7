package secgroup

import (
	"fmt"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// A Rule allows the IP packets that meet all of its conditions. One that is left
// out is met by any packet.
type Rule struct {
	Family   string             `json:"family" enum:"ipv4,ipv6"`
	Protocol module.Protocol    `json:"protocol"`
	Ports    []module.PortRange `json:"ports"`
	ICMPType *uint8             `json:"icmp_type" maximum:"255"`
	ICMPCode *uint8             `json:"icmp_code" maximum:"255"`

	Remote             *module.Prefix `json:"remote"`
	RemoteGroup        *string        `json:"remote_group"`
	RemoteAddressGroup *string        `json:"remote_address_group"`

	Log bool `json:"log"`
}

var familyNames = map[module.Family]string{module.IPv4: "ipv4", module.IPv6: "ipv6"}

// families lists those that all of the rule's conditions leave.
func (r *Rule) families() []module.Family {
	var families []module.Family
	for _, f := range []module.Family{module.IPv4, module.IPv6} {
		if (r.Family == "" || r.Family == familyNames[f]) &&
			(r.Remote == nil || module.FamilyOf(r.Remote.Addr()) == f) &&
			(r.Protocol != module.ICMP6 || f == module.IPv6) {
			families = append(families, f)
		}
	}
	return families
}

func (r *Rule) validate(at module.Path, spec *Spec) error {
	remotes := 0
	for _, given := range []bool{r.Remote != nil, r.RemoteGroup != nil, r.RemoteAddressGroup != nil} {
		if given {
			remotes++
		}
	}
	switch {
	case remotes > 1:
		return at.Errorf("give only one of remote, remote_group and remote_address_group")
	case r.RemoteGroup != nil && !has(spec.Groups, *r.RemoteGroup):
		return at.Key("remote_group").Errorf(`there is no group %q under "groups"`, *r.RemoteGroup)
	case r.RemoteAddressGroup != nil && !has(spec.AddressGroups, *r.RemoteAddressGroup):
		return at.Key("remote_address_group").Errorf(`there is no group %q under "address_groups"`, *r.RemoteAddressGroup)
	case r.Ports != nil && len(r.Ports) == 0:
		return at.Key("ports").Errorf("the list is empty; leave the key out to mean any")
	case r.Ports != nil && !r.Protocol.HasPorts():
		return at.Key("ports").Errorf("a rule with ports needs the protocol tcp, udp or sctp")
	case r.ICMPCode != nil && r.ICMPType == nil:
		return at.Key("icmp_code").Errorf("a code needs an icmp_type")
	case r.ICMPType != nil && r.Protocol != module.ICMP && r.Protocol != module.ICMP6:
		return at.Key("icmp_type").Errorf("a rule with a type needs the protocol icmp or icmp6")
	case len(r.families()) == 0:
		return at.Errorf("the rule is partly for IPv4 and partly for IPv6, so no packet fits it")
	case r.ICMPType != nil && len(r.families()) > 1:
		return at.Key("icmp_type").Errorf("IPv4 and IPv6 number their types differently; give a family")
	}
	return nil
}

func has[V any](m map[string]V, name string) bool {
	_, found := m[name]
	return found && name != ""
}

// expand returns a rule for each family and range of ports. An id spells its
// rule out, so it stays as others come and go.
func (r *Rule) expand(id string, egress bool) []topology.SecurityRule {
	common := topology.SecurityRule{Egress: egress, ICMPType: r.ICMPType, ICMPCode: r.ICMPCode}
	var detail string
	if r.ICMPType != nil {
		detail = fmt.Sprint(":type-", *r.ICMPType)
	}
	if r.ICMPCode != nil {
		detail += fmt.Sprint(":code-", *r.ICMPCode)
	}
	switch {
	case r.Remote != nil:
		common.RemotePrefix, detail = r.Remote.Prefix, detail+":"+r.Remote.String()
	case r.RemoteGroup != nil:
		common.RemoteGroup, detail = *r.RemoteGroup, detail+":group-"+*r.RemoteGroup
	case r.RemoteAddressGroup != nil:
		common.RemoteAddressGroup, detail = *r.RemoteAddressGroup, detail+":addresses-"+*r.RemoteAddressGroup
	}

	var rules []topology.SecurityRule
	for _, family := range r.families() {
		rule, id, protocol := common, id+":"+familyNames[family], r.Protocol
		rule.Family = family
		if protocol == module.ICMP && family == module.IPv6 {
			protocol = module.ICMP6
		}
		if protocol != 0 {
			number := uint8(protocol)
			rule.Protocol, id = &number, id+":"+protocol.String()
		}
		if r.Ports == nil {
			rule.ID = id + detail
			rules = append(rules, rule)
		}
		for i, ports := range r.Ports {
			rule.ID, rule.Ports = id+":"+ports.String()+detail, &r.Ports[i]
			rules = append(rules, rule)
		}
	}
	return rules
}
