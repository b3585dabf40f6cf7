package resource

import (
	"slices"

	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/internal/neutron/table"
)

// An AddressGroup is a set of CIDRs that rules can name.
type AddressGroup struct {
	Standard
	Name      string   `json:"name" api:"post put"`
	Addresses []Source `json:"addresses" api:"post max=100000"`
}

const maxAddresses = 100_000

func (g *AddressGroup) keys() []table.Key { return nil }

func (g *AddressGroup) admit(*Tx, *AddressGroup, attr.Object) (err error) {
	// Neutron is this strict only on creation: add_addresses and remove_addresses take a bare or repeated address.
	for _, address := range g.Addresses {
		if address.Bare {
			return fault.Malformed("Invalid input for addresses: %v is not a CIDR; write %v.", address, address.Prefix)
		}
	}
	if address, twice := repeated(g.Addresses); twice && address.Prefix.IsValid() {
		return fault.Malformed("Invalid input for addresses: %v is given twice.", address)
	}
	g.Addresses, err = normalized(g.Addresses)
	return err
}

// normalized returns the networks of some addresses, each once.
func normalized(addresses []Source) ([]Source, error) {
	networks := make([]Source, len(addresses))
	for i, address := range addresses {
		if networks[i].Prefix = address.Prefix.Masked(); !address.Prefix.IsValid() {
			return nil, fault.Malformed("Invalid input for addresses: null is not an address.")
		}
	}
	return unique(networks), nil
}

func (g *AddressGroup) release(tx *Tx) error {
	if rule := tx.Rules.rows.First(byRemote, string(g.ID)); rule != nil {
		return fault.Conflict("AddressGroupInUse", "Rule %s of security group %s names address group %s.", rule.ID, rule.GroupID, g.ID)
	}
	return nil
}

// AddAddresses adds addresses that a group lacks.
func (tx *Tx) AddAddresses(g *AddressGroup, addresses []Source) error {
	addresses, err := normalized(addresses)
	if err != nil {
		return err
	}
	if present := Without(addresses, Without(addresses, g.Addresses)); len(present) > 0 {
		return fault.Bad("AddressesAlreadyExist", "Address group %s already has %v.", g.ID, present[0])
	}
	if len(g.Addresses)+len(addresses) > maxAddresses {
		return fault.BadRequest("An address group has at most %d addresses.", maxAddresses)
	}
	tx.AddressGroups.edit(tx, g.ID, func(g *AddressGroup) { g.Addresses = slices.Concat(g.Addresses, addresses) })
	return nil
}

// RemoveAddresses removes addresses that a group has.
func (tx *Tx) RemoveAddresses(g *AddressGroup, addresses []Source) error {
	addresses, err := normalized(addresses)
	if err != nil {
		return err
	}
	if absent := Without(addresses, g.Addresses); len(absent) > 0 {
		return fault.NotFound("AddressesNotFound", "Address group %s does not have %v.", g.ID, absent[0])
	}
	tx.AddressGroups.edit(tx, g.ID, func(g *AddressGroup) { g.Addresses = Without(g.Addresses, addresses) })
	return nil
}
