package resource

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"

	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/internal/neutron/table"
)

// The directions of a rule, as seen from its ports.
const (
	Ingress = "ingress"
	Egress  = "egress"
)

// A Rule allows some traffic to or from the ports of a security group.
type Rule struct {
	Standard
	GroupID   ID        `json:"security_group_id" api:"post required anyid"`
	Direction string    `json:"direction" api:"post required enum=ingress|egress"`
	EtherType EtherType `json:"ethertype" api:"post"`
	Protocol  Protocol  `json:"protocol" api:"post null"`
	// For ICMP, Min is the type and Max the code.
	Min                *Bound       `json:"port_range_min" api:"post null"`
	Max                *Bound       `json:"port_range_max" api:"post null"`
	RemotePrefix       RemotePrefix `json:"remote_ip_prefix" api:"post null"`
	NormalizedCIDR     netip.Prefix `json:"normalized_cidr" api:"null"`
	RemoteGroup        ID           `json:"remote_group_id" api:"post null anyid"`
	RemoteAddressGroup ID           `json:"remote_address_group_id" api:"post null anyid"`
}

// Remote returns the security group or address group that it names, if any.
func (r *Rule) Remote() ID { return cmp.Or(r.RemoteGroup, r.RemoteAddressGroup) }

func (r *Rule) defaults() { r.EtherType = IPv4 }

func (r *Rule) keys() []table.Key {
	return []table.Key{key(byGroup, r.GroupID), key(byRemote, r.Remote()), key(byMeaning, r.meaning())}
}

// meaning is equal for rules that are duplicates.
func (r *Rule) meaning() string {
	number, limited := r.Protocol.Number()
	prefix := r.NormalizedCIDR
	if prefix.Bits() == 0 {
		prefix = netip.Prefix{}
	}
	absent := new(Bound(-1))
	return fmt.Sprintln(r.GroupID, r.Direction, r.EtherType, limited, number, *cmp.Or(r.Min, absent), *cmp.Or(r.Max, absent), prefix, r.Remote())
}

func (r *Rule) admit(tx *Tx, old *Rule, _ attr.Object) error {
	if old != nil {
		return fault.Malformed("A security group rule cannot be updated: delete it and make another.")
	}
	if tx.ruleGroup = cmp.Or(tx.ruleGroup, r.GroupID); tx.ruleGroup != r.GroupID {
		return fault.Bad("SecurityGroupNotSingleGroupRules", "The rules of one request must be for one security group.")
	}
	for _, settle := range []func() error{r.settleProtocol, r.settleBounds, r.settlePrefix} {
		if err := settle(); err != nil {
			return err
		}
	}
	switch {
	case tx.Groups.Lookup(r.GroupID) == nil:
		return tx.Groups.Missing(r.GroupID)
	case r.RemoteGroup != "" && tx.Groups.Lookup(r.RemoteGroup) == nil:
		return tx.Groups.Missing(r.RemoteGroup)
	case r.RemoteAddressGroup != "" && tx.AddressGroups.Lookup(r.RemoteAddressGroup) == nil:
		return tx.AddressGroups.Missing(r.RemoteAddressGroup)
	}
	if same := tx.Rules.rows.First(byMeaning, r.meaning()); same != nil {
		if _, isNew := tx.Rules.before[same.ID]; isNew {
			return fault.Conflict("DuplicateSecurityGroupRuleInPost", "The request has the same rule twice.")
		}
		// Clients take the last word for the id.
		return fault.Conflict("SecurityGroupRuleExists", "The security group already has this rule. Rule id is %s.", same.ID)
	}
	tx.Groups.touch(tx, r.GroupID)
	return nil
}

func (r *Rule) settleProtocol() error {
	switch {
	case r.EtherType == IPv4 && r.Protocol.needsIPv6():
		return fault.Bad("SecurityGroupEthertypeConflictWithProtocol", "The protocol %s needs the ethertype IPv6.", r.Protocol)
	case r.EtherType == IPv4:
	case r.Protocol == "icmp" || r.Protocol == "icmpv6":
		r.Protocol = "ipv6-icmp"
	case r.Protocol == "1":
		r.Protocol = "58"
	}
	return nil
}

// settleBounds checks the ports, or the ICMP type and code. Its messages contain Neutron's words, which clients look for.
func (r *Rule) settleBounds() error {
	is := func(bound *Bound, test func(Bound) bool) bool { return bound != nil && test(*bound) }
	overByte := func(b Bound) bool { return b > math.MaxUint8 }
	zero := func(b Bound) bool { return b == 0 }
	switch {
	case r.Min == nil && r.Max == nil:
	case r.Protocol == "":
		return fault.Bad("SecurityGroupProtocolRequiredWithPorts", "A rule with ports needs a protocol.")
	case r.Protocol.isICMP() && is(r.Min, overByte):
		return fault.Bad("SecurityGroupInvalidIcmpValue", "Invalid value for ICMP type (port_range_min): %d is not from 0 to 255.", *r.Min)
	case r.Protocol.isICMP() && is(r.Max, overByte):
		return fault.Bad("SecurityGroupInvalidIcmpValue", "Invalid value for ICMP code (port_range_max): %d is not from 0 to 255.", *r.Max)
	case r.Protocol.isICMP() && r.Min == nil:
		return fault.Bad("SecurityGroupMissingIcmpType", "An ICMP code is given, but the ICMP type (port-range-min) is missing.")
	case r.Protocol.isICMP():
	case !r.Protocol.hasPorts():
		return fault.Bad("SecurityGroupInvalidProtocolForPort", "The protocol %s has no ports: only tcp, udp, udplite, sctp and dccp do.", r.Protocol)
	case is(r.Min, zero) || is(r.Max, zero):
		return fault.Bad("SecurityGroupInvalidPortValue", "Invalid value for port 0: a port is from 1 to 65535.")
	case r.Min == nil || r.Max == nil || *r.Min > *r.Max:
		return fault.Bad("SecurityGroupInvalidPortRange", "Both ends of the range are needed, and port_range_min must be <= port_range_max.")
	case *r.Min == 1 && *r.Max == math.MaxUint16:
		r.Min, r.Max = nil, nil
	}
	return nil
}

func (r *Rule) settlePrefix() error {
	hasPrefix := r.RemotePrefix.IsValid()
	if hasPrefix && r.Remote() != "" || r.RemoteGroup != "" && r.RemoteAddressGroup != "" {
		return fault.Bad("SecurityGroupMultipleRemoteEntites", "Give at most one of remote_ip_prefix, remote_group_id and remote_address_group_id.") // Neutron spells it so.
	}
	if hasPrefix && !r.EtherType.Holds(r.RemotePrefix.Addr()) {
		return fault.Bad("SecurityGroupRuleParameterConflict", "Conflicting value ethertype %s for the prefix %v.", r.EtherType, r.RemotePrefix)
	}
	r.NormalizedCIDR = r.RemotePrefix.Masked()
	return nil
}

func (r *Rule) release(tx *Tx) error { //nolint:unparam // Those of other kinds do fail.
	tx.Groups.touch(tx, r.GroupID)
	return nil
}
