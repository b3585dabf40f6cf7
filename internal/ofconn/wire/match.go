package wire

import (
	"errors"
	"fmt"
	"iter"
	"slices"
)

// Term tests the bits of Field that are set in Mask.
type Term struct {
	Field       Field
	Value, Mask Value
}

// Exact returns the term that tests the whole field.
func Exact(field Field, value Value) Term {
	return Term{Field: field, Value: value, Mask: field.FullMask()}
}

// Match is a conjunction of terms, held as OXM entries in canonical form. The
// empty Match takes every packet.
type Match string

// NewMatch returns the match that tests all of terms, in whatever order they
// come. Terms on one field are merged; where they test the same bit the later
// one wins. Prerequisites, such as EthType for IPv4Src, are the caller's to add.
func NewMatch(terms ...Term) Match {
	var room [16]Term
	sorted := room[:0]
	for _, t := range terms {
		t.Mask = t.Mask.and(t.Field.FullMask())
		t.Value = t.Value.and(t.Mask)
		// The switch stores the aliases as their underlying fields.
		switch t.Field {
		case XXReg0, XXReg1, XXReg2, XXReg3:
			first := Reg(4 * int(t.Field-XXReg0))
			for i := range 4 {
				offset := 96 - 32*i
				sorted = mergeTerm(sorted, Term{first + Field(i), Uint(t.Value.slice(offset, 32)), Uint(t.Mask.slice(offset, 32))})
			}
		case InPort16:
			if t.Mask == InPort16.FullMask() {
				t = Exact(InPort, Uint(uint64(widenPort(uint16(t.Value.Lo)))))
			}
			sorted = mergeTerm(sorted, t)
		default:
			sorted = mergeTerm(sorted, t)
		}
	}

	var buf [256]byte
	b := buf[:0]
	for _, t := range sorted {
		// A tagless packet has no priority, and a dump would leave the test out.
		if t.Field == VLANTCI && t.Mask.Lo&VLANPresent != 0 && t.Value.isZero() {
			t.Mask.Lo &^= vlanPriority
		}
		// A dump shows CTState with a mask even when it was sent with none.
		b = appendEntry(b, t, t.Mask != t.Field.FullMask() || t.Field == CTState)
	}
	return Match(b)
}

const vlanPriority = 0xe000

// mergeTerm adds t to terms, which are sorted by field.
func mergeTerm(terms []Term, t Term) []Term {
	if t.Mask.isZero() {
		return terms
	}
	i := len(terms)
	for i > 0 && terms[i-1].Field > t.Field {
		i--
	}
	if i > 0 && terms[i-1].Field == t.Field {
		old := &terms[i-1]
		old.Value = old.Value.andNot(t.Mask).or(t.Value)
		old.Mask = old.Mask.or(t.Mask)
		return terms
	}
	terms = append(terms, t)
	copy(terms[i+1:], terms[i:])
	terms[i] = t
	return terms
}

func appendEntry(b []byte, t Term, masked bool) []byte {
	info := &fields[t.Field]
	b = be.AppendUint32(b, info.id.header(info.size, masked))
	b = t.Value.appendTo(b, info.size)
	if masked {
		b = t.Mask.appendTo(b, info.size)
	}
	return b
}

// Terms returns the terms of m in field order. It leaves out fields that this
// package does not know, which only another controller's flows have.
func (m Match) Terms() []Term {
	var terms []Term
	for e := range m.entries() {
		if t, ok := e.term(); ok {
			t.Mask = t.Mask.and(t.Field.FullMask())
			terms = mergeTerm(terms, t)
		}
	}
	return terms
}

// Tests reports whether m has a term on a field.
func (m Match) Tests(field Field) bool {
	for e := range m.entries() {
		if t, ok := e.term(); ok && t.Field == field {
			return true
		}
	}
	return false
}

// check reports a term that the switch would refuse or not give back as sent.
func (m Match) check() error {
	for e := range m.entries() {
		if !e.masked {
			continue
		}
		t, known := e.term()
		if !known {
			continue
		}
		if !t.Field.Maskable() {
			return fmt.Errorf("%s cannot be matched with a mask", t.Field)
		}
		if priority := t.Mask.Lo & vlanPriority; t.Field == VLANTCI && priority != 0 {
			if priority != vlanPriority || t.Value.Lo&VLANPresent == 0 {
				return errors.New("a VLAN priority can only be matched whole, and on a tagged packet")
			}
		}
	}
	return nil
}

// canonical puts a match as the switch encodes it into the form of NewMatch.
// Masks stay as they are, and a match with an unknown field stays whole, as
// the switch deletes a flow only on being given the very same match.
func (m Match) canonical() Match {
	var room [16]Term
	sorted := room[:0]
	for e := range m.entries() {
		t, ok := e.term()
		if !ok {
			return m
		}
		sorted = mergeTerm(sorted, t)
	}
	var buf [256]byte
	b := buf[:0]
	for _, t := range sorted {
		b = appendEntry(b, t, t.Mask != lowOnes(8*fields[t.Field].size))
	}
	if string(b) == string(m) {
		return m
	}
	return Match(b)
}

// entry is one OXM type-length-value.
type entry struct {
	id      oxmID
	masked  bool
	payload string
}

const entryHeaderSize = 4

// entries yields the entries of m, up to the first that is cut short.
func (m Match) entries() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for rest := string(m); len(rest) >= entryHeaderSize; {
			header := uint32(valueOf(rest[:entryHeaderSize]).Lo)
			end := entryHeaderSize + int(header&0xff)
			if end > len(rest) || !yield(entry{oxmID(header >> 9), header&(1<<8) != 0, rest[entryHeaderSize:end]}) {
				return
			}
			rest = rest[end:]
		}
	}
}

// term decodes e. The mask of an unmasked entry covers all of its bytes.
func (e entry) term() (t Term, known bool) {
	payload, size := e.payload, 0
	switch e.id {
	case oxmVLANVID:
		t.Field, size = VLANTCI, 2
	case oxmVLANPCP:
		t.Field, size = VLANTCI, 1
	case oxmTCPFlags:
		if len(payload) < 4 || valueOf(payload[:4]).Lo != experimenterONF {
			return Term{}, false
		}
		t.Field, size, payload = TCPFlags, 2, payload[4:]
	default:
		t.Field = fieldByID[e.id]
		size = fields[t.Field].size
	}

	switch {
	case t.Field == 0:
		return Term{}, false
	case e.masked && len(payload) == 2*size:
		t.Value, t.Mask = valueOf(payload[:size]), valueOf(payload[size:])
	case !e.masked && len(payload) == size:
		t.Value, t.Mask = valueOf(payload), lowOnes(8*size)
	default:
		return Term{}, false
	}

	switch e.id {
	case oxmVLANVID:
		t.Mask.Lo &^= vlanPriority
	case oxmVLANPCP:
		t.Value, t.Mask = Uint(t.Value.Lo<<13), Uint(vlanPriority)
	}
	t.Value = t.Value.and(t.Mask)
	return t, true
}

// Lookup returns the value that terms give to field, or zero if they give none.
func Lookup(terms []Term, field Field) Value {
	if i := slices.IndexFunc(terms, func(t Term) bool { return t.Field == field }); i >= 0 {
		return terms[i].Value
	}
	return Value{}
}

const (
	matchTypeOXM    = 1
	matchHeaderSize = 4
)

// size returns the bytes that m takes in a message.
func (m Match) size() int { return padded(matchHeaderSize + len(m)) }

func (m Match) appendTo(b []byte) []byte {
	start := len(b)
	b = be.AppendUint16(b, matchTypeOXM)
	b = be.AppendUint16(b, uint16(matchHeaderSize+len(m)))
	return pad(append(b, m...), start)
}
