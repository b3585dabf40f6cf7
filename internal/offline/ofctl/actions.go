package ofctl

import (
	"maps"
	"slices"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// An Op is a way in which actions change the packet that later tables see.
type Op uint8

const (
	// Edit makes the Edits.
	Edit Op = iota
	// Guess gives the Fields values that cannot be told from the flows.
	Guess
	// Call runs Table as a subroutine.
	Call
	// Track gives the Tracked fields any values that a tracked packet can have.
	Track
	// Commit makes the Edits to the first packet of a connection. What it does
	// to the Fields of any other packet depends on what the tracker remembers.
	Commit
)

// A Step is one change to the packet.
type Step struct {
	Op     Op
	Edits  fs.Edits
	Fields fs.Fields
	Table  Table
	// OneWay means that a Commit's flow picks one direction, so replies go elsewhere.
	OneWay bool
}

// Written returns the fields that the step may change, a Call's table aside.
func (s *Step) Written() fs.Fields { return s.Edits.Written() | s.Fields }

// A Jump sends the packet to a table, after the steps that are in effect there.
type Jump struct {
	Table Table
	After []Step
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

// Actions is what a flow does. Flows with one spelling share one value.
type Actions struct {
	// Steps lead to the packet that returns to the caller, unless it Exits.
	Steps []Step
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

func unknownActions() *Actions {
	return &Actions{Steps: []Step{{Op: Guess, Fields: Anything}}, Escapes: true}
}

// An effect is the normal form of one action.
type effect struct {
	text     string
	to       reference
	commutes bool // with its like: outputs and conjunctions
}

// A script is a list of actions in the making.
type script struct {
	steps   []Step
	effects []effect
	// assigned gathers a run of constant edits, whose order and grouping mean nothing.
	assigned map[fs.Field]fs.Pattern
}

func (s *script) step(step Step) {
	if last := len(s.steps) - 1; last >= 0 && step.Op == Edit && s.steps[last].Op == Edit {
		// Jumps share the steps so far, so they must not change.
		step.Edits = s.steps[last].Edits.Then(step.Edits)
		s.steps = s.steps[:last]
	}
	s.steps = append(slices.Clip(s.steps), step)
}

func (s *script) edit(edits ...fs.Edit) { s.step(Step{Op: Edit, Edits: edits}) }

func (s *script) guess(fields fs.Fields) { s.step(Step{Op: Guess, Fields: fields}) }

func (s *script) assign(parts ...bits) {
	for _, b := range parts {
		if !b.Mask.IsZero() {
			s.note(b)
			s.edit(fs.SetBits(b.field, b.Pattern))
		}
	}
}

func (s *script) note(b bits) {
	if s.assigned == nil {
		s.assigned = map[fs.Field]fs.Pattern{}
	}
	s.assigned[b.field] = over(s.assigned[b.field], b.Pattern)
}

func (s *script) flush() {
	for _, f := range slices.Sorted(maps.Keys(s.assigned)) {
		p := s.assigned[f]
		s.effects = append(s.effects, effect{text: "set " + decimal.format(fs.V(uint64(f))) + "=" + hex.format(p.Value) + "/" + hex.format(p.Mask)})
	}
	clear(s.assigned)
}

func (s *script) does(e effect) {
	s.flush()
	s.effects = append(s.effects, e)
}

// nest adds the effects of an inner list.
func (s *script) nest(name string, inner *script) {
	inner.flush()
	s.does(effect{text: name + "("})
	s.effects = append(append(s.effects, inner.effects...), effect{text: ")"})
}

// normalise fills in what a's actions are compared by.
func (s *script) normalise(a *Actions) {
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
