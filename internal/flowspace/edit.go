package flowspace

import "slices"

// A Slice is Bits bits of a field, from bit Offset up.
type Slice struct {
	Field        Field
	Offset, Bits int
}

// Whole returns the slice that is all of f.
func (f Field) Whole() Slice { return Slice{f, 0, f.Width()} }

// IsWhole reports whether s is all of its field.
func (s Slice) IsWhole() bool { return s.Bits == s.Field.Width() }

// Mask returns the bits of the field that s covers.
func (s Slice) Mask() Value { return Ones(s.Bits).Shl(s.Offset) }

// An Op is a kind of edit.
type Op uint8

const (
	// Assign sets the bits of Dst that To masks.
	Assign Op = iota
	// Copy puts Src in Dst. Between whole fields of unequal width, the value must fit.
	Copy
	// Decrement takes one from Dst, which must be above zero.
	Decrement
	// Shift adds To.Value to Dst, a field of at most 16 bits, and wraps around.
	Shift
)

// An Edit changes one field of a packet.
type Edit struct {
	Op       Op
	Dst, Src Slice
	To       Pattern
}

// SetTo returns the edit that gives all of f the value v.
func SetTo(f Field, v Value) Edit { return SetBits(f, Pattern{v, Ones(f.Width())}) }

// Clear returns the edits that make some fields zero. They have no room to append to.
func Clear(fields Fields) (edits Edits) {
	for f := range fields.All() {
		edits = append(edits, SetTo(f, Value{}))
	}
	return slices.Clip(edits)
}

// SetBits returns the edit that makes f fit p.
func SetBits(f Field, p Pattern) Edit { return Edit{Op: Assign, Dst: f.Whole(), To: p} }

// CopyOf returns the edit that puts src in dst.
func CopyOf(dst, src Slice) Edit { return Edit{Op: Copy, Dst: dst, Src: src} }

// Swap returns the edits that exchange two slices of one size.
func Swap(a, b Slice) Edits {
	held := Slice{Scratch, 0, a.Bits}
	if a.IsWhole() && b.IsWhole() {
		held = Scratch.Whole()
	}
	return Edits{CopyOf(held, a), CopyOf(a, b), CopyOf(b, held)}
}

func (e *Edit) wholeCopy() bool { return e.Op == Copy && e.Dst.IsWhole() && e.Src.IsWhole() }

// Edits are made in order.
type Edits []Edit

// Then returns es followed by more, and leaves both as they are.
func (es Edits) Then(more Edits) Edits {
	if len(es) == 0 {
		return more
	}
	return append(slices.Clip(es), more...)
}

// Written returns the fields that the edits may change.
func (es Edits) Written() (fields Fields) {
	for i := range es {
		fields = fields.With(es[i].Dst.Field)
	}
	return fields &^ FieldsOf(Scratch)
}

// Read returns the fields that the edits copy from.
func (es Edits) Read() (fields Fields) {
	for i := range es {
		if es[i].Op == Copy {
			fields = fields.With(es[i].Src.Field)
		}
	}
	return fields &^ FieldsOf(Scratch)
}

// Apply makes the edits to p.
func (es Edits) Apply(p *Packet) {
	for i := range es {
		e := &es[i]
		dst := &p[e.Dst.Field]
		switch {
		case e.Op == Assign:
			*dst = dst.AndNot(e.To.Mask).Or(e.To.Value)
		case e.Op == Decrement:
			*dst = dst.Prev()
		case e.Op == Shift:
			*dst = V(dst.Lo + e.To.Value.Lo).And(e.Dst.Mask())
		case e.wholeCopy():
			*dst = p[e.Src.Field]
		default:
			*dst = dst.AndNot(e.Dst.Mask()).Or(p[e.Src.Field].And(e.Src.Mask()).Shr(e.Src.Offset).Shl(e.Dst.Offset))
		}
	}
	p[Scratch] = Value{}
}

// Preimage returns exactly the packets that the edits turn into packets of m.
func (es Edits) Preimage(m Match) Match {
	for i := len(es) - 1; i >= 0 && len(m) > 0; i-- {
		if !m.Fields().Has(es[i].Dst.Field) {
			continue
		}
		var before Match
		for _, b := range m {
			before = es[i].preimage(b, before)
		}
		m = before
	}
	return m
}

func (e *Edit) preimage(b Box, out Match) Match {
	f := e.Dst.Field
	i, ok := b.find(f)
	if !ok {
		return append(out, b)
	}
	want, rest := b[i].Set, b.Free(FieldsOf(f))
	keep := func(b Box, f Field, s Set) {
		if b, ok := b.Narrow(f, s); ok {
			out = append(out, b)
		}
	}
	switch {
	case e.Op == Assign && e.To.Mask == Ones(f.Width()):
		if want.Has(e.To.Value) {
			out = append(out, rest)
		}
	case e.Op == Decrement:
		keep(rest, f, want.shifted(f.Width(), +1))
	case e.Op == Shift:
		keep(rest, f, want.rotated(f.Width(), 1<<f.Width()-int(e.To.Value.Lo)))
	case e.wholeCopy():
		keep(rest, e.Src.Field, want)
	case e.Op == Assign && !f.Tells(want, e.To.Mask):
		out = append(out, b)
	case e.Op == Assign:
		for _, p := range f.Patterns(want) {
			if p.Agrees(e.To) {
				keep(rest, f, Masked(p.without(e.To.Mask), f.Width()))
			}
		}
	default:
		for _, p := range f.Patterns(want) {
			if b, ok := rest.Narrow(f, Masked(p.without(e.Dst.Mask()), f.Width())); ok {
				keep(b, e.Src.Field, Masked(p.Moved(e.Dst.Offset, e.Src.Offset, e.Dst.Bits), e.Src.Field.Width()))
			}
		}
	}
	return out
}

// rotated is shifted upwards, with what falls off the top coming in at the bottom.
func (s Set) rotated(width, by int) Set {
	var all []Span
	for _, part := range [...]Set{s.shifted(width, by), s.shifted(width, by-1<<width)} {
		if !part.IsEmpty() {
			spans, _ := part.Spans()
			all = append(all, spans...)
		}
	}
	return FromSpans(all)
}

// shifted moves every member of a set on a narrow field up or down, and
// leaves out those that fall off an end.
func (s Set) shifted(width, by int) Set {
	spans, exact := s.Spans()
	var moved []Span
	move := func(lo, hi uint64) {
		if lo, hi := max(int(lo)+by, 0), min(int(hi)+by, 1<<width-1); lo <= hi {
			moved = append(moved, Span{V(uint64(lo)), V(uint64(hi))})
		}
	}
	for _, span := range spans {
		if exact {
			move(span.Lo.Lo, span.Hi.Lo)
			continue
		}
		for n := span.Lo.Lo; n <= span.Hi.Lo; n++ {
			if s.Has(V(n)) {
				move(n, n)
			}
		}
	}
	return FromSpans(moved)
}

// Image returns a box that holds what the edits make of b's packets. It may hold
// more, as a box cannot say that two fields are equal.
func (es Edits) Image(b Box) Box {
	if len(es) == 0 {
		return b
	}
	b = append(make(Box, 0, (b.Fields()|es.Written()).count()), b...)
	for i := range es {
		e := &es[i]
		f := e.Dst.Field
		var after Set
		switch {
		case e.Op == Assign && e.To.Mask == Ones(f.Width()):
			after = Only(e.To.Value)
		case e.Op == Decrement:
			if after = b.Get(f); after != domains[f] {
				after = after.shifted(f.Width(), -1)
			}
		case e.Op == Shift:
			after = b.Get(f).rotated(f.Width(), int(e.To.Value.Lo))
		case e.wholeCopy():
			after = b.Get(e.Src.Field)
		default:
			mask, put := e.To.Mask, e.To
			if e.Op == Copy {
				mask, put = e.Dst.Mask(), b.Get(e.Src.Field).Known().Moved(e.Src.Offset, e.Dst.Offset, e.Dst.Bits)
			}
			after = Masked(b.Get(f).Known().without(mask.Or(Ones(f.Width()).Not())).with(put), f.Width())
		}
		if after = after.Intersect(domains[f]); after.IsEmpty() {
			after = domains[f]
		}
		switch at, held := b.find(f); {
		case after.Contains(domains[f]):
			if held {
				b = slices.Delete(b, at, at+1)
			}
		case held:
			b[at].Set = after
		default:
			b = slices.Insert(b, at, Term{f, after})
		}
	}
	return b.Free(FieldsOf(Scratch))
}
