package flowspace

import (
	"slices"
	"sync/atomic"
)

// A Span is the values from Lo to Hi, both included.
type Span struct{ Lo, Hi Value }

// A Set is the values in some spans that also fit one bit pattern. That form is
// closed under intersection and never grows by surprise; a difference may take
// several sets. The zero Set is empty.
type Set struct {
	lo, hi Value  // lo is the least member; no member is above hi
	shape  *shape // nil if empty, solid if it is all of lo..hi
}

type shape struct {
	spans   []Span // sorted, with gaps between them
	pattern Pattern
	hash    atomic.Uint64                 // worked out on first use, as many rules may share a large set
	fewest  atomic.Pointer[fieldPatterns] // likewise
}

var solid = new(shape)

// Only returns the set that holds just v.
func Only(v Value) Set { return Set{v, v, solid} }

// Range returns the values from lo to hi, both included.
func Range(lo, hi Value) Set {
	if hi.Less(lo) {
		return Set{}
	}
	return Set{lo, hi, solid}
}

// Masked returns the values of a field of the given width that fit p.
func Masked(p Pattern, width int) Set {
	free := Ones(width).AndNot(p.Mask)
	if free == Ones(free.Len()) {
		return Range(p.Value, p.Value.Or(free))
	}
	return newSet([]Span{{Hi: Ones(width)}}, p)
}

// FromSpans returns the union of spans, which it reorders and keeps.
func FromSpans(spans []Span) Set {
	slices.SortFunc(spans, func(a, b Span) int { return a.Lo.Compare(b.Lo) })
	merged := spans[:0]
	for _, s := range spans {
		last := len(merged) - 1
		if last >= 0 && (!merged[last].Hi.Less(s.Lo) || merged[last].Hi.Next() == s.Lo) {
			merged[last].Hi = greater(merged[last].Hi, s.Hi)
		} else {
			merged = append(merged, s)
		}
	}
	if len(merged) < cap(merged)/2 {
		merged = slices.Clone(merged) // The set may live long.
	}
	return newSet(merged, Pattern{})
}

func newSet(spans []Span, p Pattern) Set {
	for i, s := range spans {
		least, ok := p.ceiling(s.Lo)
		if !ok || s.Hi.Less(least) {
			continue
		}
		if i == len(spans)-1 && (p.Mask.IsZero() || least == s.Hi) {
			return Set{least, s.Hi, solid}
		}
		return Set{least, spans[len(spans)-1].Hi, &shape{spans: spans[i:], pattern: p}}
	}
	return Set{}
}

// IsEmpty reports whether s has no member.
func (s Set) IsEmpty() bool { return s.shape == nil }

// Min returns the least member of a set that has one.
func (s Set) Min() Value { return s.lo }

// Single returns the member of a set that has exactly one.
func (s Set) Single() (Value, bool) {
	if s.shape == nil || s.shape == solid {
		return s.lo, s.shape == solid && s.lo == s.hi
	}
	return s.lo, !s.shape.pattern.Mask.IsZero() && Only(s.lo).Contains(s)
}

// Spans returns spans that hold every member. If exact, they hold nothing else.
// The caller must not change them.
func (s Set) Spans() (spans []Span, exact bool) {
	switch s.shape {
	case nil:
		return nil, true
	case solid:
		return []Span{{s.lo, s.hi}}, true
	}
	return s.shape.spans, s.shape.pattern.Mask.IsZero()
}

// spans is Spans for hot paths: one is room for a solid set's only span.
func (s Set) spans(one *[1]Span) []Span {
	if s.shape == solid {
		one[0] = Span{s.lo, s.hi}
		return one[:]
	}
	return s.shape.spans
}

// from drops the spans that end below v.
func from(spans []Span, v Value) []Span {
	if len(spans) == 0 || !spans[0].Hi.Less(v) {
		return spans
	}
	// Galloping keeps a walk along two lists of like length linear.
	below, above := 0, 1
	for above < len(spans) && spans[above].Hi.Less(v) {
		below, above = above, 4*above
	}
	for above = min(above, len(spans)); above-below > 1; {
		if middle := (below + above) / 2; spans[middle].Hi.Less(v) {
			below = middle
		} else {
			above = middle
		}
	}
	return spans[above:]
}

// Has reports whether v is a member.
func (s Set) Has(v Value) bool {
	if s.shape == nil || v.Less(s.lo) || s.hi.Less(v) {
		return false
	}
	return s.shape == solid || s.shape.pattern.Fits(v) && !v.Less(from(s.shape.spans, v)[0].Lo)
}

func (s Set) apart(t Set) bool {
	return s.shape == nil || t.shape == nil || s.hi.Less(t.lo) || t.hi.Less(s.lo)
}

// common yields the spans that a and b share. It skips by bisection, so a small
// set against a large one costs the logarithm.
func common(a, b []Span, yield func(Span) bool) {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0].Hi.Less(b[0].Lo):
			a = from(a, b[0].Lo)
		case b[0].Hi.Less(a[0].Lo):
			b = from(b, a[0].Lo)
		case !yield(Span{greater(a[0].Lo, b[0].Lo), lesser(a[0].Hi, b[0].Hi)}):
			return
		case a[0].Hi.Less(b[0].Hi):
			a = a[1:]
		default:
			b = b[1:]
		}
	}
}

// Overlaps reports whether s and t share a member.
func (s Set) Overlaps(t Set) (found bool) {
	if s.apart(t) {
		return false
	}
	if s.shape == t.shape {
		return true
	}
	if !s.shape.pattern.Agrees(t.shape.pattern) {
		return false
	}
	both := s.shape.pattern.with(t.shape.pattern)
	var a, b [1]Span
	common(s.spans(&a), t.spans(&b), func(c Span) bool {
		least, ok := both.ceiling(c.Lo)
		found = ok && !c.Hi.Less(least)
		return !found
	})
	return found
}

// Intersect returns the members that s and t share.
func (s Set) Intersect(t Set) Set {
	switch {
	case s.apart(t):
		return Set{}
	case s.shape == solid && t.shape == solid:
		return Set{greater(s.lo, t.lo), lesser(s.hi, t.hi), solid}
	case s.shape == t.shape, t.encloses(s):
		return s
	case s.encloses(t):
		return t
	case !s.shape.pattern.Agrees(t.shape.pattern):
		return Set{}
	}
	return newSet(s.commonSpans(t), s.shape.pattern.with(t.shape.pattern))
}

func (s Set) commonSpans(t Set) (spans []Span) {
	var a, b [1]Span
	common(s.spans(&a), t.spans(&b), func(c Span) bool {
		spans = append(spans, c)
		return true
	})
	return spans
}

// encloses is a quick sufficient test for Contains.
func (s Set) encloses(t Set) bool {
	return s.shape == solid && !t.lo.Less(s.lo) && !s.hi.Less(t.hi)
}

// Contains reports whether every member of t is in s.
func (s Set) Contains(t Set) bool {
	switch {
	case t.shape == nil, s.encloses(t):
		return true
	case !s.Has(t.lo), t.shape.pattern.Mask.IsZero() && !s.Has(t.hi):
		return false
	case t.lo == t.hi:
		return true
	case s.shape == t.shape:
		return s.shape != solid
	case s.shape.pattern.Mask.IsZero() && t.shape.pattern.Mask.IsZero():
		var a, b [1]Span
		spans := s.spans(&a)
		return !slices.ContainsFunc(t.spans(&b), func(inner Span) bool {
			spans = from(spans, inner.Lo)
			return len(spans) == 0 || inner.Lo.Less(spans[0].Lo) || spans[0].Hi.Less(inner.Hi)
		})
	}
	return len(t.Minus(s)) == 0
}

// Equal reports whether s and t have the same members.
func (s Set) Equal(t Set) bool { return s == t || s.Contains(t) && t.Contains(s) }

// Minus returns disjoint sets, none empty, that hold the members of s not in t.
func (s Set) Minus(t Set) []Set {
	switch {
	case s.shape == nil:
		return nil
	case !s.Overlaps(t):
		return []Set{s}
	}
	var pieces []Set
	keep := func(spans []Span, p Pattern) {
		if piece := newSet(spans, p); !piece.IsEmpty() {
			pieces = append(pieces, piece)
		}
	}
	var a, b [1]Span
	keep(outside(s.spans(&a), t.spans(&b)), s.shape.pattern)

	// Inside t's spans, a member escapes by its first bit that differs from t's pattern.
	agreed := s.shape.pattern
	open := t.shape.pattern.Mask.AndNot(agreed.Mask)
	if open.IsZero() {
		return pieces
	}
	inside := s.commonSpans(t)
	for !open.IsZero() {
		one := bit(open.TrailingZeros())
		keep(inside, agreed.with(Pattern{one.AndNot(t.shape.pattern.Value), one}))
		agreed = agreed.with(Pattern{one.And(t.shape.pattern.Value), one})
		open = open.AndNot(one)
	}
	return pieces
}

// outside returns the parts of a that are not in b.
func outside(a, b []Span) (rest []Span) {
	for len(a) > 0 {
		if b = from(b, a[0].Lo); len(b) == 0 {
			return append(rest, a...)
		}
		// A few members often leave a long list, whose other spans are copied in runs.
		if below := len(a) - len(from(a, b[0].Lo)); below > 0 {
			rest, a = append(slices.Grow(rest, len(a)), a[:below]...), a[below:]
			continue
		}
		s := a[0]
		for a = a[1:]; ; {
			if b = from(b, s.Lo); len(b) == 0 || s.Hi.Less(b[0].Lo) {
				rest = append(rest, s)
				break
			}
			if s.Lo.Less(b[0].Lo) {
				rest = append(rest, Span{s.Lo, b[0].Lo.Prev()})
			}
			if !b[0].Hi.Less(s.Hi) {
				break
			}
			s.Lo = b[0].Hi.Next()
		}
	}
	return rest
}

// Hull returns a set that holds s and t. If exact, it holds nothing else.
func (s Set) Hull(t Set) (hull Set, exact bool) {
	switch {
	case s.Contains(t):
		return s, true
	case t.Contains(s):
		return t, true
	}
	a, exactA := s.Spans()
	b, exactB := t.Spans()
	return FromSpans(slices.Concat(a, b)), exactA && exactB
}

// Known returns a pattern that every member fits.
func (s Set) Known() Pattern {
	mask := Ones(s.lo.Xor(s.hi).Len()).Not()
	return Pattern{s.lo.And(mask), mask}.with(s.shape.pattern)
}

// Patterns returns disjoint patterns on width bits whose union is s. A span
// becomes the fewest prefixes that make it up.
func (s Set) Patterns(width int) (patterns []Pattern) {
	if s.shape == nil {
		return nil
	}
	var one [1]Span
	for _, span := range s.spans(&one) {
		for lo := span.Lo; ; {
			free := min(lo.TrailingZeros(), lo.Xor(span.Hi).Len())
			if span.Hi.Less(lo.Or(Ones(free))) {
				free--
			}
			if prefix := (Pattern{lo, Ones(width).AndNot(Ones(free))}); prefix.Agrees(s.shape.pattern) {
				patterns = append(patterns, prefix.with(s.shape.pattern))
			}
			if lo = lo.Or(Ones(free)); lo == span.Hi {
				break
			}
			lo = lo.Next()
		}
	}
	return patterns
}

// Pieces returns the number of spans of a set that is not empty.
func (s Set) Pieces() int { return max(len(s.shape.spans), 1) }
