package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	"github.com/flowpact/flowpact/internal/conflict/wording"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// Bounds say who has a say in a change. With the zero Bounds every transaction has
// the same. They alter the verdict only, never the chain that comes of the change.
type Bounds struct {
	// Outside names the transactions that the author may not change. The change may not undo them.
	Outside map[string]bool
	// Delegated names those whose own author could not have made this change. Their
	// expectations do not refuse it, and neither do errors on their rules, unless they are Outside too.
	Delegated map[string]bool
	// Force lets a removal break the expectations of other transactions.
	Force bool
	// Followed leaves expectations and services to [JudgeNetwork], as the chain's switches are joined to others.
	Followed bool
	// Upstream has the chains of the switches whose links lead here.
	Upstream []*Chain
}

// maxBreaches is how many are reported. One is enough to refuse the change.
const maxBreaches = 20

// judgeBounds returns an error for each of the author's rules that undoes an outside one, and did not before.
func (a *admission) judgeBounds() (findings []Finding) {
	if len(a.bounds.Outside) == 0 {
		return nil
	}
	a.budget = newBudget(a.next.size())
	for _, t := range a.next.tablesWith(nil) {
		if a.bounds.Outside[t.Txn] {
			continue
		}
		for _, rec := range a.suspects(t) {
			if f, found := a.judgeSuspect(t, rec); found {
				if findings = append(findings, f); len(findings) == maxBreaches {
					return findings
				}
			}
		}
	}
	return findings
}

// suspects returns the rules of a table that the change may have given other packets or effects.
func (a *admission) suspects(t *Table) (recs []*record) {
	s, changed := a.changedRegion()
	switch d := a.deltaOf[t]; {
	case t.IsInner() && d != nil:
		return d.added
	case t.IsInner():
		return nil
	case changed && s == nil, a.addsInner(t.txn):
		return slices.Collect(t.all())
	}
	var met fs.Match
	for _, b := range s {
		a.Halt.Check()
		walk.Spread(a.next.pipeline.Tables[:t.Index+1], b, false, func(reached *ruleset.Table, b fs.Box) {
			if reached == t.Table {
				met = append(met, b)
			}
		})
	}
	entries := slices.Collect(t.Overlapping(met))
	if d := a.deltaOf[t]; d != nil {
		entries = append(entries, entriesOf(d.added)...)
	}
	for _, e := range ruleset.Distinct(entries) {
		recs = append(recs, t.record(e))
	}
	return recs
}

// addsInner reports whether the change adds to the logical datapaths of a transaction.
func (a *admission) addsInner(txn *transaction) bool {
	return slices.ContainsFunc(txn.inner, func(t *Table) bool {
		return t.Stage != lang.ZoneStage && a.deltaOf[t] != nil && len(a.deltaOf[t].added) > 0
	})
}

// judgeSuspect holds a new rule to all that it does, and an old one to what it did not do before.
func (a *admission) judgeSuspect(t *Table, rec *record) (Finding, bool) {
	wasIn, was := a.formerly(t, rec)
	isNew := was == nil || was.Digest != rec.Digest || wasIn.Stage != t.Stage || rec.Actions.Script.Has(lang.OpCall) && a.addsInner(t.txn)
	if isNew {
		if b, found := a.sharedState(t, rec.Entry); found {
			return b.finding(t, rec), true
		}
	}
	now := a.newProbe(a.next, t.Table, rec.Entry)
	if t.IsInner() || !now.mayBreach() {
		return Finding{}, false
	}
	var found bool
	if isNew {
		a.decide(func() { _, found = now.ask(a.next, nil, nil) })
	} else {
		a.Budget = 0
		found = a.worsensRegion(now.ask, a.newProbe(a.old, wasIn.Table, was.Entry).ask)
	}
	if !found && a.Exhausted() {
		return Finding{
			Severity: Error, Kind: Undecided, Resolution: Rejected, Rule: Ref{Txn: t.txn.Header, Rule: rec.rule},
			Message: wording.BreachUnproved(Ref{Txn: t.txn.Header, Rule: rec.rule}),
		}, true
	}
	if !found {
		return Finding{}, false
	}
	return now.latest.finding(t, rec), true
}

// sharedState looks for an outside rule that depends on what e stores with a connection.
// That works from one packet to another, where no walk can follow it.
func (a *admission) sharedState(t *Table, e *Entry) (breach, bool) {
	var marks fs.Fields
	for step := range e.Actions.Steps().All() {
		if step.Commit != nil && !step.Commit.Mark.Mask.IsZero() {
			marks = marks.With(fs.CtMark)
		}
		if step.Commit != nil && !step.Commit.Label.Mask.IsZero() {
			marks = marks.With(fs.CtLabel)
		}
	}
	zone := t.Stage == lang.ZoneStage
	if t.IsInner() && !zone || marks == 0 && !zone { // A datapath's connections are its own.
		return breach{}, false
	}
	for _, other := range a.next.tablesWith(nil) {
		if !a.bounds.Outside[other.Txn] || zone != (other.Stage == lang.ZoneStage) || !zone && (other.IsInner() || other.Tested&marks == 0) {
			continue
		}
		for rec := range other.all() {
			b := breach{how: wording.MarksFor, other: Ref{Txn: other.txn.Header, Rule: rec.rule}, rule: rec.Entry}
			if zone {
				b.how = wording.SharesZone
			}
			if zone && (rec.Actions.Same(e.Actions) || rec.Match.Overlaps(e.Match)) || (rec.Match.Fields()|rec.Actions.Edits.Read())&marks != 0 {
				if a.Budget = ruleWork; a.Common(e.Match, rec.Match, &b.packet) || a.Outside(e.Match, nil, &b.packet) {
					return b, true
				}
			}
		}
	}
	return breach{}, false
}

// A breach is a packet with which one of the author's rules undoes an outside rule.
type breach struct {
	how    wording.Breach
	other  Ref
	rule   *Entry
	packet fs.Packet
}

func (b *breach) finding(t *Table, rec *record) Finding {
	own, other := Ref{Txn: t.txn.Header, Rule: rec.rule}, b.other
	message, advice := b.how.Words(own, other)
	return Finding{
		Severity: Error, Kind: Dependency, Resolution: Rejected, Rule: own, By: []Ref{other},
		Witness: t.txn.Names().Spell(lang.FormatPacket(&b.packet, (rec.Match.Fields()|b.rule.Match.Fields())&ruleset.HeaderFields)),
		Message: message, Advice: advice,
	}
}
