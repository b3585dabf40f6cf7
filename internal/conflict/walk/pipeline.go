package walk

import (
	"iter"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// A Pipeline is tables in order, with the packets that can enter the first.
//
// Its two questions, where packets come from and where they get to, are answered
// generously: any edit may or may not have been made. One answer then holds for
// the real packet and for each view of it that a transaction expects, and the
// walker makes it exact.
type Pipeline struct {
	Tables []*ruleset.Table
	Entry  fs.Box
}

// NewPipeline returns the pipeline of a whole chain, which packets enter with clear registers.
func NewPipeline(tables []*ruleset.Table) Pipeline {
	tested := ruleset.TestedBy(tables)
	if len(tables) > 0 && tables[0].Egress {
		tested &^= SetByIngress
	}
	return Pipeline{tables, Entering(tested)}
}

// SetByIngress holds the fields that may have any value as a packet enters the egress half.
const SetByIngress fs.Fields = 1<<fs.OutPort | 1<<fs.Flags | 1<<fs.CtState

var untranslated = fs.Masked(fs.Pattern{Mask: fs.V(fs.CtSNAT | fs.CtDNAT)}, 8).Intersect(fs.CtState.Domain())

// Entering returns the packets that enter a chain, as far as the given fields show.
func Entering(tested fs.Fields) (b fs.Box) {
	for f := range (tested & ruleset.PipelineFields).All() {
		b = b.Set(f, fs.Only(fs.Value{}))
	}
	if tested.Has(fs.CtState) {
		b = b.Set(fs.CtState, untranslated)
	}
	return b
}

// Origins returns entering packets, among them all that can be in m at table at.
func (l Pipeline) Origins(m fs.Match, at int) fs.Match {
	// Past a few dozen edits, walking forwards over all of them is as quick.
	if at < len(l.Tables) {
		m = m.Free(jumbled(l.Tables[at]))
	}
	o := originSearch{l.Tables, make([]fs.Fields, at+1), 64}
	for i, t := range l.Tables[:at] {
		o.earlier[i+1] = o.earlier[i] | t.Written
	}
	from := o.of(m, at)
	if o.left < 0 {
		from = m.Free(o.earlier[at])
	}
	if l.Entry == nil {
		return from
	}
	return from.Intersect(fs.Match{l.Entry})
}

// DirectFirst yields the same packets as [Pipeline.Origins] in two lots. The first is those that enter as m names
// them. It answers most questions, and the second is then not worked out.
func (l Pipeline) DirectFirst(m fs.Match, at int) iter.Seq[fs.Match] {
	return func(yield func(fs.Match) bool) {
		if direct := m.Intersect(fs.Match{l.Entry}); yield(direct) {
			yield(slices.DeleteFunc(slices.Clone(l.Origins(m, at)), direct.Encloses))
		}
	}
}

// jumbled returns the fields that may have any value at a table, as its transaction's tables run in any order.
func jumbled(t *ruleset.Table) fs.Fields {
	if !t.Jumps {
		return 0
	}
	return ruleset.WrittenBy(t.Siblings)
}

// fewEdits is how many are quicker to look at than their sketches.
const fewEdits = 8

type originSearch struct {
	tables []*ruleset.Table
	// earlier holds, for each table, the fields that those before it write.
	earlier []fs.Fields
	left    int
}

func (o *originSearch) of(m fs.Match, at int) fs.Match {
	fields := m.Fields()
	for at > 0 && o.tables[at-1].Written&fields == 0 {
		at--
	}
	if at == 0 || o.left < 0 {
		return m
	}
	if at--; o.tables[at].Jumps {
		return o.of(m.Free(jumbled(o.tables[at])), at)
	}
	// A rule may match in another view than m is about, but all views agree on what nothing has written.
	compatible := func(hit, before fs.Match) bool { return hit.Free(o.earlier[at]).Overlaps(before) }
	if t := o.tables[at]; t.Results.Len() > fewEdits && t.Sketches() != nil && !slices.ContainsFunc(t.Sketches(), func(s ruleset.Sketch) bool {
		return s.Edits.Written()&fields != 0 && compatible(fs.Match{s.Match}, s.Preimage(m))
	}) {
		return o.of(m, at)
	}
	edits, few := o.editsInto(m, at)
	if !few && o.tables[at].Sketches() == nil {
		return o.of(m.Free(o.tables[at].Written), at) // The other fields still tell one network from the rest.
	}
	from := slices.Clip(o.of(m, at))
	add := func(hit, before fs.Match) {
		// An edit adds nothing if its packets were in m without it.
		if o.left >= 0 && compatible(hit, before) && slices.ContainsFunc(before, func(b fs.Box) bool { return !m.Encloses(b) }) {
			o.left--
			more := o.of(hit, at).Intersect(o.of(before, at))
			from, o.left = append(from, more...), o.left-len(more)/2
		}
	}
	if !few {
		for _, s := range o.tables[at].Sketches() {
			add(fs.Match{s.Match}, s.Preimage(m))
		}
	}
	for _, e := range edits {
		for _, outcome := range e.Actions.Outcomes {
			add(e.Match, outcome.Preimage(m))
		}
	}
	return from
}

// editsInto returns the rules of a table whose edits may put a packet in m, if they are few.
func (o *originSearch) editsInto(m fs.Match, at int) (found []*ruleset.Entry, few bool) {
	const many = 24
	t, earlier := o.tables[at], o.earlier[at]
	for _, kind := range t.EditKinds {
		if kind.Written&m.Fields() == 0 {
			continue
		}
		// The rule matches on the real packet, and m may be about another view of it.
		unsure := earlier
		if kind.Read&earlier != 0 {
			unsure |= kind.Written
		}
		others := 0 // Those of other kinds are passed over, but not by the thousand.
		for _, b := range m {
			if b = b.Free(unsure &^ kind.Fixed); mayLeadInto(t, kind, b) && !t.Results.Overlapping(b, ruleset.AnyEdit, func(e *fs.Entry[*ruleset.Entry]) bool {
				if e.Item.Actions.Written == kind.Written {
					found = append(found, e.Item)
				} else if e.Item.Actions.Written&m.Fields() != 0 {
					others++
				}
				return len(found) < many && others < 8*many
			}) {
				return nil, false
			}
		}
	}
	return ruleset.Distinct(found), true
}

// mayLeadInto is the quick look at a large table, whose index may not tell its rules apart by the fields of b.
func mayLeadInto(t *ruleset.Table, kind ruleset.EditKind, b fs.Box) bool {
	const large = 128
	return t.Results.Len() < large || t.Sketches() == nil || slices.ContainsFunc(t.Sketches(), func(s ruleset.Sketch) bool {
		return s.Edits.Written()&^kind.Written == 0 && s.Image.Overlaps(b)
	})
}

// Spread calls visit for each table with a box that holds all that the packets
// of b can have become on their way to it. If asked, it returns boxes that hold
// all that they can become in the end.
func Spread(tables []*ruleset.Table, b fs.Box, toTheEnd bool, visit func(*ruleset.Table, fs.Box)) (last fs.Match) {
	for i, t := range tables {
		b = b.Free(jumbled(t))
		if visit(t, b); !toTheEnd && i == len(tables)-1 {
			return nil
		}
		if toTheEnd && t.Rewritten != 0 {
			last = append(last, widen(t, b, ruleset.AnyForward, t.Edited&ruleset.HeaderFields))
		}
		b = widen(t, b, ruleset.AnyEdit, t.Written)
	}
	return append(last, b)
}

// widen returns a box that holds b, and what t's rules of some classes make of
// it by their edits to the given fields.
func widen(t *ruleset.Table, b fs.Box, classes fs.Class, edited fs.Fields) fs.Box {
	if edited &= b.Fields(); edited == 0 {
		return b
	}
	const many = 16
	var outcomes []fs.Edits
	seen := 0
	few := t.Rules.Overlapping(b, classes, func(e *fs.Entry[*ruleset.Entry]) bool {
		if a := e.Item.Actions; a.Written&edited != 0 {
			outcomes = append(outcomes, a.Outcomes[:min(len(a.Outcomes), many)]...)
		}
		seen++
		return len(outcomes) < many && seen < 4*many
	})
	if !few {
		return b.Free(edited)
	}
	// The other fields may have long lists, which there is no need to compare.
	wider := b.Free(^t.Edited)
	for _, outcome := range outcomes {
		wider = wider.Hull(outcome.Image(b))
	}
	wider, _ = wider.Intersect(b.Free(t.Edited))
	return wider
}
