package policy

import (
	"cmp"
	"slices"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// Join combines compiled proposals, each made on the one before, into one to install.
// It adds up their differences, so that no whole programs need to be compared.
func Join(proposals []*Proposal) *Proposal {
	if len(proposals) == 1 {
		return proposals[0]
	}
	joined := &Proposal{Before: proposals[0].Before, After: proposals[len(proposals)-1].After, Accepted: true}
	for _, chain := range joined.After.chains {
		move := &Move{From: chain, To: chain, Scopes: chain.Scopes, Rules: chain.Rules}
		var diffs []*compile.Diff
		for _, proposal := range slices.Backward(proposals) {
			derives := func(m *Move) bool { return m.diff != nil && m.To.Program == move.From.Program }
			if at := slices.IndexFunc(proposal.Moves, derives); at >= 0 {
				move.From, diffs = proposal.Moves[at].From, append(diffs, proposal.Moves[at].diff)
			}
		}
		if diffs != nil {
			slices.Reverse(diffs)
			move.diff = sum(diffs)
			joined.Moves = append(joined.Moves, move)
		}
	}
	return joined
}

// sum returns the difference that several make, one after the other.
func sum(diffs []*compile.Diff) *compile.Diff {
	total := &compile.Diff{}
	var flows netChanges[wire.FlowKey, wire.Flow]
	var groups netChanges[uint32, wire.Group]
	var meters netChanges[uint32, wire.Meter]
	for _, diff := range diffs {
		for _, change := range diff.Flows {
			flows.add(change.Old, change.New, func(f *wire.Flow) wire.FlowKey { return f.Key() })
		}
		for _, change := range diff.Groups {
			groups.add(change.Old, change.New, func(g *wire.Group) uint32 { return g.ID })
		}
		for _, change := range diff.Meters {
			meters.add(change.Old, change.New, func(m *wire.Meter) uint32 { return m.ID })
		}
		total.Layout, total.EdgeChanged = append(total.Layout, diff.Layout...), total.EdgeChanged || diff.EdgeChanged
	}
	for _, net := range flows.net(func(a, b wire.Flow) bool { return a == b }) {
		total.Flows = append(total.Flows, compile.FlowChange{Old: net.before, New: net.after})
	}
	for _, net := range groups.net(wire.Group.Equal) {
		total.Groups = append(total.Groups, compile.GroupChange{Old: net.before, New: net.after})
	}
	for _, net := range meters.net(func(a, b wire.Meter) bool { return a == b }) {
		total.Meters = append(total.Meters, compile.MeterChange{Old: net.before, New: net.after})
	}
	return total
}

// netChanges sums up a series of changes: it keeps the first and the last value of each key.
type netChanges[K comparable, V any] struct {
	at      map[K]int
	changes []netChange[V]
}

type netChange[V any] struct{ before, after *V }

// add notes a change. If it has both a value before and one after, they must have the same key.
func (b *netChanges[K, V]) add(before, after *V, keyOf func(*V) K) {
	key := keyOf(cmp.Or(before, after))
	if i, seen := b.at[key]; seen {
		b.changes[i].after = after
		return
	}
	if b.at == nil {
		b.at = map[K]int{}
	}
	b.at[key], b.changes = len(b.changes), append(b.changes, netChange[V]{before, after})
}

func (b *netChanges[K, V]) net(equal func(V, V) bool) []netChange[V] {
	return slices.DeleteFunc(b.changes, func(c netChange[V]) bool {
		return c.before == c.after || c.before != nil && c.after != nil && equal(*c.before, *c.after)
	})
}
