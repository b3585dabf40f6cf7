package conflict

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/memory"
)

// Severity says how much a finding matters. Only an error rejects a change.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Note    Severity = "note"
)

func (s Severity) rank() int { return slices.Index([]Severity{Error, Warning, Note}, s) }

// Kind is the sort of a conflict.
type Kind string

// The kinds.
const (
	Dependency   Kind = "dependency"
	Redundancy   Kind = "redundancy"
	Shadowing    Kind = "shadowing"
	Intersection Kind = "intersection"
	Undecided    Kind = "undecided"
	Unmet        Kind = "expectation"
	Limit        Kind = "limit"
	Loop         Kind = "loop"
)

// Resolution is what was done about a conflict.
type Resolution string

// The resolutions.
const (
	Rejected Resolution = "rejected"
	Shared   Resolution = "shared"
	Dormant  Resolution = "dormant"
	Split    Resolution = "split"
	Promoted Resolution = "promoted"
	Merged   Resolution = "merged"
	Kept     Resolution = "kept"
)

// A Finding is one conflict of one rule.
type Finding struct {
	Severity   Severity
	Kind       Kind
	Resolution Resolution
	// Relation is that of the rule's match to the first of By.
	Relation fs.Relation
	Rule     Ref
	By       []Ref
	Witness  string
	// Fields are where the two meet: those edited in a dependency, or else those that both test. A note has none.
	Fields  []string
	Message string
	// Advice lists safe ways out.
	Advice []string
}

// A cause is one row of the tables in docs/conflicts.md.
type cause uint8

const (
	contradicts cause = iota
	repeats
	hidden
	matchesNothing
	cutOff
	crosses
	promoted
	divertedAway
	rewrittenAway
	allTaken
	someTaken
	noneServed
	allShared
	someCeded
	lostAll
	lostSome
	ledByRegister
	led
	bypass
	merged
	gaveUp
	ties
	strays
)

// A mark is a finding before it is put in words.
type mark struct {
	cause      cause
	severity   Severity
	kind       Kind
	resolution Resolution
}

func (m mark) isError() bool { return m.severity == Error }

// marks returns a rule's findings: the most severe of each kind.
func (rec *record) marks(policy Policy) (marks []mark) {
	add := func(c cause, s Severity, k Kind, r Resolution) {
		if s != Error && rec.rule.Quiet {
			return
		}
		if i := slices.IndexFunc(marks, func(m mark) bool { return m.kind == k }); i < 0 {
			marks = append(marks, mark{c, s, k, r})
		} else if s.rank() < marks[i].severity.rank() {
			marks[i] = mark{c, s, k, r}
		}
	}

	switch row := rec.stage.row; {
	case row == contradicted:
		add(contradicts, Error, Shadowing, Rejected)
	case row == tied:
		add(ties, Warning, Intersection, Split)
	case row == redundant:
		add(repeats, Note, Redundancy, Shared)
	case row == covered && rec.stage.by == nil:
		add(matchesNothing, Warning, Shadowing, Dormant)
	case row == covered && policy == Reject:
		add(hidden, Error, Shadowing, Rejected)
	case row == covered:
		add(hidden, Warning, Shadowing, Dormant)
	case rec.cutOff:
		add(cutOff, Warning, Shadowing, Dormant)
	case row == crossed:
		add(crosses, Warning, Intersection, Split)
	case row == undecidedInStage, rec.parent == nil || rec.parent.Actions.Same(rec.Actions):
	case rec.parent.priority > rec.priority:
		add(promoted, Warning, Shadowing, Promoted)
	default:
		add(promoted, Note, Shadowing, Promoted)
	}

	// While the search has not finished, only "some packet does" is known.
	facts, sure := rec.chain.facts(), !rec.chain.undecided && !rec.chain.open
	switch met := facts & fates; {
	case met&diverted != 0:
		add(divertedAway, Error, Dependency, Rejected)
	case met&rewritten != 0:
		add(rewrittenAway, Error, Dependency, Rejected)
	case sure && met != 0 && met&^(dropped|taken) == 0:
		add(allTaken, Error, Shadowing, Rejected)
	case met&taken != 0:
		add(someTaken, Error, Intersection, Rejected)
	case !sure || met == 0:
	case met&(servedHere|servedEarlier) == 0:
		add(noneServed, Warning, Shadowing, Dormant)
	case met == servedEarlier:
		add(allShared, Note, Redundancy, Shared)
	case met&(ceded|dropped) != 0:
		add(someCeded, Note, Intersection, Split)
	}

	switch {
	case facts&lostToAfter == 0:
	case sure && facts&fates == 0 && !rec.fallback:
		add(lostAll, Error, Dependency, Rejected)
	case rec.Actions.End == lang.Drop:
		add(lostSome, Warning, Dependency, Kept)
	}
	if facts&ledInByRegister != 0 {
		add(ledByRegister, Error, Dependency, Rejected)
	} else if facts&ledIn != 0 {
		add(led, Warning, Dependency, Kept)
	}
	if facts&bypassed != 0 {
		add(bypass, Warning, Dependency, Kept)
	}
	if rec.feeders != nil {
		add(merged, Note, Dependency, Merged)
	}
	if rec.chain.undecided || rec.stage.row == undecidedInStage {
		add(gaveUp, Warning, Undecided, Kept)
	} else if rec.Actions.Strays && rec.stage.live() {
		add(strays, Warning, Undecided, Kept)
	}
	return marks
}

// shownBy returns the facts whose packets show a cause across transactions.
func (c cause) shownBy() fact {
	switch c {
	case divertedAway:
		return diverted
	case rewrittenAway:
		return rewritten
	case allTaken:
		return dropped | taken
	case someTaken:
		return taken
	case noneServed, someCeded:
		return ceded | dropped
	case allShared:
		return servedEarlier
	case lostAll, lostSome:
		return lostToAfter
	case ledByRegister:
		return ledInByRegister
	case led:
		return ledIn
	case bypass:
		return bypassed
	}
	return 0
}

// Findings returns all that stand in the chain, errors first.
func (c *Chain) Findings() []Finding {
	var all []marked
	for _, txn := range c.txns {
		for t, rec := range txn.records {
			for _, m := range rec.marks(t.policy()) {
				all = append(all, marked{t, rec, m, nil})
			}
		}
	}
	findings := c.inWords(all)
	for _, txn := range c.txns {
		for i := range txn.expectations {
			findings = c.appendUnmet(findings, txn, &txn.expectations[i], txn.expectations[i].broken)
		}
	}
	return bySeverity(c.appendLimit(findings))
}

// marked is a mark on a rule. If shown is not nil, it is the evidence to give.
type marked struct {
	table *Table
	rec   *record
	mark  mark
	shown *evidence
}

func (c *Chain) inWords(all []marked) []Finding {
	findings := make([]Finding, len(all))
	inParallel(c.halt, len(all), func(_ *walker, i int) {
		findings[i] = c.finding(all[i].table, all[i].rec, all[i].mark, all[i].shown)
		c.halt.Take(memory.Finding + (1+len(findings[i].By))*memory.Reference)
	})
	return findings
}

func bySeverity(findings []Finding) []Finding {
	slices.SortStableFunc(findings, func(a, b Finding) int { return a.Severity.rank() - b.Severity.rank() })
	return findings
}

func (c *Chain) finding(t *Table, rec *record, m mark, shown *evidence) Finding {
	ev := evidence{packet: rec.stage.proof, by: rec.stage.by}
	switch facts := m.cause.shownBy(); {
	case shown != nil:
		ev = *shown
	case facts != 0:
		ev = *rec.chain.showing(facts)
		if m.cause == allTaken || m.cause == noneServed || m.cause == allShared {
			ev.by = c.cover(t, rec.Entry, facts, ev.by[0])
		}
	case m.cause == promoted:
		ev = evidence{packet: rec.stage.witness, by: []*Entry{rec.parent}}
	case m.cause == cutOff:
		ev = c.keptFrom(t, rec)
	case m.cause == merged:
		ev = evidence{packet: rec.arrival, by: rec.feeders}
	case m.cause == gaveUp, m.cause == strays:
		ev = evidence{}
	}

	f := Finding{Severity: m.severity, Kind: m.kind, Resolution: m.resolution, Rule: Ref{t.txn.Header, rec.rule}, By: c.refs(ev.by)}
	named := rec.Match.Fields()
	if len(ev.by) > 0 {
		s := c.walker(ruleWork)
		if f.Relation = s.Relate(rec.Match, ev.by[0].Match); s.Exhausted() {
			f.Relation = ""
		}
		named |= ev.by[0].Match.Fields()
	}
	w := wording{Finding: &f, cause: m.cause}
	if ev.packet != "" {
		p := ev.packet.Packet()
		f.Witness = t.txn.names().Spell(lang.FormatPacket(&p, named&headerFields))
		w.edited = editedFields(t, rec, m.cause, ev.by, &p)
		if f.Kind == Dependency {
			f.Fields = w.edited
		} else if len(ev.by) > 0 && f.Severity != Note {
			f.Fields = lang.FieldNames(rec.Match.Fields()&ev.by[0].Match.Fields(), &p)
		}
	}
	f.Message, f.Advice = w.message(), w.advice()
	return f
}

// editedFields names the fields through which the rules in by affect rec.
func editedFields(t *Table, rec *record, c cause, by []*Entry, p *fs.Packet) []string {
	var written fs.Fields
	for _, e := range by {
		written |= e.Actions.Written
	}
	if c == ledByRegister {
		written &= fs.Registers
	}
	for _, seen := range []fs.Fields{rec.Match.Fields() & headerFields, rec.Match.Fields(), testedBy(t.txn.tables)} {
		if written&seen != 0 {
			return lang.FieldNames(written&seen, p)
		}
	}
	return nil
}

// takers offers each earlier rule that causes one of the facts about e, until enough returns true.
func (c *Chain) takers(t *Table, e *Entry, facts fact, enough func(*Entry) bool) {
	offered := map[*Entry]bool{}
	q := inquiry{walker: new(c.walker(ruleWork + ruleWorkPerRule*c.size())), chain: c, table: t, rule: e, want: facts}
	q.found = func(_ fact, _ path, by []*Entry) bool {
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
	for _, earlier := range t.before() {
		if hit := earlier.first(&p); hit != nil && !hit.Actions.IsPass() {
			if ev.by = append(ev.by, hit); hit.ends() {
				break
			}
			hit.Actions.Outcomes[0].Apply(&p)
		}
	}
	return ev
}
