package conflict

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A chainVerdict is what the other transactions mean for a rule.
type chainVerdict struct {
	evidence []evidence
	// known is false while nothing has been in the rule's way, so that no
	// evidence had to be kept.
	known     bool
	undecided bool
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

// judgeChain brings up to date the facts about each rule that the change may affect.
func (a *admission) judgeChain() {
	next := a.next
	changed, first := 0, len(next.tables)
	for _, d := range a.deltas {
		if n := len(d.added) + len(d.removed); n > 0 {
			changed, first = changed+n, min(first, a.firstAffected(d.table.txn))
		}
	}
	everything := a.reordered || a.old.firstChoice() != next.firstChoice() || a.demotesFirstStage()
	if everything {
		first = 0
	} else if changed == 0 {
		return
	}

	next.region = fs.Everything()
	if !everything && 4*changed <= next.size() {
		next.region = a.region()
		if im, drops := a.impact(first); !im.overflowed() && !drops.overflowed() {
			a.judgeImpact(im, drops)
			return
		}
	}
	for _, t := range next.tables {
		if t.undo {
			continue
		}
		for _, rec := range slices.Collect(t.all()) {
			if t.at >= first {
				a.judgeFacts(t, rec, allFacts, nil)
			} else if rec.chain.facts()&bypassed != 0 || next.bypassable(t, rec.Entry) {
				a.judgeFacts(t, rec, bypassed, nil)
			}
		}
	}
}

// firstAffected returns the first table of the new chain that is not ahead of txn.
func (a *admission) firstAffected(txn *transaction) int {
	i := slices.IndexFunc(a.next.tables, func(t *Table) bool { return t.txn.Priority <= txn.Priority })
	if i < 0 {
		return len(a.next.tables)
	}
	return i
}

// demotesFirstStage reports whether the first table, whose rules keep no evidence,
// has had a stage put before it.
func (a *admission) demotesFirstStage() bool {
	if len(a.old.tables) == 0 {
		return false
	}
	t := a.next.byPlace[*a.old.tables[0].Place]
	return t != nil && len(t.before()) > 0
}

// firstChoice returns the first table that makes a choice for a connection.
func (c *Chain) firstChoice() Place {
	if i := slices.IndexFunc(c.tables, func(t *Table) bool { return t.choices > 0 }); i >= 0 {
		return *c.tables[i].Place
	}
	return Place{}
}

// region returns entering packets, among them all that meet a changed rule.
func (a *admission) region() fs.Match {
	region := fs.Match{}
	entry := entering(testedBy(a.old.tables) | testedBy(a.next.tables))
	add := func(c *Chain, recs []*record) {
		for _, rec := range recs {
			region = append(region, pipeline{c.tables, entry}.origins(rec.Match, c.byPlace[*rec.Place].at)...)
		}
	}
	for _, d := range a.deltas {
		add(a.old, d.removed)
		add(a.next, d.added)
	}
	return region
}

// impact finds the rules that the region's packets may meet, before the change
// or after it, and the drops whose packets they may be rewritten into.
func (a *admission) impact(first int) (rules, drops *impact) {
	next := a.next
	rules, drops = newImpact(next.size()), newImpact(next.size())
	chains := []*Chain{next}
	if slices.ContainsFunc(a.deltas, func(d *delta) bool {
		return slices.ContainsFunc(d.removed, func(rec *record) bool { return rec.Actions.Written != 0 })
	}) {
		chains = append(chains, a.old)
	}
	for _, origin := range next.region {
		for _, c := range chains {
			last := c.spread(origin, func(t *Table, b fs.Box) {
				if t = next.byPlace[*t.Place]; t != nil && t.at >= first {
					rules.add(t, fs.AnyClass, b, origin)
				}
			})
			for _, t := range c.tables {
				if slices.ContainsFunc(c.later(t), func(later *Table) bool { return later.rewritten&t.tested != 0 }) {
					drops.add(next.byPlace[*t.Place], anyDrop, last.Free(pipelineFields|writtenBy(t.before())), origin)
				}
			}
		}
	}
	return rules, drops
}

func (a *admission) judgeImpact(rules, drops *impact) {
	judged := map[*Entry]bool{}
	judge := func(e *Entry, want fact, s scope) {
		t := a.next.byPlace[*e.Place]
		if rec := t.record(e); rec != nil && !judged[e] {
			a.judgeFacts(t, rec, want, s)
			judged[e] = want == allFacts && s == nil
		}
	}
	for _, d := range a.deltas {
		for _, e := range append(entriesOf(d.added), d.shifted...) {
			if rec := d.table.record(e); rec != nil && !d.table.undo && !rec.chain.known {
				judge(e, allFacts, nil)
			}
		}
	}
	for _, e := range rules.order {
		judge(e, allFacts&^bypassed, rules.scopes[e])
		if t := a.next.byPlace[*e.Place]; slices.ContainsFunc(t.record(e).marks(t.txn.Shadowed), mark.isError) {
			a.revisited = append(a.revisited, e)
		}
	}
	for _, e := range drops.order {
		judge(e, bypassed, drops.scopes[e])
	}
	for _, d := range a.deltas {
		for _, e := range a.ownDrops(d) {
			judge(e, bypassed, nil)
		}
	}
	for _, e := range slices.Clone(a.rejudged) {
		a.settleSpare(a.next.byPlace[*e.Place], a.writable(e))
	}
}

// ownDrops returns the drops of d's transaction that may now forbid other packets.
func (a *admission) ownDrops(d *delta) (found []*Entry) {
	txn := d.table.txn
	if slices.Contains(a.gone, txn) {
		return nil
	}
	unsure := writtenBy(txn.tables)
	if was := a.old.transaction(txn.Name); was != nil {
		unsure |= writtenBy(was.tables)
	}
	for _, t := range txn.tables {
		if t.Stage < d.table.Stage || !slices.ContainsFunc(a.next.later(t), func(l *Table) bool { return l.rewritten&t.tested != 0 }) {
			continue
		}
		for _, rec := range slices.Concat(d.added, d.removed) {
			for _, b := range rec.Match {
				if t != d.table {
					b = b.Free(unsure)
				}
				t.rules.Overlapping(b, anyDrop, func(e *fs.Entry[*Entry]) bool {
					found = append(found, e.Item)
					return true
				})
			}
		}
	}
	seen := map[*Entry]bool{}
	return slices.DeleteFunc(found, func(e *Entry) bool {
		again := seen[e]
		seen[e] = true
		return again
	})
}

// judgeFacts looks again at the wanted facts about a rule, which can have changed only within s.
func (a *admission) judgeFacts(t *Table, rec *record, want fact, s scope) {
	was := rec.chain
	if !rec.stage.live() {
		return
	}
	if t.at == 0 {
		// Nothing is ahead of the first table, so only a bypass can happen to it.
		if want &= bypassed; was.known || was.undecided {
			was, want, s = chainVerdict{}, bypassed, nil
		} else if want == 0 || was.evidence == nil && !a.next.bypassable(t, rec.Entry) {
			return
		}
	} else if !was.known || was.undecided {
		want, s = allFacts, nil
	}

	v := chainVerdict{known: t.at > 0}
	var spoilt fact
	for _, e := range was.evidence {
		if e.facts&want != 0 && stale(e.packet, s) {
			spoilt |= e.facts
		} else {
			v.evidence = append(v.evidence, e)
		}
	}
	q := inquiry{walker: &a.walker, chain: a.next, table: t, rule: rec.Entry}
	q.found = func(f fact, _ path, by []*Entry) bool {
		v.evidence = append(v.evidence, evidence{f, a.packet.Pack(), slices.Clone(by)})
		return true
	}
	v.undecided = !a.decide(func() {
		look := func(want fact) {
			if q.want = want &^ v.facts(); q.want != 0 {
				q.search(s, nil)
			}
			if q.want = want & spoilt &^ v.facts(); q.want != 0 && s != nil {
				q.search(nil, nil)
			}
		}
		look((want | spoilt) &^ lostToAfter)
		// What a rule loses to "after" counts only if it is a drop, or has no claim left.
		if isDrop := rec.Actions.End == lang.Drop; want&lostToAfter != 0 && (isDrop || v.facts()&fates == 0) {
			if !isDrop && was.facts()&fates != 0 {
				spoilt |= lostToAfter
			}
			look(lostToAfter)
		}
	})
	if spoilt != 0 || len(v.evidence) != len(was.evidence) || v.known != rec.chain.known || v.undecided != rec.chain.undecided || s == nil {
		if rec.version != a.next.version {
			rec = a.writable(rec.Entry)
		}
		rec.chain = v
		a.settleSpare(t, rec)
	}
}

// settleSpare decides whether a rule that no packet reaches is left out. After a
// choice it stays unless it is shared: a connection keeps a backend that has
// left the list, and its packets still need their way.
func (a *admission) settleSpare(t *Table, rec *record) {
	v := &rec.chain
	facts := v.facts()
	afterChoice := slices.ContainsFunc(a.next.tables[:t.at], func(t *Table) bool { return t.choices > 0 })
	dormant := rec.cutOff || facts&fates != 0
	v.spare = v.known && !v.undecided && facts&reached == 0 && (facts&fates == servedEarlier || dormant && !afterChoice)
}
