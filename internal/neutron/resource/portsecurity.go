package resource

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/module"
)

const maxPairs = 10

// An AddressPair is a further source that a port may send from.
type AddressPair struct {
	Address Source     `json:"ip_address"`
	MAC     module.MAC `json:"mac_address"`
}

// A Source is an address or a CIDR. It is shown as it was given, since clients
// look for their own spelling when they remove one.
type Source struct {
	Prefix netip.Prefix
	// Bare says that it has no length.
	Bare bool
}

func sourceOf(addr netip.Addr) Source { return Source{netip.PrefixFrom(addr, addr.BitLen()), true} }

// UnmarshalText reads 10.0.0.1 or 10.0.0.0/24.
func (s *Source) UnmarshalText(text []byte) error {
	if addr, err := netip.ParseAddr(string(text)); err == nil && addr.Zone() == "" && !addr.Is4In6() {
		*s = sourceOf(addr)
		return nil
	}
	prefix, err := netip.ParsePrefix(string(text))
	if err != nil || prefix.Addr().Is4In6() {
		return fmt.Errorf("%.60q is neither an IP address nor a CIDR", text)
	}
	*s = Source{Prefix: prefix}
	return nil
}

// MarshalText writes what [Source.UnmarshalText] read.
func (s Source) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

func (s Source) String() string {
	if s.Bare {
		return s.Prefix.Addr().String()
	}
	return s.Prefix.String()
}

// Sources returns what the port stands for as a member of a group.
func (p *Port) Sources() []Source {
	sources := make([]Source, 0, len(p.FixedIPs)+len(p.Pairs))
	for _, ip := range p.FixedIPs {
		sources = append(sources, sourceOf(ip.Address))
	}
	for _, pair := range p.Pairs {
		sources = append(sources, pair.Address)
	}
	return sources
}

func (p *Port) settleSecurity(tx *Tx, old *Port, given attr.Object) error {
	if id, twice := repeated(p.Groups); twice {
		return fault.Malformed("Invalid input for security_groups: %s is given twice.", id)
	}
	if p.Trusted() {
		p.Secured, p.Groups = false, nil
	}
	if old == nil && p.Secured {
		if fallback := tx.DefaultGroup(p.ProjectID); !given.Has("security_groups") {
			p.Groups = []ID{fallback.ID}
		}
	}
	switch {
	case p.Secured:
	case len(p.Groups) > 0 && given.Has("security_groups"):
		return fault.Bad("PortSecurityAndIPRequiredForSecurityGroups", "Security groups need port security.")
	case len(p.Groups) > 0:
		return fault.Conflict("PortSecurityPortHasSecurityGroup", "Port %s has security groups: remove them to turn port security off.", p.ID)
	case len(p.Pairs) > 0:
		return fault.Conflict("AddressPairAndPortSecurityRequired", "Allowed address pairs need port security.")
	}
	if err := p.checkGroups(tx); err != nil {
		return err
	}
	return p.settlePairs(old)
}

func (p *Port) checkGroups(tx *Tx) error {
	for _, id := range p.Groups {
		group, err := tx.Groups.Get(id)
		if err != nil {
			return err
		}
		if first := tx.Groups.Lookup(p.Groups[0]); first.Stateful != group.Stateful {
			return fault.Conflict("SecurityGroupConflict", "A port cannot be in both %s and %s: one is stateful and the other is not.", first.ID, id)
		}
	}
	return nil
}

func (p *Port) settlePairs(old *Port) error {
	if len(p.Pairs) > maxPairs {
		return fault.Bad("AllowedAddressPairExhausted", "A port has at most %d allowed address pairs.", maxPairs)
	}
	p.Pairs = slices.Clone(p.Pairs)
	for i := range p.Pairs {
		switch pair := &p.Pairs[i]; {
		case !pair.Address.Prefix.IsValid():
			return fault.Bad("AllowedAddressPairsMissingIP", "An allowed address pair needs an ip_address.")
		case pair.MAC == module.MAC{} || old != nil && pair.MAC == old.MAC:
			pair.MAC = p.MAC
		case !pair.MAC.IsHost():
			return fault.Malformed("Invalid input for allowed_address_pairs: %v is not a host's address.", pair.MAC)
		}
	}
	if pair, twice := repeated(p.Pairs); twice {
		return fault.Bad("DuplicateAddressPairInRequest", "The pair of %v and %v is given twice.", pair.Address, pair.MAC)
	}
	return nil
}
