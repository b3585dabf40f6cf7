package flowspace

import (
	"iter"

	"github.com/flowpact/flowpact/internal/support/halt"
)

// A Search looks for packets within a budget of work. Whether a union of boxes
// covers another is as hard as SAT, so a search may give up: once Exhausted, a
// "no" from it means nothing.
type Search struct {
	// Budget is the work left, in probes.
	Budget int
	// Halt is checked at each probe.
	Halt halt.Signal
}

// Spend takes work from the budget and reports whether there was enough.
func (s *Search) Spend(work int) bool {
	s.Budget -= work
	return s.Budget >= 0
}

// Exhausted reports whether the budget has run out.
func (s *Search) Exhausted() bool { return s.Budget < 0 }

// An Obstacle is a box around a rejected packet in which no packet will do,
// except perhaps those in its holes.
type Obstacle struct {
	Box Box
	// Holes may be nil. It is given the part of the search that lies in Box.
	Holes func(within Box) iter.Seq[Box]
}

// A Widest chooses an obstacle among several boxes that hold a rejected packet. It keeps
// the one that leaves the fewest pieces of Within to search.
type Widest[T any] struct {
	Within Box
	// WinsTie reports whether an item replaces an equally good one. If nil, the first stays.
	WinsTie func(offered, kept T) bool

	// Item and Box are the choice so far, if Found.
	Item  T
	Box   Box
	Found bool
	cuts  int
}

// Offer considers the box of an item, and reports whether a wider box is still possible.
func (w *Widest[T]) Offer(item T, b Box) bool {
	if cuts := b.Cuts(w.Within); !w.Found || cuts < w.cuts || cuts == w.cuts && w.WinsTie != nil && w.WinsTie(item, w.Item) {
		w.Item, w.Box, w.Found, w.cuts = item, b, true, cuts
	}
	return w.cuts > 0
}

// A Probe tests p, a packet of b. To reject p it returns an obstacle that holds it.
type Probe func(p *Packet, b Box) (o Obstacle, rejected bool)

// Find looks in b for a packet that probe accepts, and leaves it in p. It tries
// one packet, and splits b only around what was in the way.
func (s *Search) Find(b Box, p *Packet, probe Probe) bool {
	if s.Halt.Check(); !s.Spend(1) {
		return false
	}
	b.Corner(p)
	var o Obstacle
	var rejected bool
	if p[IPFrag].Lo&FragLater != 0 {
		o.Box, rejected = impossible.Holding(p)
	}
	if !rejected {
		if o, rejected = probe(p, b); !rejected {
			return !s.Exhausted()
		}
	}
	for _, t := range o.Box {
		if have := b.Get(t.Field); have != t.Set {
			s.Spend(have.Pieces() / 32)
		}
	}
	if !b.Minus(o.Box, func(piece Box) bool { return !s.Find(piece, p, probe) && !s.Exhausted() }) {
		return !s.Exhausted()
	}
	if o.Holes == nil {
		return false
	}
	within, _ := b.Intersect(o.Box)
	for hole := range o.Holes(within) {
		if piece, ok := within.Intersect(hole); ok && s.Find(piece, p, probe) {
			return true
		}
		if s.Exhausted() {
			break
		}
	}
	return false
}

// Outside looks for a packet that is in m and not in n, and leaves it in p.
func (s *Search) Outside(m, n Match, p *Packet) bool {
	probe := func(p *Packet, _ Box) (Obstacle, bool) {
		s.Spend(len(n) / 16)
		b, ok := n.Holding(p)
		return Obstacle{Box: b}, ok
	}
	for _, b := range m {
		if s.Find(b, p, probe) {
			return true
		}
	}
	return false
}

// Common looks for a packet that is in both m and n, and leaves it in p.
func (s *Search) Common(m, n Match, p *Packet) bool {
	s.Spend(len(m) * len(n) / 16)
	return s.Outside(m.Intersect(n), nil, p)
}

// Covers reports whether every packet of n is in m.
func (s *Search) Covers(m, n Match) bool {
	if len(m) == 1 && len(n) == 1 && !(m.Fields() | n.Fields()).Has(IPFrag) {
		return m[0].Contains(n[0])
	}
	return !s.Outside(n, m, new(Packet))
}

// A Relation says how two sets of packets lie to each other.
type Relation string

// The four relations.
const (
	Equal     Relation = "equal"
	Contain   Relation = "contains" // one holds the other, and more
	Intersect Relation = "intersect"
	Disjoint  Relation = "disjoint"
)

// Relate returns the relation of m and n, whatever their spelling.
func (s *Search) Relate(m, n Match) Relation {
	if !m.Overlaps(n) || (m.Fields()|n.Fields()).Has(IPFrag) && !s.Common(m, n, new(Packet)) {
		return Disjoint
	}
	switch wider, narrower := s.Covers(m, n), s.Covers(n, m); {
	case wider && narrower:
		return Equal
	case wider || narrower:
		return Contain
	}
	return Intersect
}
