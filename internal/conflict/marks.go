package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A mark is a finding before it is put in words.
type mark struct {
	cause      wording.Cause
	severity   Severity
	kind       Kind
	resolution Resolution
}

func (m mark) isError() bool { return m.severity == Error }

func (rec *record) hasError(policy ruleset.Policy) bool {
	return slices.ContainsFunc(rec.marks(policy), mark.isError)
}

// marks returns a rule's findings: the most severe of each kind.
func (rec *record) marks(policy ruleset.Policy) (marks []mark) {
	add := func(c wording.Cause, s Severity, k Kind, r Resolution) {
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
		add(wording.Contradicts, Error, Shadowing, Rejected)
	case row == tied:
		add(wording.Ties, Warning, Intersection, Split)
	case row == redundant:
		add(wording.Repeats, Note, Redundancy, Shared)
	case row == covered && rec.stage.by == nil:
		add(wording.MatchesNothing, Warning, Shadowing, Dormant)
	case row == covered && policy == ruleset.Reject:
		add(wording.Hidden, Error, Shadowing, Rejected)
	case row == covered:
		add(wording.Hidden, Warning, Shadowing, Dormant)
	case rec.cutBy != nil && rec.cutBy.Actions.End != lang.Drop:
		add(wording.RewrittenFirst, Warning, Dependency, Kept)
	case rec.cutOff, rec.cutBy != nil:
		add(wording.CutOff, Warning, Shadowing, Dormant)
	case row == crossed:
		add(wording.Crosses, Warning, Intersection, Split)
	case row == undecidedInStage, rec.Parent == nil || rec.Parent.Actions.Same(rec.Actions):
	case rec.Parent.Priority > rec.Priority:
		add(wording.Promoted, Warning, Shadowing, Promoted)
	default:
		add(wording.Promoted, Note, Shadowing, Promoted)
	}

	// While the search has not finished, only "some packet does" is known.
	facts, sure := rec.chain.facts(), !rec.chain.undecided && !rec.chain.open
	switch met := facts & fates; {
	case met&diverted != 0:
		add(wording.DivertedAway, Error, Dependency, Rejected)
	case met&rewritten != 0:
		add(wording.RewrittenAway, Error, Dependency, Rejected)
	case sure && met != 0 && met&^(dropped|taken) == 0:
		add(wording.AllTaken, Error, Shadowing, Rejected)
	case met&taken != 0:
		add(wording.SomeTaken, Error, Intersection, Rejected)
	case !sure || met == 0:
	case met&(servedHere|servedEarlier) == 0:
		add(wording.NoneServed, Warning, Shadowing, Dormant)
	case met == servedEarlier:
		add(wording.AllShared, Note, Redundancy, Shared)
	case met&(ceded|dropped) != 0:
		add(wording.SomeCeded, Note, Intersection, Split)
	}

	switch {
	case facts&lostToAfter == 0:
	case sure && facts&fates == 0 && !rec.Fallback:
		add(wording.LostAll, Error, Dependency, Rejected)
	case rec.Actions.End == lang.Drop && rec.Match.Fields()&ruleset.HeaderFields&^(1<<fs.EthType) != 0:
		// A default deny loses packets only to the rules before it, which are meant for the edited ones.
		add(wording.LostSome, Warning, Dependency, Kept)
	}
	if facts&ledInByRegister != 0 {
		add(wording.LedByRegister, Error, Dependency, Rejected)
	} else if facts&ledIn != 0 {
		add(wording.Led, Warning, Dependency, Kept)
	}
	if facts&copied != 0 {
		add(wording.Copied, Error, Intersection, Rejected)
	}
	if facts&unguarded != 0 {
		add(wording.Unguarded, Error, Guard, Rejected)
	}
	if facts&escaped != 0 {
		add(wording.Escaped, Warning, Intersection, Split)
	}
	if facts&bypassed != 0 {
		add(wording.Bypass, Warning, Dependency, Kept)
	}
	if rec.feeders != nil {
		add(wording.Merged, Note, Dependency, Merged)
	}
	if undecided := rec.chain.undecided || rec.stage.row == undecidedInStage; undecided && rec.Actions.End == lang.Drop && !rec.Fallback {
		add(wording.DropUnproved, Error, Undecided, Rejected)
	} else if undecided {
		add(wording.GaveUp, Warning, Undecided, Kept)
	}
	return marks
}

// shownBy returns the facts whose packets show a cause across transactions.
func shownBy(c wording.Cause) fact {
	switch c {
	case wording.DivertedAway:
		return diverted
	case wording.RewrittenAway:
		return rewritten
	case wording.AllTaken:
		return dropped | taken
	case wording.SomeTaken:
		return taken
	case wording.NoneServed, wording.SomeCeded:
		return ceded | dropped
	case wording.AllShared:
		return servedEarlier
	case wording.LostAll, wording.LostSome:
		return lostToAfter
	case wording.LedByRegister:
		return ledInByRegister
	case wording.Led:
		return ledIn
	case wording.Copied:
		return copied
	case wording.Unguarded:
		return unguarded
	case wording.Escaped:
		return escaped
	case wording.Bypass:
		return bypassed
	}
	return 0
}
