package dynamic

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"go4.org/netipx"

	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/support/cow"
	"github.com/flowpact/flowpact/module"
)

// MaxRecords bounds the members and leases of a controller.
const MaxRecords = 1 << 20

// A Draft makes the edits of one request, for the moment at which they are carried out.
type Draft func(p *policy.Policy, s *State, now time.Time) ([]Edit, error)

// Find returns what a live document has declared of a set.
func Find(p *policy.Policy, set Set) (module.DynamicSet, error) {
	entry, err := p.Find(set.Txn)
	if err != nil {
		return module.DynamicSet{}, err
	}
	declared, found := entry.Submitted.DynamicSets[set.Name]
	if !found {
		return declared, policy.NotFound("dynamic set of "+set.Txn, set.Name, slices.Sorted(maps.Keys(entry.Submitted.DynamicSets)))
	}
	return declared, nil
}

// Sets lists the dynamic sets of a policy, in order.
func Sets(p *policy.Policy) (sets []Set) {
	for _, entry := range p.Entries() {
		for name := range entry.Submitted.DynamicSets {
			sets = append(sets, Set{entry.Name(), name})
		}
	}
	slices.SortFunc(sets, Set.compare)
	return sets
}

func rangeOf(prefixes []netip.Prefix) *netipx.IPSet {
	var b netipx.IPSetBuilder
	for _, prefix := range prefixes {
		b.AddPrefix(prefix)
	}
	set, _ := b.IPSet() // It has all that are valid.
	return set
}

// distinct spells members in one way, and lists each once.
func distinct(members []netip.Prefix) []netip.Prefix {
	clean := make([]netip.Prefix, len(members))
	for i, m := range members {
		if m.Addr().Is4In6() && m.Bits() >= 96 { // as a server that listens on both families logs an IPv4 client
			m = netip.PrefixFrom(m.Addr().Unmap(), m.Bits()-96)
		}
		clean[i] = m.Masked()
	}
	slices.SortFunc(clean, netip.Prefix.Compare)
	return slices.Compact(clean)
}

func mistake(format string, args ...any) error {
	return &document.Error{Message: fmt.Sprintf(format, args...)}
}

// ceiling rounds a time up to a second, so that records expire in at most one write a second.
func ceiling(t time.Time) time.Time { return t.Add(time.Second - 1).Truncate(time.Second).UTC() }

// Add is the draft of [module.Live.Add].
func Add(set Set, life time.Duration, members []netip.Prefix) Draft {
	return func(p *policy.Policy, s *State, now time.Time) (edits []Edit, err error) {
		declared, err := Find(p, set)
		if err != nil {
			return nil, err
		} else if life < 0 {
			return nil, mistake("a member's time cannot be negative")
		}
		within, added := rangeOf(declared.Within), 0
		for _, member := range distinct(members) {
			if !within.ContainsPrefix(member) {
				return nil, mistake("%s is not within the range of %s, which is %.200s", member, set, strings.Join(texts(declared.Within), ", "))
			}
			e := Edit{s.Get(set, member), &Record{Set: set, Prefix: member}}
			if life > 0 {
				e.New.Expires = ceiling(now.Add(life))
			}
			if e.Old == nil {
				added++
			}
			if e.Old == nil || *e.Old != *e.New {
				edits = append(edits, e)
			}
		}
		return edits, s.makeRoom(set, added)
	}
}

func (s *State) makeRoom(set Set, added int) error {
	if s.Size(set)+added > module.MaxMembers || s.records.Len()+added > MaxRecords {
		return mistake("%s is full: a set has at most %d members, and a controller %d members and leases", set, module.MaxMembers, MaxRecords)
	}
	return nil
}

func texts(prefixes []netip.Prefix) []string {
	all := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		all[i] = prefix.String()
	}
	return all
}

// Remove is the draft of [module.Live.Remove].
func Remove(set Set, members []netip.Prefix) Draft {
	return func(p *policy.Policy, s *State, _ time.Time) (edits []Edit, err error) {
		if _, err := Find(p, set); err != nil {
			return nil, err
		}
		for _, member := range distinct(members) {
			if old := s.Get(set, member); old != nil {
				edits = append(edits, Edit{Old: old})
			}
		}
		return edits, nil
	}
}

// Grant is the draft of [module.Live.Grant].
func Grant(txn string, lease module.Lease) Draft {
	return func(p *policy.Policy, s *State, now time.Time) ([]Edit, error) {
		if _, err := p.Find(txn); err != nil {
			return nil, err
		} else if !lease.Address.IsValid() || !lease.Expires.After(now) || len(lease.Hostname) > 255 {
			return nil, mistake("a lease needs an address, an end that is yet to come, and a name of at most 255 bytes")
		}
		granted := &Record{Set: Set{txn, Leases}, Prefix: prefixOf(lease), Expires: ceiling(lease.Expires), Holder: &Holder{lease.MAC, lease.Hostname}}
		switch old := s.Get(granted.Set, granted.Prefix); {
		case old == nil:
			return []Edit{{New: granted}}, s.makeRoom(granted.Set, 1)
		case old.Holder.MAC != lease.MAC && old.Expires.After(now):
			return nil, mistake("%s is leased to %s", lease.Address, module.MAC(old.Holder.MAC))
		default:
			return []Edit{{old, granted}}, nil
		}
	}
}

func prefixOf(lease module.Lease) netip.Prefix {
	return netip.PrefixFrom(lease.Address.Unmap(), lease.Address.Unmap().BitLen())
}

// Release is the draft of [module.Live.Release].
func Release(txn string, lease module.Lease) Draft {
	return func(_ *policy.Policy, s *State, _ time.Time) ([]Edit, error) {
		if old := s.Get(Set{txn, Leases}, prefixOf(lease)); old != nil && old.Holder.MAC == lease.MAC {
			return []Edit{{Old: old}}, nil
		}
		return nil, nil
	}
}

// Expire is the draft that removes what has expired.
func Expire(_ *policy.Policy, s *State, now time.Time) (edits []Edit, _ error) {
	for r := range cow.All(s.byExpiry) {
		if r.Expires.After(now) {
			break
		}
		edits = append(edits, Edit{Old: r})
	}
	return edits, nil
}

// Prune returns the draft that removes the records for which the documents have no place any more. All had one in before, unless that is nil.
func Prune(before *policy.Policy) Draft {
	return func(p *policy.Policy, s *State, _ time.Time) (edits []Edit, _ error) {
		for set := range s.sizes {
			declared, _ := Find(p, set)
			if set.Name == Leases && p.Entry(set.Txn) != nil {
				continue
			} else if before != nil && set.Name != Leases {
				if was, _ := Find(before, set); was.Within != nil && slices.Equal(was.Within, declared.Within) {
					continue
				}
			}
			within := rangeOf(declared.Within)
			for r := range s.All(set) {
				if !within.ContainsPrefix(r.Prefix) {
					edits = append(edits, Edit{Old: r})
				}
			}
		}
		return edits, nil
	}
}

// ParseSet reads "document/set".
func ParseSet(name string) (Set, error) {
	txn, set, _ := strings.Cut(name, "/")
	if set = strings.TrimPrefix(set, "$"); set == "" || set == Leases {
		return Set{}, mistake("%.100q is no name of a dynamic set: expected DOCUMENT/SET", name)
	}
	return Set{txn, set}, nil
}
