package resource

import (
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/internal/neutron/table"
)

// A Group is a security group.
type Group struct {
	Tagged
	Name     string             `json:"name" api:"post put"`
	Stateful bool               `json:"stateful" api:"post put"`
	Shared   bool               `json:"shared"`
	Rules    []attr.Shown[Rule] `json:"security_group_rules" api:"derived"`
}

const defaultGroupName = "default"

func (g *Group) defaults() { g.Stateful = true }

func (g *Group) keys() []table.Key {
	if g.Name == defaultGroupName {
		return []table.Key{key(byDefault, g.ProjectID)}
	}
	return nil
}

func (g *Group) derive(v View) {
	for _, rule := range v.RulesOf(g.ID) {
		g.Rules = append(g.Rules, attr.Shown[Rule]{Row: rule})
	}
}

// RulesOf returns the rules of a group, oldest first.
func (s *State) RulesOf(group ID) []*Rule { return s.Rules.under(byGroup, group) }

// Members returns the addresses that a security group or an address group stands for, sorted.
func (s *State) Members(id ID) []Source {
	var members []Source
	if group := s.AddressGroups.Lookup(id); group != nil {
		members = slices.Clone(group.Addresses)
	}
	for port := range s.Ports.rows.Find(byGroup, string(id)) {
		members = append(members, port.Sources()...)
	}
	slices.SortFunc(members, compareSources)
	return slices.Compact(members)
}

func compareSources(a, b Source) int {
	if order := a.Prefix.Addr().Compare(b.Prefix.Addr()); order != 0 {
		return order
	}
	return strings.Compare(a.String(), b.String())
}

// HasDefaultGroup reports whether a project has had its default group made.
func (s *State) HasDefaultGroup(project string) bool {
	return s.Groups.rows.First(byDefault, project) != nil
}

// DefaultGroup returns the default group of a project, and makes it if there is none.
func (tx *Tx) DefaultGroup(project string) *Group {
	if group := tx.Groups.rows.First(byDefault, project); group != nil {
		return group
	}
	group := &Group{Name: defaultGroupName, Stateful: true}
	group.Standard = ownedBy(project)
	group.Description = "Default security group"
	tx.Groups.put(tx, group)
	group.allow(tx, Egress, "")
	group.allow(tx, Ingress, group.ID)
	return group
}

// allow adds a rule for all traffic of each family.
func (g *Group) allow(tx *Tx, direction string, remote ID) {
	for _, family := range []EtherType{IPv4, IPv6} {
		tx.Rules.put(tx, &Rule{Standard: ownedBy(g.ProjectID), GroupID: g.ID, Direction: direction, EtherType: family, RemoteGroup: remote})
	}
}

func (g *Group) admit(tx *Tx, old *Group, _ attr.Object) error {
	switch wasDefault := old != nil && old.Name == defaultGroupName; {
	case wasDefault && g.Name != defaultGroupName:
		return fault.Conflict("SecurityGroupCannotUpdateDefault", "The default security group cannot be renamed.")
	case !wasDefault && strings.EqualFold(g.Name, defaultGroupName):
		return fault.Conflict("SecurityGroupDefaultAlreadyExists", "Only the default security group can be named %q.", g.Name)
	case old == nil:
		tx.DefaultGroup(g.ProjectID)
		g.allow(tx, Egress, "")
	case g.Stateful != old.Stateful:
		return g.checkUnused(tx)
	}
	return nil
}

func (g *Group) checkUnused(tx *Tx) error {
	if port := tx.Ports.rows.First(byGroup, string(g.ID)); port != nil {
		return fault.Conflict("SecurityGroupInUse", "Security group %s has ports, such as %s.", g.ID, port.ID)
	}
	return nil
}

func (g *Group) release(tx *Tx) error {
	for _, rule := range slices.Concat(tx.RulesOf(g.ID), tx.Rules.under(byRemote, g.ID)) {
		tx.Rules.remove(rule.ID)
		tx.Groups.touch(tx, rule.GroupID)
	}
	return g.checkUnused(tx)
}
