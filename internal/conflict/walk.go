package conflict

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/cow"
)

// A crossing is one table as a walk sees it.
type crossing struct {
	table *Table
	view  fs.Edits
	// live holds the fields that matter further on. A rule that edits none of them
	// is as good as a plain pass, and all such rules make one branch together.
	live fs.Fields
	// single makes a branch for a rule even so, and barred leaves a rule out. Either may be nil.
	single, barred func(*Entry) bool
	noMiss         bool
	// anonymous says that only a rule's actions matter, also to barred. Where rules
	// outnumber their actions, as routes do gateways, each action then makes one branch.
	anonymous bool
	// hasty follows only the way that one packet is found to take.
	hasty bool
}

func (c *crossing) branches(e *Entry) bool {
	return e.Actions.Written&c.live != 0 || e.Actions.Expired != nil || c.single != nil && c.single(e)
}

func (c *crossing) open(e *Entry) bool { return c.barred == nil || !c.barred(e) }

// through follows the packets that go on from a table. then gets the rule and
// its edits, or nil for the packets that pass unchanged.
func (w *walker) through(p path, c crossing, then func(path, *Entry, fs.Edits) bool) bool {
	passing := demand{
		table: c.table, view: c.view, classes: passes, miss: !c.noMiss,
		accept: func(e *Entry) bool { return !e.ends() && !c.branches(e) && c.open(e) },
	}
	if slices.ContainsFunc(c.table.editKinds, func(k editKind) bool { return k.written&c.live == 0 }) {
		passing.classes |= edits
	}
	classes := expiringEdits
	if c.table.written&c.live != 0 || c.single != nil {
		classes = anyEdit
	}
	follow := func(p path, e *Entry) bool {
		return w.narrow(p, c.view, e.Actions.Survives, func(p path) bool {
			return w.solve(p) && eachOutcome(p, e, func(p path, outcome fs.Edits) bool { return then(p, e, outcome) })
		})
	}

	// Most questions have an answer, and it is quicker to find on a way that some
	// packet is known to take than after proving that none takes another.
	var tried *Entry
	if c.table.rules.Holds(classes) && !c.table.rules.Overlapping(c.view.Image(p.box), classes, func(found *fs.Entry[*Entry]) bool { return !c.branches(found.Item) }) {
		if !w.solve(p) {
			return w.Exhausted()
		}
		if first := w.firstAmong(&passing, &w.packet); first != nil && first.Class&classes != 0 && c.branches(first.Item) && c.open(first.Item) {
			if tried = first.Item; w.hittingRule(p, c.table, c.view, tried, follow) {
				return true
			}
		}
	}
	pass := func() bool { return !w.Spend(1) || then(p.demanding(passing), nil, nil) }
	if tried == nil && pass() {
		return true
	}
	return !c.hasty && (w.branching(p, &c, classes, tried, follow) || tried != nil && pass())
}

// branching follows each of a table's rules that makes a branch, but for one that has been tried.
func (w *walker) branching(p path, c *crossing, classes fs.Class, tried *Entry, follow func(path, *Entry) bool) bool {
	seen, tooMany := 0, false
	stopped := w.candidates(p, c.table, c.view, classes, func(e *Entry) bool {
		seen++
		tooMany = c.anonymous && seen > c.table.actions.Len()+1
		return tooMany || e != tried && c.branches(e) && c.open(e) && w.hittingRule(p, c.table, c.view, e, follow)
	})
	if !tooMany {
		return stopped
	}
	for count := range cow.All(c.table.actions) {
		e := count.example
		alike := demand{table: c.table, view: c.view, classes: count.class, accept: func(hit *Entry) bool { return hit.Actions.Same(e.Actions) }}
		if count.class&classes != 0 && c.branches(e) && c.open(e) && follow(p.demanding(alike), e) {
			return true
		}
	}
	return false
}

// eachOutcome follows each option of a choice. A path that has met the same
// choice before, in another view or another chain, takes the same option.
func eachOutcome(p path, e *Entry, then func(path, fs.Edits) bool) bool {
	from, to := 0, len(e.Actions.Outcomes)
	if option, met := p.steps.optionOf(e); met {
		from, to = option, option+1
	}
	for i := from; i < to; i++ {
		if then(path{p.box, p.demands, &step{p.steps, e, i}}, e.Actions.Outcomes[i]) {
			return true
		}
	}
	return false
}

// candidates offers the rules of the given classes that p's packets may hit, once each.
func (w *walker) candidates(p path, t *Table, view fs.Edits, classes fs.Class, then func(*Entry) bool) bool {
	if !t.rules.Holds(classes) {
		return false
	}
	// If the rules are many, make sure that any packet gets this far.
	const many = 4
	seen, stopped, offered := 0, false, map[*Entry]bool{}
	t.rules.Overlapping(view.Image(p.box), classes, func(found *fs.Entry[*Entry]) bool {
		if seen++; seen%16 == 0 && !w.Spend(1) || seen == many && !w.solve(p) {
			return false
		}
		if !offered[found.Item] {
			offered[found.Item], stopped = true, then(found.Item)
		}
		return !stopped
	})
	return stopped || w.Exhausted()
}

func (w *walker) hittingRule(p path, t *Table, view fs.Edits, e *Entry, then func(path, *Entry) bool) bool {
	return !w.Spend(1+len(e.Match)/16) || w.hitting(p, t, view, e, func(p path) bool { return then(p, e) })
}

// eachHit follows the packets that hit each wanted rule of the given classes.
func (w *walker) eachHit(p path, t *Table, view fs.Edits, classes fs.Class, wanted func(*Entry) bool, then func(path, *Entry) bool) bool {
	return w.candidates(p, t, view, classes, func(e *Entry) bool { return wanted(e) && w.hittingRule(p, t, view, e, then) })
}

// hitting follows the packets that hit one rule.
func (w *walker) hitting(p path, t *Table, view fs.Edits, e *Entry, then func(path) bool) bool {
	return w.narrow(p, view, e.Match, func(p path) bool { return then(p.demanding(demand{table: t, view: view, hit: e})) })
}

// stopping follows the packets whose way ends at one of the wanted rules, however it ends.
func (w *walker) stopping(p path, t *Table, view fs.Edits, wanted func(*Entry) bool, then func(path) bool) bool {
	ends := demand{table: t, view: view, classes: anyEnd, accept: func(e *Entry) bool { return e.ends() && wanted(e) }}
	return t.rules.Holds(anyEnd) && then(p.demanding(ends)) ||
		w.eachHit(p, t, view, expiringEdits, wanted, func(p path, e *Entry) bool { return w.narrow(p, view, e.Actions.Expired, then) })
}

func anyRule(*Entry) bool { return true }

// ending splits the packets that have hit e into those that it drops and those
// that it forwards. Those that go on are left out.
func (w *walker) ending(p path, view fs.Edits, e *Entry, then func(p path, forwarded bool) bool) bool {
	dropped := func(p path) bool { return then(p, false) }
	forwarded := func(p path) bool { return then(p, true) }
	a := e.Actions
	switch a.End {
	case lang.Drop:
		return dropped(p)
	case lang.Next:
		return w.narrow(p, view, a.Expired, dropped)
	}
	return w.narrow(p, view, a.Survives, func(p path) bool {
		if a.End != lang.Output {
			return forwarded(p)
		}
		unsent := undelivered(view.Then(a.Edits))
		return forwarded(p.demanding(demand{avoid: unsent})) || w.narrow(p, nil, unsent, dropped)
	}) || w.narrow(p, view, a.Expired, dropped)
}

var (
	noLoopback = lang.MustMatch("!flags.loopback")
	loop       = fs.PortValue(lang.Loop)
	inputPort  = fs.Ones(128) // no name is this long
)

// outport returns where edits send a packet: a port, inputPort, or zero for nowhere.
func outport(all fs.Edits) fs.Value {
	p := fs.Packet{fs.InPort: inputPort}
	all.Apply(&p)
	return p[fs.OutPort]
}

// undelivered returns the entering packets that an output after these edits
// drops: those with no port to go to, and those that would go back unasked.
func undelivered(all fs.Edits) fs.Match {
	switch port := outport(all); port {
	case fs.Value{}:
		return fs.Everything()
	case inputPort:
		return all.Preimage(noLoopback)
	default:
		return all.Preimage(noLoopback).Intersect(fs.Match{{{Field: fs.InPort, Set: fs.Only(port)}}})
	}
}

// across follows the packets that go on from all of the tables. Beyond them, the
// fields in live matter.
func (w *walker) across(p path, tables []*Table, view fs.Edits, live fs.Fields, then func(path, fs.Edits) bool) bool {
	if len(tables) == 0 {
		return then(p, view)
	}
	c := crossing{table: tables[0], view: view, live: live | testedBy(tables[1:]), anonymous: true}
	return w.through(p, c, func(p path, _ *Entry, made fs.Edits) bool {
		return w.across(p, tables[1:], view.Then(made), live, then)
	})
}

func testedBy(tables []*Table) (fields fs.Fields) {
	for _, t := range tables {
		fields |= t.tested
	}
	return fields
}

func writtenBy(tables []*Table) (fields fs.Fields) {
	for _, t := range tables {
		fields |= t.written
	}
	return fields
}

// An exit is how a packet leaves some tables: forwarded by a rule, dropped, or
// on to what follows them. At the end of the chain that is a drop too.
type exit struct {
	rule      *Entry // that forwards it
	allEdits  fs.Edits
	forwarded bool
	onward    bool
}

// leaving follows packets through the tables to their ends. It looks at drops
// only if asked, and at edits only if they are tested later or are in live.
func (w *walker) leaving(p path, tables []*Table, view fs.Edits, live fs.Fields, dropsToo bool, then func(path, exit) bool) bool {
	if len(tables) == 0 {
		return then(p, exit{allEdits: view, onward: true})
	}
	t, classes := tables[0], anyForward
	if dropsToo {
		classes |= expiringEdits
		dropping := demand{table: t, view: view, classes: anyDrop, accept: func(e *Entry) bool { return e.Actions.End == lang.Drop }}
		if t.rules.Holds(anyDrop) && then(p.demanding(dropping), exit{}) {
			return true
		}
	}
	return w.eachHit(p, t, view, classes, anyRule, func(p path, e *Entry) bool {
		return w.ending(p, view, e, func(p path, forwarded bool) bool {
			if forwarded {
				return then(p, exit{rule: e, allEdits: view.Then(e.Actions.Edits), forwarded: true})
			}
			return dropsToo && then(p, exit{})
		})
	}) || w.through(p, crossing{table: t, view: view, live: live | testedBy(tables[1:]), anonymous: true}, func(p path, _ *Entry, made fs.Edits) bool {
		return w.leaving(p, tables[1:], view.Then(made), live, dropsToo, then)
	})
}
