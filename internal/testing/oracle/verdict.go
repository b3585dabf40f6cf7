package oracle

import (
	"cmp"
	"slices"
	"strings"
)

// A Judgement is all that there is to say about a chain.
type Judgement struct {
	// Findings has at most one of each kind for a rule: the most severe, and of
	// those the first.
	Findings []Finding
	// Fates holds the fates that some claimed packet has.
	Fates map[ClaimFate]bool

	// fitting has every row that fits, those that Findings leaves out included.
	fitting []Finding
}

// Judge returns the findings that the packets of a [Universe] show.
func (c *Chain) Judge(universe []Packet) *Judgement {
	j := &Judgement{Fates: map[ClaimFate]bool{}}
	for _, t := range c.transactions {
		for _, f := range t.judgeInside() {
			j.add(f)
		}
		c.judgeAcross(t, universe, j)
		for _, e := range t.expectations {
			breaks := func(p Packet) bool { return e.match.Has(p) && !e.isMetBy(c.Fate(p)) }
			if slices.ContainsFunc(universe, breaks) {
				j.add(Finding{Row: BrokenExpectation, Rule: e.name, shows: breaks})
			}
		}
	}
	return j
}

func (e expectation) isMetBy(fate Fate) bool {
	if e.port == "" {
		return fate.End == Drop
	}
	return fate.Port == e.port
}

func (j *Judgement) add(f Finding) {
	j.fitting = append(j.fitting, f)
	switch at := slices.IndexFunc(j.Findings, func(g Finding) bool { return g.Rule == f.Rule && g.Kind == f.Kind }); {
	case at < 0:
		j.Findings = append(j.Findings, f)
	case f.Severity > j.Findings[at].Severity:
		j.Findings[at] = f
	}
}

// IsWitness reports whether p shows an error of the given kind on a rule.
func (j *Judgement) IsWitness(rule, kind string, p Packet) bool {
	return slices.ContainsFunc(j.fitting, func(f Finding) bool {
		return f.Severity == Error && f.Rule == rule && f.Kind == kind && (f.shows(p) || f.anyOf != nil && f.anyOf(p))
	})
}

// A Verdict is the answer to a change, with its reason.
type Verdict string

// The verdicts.
const (
	Clean           Verdict = "accepted: no error"
	ErrorsStand     Verdict = "accepted: errors stand, and no packet goes wrong that did not before"
	RemovalUncovers Verdict = "accepted: a pure removal, though it uncovers an error"
	RemovalBreaks   Verdict = "rejected: a pure removal breaks the expectation of another document"
	BringsInError   Verdict = "rejected: it brings in an error"
	WorsensAnError  Verdict = "rejected: an error stands, and a packet goes wrong that did not before"
)

// Accepted reports whether the change goes through.
func (v Verdict) Accepted() bool {
	return v != BringsInError && v != RemovalBreaks && v != WorsensAnError
}

// Decide gives the verdict on the change from one chain to another. submitted names the documents that it has sent.
func Decide(live, changed []Document, submitted ...string) Verdict {
	before, after, pureRemoval := NewChain(live...), NewChain(changed...), onlyRemoves(live, changed)
	universe := Universe(before, after)
	was, is := before.Judge(universe), after.Judge(universe)
	verdict := Clean
	for _, f := range is.fitting {
		if f.Severity != Error {
			continue
		}
		switch standing := was.errorsLike(f); {
		case pureRemoval && f.Row == BrokenExpectation && !slices.Contains(submitted, strings.Split(f.Rule, "/")[0]) && (len(standing) == 0 || f.reachesBeyond(standing, universe)):
			return RemovalBreaks
		case len(standing) == 0 && pureRemoval:
			verdict = RemovalUncovers
		case len(standing) == 0:
			return BringsInError
		case !pureRemoval && f.reachesBeyond(standing, universe):
			verdict = WorsensAnError
		case verdict == Clean:
			verdict = ErrorsStand
		}
	}
	return verdict
}

// onlyRemoves reports whether a change takes out transactions, rules or
// expectations, and leaves all else as it was.
func onlyRemoves(live, changed []Document) bool {
	inOrder := func(rules []RuleText) []RuleText {
		return slices.SortedStableFunc(slices.Values(rules), func(a, b RuleText) int {
			return cmp.Or(cmp.Compare(a.Stage, b.Stage), cmp.Compare(b.Priority, a.Priority))
		})
	}
	for _, is := range changed {
		if len(is.Rules)+len(is.Expect) > 0 && !slices.ContainsFunc(live, func(was Document) bool {
			return is.Name == was.Name && is.Priority == was.Priority && is.policy() == was.policy() &&
				slices.Equal(is.After, was.After) &&
				isSubsequence(inOrder(is.Rules), inOrder(was.Rules)) && isSubsequence(is.Expect, was.Expect)
		}) {
			return false
		}
	}
	return true
}

func isSubsequence[T comparable](part, all []T) bool {
	return slices.Equal(part, slices.DeleteFunc(slices.Clone(all), func(x T) bool { return !slices.Contains(part, x) }))
}

// errorsLike returns the errors on f's rule that speak of the same packets as f:
// those that reach its stage, or those that enter the chain.
func (j *Judgement) errorsLike(f Finding) []Finding {
	return slices.DeleteFunc(slices.Clone(j.fitting), func(g Finding) bool {
		return g.Severity != Error || g.Rule != f.Rule || (g.stage == nil) != (f.stage == nil)
	})
}

// reachesBeyond reports whether f has a packet go wrong that the standing errors did not.
func (f Finding) reachesBeyond(standing []Finding, universe []Packet) bool {
	if f.stage != nil {
		universe = stagePackets(f.stage, standing[0].stage)
	}
	return slices.ContainsFunc(universe, func(p Packet) bool {
		return f.shows(p) && !slices.ContainsFunc(standing, func(g Finding) bool { return g.shows(p) })
	})
}
