package ofctl

import (
	"slices"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A Jump sends the packet to a table, after the steps that are in effect there.
type Jump struct {
	Table Table
	After lang.Script
}

// A Clause is a conjunction action.
type Clause struct {
	ID           uint32
	Index, Count int // Index starts at 1
}

// A Learn adds flows to a table, which may write the given fields.
type Learn struct {
	Table  Table
	Writes fs.Fields
}

// Actions is what a flow does: its script, and what the checker needs to know of the actions
// that only a switch has. Flows whose actions are spelled alike share one value.
type Actions struct {
	// Steps make the packet that returns to the caller, unless the flow Exits. The stage of a
	// call is an index into [Parser.Stages].
	Steps lang.Script
	Exits bool
	Jumps []Jump
	// Escapes means that the packet may go on in any later table, in any shape
	// but from the same port: by a group, say. Reinjects means that a controller
	// may send it back into any table at all.
	Escapes, Reinjects bool
	// Translates means that it changes addresses which only a later ct(table=) shows.
	Translates bool
	// Commits is what each ct action stores with a connection.
	Commits []fs.Edits
	Clauses []Clause
	Learns  []Learn

	// Key is equal for actions that are the same after normalising.
	Key string
	// shape is Key without its ports and tables, which are in references.
	shape      string
	references []reference
	problems   []Problem
}

// A reference is a port or a table that an action names.
type reference struct {
	port  string
	table Table
}

func (r reference) String() string { return r.port + string(r.table) }

// mayBe reports whether two different references can mean one thing.
func (r reference) mayBe(s reference) bool {
	if r.port != "" && s.port != "" {
		a, b := kindOfPort(r.port), kindOfPort(s.port)
		return a != b && a != ReservedPort && b != ReservedPort
	}
	_, numbered := r.table.Number()
	_, alsoNumbered := s.table.Number()
	return r.table != "" && s.table != "" && (!numbered || !alsoNumbered)
}

// Alias returns two ports or tables on which alone a and b may differ, if they
// are the same actions should those be the same.
func (a *Actions) Alias(b *Actions) (x, y string, ok bool) {
	if a.shape != b.shape {
		return "", "", false
	}
	for _, r := range a.references {
		if slices.Contains(b.references, r) {
			continue
		}
		i := slices.IndexFunc(b.references, func(s reference) bool { return r.mayBe(s) && !slices.Contains(a.references, s) })
		if i < 0 {
			return "", "", false
		}
		x, y, ok = r.String(), b.references[i].String(), true
	}
	return x, y, ok
}

// SameIfUntracked reports whether a and b differ only by a ct_clear.
func (a *Actions) SameIfUntracked(b *Actions) bool {
	const ctClear = "ct_clear ,"
	return strings.ReplaceAll(a.Key, ctClear, "") == strings.ReplaceAll(b.Key, ctClear, "")
}

// opaque returns a script that gives the fields unknown values.
func opaque(fields fs.Fields) lang.Script { return lang.Script{{Op: lang.OpOpaque, Unknown: fields}} }

func unknownActions() *Actions {
	return &Actions{Steps: opaque(Anything), Escapes: true}
}

// An effect is the normal form of one action.
type effect struct {
	text     string
	to       reference
	commutes bool // with its like: outputs and conjunctions
}

// An actionList is a list of actions that is being read.
type actionList struct {
	// Jumps share a prefix of steps. A call follows each such prefix, so an edit never joins it.
	steps   lang.Script
	effects []effect
	// assigned gathers a run of constant edits, whose order and grouping mean nothing.
	assigned fs.Edits
}

func (s *actionList) edit(edits ...fs.Edit) { s.steps = s.steps.Edit(edits...) }

// clobber gives the fields values that cannot be told from the flows.
func (s *actionList) clobber(fields fs.Fields) { s.steps = append(s.steps, opaque(fields)...) }

func (s *actionList) assign(parts ...bits) {
	for _, b := range parts {
		if !b.Mask.IsZero() {
			edit := fs.SetBits(b.field, b.Pattern)
			s.assigned = append(s.assigned, edit)
			s.edit(edit)
		}
	}
}

func (s *actionList) flush() {
	if len(s.assigned) == 0 {
		return
	}
	for _, e := range lang.NormaliseEdits(s.assigned) {
		s.effects = append(s.effects, effect{text: "set " + decimal.format(fs.V(uint64(e.Dst.Field))) + "=" + hex.format(e.To.Value) + "/" + hex.format(e.To.Mask)})
	}
	s.assigned = s.assigned[:0]
}

func (s *actionList) does(e effect) {
	s.flush()
	s.effects = append(s.effects, e)
}

// nest adds the effects of an inner list.
func (s *actionList) nest(name string, inner *actionList) {
	inner.flush()
	s.does(effect{text: name + "("})
	s.effects = append(append(s.effects, inner.effects...), effect{text: ")"})
}

// normalise fills in what a's actions are compared by.
func (s *actionList) normalise(a *Actions) {
	s.flush()
	for rest := s.effects; len(rest) > 0; {
		run := 1
		for rest[0].commutes && run < len(rest) && rest[run].commutes {
			run++
		}
		slices.SortFunc(rest[:run], func(a, b effect) int { return strings.Compare(a.text+a.to.String(), b.text+b.to.String()) })
		rest = rest[run:]
	}
	var key, shape strings.Builder
	for _, e := range s.effects {
		key.WriteString(e.text + " " + e.to.String() + ",")
		shape.WriteString(e.text + ",")
		if e.to != (reference{}) {
			a.references = append(a.references, e.to)
		}
	}
	a.Key, a.shape = key.String(), shape.String()
}
