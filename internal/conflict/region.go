package conflict

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// A pipeline is tables in order, with the packets that can enter the first.
//
// Its two questions, where packets come from and where they get to, are answered
// generously: any edit may or may not have been made. One answer then holds for
// the real packet and for each view of it that a transaction expects, and the
// walker makes it exact.
type pipeline struct {
	tables []*Table
	entry  fs.Box
}

func newPipeline(tables []*Table) pipeline { return pipeline{tables, entering(testedBy(tables))} }

var untranslated = fs.Masked(fs.Pattern{Mask: fs.V(fs.CtSNAT | fs.CtDNAT)}, 8).Intersect(fs.CtState.Domain())

// entering returns the packets that enter a chain, as far as the given fields show.
func entering(tested fs.Fields) (b fs.Box) {
	for f := range (tested & pipelineFields).All() {
		b = b.Set(f, fs.Only(fs.Value{}))
	}
	if tested.Has(fs.CtState) {
		b = b.Set(fs.CtState, untranslated)
	}
	return b
}

// origins returns entering packets, among them all that can be in m at table at.
func (l pipeline) origins(m fs.Match, at int) fs.Match {
	// Past a few dozen edits, walking forwards over all of them is as quick.
	o := originSearch{l.tables, 64}
	from := o.of(m, at)
	if o.left < 0 {
		from = nil
		for _, b := range m {
			from = append(from, b.Free(writtenBy(l.tables[:at])))
		}
	}
	if l.entry == nil {
		return from
	}
	return from.Intersect(fs.Match{l.entry})
}

type originSearch struct {
	tables []*Table
	left   int
}

func (o *originSearch) of(m fs.Match, at int) fs.Match {
	fields := m.Fields()
	for at > 0 && o.tables[at-1].written&fields == 0 {
		at--
	}
	if at == 0 || o.left < 0 {
		return m
	}
	at--
	from := slices.Clip(o.of(m, at))
	for _, e := range o.editsInto(m, at) {
		for _, outcome := range e.Actions.Outcomes {
			if before := outcome.Preimage(m); len(before) > 0 && o.left >= 0 {
				more := o.of(e.Match, at).Intersect(o.of(before, at))
				from, o.left = append(from, more...), o.left-len(more)/2
			}
		}
	}
	return from
}

// editsInto returns the rules of a table whose edits may put a packet in m.
func (o *originSearch) editsInto(m fs.Match, at int) (found []*Entry) {
	t, earlier := o.tables[at], writtenBy(o.tables[:at])
	for _, kind := range t.editKinds {
		if kind.written&m.Fields() == 0 {
			continue
		}
		// The rule matches on the real packet, and m may be about another view of it.
		unsure := earlier
		if kind.read&earlier != 0 {
			unsure |= kind.written
		}
		for _, b := range m {
			t.results.Overlapping(b.Free(unsure&^kind.fixed), anyEdit, func(e *fs.Entry[*Entry]) bool {
				if e.Item.Actions.Written == kind.written {
					found = append(found, e.Item)
				}
				o.left--
				return o.left >= 0
			})
		}
	}
	return distinct(found)
}

// spread calls visit for each table with a box that holds all that the packets
// of b can have become on their way to it. If asked, it returns boxes that hold
// all that they can become in the end.
func spread(tables []*Table, b fs.Box, toTheEnd bool, visit func(*Table, fs.Box)) (last fs.Match) {
	for i, t := range tables {
		if visit(t, b); !toTheEnd && i == len(tables)-1 {
			return nil
		}
		if toTheEnd && t.rewritten != 0 {
			last = append(last, t.widen(b, anyForward, t.edited&headerFields))
		}
		b = t.widen(b, anyEdit, t.written)
	}
	return append(last, b)
}

// widen returns a box that holds b, and what t's rules of some classes make of
// it by their edits to the given fields.
func (t *Table) widen(b fs.Box, classes fs.Class, edited fs.Fields) fs.Box {
	if edited &= b.Fields(); edited == 0 {
		return b
	}
	const many = 16
	var outcomes []fs.Edits
	few := t.rules.Overlapping(b, classes, func(e *fs.Entry[*Entry]) bool {
		if a := e.Item.Actions; a.Written&edited != 0 {
			outcomes = append(outcomes, a.Outcomes[:min(len(a.Outcomes), many)]...)
		}
		return len(outcomes) < many
	})
	if !few {
		return b.Free(edited)
	}
	// The other fields may have long lists, which there is no need to compare.
	wider := b.Free(^t.edited)
	for _, outcome := range outcomes {
		wider = wider.Hull(outcome.Image(b))
	}
	wider, _ = wider.Intersect(b.Free(t.edited))
	return wider
}

// A scope is where a rule's facts may have changed. The nil scope is everywhere.
type scope = fs.Match

// An impact lists the rules that some packets may meet, each with those packets.
type impact struct {
	order  []*Entry
	scopes map[*Entry]scope
	// left counts down the pairs that it is worth listing.
	left int
}

func newImpact(rules int) *impact { return &impact{scopes: map[*Entry]scope{}, left: 4*rules + 64} }

// add notes that the entering packets in origin may be in b when they reach t.
func (im *impact) add(t *Table, classes fs.Class, b, origin fs.Box) {
	if t == nil || t.undo {
		return
	}
	t.rules.Overlapping(b, classes, func(found *fs.Entry[*Entry]) bool {
		const widest = 256
		e := found.Item
		switch s, listed := im.scopes[e]; {
		case !listed:
			im.order, im.scopes[e] = append(im.order, e), scope{origin}
		case len(s) == widest:
			im.scopes[e] = nil
		case s != nil && !s[len(s)-1].Contains(origin):
			im.scopes[e] = append(s, origin)
		}
		im.left--
		return !im.overflowed()
	})
}

func (im *impact) overflowed() bool { return im.left < 0 }

// within returns the part of m that is in s.
func within(m fs.Match, s scope) fs.Match {
	if s == nil {
		return m
	}
	return m.Intersect(s)
}

// stale reports whether a change within s may have spoilt a witness.
func stale(w fs.Witness, s scope) bool {
	if s == nil {
		return true
	}
	p := w.Packet()
	return s.Has(&p)
}
