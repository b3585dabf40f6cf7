package conflict

import (
	"reflect"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/pact"
	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A pactID names a pact in every version of a chain.
type pactID struct {
	kind      Kind
	txn, rule string
	// nth tells apart the pacts of one transaction that have one id.
	nth int
}

// A judgedPact is a pact with its outcome.
type judgedPact struct {
	pactID
	pact.Outcome
	ref Ref
	// entry is that of a service, and index the place of another pact among those of its kind.
	entry *Entry
	index int
}

// manyOrigins is the most boxes that are worth holding each traced packet against.
const manyOrigins = 256

// judgePacts keeps the outcome of a pact that held by packets which the change leaves alone, and judges the others.
func (a *admission) judgePacts() {
	c := a.next
	if c.isEgress() {
		return
	}
	was, region := make(map[pactID]*judgedPact, len(a.old.pacts)), scope(nil)
	if s, changed := a.changedDelivery(); (!changed || s != nil) && !a.movesPacts() {
		for i := range a.old.pacts {
			was[a.old.pacts[i].pactID] = &a.old.pacts[i]
		}
		if region = s; len(a.origins) <= manyOrigins {
			region = a.origins
		}
	}
	var due []int
	count := make(map[pactID]int, len(a.old.pacts))
	c.pacts = make([]judgedPact, 0, len(a.old.pacts))
	for p := range c.declared {
		a.Halt.Check()
		id := pactID{p.kind, p.ref.Txn.Name, p.ref.Rule.ID, 0}
		p.pactID, p.nth = id, count[id]
		count[id]++
		if old := was[p.pactID]; old != nil && old.entry == p.entry && old.Fault == nil && old.Traced != nil &&
			(len(region) == 0 || !slices.ContainsFunc(old.Traced, func(packet fs.Witness) bool { return stale(packet, region) })) {
			p.Outcome = old.Outcome
		} else {
			due = append(due, len(c.pacts))
		}
		c.pacts = append(c.pacts, p)
	}
	if due != nil {
		at := a.siteOf(c)
		inParallel(a.Halt, len(due), func(w *walker, i int) {
			w.Budget = a.perRule
			c.pacts[due[i]].judge(w, at, c)
		})
	}
}

// declared yields the chain's pacts, with their kinds and without outcomes.
func (c *Chain) declared(yield func(judgedPact) bool) {
	for _, txn := range c.txns {
		of := func(kind Kind, rule *Rule) judgedPact {
			return judgedPact{pactID: pactID{kind: kind}, ref: Ref{Txn: txn.Header, Rule: rule}}
		}
		var all []judgedPact
		for rec := range txn.services {
			all = append(all, of(Service, rec.rule))
			all[len(all)-1].entry = rec.Entry
		}
		if declared := txn.Pacts; declared != nil {
			for i, o := range declared.Owns {
				all = append(all, of(Owns, o.Rule))
				all[len(all)-1].index = i
			}
			for i, v := range declared.Vitals {
				all = append(all, of(Vital, v.Rule))
				all[len(all)-1].index = i
			}
			if declared.Ports != nil {
				all = append(all, of(Guard, declared.Ports.Rule))
			}
		}
		if slices.ContainsFunc(all, func(p judgedPact) bool { return !yield(p) }) {
			return
		}
	}
}

// judge gives the pact its outcome at a site, whose chain is c.
func (p *judgedPact) judge(w *walker, at *pact.Site, c *Chain) {
	switch txn := p.ref.Txn; p.kind {
	case Service:
		p.Outcome = at.Service(c.byPlace[*p.entry.Place].Table, p.entry)
	case Owns:
		p.Outcome = at.Ownership(txn, txn.Pacts.Owns[p.index])
	case Vital:
		p.Outcome = at.Vital(txn, txn.Pacts.Vitals[p.index])
	default:
		p.Outcome = at.Ports(&w.Walker, txn)
	}
}

// services yields the rules that are services. One with an error or a warning of its own needs no second.
func (txn *transaction) services(yield func(*record) bool) {
	for _, t := range txn.tables {
		if t.Choices == 0 || t.Undo {
			continue
		}
		for rec := range t.all() {
			if !pact.IsService(txn.Header, rec.Entry) || slices.ContainsFunc(rec.marks(t.policy()), func(m mark) bool { return m.severity != Note }) {
				continue
			}
			if !yield(rec) {
				return
			}
		}
	}
}

// movesPacts reports whether a change may break a pact by other packets than those that proved it. It may if it declares
// something else, puts a rule that forwards ahead of a service, or adds a service where an address is owned.
func (a *admission) movesPacts() bool {
	return a.reordered || a.redeclared && a.declaresOtherwise(false) || slices.ContainsFunc(a.deltas, func(d *delta) bool {
		ahead := slices.ContainsFunc(a.next.tables, func(t *Table) bool { return t.Choices > 0 && t.txn.Priority < d.table.txn.Priority })
		return slices.ContainsFunc(d.added, func(rec *record) bool {
			return ahead && rec.Class()&ruleset.AnyForward != 0 || pact.IsService(d.table.Header, rec.Entry) && a.meetsOwned(rec.Entry)
		})
	})
}

// declaresOtherwise reports whether a transaction's pacts have changed. What is routed beyond a
// segment counts only if asked: the rules say that too, and so its changes are in the region.
func (a *admission) declaresOtherwise(routesToo bool) bool {
	return slices.ContainsFunc(slices.Concat(a.next.txns, a.gone), func(txn *transaction) bool {
		var before, now *ruleset.Pacts
		if old := a.old.transaction(txn.Name); old != nil {
			before = old.Pacts
		}
		if !slices.Contains(a.gone, txn) {
			now = txn.Pacts
		}
		return !sameDeclarations(before, now, routesToo)
	})
}

func (a *admission) meetsOwned(e *Entry) bool {
	return slices.ContainsFunc(a.next.txns, func(txn *transaction) bool {
		return txn.Pacts != nil && txn.Name != e.Place.Txn && slices.ContainsFunc(txn.Pacts.Owns, func(o ruleset.Ownership) bool { return o.Match.Overlaps(e.Match) })
	})
}

// sameDeclarations leaves out where in their document they stand.
func sameDeclarations(a, b *ruleset.Pacts, routesToo bool) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	sameLink := func(x, y ruleset.Segment) bool {
		sameRoutes := !routesToo || slices.Equal(x.Beyond, y.Beyond)
		x.Beyond, y.Beyond = nil, nil
		return sameRoutes && reflect.DeepEqual(x, y)
	}
	return slices.Equal(a.Neighbors, b.Neighbors) && slices.EqualFunc(a.Segments, b.Segments, sameLink) &&
		slices.EqualFunc(a.Vitals, b.Vitals, func(x, y ruleset.Vital) bool { return x.MatchText == y.MatchText }) &&
		slices.EqualFunc(a.Owns, b.Owns, func(x, y ruleset.Ownership) bool {
			return x.MatchText == y.MatchText && x.Match.Same(y.Match) && x.MAC == y.MAC && x.VLAN == y.VLAN && slices.Equal(x.Ports, y.Ports)
		})
}

// reportPacts adds the broken pacts of the submitted transactions, and those that are newly broken elsewhere.
func (a *admission) reportPacts(v *Verdict, submitted map[string]bool) {
	before := map[pactID]*pact.Fault{}
	for _, p := range a.old.pacts {
		if p.Fault != nil {
			before[p.pactID] = p.Fault
		}
	}
	var shown []judgedPact
	for _, p := range a.next.pacts {
		was := before[p.pactID]
		if p.Fault == nil || p.kind == Service && a.bounds.Followed {
			continue
		}
		if p.Fault.IsError() && (was == nil || !was.IsError()) && a.refusesFor(p.txn) {
			v.Accepted = false
		}
		if submitted[p.txn] || was == nil || was.How != p.Fault.How || was.By.String() != p.Fault.By.String() {
			shown = append(shown, p)
		}
	}
	v.Findings = append(v.Findings, pactFindings(shown)...)
}

// pactFindings words the pacts that are broken. Those of one transaction that have one cause make one finding.
func pactFindings(pacts []judgedPact) (findings []Finding) {
	type cause struct {
		kind         Kind
		txn, by      string
		how          wording.Fault
		acknowledged bool
	}
	var causes []cause
	count := map[cause]int{}
	for _, p := range pacts {
		if p.Fault == nil {
			continue
		}
		f := p.finding()
		same := cause{f.Kind, p.txn, p.Fault.By.String(), p.Fault.How, f.isAcknowledged()}
		if count[same]++; count[same] == 1 {
			causes, findings = append(causes, same), append(findings, f)
		} else if f.isAcknowledged() {
			findings = append(findings, f) // Each has an entry of its own, which must be seen to fit.
			causes = append(causes, same)
		} else {
			first := &findings[slices.Index(causes, same)]
			first.Others = append(first.Others, p.ref)
		}
	}
	for i, same := range causes {
		if !same.acknowledged {
			findings[i].standFor(count[same] - 1)
		}
	}
	return findings
}

func (p judgedPact) finding() Finding {
	f := Finding{Severity: Warning, Kind: p.kind, Resolution: Kept, Rule: p.ref, Witness: lang.FormatPacket(&p.Fault.Packet, 0)}
	if p.Fault.IsError() {
		f.Severity, f.Resolution = Error, Rejected
	}
	if p.Fault.By.Rule != nil {
		f.By = []Ref{p.Fault.By}
	}
	switch p.kind {
	case Service:
		if f.Message, f.offered = p.Fault.Service(p.ref); p.Fault.How == wording.Untried {
			f.Kind = Undecided
		}
		f.followed, f.Enters = true, p.Fault.Enters
	case Guard:
		if f.Message, f.Advice = p.Fault.Ports(p.ref); p.Fault.How == wording.SharedPort {
			f.Kind = Owns
		}
	case Vital:
		f.Message, f.Advice = p.Fault.Vital(p.ref, p.ref.Txn.Pacts.Vitals[p.index].Name)
	default:
		if f.Message, f.Advice = p.Fault.Ownership(p.ref); f.Severity != Error {
			f.Kind = Vital
		}
	}
	return f
}

// A Pact is a service, an expectation, or something else that a transaction needs from the whole chain.
type Pact struct {
	Kind Kind
	Rule Ref
}

// Pacts lists those of the chain: the services, the expectations, and then the rest. A name is listed once.
func (c *Chain) Pacts() (all []Pact) {
	for _, t := range c.tables {
		if t.Choices == 0 || t.Undo {
			continue
		}
		for rec := range t.all() {
			if pact.IsService(t.Header, rec.Entry) {
				all = append(all, Pact{Service, Ref{Txn: t.Header, Rule: rec.rule}})
			}
		}
	}
	for _, txn := range c.txns {
		for _, x := range txn.expectations {
			all = append(all, Pact{Unmet, Ref{Txn: txn.Header, Rule: x.rule}})
		}
	}
	for _, p := range c.pacts {
		if p.kind != Service && p.nth == 0 {
			all = append(all, Pact{p.kind, p.ref})
		}
	}
	return all
}
