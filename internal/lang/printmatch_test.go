package lang

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// FormatMatch writes a match so that it reads back as the same packets in a
// table, which for the chain is the zero Table. Long names need [Names.Spell].
func FormatMatch(t Table, m fs.Match) string {
	symbols := printable(t)
	var boxes []string
	for _, b := range m {
		var terms []string
		for f := range b.Fields().All() {
			if f != fs.Datapath {
				terms = append(terms, formatField(symbolsOf(symbols, f, fs.Match{b}), f, b.Get(f)))
			}
		}
		boxes = append(boxes, allOf(terms))
	}
	return anyOf(boxes)
}

func allOf(terms []string) string { return joined(terms, " && ", "1") }
func anyOf(terms []string) string { return joined(terms, " || ", "0") }

func joined(terms []string, operator, none string) string {
	if len(terms) > 1 {
		return "(" + strings.Join(terms, operator) + ")"
	}
	return cmp.Or(strings.Join(terms, ""), none)
}

// printable returns the symbols that a table's rules may use, narrowest first.
func printable(t Table) []*symbol {
	known, _ := (&scanner{table: t}).vocabulary()
	all := slices.DeleteFunc(slices.Collect(maps.Values(known)), func(s *symbol) bool { return s.access == packetOnly })
	slices.SortFunc(all, func(a, b *symbol) int { return cmp.Or(a.slice.Bits-b.slice.Bits, strings.Compare(a.name, b.name)) })
	return all
}

// symbolsOf returns those that name bits of f in some of the packets.
func symbolsOf(symbols []*symbol, f fs.Field, packets fs.Match) []*symbol {
	return slices.DeleteFunc(slices.Clone(symbols), func(s *symbol) bool {
		return s.slice.Field != f || s.slice.Bits > f.Width() || !s.requires.Overlaps(packets)
	})
}

// formatField writes a test by the symbols for all of f, of which a port has one
// for each protocol, or else by those for its parts.
func formatField(symbols []*symbol, f fs.Field, values fs.Set) string {
	var tests []string
	for _, s := range symbols {
		if s.slice.IsWhole() {
			tests = append(tests, formatTest(s, values))
		}
	}
	if tests != nil {
		return anyOf(tests)
	}
	for _, p := range values.Patterns(f.Width()) {
		var parts []string
		for _, s := range symbols {
			if part := s.partOf(p); !part.Mask.IsZero() {
				parts = append(parts, s.name+" == "+formatPattern(part, s.notation, s.slice.Bits))
			}
		}
		tests = append(tests, allOf(parts))
	}
	return anyOf(tests)
}

// partOf returns what a pattern on a whole field says of s.
func (s *symbol) partOf(p fs.Pattern) fs.Pattern { return p.Moved(s.slice.Offset, 0, s.slice.Bits) }

// formatTest takes the shortest of a range, the members, and the values that are left out.
func formatTest(s *symbol, values fs.Set) string {
	f := s.slice.Field
	if s.notation == portName && values.Has(fs.Ones(f.Width())) {
		return s.name + " != " + formatSet(s, f.Domain().Minus(values)...)
	}
	forms := []string{s.name + " == " + formatSet(s, values)}
	if spans, exact := values.Spans(); exact && s.notation != portName {
		forms = append(forms, s.name+" != "+formatSet(s, f.Domain().Minus(values)...))
		if len(spans) == 1 {
			forms = append(forms, format(spans[0].Lo, s.notation)+" <= "+s.name+" <= "+format(spans[0].Hi, s.notation))
		}
	}
	return slices.MinFunc(forms, func(a, b string) int { return len(a) - len(b) })
}

func formatSet(s *symbol, sets ...fs.Set) string {
	var members []string
	for _, set := range sets {
		for _, p := range set.Patterns(s.slice.Bits) {
			if s.notation != portName {
				members = append(members, formatPattern(p, s.notation, s.slice.Bits))
				continue
			}
			// Neighbouring names have run together, and a name takes no mask.
			for v := p.Value; p.Fits(v); v = v.Next() {
				members = append(members, format(v, portName))
			}
		}
	}
	if len(members) == 1 {
		return members[0]
	}
	return "{" + strings.Join(members, ", ") + "}"
}

func formatPattern(p fs.Pattern, n notation, bits int) string {
	open := fs.Ones(bits).AndNot(p.Mask)
	switch {
	case open.IsZero():
		return format(p.Value, n)
	case !n.isAddress():
		n = hex
	case n != macAddress && open == fs.Ones(open.Len()):
		return format(p.Value, n) + "/" + format(fs.V(uint64(bits-open.Len())), decimal)
	}
	return format(p.Value, n) + "/" + format(p.Mask, n)
}
