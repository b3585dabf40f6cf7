package ruleset

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A Glance sums up the rules that some packets may meet in a table. It may say more than is so.
type Glance struct {
	Classes fs.Class
	// Sensitive holds the fields whose edits may alter their behaviour, Written what those that go on may change, and Read what they copy from.
	Sensitive, Written, Read fs.Fields
}

// glanced is how many rules are looked at before the table's own summaries are taken.
const glanced = 16

// Glance sums up the rules that overlap a box. If there is a last one, only those before it count.
func (t *Table) Glance(b fs.Box, last *Entry) (g Glance) {
	if t.Jumps {
		return Glance{fs.AnyClass, SensitiveOf(t.Siblings), WrittenBy(t.Siblings), SensitiveOf(t.Siblings)}
	}
	seen := 0
	if (b != nil || last != nil) && t.Rules.OverlappingUpTo(b, fs.AnyClass, t.UpTo(last), func(found *fs.Entry[*Entry]) bool {
		if e := found.Item; last == nil || e.Before(last) {
			g.Classes, g.Sensitive, g.Read = g.Classes|found.Class, g.Sensitive|e.sensitive(), g.Read|e.Actions.Edits.Read()
			if !e.Ends() {
				g.Written |= e.Actions.Written
			}
		}
		seen++
		return seen < glanced
	}) {
		return g
	}
	for class := Passes; class <= OverridingForwards; class <<= 1 {
		if g.Classes&class == 0 && t.Meets(b, class) {
			g.Classes |= class
		}
	}
	if g.Sensitive = t.Sensitive; g.Classes&AnyEdit != 0 {
		for _, kind := range t.EditKinds {
			g.Written, g.Read = g.Written|kind.Written, g.Read|kind.Read
		}
	}
	return g
}

// Meets reports whether a rule of some classes overlaps a box.
func (t *Table) Meets(b fs.Box, classes fs.Class) bool {
	return t.Rules.Holds(classes) && (b == nil || !t.Rules.Overlapping(b, classes, func(*fs.Entry[*Entry]) bool { return false }))
}

// Deciding returns the fields whose edits may decide whether a packet which enters t's transaction hits e.
func (t *Table) Deciding(e *Entry) fs.Fields {
	fields := e.sensitive()
	for i := 0; i < len(e.Match) && fields != t.Sensitive; i++ {
		fields |= t.Glance(e.Match[i], e).Sensitive
	}
	for _, earlier := range slices.Backward(t.Earlier()) {
		if earlier.Rules.Holds(AnyStop) || earlier.Written&fields != 0 {
			fields |= earlier.Sensitive
		}
	}
	return fields
}

// tested returns all that the rule's behaviour depends on.
func (e *Entry) tested() fs.Fields {
	a := e.Actions
	fields := e.Match.Fields() | a.Edits.Read()
	if a.Expired != nil {
		fields = fields.With(fs.IPTTL)
	}
	if a.Forks {
		fields |= 1<<fs.IPTTL | 1<<fs.OutPort | 1<<fs.Flags
		for step := range a.Script.All() {
			fields |= step.Edits.Read()
		}
	}
	switch a.End {
	case lang.Output:
		fields |= (1<<fs.OutPort)&^a.Written | 1<<fs.Flags
	case lang.Flood:
		fields = fields.With(fs.Flags)
	}
	return fields
}

// sensitive is tested without the connection's state, unless the rule can tell that a packet has been translated. No edit changes more of it.
func (e *Entry) sensitive() fs.Fields {
	fields := e.tested()
	if fields.Has(fs.CtState) && !e.Actions.Edits.Read().Has(fs.CtState) &&
		!slices.ContainsFunc(e.Match, func(b fs.Box) bool { return fs.CtState.Tells(b.Get(fs.CtState), fs.V(fs.CtSNAT|fs.CtDNAT)) }) {
		fields &^= 1 << fs.CtState
	}
	return fields
}

// SensitiveOf returns the fields whose edits may alter the behaviour of some tables.
func SensitiveOf(tables []*Table) (fields fs.Fields) {
	for _, t := range tables {
		fields |= t.Sensitive
	}
	return fields
}
