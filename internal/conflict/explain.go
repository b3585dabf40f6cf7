package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// An Explanation is all that a chain knows about one rule.
type Explanation struct {
	Rule Ref
	// Installed says that it has flows of its own.
	Installed bool
	Findings  []Finding
	// Overlaps lists the first rules whose matches overlap its own, in chain
	// order, and MoreOverlaps counts the rest.
	Overlaps     []Overlap
	MoreOverlaps int
	// ServedBy lists the rules whose flows do its work, HiddenBy those that keep
	// it from being hit, and Serves those whose work its flows do.
	ServedBy, HiddenBy, Serves []Ref
}

// An Overlap is another rule that some packet matches too.
type Overlap struct {
	Rule     Ref
	Relation fs.Relation
	// Wider says which way a containment runs: the other rule is the wider one.
	Wider                bool
	Earlier, SameActions bool
	Witness              string
}

// Explain reports on the rule with an id.
func (c *Chain) Explain(txn, id string) (Explanation, bool) {
	t, rec := c.transaction(txn).find(id)
	if rec == nil && !c.isEgress() {
		return c.egress.Until(c.halt).Explain(txn, id)
	} else if rec == nil {
		return Explanation{}, false
	}
	x := Explanation{Rule: c.Ref(rec.Entry), Installed: rec.installed(), ServedBy: c.refs(c.servers(t, rec))}
	x.Serves = c.Sharers()[x.Rule]
	for _, m := range rec.marks(t.policy()) {
		f := c.finding(t, rec, m, nil)
		if x.Findings = append(x.Findings, f); f.Kind == Shadowing && f.Resolution != Promoted {
			x.HiddenBy = f.By
		}
	}
	for _, p := range c.pacts {
		if p.entry == rec.Entry && p.Fault != nil {
			x.Findings = append(x.Findings, p.finding())
		}
	}

	const listed = 200
	for _, other := range c.tablesWith(nil) {
		if other != t && (t.IsInner() || other.IsInner()) {
			continue
		}
		for _, e := range ruleset.Distinct(slices.Collect(other.Overlapping(rec.Match))) {
			s := c.walker(leastWork)
			var p fs.Packet
			switch {
			case e == rec.Entry:
			case len(x.Overlaps) == listed:
				x.MoreOverlaps++
			case s.Common(rec.Match, e.Match, &p):
				x.Overlaps = append(x.Overlaps, Overlap{
					Rule: c.Ref(e), Relation: s.Relate(rec.Match, e.Match), Wider: !s.Covers(rec.Match, e.Match) && s.Covers(e.Match, rec.Match),
					Earlier: other != t && other.Index < t.Index || other == t && e.Before(rec.Entry), SameActions: e.Actions.Same(rec.Actions),
					Witness: t.txn.Names().Spell(lang.FormatPacket(&p, (rec.Match.Fields()|e.Match.Fields())&ruleset.HeaderFields)),
				})
			}
		}
	}
	return x, true
}

// Sharers returns, for each rule whose flows also serve shared or merged rules,
// those rules. Its flows have one reference more than that.
func (c *Chain) Sharers() map[Ref][]Ref {
	sharers := map[Ref][]Ref{}
	if !c.isEgress() {
		sharers = c.egress.Until(c.halt).Sharers()
	}
	for _, txn := range c.txns {
		for t, rec := range txn.records {
			c.halt.Check()
			for _, owner := range c.refs(c.servers(t, rec)) {
				sharers[owner] = append(sharers[owner], Ref{Txn: txn.Header, Rule: rec.rule})
			}
		}
	}
	return sharers
}

// servers returns the installed rules that do the work of one that is left out.
func (c *Chain) servers(t *Table, rec *record) (installed []*Entry) {
	if rec.installed() {
		return nil
	}
	seen := map[*Entry]bool{rec.Entry: true}
	for queue := c.standIns(t, rec); len(queue) > 0; queue = queue[1:] {
		if e := queue[0]; !seen[e] {
			seen[e] = true
			if t := c.byPlace[*e.Place]; t.Undo || t.record(e).installed() {
				installed = append(installed, e)
			} else {
				queue = append(queue, c.standIns(t, t.record(e))...)
			}
		}
	}
	return installed
}

// standIns returns the rules that a rule leaves its work to. They may be left out too.
func (c *Chain) standIns(t *Table, rec *record) []*Entry {
	switch {
	case rec.stage.leansOn != nil:
		return rec.stage.leansOn
	case rec.feeders != nil:
		return rec.feeders
	case rec.stage.row == redundant && !rec.stage.live():
		w := c.walker(ruleWork)
		return w.allServers(t, rec.Entry, func(other *Entry) bool { return other.Before(rec.Entry) })
	case rec.chain.facts()&fates == servedEarlier:
		var all []*Entry
		c.takers(t, rec.Entry, servedEarlier, func(e *Entry) bool {
			all = append(all, e)
			return false
		})
		return all
	}
	return nil
}
