package offline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/client"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/offline/ofctl"
)

// firstRoundWork is enough work, in probes, to decide most flows.
const firstRoundWork = 400

// judgeReach reports the flows that no packet gets to because of earlier tables.
func (j *judge) judgeReach() {
	if j.reinjects {
		return
	}
	w := j.perhaps
	isHit := func(r *rule) fs.Answer {
		return j.acrossTables.Ask(&w.Search, func() bool { return w.hits(r, goal{}, w.arrivals(r.table)) })
	}
	// The farthest tables come first, because a path to one flow proves that every flow on it
	// is hit.
	var unreached, open []*rule
	for _, t := range slices.SortedStableFunc(slices.Values(j.tables), func(a, b *table) int { return cmp.Compare(b.depth, a.depth) }) {
		if takesAnyPacket := t.root && t.entry.Fields()&^fs.FieldsOf(ofctl.InnerVLAN) == 0; !takesAnyPacket {
			open = append(open, t.rules...)
		}
	}
	// A round with little work comes first, so that a few hard flows cannot use up the budget
	// of the easy ones.
	full := j.acrossTables.Most
	for _, j.acrossTables.Most = range []int{min(firstRoundWork, full), full} {
		open = slices.DeleteFunc(open, func(r *rule) bool {
			if !r.isJudged() || r.dead || r.reached || j.undecided[r] {
				return true
			}
			outcome := isHit(r)
			if outcome == fs.No {
				unreached = append(unreached, r)
			}
			return outcome != fs.Unknown
		})
	}
	// The nearest tables come first, so that the flows behind a mistake are not reported too.
	slices.SortStableFunc(unreached, func(a, b *rule) int { return cmp.Compare(a.table.depth, b.table.depth) })
	for _, r := range unreached {
		if isHit(r) == fs.No && !j.reportRewritten(r) && !j.reportHidden(r, false) && !j.reportDiverted(r) {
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

// unlessDoubted lowers an error to a warning if there is a sign that the file does not show
// every path to r.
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

// reportRewritten reports r if an earlier flow rewrites one of its packets so that it no
// longer matches.
func (j *judge) reportRewritten(r *rule) bool {
	w, match := j.surely, r.Match.Box
	rewritten := match.Fields() & r.table.upstream
	var choices []fs.Fields
	for f := range rewritten.All() {
		choices = append(choices, fs.FieldsOf(f))
	}
	if len(choices) > 1 {
		choices = append(choices, rewritten&^j.state, rewritten)
	}
	for _, fields := range choices {
		// Pipelines clear and reuse registers all the time, so a write to one counts only if
		// the packet matched the whole flow before.
		was := match
		if fields&j.state == 0 {
			was = match.Free(^fields)
		}
		changed := func() bool {
			return !match.Free(fields).Minus(match, func(b fs.Box) bool {
				return !w.passes(r.table, func(*rule) bool { return false }, goal{b, was, fields}, w.arrivals(r.table))
			})
		}
		if fields == 0 || j.acrossTables.Ask(&w.Search, changed) != fs.Yes {
			continue
		}
		names := strings.Join(j.parser.Names(fields, &w.now), " and ")
		f := client.Finding{
			Severity: client.SeverityError, Kind: Dependency,
			Message: fmt.Sprintf("never hit: %s rewrites %s before the packet gets to table %s", lines(w.rewriter), names, r.Table),
			Advice:  []string{fmt.Sprintf("match %s as it is after %s, or rewrite it after table %s", names, lines(w.rewriter), r.Table)},
		}
		if r.isSafetyNet() {
			f.Severity, f.Advice = client.SeverityNote, nil
		}
		j.reportDead(r, j.unlessDoubted(f, r), &w.path, w.rewriter)
		return true
	}
	return false
}

// reportDiverted reports r if a packet that it matches as it enters the switch ends in another flow.
func (j *judge) reportDiverted(r *rule) bool {
	w, first := j.surely, j.named[ofctl.FirstTable]
	if first == nil || r.table == first || len(r.may) == 0 || r.may.Fields()&(r.table.upstream|j.state) != 0 {
		return false
	}
	if j.acrossTables.Ask(&w.Search, func() bool {
		return w.inside(r, first.entry, func(b fs.Box) bool { return w.anyPacket(first)(goal{box: b}) })
	}) != fs.Yes {
		return false
	}
	last := j.lastFlow(first, w.entry, r.table)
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
		// A catch-all ends the packets, so nobody meant to stop them. The flow may be left
		// over, or not in use yet.
		f.Severity = client.SeverityWarning
	}
	j.reportDead(r, j.unlessDoubted(unlessAlias(f, r, last), r), &w.path, last)
	return true
}

// lastFlow follows a packet to the flow that ends its path. It returns nil if the path forks,
// is in doubt, or leads through the table to avoid.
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
		for step := range jump.After.All() {
			switch step.Op {
			case lang.OpEdit, lang.OpCommit:
				step.Edits.Apply(&p)
			case lang.OpTrack:
				p[ofctl.CtState] = fs.V(fs.CtTrk | fs.CtNew)
			default:
				return nil
			}
		}
		t = j.named[t.target(jump.Table)]
	}
	return nil
}
