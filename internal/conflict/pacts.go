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
	// entry is that of a service, and name that of a vital.
	entry *Entry
	name  string
}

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
		region = s
	}
	var network *pact.Network
	count := map[pactID]int{}
	c.pacts = make([]judgedPact, 0, len(a.old.pacts))
	add := func(kind Kind, p judgedPact, judge func() pact.Outcome) {
		a.Halt.Check()
		id := pactID{kind, p.ref.Txn.Name, p.ref.Rule.ID, 0}
		p.pactID, p.nth = id, count[id]
		count[id]++
		if old := was[p.pactID]; old != nil && old.entry == p.entry && old.Fault == nil && old.Traced != nil &&
			(len(region) == 0 || !slices.ContainsFunc(old.Traced, func(packet fs.Witness) bool { return stale(packet, region) })) {
			p.Outcome = old.Outcome
		} else {
			if network == nil {
				network = c.Until(a.Halt).network()
			}
			p.Outcome = judge()
		}
		c.pacts = append(c.pacts, p)
	}
	for _, txn := range c.txns {
		for t, rec := range txn.services {
			add(Service, judgedPact{ref: Ref{Txn: txn.Header, Rule: rec.rule}, entry: rec.Entry}, func() pact.Outcome { return network.Service(t.Table, rec.Entry) })
		}
		if txn.Pacts == nil {
			continue
		}
		for _, o := range txn.Pacts.Owns {
			add(Owns, judgedPact{ref: Ref{Txn: txn.Header, Rule: o.Rule}}, func() pact.Outcome { return network.Ownership(txn.Header, o) })
		}
		for _, v := range txn.Pacts.Vitals {
			add(Vital, judgedPact{ref: Ref{Txn: txn.Header, Rule: v.Rule}, name: v.Name}, func() pact.Outcome { return network.Vital(txn.Header, v) })
		}
	}
}

// services yields the rules that are services. One with an error or a warning of its own needs no second.
func (txn *transaction) services(yield func(*Table, *record) bool) {
	for _, t := range txn.tables {
		if t.Choices == 0 || t.Undo {
			continue
		}
		for rec := range t.all() {
			if !pact.IsService(rec.Entry) || slices.ContainsFunc(rec.marks(t.policy()), func(m mark) bool { return m.severity != Note }) {
				continue
			}
			if !yield(t, rec) {
				return
			}
		}
	}
}

// movesPacts reports whether a change may break a pact by other packets than those that proved it. It may if it declares
// something else, puts a rule that forwards ahead of a service, or adds a service where an address is owned.
func (a *admission) movesPacts() bool {
	exclusive := false
	for _, txn := range slices.Concat(a.next.txns, a.gone) {
		var before, now *ruleset.Pacts
		if old := a.old.transaction(txn.Name); old != nil {
			before = old.Pacts
		}
		if !slices.Contains(a.gone, txn) {
			now = txn.Pacts
		}
		if !sameDeclarations(before, now) {
			return true
		}
		exclusive = exclusive || now != nil && slices.ContainsFunc(now.Owns, func(o ruleset.Ownership) bool { return o.Match != nil })
	}
	return a.reordered || slices.ContainsFunc(a.deltas, func(d *delta) bool {
		ahead := slices.ContainsFunc(a.next.tables, func(t *Table) bool { return t.Choices > 0 && t.txn.Priority < d.table.txn.Priority })
		return slices.ContainsFunc(d.added, func(rec *record) bool {
			return ahead && rec.Class()&ruleset.AnyForward != 0 || exclusive && pact.IsService(rec.Entry) && a.meetsOwned(rec.Entry)
		})
	})
}

func (a *admission) meetsOwned(e *Entry) bool {
	return slices.ContainsFunc(a.next.txns, func(txn *transaction) bool {
		return txn.Pacts != nil && txn.Name != e.Place.Txn && slices.ContainsFunc(txn.Pacts.Owns, func(o ruleset.Ownership) bool { return o.Match.Overlaps(e.Match) })
	})
}

// sameDeclarations leaves out where in their document they stand.
func sameDeclarations(a, b *ruleset.Pacts) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	return slices.Equal(a.Neighbors, b.Neighbors) && slices.EqualFunc(a.Segments, b.Segments, sameLink) &&
		slices.EqualFunc(a.Vitals, b.Vitals, func(x, y ruleset.Vital) bool { return x.MatchText == y.MatchText }) &&
		slices.EqualFunc(a.Owns, b.Owns, func(x, y ruleset.Ownership) bool {
			return x.MatchText == y.MatchText && x.Match.Same(y.Match) && x.MAC == y.MAC && x.VLAN == y.VLAN && slices.Equal(x.Ports, y.Ports)
		})
}

// sameLink leaves out what is routed beyond a segment. The rules say that too, and so its changes are in the region.
func sameLink(a, b ruleset.Segment) bool {
	a.Beyond, b.Beyond = nil, nil
	return reflect.DeepEqual(a, b)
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
		if p.Fault == nil {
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
		f.Message, f.Advice = p.Fault.Service(p.ref)
	case Vital:
		f.Message, f.Advice = p.Fault.Vital(p.ref, p.name)
	default:
		if f.Message, f.Advice = p.Fault.Ownership(p.ref); f.Severity != Error {
			f.Kind = Vital
		}
	}
	return f
}
