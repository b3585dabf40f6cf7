package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/walk"
	"github.com/flowpact/flowpact/internal/lang"
)

// A chainVerdict is what the other transactions mean for a rule.
type chainVerdict struct {
	evidence []evidence
	// known is false while nothing has been in the rule's way, so that no
	// evidence had to be kept.
	known     bool
	undecided bool
	// open says that more packets may come to it than the engine has followed.
	open bool
	// partial says that only errors were looked for, as the rule is quiet and can have no other.
	partial bool
	// hard says that its evidence took long to find, so that its old packets are worth trying first.
	hard bool
	// spare says that no packet reaches it and that it has a finding which says so.
	spare bool
}

func (v *chainVerdict) facts() (all fact) {
	for _, e := range v.evidence {
		all |= e.facts
	}
	return all
}

// showing returns evidence of one of the facts, or nil.
func (v *chainVerdict) showing(f fact) *evidence {
	if i := slices.IndexFunc(v.evidence, func(e evidence) bool { return e.facts&f != 0 }); i >= 0 {
		return &v.evidence[i]
	}
	return nil
}

// A review is another look at some facts about a rule, which can have changed
// only within a scope.
type review struct {
	table *Table
	rec   *record
	was   chainVerdict
	want  fact
	scope scope
}

// review adds to reviews the one that a rule needs, if any.
func (a *admission) review(reviews []review, t *Table, rec *record, want fact, s scope) []review {
	r := review{t, rec, rec.chain, want, s}
	switch {
	case !rec.stage.live(), want == bypassed && (rec.Quiet || rec.Actions.End != lang.Drop):
		return reviews
	case t.Index > 0 && !r.was.known:
		r.want, r.scope = allFacts, nil
	case t.Index > 0:
		if s != nil && a.stands(&r) {
			return reviews
		}
	// Nothing is ahead of the first table, so only a bypass can happen to it.
	case r.was.known || r.was.undecided:
		r.was, r.want, r.scope = chainVerdict{}, bypassed, nil
	case want&bypassed != 0 && !rec.Quiet && (r.was.evidence != nil || a.next.bypassable(t.Table, rec.Entry)):
		r.want = bypassed
	default:
		return reviews
	}
	return append(reviews, r)
}

// stands reports whether a review would find all as it was: the rule's evidence is outside the scope, and no other fact can come about.
// A change to a firewall meets every route, so this must take no search.
func (a *admission) stands(r *review) bool {
	known := r.was.facts()
	open := r.want &^ known
	if r.was.partial {
		open &= errorFacts
	}
	if r.rec.Actions.End != lang.Drop && known&fates != 0 {
		open &^= lostToAfter
	}
	if open&bypassed != 0 && a.next.bypassable(r.table.Table, r.rec.Entry) || open&^bypassed != 0 && open&a.possibleFacts(r.table, r.rec.Entry) != 0 {
		return false
	}
	return !slices.ContainsFunc(r.was.evidence, func(e evidence) bool { return e.facts&r.want != 0 && stale(e.packet, r.scope) })
}

// A ruleKind is the rules of a table that can have the same facts, whatever they match.
type ruleKind struct {
	table           *Table
	actions         uint64
	fallback, quiet bool
}

func (a *admission) possibleFacts(t *Table, e *Entry) fact {
	kind := ruleKind{t, e.Actions.Digest(), e.Fallback, e.Quiet}
	facts, known := a.possible[kind]
	if !known {
		q := inquiry{walker: &a.walker, chain: a.next, table: t.Table, rule: e}
		facts = q.anyFacts()
		a.possible[kind] = facts
	}
	return facts
}

func (a *admission) judgeFacts(reviews []review) {
	ask := func(w *walker, i int) chainVerdict { return reviews[i].run(w, a.next) }
	decideAll(a, len(reviews), ask, func(i int, v chainVerdict, decided bool) {
		r := &reviews[i]
		// Asking again what could not be answered would make every small change slow.
		v.undecided = !decided || r.was.undecided && (r.scope != nil || r.want != allFacts)
		was := &r.rec.chain
		if r.scope == nil || v.known != was.known || v.open != was.open || v.partial != was.partial || v.undecided != was.undecided || !slices.EqualFunc(v.evidence, was.evidence, evidence.same) {
			rec := r.rec
			if rec.version != a.next.version {
				rec = a.writable(rec.Entry)
			}
			rec.chain = v
			a.settleSpare(r.table, rec)
		}
	})
}

func (e evidence) same(f evidence) bool {
	return e.facts == f.facts && e.packet == f.packet && slices.Equal(e.by, f.by)
}

// run keeps the evidence that lies outside the scope. For the other facts it
// searches the scope, and everywhere else only if one has lost its evidence.
func (r *review) run(w *walker, c *Chain) chainVerdict {
	v, given := chainVerdict{known: r.table.Index > 0, open: r.table.Index >= c.open, hard: r.was.hard}, w.Budget
	var invalidated fact
	for _, e := range r.was.evidence {
		if e.facts&r.want != 0 && stale(e.packet, r.scope) {
			invalidated |= e.facts
		} else {
			v.evidence = append(v.evidence, e)
		}
	}
	q := inquiry{walker: w, chain: c, table: r.table.Table, rule: r.rec.Entry}
	q.found = func(f fact, _ walk.Path, by []*Entry) bool {
		v.evidence = append(v.evidence, evidence{f, w.Packet.Pack(), slices.Clone(by)})
		return true
	}
	look := func(want fact) {
		defer func() { v.hard = v.hard || given-w.Budget > leastWork }()
		for i := 0; r.was.hard && i < len(r.was.evidence); i++ {
			if q.want = want & r.was.evidence[i].facts &^ v.facts(); q.want != 0 {
				packet := r.was.evidence[i].packet.Packet()
				q.search(scope{packet.Box()}, nil)
			}
		}
		if q.want = want &^ v.facts(); q.want != 0 {
			q.search(r.scope, nil)
		}
		if q.want = want & invalidated &^ v.facts(); q.want != 0 && r.scope != nil {
			q.search(nil, nil)
		}
	}
	if r.rec.Quiet {
		// One packet that it serves, or leave to serve none, rules out the errors that rest on all of its packets.
		if !r.rec.Fallback {
			look(r.want & servedHere)
		}
		if v.partial = r.rec.Fallback || v.facts()&servedHere != 0; v.partial {
			look(r.want & errorFacts)
			return v
		}
		if r.want &^= bypassed; r.was.partial {
			invalidated = allFacts
		}
	}
	look(r.want &^ lostToAfter)

	// What a rule loses to "after" counts only if it is a drop, or has no claim left.
	if isDrop := r.rec.Actions.End == lang.Drop; r.want&lostToAfter != 0 && (isDrop || v.facts()&fates == 0) {
		if !isDrop && r.was.facts()&fates != 0 {
			invalidated |= lostToAfter
		}
		look(lostToAfter)
	}
	return v
}

// settleSpare decides whether a rule that no packet reaches is left out. After a
// choice it stays unless it is shared: a connection keeps a backend that has
// left the list, and its packets still need their path.
func (a *admission) settleSpare(t *Table, rec *record) {
	v := &rec.chain
	facts := v.facts()
	afterChoice := slices.ContainsFunc(a.next.tables[:t.Index], func(t *Table) bool { return t.Choices > 0 })
	dormant := rec.cutOff || facts&fates != 0
	v.spare = v.known && !v.undecided && !v.open && !v.partial && facts&reached == 0 && (facts&fates == servedEarlier || dormant && !afterChoice)
}
