package flowspace

import (
	"cmp"
	"slices"

	"github.com/flowpact/flowpact/internal/support/parallel"
)

// An Entry is one box of an item in an [Index].
type Entry[T comparable] struct {
	Box  Box
	Item T
	// Class has one bit set. A query names the classes that it wants.
	Class Class
	// Rank lets a query skip the entries above some rank. It may be left 0.
	Rank uint32
}

// A Class is a set of up to eight kinds of entry, which mean what the index's user likes.
type Class uint8

// AnyClass selects every entry.
const AnyClass = ^Class(0)

// An Index finds the boxes that hold a packet or overlap a box. It is immutable:
// a change copies one path, so old versions stay valid and cost little.
//
// It is a ternary trie. A node tests one bit of one field, and an entry goes
// down the branch for 0, for 1, or for "either". No entry is stored twice for
// its wildcards, so the size is linear, and a query skips one branch in three
// at each bit that it fixes. An item may be reported more than once.
type Index[T comparable] struct{ root *node[T] }

const (
	leafSize = 32
	either   = 2
	// buildInParallel is the size from which branches are worth a goroutine each.
	buildInParallel = 16384
)

type node[T comparable] struct {
	branches [3]*node[T]
	entries  []Entry[T] // of a leaf, by rank
	sketches []sketch   // one for each entry
	size     int32
	rebuild  int32 // the size at which the choice of bits is made again
	layer    int32 // used by Layer alone
	minRank  uint32
	classes  Class
	field    Field
	bit      uint8
}

// Len returns the number of entries.
func (x Index[T]) Len() int {
	if x.root == nil {
		return 0
	}
	return int(x.root.size)
}

// Holds reports whether the index has an entry of one of the classes.
func (x Index[T]) Holds(classes Class) bool { return x.root != nil && x.root.classes&classes != 0 }

// Insert returns the index with the entries added.
func (x Index[T]) Insert(entries []Entry[T]) Index[T] {
	scattered := make([]Entry[T], 0, len(entries))
	for _, e := range entries {
		e.Box.scatter(func(b Box) {
			e.Box = b
			scattered = append(scattered, e)
		})
	}
	return Index[T]{x.root.insert(scattered, new(ancestry))}
}

// Delete returns the index without the entry that item was given for b.
func (x Index[T]) Delete(b Box, item T) Index[T] {
	b.scatter(func(b Box) { x.root = x.root.delete(b, item) })
	return x
}

// scatter yields b in pieces if it lists a few addresses. Addresses that are far
// apart share no bit, so together they would pass every test of the trie.
func (b Box) scatter(yield func(Box)) {
	for _, t := range b {
		spans := t.Set.shape.spans
		if len(spans) < 2 || len(spans) > 8 || t.Field.Width() <= 16 || !t.Set.shape.pattern.Mask.IsZero() {
			continue
		}
		for _, s := range spans {
			yield(b.Set(t.Field, Range(s.Lo, s.Hi)))
		}
		return
	}
	yield(b)
}

func (n *node[T]) isLeaf() bool { return n.entries != nil }

func (n *node[T]) branch(b Box) int {
	i, ok := b.find(n.field)
	if !ok {
		return either
	}
	return b[i].Set.Known().branch(int(n.bit))
}

func (p Pattern) branch(bit int) int {
	switch {
	case !p.Mask.Bit(bit):
		return either
	case p.Value.Bit(bit):
		return 1
	}
	return 0
}

// partition sorts entries by branch, in place.
func (n *node[T]) partition(entries []Entry[T]) [3][]Entry[T] {
	zeros, next, eithers := 0, 0, len(entries)
	for next < eithers {
		switch n.branch(entries[next].Box) {
		case 0:
			entries[zeros], entries[next] = entries[next], entries[zeros]
			zeros, next = zeros+1, next+1
		case 1:
			next++
		default:
			eithers--
			entries[eithers], entries[next] = entries[next], entries[eithers]
		}
	}
	return [3][]Entry[T]{entries[:zeros], entries[zeros:eithers], entries[eithers:]}
}

// An ancestry counts how often each field is tested on the way to a node.
type ancestry [NumFields]int

func (n *node[T]) insert(entries []Entry[T], above *ancestry) *node[T] {
	switch {
	case len(entries) == 0:
		return n
	case n == nil:
		return build(entries, above)
	case int(n.size)+len(entries) > int(n.rebuild):
		return build(n.collect(slices.Clip(entries)), above)
	}
	out := *n
	if n.isLeaf() {
		out.entries, out.sketches = append(make([]Entry[T], 0, len(n.entries)+len(entries)), n.entries...), slices.Clone(n.sketches)
		for _, e := range entries {
			i, _ := slices.BinarySearchFunc(out.entries, e, byRank)
			out.entries, out.sketches = slices.Insert(out.entries, i, e), slices.Insert(out.sketches, i, e.Box.sketch())
		}
		return out.summed()
	}
	above[n.field]++
	for i, part := range n.partition(entries) {
		out.branches[i] = n.branches[i].insert(part, above)
	}
	above[n.field]--
	return out.summed()
}

func (n *node[T]) delete(b Box, item T) *node[T] {
	if n == nil {
		return nil
	}
	out := *n
	if n.isLeaf() {
		if i := slices.IndexFunc(n.entries, func(e Entry[T]) bool { return e.Item == item }); i >= 0 {
			out.entries, out.sketches = slices.Concat(n.entries[:i], n.entries[i+1:]), slices.Concat(n.sketches[:i], n.sketches[i+1:])
		}
	} else {
		i := n.branch(b)
		out.branches[i] = n.branches[i].delete(b, item)
	}
	if out.summed().size == 0 {
		return nil
	}
	return &out
}

func byRank[T comparable](a, b Entry[T]) int { return cmp.Compare(a.Rank, b.Rank) }

// summed brings n's totals up to date.
func (n *node[T]) summed() *node[T] {
	n.size, n.classes, n.minRank = int32(len(n.entries)), 0, AnyRank
	for i := range n.entries {
		n.classes, n.minRank = n.classes|n.entries[i].Class, min(n.minRank, n.entries[i].Rank)
	}
	for _, b := range n.branches {
		if b != nil {
			n.size, n.classes, n.minRank = n.size+b.size, n.classes|b.classes, min(n.minRank, b.minRank)
		}
	}
	return n
}

func (n *node[T]) collect(into []Entry[T]) []Entry[T] {
	if n == nil {
		return into
	}
	into = append(into, n.entries...)
	for _, b := range n.branches {
		into = b.collect(into)
	}
	return into
}

func build[T comparable](entries []Entry[T], above *ancestry) *node[T] {
	if len(entries) == 0 {
		return nil
	}
	n := &node[T]{rebuild: int32(max(2*len(entries), leafSize))}
	const sample = 24
	if len(entries) <= leafSize || !n.chooseBit(entries, len(entries)/sample+1, above) && !n.chooseBit(entries, 1, above) {
		slices.SortStableFunc(entries, byRank)
		n.entries, n.sketches = slices.Clip(entries), make([]sketch, len(entries))
		for i := range entries {
			n.sketches[i] = entries[i].Box.sketch()
		}
		return n.summed()
	}
	above[n.field]++
	if parts := n.partition(entries); len(entries) < buildInParallel {
		for i, part := range parts {
			n.branches[i] = build(part, above)
		}
	} else {
		parallel.Each(len(parts), 1, func() func(int) { return func(i int) { n.branches[i] = build(parts[i], new(*above)) } })
	}
	above[n.field]--
	return n.summed()
}

// chooseBit finds the bit that tells the most pairs of entries apart, looking at
// one entry in every stride. A field counts for less each time that it has been
// tested, so that a query on any one field can skip most of the trie.
func (n *node[T]) chooseBit(entries []Entry[T], stride int, above *ancestry) bool {
	var seen [NumFields][2]Value // the bits that some entry fixes at 0, and at 1
	var fields Fields
	for i := 0; i < len(entries); i += stride {
		fields |= entries[i].Box.Fields()
		for _, t := range entries[i].Box {
			known := t.Set.Known()
			seen[t.Field][0] = seen[t.Field][0].Or(known.Mask.AndNot(known.Value))
			seen[t.Field][1] = seen[t.Field][1].Or(known.Value)
		}
	}
	best := 0.0
	for f := range fields.All() {
		telling := seen[f][0].And(seen[f][1])
		if telling.IsZero() {
			continue
		}
		var counts [128][2]int32
		for i := 0; i < len(entries); i += stride {
			if j, ok := entries[i].Box.find(f); ok {
				known := entries[i].Box[j].Set.Known()
				for rest := known.Mask.And(telling); !rest.IsZero(); rest = rest.And(rest.Prev()) {
					bit := rest.TrailingZeros()
					counts[bit][known.Value.Shr(bit).Lo&1]++
				}
			}
		}
		// High bits win a tie: more queries fix them.
		for bit := telling.Len() - 1; bit >= 0; bit-- {
			if score := float64(counts[bit][0]) * float64(counts[bit][1]) / float64(2+above[f]); score > best {
				best, n.field, n.bit = score, f, uint8(bit)
			}
		}
	}
	return best > 0
}
