package conflict

import (
	"slices"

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
	bypassed        // a later rule rewrites it into what this drop forbids

	fates    = servedHere | servedEarlier | diverted | ceded | dropped | rewritten | taken
	allFacts = bypassed<<1 - 1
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
	table *Table
	rule  *Entry
	want  fact
	// found is told of each wanted fact, with its packet in the walker, and reports
	// whether one is enough.
	found func(f fact, p path, by []*Entry) bool
	// ahead[i] holds the facts that can still come about from table i on.
	ahead []fact
	// maxEdits, unless 0, is the most editing rules to follow on one way. cutShort says that a way had more.
	maxEdits int
	cutShort bool
	// hasty takes one way through each table, and so may miss facts.
	hasty bool
}

// directEdits is how many editing rules a direct way has: one finds a packet's network, and one its sender.
const directEdits = 2

// A journey is a path with what has been done to its packets so far.
type journey struct {
	path
	real     fs.Edits
	expected fs.Edits // by the rule's transaction
	sober    fs.Edits // real, less the edits to registers that were not expected
	servedBy *Entry
	editors  int
}

func (j *journey) surprised() bool { return len(j.real) != len(j.expected) }

// search looks for the wanted facts among the entering packets in s, outside avoid.
func (q *inquiry) search(s scope, avoid fs.Match) {
	q.survey()
	q.want &= q.ahead[0] | bypassed
	if q.want&^bypassed != 0 {
		origins := within(q.chain.origins(q.rule.Match, q.table.at), s)
		// Ways multiply with each edit, and a fact mostly shows on a direct one too.
		for _, q.maxEdits = range [...]int{directEdits, 0} {
			q.cutShort = false
			if slices.ContainsFunc(origins, func(b fs.Box) bool {
				return q.walk(journey{path: path{box: b, demands: &demand{avoid: avoid}}}, 0)
			}) || !q.cutShort {
				break
			}
		}
	}
	if q.want&bypassed != 0 {
		q.searchBypass(s)
	}
}

// manyWays is how many different edits ahead of a rule make a glance worth its cost.
const manyWays = 16

// glance looks for a packet that the rule serves, on one way for each box of the rules
// that packets meet. A search would first rule out every way of the first box. These
// facts are no one's fault, so an odd witness does no harm.
func (q *inquiry) glance(s scope) {
	ways := 0
	for _, t := range q.chain.tables[:q.table.txn.tables[0].at] {
		ways += t.actions.Len()
	}
	if others := q.want &^ (servedHere | reached); ways > manyWays && q.want != others {
		q.want, q.hasty = q.want&^others, true
		q.search(s, nil)
		q.want, q.hasty = q.want|others, false
	}
}

func (q *inquiry) done() bool { return q.want&^bypassed == 0 || q.Exhausted() }

// prove reports whether there is no need to look further for f.
func (q *inquiry) prove(f fact, p path, by ...*Entry) bool {
	if q.want&f != 0 && q.solve(p) && q.found(q.want&f, p, by) {
		q.want &^= f
	}
	return q.want&f == 0 || q.Exhausted()
}

// proveClaimed proves f of a packet on p that the rule claims.
func (q *inquiry) proveClaimed(f fact, j *journey, p path, by ...*Entry) {
	if q.want&f != 0 {
		q.claiming(p, q.table, j.expected, q.rule, func(p path, _ fs.Edits) bool { return q.prove(f, p, by...) })
	}
}

// servesEarlier reports whether e, of an earlier transaction, does the rule's work.
func (q *inquiry) servesEarlier(e *Entry) bool {
	a := q.rule.Actions
	if a.IsPass() || !a.Same(e.Actions) || a.Script.Has(lang.OpCall, lang.OpLookUp, lang.OpBind, lang.OpNotify) {
		return false
	}
	return !a.Notify && a.End != lang.Controller && !a.Script.Has(lang.OpController) || !q.table.txn.Reacts && !q.chain.byPlace[*e.Place].txn.Reacts
}

// mayBeOwn reports whether the same actions in another transaction may not do the same.
func mayBeOwn(a *lang.Actions) bool { return a.Notify || a.End == lang.Controller || a.Script != nil }

// walk takes a journey through the tables from at on, up to the rule's transaction.
func (q *inquiry) walk(j journey, at int) bool {
	own := q.table.txn.tables
	if q.want&q.ahead[at] == 0 {
		return q.done()
	}
	if at == own[0].at {
		q.arrive(&j)
		return q.done()
	}
	t := q.chain.tables[at]
	c := crossing{table: t, view: j.real, live: testedBy(q.chain.tables[at+1 : own[0].at+len(own)]), hasty: q.hasty}
	if q.mayEditAlike(t) {
		c.single = q.servesEarlier
	}
	if q.maxEdits > 0 && j.editors == q.maxEdits {
		c.barred = func(e *Entry) bool {
			q.cutShort = q.cutShort || c.branches(e)
			return c.branches(e)
		}
	}
	expected := q.table.txn.expects(t.Txn)
	return q.end(&j, t) || q.through(j.path, c, func(p path, e *Entry, made fs.Edits) bool {
		next := j
		next.path = p
		if e != nil {
			next.follow(made, expected)
			next.editors++
			if next.servedBy == nil && q.servesEarlier(e) {
				next.servedBy = e
			}
		}
		return q.walk(next, at+1)
	})
}

func (j *journey) follow(made fs.Edits, expected bool) {
	j.real = j.real.Then(made)
	if expected {
		j.expected = j.expected.Then(made)
	} else if made.Written()&fs.Registers != 0 {
		made = slices.DeleteFunc(slices.Clone(made), func(e fs.Edit) bool { return fs.Registers.Has(e.Dst.Field) })
	}
	j.sober = j.sober.Then(made)
}

// end follows the packets whose way ends in t, before the rule's transaction.
func (q *inquiry) end(j *journey, t *Table) bool {
	for _, class := range endingClasses {
		if !t.rules.Holds(class) {
			continue
		}
		possible := q.possible(j, t, class)
		needed := func() bool { return q.want&possible != 0 }
		if !needed() {
			continue
		}
		tried := 0
		q.eachHit(j.path, t, j.real, class, anyRule, func(p path, e *Entry) bool {
			// If the rules are many, make sure that any of them ends a packet that is claimed.
			if tried++; tried == 3 && q.want&lostToAfter == 0 {
				ends := demand{table: t, view: j.real, classes: class, accept: func(e *Entry) bool { return e.class() == class }}
				if !q.claiming(j.demanding(ends), q.table, j.expected, q.rule, func(p path, _ fs.Edits) bool { return q.solve(p) }) {
					return true
				}
			}
			return q.ending(p, j.real, e, func(p path, forwarded bool) bool {
				q.ended(j, p, e, forwarded)
				return !needed() || q.Exhausted()
			})
		})
	}
	return q.done()
}

func (q *inquiry) ended(j *journey, p path, e *Entry, forwarded bool) {
	q.proveLost(j, p)
	switch {
	case j.servedBy != nil:
		q.proveClaimed(servedEarlier, j, p, j.servedBy)
	case q.servesEarlier(e):
		q.proveClaimed(servedEarlier, j, p, e)
	case e.overrides() || q.rule.fallback || q.rule.Actions.IsPass():
		q.proveClaimed(ceded, j, p, e)
	case !forwarded:
		q.proveClaimed(dropped, j, p, e)
	case q.want&(rewritten|taken) != 0:
		q.claiming(p, q.table, j.expected, q.rule, func(p path, own fs.Edits) bool {
			left := j.real.Then(e.Actions.Edits).Then(own)
			if left.Written()&q.rule.Match.Fields() != 0 {
				q.prove(rewritten, p.demanding(demand{avoid: left.Preimage(q.rule.Match)}), append(q.editors(j, false), e)...)
			}
			q.narrow(p, left, q.rule.Match, func(p path) bool { return q.prove(taken, p, e) })
			return q.want&(rewritten|taken) == 0
		})
	}
}

// editors returns the rules on j's way whose edits the rule's transaction can
// see, in order: those that it expects, or the others.
func (q *inquiry) editors(j *journey, expected bool) (found []*Entry) {
	txn := q.table.txn
	var unseen []*Entry
	for s := j.steps; s != nil; s = s.prev {
		switch {
		case txn.expects(s.rule.Place.Txn) != expected:
		case s.rule.Actions.Written&testedBy(txn.tables) != 0:
			found = append(found, s.rule)
		default:
			unseen = append(unseen, s.rule)
		}
	}
	if found == nil {
		found = unseen
	}
	slices.Reverse(found)
	return found
}

func (q *inquiry) proveLost(j *journey, p path) {
	if q.want&lostToAfter == 0 || j.expected.Written()&testedBy(q.table.txn.tables) == 0 {
		return
	}
	q.claiming(p, q.table, nil, q.rule, func(p path, own fs.Edits) bool {
		return q.missing(p, q.table, j.expected, q.rule, own, func(p path) bool { return q.prove(lostToAfter, p, q.editors(j, true)...) })
	})
}

// arrive follows the packets that reach the rule's transaction.
func (q *inquiry) arrive(j *journey) {
	if writtenBy(q.table.before()) != 0 && !q.solve(j.path) {
		return // Its own stages would branch before that showed.
	}
	q.proveLost(j, j.path)
	served, by := servedHere, []*Entry(nil)
	if j.servedBy != nil {
		served, by = servedEarlier, []*Entry{j.servedBy}
	}
	if !j.surprised() {
		q.proveClaimed(served|reached, j, j.path, by...)
		return
	}

	editors := q.editors(j, false)
	if j.servedBy != nil {
		q.proveClaimed(served, j, j.path, by...)
	} else if q.want&(servedHere|diverted) != 0 {
		q.claiming(j.path, q.table, j.expected, q.rule, func(p path, _ fs.Edits) bool {
			return q.solve(p) && q.runOwn(p, q.table.txn.tables, j.real, editors)
		})
	}
	led := ledIn
	if len(j.sober) != len(j.real) {
		led |= ledInByRegister
	}
	if q.want&(reached|led) == 0 {
		return
	}
	q.claiming(j.path, q.table, j.real, q.rule, func(p path, own fs.Edits) bool {
		if !q.solve(p) {
			return false
		}
		hitsAs := j.real.Then(own)
		q.prove(reached, p)
		return q.want&led == 0 || q.missing(p, q.table, j.expected, q.rule, hitsAs, func(p path) bool {
			q.prove(ledIn, p, editors...)
			if q.want&led&ledInByRegister != 0 {
				q.missing(p, q.table, j.sober, q.rule, hitsAs, func(p path) bool { return q.prove(ledInByRegister, p, editors...) })
			}
			return q.want&led == 0
		})
	})
}

// runOwn takes claimed packets through the rule's own transaction as they really
// are, to see whether they are served there.
func (q *inquiry) runOwn(p path, tables []*Table, view fs.Edits, editors []*Entry) bool {
	enough := func() bool { return q.want&(servedHere|diverted) == 0 || q.Exhausted() }
	divert := func(p path) bool { return q.prove(diverted, p, editors...) }
	if len(tables) == 0 {
		divert(p)
		return enough()
	}
	t, a := tables[0], q.rule.Actions
	serves := func(e *Entry) bool { return a.Same(e.Actions) || a.IsPass() && e.Actions.IsPass() }
	missServes := a.IsPass() && t == q.table
	q.prove(servedHere, p.demanding(demand{table: t, view: view, accept: serves, classes: fs.AnyClass, miss: missServes}))
	if q.want&diverted != 0 {
		q.stopping(p, t, view, func(e *Entry) bool { return !serves(e) }, divert)
	}
	c := crossing{table: t, view: view, live: testedBy(tables[1:]), barred: serves, noMiss: missServes, anonymous: true}
	return enough() || q.through(p, c, func(p path, _ *Entry, made fs.Edits) bool {
		return q.runOwn(p, tables[1:], view.Then(made), editors)
	})
}
