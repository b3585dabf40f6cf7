package conflict

import (
	"fmt"
	"slices"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A PathFinding is a finding about packets that cross links.
type PathFinding struct {
	Finding
	// Enters names the switch at which the witness comes in, and On the one that runs the rule.
	Enters, On string
}

// Same reports whether two findings are one conflict, perhaps in two versions of the chains.
func (f PathFinding) Same(g PathFinding) bool {
	return f.Severity == g.Severity && f.Kind == g.Kind && f.On == g.On && f.Rule.String() == g.Rule.String()
}

// surprised reports the walker's packet as one that an earlier switch diverts from a rule, or leads into it.
func (v *voyage) surprised(n *Node, t *Table, rec *record, f fact) {
	found := PathFinding{Finding{Severity: Error, Kind: Dependency, Resolution: Rejected, Rule: Ref{t.txn.Header, rec.rule}}, v.start.Name, n.Name}
	w := wording{Finding: &found.Finding, cause: divertedAway}
	if f == ledIn {
		found.Severity, found.Resolution, w.cause = Warning, Kept, led
	}
	packet, tested := v.packet, testedBy(t.txn.tables)&headerFields
	var from string
	var edited fs.Fields
	for _, way := range v.start.ways(packet) {
		here := slices.IndexFunc(way.Steps, func(s Step) bool { return s.Switch == n.Name })
		for _, s := range way.Steps[:max(here, 0)] {
			if s.Rule != nil && s.Rule.Actions.Written&tested != 0 && !t.txn.expects(s.Txn.Name) && !slices.Contains(found.By, Ref{s.Txn, s.Rule}) {
				found.By, from, edited = append(found.By, Ref{s.Txn, s.Rule}), s.Switch, edited|s.Rule.Actions.Written&tested
			}
		}
	}
	if found.By == nil || found.Severity != Error && rec.rule.Quiet {
		return
	}
	other := found.By[0]
	w.edited = lang.FieldNames(edited, &packet)
	found.Fields = w.edited
	found.Relation = (&fs.Search{Budget: ruleWork}).Relate(rec.Match, other.Rule.Match)
	found.Witness = lang.FormatPacket(&packet, (rec.Match.Fields()|other.Rule.Match.Fields())&headerFields)
	found.Message = fmt.Sprintf("%s, on the way from switch %s to %s", w.message(), from, n.Name)
	if a := rec.Actions; a.End != lang.Drop && !a.IsPass() {
		found.Advice = []string{fmt.Sprintf(`add "after: [%s]" to %s if it is meant to see the packets as edited`, other.Txn.Name, t.Txn)}
	}
	found.Advice = append(found.Advice, fmt.Sprintf("run %s on switch %s, with a priority above %d", t.Txn, from, other.Txn.Priority))
	v.findings = append(v.findings, found)
}

// proveLoop reports whether the walker's packet really goes round for good, and if so adds the finding.
func (v *voyage) proveLoop() bool {
	packet := v.packet
	ways := v.start.ways(packet)
	at := slices.IndexFunc(ways, func(w Way) bool { return w.loopsFrom > 0 })
	if v.loops = at >= 0; !v.loops {
		return false
	}
	type sender struct {
		Ref
		on string
	}
	var senders []sender
	for _, s := range ways[at].Steps[ways[at].loopsFrom:] {
		if s.Rule != nil && s.Rule.Actions.Forwards() {
			senders = append(senders, sender{Ref{s.Txn, s.Rule}, s.Switch})
		}
	}
	// Wherever a loop is entered, it is blamed on the same rule.
	first := slices.Index(senders, slices.MinFunc(senders, func(a, b sender) int { return strings.Compare(a.on+"/"+a.String(), b.on+"/"+b.String()) }))
	senders = slices.Concat(senders[first:], senders[:first])
	found := PathFinding{Finding{Severity: Error, Kind: Loop, Resolution: Rejected, Rule: senders[0].Ref}, v.start.Name, senders[0].on}
	round := []string{found.On}
	for _, s := range senders[1:] {
		if round = append(round, s.on); !slices.Contains(found.By, s.Ref) {
			found.By = append(found.By, s.Ref)
		}
	}
	found.Witness = lang.FormatPacket(&packet, found.Rule.Rule.Match.Fields()&headerFields)
	found.Message = fmt.Sprintf("%s sends packets round a loop: %s, and back to %s", found.Rule, strings.Join(round, ", "), found.On)
	found.Advice = []string{"narrow one of these rules, or drop the packets that come back"}
	v.findings = append(v.findings, found)
	return true
}

func (v *voyage) gaveUp() {
	t := v.start.Chain.Tables()[0]
	first, _ := t.records.Min()
	v.findings = append(v.findings, PathFinding{Finding{
		Severity: Warning, Kind: Undecided, Resolution: Kept, Rule: Ref{t.txn.Header, first.rule},
		Message: fmt.Sprintf("the ways from switch %s over its links could not all be followed within the work budget", v.start.Name),
	}, v.start.Name, v.start.Name})
}

// An arrival is a traced packet coming in by a link.
type arrival struct {
	node   *Node
	packet fs.Packet // without its TTL, which only says how long a loop lasts
	steps  int
}

// overLink goes on with a copy of the packet at the far end of a link.
func (tr *tracer) overLink(c *course, link Link) {
	next := tr.entering(c, fs.PortValue(link.Port))
	next.note("over the link to %s of switch %s", lang.Quote(link.Port), link.To.Name)
	now := arrival{link.To, next.packet, len(next.steps)}
	now.packet[fs.IPTTL] = fs.Value{}
	again := slices.IndexFunc(c.arrivals, func(a arrival) bool { return a.node == now.node && a.packet == now.packet })
	if again >= 0 || len(c.arrivals) == maxDepth {
		ways := len(tr.ways)
		if tr.finish(next, lang.Drop, "it goes round in a loop"); again >= 0 && len(tr.ways) > ways {
			tr.ways[ways].loopsFrom = c.arrivals[again].steps
		}
		return
	}
	next.arrivals = append(slices.Clip(c.arrivals), now)
	defer func(here *Node) { tr.Node = here }(tr.Node)
	tr.Node = link.To
	tr.follow(next, 0)
}
