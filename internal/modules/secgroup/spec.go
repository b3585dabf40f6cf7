package secgroup

import (
	"cmp"
	"errors"
	"maps"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// Spec lists groups, and the ports that are in them.
type Spec struct {
	Groups        map[string]Group              `json:"groups"`
	AddressGroups map[string][]module.AddrRange `json:"address_groups"`
	Ports         []Port                        `json:"ports" required:"true"`
	// Log makes events of all that the groups and the port security drop.
	Log bool `json:"log"`
}

// A Group lists what its ports may receive and send.
type Group struct {
	// Stateful is true if absent.
	Stateful *bool  `json:"stateful"`
	Ingress  []Rule `json:"ingress"`
	// Egress allows everything if absent, and nothing if empty.
	Egress []Rule `json:"egress"`
}

// A Port is a port of the switch, and the machine behind it.
type Port struct {
	Name      module.PortName `json:"name" required:"true"`
	MAC       module.MAC      `json:"mac" required:"true"`
	Addresses []module.Addr   `json:"addresses"`
	Groups    []string        `json:"groups"`
	Pairs     []Pair          `json:"address_pairs"`
}

// A Pair is a further source that a port may send from. Its address alone may stand for it.
type Pair struct {
	Address module.Prefix `json:"address" required:"true"`
	// MAC is the port's if absent.
	MAC *module.MAC `json:"mac"`
}

// UnmarshalText reads a pair that is only an address or a prefix.
func (p *Pair) UnmarshalText(text []byte) error { return p.Address.UnmarshalText(text) }

// A reading is the topology that a spec describes, with the places of its rules and its mistakes.
type reading struct {
	topology.Topology
	spec *Spec
	// origins gives the place of each rule by its id, and under "" that of the quiet rules.
	origins map[string]module.Path
	// logged holds the places of the rules that log.
	logged map[module.Path]bool
	errs   []error
}

func (r *reading) fail(at module.Path, format string, args ...any) {
	r.errs = append(r.errs, at.Errorf(format, args...))
}

func (s *Spec) read() (*reading, error) {
	r := &reading{spec: s, origins: map[string]module.Path{"": "ports"}, logged: map[module.Path]bool{}}
	for _, name := range slices.Sorted(maps.Keys(s.AddressGroups)) {
		group := topology.AddressGroup{ID: name}
		for _, addresses := range s.AddressGroups[name] {
			group.Prefixes = append(group.Prefixes, addresses.Prefixes()...)
		}
		r.AddressGroups = append(r.AddressGroups, group)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Groups)) {
		r.readGroup(name, s.Groups[name])
	}
	r.Ports = make([]topology.Port, 0, len(s.Ports))
	names, macs, addresses := make(owners[module.PortName], len(s.Ports)), make(owners[module.MAC], len(s.Ports)), make(owners[netip.Addr], len(s.Ports))
	for i, port := range s.Ports {
		r.readPort(module.Path("ports").Index(i), port)
		names.claim(r, place{i, "name", -1}, "the name %q", port.Name)
		macs.claim(r, place{i, "mac", -1}, "the MAC %v", port.MAC)
		for j, address := range port.Addresses {
			addresses.claim(r, place{i, "addresses", j}, "the address %v", address.Addr)
		}
	}
	return r, errors.Join(r.errs...)
}

// A place is a key of a port, and an item of it unless that is negative. Thousands of ports make a path for each too dear.
type place struct {
	port int
	key  string
	item int
}

func (p place) path() module.Path {
	at := module.Path("ports").Index(p.port).Key(p.key)
	if p.item >= 0 {
		return at.Index(p.item)
	}
	return at
}

// owners gives the first place of each value that no two ports may share.
type owners[T comparable] map[T]place

func (o owners[T]) claim(r *reading, at place, format string, value T) {
	if first, taken := o[value]; taken {
		r.fail(at.path(), "%s has "+format+" already", first.path(), value)
	} else {
		o[value] = at
	}
}

func (r *reading) readGroup(name string, g Group) {
	at := module.Path("groups").Key(name)
	if name == "" {
		r.fail("groups", "a group's name cannot be empty")
	}
	group := topology.SecurityGroup{ID: name, Stateless: g.Stateful != nil && !*g.Stateful}
	add := func(d direction, rule Rule, at module.Path) {
		if err := rule.validate(at, r.spec); err != nil {
			r.errs = append(r.errs, err)
			return
		}
		r.logged[at] = rule.Log
		for _, made := range rule.expand(name+":"+d.name, d.egress) {
			if first, taken := r.origins[made.ID]; taken {
				r.fail(at, "this repeats %s", first)
				return
			}
			group.Rules, r.origins[made.ID] = append(group.Rules, made), at
		}
	}
	for i, rule := range g.Ingress {
		add(inbound, rule, at.Key("ingress").Index(i))
	}
	for i, rule := range g.Egress {
		add(outbound, rule, at.Key("egress").Index(i))
	}
	if g.Egress == nil {
		add(outbound, Rule{}, at)
	}
	r.Groups = append(r.Groups, group)
}

func (r *reading) readPort(at module.Path, p Port) {
	port := topology.Port{ID: string(p.Name), Interface: p.Name, MAC: p.MAC, Secured: true, Groups: p.Groups}
	if !p.MAC.IsHost() {
		r.fail(at.Key("mac"), "%v is not the address of a host", p.MAC)
	}
	for i, address := range p.Addresses {
		if !isHost(address.Addr) {
			r.fail(at.Key("addresses").Index(i), "%v is not the address of a host", address)
		}
		port.Addresses = append(port.Addresses, address.Addr)
	}
	for i, pair := range p.Pairs {
		mac := *cmp.Or(pair.MAC, &p.MAC)
		if pair.MAC != nil && !mac.IsHost() {
			r.fail(at.Key("address_pairs").Index(i), "%v is not the address of a host", mac)
		}
		port.Pairs = append(port.Pairs, topology.AddressPair{Prefix: pair.Address.Prefix, MAC: mac})
	}
	byStatefulness := map[bool]string{}
	for i, name := range p.Groups {
		if group, known := r.spec.Groups[name]; known {
			byStatefulness[group.Stateful == nil || *group.Stateful] = name
		} else {
			r.fail(at.Key("groups").Index(i), `there is no group %q under "groups"`, name)
		}
	}
	if len(byStatefulness) == 2 {
		r.fail(at.Key("groups"), "%q is stateful and %q is not; a port's groups must agree", byStatefulness[true], byStatefulness[false])
	}
	r.Ports = append(r.Ports, port)
}

func isHost(address netip.Addr) bool { return !address.IsUnspecified() && !address.IsMulticast() }
