package conflict

import (
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	"github.com/flowpact/flowpact/internal/conflict/wording"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// reportDependency reports the walker's packet as one that an earlier switch diverts from a rule, or leads into it.
func (v *linkWalk) reportDependency(n *Node, t *Table, rec *record, f fact) {
	found := Finding{Severity: Error, Kind: Dependency, Resolution: Rejected, Rule: Ref{Txn: t.txn.Header, Rule: rec.rule}, Enters: v.start.Name, On: n.Name}
	w := wording.Conflict{Rule: found.Rule, Cause: wording.DivertedAway}
	if f == ledIn {
		found.Severity, found.Resolution, w.Cause = Warning, Kept, wording.Led
	}
	packet, tested := v.Packet, ruleset.TestedBy(t.Siblings)&ruleset.HeaderFields
	var from string
	var edited fs.Fields
	for _, traced := range v.start.traced().Paths(packet) {
		here := slices.IndexFunc(traced.Hops, func(s trace.Hop) bool { return s.Switch == n.Name })
		for _, s := range traced.Hops[:max(here, 0)] {
			if s.Rule != nil && s.Rule.Actions.Written&tested != 0 && !t.txn.Expects(s.Txn.Name) && !slices.Contains(found.By, Ref{Txn: s.Txn, Rule: s.Rule}) {
				found.By, from, edited = append(found.By, Ref{Txn: s.Txn, Rule: s.Rule}), s.Switch, edited|s.Rule.Actions.Written&tested
			}
		}
	}
	if found.By == nil || found.Severity != Error && rec.rule.Quiet {
		return
	}
	other := found.By[0]
	w.By, w.Edited = found.By, lang.FieldNames(edited, &packet)
	found.Fields = w.Edited
	found.Relation = (&fs.Search{Budget: ruleWork}).Relate(rec.Match, other.Rule.Match)
	found.Witness = lang.FormatPacket(&packet, (rec.Match.Fields()|other.Rule.Match.Fields())&ruleset.HeaderFields)
	found.Message, found.Advice = w.OverLink(from, n.Name)
	v.findings = append(v.findings, found)
}

// proveLoop reports whether the walker's packet really goes round for good, and if so adds the finding.
func (v *linkWalk) proveLoop() bool {
	packet := v.Packet
	paths := v.start.traced().Paths(packet)
	at := slices.IndexFunc(paths, func(w trace.Path) bool { return w.LoopsFrom > 0 })
	if v.loops = at >= 0; !v.loops {
		return false
	}
	type sender struct {
		Ref
		on string
	}
	var senders []sender
	for _, s := range paths[at].Hops[paths[at].LoopsFrom:] {
		if s.Rule != nil && s.Rule.Actions.Forwards() {
			senders = append(senders, sender{Ref{Txn: s.Txn, Rule: s.Rule}, s.Switch})
		}
	}
	// Wherever a loop is entered, it is blamed on the same rule.
	first := slices.Index(senders, slices.MinFunc(senders, func(a, b sender) int { return strings.Compare(a.on+"/"+a.String(), b.on+"/"+b.String()) }))
	senders = slices.Concat(senders[first:], senders[:first])
	found := Finding{Severity: Error, Kind: Loop, Resolution: Rejected, Rule: senders[0].Ref, Enters: v.start.Name, On: senders[0].on}
	round := []string{found.On}
	for _, s := range senders[1:] {
		if round = append(round, s.on); !slices.Contains(found.By, s.Ref) {
			found.By = append(found.By, s.Ref)
		}
	}
	found.Witness = lang.FormatPacket(&packet, found.Rule.Rule.Match.Fields()&ruleset.HeaderFields)
	found.Message, found.Advice = wording.Loop(found.Rule, round)
	v.findings = append(v.findings, found)
	return true
}

func (v *linkWalk) gaveUp() {
	t := v.start.Chain.tablesWith(nil)[0]
	first, _ := t.records.Min()
	v.findings = append(v.findings, Finding{
		Severity: Warning, Kind: Undecided, Resolution: Kept, Rule: Ref{Txn: t.txn.Header, Rule: first.rule},
		Message: wording.LinksUnproved(v.start.Name), Enters: v.start.Name, On: v.start.Name,
	})
}
