package dynamic

import (
	"maps"
	"net/netip"
	"slices"
	"weak"

	"go4.org/netipx"

	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/support/cow"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// Expectations are judged with empty sets, and then again as if each set could hold any of some addresses. That covers
// every way in which members may leave. The addresses are as many as will do, so most members come without a judgement.

// ranges has some addresses for each set.
type ranges map[Set]*netipx.IPSet

// A proof says that no members within safe break an expectation of a policy, and that safe covers those of an era.
type proof struct {
	on   weak.Pointer[policy.Policy]
	era  *era
	safe ranges
}

// maxTries bounds the judgements that are spent on finding wide ranges.
const maxTries = 96

// A prover judges members against the expectations of one policy.
type prover struct {
	policy *policy.Policy
	halt   halt.Signal
	tries  int
	// skipped says that some member has no place in the policy, so that a proof does not cover its era.
	skipped bool
}

// broken returns the expectations that members within some ranges could break.
func (v *prover) broken(within ranges) []policy.Breach {
	v.tries++
	return v.policy.Suppose(v.halt, func(txn, set string) []string {
		if some := within[Set{txn, set}]; some != nil {
			return texts(some.Prefixes())
		}
		return nil
	})
}

func (r ranges) with(set Set, prefix netip.Prefix) ranges {
	var b netipx.IPSetBuilder
	b.AddSet(r[set])
	b.AddPrefix(prefix)
	wider := maps.Collect(maps.All(r))
	wider[set], _ = b.IPSet() // The prefix is valid.
	return wider
}

// lacking returns the records that some ranges do not hold, and that the policy has a place for.
func (v *prover) lacking(r ranges, records []*Record) ranges {
	builders, places := map[Set]*netipx.IPSetBuilder{}, ranges{}
	for _, record := range records {
		if has := r[record.Set]; has != nil && has.ContainsPrefix(record.Prefix) {
			continue
		}
		if places[record.Set] == nil {
			declared, _ := Find(v.policy, record.Set)
			builders[record.Set], places[record.Set] = new(netipx.IPSetBuilder), rangeOf(declared.Within)
		}
		if places[record.Set].ContainsPrefix(record.Prefix) {
			builders[record.Set].AddPrefix(record.Prefix)
		} else {
			v.skipped = true
		}
	}
	lacking := ranges{}
	for set, b := range builders {
		if some, _ := b.IPSet(); len(some.Ranges()) > 0 {
			lacking[set] = some
		}
	}
	return lacking
}

// widen returns safe ranges that hold some more addresses, if it finds any. It halves the declared prefixes until they are safe.
func (v *prover) widen(safe, more ranges) (_ ranges, found bool) {
	for _, set := range slices.SortedFunc(maps.Keys(more), Set.compare) {
		declared, _ := Find(v.policy, set)
		for open := rangeOf(declared.Within).Prefixes(); len(open) > 0; {
			prefix := open[0]
			if open = open[1:]; !more[set].OverlapsPrefix(prefix) {
				continue
			}
			if wider := safe.with(set, prefix); v.broken(wider) == nil {
				safe = wider
			} else if v.tries >= maxTries || more[set].ContainsPrefix(prefix) {
				return nil, false
			} else {
				half := prefix.Bits() + 1
				open = append(open, netip.PrefixFrom(prefix.Addr(), half), netip.PrefixFrom(netipx.PrefixLastIP(prefix), half).Masked())
			}
		}
	}
	return safe, true
}

// prove returns the expectations that the members of s could break. Those that have come since an earlier era are added.
func (v *prover) prove(s *State, since *era, added []*Record) []policy.Breach {
	all := func() []*Record {
		return slices.DeleteFunc(slices.Collect(cow.All(s.records)), func(r *Record) bool { return r.Holder != nil })
	}
	var safe ranges
	last := s.proved.Load()
	if last != nil && (last.on.Value() == v.policy || v.broken(last.safe) == nil) {
		safe = last.safe
	}
	if safe == nil || last.era != since {
		added = all()
	}
	safe, found := v.widen(safe, v.lacking(safe, added))
	if !found {
		safe = v.lacking(nil, all())
		if broken := v.broken(safe); broken != nil {
			return broken
		}
	}
	proved := &proof{weak.Make(v.policy), s.era, safe}
	if v.skipped {
		proved.era = nil
	}
	s.proved.Store(proved)
	return nil
}

// Admit returns the state after some edits, or else the expectations that its new members would break.
func (s *State) Admit(signal halt.Signal, p *policy.Policy, edits []Edit) (*State, []policy.Breach) {
	next := s.After(edits)
	if next.era == s.era || !p.Expects() {
		return next, nil
	}
	var added []*Record
	for _, e := range edits {
		if e.isNewMember() {
			added = append(added, e.New)
		}
	}
	v, last := &prover{policy: p, halt: signal}, s.proved.Load()
	if last == nil || last.on.Value() != p || len(v.lacking(last.safe, added)) > 0 {
		if broken := v.broken(v.lacking(nil, added)); broken != nil {
			return nil, broken
		}
	}
	// What the old members break already, as after a forced change, does not keep out the new.
	if broken := v.prove(next, s.era, added); broken != nil {
		if broken = newSince(v.prove(s, s.era, nil), broken); broken != nil {
			return nil, broken
		}
	}
	return next, nil
}

// newSince returns the breaches of other expectations than those that stand.
func newSince(standing, broken []policy.Breach) (fresh []policy.Breach) {
	for _, b := range broken {
		if !slices.ContainsFunc(standing, func(old policy.Breach) bool { return old.Rule.String() == b.Rule.String() }) {
			fresh = append(fresh, b)
		}
	}
	return fresh
}

// Breaches returns the expectations that the members would break after a proposal, and do not break already.
func (s *State) Breaches(proposal *policy.Proposal) []policy.Breach {
	under := func(p *policy.Policy) []policy.Breach {
		if s.IsEmpty() || !p.Expects() {
			return nil
		}
		return (&prover{policy: p, halt: proposal.Halt}).prove(s, s.era, nil)
	}
	if broken := under(proposal.After); broken != nil {
		return newSince(under(proposal.Before), broken)
	}
	return nil
}
