// Package sgsync gives agents a copy of the security groups, and keeps it up to date.
package sgsync

import (
	"io"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/resource"
)

// findPorts returns the filtered ports among some ids and names of interfaces.
func findPorts(s *resource.State, devices []string) map[resource.ID]*resource.Port {
	ports := map[resource.ID]*resource.Port{}
	for _, device := range devices {
		port := s.Ports.Lookup(resource.ID(device))
		if port == nil {
			port = s.PortAt(device)
		}
		if port != nil && !port.Trusted() {
			ports[port.ID] = port
		}
	}
	return ports
}

func device(port *resource.Port) client.Device {
	d := client.Device{MAC: port.MAC.String(), PortSecurity: port.Secured, FixedIPs: []string{}, SecurityGroups: []string{}}
	for _, ip := range port.FixedIPs {
		d.FixedIPs = append(d.FixedIPs, ip.Address.String())
	}
	for _, pair := range port.Pairs {
		d.AddressPairs = append(d.AddressPairs, client.AddressPair{Address: pair.Address.String(), MAC: pair.MAC.String()})
	}
	for _, group := range port.Groups {
		d.SecurityGroups = append(d.SecurityGroups, string(group))
	}
	return d
}

// wire returns a rule with some prefix as its far end.
func wire(r *resource.Rule, prefix string) client.SecurityRule {
	rule := client.SecurityRule{
		Direction: r.Direction, EtherType: string(r.EtherType), Protocol: string(r.Protocol),
		PortMin: (*int)(r.Min), PortMax: (*int)(r.Max),
		RemoteGroup: string(r.RemoteGroup), RemoteAddressGroup: string(r.RemoteAddressGroup),
	}
	if r.Direction == resource.Ingress {
		rule.SourcePrefix = prefix
	} else {
		rule.DestPrefix = prefix
	}
	return rule
}

func ownPrefix(r *resource.Rule) string {
	if !r.RemotePrefix.IsValid() {
		return ""
	}
	return r.RemotePrefix.String()
}

func compactGroup(s *resource.State, id resource.ID) client.SecurityGroup {
	group := client.SecurityGroup{Rules: []client.SecurityRule{}}
	for _, r := range s.RulesOf(id) {
		rule := wire(r, ownPrefix(r))
		rule.Stateful = &s.Groups.Lookup(id).Stateful
		group.Rules = append(group.Rules, rule)
	}
	return group
}

func memberIPs(members []resource.Source) client.MemberIPs {
	ips := client.MemberIPs{IPv4: []string{}, IPv6: []string{}}
	for _, member := range members {
		if member.Prefix.Addr().Is4() {
			ips.IPv4 = append(ips.IPv4, member.String())
		} else {
			ips.IPv6 = append(ips.IPv6, member.String())
		}
	}
	return ips
}

// Compact returns the devices, their groups, and the members of the groups that those name.
func Compact(s *resource.State, devices []string) *client.CompactSync {
	reply := &client.CompactSync{
		Revision: s.Revision, Devices: map[string]client.Device{},
		SecurityGroups: map[string]client.SecurityGroup{}, MemberIPs: map[string]client.MemberIPs{},
	}
	groups, remotes := map[resource.ID]bool{}, map[resource.ID]bool{}
	for id, port := range findPorts(s, devices) {
		reply.Devices[string(id)] = device(port)
		for _, group := range port.Groups {
			groups[group] = true
		}
	}
	for group := range groups {
		reply.SecurityGroups[string(group)] = compactGroup(s, group)
		for _, rule := range s.RulesOf(group) {
			remotes[rule.Remote()] = true
		}
	}
	delete(remotes, "")
	for remote := range remotes {
		reply.MemberIPs[string(remote)] = memberIPs(s.Members(remote))
	}
	return reply
}

// WriteExpanded writes each device with a rule for each member that its rules
// name. It holds the members once, and one rule at a time.
func WriteExpanded(w io.Writer, view resource.View, devices []string) error {
	e := &expander{view: view, members: map[resource.ID][]resource.Source{}, out: jsontext.NewEncoder(w)}
	ports := findPorts(view.State, devices)
	e.token(jsontext.BeginObject)
	for _, id := range slices.Sorted(maps.Keys(ports)) {
		e.token(jsontext.String(string(id)))
		e.device(ports[id])
	}
	e.token(jsontext.EndObject)
	return e.err
}

// An expander writes nothing after its first error.
type expander struct {
	view    resource.View
	members map[resource.ID][]resource.Source
	out     *jsontext.Encoder
	err     error
}

func (e *expander) token(token jsontext.Token) {
	if e.err == nil {
		e.err = e.out.WriteToken(token)
	}
}

func (e *expander) value(value any) {
	if e.err == nil {
		e.err = json.MarshalEncode(e.out, value)
	}
}

func (e *expander) member(name string, value any) {
	e.token(jsontext.String(name))
	e.value(value)
}

func (e *expander) device(port *resource.Port) {
	e.token(jsontext.BeginObject)
	e.attributes(port)
	e.member("device", port.ID)
	e.member("fixed_ips", device(port).FixedIPs)

	var groups, addressGroups []resource.ID
	note := func(named *[]resource.ID, id resource.ID) {
		if id != "" && !slices.Contains(*named, id) {
			*named = append(*named, id)
		}
	}
	e.token(jsontext.String("security_group_rules"))
	e.token(jsontext.BeginArray)
	for _, group := range port.Groups {
		for _, rule := range e.view.RulesOf(group) {
			note(&groups, rule.RemoteGroup)
			note(&addressGroups, rule.RemoteAddressGroup)
			e.rule(port, rule)
		}
	}
	for _, rule := range device(port).BuiltInRules() {
		e.value(rule)
	}
	e.token(jsontext.EndArray)
	e.member("security_group_source_groups", groups)
	e.member("security_group_remote_address_groups", addressGroups)
	e.token(jsontext.EndObject)
}

// attributes writes those of a port but its fixed IPs, which a device has flattened.
func (e *expander) attributes(port *resource.Port) {
	if e.err != nil {
		return
	}
	var attributes attr.Object
	var shown jsontext.Value
	if shown, e.err = attr.Marshal(attr.Shown[resource.Port]{Row: e.view.Ports.Show(e.view, port)}); e.err == nil {
		e.err = json.Unmarshal(shown, &attributes)
	}
	delete(attributes, "fixed_ips")
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		e.member(name, attributes[name])
	}
}

func (e *expander) rule(port *resource.Port, r *resource.Rule) {
	write := func(prefix string) {
		rule := wire(r, prefix)
		rule.SecurityGroup = string(r.GroupID)
		e.value(&rule)
	}
	remote := r.Remote()
	if remote == "" {
		write(ownPrefix(r))
		return
	}
	if _, known := e.members[remote]; !known {
		e.members[remote] = e.view.Members(remote)
	}
	for _, member := range e.members[remote] {
		if e.err != nil {
			return
		}
		if addr := member.Prefix.Addr(); r.EtherType.Holds(addr) && (!member.Bare || !port.FixedIPs.Has(addr)) {
			write(member.Prefix.String())
		}
	}
}
