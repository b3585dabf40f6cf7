package flowspace

import "slices"

// Layer ranks matches in order. For each it calls rank with the highest rank
// among the earlier matches that overlap it, or 0 if none does, and takes the
// result, which is positive, as its own.
//
// Overlapping pairs can be quadratic in number, so it does not list them: it
// skips each part of the trie that has no higher rank than it has found.
func Layer(matches []Match, rank func(i int, floor int32) int32) {
	entries := make([]Entry[int32], 0, len(matches))
	for i, m := range matches {
		for _, b := range m {
			entries = append(entries, Entry[int32]{Box: b, Item: int32(i), Class: 1, Rank: uint32(i)})
		}
	}
	l := layering{Index[int32]{}.Insert(entries).root, make([]int32, len(matches))}
	var g guide
	for i, m := range matches {
		var floor int32
		for _, b := range m {
			g.follow(b)
			floor = l.highest(l.root, &g, b.sketch(), allSpans, floor)
		}
		l.ranks[i] = rank(i, floor)
		for _, b := range m {
			b.scatter(func(b Box) {
				for n := l.root; n != nil; n = n.branches[n.branch(b)] {
					n.layer = max(n.layer, l.ranks[i])
				}
			})
		}
	}
}

type layering struct {
	root  *node[int32]
	ranks []int32
}

func (l *layering) highest(n *node[int32], g *guide, s sketch, spans spanMask, floor int32) int32 {
	if n == nil || spans == 0 || n.layer <= floor {
		return floor
	}
	if n.isLeaf() {
		for i, other := range slices.Backward(n.sketches) {
			if e := &n.entries[i]; other.agrees(s) && l.ranks[e.Item] > floor && e.Box.Overlaps(g.box) {
				floor = l.ranks[e.Item]
			}
		}
		return floor
	}
	left := g.split(n.field, int(n.bit), spans)
	floor = l.highest(n.branches[either], g, s, spans, floor)
	floor = l.highest(n.branches[1], g, s, left[1], floor)
	return l.highest(n.branches[0], g, s, left[0], floor)
}
