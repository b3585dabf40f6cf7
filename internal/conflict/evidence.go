package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	"github.com/flowpact/flowpact/internal/conflict/wording"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

func (c *Chain) finding(t *Table, rec *record, m mark, shown *evidence) Finding {
	ev := evidence{packet: rec.stage.proof, by: rec.stage.by}
	switch facts := shownBy(m.cause); {
	case shown != nil:
		ev = *shown
	case facts != 0:
		ev = *rec.chain.showing(facts)
		if m.cause == wording.AllTaken || m.cause == wording.NoneServed || m.cause == wording.AllShared {
			ev.by = c.cover(t, rec.Entry, facts, ev.by[0])
		}
	case m.cause == wording.Promoted:
		ev = evidence{packet: rec.stage.witness, by: []*Entry{rec.Parent}}
	case rec.cutBy != nil && (m.cause == wording.CutOff || m.cause == wording.RewrittenFirst):
		ev = evidence{packet: rec.stage.witness, by: []*Entry{rec.cutBy}}
	case m.cause == wording.CutOff:
		ev = c.keptFrom(t, rec)
	case m.cause == wording.Merged:
		ev = evidence{packet: rec.arrival, by: rec.feeders}
	case m.cause == wording.GaveUp, m.cause == wording.DropUnproved:
		ev = evidence{}
	}

	f := Finding{Severity: m.severity, Kind: m.kind, Resolution: m.resolution, Rule: Ref{Txn: t.txn.Header, Rule: rec.rule}, By: c.refs(ev.by)}
	named := rec.Match.Fields()
	if len(ev.by) > 0 {
		s := c.walker(ruleWork)
		if f.Relation = s.Relate(rec.Match, ev.by[0].Match); s.Exhausted() {
			f.Relation = ""
		}
		named |= ev.by[0].Match.Fields()
	}
	w := wording.Conflict{Rule: f.Rule, By: f.By, Cause: m.cause}
	if m.cause == wording.Escaped {
		w.First = c.txns[slices.IndexFunc(c.txns, func(txn *transaction) bool { return txn.Module == f.By[0].Txn.Module })].Header
	}
	if ev.packet != "" {
		p := ev.packet.Packet()
		f.Witness = t.txn.Names().Spell(c.spell(&p, named))
		w.Edited = editedFields(t, rec, m.cause, ev.by, &p)
		if f.Kind == Dependency {
			f.Fields = w.Edited
		} else if len(ev.by) > 0 && f.Severity != Note {
			f.Fields = lang.FieldNames(rec.Match.Fields()&ev.by[0].Match.Fields(), &p)
		}
	}
	if f.Message = w.Message(); f.Severity != Note {
		f.offered = w.Advice()
	}
	return f
}

// spell writes a witness with some of its fields named. It names the MAC too where a trace would otherwise take the router's.
func (c *Chain) spell(p *fs.Packet, named fs.Fields) string {
	for _, txn := range c.txns {
		if txn.Pacts != nil && slices.ContainsFunc(txn.Pacts.Segments, func(s ruleset.Segment) bool { return slices.Contains(s.Ports, p[fs.InPort]) }) {
			named = named.With(fs.EthDst)
		}
	}
	return lang.FormatPacket(p, named&ruleset.HeaderFields)
}

// editedFields names the fields through which the rules in by affect rec.
func editedFields(t *Table, rec *record, c wording.Cause, by []*Entry, p *fs.Packet) []string {
	var written fs.Fields
	for _, e := range by {
		written |= e.Actions.Written | e.Actions.Script.Written() | e.Hop(e.Actions.Outcomes[0]).Written()
	}
	if c == wording.LedByRegister {
		written &= fs.Registers
	}
	for _, seen := range []fs.Fields{rec.Match.Fields() & ruleset.HeaderFields, rec.Match.Fields(), ruleset.TestedBy(t.Siblings)} {
		if written&seen != 0 {
			return lang.FieldNames(written&seen, p)
		}
	}
	return nil
}

// takers offers each earlier rule that causes one of the facts about e, until enough returns true.
func (c *Chain) takers(t *Table, e *Entry, facts fact, enough func(*Entry) bool) {
	offered := map[*Entry]bool{}
	q := inquiry{walker: new(c.walker(ruleWork + ruleWorkPerRule*c.size())), chain: c, table: t.Table, rule: e, want: facts}
	q.found = func(_ fact, _ walk.Path, by []*Entry) bool {
		if !offered[by[0]] {
			if offered[by[0]] = true; enough(by[0]) {
				q.want = 0
			}
		}
		return false
	}
	q.search(nil, nil)
}

// cover returns a few earlier rules, from first on, that between them take e's packets.
func (c *Chain) cover(t *Table, e *Entry, facts fact, first *Entry) []*Entry {
	found := []*Entry{first}
	if covers(found, e) {
		return found
	}
	c.takers(t, e, facts, func(taker *Entry) bool {
		if taker != first {
			found = append(found, taker)
		}
		return len(found) == shortCover || covers(found, e)
	})
	return trim(e, found)
}

// keptFrom shows what the earlier stages do with a packet of a rule that they cut off.
func (c *Chain) keptFrom(t *Table, rec *record) evidence {
	p := rec.stage.witness.Packet()
	ev := evidence{packet: rec.stage.witness}
	for _, earlier := range t.Earlier() {
		if hit := earlier.First(&p); hit != nil && !hit.Actions.IsPass() {
			if ev.by = append(ev.by, hit); hit.Ends() {
				break
			}
			hit.Actions.Outcomes[0].Apply(&p)
		}
	}
	return ev
}
