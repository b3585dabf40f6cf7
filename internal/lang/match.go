package lang

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/support/memory"
)

// A matchParser turns text straight into sets. Each method takes negate, which
// says that an odd number of "!" encloses it: pushing negation down to the
// comparisons is what keeps their prerequisites positive.
type matchParser struct {
	scanner
	*library
	depth int
}

func parseMatch(s scanner, named *library) (m fs.Match, err error) {
	defer finish(&err)
	s.part = "match"
	p := matchParser{scanner: s, library: named}
	if p.take(); p.token.text == "" {
		p.fail(p.token, `the match is empty; "1" matches every packet`)
	}
	m = p.expression(false)
	if p.token.text != "" {
		p.fail(p.token, `expected "&&" or "||", found %s`, p.token)
	}
	p.charge(m)
	return m, nil
}

func (p *matchParser) expression(negate bool) fs.Match {
	m := p.operand(negate)
	joint := p.token
	if joint.text != "&&" && joint.text != "||" {
		return m
	}
	all := (joint.text == "&&") != negate
	if !all {
		m = slices.Clone(m)
	}
	var room [8]fs.Box
	simple := room[:0] // operands of one box, which are intersected in one go
	gathered := 0      // bytes in operands that are yet to be merged
	defer func() { p.halt.Take(-gathered) }()
	for p.accept(joint.text) {
		at := p.token
		switch next := p.operand(negate); {
		case all && len(next) == 1:
			simple = append(simple, next[0])
		case all:
			m = p.intersect(at, m, next)
		default:
			weight := weigh(next, next.Fields()) + len(next)*memory.Alternative
			gathered += weight
			p.halt.Take(weight)
			if m = append(m, next...); len(m) > MaxMembers {
				p.tooMany(at)
			}
		}
	}
	if p.token.text == "&&" || p.token.text == "||" {
		p.fail(p.token, `"&&" and "||" are mixed here; add parentheses to say which comes first`)
	}
	if !all {
		return p.bounded(joint, merge(m))
	}
	if len(m) > 1 {
		p.makeRoom(m, fs.Match{slices.Concat(simple...)})
	}
	var narrowed fs.Match
	for _, b := range m {
		if b, ok := b.IntersectAll(simple); ok {
			narrowed = append(narrowed, b)
		}
	}
	return merge(narrowed)
}

func (p *matchParser) intersect(at token, m, n fs.Match) fs.Match {
	if len(m)*len(n) > 64*MaxAlternatives {
		p.tooMany(at)
	}
	p.makeRoom(m, n)
	return p.bounded(at, merge(m.Intersect(n)))
}

func (p *matchParser) bounded(at token, m fs.Match) fs.Match {
	if len(m) > MaxAlternatives {
		p.tooMany(at)
	}
	return m
}

func (p *matchParser) tooMany(at token) {
	p.fail(at, "the match has more than %d alternatives; use sets, or split it into several rules", MaxAlternatives)
}

// merge joins boxes that differ in one field only, so that a == 1 || a == 2
// costs no more than a == {1, 2}.
func merge(m fs.Match) fs.Match {
	if !mayMerge(m) {
		return m
	}
	for f := range m.Fields().All() {
		type family struct {
			rest   fs.Box
			values valueSet
		}
		var families []*family
		byRest := map[fs.Digest]*family{}
		for _, b := range m {
			rest := fs.Match{b.Free(fs.Fields(0).With(f))}
			key := rest.Digest()
			fam := byRest[key]
			if fam == nil || !rest.Same(fs.Match{fam.rest}) {
				fam = &family{rest: rest[0]}
				byRest[key], families = fam, append(families, fam)
			}
			fam.values.add(b.Get(f))
		}
		if len(families) == len(m) {
			continue
		}
		m = nil
		for _, fam := range families {
			for _, s := range fam.values.sets() {
				m = append(m, fam.rest.Set(f, s))
			}
		}
	}
	return m
}

func (p *matchParser) operand(negate bool) fs.Match {
	at := p.token
	if p.depth++; p.depth > MaxNesting {
		p.fail(at, "the match is nested more than %d deep", MaxNesting)
	}
	var m fs.Match
	switch {
	case p.accept("("):
		m = p.expression(negate)
		p.expect(")")
	case p.accept("!"):
		switch {
		case p.token.isName():
			m = p.test(!negate, true)
		case p.token.startsValue():
			m = p.valueFirst(!negate, true)
		default:
			m = p.operand(!negate)
		}
	case at.isName():
		m = p.test(negate, false)
	case at.startsValue():
		m = p.valueFirst(negate, false)
	default:
		p.fail(at, "expected a field or a test, found %s", at)
	}
	p.depth--
	return m
}

// opposite gives the operator that holds where another fails, and mirrored the
// one that means the same with its sides exchanged.
var (
	opposite = map[string]string{"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
	mirrored = map[string]string{"==": "==", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
)

func (t token) startsValue() bool {
	return t.isWord() || t.isString() || t.text == "{" || t.isSetName()
}

func (t token) isComparison() bool {
	switch t.text {
	case "==", "!=", "<", "<=", ">", ">=":
		return true
	}
	return false
}

// test reads a predicate, a one-bit field or a comparison that starts with its field.
func (p *matchParser) test(negate, afterNot bool) fs.Match {
	if pred, ok := lookupPredicate(p.token.text); ok && !p.knows(p.token.text) {
		if p.take(); p.token.isComparison() {
			op := p.take()
			negate = negate != p.negates(op, p.take())
		}
		return pred.match(negate)
	}
	r := p.reference(p.inPacket)
	switch op := p.token; {
	case op.isComparison() && afterNot:
		p.fail(r.at, `put the comparison after "!" in parentheses`)
	case op.isComparison():
		p.take()
		return p.compare(r, op.text, p.affordable(p.values()), negate)
	case op.text == "=":
		p.fail(op, `a match compares with "==", not "="`)
	case r.bits != 1:
		p.fail(op, "expected a comparison after %s, found %s", r.name, op)
	}
	return p.compare(r, "==", values{at: r.at, first: constant{value: fs.V(1)}}, negate)
}

// negates reports whether comparing a predicate with a value, as in "== 0", negates it.
func (p *matchParser) negates(op, value token) bool {
	if op.text != "==" && op.text != "!=" || value.text != "0" && value.text != "1" {
		p.fail(op, "a test can only be compared with 0 or 1")
	}
	return (op.text == "==") == (value.text == "0")
}

// valueFirst reads 1, 0, a comparison that starts with its value, or a range.
func (p *matchParser) valueFirst(negate, afterNot bool) fs.Match {
	low := p.affordable(p.values())
	op := p.token
	if !op.isComparison() {
		if low.at.text != "0" && low.at.text != "1" {
			p.fail(op, "expected a comparison after %s, found %s", low.at, op)
		}
		if (low.at.text == "1") != negate {
			return fs.Everything()
		}
		return nil
	}
	if p.take(); afterNot {
		p.fail(low.at, `put the comparison after "!" in parentheses`)
	}
	if pred, ok := lookupPredicate(p.token.text); ok && !p.knows(p.token.text) {
		p.take()
		return pred.match(negate != p.negates(op, low.at))
	}
	r := p.reference(p.inPacket)
	m := p.compare(r, mirrored[op.text], low, negate)
	if !p.token.isComparison() {
		return m
	}
	second := p.take()
	if op.text[0] != second.text[0] || op.text[0] != '<' && op.text[0] != '>' {
		p.fail(second, "a range is written low <= field <= high")
	}
	high := p.values()
	if order := low.first.value.Compare(high.first.value); order > 0 && op.text[0] == '<' || order < 0 && op.text[0] == '>' {
		p.badConstant(low.at, "the range from %s to %s runs backwards", low.at.text, high.at.text)
	}
	n := p.compare(r, second.text, high, negate)
	if negate {
		return merge(slices.Concat(m, n))
	}
	return p.intersect(second, m, n)
}

// mayMerge is false only if any two boxes differ in more than one field, as most do.
func mayMerge(m fs.Match) bool {
	const few = 8
	if len(m) > few {
		return true
	}
	for i, a := range m {
		for _, b := range m[:i] {
			differences := 0
			for f := range (a.Fields() | b.Fields()).All() {
				if !a.Get(f).Equal(b.Get(f)) {
					differences++
				}
			}
			if differences <= 1 {
				return true
			}
		}
	}
	return false
}
