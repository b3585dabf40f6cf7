package ruleset

import (
	"slices"
	"sync"
	"sync/atomic"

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
	s := t.sketching
	if s == nil {
		return nil
	}
	s.once.Do(func() {
		s.sketches = s.draw()
		s.done.Store(true)
	})
	return s.sketches
}

// A sketching puts the work off until a question meets many rules, which most never do.
type sketching struct {
	rules fs.Index[*Entry]
	// base, if set, are earlier sketches that only need to be widened for the rules added since. They still
	// hold the rules that have gone, so changes counts all that has happened since they were last drawn anew.
	base    []Sketch
	added   []*Entry
	changes int

	once     sync.Once
	done     atomic.Bool
	sketches []Sketch
}

// resketch takes note of rules that have come, or of one that has gone.
func (t *Table) resketch(added []*Entry, removed *Entry) {
	old := t.sketching
	t.sketching = &sketching{rules: t.Rules}
	if old == nil {
		return
	}
	base, pending, changes := old.base, old.added, old.changes+max(len(added), 1)
	if old.done.Load() {
		base, pending = old.sketches, nil
	}
	const mostChanges = 64
	if base != nil && changes <= t.Rules.Len()/16 && len(pending)+len(added) <= mostChanges &&
		!slices.ContainsFunc(base, func(s Sketch) bool { return s.Example == removed }) {
		pending = slices.DeleteFunc(slices.Concat(pending, added), func(e *Entry) bool { return e == removed || e.Class()&AnyEdit == 0 })
		t.sketching.base, t.sketching.added, t.sketching.changes = base, pending, changes
	}
}

// A sketchDraft gathers what a sketch must hold, beside what it holds already if it has been drawn.
type sketchDraft struct {
	Sketch
	drawn  bool
	boxes  fs.Match
	values [][]fs.Span
}

func (s *sketching) draw() (sketches []Sketch) {
	var drafts []*sketchDraft
	for _, old := range s.base {
		drafts = append(drafts, &sketchDraft{Sketch: old, drawn: true, values: make([][]fs.Span, len(old.Edits))})
	}
	outcomes, done := 0, map[*lang.Actions]bool{}
	add := func(e *Entry, box fs.Box) {
		seen, last := done[e.Actions], 0
		done[e.Actions] = true
		for nth, outcome := range e.Actions.Outcomes {
			at := slices.IndexFunc(drafts, func(d *sketchDraft) bool { return d.fits(e, outcome) })
			if at < 0 {
				at, drafts = len(drafts), append(drafts, &sketchDraft{Sketch: Sketch{Example: e, Edits: outcome}, values: make([][]fs.Span, len(outcome))})
			}
			d := drafts[at]
			if outcomes++; nth == 0 || at != last {
				d.boxes = append(d.boxes, box)
			}
			last = at
			for i, edit := range outcome {
				if varies(edit) && !seen {
					d.values[i] = append(d.values[i], fs.Span{Lo: edit.To.Value, Hi: edit.To.Value})
				}
			}
		}
	}
	for _, e := range s.added {
		for _, box := range e.Match {
			add(e, box)
		}
	}
	if s.base == nil {
		s.rules.Overlapping(nil, AnyEdit, func(found *fs.Entry[*Entry]) bool {
			add(found.Item, found.Box)
			return len(drafts) <= maxSketches
		})
	}
	if len(drafts) > maxSketches || s.base == nil && outcomes < 2*len(drafts) {
		return nil
	}
	for _, d := range drafts {
		sketches = append(sketches, d.finish())
	}
	return sketches
}

func (d *sketchDraft) finish() Sketch {
	if d.boxes == nil {
		return d.Sketch
	}
	if d.drawn {
		d.boxes = append(d.boxes, d.Match)
		for i, edit := range d.Edits {
			if !d.Values[i].IsEmpty() {
				spans, _ := d.Values[i].Spans()
				d.values[i] = append(d.values[i], spans...)
			} else if varies(edit) {
				d.values[i] = append(d.values[i], fs.Span{Lo: edit.To.Value, Hi: edit.To.Value})
			}
		}
	}
	d.Match, d.Values = d.boxes.Hull(), make([]fs.Set, len(d.Edits))
	for i, spans := range d.values {
		if values := fs.FromSpans(spans); values != fs.Only(d.Edits[i].To.Value) {
			d.Values[i] = values
		}
	}
	d.Image = d.image()
	return d.Sketch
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
