package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/wording"

	fs "github.com/flowpact/flowpact/internal/flowspace"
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
	Service      Kind = "service"
	Vital        Kind = "vital"
	Owns         Kind = "owns"
	Guard        Kind = "guard"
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
	// Enters and On are set if the witness crosses links. They name the switch at which it comes in, and the one that runs the rule.
	Enters, On string
	// Likewise counts the further rules of its transaction that have this finding for the same cause.
	Likewise int
	// Others are the pacts among those.
	Others []Ref
	// offered is advice that has yet to be tried: see [Chain.Advise].
	offered []wording.Advice
	// followed says that it is about where connections end, which the chain of a linked switch cannot say alone.
	followed bool
	// acknowledged says that it is a warning that its document means.
	acknowledged bool
}

// Same reports whether two findings are one conflict, perhaps in two versions of the chains.
func (f Finding) Same(g Finding) bool {
	return f.Severity == g.Severity && f.Kind == g.Kind && f.On == g.On && f.Rule.String() == g.Rule.String()
}

// IsFollowed reports whether [JudgeNetwork] gives the last word on it, if its switch has links or a tunnel.
func (f Finding) IsFollowed() bool { return f.followed }

// Findings returns all that stand in the chain, errors first.
func (c *Chain) Findings() []Finding {
	var all []marked
	for _, txn := range c.txns {
		for t, rec := range txn.records {
			for _, m := range rec.marks(t.policy()) {
				all = append(all, marked{table: t, rec: rec, mark: m})
			}
		}
	}
	findings := c.inWords(fold(all, Note))
	for _, txn := range c.txns {
		for i := range txn.expectations {
			findings = (&Node{Chain: c}).appendUnmet(findings, txn, &txn.expectations[i], txn.expectations[i].broken)
		}
	}
	if !c.isEgress() {
		findings = append(findings, pactFindings(c.pacts)...)
		findings = append(findings, c.egress.Until(c.halt).Findings()...)
		for _, txn := range c.egress.txns {
			findings = c.appendEvasion(findings, txn, c.evaded[txn.Name])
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
	// likewise counts the others that were folded into it.
	likewise int
}

func (c *Chain) inWords(all []marked) []Finding {
	findings := make([]Finding, len(all))
	inParallel(c.halt, len(all), func(_ *walker, i int) {
		findings[i] = c.finding(all[i].table, all[i].rec, all[i].mark, all[i].shown)
		findings[i].standFor(all[i].likewise)
		c.halt.Take(memory.Finding + (1+len(findings[i].By))*memory.Reference)
	})
	return findings
}

// Key is what a document's "acknowledge" names a warning by. It stays the same for as long
// as the rule has this kind of finding because of the same transaction. Other findings have none, and nor has what is undecided.
func (f Finding) Key() string {
	if f.Severity != Warning && !f.acknowledged || f.Kind == Undecided {
		return ""
	}
	key := string(f.Kind) + ":" + f.Rule.Rule.ID
	if len(f.By) > 0 {
		key += ":" + f.By[0].Txn.Name
	}
	return key
}

func (f Finding) isAcknowledged() bool {
	return f.Severity == Warning && f.Kind != Undecided && f.Rule.Txn.Acknowledged != nil && slices.Contains(f.Rule.Txn.Acknowledged, f.Key())
}

// bySeverity makes notes of the warnings that are acknowledged, and puts errors first.
func bySeverity(findings []Finding) []Finding {
	for i, f := range findings {
		if f.isAcknowledged() {
			findings[i].Severity, findings[i].acknowledged = Note, true
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return a.Severity.rank() - b.Severity.rank() })
	return findings
}
