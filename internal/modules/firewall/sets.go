package firewall

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
)

var bothFamilies = []module.Family{module.IPv4, module.IPv6}

// addressSets tells which families each set of the spec has members of.
type addressSets map[module.SetName][]module.Family

// readSets also returns the sets as a transaction holds them.
func readSets(spec map[module.SetName][]module.AddrRange) (addressSets, map[string][]string) {
	sets, members := addressSets{}, map[string][]string{}
	for name, ranges := range spec {
		var families []module.Family
		var prefixes []string
		for _, r := range ranges {
			if !slices.Contains(families, r.Family()) {
				families = append(families, r.Family())
			}
			for _, prefix := range r.Prefixes() {
				prefixes = append(prefixes, prefix.String())
			}
		}
		sets[name], members[string(name)] = families, prefixes
	}
	return sets, members
}

// addDynamic takes the dynamic sets for all that they may hold, and returns them as a transaction declares them.
func (s addressSets) addDynamic(spec map[module.SetName]DynamicSet) (declared map[string]module.DynamicSet) {
	for name, from := range spec {
		set := module.DynamicSet{Origin: module.Path("dynamic_sets").Key(string(name))}
		var families []module.Family
		for _, r := range from.Within {
			set.Within, families = append(set.Within, r.Prefixes()...), append(families, r.Family())
		}
		if s[name] = families; declared == nil {
			declared = map[string]module.DynamicSet{}
		}
		declared[string(name)] = set
	}
	return declared
}

func (s addressSets) validate(at module.Path, key string, peers []Peer) error {
	var errs []error
	for i, peer := range peers {
		if _, known := s[peer.set]; isSet(peer) && !known {
			errs = append(errs, at.Key(key).Index(i).Errorf(`there is no set %q under "sets" or "dynamic_sets"`, peer.set))
		}
	}
	return errors.Join(errs...)
}

func anyAddress(peers []Peer) bool { return peers == nil || slices.Contains(peers, Peer{}) }

// families lists those that the peers have addresses of.
func (s addressSets) families(peers []Peer) []module.Family {
	return slices.DeleteFunc(slices.Clone(bothFamilies), func(family module.Family) bool {
		return !anyAddress(peers) && !slices.ContainsFunc(peers, func(peer Peer) bool {
			return peer.addresses != nil && peer.addresses.Family() == family || slices.Contains(s[peer.set], family)
		})
	})
}

// match tests a field against the peers of its family. A set stays a name.
func (s addressSets) match(family module.Family, field module.Field[netip.Addr], peers []Peer) module.Match {
	if anyAddress(peers) {
		return module.Always
	}
	var prefixes []netip.Prefix
	var named []module.Match
	for _, peer := range peers {
		if peer.addresses != nil && peer.addresses.Family() == family {
			prefixes = append(prefixes, peer.addresses.Prefixes()...)
		} else if slices.Contains(s[peer.set], family) {
			named = append(named, module.InSet(field, peer.set))
		}
	}
	return module.Or(module.In(field, prefixes...), module.Or(named...))
}

// between matches the packets of one family from the rule's sources to its destinations.
func (s addressSets) between(family module.Family, r *Rule) module.Match {
	match := family.Match()
	if !anyAddress(r.From) || !anyAddress(r.To) {
		match = module.And(s.match(family, family.Src(), r.From), s.match(family, family.Dst(), r.To))
	}
	if r.NotFrom != nil {
		match = module.And(match, module.Not(s.match(family, family.Src(), r.NotFrom)))
	}
	if r.NotTo != nil {
		match = module.And(match, module.Not(s.match(family, family.Dst(), r.NotTo)))
	}
	return match
}
