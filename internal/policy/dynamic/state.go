// Package dynamic holds what live documents have beside their text: the members of dynamic sets, and leases.
//
// They change often and make no revision. Like a policy, a [State] never changes.
package dynamic

import (
	"cmp"
	"iter"
	"maps"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/btree"

	"github.com/flowpact/flowpact/internal/support/cow"
	"github.com/flowpact/flowpact/module"
)

// A Set names a dynamic set, or with the name [Leases] a document's leases.
type Set struct{ Txn, Name string }

// Leases is a name that no dynamic set can have.
const Leases = "@leases"

func (s Set) String() string { return s.Txn + "/" + s.Name }

func (s Set) compare(other Set) int {
	return cmp.Or(strings.Compare(s.Txn, other.Txn), strings.Compare(s.Name, other.Name))
}

// A Record is a member or a lease.
type Record struct {
	Set    Set          `json:"-"`
	Prefix netip.Prefix `json:"-"`
	// Expires is zero if it stays.
	Expires time.Time `json:"expires,omitzero"`
	// Holder is set for a lease.
	Holder *Holder `json:"holder,omitzero"`
}

// A Holder is the host that has a lease.
type Holder struct {
	MAC      [6]byte `json:"mac"`
	Hostname string  `json:"hostname,omitzero"`
}

func (r *Record) compare(other *Record) int {
	return cmp.Or(r.Set.compare(other.Set), r.Prefix.Addr().Compare(other.Prefix.Addr()), r.Prefix.Bits()-other.Prefix.Bits())
}

// An Edit adds a record (no Old), removes one (no New), or replaces it.
type Edit struct{ Old, New *Record }

// A State is all records at one moment.
type State struct {
	records, byExpiry *btree.BTreeG[*Record]
	sizes             map[Set]int
	// era is replaced whenever a member comes.
	era *era
	// proved is shared by a state and all that follow from it.
	proved *atomic.Pointer[proof]
}

type era struct{ _ byte }

// Empty returns the state with no record.
func Empty() *State {
	return &State{
		records:  cow.New(func(a, b *Record) bool { return a.compare(b) < 0 }),
		byExpiry: cow.New(func(a, b *Record) bool { return cmp.Or(a.Expires.Compare(b.Expires), a.compare(b)) < 0 }),
		sizes:    map[Set]int{}, era: new(era), proved: new(atomic.Pointer[proof]),
	}
}

// After returns the state that some edits lead to.
func (s *State) After(edits []Edit) *State {
	next := &State{cow.Clone(s.records), cow.Clone(s.byExpiry), maps.Clone(s.sizes), s.era, s.proved}
	for _, e := range edits {
		if e.Old != nil {
			next.records.Delete(e.Old)
			next.byExpiry.Delete(e.Old)
			if next.sizes[e.Old.Set]--; next.sizes[e.Old.Set] == 0 {
				delete(next.sizes, e.Old.Set)
			}
		}
		if e.New == nil {
			continue
		}
		next.records.ReplaceOrInsert(e.New)
		if next.sizes[e.New.Set]++; !e.New.Expires.IsZero() {
			next.byExpiry.ReplaceOrInsert(e.New)
		}
		if e.isNewMember() && next.era == s.era {
			next.era = new(era)
		}
	}
	return next
}

func (e Edit) isNewMember() bool { return e.Old == nil && e.New.Holder == nil }

// Get returns a record, or nil.
func (s *State) Get(set Set, prefix netip.Prefix) *Record {
	r, _ := s.records.Get(&Record{Set: set, Prefix: prefix})
	return r
}

// IsEmpty reports whether there is no record.
func (s *State) IsEmpty() bool { return s.records.Len() == 0 }

// Size counts the records of a set.
func (s *State) Size(set Set) int { return s.sizes[set] }

// All yields the records of a set, in order.
func (s *State) All(set Set) iter.Seq[*Record] { return s.from(set, netip.Prefix{}) }

func (s *State) from(set Set, first netip.Prefix) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		s.records.AscendGreaterOrEqual(&Record{Set: set, Prefix: first}, func(r *Record) bool { return r.Set == set && yield(r) })
	}
}

// Holds reports whether an address is a member of a set, or in one.
func (s *State) Holds(txn, set string, address netip.Addr) bool {
	for bits := address.BitLen(); bits >= 0; bits-- {
		if prefix, _ := address.Prefix(bits); s.Get(Set{txn, set}, prefix) != nil {
			return true
		}
	}
	return false
}

// NextExpiry returns when the first record expires, if any does.
func (s *State) NextExpiry() (time.Time, bool) {
	first, found := s.byExpiry.Min()
	if !found {
		return time.Time{}, false
	}
	return first.Expires, true
}

// Members lists those of a set.
func (s *State) Members(set Set) (members []module.Member) {
	for r := range s.All(set) {
		members = append(members, module.Member{Prefix: r.Prefix, Expires: r.Expires})
	}
	return members
}

// Leases lists those of a document.
func (s *State) Leases(txn string) (leases []module.Lease) {
	for r := range s.All(Set{txn, Leases}) {
		leases = append(leases, module.Lease{Address: r.Prefix.Addr(), MAC: r.Holder.MAC, Hostname: r.Holder.Hostname, Expires: r.Expires})
	}
	return leases
}

// HasGained reports whether members have come since an earlier state.
func (s *State) HasGained(earlier *State) bool { return s.era != earlier.era }
