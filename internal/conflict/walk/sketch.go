package walk

import (
	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// Sketched returns a path on which many rules may be ruled out at once, by their [ruleset.Sketch]. Whoever follows
// it must tell rules apart only as a sketch does, and take the constants of edits from packets, never from the edits.
func Sketched(p Path) Path {
	p.variable = fs.Variable
	return p
}

// A walk with sketches ends as soon as it finds what it looks for, as that may not be real. It then owes
// so much work that every caller stops and concludes nothing.
const (
	sketchWork = 4000
	sketchDebt = 1 << 40
)

// RulesOut reports whether a walk over sketches finds nothing.
func (w *Walker) RulesOut(p Path, walk func() (stopped bool)) bool {
	if p.variable == 0 {
		return false
	}
	kept := max(w.Budget-sketchWork, w.Budget/2)
	w.Budget -= kept
	nothing := !walk() && !w.Exhausted()
	if w.Budget < -sketchDebt/2 && !p.loose {
		w.Budget += sketchDebt
	}
	w.Budget += kept
	return nothing
}

// Sketching follows the packets that may hit a rule of a sketch, and gives then the edits that they may get.
func (w *Walker) Sketching(p Path, view fs.Edits, s *ruleset.Sketch, live fs.Fields, then func(Path, fs.Edits) bool) bool {
	made, values, ok := s.Vary(p.variable, live)
	if !ok {
		return true
	}
	p.Box, _ = p.Box.Intersect(values)
	p.Steps = &Step{Prev: p.Steps, Rule: s.Example, Made: made, option: anyOption}
	p.variable, p.loose = p.variable+fs.Field(len(values)), true
	return w.Narrow(p, view, s.Example.Actions.Survives.Intersect(fs.Match{s.Match}), func(p Path) bool { return then(p, made) })
}

// SketchesPay reports whether, after so many rules have been followed in vain, it is time to try the sketches of all.
// It is time again now and then, since a question that has found some of its answers has less to rule out.
func SketchesPay(followed int) bool {
	return followed > 1 && followed&(followed-1) == 0 && followed&0x2aaaaaaa != 0
}

// IsLoose reports whether the path has taken a sketch, whose example then stands for all its rules.
func (p Path) IsLoose() bool { return p.loose }
