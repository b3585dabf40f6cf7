package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// evading asks for a packet that fits an egress rule of a transaction as it was sent, and that edits of the
// first half, which the transaction does not expect, lead to the opposite fate. The rule is the path's last step.
func (w *walker) evading(name string) question {
	return func(c *Chain, s scope, avoid fs.Match) (walk.Path, bool) {
		txn := c.egress.transaction(name)
		if txn == nil {
			return walk.Path{}, false
		}
		risked := c.unexpectedEdits(txn)
		if risked == 0 {
			return walk.Path{}, false
		}
		return w.FirstPath(within(fs.Match{walk.Entering(c.tested())}, s), avoid, func(start walk.Path, goal func(walk.Path) bool) {
			w.Leaving(start, c.pipeline.Tables, nil, ruleset.TestedBy(txn.indexes), false, func(p walk.Path, e walk.Exit) bool {
				if !e.Forwarded || e.AllEdits.Written()&risked == 0 || lang.SendsBack(e.Rule.Actions.Edits) || !w.Solve(p) {
					return false
				}
				p.Steps = &walk.Step{Prev: p.Steps, Rule: e.Rule, Made: e.Rule.Actions.Edits}
				return w.intoEgress(c, p, e, func(p walk.Path, entry fs.Edits) bool {
					return w.opposed(p, txn, risked, expectedEdits(p.Steps, txn).Then(entry), e.AllEdits.Then(entry), goal)
				})
			})
		})
	}
}

// unexpectedEdits returns the header fields that txn's egress rules test, and that others edit unexpectedly in the first half.
func (c *Chain) unexpectedEdits(txn *transaction) (fields fs.Fields) {
	for _, t := range c.tables {
		if t.Txn != txn.Name && !txn.Expects(t.Txn) {
			fields |= t.Edited
		}
	}
	if fields &= ruleset.HeaderFields & ruleset.TestedBy(txn.indexes); fields == 0 {
		return 0
	}
	var tested fs.Fields
	for _, rec := range txn.records {
		if !rec.Fallback {
			tested |= rec.Match.Fields()
		}
	}
	return fields & tested
}

// expectedEdits returns the edits of a path, less those to headers that txn does not expect.
func expectedEdits(steps *walk.Step, txn *transaction) (edits fs.Edits) {
	for s := steps; s != nil; s = s.Prev {
		made := s.Made
		if by := s.Rule.Place.Txn; by != txn.Name && !txn.Expects(by) {
			made = slices.DeleteFunc(slices.Clone(made), func(e fs.Edit) bool { return ruleset.HeaderFields.Has(e.Dst.Field) })
		}
		edits = made.Then(edits)
	}
	return edits
}

// opposed follows the packets that one of txn's rules drops or passes in one view, and that txn does the opposite to in another.
func (w *walker) opposed(p walk.Path, txn *transaction, risked fs.Fields, expected, actual fs.Edits, then func(walk.Path) bool) bool {
	atRisk := func(e *Entry) bool { return !e.Fallback && e.Match.Fields()&risked != 0 }
	return slices.ContainsFunc(txn.indexes, func(t *ruleset.Table) bool {
		return w.Across(p, t.Earlier(), expected, t.Tested, func(p walk.Path, view fs.Edits) bool {
			return w.EachHit(p, t, view, fs.AnyClass, atRisk, func(p walk.Path, e *Entry) bool {
				drops := e.Actions.End == lang.Drop
				p = p.Demanding(walk.Demand{Avoid: actual.Then(view[len(expected):]).Preimage(e.Match)})
				return w.Leaving(p, txn.indexes, actual, 0, !drops, func(p walk.Path, out walk.Exit) bool {
					p.Steps = &walk.Step{Prev: p.Steps, Rule: e}
					return drops == (out.Forwarded || out.Onward) && then(p)
				})
			})
		})
	})
}

func (a *admission) judgeEvasions() {
	s, changed := a.changedDelivery()
	if a.next.isEgress() || !changed {
		return
	}
	evaded := map[string]proof{}
	for _, txn := range a.next.egress.txns {
		evaded[txn.Name] = a.reprove(a.next.evaded[txn.Name], s, a.evading(txn.Name))
	}
	a.next.evaded = evaded
}

// appendEvasion adds the finding for a proof of [walker.evading], if it has one.
func (c *Chain) appendEvasion(findings []Finding, txn *transaction, p proof) []Finding {
	if p.undecided {
		for _, rec := range txn.records {
			rule := c.Ref(rec.Entry)
			return append(findings, Finding{Severity: Error, Kind: Undecided, Resolution: Rejected, Rule: rule, Message: wording.EvasionUnproved(rule)})
		}
	}
	if p.packet == "" {
		return findings
	}
	packet, rule := p.packet.Packet(), p.by[0]
	f := Finding{Severity: Error, Kind: Dependency, Resolution: Rejected, Rule: c.Ref(rule)}
	var edited fs.Fields
	for _, e := range slices.Backward(p.by) {
		if written := e.Actions.Written & rule.Match.Fields() & ruleset.HeaderFields; written != 0 && !e.Place.Egress && !txn.Expects(e.Place.Txn) {
			f.By, edited = append(f.By, c.Ref(e)), edited|written
		}
	}
	f.Witness, f.Fields = c.spell(&packet, rule.Match.Fields()), lang.FieldNames(edited, &packet)
	f.Message, f.offered = wording.Evaded(f.Rule, f.By, f.Fields)
	return append(findings, f)
}

// reportEgress adds the verdict on the second half, and on what the halves do to each other.
func (a *admission) reportEgress(v *Verdict, submitted map[string]bool) {
	if a.next.isEgress() {
		return
	}
	if a.egress != nil {
		a.egress.adds = a.adds
		second := a.egress.verdict(a.egressChange)
		v.Findings, v.Accepted = append(v.Findings, second.Findings...), v.Accepted && second.Accepted
		if breaches := a.judgeEgressBounds(); breaches != nil {
			v.Findings, v.Accepted = append(breaches, v.Findings...), false
		}
	}
	for _, txn := range a.next.egress.txns {
		before, now, ask := a.old.evaded[txn.Name], a.next.evaded[txn.Name], a.evading(txn.Name)
		brought := now.packet != "" && (before.packet == "" || a.worsensDelivery(ask, ask)) || now.undecided && !before.undecided
		if brought || submitted[txn.Name] {
			v.Findings = a.next.appendEvasion(v.Findings, txn, now)
		}
		v.Accepted = v.Accepted && (!brought || !a.refusesFor(txn.Name))
	}
}
