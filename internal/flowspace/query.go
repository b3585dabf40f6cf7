package flowspace

import "math"

// AnyRank selects entries whatever their rank.
const AnyRank = math.MaxUint32

// A sketch is what a box fixes of 64 bits that often tell rules apart. A leaf
// keeps them side by side, so that most entries are ruled out with no cache miss.
type sketch struct{ value, mask uint64 }

var sketched = [...]Slice{{IP4Src, 12, 20}, {IP4Dst, 12, 20}, {SrcPort, 0, 10}, {DstPort, 0, 10}, {IPProto, 0, 4}}

func (b Box) sketch() (s sketch) {
	for _, part := range sketched {
		s = sketch{s.value << part.Bits, s.mask << part.Bits}
		if i, ok := b.find(part.Field); ok {
			known, low := b[i].Set.Known(), uint64(1)<<part.Bits-1
			s = sketch{s.value | known.Value.Lo>>part.Offset&low, s.mask | known.Mask.Lo>>part.Offset&low}
		}
	}
	return s
}

func (p *Packet) sketch() (value uint64) {
	for _, part := range sketched {
		value = value<<part.Bits | p[part.Field].Lo>>part.Offset&(1<<part.Bits-1)
	}
	return value
}

// A query is what stays the same on the way down the trie.
type query[T comparable] struct {
	sketch
	classes Class
	maxRank *uint32
	yield   func(*Entry[T]) bool
}

func (q *query[T]) enters(n *node[T]) bool {
	return n != nil && n.classes&q.classes != 0 && n.minRank <= *q.maxRank
}

// Holding yields the entries of the given classes that hold p, until yield
// returns false.
func (x Index[T]) Holding(p *Packet, classes Class, yield func(*Entry[T]) bool) {
	maxRank := uint32(AnyRank)
	x.HoldingUpTo(p, classes, &maxRank, yield)
}

// HoldingUpTo is Holding for the entries up to a rank, which yield may lower.
func (x Index[T]) HoldingUpTo(p *Packet, classes Class, maxRank *uint32, yield func(*Entry[T]) bool) {
	q := query[T]{sketch{value: p.sketch()}, classes, maxRank, yield}
	q.holding(x.root, p)
}

func (q *query[T]) holding(n *node[T], p *Packet) bool {
	for ; q.enters(n); n = n.branches[either] {
		for i, s := range n.sketches {
			if q.value&s.mask != s.value {
				continue
			}
			e := &n.entries[i]
			if e.Rank > *q.maxRank {
				break
			}
			if e.Class&q.classes != 0 && e.Box.Has(p) && !q.yield(e) {
				return false
			}
		}
		if next := n.branches[p[n.field].Shr(int(n.bit)).Lo&1]; next != nil && !q.holding(next, p) {
			return false
		}
	}
	return true
}

// Overlapping yields the entries of the given classes that overlap b, until
// yield returns false. It reports whether it got to the end.
func (x Index[T]) Overlapping(b Box, classes Class, yield func(*Entry[T]) bool) bool {
	return x.OverlappingUpTo(b, classes, AnyRank, yield)
}

// OverlappingUpTo is Overlapping for the entries up to a rank.
func (x Index[T]) OverlappingUpTo(b Box, classes Class, maxRank uint32, yield func(*Entry[T]) bool) bool {
	q := query[T]{classes: classes, maxRank: &maxRank, yield: yield}
	if !q.enters(x.root) {
		return true
	}
	var g guide
	g.follow(b)
	q.sketch = b.sketch()
	return q.overlapping(x.root, &g, allSpans)
}

// A guide has what a box fixes of its first fields, which a query needs at every node.
type guide struct {
	box    Box
	fields Fields
	known  [8]Pattern
	// lists are the first fields in which the box has a few spans. Values that are far apart
	// share no bit, so only one by one do they rule a branch out.
	lists Fields
}

// A spanMask has a byte for each of a guide's lists, with a bit for each span that agrees with the way down the trie.
type spanMask uint64

const allSpans = ^spanMask(0)

func (g *guide) follow(b Box) {
	g.box, g.fields, g.lists = b, b.Fields(), 0
	for i, t := range b {
		if i < len(g.known) {
			g.known[i] = t.Set.Known()
		}
		if n := len(t.Set.shape.spans); n >= 2 && n <= 8 && g.lists.count() < 8 {
			g.lists = g.lists.With(t.Field)
		}
	}
}

func (g *guide) knownAt(term int) Pattern {
	if term < len(g.known) {
		return g.known[term]
	}
	return g.box[term].Set.Known()
}

// split returns the spans that are left on the branches for 0 and for 1 of a bit. A branch that the box cannot be on gets none.
func (g *guide) split(f Field, bit int, spans spanMask) (left [2]spanMask) {
	if left = [2]spanMask{spans, spans}; !g.fields.Has(f) {
		return left
	}
	i := (g.fields & (1<<f - 1)).count()
	if way := g.knownAt(i).branch(bit); way != either {
		left[way^1] = 0
	} else if g.lists.Has(f) {
		list, at := g.box[i].Set.shape.spans, 8*(g.lists&(1<<f-1)).count()
		for n, s := range list {
			if way := Range(s.Lo, s.Hi).Known().branch(bit); way != either {
				left[way^1] &^= 1 << (at + n)
			}
		}
		for way := range left {
			if left[way]>>at&(1<<len(list)-1) == 0 {
				left[way] = 0
			}
		}
	}
	return left
}

func (s sketch) agrees(t sketch) bool { return (s.value^t.value)&s.mask&t.mask == 0 }

func (q *query[T]) overlapping(n *node[T], g *guide, spans spanMask) bool {
	if n.isLeaf() {
		for i, s := range n.sketches {
			if !s.agrees(q.sketch) {
				continue
			}
			if e := &n.entries[i]; e.Rank <= *q.maxRank && e.Class&q.classes != 0 && e.Box.Overlaps(g.box) && !q.yield(e) {
				return false
			}
		}
		return true
	}
	// Wide entries first: a caller who needs just one is done the sooner.
	if wide := n.branches[either]; q.enters(wide) && !q.overlapping(wide, g, spans) {
		return false
	}
	for i, left := range g.split(n.field, int(n.bit), spans) {
		if left != 0 && q.enters(n.branches[i]) && !q.overlapping(n.branches[i], g, left) {
			return false
		}
	}
	return true
}
