package offline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/client"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/offline/ofctl"
)

// quickLook is the work, in probes, that most flows need at most.
const quickLook = 400

// judgeReach reports the flows that earlier tables keep every packet from.
func (j *judge) judgeReach() {
	if j.reinjects {
		return
	}
	s := j.perhaps
	isHit := func(r *rule) answer {
		return j.acrossTables.ask(s, func() bool { return s.hits(r, goal{}, s.arrivals(r.table)) })
	}
	// Farthest first, as the way to one flow settles all the flows on it.
	var unreached, open []*rule
	for _, t := range slices.SortedStableFunc(slices.Values(j.tables), func(a, b *table) int { return cmp.Compare(b.depth, a.depth) }) {
		if takesAnyPacket := t.root && t.entry.Fields()&^only(ofctl.InnerVLAN) == 0; !takesAnyPacket {
			open = append(open, t.rules...)
		}
	}
	// A quick round first, so that a few hard flows do not starve the easy ones.
	full := j.acrossTables.most
	for _, j.acrossTables.most = range []int{min(quickLook, full), full} {
		open = slices.DeleteFunc(open, func(r *rule) bool {
			if !r.isJudged() || r.dead || r.reached || j.undecided[r] {
				return true
			}
			outcome := isHit(r)
			if outcome == no {
				unreached = append(unreached, r)
			}
			return outcome != unknown
		})
	}
	// Nearest first, so that one mistake excuses what lies behind it.
	slices.SortStableFunc(unreached, func(a, b *rule) int { return cmp.Compare(a.table.depth, b.table.depth) })
	for _, r := range unreached {
		if isHit(r) == no && !j.reportRewritten(r) && !j.reportHidden(r, false) && !j.reportDiverted(r) {
			j.reportDead(r, client.Finding{Severity: client.SeverityNote, Kind: Shadowing, Message: fmt.Sprintf("never hit: no flow here brings such a packet to table %s", r.Table)}, nil)
		}
	}
	open = slices.DeleteFunc(open, func(r *rule) bool { return r.reached })
	if len(open) == 1 {
		j.leaveUndecided(open[0], "within the work budget whether earlier tables let a packet through to this flow")
	} else if len(open) > 1 {
		j.leaveUndecided(open[0], fmt.Sprintf("within the work budget whether earlier tables let a packet through to this flow and %d more", len(open)-1))
	}
}

// unlessDoubted makes a warning of an error that rests on the file being the whole story.
func (j *judge) unlessDoubted(f client.Finding, r *rule) client.Finding {
	switch {
	case f.Severity != client.SeverityError:
	case r.Packets > 0:
		f.Severity, f.Message = client.SeverityWarning, f.Message+"; yet it has counted packets, so they came before a change or by a way not shown"
	case j.hasNames:
		f.Severity, f.Message = client.SeverityWarning, f.Message+", unless two table names mean one table"
	}
	return f
}

// reportRewritten reports r if a packet that it matches gets to its table changed.
func (j *judge) reportRewritten(r *rule) bool {
	s, match := j.surely, r.Match.Box
	rewritten := match.Fields() & r.table.upstream
	var choices []fs.Fields
	for f := range rewritten.All() {
		choices = append(choices, only(f))
	}
	if len(choices) > 1 {
		choices = append(choices, rewritten&^j.state, rewritten)
	}
	for _, fields := range choices {
		// Registers are cleared and used again all the time. That counts only
		// if the packet matched the whole flow before.
		was := match
		if fields&j.state == 0 {
			was = match.Free(^fields)
		}
		changed := func() bool {
			return !match.Free(fields).Minus(match, func(b fs.Box) bool {
				return !s.passes(r.table, func(*rule) bool { return false }, goal{b, was, fields}, s.arrivals(r.table))
			})
		}
		if fields == 0 || j.acrossTables.ask(s, changed) != yes {
			continue
		}
		names := strings.Join(j.parser.Names(fields, &s.now), " and ")
		f := client.Finding{
			Severity: client.SeverityError, Kind: Dependency,
			Message: fmt.Sprintf("never hit: %s rewrites %s before the packet gets to table %s", lines(s.rewriter), names, r.Table),
			Advice:  []string{fmt.Sprintf("match %s as it is after %s, or rewrite it after table %s", names, lines(s.rewriter), r.Table)},
		}
		if r.isSafetyNet() {
			f.Severity, f.Advice = client.SeverityNote, nil
		}
		j.reportDead(r, j.unlessDoubted(f, r), &s.trail, s.rewriter)
		return true
	}
	return false
}

// reportDiverted reports r if a packet that it matches as it enters the switch ends in another flow.
func (j *judge) reportDiverted(r *rule) bool {
	s, first := j.surely, j.named[ofctl.FirstTable]
	if first == nil || r.table == first || len(r.may) == 0 || r.may.Fields()&(r.table.upstream|j.state) != 0 {
		return false
	}
	if j.acrossTables.ask(s, func() bool {
		return s.inside(r, first.entry, func(b fs.Box) bool { return s.anyPacket(first)(goal{box: b}) })
	}) != yes {
		return false
	}
	last := j.lastFlow(first, s.entry, r.table)
	if last == nil {
		return false
	}
	f := client.Finding{
		Severity: client.SeverityError, Kind: Shadowing,
		Message: fmt.Sprintf("never hit: its packets do not get to table %s; %s ends them with other actions", r.Table, lines(last)),
		Advice:  []string{fmt.Sprintf("send its packets on to table %s, or remove it", r.Table)},
	}
	switch {
	case last.sameActions(r):
		f = client.Finding{Severity: client.SeverityNote, Kind: Redundancy, Message: fmt.Sprintf("never hit: its packets do not get to table %s; %s has the same actions", r.Table, lines(last))}
	case len(last.may) == 0:
		// Nothing was written against these packets: the flow may be left over, or waiting.
		f.Severity = client.SeverityWarning
	}
	j.reportDead(r, j.unlessDoubted(unlessAlias(f, r, last), r), &s.trail, last)
	return true
}

// lastFlow follows a packet to the flow that ends it. It returns nil if the way
// forks, is in doubt, or leads through the table to avoid.
func (j *judge) lastFlow(t *table, p fs.Packet, avoid *table) *rule {
	for hops := 0; t != nil && t != avoid && hops < maxHops; hops++ {
		r := t.winner(&p)
		if r == nil || r.Actions.Escapes || len(r.Actions.Jumps) > 1 {
			return nil
		}
		if len(r.Actions.Jumps) == 0 {
			return r
		}
		jump := r.Actions.Jumps[0]
		for _, step := range jump.After {
			switch step.Op {
			case ofctl.Edit, ofctl.Commit:
				step.Edits.Apply(&p)
			case ofctl.Track:
				p[ofctl.CtState] = fs.V(fs.CtTrk | fs.CtNew)
			default:
				return nil
			}
		}
		t = j.named[t.target(jump.Table)]
	}
	return nil
}
