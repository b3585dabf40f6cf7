package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// judgeEgressBounds keeps a limited author's egress rules from undoing what others have decided in the first half.
func (a *admission) judgeEgressBounds() (findings []Finding) {
	if len(a.bounds.Outside) == 0 {
		return nil
	}
	judged := map[string]bool{}
	for _, d := range a.egress.deltas {
		txn := a.next.egress.transaction(d.table.Txn)
		if txn == nil || len(txn.tables) == 0 || len(d.added)+len(d.removed) == 0 || a.bounds.Outside[txn.Name] {
			continue
		}
		f := Finding{Severity: Error, Kind: Dependency, Resolution: Rejected}
		if i := slices.IndexFunc(d.added, func(rec *record) bool { return rec.Actions.Written&destinations != 0 }); i >= 0 {
			f.Rule = a.next.Ref(d.added[i].Entry)
			f.Message = wording.RedirectsInEgress(f.Rule)
			findings = append(findings, f)
		}
		if ask := a.vetoing(txn.Name); !judged[txn.Name] && (a.worsens(nil, ask, ask) || a.Exhausted()) {
			findings = append(findings, a.veto(txn, ask))
		}
		judged[txn.Name] = true
	}
	return findings
}

// veto words the walker's packet as an answer to [admission.vetoing].
func (a *admission) veto(txn *transaction, ask question) Finding {
	first, _ := txn.tables[0].records.Min()
	f := Finding{Severity: Error, Kind: Undecided, Resolution: Rejected, Rule: a.next.Ref(first.Entry)}
	f.Message = wording.BreachUnproved(f.Rule)
	if a.Exhausted() {
		return f
	}
	packet := a.Packet
	for _, path := range (&Node{Chain: a.next}).traced().Paths(packet) {
		causes := path.Causes()
		if path.End == string(lang.Drop) && len(causes) > 0 && causes[0].Rule.Egress && causes[0].Txn.Name == txn.Name {
			f.Rule = causes[0]
		}
	}
	a.decide(func() {
		if p, found := ask(a.next, scope{packet.Box()}, nil); found {
			f.Kind, f.By, f.Witness = Dependency, []Ref{a.next.Ref(p.Steps.Rule)}, lang.FormatPacket(&packet, 0)
			f.Message = wording.Vetoes(f.Rule, f.By[0])
		}
	})
	return f
}

// vetoing asks for a packet that an earlier transaction outside the author's limits forwards, and
// that a transaction's egress rules then drop. The forwarding rule is the path's last step.
func (a *admission) vetoing(name string) question {
	return func(c *Chain, s scope, avoid fs.Match) (walk.Path, bool) {
		txn := c.egress.transaction(name)
		if txn == nil {
			return walk.Path{}, false
		}
		earlier := c.pipeline.Tables
		if own := slices.IndexFunc(earlier, func(t *ruleset.Table) bool { return t.Header.Priority <= txn.Priority }); own >= 0 {
			earlier = earlier[:own]
		}
		return a.FirstPath(within(fs.Match{walk.Entering(c.tested())}, s), avoid, func(start walk.Path, goal func(walk.Path) bool) {
			a.Leaving(start, earlier, nil, ruleset.TestedBy(txn.indexes), false, func(p walk.Path, e walk.Exit) bool {
				return e.Forwarded && a.bounds.Outside[e.Rule.Place.Txn] && a.intoEgress(c, p, e, func(p walk.Path, entry fs.Edits) bool {
					return a.Leaving(p, txn.indexes, e.AllEdits.Then(entry), 0, true, func(p walk.Path, out walk.Exit) bool {
						p.Steps = &walk.Step{Prev: p.Steps, Rule: e.Rule}
						return !out.Forwarded && !out.Onward && goal(p)
					})
				})
			})
		})
	}
}
