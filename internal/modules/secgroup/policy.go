package secgroup

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// A Policy is the groups of a topology with their members. It is the same for every host.
type Policy struct {
	groups []topology.SecurityGroup
	byID   map[string]*topology.SecurityGroup
	// remotes holds the members of each group and address group, by set name.
	remotes map[module.SetName]*remote
	keys    map[string]uint32
	// neighbours gives the sorted addresses of each network's ports.
	neighbours func() map[string][]netip.Addr
	// origins gives the place of each rule in a document.
	origins map[string]module.Path
}

// A remote is the addresses that a rule's remote group stands for.
type remote struct {
	prefixes   []string
	has4, has6 bool
	wide       []widePair
}

// A widePair is an address pair that counts only together with one of its MACs.
type widePair struct {
	network string
	prefix  netip.Prefix
	macs    []module.MAC
}

// NewPolicy works out the members of every group that a rule names.
func NewPolicy(t *topology.Topology) *Policy {
	p := &Policy{
		groups: t.Groups, byID: map[string]*topology.SecurityGroup{}, remotes: map[module.SetName]*remote{}, keys: map[string]uint32{},
		neighbours: sync.OnceValue(func() map[string][]netip.Addr { return addressesByNetwork(t.Ports) }),
	}
	for _, n := range t.Networks {
		p.keys[n.ID] = n.Key
	}
	named := map[string]*remote{}
	for i := range t.Groups {
		p.byID[t.Groups[i].ID] = &t.Groups[i]
		for _, r := range t.Groups[i].Rules {
			if r.RemoteGroup != "" && named[r.RemoteGroup] == nil {
				named[r.RemoteGroup] = &remote{}
				p.remotes[setOf(r)] = named[r.RemoteGroup]
			}
		}
	}
	for i := range t.Ports {
		for _, id := range t.Ports[i].Groups {
			if members := named[id]; members != nil {
				p.join(members, &t.Ports[i])
			}
		}
	}
	for _, g := range t.AddressGroups {
		members := &remote{}
		for _, prefix := range g.Prefixes {
			members.add(prefix)
		}
		p.remotes[setOf(topology.SecurityRule{RemoteAddressGroup: g.ID})] = members
	}
	return p
}

func addressesByNetwork(ports []topology.Port) map[string][]netip.Addr {
	all := map[string][]netip.Addr{}
	for i := range ports {
		all[ports[i].Network] = append(all[ports[i].Network], ports[i].Addresses...)
	}
	for _, addresses := range all {
		slices.SortFunc(addresses, netip.Addr.Compare)
	}
	return all
}

func (p *Policy) join(r *remote, port *topology.Port) {
	for _, prefix := range p.addressesOf(port) {
		r.add(prefix)
	}
	for _, pair := range port.Pairs {
		if !p.isWide(port, pair.Prefix) {
			continue
		}
		prefix := pair.Prefix.Masked()
		at := slices.IndexFunc(r.wide, func(w widePair) bool { return w.prefix == prefix && w.network == port.Network })
		if at < 0 {
			at, r.wide = len(r.wide), append(r.wide, widePair{network: port.Network, prefix: prefix})
		}
		r.wide[at].macs = append(r.wide[at].macs, pair.MAC)
	}
}

// addressesOf returns the prefixes that stand for a port whatever MAC a frame has.
func (p *Policy) addressesOf(port *topology.Port) []netip.Prefix {
	prefixes := hostPrefixes(port.Addresses...)
	for _, pair := range port.Pairs {
		if !p.isWide(port, pair.Prefix) {
			prefixes = append(prefixes, pair.Prefix)
		}
	}
	return prefixes
}

// isWide reports whether a port's address pair would make members of ports that are not in the group:
// it is shorter than /8, or a range that holds another port of its network.
func (p *Policy) isWide(port *topology.Port, prefix netip.Prefix) bool {
	if prefix.Bits() < 8 || prefix.IsSingleIP() {
		return !prefix.IsSingleIP()
	}
	addresses := p.neighbours()[port.Network]
	first, _ := slices.BinarySearchFunc(addresses, prefix.Masked().Addr(), netip.Addr.Compare)
	for _, address := range addresses[first:] {
		if !prefix.Contains(address) {
			break
		}
		if !slices.Contains(port.Addresses, address) {
			return true
		}
	}
	return false
}

func (r *remote) add(prefix netip.Prefix) {
	r.prefixes = append(r.prefixes, prefix.Masked().String())
	r.has4, r.has6 = r.has4 || prefix.Addr().Is4(), r.has6 || prefix.Addr().Is6()
}

func (r *remote) has(family module.Family) bool {
	return family == module.IPv4 && r.has4 || family == module.IPv6 && r.has6
}

// setOf names the set of a rule's remote group or address group. Different ids give different names.
func setOf(r topology.SecurityRule) module.SetName {
	kind, id := "group_", r.RemoteGroup
	if id == "" {
		kind, id = "addresses_", r.RemoteAddressGroup
	}
	var name strings.Builder
	name.WriteString(kind)
	for _, c := range []byte(id) {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9':
			name.WriteByte(c)
		case c == '-':
			name.WriteString("__")
		default:
			fmt.Fprintf(&name, "_%02x", c)
		}
	}
	return module.SetName(name.String())
}

func hostPrefixes(addresses ...netip.Addr) []netip.Prefix {
	prefixes := make([]netip.Prefix, len(addresses))
	for i, address := range addresses {
		prefixes[i] = netip.PrefixFrom(address, address.BitLen())
	}
	return prefixes
}

// ofFamily returns the prefixes of one family.
func ofFamily(family module.Family, prefixes []netip.Prefix) []netip.Prefix {
	return slices.DeleteFunc(slices.Clone(prefixes), func(p netip.Prefix) bool { return module.FamilyOf(p.Addr()) != family })
}
