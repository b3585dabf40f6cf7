package oracle

import "slices"

// A ClaimFate is a row of the table of fates under "Across transactions".
type ClaimFate string

// The fates. Served is cut in two, as findings ask who did the serving.
const (
	ServedEarlier ClaimFate = "served by an earlier transaction"
	ServedHere    ClaimFate = "served here"
	Diverted      ClaimFate = "diverted"
	Ceded         ClaimFate = "ceded"
	Dropped       ClaimFate = "dropped"
	Rewritten     ClaimFate = "rewritten"
	Taken         ClaimFate = "taken"
)

// An encounter is one packet, as one transaction sees it.
type encounter struct {
	t        *transaction
	entering Packet
	// Its real way through the chain, in three parts.
	earlier, here, later journey
	// claimed is its way through t alone, after the edits that t expects.
	claimed journey
}

func (c *Chain) encounter(t *transaction, p Packet) *encounter {
	e := &encounter{t: t, entering: p}
	e.earlier, e.here, e.later = travel(p, c.transactions...).split(t)
	for _, s := range e.earlier {
		if t.expects(s) {
			p = applyEdits(journey{s}.edits(), p)
		}
	}
	e.claimed = travel(p, t)
	return e
}

func (t *transaction) expects(s *step) bool {
	return slices.Contains(t.after, "*") || slices.Contains(t.after, s.owner.name)
}

// fate returns the first row that fits the packet, or "" if r does not claim it.
func (e *encounter) fate(r *Rule) ClaimFate {
	claim := slices.IndexFunc(e.claimed, func(s *step) bool { return s.rule == r })
	if claim < 0 {
		return ""
	}
	serves := func(s *step) bool { return r.actsLike(s.rule) }
	missesItsStage := func(s *step) bool { return s.stage == r.stage && s.rule == nil }
	pass := r.Actions.isPlainPass()
	switch {
	case !pass && slices.ContainsFunc(e.earlier, serves):
		return ServedEarlier
	case slices.ContainsFunc(e.here, serves), pass && slices.ContainsFunc(e.here, missesItsStage):
		return ServedHere
	case len(e.here) > 0:
		return Diverted
	}
	switch last := e.earlier[len(e.earlier)-1]; {
	case last.rule.override || r.fallback || pass:
		return Ceded
	case last.end == Drop:
		return Dropped
	case !r.Match.Has(applyEdits(e.claimed[:claim].edits(), last.after)):
		return Rewritten
	default:
		return Taken
	}
}

// lostToAfter reports whether r would claim the packet but for the expected edits.
func (e *encounter) lostToAfter(r *Rule) bool {
	return len(e.t.after) > 0 && !e.claimed.hits(r) && travel(e.entering, e.t).hits(r)
}

// ledIn reports whether the packet hits r, which does not claim it.
func (e *encounter) ledIn(r *Rule) bool { return e.here.hits(r) && !e.claimed.hits(r) }

// ledInUnmeant is ledIn, but for a drop that does its job: it counts only if it takes all that an unexpected edit of a field it names makes.
func (e *encounter) ledInUnmeant(r *Rule) bool {
	return e.ledIn(r) && (r.Actions.End != Drop || slices.ContainsFunc(e.earlier, func(s *step) bool {
		if s.rule == nil || e.t.expects(s) || !slices.ContainsFunc(s.rule.Actions.edits, func(edit edit) bool { return edit.writesFieldOf(r.Match) }) {
			return false
		}
		return !slices.ContainsFunc(new(vocabulary).addRules([]*Rule{s.rule, r}).packets(anyMetadata), func(p Packet) bool {
			after, end := s.rule.Actions.run(p)
			return s.rule.Match.Has(p) && end == Next && !r.Match.Has(after)
		})
	}))
}

// ledInByRegister reports whether it takes an unexpected edit of a register to do that.
func (e *encounter) ledInByRegister(r *Rule) bool {
	if !e.ledIn(r) {
		return false
	}
	p := e.entering
	for _, s := range e.earlier {
		for _, edit := range (journey{s}).edits() {
			edited := edit.apply(p)
			for f := range numFields {
				if e.t.expects(s) || !f.isRegister() {
					p[f] = edited[f]
				}
			}
		}
	}
	return !travel(p, e.t).hits(r)
}

// bypasses reports whether a later transaction rewrites the packet, to a value
// that the drop r names, into one that r forbids. Only headers count: a
// register says nothing of the packet that leaves.
func (e *encounter) bypasses(r *Rule) bool {
	setsNamedField := func(edit edit) bool {
		return edit.op == assign && !edit.to.field.isMetadata() && r.Match.names(edit.to.field)
	}
	return r.Actions.End == Drop && slices.ContainsFunc(e.later, func(s *step) bool {
		if s.rule == nil || s.rule.Actions.End == Drop || s.rule.Actions.expires(s.before) {
			return false
		}
		return slices.ContainsFunc(s.rule.Actions.edits, setsNamedField) &&
			travel(s.after.withMetadataOf(Packet{}), e.t).hits(r) && !r.matchesHeaders(s.before)
	})
}

// matchesHeaders reports whether p is in r's match, given the right metadata.
func (r *Rule) matchesHeaders(p Packet) bool {
	return r.some(func(other Packet) bool { return r.Match.Has(p.withMetadataOf(other)) })
}

// judgeAcross applies the tables under "Across transactions" to the rules of t.
func (c *Chain) judgeAcross(t *transaction, universe []Packet, j *Judgement) {
	encounters := make([]*encounter, len(universe))
	for i, p := range universe {
		encounters[i] = c.encounter(t, p)
	}
	for _, r := range t.rules() {
		fates := map[ClaimFate]bool{}
		for _, e := range encounters {
			if fate := e.fate(r); fate != "" {
				fates[fate], j.Fates[fate] = true, true
			}
		}
		finding := func(row Row, shows func(*encounter, *Rule) bool) Finding {
			return Finding{Row: row, Rule: r.Name, shows: func(p Packet) bool { return shows(c.encounter(t, p), r) }}
		}
		report := func(row Row, shows func(*encounter, *Rule) bool) {
			if slices.ContainsFunc(encounters, func(e *encounter) bool { return shows(e, r) }) {
				j.add(finding(row, shows))
			}
		}

		row, telling := claimRow(fates)
		report(row, meets(telling...))
		if row == SomeDiverted && fates[Taken] { // not the rule's finding, but wrong all the same
			j.fitting = append(j.fitting, finding(SomeTaken, meets(Taken)))
		}
		if len(fates) == 0 && !r.fallback {
			report(LostEveryClaim, (*encounter).lostToAfter)
		} else if r.Actions.End == Drop && slices.ContainsFunc([]Field{Proto, Src, Dst, TTL, SrcPort, DstPort}, r.Match.names) {
			report(DropLostPackets, (*encounter).lostToAfter)
		}
		report(LedInByRegister, (*encounter).ledInByRegister)
		report(LedIn, (*encounter).ledInUnmeant)
		report(Bypassed, (*encounter).bypasses)
	}
}

func meets(fates ...ClaimFate) func(*encounter, *Rule) bool {
	return func(e *encounter, r *Rule) bool { return slices.Contains(fates, e.fate(r)) }
}

// claimRow returns the first row that fits the fates of a rule's claim, and the
// fates that show it. There are none if no row fits.
func claimRow(fates map[ClaimFate]bool) (Row, []ClaimFate) {
	served := fates[ServedEarlier] || fates[ServedHere]
	switch {
	case len(fates) == 0:
	case fates[Diverted] || fates[Rewritten]:
		return SomeDiverted, []ClaimFate{Diverted, Rewritten}
	case !served && !fates[Ceded]:
		return AllLost, []ClaimFate{Dropped, Taken}
	case fates[Taken]:
		return SomeTaken, []ClaimFate{Taken}
	case !served:
		return NoneServed, []ClaimFate{Ceded, Dropped}
	case len(fates) == 1 && fates[ServedEarlier]:
		return AllServedEarlier, []ClaimFate{ServedEarlier}
	case fates[Ceded] || fates[Dropped]:
		return SomeCeded, []ClaimFate{Ceded, Dropped}
	}
	return Row{}, nil
}
