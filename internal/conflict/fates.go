package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A fact is something that happens to at least one packet. Facts are bits, so a
// value may hold several.
type fact uint16

const (
	// The fates of the packets that a rule claims.
	servedHere fact = 1 << iota
	servedEarlier
	diverted
	ceded
	dropped
	rewritten
	taken

	reached         // it hits the rule in the real chain
	lostToAfter     // the rule would claim it, but for the edits that it expects
	ledIn           // an edit that was not expected makes it hit the rule
	ledInByRegister // and that edit is to a register
	copied          // an earlier rule sends out a copy of it before this drop sees it
	unguarded       // an earlier rule overrides this drop, a guard, and forwards it
	escaped         // an earlier module's plumbing does that to another drop
	bypassed        // a later rule rewrites it into what this drop forbids

	fates    = servedHere | servedEarlier | diverted | ceded | dropped | rewritten | taken
	allFacts = bypassed<<1 - 1
	// errorFacts are those of which one packet makes an error.
	errorFacts = diverted | rewritten | taken | ledInByRegister | copied | unguarded
)

// Evidence is a packet that shows some facts, and the rules that cause them.
type evidence struct {
	facts  fact
	packet fs.Witness
	by     []*Entry
}

// An inquiry follows packets through a chain to learn the facts about one rule.
type inquiry struct {
	*walker
	chain *Chain
	table *ruleset.Table
	rule  *Entry
	want  fact
	// found is told of each wanted fact, with its packet in the walker, and reports
	// whether one is enough.
	found func(f fact, p walk.Path, by []*Entry) bool
	// deciding holds the fields whose edits may decide whether a packet hits the rule.
	deciding fs.Fields
	// outlook has an item for each earlier table, and one for the rule's transaction.
	outlook []outlook
	// maxEdits, unless 0, is the most editing rules to follow on one path. cutShort says that a path had more.
	maxEdits int
	cutShort bool
}

// directEdits is how many editing rules a direct path has: one finds a packet's network, and one its sender.
// directWork is the most that is spent on such paths first.
const directEdits, directWork = 2, 1000

// An editedPath is a path with what has been done to its packets so far.
type editedPath struct {
	walk.Path
	actual          fs.Edits
	expected        fs.Edits // by the rule's transaction
	exceptRegisters fs.Edits // actual, less the edits to registers that were not expected
	servedBy        *Entry
	editors         int
}

func (j *editedPath) hasUnexpectedEdits() bool { return len(j.actual) != len(j.expected) }

// search looks for the wanted facts among the entering packets in s, outside avoid.
func (q *inquiry) search(s scope, avoid fs.Match) {
	if q.want &= q.anyFacts() | bypassed; !q.done() {
		q.deciding = q.table.Deciding(q.rule)
		for origins := range q.chain.pipeline.DirectFirst(q.rule.Match, q.table.Index) {
			if q.searchFrom(within(origins, s), avoid); q.done() {
				break
			}
		}
	}
	if q.want&bypassed != 0 {
		q.searchBypass(s)
	}
}

func (q *inquiry) searchFrom(origins, avoid fs.Match) {
	walkAll := func() {
		for i := 0; i < len(origins) && !q.done(); i++ {
			q.survey(origins[i], 0)
			q.walk(editedPath{Path: walk.Sketched(walk.Path{Box: origins[i], Demands: &walk.Demand{Avoid: avoid}})}, 0)
		}
	}
	// Paths multiply with each edit, and a fact mostly shows on a direct one too, and soon.
	kept := max(q.Budget-directWork, 0)
	q.Budget, q.maxEdits, q.cutShort = q.Budget-kept, directEdits, false
	walkAll()
	whole := !q.cutShort && !q.Exhausted()
	if q.Budget, q.maxEdits = q.Budget+kept, 0; !whole {
		walkAll()
	}
}

func (q *inquiry) done() bool { return q.want&^bypassed == 0 || q.Exhausted() }

// prove reports whether there is no need to look further for f.
func (q *inquiry) prove(f fact, p walk.Path, by ...*Entry) bool {
	if q.want&f != 0 && q.Solve(p) && !q.Exhausted() && q.found(q.want&f, p, by) {
		q.want &^= f
	}
	return q.want&f == 0 || q.Exhausted()
}

// proveClaimed proves f of a packet on p that the rule claims.
func (q *inquiry) proveClaimed(f fact, j *editedPath, p walk.Path, by ...*Entry) {
	if q.want&f != 0 {
		q.Claiming(p, q.table, j.expected, q.rule, func(p walk.Path, _ fs.Edits) bool { return q.prove(f, p, by...) })
	}
}

// servesEarlier reports whether e, of an earlier transaction, does the rule's work.
func (q *inquiry) servesEarlier(e *Entry) bool {
	a := q.rule.Actions
	if a.IsPass() || !a.Same(e.Actions) || a.Script.Has(lang.OpCall, lang.OpLookUp, lang.OpBind, lang.OpNotify) {
		return false
	}
	return !a.Notify && a.End != lang.Controller && !a.Script.Has(lang.OpController) || !q.table.Header.Reacts && !q.chain.byPlace[*e.Place].Header.Reacts
}

// mayBeOwn reports whether the same actions in another transaction may not do the same.
func mayBeOwn(a *lang.Actions) bool { return a.Notify || a.End == lang.Controller || a.Script != nil }

// walk takes a path through the tables from at on, up to the rule's transaction.
func (q *inquiry) walk(j editedPath, at int) bool {
	own := q.table.Siblings
	for q.outlook[at].idle {
		at++
	}
	if q.want&q.outlook[at].ahead == 0 {
		return q.done()
	}
	if at == own[0].Index {
		q.arrive(&j)
		return q.done()
	}
	t := q.chain.pipeline.Tables[at]
	if t.Jumps {
		return q.jump(j, t.Siblings)
	}
	if t.Scripts > 0 && q.mayBeCopied() {
		q.EachHit(j.Path, t, j.actual, fs.AnyClass, sendsCopy, func(p walk.Path, e *Entry) bool {
			q.proveClaimed(copied, &j, p, e)
			return q.want&copied == 0
		})
	}
	c := walk.Crossing{Table: t, View: j.actual, Live: q.outlook[at].live}
	if q.mayEditAlike(t) {
		c.Single, c.Unsketched = q.servesEarlier, true
	}
	if q.maxEdits > 0 && j.editors == q.maxEdits {
		c.Barred = func(e *Entry) bool {
			q.cutShort = q.cutShort || c.Branches(e)
			return c.Branches(e)
		}
	}
	expected := q.table.Header.Expects(t.Txn)
	return q.end(&j, t) || q.Through(j.Path, c, func(p walk.Path, e *Entry, made fs.Edits) bool {
		next := j
		next.Path = p
		if e != nil {
			next.follow(made, expected)
			next.editors++
			if next.servedBy == nil && c.Single != nil && q.servesEarlier(e) {
				next.servedBy = e
			}
		}
		return q.walk(next, at+1)
	})
}

// jump takes a path through an earlier transaction whose rules do not all go on to the next table.
func (q *inquiry) jump(j editedPath, tables []*ruleset.Table) bool {
	last := tables[len(tables)-1]
	run := walk.Run{Walker: &q.Walker, Tables: tables, Visit: func(f walk.Flight, e walk.Exit, _ func(walk.Path) bool) bool {
		next := j
		switch next.Path = f.Path; {
		case e.Onward:
			next.follow(f.View[len(j.actual):], q.table.Header.Expects(last.Txn))
			return q.walk(next, last.Index+1)
		case f.Copy == nil:
			q.ended(&next, f.Path, e.Rule, e)
		case q.mayBeCopied() && e.End != lang.Controller && !f.Copy.Overrides():
			q.proveClaimed(copied, &next, f.Path, f.Copy)
		}
		return q.done()
	}}
	return run.Start(walk.Flight{Path: j.Path, View: j.actual}, nil)
}

func (j *editedPath) follow(made fs.Edits, expected bool) {
	j.actual = j.actual.Then(made)
	if expected {
		j.expected = j.expected.Then(made)
	} else if made.Written()&fs.Registers != 0 {
		made = slices.DeleteFunc(slices.Clone(made), func(e fs.Edit) bool { return fs.Registers.Has(e.Dst.Field) })
	}
	j.exceptRegisters = j.exceptRegisters.Then(made)
}

// end follows the packets whose path ends in t, before the rule's transaction.
func (q *inquiry) end(j *editedPath, t *ruleset.Table) bool {
	for _, class := range endingClasses {
		if !t.Rules.Holds(class) {
			continue
		}
		possible := q.possible(j, t, class)
		needed := func() bool { return q.want&possible != 0 }
		if !needed() {
			continue
		}
		tried := 0
		wanted := func(e *Entry) bool { return q.want&possible&^(unguarded|escaped) != 0 || q.escape(e) != 0 }
		q.EachHit(j.Path, t, j.actual, class, wanted, func(p walk.Path, e *Entry) bool {
			// If the rules are many, make sure that any of them ends a packet that is claimed.
			if tried++; tried == 3 && q.want&lostToAfter == 0 {
				ends := walk.Demand{Table: t, View: j.actual, Classes: class, Accept: func(e *Entry) bool { return e.Class() == class }}
				if !q.Claiming(j.Demanding(ends), q.table, j.expected, q.rule, func(p walk.Path, _ fs.Edits) bool { return q.Feasible(p) }) {
					return true
				}
			}
			return q.Ending(p, j.actual, e, func(p walk.Path, forwarded bool) bool {
				q.ended(j, p, e, walk.Exit{AllEdits: j.actual.Then(e.Actions.Edits), Forwarded: forwarded})
				return !needed() || q.Exhausted()
			})
		})
	}
	return q.done()
}

func (q *inquiry) ended(j *editedPath, p walk.Path, e *Entry, exit walk.Exit) {
	if q.proveLost(j, p); exit.Forwarded {
		q.proveClaimed(q.escape(e), j, p, e)
	}
	switch {
	case j.servedBy != nil:
		q.proveClaimed(servedEarlier, j, p, j.servedBy)
	case q.servesEarlier(e):
		q.proveClaimed(servedEarlier, j, p, e)
	case e.Overrides() || q.rule.Fallback || q.rule.Actions.IsPass():
		q.proveClaimed(ceded, j, p, e)
	case !exit.Forwarded:
		q.proveClaimed(dropped, j, p, e)
	case q.want&(rewritten|taken) != 0:
		q.Claiming(p, q.table, j.expected, q.rule, func(p walk.Path, own fs.Edits) bool {
			left := exit.AllEdits.Then(own)
			if left.Written()&q.rule.Match.Fields() != 0 {
				q.prove(rewritten, p.Demanding(walk.Demand{Avoid: left.Preimage(q.rule.Match)}), append(q.editors(j, false), e)...)
			}
			q.Narrow(p, left, q.rule.Match, func(p walk.Path) bool { return q.prove(taken, p, e) })
			return q.want&(rewritten|taken) == 0
		})
	}
}

// editors returns the rules on j's path whose edits the rule's transaction can
// see, in order: those that it expects, or the others.
func (q *inquiry) editors(j *editedPath, expected bool) (found []*Entry) {
	var unseen []*Entry
	for s := j.Steps; s != nil; s = s.Prev {
		switch {
		case q.table.Header.Expects(s.Rule.Place.Txn) != expected:
		case s.Rule.Actions.Written&ruleset.TestedBy(q.table.Siblings) != 0:
			found = append(found, s.Rule)
		default:
			unseen = append(unseen, s.Rule)
		}
	}
	if found == nil {
		found = unseen
	}
	slices.Reverse(found)
	return found
}

func (q *inquiry) proveLost(j *editedPath, p walk.Path) {
	if q.want&lostToAfter == 0 || j.expected.Written()&ruleset.TestedBy(q.table.Siblings) == 0 {
		return
	}
	q.Claiming(p, q.table, nil, q.rule, func(p walk.Path, own fs.Edits) bool {
		return q.Missing(p, q.table, j.expected, q.rule, own, func(p walk.Path) bool { return q.prove(lostToAfter, p, q.editors(j, true)...) })
	})
}

// arrive follows the packets that reach the rule's transaction.
func (q *inquiry) arrive(j *editedPath) {
	if ruleset.WrittenBy(q.table.Earlier()) != 0 && !q.Feasible(j.Path) {
		return // Its own stages would branch before that showed.
	}
	possible := q.outlook[len(q.outlook)-1].ahead
	if possible&lostToAfter != 0 {
		q.proveLost(j, j.Path)
	}
	served, by := servedHere, []*Entry(nil)
	if j.servedBy != nil {
		served, by = servedEarlier, []*Entry{j.servedBy}
	}
	if !j.hasUnexpectedEdits() || possible&diverted == 0 {
		q.proveClaimed(served|reached, j, j.Path, by...)
		return
	}

	editors := q.editors(j, false)
	if j.servedBy != nil {
		q.proveClaimed(served, j, j.Path, by...)
	} else if q.want&(servedHere|diverted) != 0 {
		q.Claiming(j.Path, q.table, j.expected, q.rule, func(p walk.Path, _ fs.Edits) bool {
			return q.Feasible(p) && q.runOwn(p, q.table.Siblings, j.actual, editors)
		})
	}
	led := ledIn
	if len(j.exceptRegisters) != len(j.actual) {
		led |= ledInByRegister
	}
	if q.want&led != 0 && !j.IsLoose() && q.doesItsJob(editors) {
		led &^= ledIn
	}
	if q.want&(reached|led) == 0 {
		return
	}
	q.Claiming(j.Path, q.table, j.actual, q.rule, func(p walk.Path, own fs.Edits) bool {
		if !q.Feasible(p) {
			return false
		}
		hitsAs := j.actual.Then(own)
		q.prove(reached, p)
		return q.want&led == 0 || q.Missing(p, q.table, j.expected, q.rule, hitsAs, func(p walk.Path) bool {
			q.prove(led&ledIn, p, editors...)
			if q.want&led&ledInByRegister != 0 {
				q.Missing(p, q.table, j.exceptRegisters, q.rule, hitsAs, func(p walk.Path) bool { return q.prove(ledInByRegister, p, editors...) })
			}
			return q.want&led == 0
		})
	})
}

// runOwn takes claimed packets through the rule's own transaction as they really
// are, to see whether they are served there.
func (q *inquiry) runOwn(p walk.Path, tables []*ruleset.Table, view fs.Edits, editors []*Entry) bool {
	enough := func() bool { return q.want&(servedHere|diverted) == 0 || q.Exhausted() }
	divert := func(p walk.Path) bool { return q.prove(diverted, p, editors...) }
	if len(tables) == 0 {
		divert(p)
		return enough()
	}
	t, a := tables[0], q.rule.Actions
	serves := func(e *Entry) bool { return a.Same(e.Actions) || a.IsPass() && e.Actions.IsPass() }
	if t.Jumps {
		q.Claiming(p, q.table, view, q.rule, func(p walk.Path, _ fs.Edits) bool { return q.prove(servedHere, p) })
		return enough() || q.want&diverted != 0 && q.Avoiding(p, tables, view, serves, !a.IsPass(), divert) && enough()
	}
	missServes := a.IsPass() && t == q.table
	q.prove(servedHere, p.Demanding(walk.Demand{Table: t, View: view, Accept: serves, Classes: fs.AnyClass, Miss: missServes}))
	if q.want&diverted != 0 {
		q.Stopping(p, t, view, func(e *Entry) bool { return !serves(e) }, divert)
	}
	c := walk.Crossing{Table: t, View: view, Live: ruleset.TestedBy(tables[1:]), Barred: serves, NoMiss: missServes, Anonymous: true}
	return enough() || q.Through(p, c, func(p walk.Path, _ *Entry, made fs.Edits) bool {
		return q.runOwn(p, tables[1:], view.Then(made), editors)
	})
}
