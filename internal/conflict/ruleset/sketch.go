package ruleset

import (
	"slices"
	"sync"

	"github.com/flowpact/flowpact/internal/lang"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// A Sketch stands for all the rules of a table that make the same edits but for their constants, as
// the services of a balancer do. It says less than they do: that any of their packets may get any of
// their constants. What cannot happen with the sketch cannot happen with any of them, and that takes
// one question however many they are.
type Sketch struct {
	// Example is one of the rules. It has the class, the kind of choice and the TTL limits of all.
	Example *Entry
	// Match holds the packets of all, and Image what they make of them.
	Match, Image fs.Box
	// Edits are an outcome of the example. Values has, for each, the constants that the rules give, or is empty if all give the same.
	Edits  fs.Edits
	Values []fs.Set
}

// maxSketches is the most that are worth trying in place of the rules.
const maxSketches = 16

// Sketches returns those of the rules that edit and go on, or nil if the rules are too unlike.
func (t *Table) Sketches() []Sketch {
	if t.sketches == nil {
		return nil
	}
	return t.sketches()
}

// resketch puts the work off until a question meets many rules, which most never do.
func (t *Table) resketch() {
	rules := t.Rules
	t.sketches = sync.OnceValue(func() []Sketch { return sketchesOf(rules) })
}

func sketchesOf(rules fs.Index[*Entry]) (sketches []Sketch) {
	type group struct {
		Sketch
		boxes  fs.Match
		values [][]fs.Span
	}
	var groups []*group
	outcomes, done := 0, map[*lang.Actions]bool{}
	few := rules.Overlapping(nil, AnyEdit, func(found *fs.Entry[*Entry]) bool {
		e := found.Item
		seen, last := done[e.Actions], 0
		done[e.Actions] = true
		for nth, outcome := range e.Actions.Outcomes {
			at := slices.IndexFunc(groups, func(g *group) bool { return g.fits(e, outcome) })
			if at < 0 {
				at, groups = len(groups), append(groups, &group{Sketch: Sketch{Example: e, Edits: outcome}, values: make([][]fs.Span, len(outcome))})
			}
			g := groups[at]
			if outcomes++; nth == 0 || at != last {
				g.boxes = append(g.boxes, found.Box)
			}
			last = at
			for i, edit := range outcome {
				if varies(edit) && !seen {
					g.values[i] = append(g.values[i], fs.Span{Lo: edit.To.Value, Hi: edit.To.Value})
				}
			}
		}
		return len(groups) <= maxSketches
	})
	if !few || outcomes < 2*len(groups) {
		return nil
	}
	for _, g := range groups {
		g.Match, g.Values = g.boxes.Hull(), make([]fs.Set, len(g.Edits))
		for i, spans := range g.values {
			if values := fs.FromSpans(spans); values != fs.Only(g.Edits[i].To.Value) {
				g.Values[i] = values
			}
		}
		g.Image = g.image()
		sketches = append(sketches, g.Sketch)
	}
	return sketches
}

// varies reports whether the rules of a sketch may differ in an edit's constant. Where a packet goes, and whether it lives, is read off the edits.
func varies(e fs.Edit) bool {
	return e.Op == fs.Assign && e.To.Mask == e.Dst.Mask() && !fs.FieldsOf(fs.OutPort, fs.Flags, fs.IPTTL).Has(e.Dst.Field)
}

func (s *Sketch) fits(e *Entry, outcome fs.Edits) bool {
	ours, theirs := s.Example.Actions.Choice, e.Actions.Choice
	return e.Class() == s.Example.Class() && (ours == nil) == (theirs == nil) && (ours == nil || ours.Kind == theirs.Kind && ours.Hashes() == theirs.Hashes()) &&
		slices.EqualFunc(s.Edits, outcome, func(a, b fs.Edit) bool { return a == b || a.Dst == b.Dst && varies(a) && varies(b) })
}

// Vary returns the sketch's edits with each constant that differs read from a variable, from first on, and the packets whose
// variables hold such constants. It leaves the example's in the fields that are not live. ok is false if the variables run out.
func (s *Sketch) Vary(first fs.Field, live fs.Fields) (edits fs.Edits, values fs.Box, ok bool) {
	edits = slices.Clone(s.Edits)
	for i, set := range s.Values {
		if set.IsEmpty() || !(live | s.Edits.Read()).Has(edits[i].Dst.Field) {
			continue
		}
		variable := first + fs.Field(len(values))
		if variable == fs.NumFields {
			return nil, nil, false
		}
		edits[i], values = fs.CopyOf(edits[i].Dst, variable.Whole()), append(values, fs.Term{Field: variable, Set: set})
	}
	return edits, values, true
}

// Preimage returns packets, among them all that the edits of one of the rules turn into packets of m.
func (s *Sketch) Preimage(m fs.Match) fs.Match {
	edits, values, ok := s.Vary(fs.Variable, m.Fields())
	if !ok {
		return m.Free(s.Edits.Written())
	}
	return edits.Preimage(m).Intersect(fs.Match{values}).Free(values.Fields())
}

func (s *Sketch) image() fs.Box {
	edits, values, ok := s.Vary(fs.Variable, ^fs.Fields(0))
	if !ok {
		return s.Match.Free(s.Edits.Written())
	}
	b, _ := s.Match.Intersect(values)
	return edits.Image(b).Free(values.Fields())
}
