package walk

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/cow"
)

// A Crossing is one table as a walk sees it.
type Crossing struct {
	Table *ruleset.Table
	View  fs.Edits
	// Live holds the fields that matter further on. A rule that edits none of them
	// is as good as a plain pass, and all such rules make one branch together.
	Live fs.Fields
	// Single makes a branch for a rule even so, and barred leaves a rule out. Either may be nil.
	Single, Barred func(*ruleset.Entry) bool
	NoMiss         bool
	// Anonymous says that only a rule's actions matter, also to barred. Where rules
	// outnumber their actions, as routes do gateways, each action then makes one branch.
	Anonymous bool
	// Unsketched says that rules are told apart by more than a sketch has.
	Unsketched bool
}

// Branches reports whether a rule needs a path of its own.
func (c *Crossing) Branches(e *ruleset.Entry) bool {
	return e.Actions.Written&c.Live != 0 || e.Actions.Expired != nil || c.Single != nil && c.Single(e)
}

func (c *Crossing) open(e *ruleset.Entry) bool { return c.Barred == nil || !c.Barred(e) }

// Through follows the packets that go on from a table. then gets the rule and
// its edits, or nil for the packets that pass unchanged.
func (w *Walker) Through(p Path, c Crossing, then func(Path, *ruleset.Entry, fs.Edits) bool) bool {
	classes := ruleset.ExpiringEdits
	if c.Table.Written&c.Live != 0 || c.Single != nil {
		classes = ruleset.AnyEdit
	}
	image := c.View.Image(p.Box)
	if !w.Thorough && c.Barred == nil && !c.NoMiss && !c.Table.Meets(image, classes|ruleset.AnyEnd) {
		return then(p, nil, nil)
	}
	passing := Demand{
		Table: c.Table, View: c.View, Classes: ruleset.Passes, Miss: !c.NoMiss,
		Accept: func(e *ruleset.Entry) bool { return !e.Ends() && !c.Branches(e) && c.open(e) },
	}
	if slices.ContainsFunc(c.Table.EditKinds, func(k ruleset.EditKind) bool { return k.Written&c.Live == 0 }) {
		passing.Classes |= ruleset.Edits
	}
	follow := func(p Path, e *ruleset.Entry) bool {
		return w.Narrow(p, c.View, e.Actions.Survives, func(p Path) bool {
			return w.Feasible(p) && EachOutcome(p, e, func(p Path, outcome fs.Edits) bool { return then(p, e, outcome) })
		})
	}

	// Most questions have an answer, and it is quicker to find on a path that some
	// packet is known to take than after proving that none takes another.
	var tried *ruleset.Entry
	if c.Table.Rules.Holds(classes) && !c.Table.Rules.Overlapping(image, classes, func(found *fs.Entry[*ruleset.Entry]) bool { return !c.Branches(found.Item) }) {
		if !w.Feasible(p) {
			return w.Exhausted()
		}
		if first := w.firstAmong(&passing, &w.Packet); first != nil && first.Class&classes != 0 && c.Branches(first.Item) && c.open(first.Item) {
			if tried = first.Item; w.hittingRule(p, c.Table, c.View, tried, follow) {
				return true
			}
		}
	}
	pass := func() bool { return !w.Spend(1) || then(p.Demanding(passing), nil, nil) }
	if tried == nil && pass() {
		return true
	}
	needless := func() bool {
		sketches := c.Table.Sketches()
		return sketches != nil && !c.Unsketched && w.RulesOut(p, func() bool {
			return slices.ContainsFunc(sketches, func(s ruleset.Sketch) bool {
				return c.Branches(s.Example) && w.Sketching(p, c.View, &s, c.Live, func(p Path, made fs.Edits) bool { return then(p, s.Example, made) })
			})
		})
	}
	return w.branching(p, &c, classes, tried, follow, needless) || tried != nil && pass()
}

// branching follows each of a table's rules that makes a branch, but for one that has been tried, until the rest are needless.
func (w *Walker) branching(p Path, c *Crossing, classes fs.Class, tried *ruleset.Entry, follow func(Path, *ruleset.Entry) bool, needless func() bool) bool {
	seen, tooMany, done := 0, false, false
	stopped := w.candidates(p, c.Table, c.View, classes, func(e *ruleset.Entry) bool {
		seen++
		done = SketchesPay(seen) && needless()
		tooMany = !done && c.Anonymous && seen > c.Table.Actions.Len()+1
		return done || tooMany || e != tried && c.Branches(e) && c.open(e) && w.hittingRule(p, c.Table, c.View, e, follow)
	})
	if !tooMany {
		return stopped && !done
	}
	for count := range cow.All(c.Table.Actions) {
		e := count.Example
		alike := Demand{Table: c.Table, View: c.View, Classes: count.Class, Accept: func(hit *ruleset.Entry) bool { return hit.Actions.Same(e.Actions) }}
		if count.Class&classes != 0 && c.Branches(e) && c.open(e) && follow(p.Demanding(alike), e) {
			return true
		}
	}
	return false
}

// EachOutcome follows each option of a choice. A path that has met the same
// choice before, in another view or another chain, takes the same option.
func EachOutcome(p Path, e *ruleset.Entry, then func(Path, fs.Edits) bool) bool {
	from, to := 0, len(e.Actions.Outcomes)
	if option, met := p.Steps.OptionOf(e); met {
		from, to = option, option+1
	}
	for i := from; i < to; i++ {
		taken := p
		if taken.Steps = (&Step{p.Steps, e, e.Actions.Outcomes[i], i}); then(taken, taken.Steps.Made) {
			return true
		}
	}
	return false
}

// candidates offers the rules of the given classes that p's packets may hit, once each.
func (w *Walker) candidates(p Path, t *ruleset.Table, view fs.Edits, classes fs.Class, then func(*ruleset.Entry) bool) bool {
	if !t.Rules.Holds(classes) {
		return false
	}
	// If the rules are many, make sure that any packet gets this far.
	const many = 4
	seen, stopped, offered := 0, false, map[*ruleset.Entry]bool{}
	t.Rules.Overlapping(view.Image(p.Box), classes, func(found *fs.Entry[*ruleset.Entry]) bool {
		if seen++; seen%16 == 0 && !w.Spend(1) || seen == many && !w.Feasible(p) {
			return false
		}
		if !offered[found.Item] {
			offered[found.Item], stopped = true, then(found.Item)
		}
		return !stopped
	})
	return stopped || w.Exhausted()
}

func (w *Walker) hittingRule(p Path, t *ruleset.Table, view fs.Edits, e *ruleset.Entry, then func(Path, *ruleset.Entry) bool) bool {
	return !w.Spend(1+len(e.Match)/16) || w.Hitting(p, t, view, e, func(p Path) bool { return then(p, e) })
}

// EachHit follows the packets that hit each wanted rule of the given classes.
func (w *Walker) EachHit(p Path, t *ruleset.Table, view fs.Edits, classes fs.Class, wanted func(*ruleset.Entry) bool, then func(Path, *ruleset.Entry) bool) bool {
	return w.candidates(p, t, view, classes, func(e *ruleset.Entry) bool { return wanted(e) && w.hittingRule(p, t, view, e, then) })
}

// Hitting follows the packets that hit one rule.
func (w *Walker) Hitting(p Path, t *ruleset.Table, view fs.Edits, e *ruleset.Entry, then func(Path) bool) bool {
	return w.Narrow(p, view, e.Match, func(p Path) bool { return then(p.Demanding(Demand{Table: t, View: view, Hit: e})) })
}

// Stopping follows the packets whose path ends at one of the wanted rules, however it ends.
func (w *Walker) Stopping(p Path, t *ruleset.Table, view fs.Edits, wanted func(*ruleset.Entry) bool, then func(Path) bool) bool {
	ends := Demand{Table: t, View: view, Classes: ruleset.AnyEnd, Accept: func(e *ruleset.Entry) bool { return e.Ends() && wanted(e) }}
	return t.Rules.Holds(ruleset.AnyEnd) && then(p.Demanding(ends)) ||
		w.EachHit(p, t, view, ruleset.ExpiringEdits, wanted, func(p Path, e *ruleset.Entry) bool { return w.Narrow(p, view, e.Actions.Expired, then) })
}

// AnyRule accepts every rule.
func AnyRule(*ruleset.Entry) bool { return true }

// Ending splits the packets that have hit e into those that it drops and those
// that it forwards. Those that go on are left out.
func (w *Walker) Ending(p Path, view fs.Edits, e *ruleset.Entry, then func(p Path, forwarded bool) bool) bool {
	dropped := func(p Path) bool { return then(p, false) }
	forwarded := func(p Path) bool { return then(p, true) }
	a := e.Actions
	switch a.End {
	case lang.Drop:
		return dropped(p)
	case lang.Next:
		return w.Narrow(p, view, a.Expired, dropped)
	}
	return w.Narrow(p, view, a.Survives, func(p Path) bool {
		if a.End != lang.Output || e.Place.Egress {
			return forwarded(p)
		}
		unsent := undelivered(p, view.Then(a.Edits))
		return forwarded(p.Demanding(Demand{Avoid: unsent})) || w.Narrow(p, nil, unsent, dropped)
	}) || w.Narrow(p, view, a.Expired, dropped)
}

// The values that say where an output leads.
var (
	NoLoopback = lang.MustMatch("!flags.loopback")
	InputPort  = fs.Ones(128) // no name is this long
	// UnnamedPort stands for the ports that no rule names.
	UnnamedPort = fs.PortValue("\x01")
)

// Outport returns where edits send a packet: a port, inputPort, or zero for nowhere.
func Outport(all fs.Edits) fs.Value {
	p := fs.Packet{fs.InPort: InputPort}
	all.Apply(&p)
	return p[fs.OutPort]
}

// undelivered returns the entering packets that an output after these edits
// drops: those with no port to go to, and those that would go back unasked.
func undelivered(p Path, all fs.Edits) fs.Match {
	switch port := Outport(all); port {
	case fs.Value{}:
		return fs.Everything()
	case InputPort, p.InPort:
		return all.Preimage(NoLoopback)
	default:
		if !p.InPort.IsZero() {
			return nil
		}
		return all.Preimage(NoLoopback).Intersect(fs.Match{{{Field: fs.InPort, Set: fs.Only(port)}}})
	}
}

// Across follows the packets that go on from all of the tables. Beyond them, the
// fields in live matter.
func (w *Walker) Across(p Path, tables []*ruleset.Table, view fs.Edits, live fs.Fields, then func(Path, fs.Edits) bool) bool {
	if len(tables) == 0 {
		return then(p, view)
	}
	if own := tables[0].Siblings; tables[0].Jumps && own[0] == tables[0] && len(own) <= len(tables) {
		run := Run{Walker: w, Tables: own, Live: live | ruleset.TestedBy(tables), Visit: func(f Flight, e Exit, _ func(Path) bool) bool {
			return e.Onward && w.Across(f.Path, tables[len(own):], f.View, live, then)
		}}
		return run.Start(Flight{Path: p, View: view}, nil)
	}
	c := Crossing{Table: tables[0], View: view, Live: live | ruleset.TestedBy(tables[1:]), Anonymous: true}
	return w.Through(p, c, func(p Path, _ *ruleset.Entry, made fs.Edits) bool {
		return w.Across(p, tables[1:], view.Then(made), live, then)
	})
}

// An Exit is how a packet leaves some tables: forwarded by a rule, dropped, or
// on to what follows them. At the end of the chain that is a drop too.
type Exit struct {
	Rule      *ruleset.Entry // that forwards it
	End       lang.End
	AllEdits  fs.Edits
	Forwarded bool
	Onward    bool
}

// Leaving follows packets through the tables to their ends. It looks at drops
// only if asked, and at edits only if they are tested later or are in live.
func (w *Walker) Leaving(p Path, tables []*ruleset.Table, view fs.Edits, live fs.Fields, dropsToo bool, then func(Path, Exit) bool) bool {
	if len(tables) == 0 {
		return then(p, Exit{AllEdits: view, Onward: true})
	}
	t, classes := tables[0], ruleset.AnyForward
	if p, view = w.lookingUp(p, t, view); dropsToo {
		classes |= ruleset.ExpiringEdits
		dropping := Demand{Table: t, View: view, Classes: ruleset.AnyDrop, Accept: func(e *ruleset.Entry) bool { return e.Actions.End == lang.Drop }}
		if t.Rules.Holds(ruleset.AnyDrop) && then(p.Demanding(dropping), Exit{}) {
			return true
		}
	}
	return w.EachHit(p, t, view, classes, AnyRule, func(p Path, e *ruleset.Entry) bool {
		return w.Ending(p, view, e, func(p Path, forwarded bool) bool {
			if forwarded {
				return then(p, Exit{Rule: e, End: e.Actions.End, AllEdits: view.Then(e.Actions.Edits), Forwarded: true})
			}
			return dropsToo && then(p, Exit{})
		})
	}) || w.Through(p, Crossing{Table: t, View: view, Live: live | ruleset.TestedBy(tables[1:]), Anonymous: true}, func(p Path, _ *ruleset.Entry, made fs.Edits) bool {
		return w.Leaving(p, tables[1:], view.Then(made), live, dropsToo, then)
	})
}
