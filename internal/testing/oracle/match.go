package oracle

import "slices"

// A Match is a set of packets.
type Match struct {
	Has func(Packet) bool
	// tests holds every comparison that Has may make.
	tests []test
}

// A test asks whether some bits of a field are in one of the spans.
type test struct {
	slice
	spans []span
}

type span struct{ low, high uint32 }

func (t test) equals(u test) bool { return t.slice == u.slice && slices.Equal(t.spans, u.spans) }

func (t test) passes(value uint32) bool {
	value = t.of(value)
	for _, s := range t.spans {
		if s.low <= value && value <= s.high {
			return true
		}
	}
	return false
}

func (t test) match(negated bool) Match {
	return Match{func(p Packet) bool {
		// Edits replayed on another packet can take its TTL below zero, which is no value at all.
		belowZero := t.field == TTL && p[TTL] > 0xff
		return !belowZero && t.passes(p[t.field]) != negated
	}, []test{t}}
}

func oneOf(f Field, values ...uint32) test {
	t := test{slice: whole(f)}
	for _, v := range values {
		t.spans = append(t.spans, span{v, v})
	}
	return t
}

func constant(holds bool) Match { return Match{Has: func(Packet) bool { return holds }} }

func (m Match) and(n Match) Match {
	return Match{func(p Packet) bool { return m.Has(p) && n.Has(p) }, m.testsWith(n)}
}

func (m Match) or(n Match) Match {
	return Match{func(p Packet) bool { return m.Has(p) || n.Has(p) }, m.testsWith(n)}
}

func (m Match) testsWith(n Match) []test { return slices.Concat(m.tests, n.tests) }

// names reports whether m compares the field with anything.
func (m Match) names(f Field) bool {
	return slices.ContainsFunc(m.tests, func(t test) bool { return t.field == f })
}
