package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/walk"
	"github.com/flowpact/flowpact/internal/conflict/wording"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// verdict gathers the findings that the submitter should see, and rejects the
// change if it brings in an error.
func (a *admission) verdict(change Change) Verdict {
	r := draft{Verdict: Verdict{Accepted: true}}
	a.bounds = change.Bounds
	submitted := map[string]bool{}
	for _, txn := range change.Put {
		submitted[txn.Name] = !change.Brief
	}
	for _, txn := range a.next.txns {
		if submitted[txn.Name] {
			for t, rec := range txn.records {
				a.reportRule(&r, t, rec, true)
			}
		}
	}
	for _, touch := range a.next.touched {
		if e := touch.New; e != nil && !submitted[e.Place.Txn] {
			t := a.next.byPlace[*e.Place]
			a.reportRule(&r, t, t.record(e), false)
		}
	}
	// An error that stands can take in more packets with no new fact to show for it.
	for _, e := range a.revisited {
		t := a.next.byPlace[*e.Place]
		if rec := t.record(e); rec.version != a.next.version && !submitted[e.Place.Txn] {
			a.reportRule(&r, t, rec, false)
		}
	}
	r.Findings = a.next.Until(a.Halt).inWords(fold(r.marked, Error))
	for _, txn := range a.next.txns {
		_, own := submitted[txn.Name]
		own = own || slices.ContainsFunc(change.Edits, func(e Edit) bool { return e.Txn == txn.Name })
		for i := 0; i < len(txn.expectations) && !a.bounds.Followed; i++ {
			a.reportExpectation(&r.Verdict, txn, &txn.expectations[i], submitted[txn.Name], own)
		}
	}
	a.reportPacts(&r.Verdict, submitted)
	a.reportEgress(&r.Verdict, submitted)
	if ask := a.recirculatingTooOften(); a.next.tooDeep.packet != "" && (a.old.tooDeep.packet == "" || a.worsensRegion(ask, ask)) {
		r.Findings = a.next.appendLimit(r.Findings)
		r.Accepted = r.Accepted && !a.refusesFor(a.next.tooDeep.by[0].Place.Txn)
	}
	if breaches := a.judgeBounds(); breaches != nil {
		r.Findings, r.Accepted = append(breaches, r.Findings...), false
	}
	r.Findings = bySeverity(r.Findings)
	return r.Verdict
}

// refusesFor reports whether the change is refused for an error that it brings to a transaction's rule.
func (a *admission) refusesFor(txn string) bool {
	return a.bounds.Outside[txn] || a.adds && !a.bounds.Delegated[txn]
}

// A draft is a verdict whose findings are yet to be put in words.
type draft struct {
	Verdict
	marked []marked
}

// reportRule adds rec's findings: all of them, or those that are new.
func (a *admission) reportRule(r *draft, t *Table, rec *record, all bool) {
	a.Halt.Check()
	marks := rec.marks(t.policy())
	if marks == nil {
		return
	}
	var before []mark
	wasIn, was := a.formerly(t, rec)
	if was != nil {
		before = was.marks(wasIn.policy())
	}
	for _, m := range marks {
		brought, shown := false, (*evidence)(nil)
		if m.severity == Error && (a.adds || a.bounds.Outside[t.Txn]) {
			brought, shown = a.bringsIn(m, t, rec, wasIn, was, before)
		}
		if all || brought || !slices.Contains(before, m) {
			r.marked = append(r.marked, marked{table: t, rec: rec, mark: m, shown: shown})
		}
		r.Accepted = r.Accepted && (!brought || !a.refusesFor(t.Txn))
	}
}

// formerly returns the record that rec's rule had before the change, if any.
func (a *admission) formerly(t *Table, rec *record) (*Table, *record) {
	was := a.old.byPlace[*t.Place]
	if old := was.record(rec.Entry); old != nil {
		return was, old
	}
	if d := a.deltaOf[t]; d != nil && d.replaces[rec.Entry] != nil {
		return was, d.replaces[rec.Entry]
	}
	return a.old.transaction(t.Txn).find(rec.rule.ID)
}

// bringsIn reports whether an error is new, or stood but has a packet go wrong
// that did not before. In that case it also returns the evidence.
func (a *admission) bringsIn(m mark, t *Table, rec *record, wasIn *Table, was *record, before []mark) (bool, *evidence) {
	var stood fact
	inStage := false
	for _, old := range before {
		if old.severity == Error && old.kind != Undecided {
			stood, inStage = stood|old.wrong(was), inStage || shownBy(old.cause) == 0
		}
	}
	if m.kind == Undecided {
		return !slices.Contains(before, m), nil
	}
	if shownBy(m.cause) == 0 {
		if inStage && a.worsens(nil, a.hiddenWrongly(t, rec.Entry), a.hiddenWrongly(wasIn, was.Entry)) {
			return true, &evidence{packet: a.Packet.Pack(), by: rec.stage.by}
		}
		return !inStage, nil
	}
	if stood == 0 {
		return true, nil
	}
	var latest evidence
	ask := func(t *Table, e *Entry, wrong fact, keep bool) question {
		return func(c *Chain, s scope, avoid fs.Match) (found walk.Path, ok bool) {
			q := inquiry{walker: &a.walker, chain: c, table: t.Table, rule: e, want: wrong}
			q.found = func(f fact, p walk.Path, by []*Entry) bool {
				if found, ok, q.want = p, true, 0; keep {
					latest = evidence{f, a.Packet.Pack(), slices.Clone(by)}
				}
				return true
			}
			if q.search(s, avoid); ok && keep {
				a.Packet = latest.packet.Packet()
			}
			return found, ok
		}
	}
	wrong, worsens := m.wrong(rec), a.worsensRegion
	if wrong&^stood&rec.chain.facts() != 0 {
		// A fate that was harmless counts now, also for packets that the change has not touched.
		worsens = func(now, before question) bool { return a.worsens(nil, now, before) }
	}
	if worsens(ask(t, rec.Entry, wrong, true), ask(wasIn, was.Entry, stood, false)) {
		return true, &latest
	}
	return false, nil
}

// hiddenWrongly asks for a packet of e that gets other actions from its stage.
func (w *walker) hiddenWrongly(t *Table, e *Entry) question {
	return func(_ *Chain, s scope, avoid fs.Match) (walk.Path, bool) {
		return w.FirstPath(within(fs.Everything(), s), avoid, func(start walk.Path, goal func(walk.Path) bool) {
			w.Narrow(start, nil, e.Match, func(p walk.Path) bool { return goal(p.Demanding(otherActions(t, e, nil))) })
		})
	}
}

// wrong returns the facts that say a packet goes wrong, for an error on rec.
func (m mark) wrong(rec *record) fact {
	switch m.cause {
	case wording.Contradicts, wording.Hidden:
		return 0
	case wording.LostAll:
		return lostToAfter | ledInByRegister
	case wording.LedByRegister:
		return ledInByRegister
	}
	wrong := errorFacts
	if rec.chain.facts()&fates&^(dropped|taken) == 0 {
		wrong |= dropped
	}
	return wrong
}

// reportExpectation rejects a change that breaks an expectation, or puts it beyond proof. So it does
// a mere removal, unless that is from the expectation's own document or is forced.
func (a *admission) reportExpectation(r *Verdict, txn *transaction, x *expectation, all, own bool) {
	before, now := x.before.broken, x.broken
	brought := now.packet != "" && before.packet == "" || now.undecided && !before.undecided
	refuses := !a.bounds.Delegated[txn.Name] && (a.adds || a.bounds.Outside[txn.Name] || !own && !a.bounds.Force)
	if now.packet != "" && !brought && refuses {
		s, changed := a.changedFor(x.Expectation)
		if x.fresh {
			s = nil
		}
		if (changed || x.fresh) && a.worsens(s, a.unmet(x.Expectation), a.unmet(x.before.Expectation)) {
			brought, now.packet = true, a.Packet.Pack()
		}
	}
	if all || brought {
		r.Findings = (&Node{Chain: a.next}).appendUnmet(r.Findings, txn, x, now)
	}
	if brought && refuses {
		if r.Accepted = false; !a.adds && len(a.bounds.Outside) == 0 {
			r.Findings[len(r.Findings)-1].OfferForce()
		}
	}
}

// OfferForce advises on an expectation that a removal breaks.
func (f *Finding) OfferForce() { f.Advice = wording.Force(f.Rule) }
