package lang

import (
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/internal/support/memory"
)

// SetHalt charges the matches that are read to a request's memory.
func (p *Parser) SetHalt(signal halt.Signal) { p.halt = signal }

// weigh returns what a match takes, with the spans of only some fields.
func weigh(m fs.Match, spansOf fs.Fields) (bytes int) {
	for _, b := range m {
		bytes += memory.Box + len(b)*memory.Term
		for _, t := range b {
			if spansOf.Has(t.Field) {
				bytes += t.Set.Pieces() * memory.Span
			}
		}
	}
	return bytes
}

// makeRoom ends the request unless it has room for the intersection of two matches.
// Where both test a field, every pair of boxes may get a copy of its set.
func (l *library) makeRoom(m, n fs.Match) {
	if len(m) > 1 || len(n) > 1 {
		common := m.Fields() & n.Fields()
		l.halt.Afford(len(n)*weigh(m, common) + len(m)*weigh(n, common))
	}
}

// affordable returns some values, or ends the request if it has no room to unite them.
func (l *library) affordable(v values) values {
	if !v.isSet || len(v.named) == 1 && len(v.members) == 0 {
		return v // A named set on its own is shared.
	}
	count := len(v.members)
	for _, named := range v.named {
		for _, sets := range named {
			for _, set := range sets {
				count += set.Pieces()
			}
		}
	}
	for _, group := range v.groups {
		count += len(group)
	}
	l.halt.Afford(count * memory.Constant)
	return v
}

// charge takes what a match keeps. A large set counts once, however many boxes share it.
func (l *library) charge(m fs.Match) {
	bytes := weigh(m, 0)
	for _, b := range m {
		for _, t := range b {
			if t.Set.Pieces() > 1 && !l.isCharged(t.Set) {
				bytes += t.Set.Pieces() * memory.Span
			}
		}
	}
	l.halt.Take(bytes)
}

func (l *library) isCharged(set fs.Set) (before bool) {
	const large = 32
	if l.charged != nil && set.Pieces() >= large {
		_, before = l.charged.LoadOrStore(set, true)
	}
	return before
}
