package flowspace

import "slices"

// A Term limits one field to a set that is not empty.
type Term struct {
	Field Field
	Set   Set
}

// A Box is the packets that satisfy all of its terms, which are sorted by
// field. The nil Box is every packet. No box is empty: operations that could
// make one say so instead.
type Box []Term

func (b Box) find(f Field) (int, bool) {
	for i := range b {
		if b[i].Field >= f {
			return i, b[i].Field == f
		}
	}
	return len(b), false
}

// Get returns the values that f has in b.
func (b Box) Get(f Field) Set {
	if i, ok := b.find(f); ok {
		return b[i].Set
	}
	return domains[f]
}

// Set returns b with the values of f replaced by s, which is not empty.
func (b Box) Set(f Field, s Set) Box {
	i, ok := b.find(f)
	rest := b[i:]
	if ok {
		rest = rest[1:]
	}
	out := append(make(Box, 0, i+1+len(rest)), b[:i]...)
	if !s.Contains(domains[f]) {
		out = append(out, Term{f, s})
	}
	return append(out, rest...)
}

// Narrow returns the part of b in which f is in s.
func (b Box) Narrow(f Field, s Set) (Box, bool) {
	old := b.Get(f)
	switch s = old.Intersect(s); s {
	case Set{}:
		return nil, false
	case old:
		return b, true
	}
	return b.Set(f, s), true
}

// Free returns b without its terms on the given fields.
func (b Box) Free(fields Fields) Box {
	if b.Fields()&fields == 0 {
		return b
	}
	return slices.DeleteFunc(slices.Clone(b), func(t Term) bool { return fields.Has(t.Field) })
}

// Fields returns the fields that b limits.
func (b Box) Fields() (fields Fields) {
	for i := range b {
		fields = fields.With(b[i].Field)
	}
	return fields
}

// Has reports whether p is in b.
func (b Box) Has(p *Packet) bool {
	for i := range b {
		if !b[i].Set.Has(p[b[i].Field]) {
			return false
		}
	}
	return true
}

// Corner sets p to a packet of b, with the usual value wherever b allows it.
func (b Box) Corner(p *Packet) {
	*p = usual
	for i := range b {
		p[b[i].Field] = b[i].Field.pick(b[i].Set)
	}
}

// Overlaps reports whether b and c share a packet.
func (b Box) Overlaps(c Box) bool {
	// Lists are compared last, as bounds alone tell most boxes apart.
	var lists Fields
	for i, j := 0, 0; i < len(b) && j < len(c); {
		switch {
		case b[i].Field < c[j].Field:
			i++
		case b[i].Field > c[j].Field:
			j++
		case b[i].Set.hi.Less(c[j].Set.lo) || c[j].Set.hi.Less(b[i].Set.lo):
			return false
		default:
			if b[i].Set.shape != c[j].Set.shape {
				lists = lists.With(b[i].Field)
			}
			i, j = i+1, j+1
		}
	}
	for f := range lists.All() {
		if !b.Get(f).Overlaps(c.Get(f)) {
			return false
		}
	}
	return true
}

// Intersect returns the packets that b and c share.
func (b Box) Intersect(c Box) (Box, bool) {
	switch {
	case len(b) == 0:
		return c, true
	case len(c) == 0:
		return b, true
	case !b.Overlaps(c):
		return nil, false
	}
	out := make(Box, 0, (b.Fields() | c.Fields()).count())
	for len(b) > 0 && len(c) > 0 {
		switch {
		case b[0].Field < c[0].Field:
			out, b = append(out, b[0]), b[1:]
		case b[0].Field > c[0].Field:
			out, c = append(out, c[0]), c[1:]
		default:
			out, b, c = append(out, Term{b[0].Field, b[0].Set.Intersect(c[0].Set)}), b[1:], c[1:]
		}
	}
	return append(append(out, b...), c...), true
}

// IntersectAll returns the packets of b that are in every one of the boxes.
func (b Box) IntersectAll(boxes []Box) (Box, bool) {
	fields := b.Fields() | Match(boxes).Fields()
	out := make(Box, 0, fields.count())
	for f := range fields.All() {
		s := b.Get(f)
		for _, c := range boxes {
			if i, ok := c.find(f); ok {
				s = s.Intersect(c[i].Set)
			}
		}
		if s.IsEmpty() {
			return nil, false
		}
		out = append(out, Term{f, s})
	}
	return out, true
}

// Cuts returns in how many fields b leaves out values that c has. The fewer,
// the fewer pieces remain of c without b.
func (b Box) Cuts(c Box) (cuts int) {
	for i := range b {
		if !b[i].Set.Contains(c.Get(b[i].Field)) {
			cuts++
		}
	}
	return cuts
}

// Contains reports whether every packet of c is in b.
func (b Box) Contains(c Box) bool {
	for i := range b {
		if !b[i].Set.Contains(c.Get(b[i].Field)) {
			return false
		}
	}
	return true
}

// Minus yields disjoint boxes that hold the packets of b not in c, until yield
// returns false. It reports whether it got to the end.
func (b Box) Minus(c Box, yield func(Box) bool) bool {
	if !b.Overlaps(c) {
		return yield(b)
	}
	// Inner fields first, so that a witness keeps to the rule's own protocol if it can.
	for i := len(c) - 1; i >= 0; i-- {
		f, have := c[i].Field, b.Get(c[i].Field)
		if c[i].Set == have || c[i].Set.encloses(have) {
			continue
		}
		pieces := have.Minus(c[i].Set)
		for _, piece := range pieces {
			if !yield(b.Set(f, piece)) {
				return false
			}
		}
		if len(pieces) > 0 && i > 0 {
			b = b.Set(f, have.Intersect(c[i].Set))
		}
	}
	return true
}

// Hull returns a box that holds b and c, and perhaps more.
func (b Box) Hull(c Box) (hull Box) {
	for _, t := range b {
		if s, _ := t.Set.Hull(c.Get(t.Field)); !s.Contains(domains[t.Field]) {
			hull = append(hull, Term{t.Field, s})
		}
	}
	return hull
}

// A Match is the packets that are in any of its boxes. The nil Match is no packet.
type Match []Box

// Everything is the match of every packet.
func Everything() Match { return Match{nil} }

// Hull returns a box that holds all of m, which is not empty, and perhaps more.
func (m Match) Hull() (hull Box) {
	for _, t := range m[0] {
		var spans []Span
		if !slices.ContainsFunc(m, func(b Box) bool { return b.Get(t.Field) != t.Set }) {
			hull = append(hull, t)
			continue
		}
		if slices.ContainsFunc(m, func(b Box) bool { return !b.Fields().Has(t.Field) }) {
			continue
		}
		for _, b := range m {
			var one [1]Span
			spans = append(spans, b.Get(t.Field).spans(&one)...)
		}
		if s := FromSpans(spans); !s.Contains(domains[t.Field]) {
			hull = append(hull, Term{t.Field, s})
		}
	}
	return hull
}

// Encloses reports whether a single box of m holds all of b.
func (m Match) Encloses(b Box) bool {
	return slices.ContainsFunc(m, func(held Box) bool { return held.Contains(b) })
}

// Free returns m without its terms on the given fields.
func (m Match) Free(fields Fields) Match {
	freed := make(Match, len(m))
	for i, b := range m {
		freed[i] = b.Free(fields)
	}
	return freed
}

// Has reports whether p is in m.
func (m Match) Has(p *Packet) bool {
	_, ok := m.Holding(p)
	return ok
}

// Holding returns a box of m that holds p.
func (m Match) Holding(p *Packet) (Box, bool) {
	for _, b := range m {
		if b.Has(p) {
			return b, true
		}
	}
	return nil, false
}

// Fields returns the fields that some box limits.
func (m Match) Fields() (fields Fields) {
	for _, b := range m {
		fields |= b.Fields()
	}
	return fields
}

// Overlaps reports whether a box of m overlaps a box of n.
func (m Match) Overlaps(n Match) bool {
	return slices.ContainsFunc(m, func(b Box) bool { return slices.ContainsFunc(n, b.Overlaps) })
}

// Intersect returns the packets that m and n share.
func (m Match) Intersect(n Match) (both Match) {
	for _, b := range m {
		for _, c := range n {
			if common, ok := b.Intersect(c); ok {
				both = append(both, common)
			}
		}
	}
	return both
}

// Same reports whether m and n have equal boxes in the same order.
func (m Match) Same(n Match) bool {
	if len(m) == len(n) && len(m) > 0 && &m[0] == &n[0] {
		return true // A rule that is submitted again keeps its match.
	}
	return slices.EqualFunc(m, n, func(b, c Box) bool {
		return slices.EqualFunc(b, c, func(s, t Term) bool { return s.Field == t.Field && s.Set.Equal(t.Set) })
	})
}

// Digest returns a hash of how m is written out. It is the same in every run,
// so it may be stored.
func (m Match) Digest() (h Digest) {
	for _, b := range m {
		for _, t := range b {
			h = h.Add(uint64(t.Field)).value(t.Set.lo).value(t.Set.hi)
			if t.Set.shape != solid {
				h = h.Add(uint64(t.Set.shape.digest()))
			}
		}
		h = h.Add(NumFields)
	}
	return h
}

func (s *shape) digest() Digest {
	h := Digest(s.hash.Load())
	if h == 0 {
		for _, span := range s.spans {
			h = h.value(span.Lo).value(span.Hi)
		}
		h = h.value(s.pattern.Value).value(s.pattern.Mask)
		s.hash.Store(uint64(h))
	}
	return h
}

// A Digest is a running hash.
type Digest uint64

// Add mixes n into the hash, with SplitMix64's finaliser.
func (h Digest) Add(n uint64) Digest {
	x := uint64(h) ^ n + 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return Digest(x ^ x>>31)
}

func (h Digest) value(v Value) Digest { return h.Add(v.Hi).Add(v.Lo) }
