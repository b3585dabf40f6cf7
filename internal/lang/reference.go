package lang

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// A reference is a symbol as a rule uses it, perhaps cut down by [i] or [i..j].
type reference struct {
	*symbol
	at           token
	offset, bits int // in the symbol's field
}

// A piece is the part of a reference that lies in one field.
type piece struct {
	fs.Slice
	shift int // where it starts in the reference
}

// pieces has one element, unless r spans registers of an xxreg.
func (r reference) pieces() (pieces []piece) {
	width := r.slice.Field.Width()
	for done := 0; done < r.bits; {
		at := r.offset + done
		n := min(r.bits-done, width-at%width)
		pieces = append(pieces, piece{fs.Slice{Field: r.slice.Field - fs.Field(at/width), Offset: at % width, Bits: n}, done})
		done += n
	}
	return pieces
}

func (r reference) isWhole() bool { return r.offset == 0 && r.bits == r.slice.Field.Width() }

// place returns the part of p, a pattern on a whole reference, that falls in this piece.
func (c piece) place(p fs.Pattern) fs.Pattern { return p.Moved(c.shift, c.Offset, c.Bits) }

// slices returns r's pieces, from its lowest bit up.
func (r reference) slices() (all []fs.Slice) {
	for _, piece := range r.pieces() {
		all = append(all, piece.Slice)
	}
	return all
}

func (s *scanner) vocabulary() (map[string]*symbol, []string) {
	if s.table.Datapath != nil {
		return logicalSymbols, logicalNames
	}
	return symbols, names
}

func (s *scanner) knows(name string) bool {
	known, _ := s.vocabulary()
	return known[name] != nil
}

// reference reads a symbol and its slice. others are more words that would fit here.
func (s *scanner) reference(inPacket bool, others ...string) reference {
	at := s.take()
	known, names := s.vocabulary()
	sym, ok := known[at.text]
	if !ok && s.table.Datapath == nil {
		sym, ok = s.own[at.text]
	}
	switch {
	case !at.isName():
		s.fail(at, "expected a field, found %s", at)
	case !ok && predicateTexts[at.text] != "":
		s.fail(at, "%s is a test, not a field", at)
	case !ok && len(others) > 0:
		s.unknown(at, "unknown action or field %s%s", at, suggestion(at.text, slices.Concat(others, names)))
	case !ok || sym.access == packetOnly && !inPacket:
		s.unknown(at, "unknown field %s%s", at, suggestion(at.text, names))
	}
	r := reference{sym, at, sym.slice.Offset, sym.slice.Bits}
	if !s.accept("[") {
		return r
	}
	low := s.number(0, sym.slice.Bits-1, "a bit of "+sym.name)
	high := low
	if s.accept("..") {
		high = s.number(low, sym.slice.Bits-1, "the last bit")
	}
	s.expect("]")
	if sym.notation == portName {
		s.fail(at, "%s holds a name, so it has no bits to select", sym.name)
	}
	r.offset, r.bits = r.offset+low, high-low+1
	return r
}
