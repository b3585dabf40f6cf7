package resource

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/module"
)

// A FixedIP is an address of a port. A request may leave out either part.
type FixedIP struct {
	SubnetID ID         `json:"subnet_id"`
	Address  netip.Addr `json:"ip_address"`
}

// FixedIPs are the addresses of a port.
type FixedIPs []FixedIP

func (list FixedIPs) find(addr netip.Addr) (FixedIP, bool) {
	if i := slices.IndexFunc(list, func(ip FixedIP) bool { return ip.Address == addr }); i >= 0 {
		return list[i], true
	}
	return FixedIP{}, false
}

// Has reports whether an address is among them.
func (list FixedIPs) Has(addr netip.Addr) bool {
	_, found := list.find(addr)
	return found
}

func (list FixedIPs) outside(subnet ID) FixedIPs {
	return slices.DeleteFunc(slices.Clone(list), func(ip FixedIP) bool { return ip.SubnetID == subnet })
}

func (list FixedIPs) countOn(subnet ID) int { return len(list) - len(list.outside(subnet)) }

func (list FixedIPs) ipv4() FixedIPs {
	return slices.DeleteFunc(slices.Clone(list), func(ip FixedIP) bool { return !ip.Address.Is4() })
}

// Matcher reads filters such as "ip_address=10.0.0.11". One address must meet all their keys.
func (FixedIPs) Matcher(values []string) (func(any) bool, error) {
	const address, subnet, part = "ip_address", "subnet_id", "ip_address_substr"
	wanted := map[string][]string{}
	for _, value := range values {
		name, text, _ := strings.Cut(value, "=")
		if name != address && name != subnet && name != part {
			return nil, fault.Malformed("A filter on fixed_ips starts with %s=, %s= or %s=.", address, subnet, part)
		}
		if addr, err := netip.ParseAddr(text); err == nil && name == address {
			text = addr.String()
		}
		wanted[name] = append(wanted[name], text)
	}
	meets := func(name, text string, test func(text, wanted string) bool) bool {
		return wanted[name] == nil || slices.ContainsFunc(wanted[name], func(w string) bool { return test(text, w) })
	}
	return func(list any) bool {
		return slices.ContainsFunc(list.(FixedIPs), func(ip FixedIP) bool {
			text := ip.Address.String()
			return meets(subnet, string(ip.SubnetID), strings.EqualFold) && meets(address, text, strings.EqualFold) && meets(part, text, strings.Contains)
		})
	}, nil
}

func addressKey(subnet ID, addr netip.Addr) string { return string(subnet) + string(addr.AsSlice()) }

// holder returns the port that has an address, or nil.
func (s *State) holder(subnet ID, addr netip.Addr) *Port {
	return s.Ports.rows.First(byAddress, addressKey(subnet, addr))
}

type poolKey struct {
	subnet ID
	Pool
}

// pick returns the first free address of a subnet. Those in chosen are not stored yet.
func (tx *Tx) pick(subnet *Subnet, port *Port, chosen FixedIPs) (netip.Addr, bool) {
	free := func(addr netip.Addr) bool {
		holder := tx.holder(subnet.ID, addr)
		return (holder == nil || holder.ID == port.ID) && !chosen.Has(addr)
	}
	if subnet.automatic() {
		addr := eui64(subnet.CIDR, port.MAC)
		return addr, free(addr)
	}
	for _, pool := range subnet.Pools {
		key, addr := poolKey{subnet.ID, pool}, pool.Start
		if last, ok := tx.taken[key]; ok {
			addr = last.Next()
		}
		for ; addr.IsValid() && addr.Compare(pool.End) <= 0; addr = addr.Next() {
			if tx.taken[key] = addr; free(addr) {
				return addr, true
			}
		}
	}
	return netip.Addr{}, false
}

// eui64 returns the address that a host makes of its MAC (RFC 4291, appendix A).
func eui64(prefix netip.Prefix, mac module.MAC) netip.Addr {
	bytes := prefix.Addr().As16()
	copy(bytes[8:], []byte{mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]})
	return netip.AddrFrom16(bytes)
}

func exhausted(network ID) error {
	return fault.Conflict("IpAddressGenerationFailure", "No address is free on network %s.", network)
}

// allocateAny gives a port one address of each of the IP versions that its network has.
func (tx *Tx) allocateAny(port *Port, versions ...int) error {
	port.FixedIPs = nil
	subnets := tx.Subnets.under(byNetwork, port.NetworkID)
	for _, version := range versions {
		wanted, found := false, false
		for _, subnet := range subnets {
			if subnet.Version != version || found && !subnet.automatic() {
				continue
			}
			addr, ok := tx.pick(subnet, port, nil)
			if ok {
				port.FixedIPs = append(port.FixedIPs, FixedIP{subnet.ID, addr})
			}
			if !subnet.automatic() {
				wanted, found = true, ok
			}
		}
		if wanted && !found {
			return exhausted(port.NetworkID)
		}
	}
	return nil
}

// allocate completes the addresses that a port asks for. Where it names only a
// subnet, it keeps what it had there.
func (tx *Tx) allocate(port *Port, had FixedIPs) error {
	chosen := make(FixedIPs, len(port.FixedIPs))
	for i, asked := range port.FixedIPs {
		subnet, err := tx.subnetFor(port, asked)
		if err != nil {
			return err
		}
		if asked.Address.IsValid() {
			if chosen.Has(asked.Address) {
				return fault.Invalid("The address %v is given twice.", asked.Address)
			}
			if holder := tx.holder(subnet.ID, asked.Address); holder != nil && holder.ID != port.ID {
				return fault.Conflict("IpAddressAlreadyAllocated", "%v belongs to port %s.", asked.Address, holder.ID)
			}
		}
		chosen[i] = FixedIP{subnet.ID, asked.Address}
	}
	for i, ip := range chosen {
		if ip.Address.IsValid() {
			continue
		}
		if at := slices.IndexFunc(had, func(old FixedIP) bool { return old.SubnetID == ip.SubnetID && !chosen.Has(old.Address) }); at >= 0 {
			chosen[i] = had[at]
		} else if addr, ok := tx.pick(tx.Subnets.Lookup(ip.SubnetID), port, chosen); ok {
			chosen[i].Address = addr
		} else {
			return exhausted(port.NetworkID)
		}
	}
	port.FixedIPs = chosen
	return nil
}

func (tx *Tx) subnetFor(port *Port, asked FixedIP) (*Subnet, error) {
	addr := asked.Address
	if asked.SubnetID == "" {
		if !addr.IsValid() {
			return nil, fault.Invalid("A fixed IP needs subnet_id or ip_address.")
		}
		for _, subnet := range tx.Subnets.under(byNetwork, port.NetworkID) {
			if subnet.hosts().Contains(addr) {
				return subnet, nil
			}
		}
		return nil, fault.Bad("InvalidIpForNetwork", "%v is no host of any subnet of network %s.", addr, port.NetworkID)
	}
	subnet, err := tx.Subnets.Get(asked.SubnetID)
	switch {
	case err != nil:
		return nil, err
	case subnet.NetworkID != port.NetworkID:
		return nil, fault.Invalid("Subnet %s is not on network %s.", subnet.ID, port.NetworkID)
	// The first address of an IPv6 subnet is that of any router on it (RFC 4291, 2.6.1).
	case addr.IsValid() && !subnet.hosts().Contains(addr) && (port.Role != roleInterface || addr != subnet.CIDR.Addr()):
		return nil, fault.Bad("InvalidIpForSubnet", "%v is no host of %v.", addr, subnet.CIDR)
	}
	return subnet, nil
}
