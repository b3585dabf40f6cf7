package conflict

import (
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/cow"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// A linkPath is a path from a switch's own ports, through its chain and over links.
type linkPath struct {
	walk.Path
	actual        fs.Edits
	byTransaction []transactionEdits
	crossed       []Link
}

// A transactionEdits is the edits that one transaction has made. Those of no transaction are expected by all.
type transactionEdits struct {
	txn   string
	edits fs.Edits
}

func (t linkPath) after(p walk.Path, txn string, edits fs.Edits) linkPath {
	if t.Path = p; len(edits) > 0 {
		t.actual, t.byTransaction = t.actual.Then(edits), append(slices.Clip(t.byTransaction), transactionEdits{txn, edits})
	}
	return t
}

// expected splits the edits so far by whether a transaction expects them.
func (t *linkPath) expected(txn *transaction) (expected fs.Edits, others fs.Fields) {
	for _, l := range t.byTransaction {
		if l.txn == "" || l.txn == txn.Name || txn.Expects(l.txn) {
			expected = expected.Then(l.edits)
		} else {
			others |= l.edits.Written()
		}
	}
	return expected, others & ruleset.HeaderFields
}

// A linkWalk follows the packets that enter by one switch.
type linkWalk struct {
	walker
	start *Node
	// live holds the fields that some switch tests.
	live     fs.Fields
	findings []Finding
	shown    map[*Entry]fact
	loops    bool
}

// judgeLinks finds the rules that an earlier switch's edits defeat, and forwarding loops.
func judgeLinks(signal halt.Signal, nodes []*Node) (findings []Finding) {
	var live fs.Fields
	rules := 0
	for _, n := range nodes {
		live, rules = live|ruleset.TestedBy(n.Chain.pipeline.Tables), rules+n.Chain.size()
	}
	for _, n := range nodes {
		if len(n.Links) == 0 || len(n.Chain.tables) == 0 {
			continue
		}
		v := linkWalk{start: n, live: live | 1<<fs.OutPort | 1<<fs.Flags, shown: map[*Entry]fact{}}
		v.Budget, v.Halt = newBudget(rules).perRule, signal
		// What comes in by a link has come from a switch, and is followed from there.
		var linked fs.Match
		for _, port := range n.ports() {
			linked = append(linked, byPort(port))
		}
		v.cross(linkPath{Path: walk.Path{Box: walk.Entering(v.live), Demands: &walk.Demand{Avoid: linked}}}, n, 0)
		if v.Exhausted() {
			v.gaveUp()
		}
		for _, f := range v.findings {
			if !slices.ContainsFunc(findings, f.Same) {
				findings = append(findings, f)
			}
		}
	}
	return findings
}

func (n *Node) ports() []string { return slices.Sorted(maps.Keys(n.Links)) }

func byPort(name string) fs.Box { return fs.Box{{Field: fs.InPort, Set: fs.Only(fs.PortValue(name))}} }

// cross takes a path through a switch's tables from at on. Like all steps of a walk, it reports whether to stop.
func (v *linkWalk) cross(tr linkPath, n *Node, at int) bool {
	if at == len(n.Chain.tables) {
		return false
	}
	t := n.Chain.tables[at]
	for count := range cow.All(t.Actions) {
		if a := count.Example.Actions; a.End == lang.Output || a.End.Spreads() {
			alike := walk.Demand{Table: t.Table, View: tr.actual, Classes: count.Class, Accept: func(hit *Entry) bool { return hit.Actions.Same(a) }}
			if v.Narrow(tr.Demanding(alike), tr.actual, a.Survives, func(p walk.Path) bool { return v.leave(tr.after(p, t.Txn, a.Edits), n, a.End) }) {
				return true
			}
		}
	}
	txn := t.Txn
	if t.Undo {
		txn = "" // A reply that is translated back is as the switches before expect it.
	}
	return v.Through(tr.Path, walk.Crossing{Table: t.Table, View: tr.actual, Live: v.live, Anonymous: true}, func(p walk.Path, _ *Entry, made fs.Edits) bool {
		return v.cross(tr.after(p, txn, made), n, at+1)
	})
}

// leave takes a path over each link that an output or a flood sends it to.
func (v *linkWalk) leave(tr linkPath, n *Node, end lang.End) bool {
	out := walk.Outport(tr.actual)
	for _, port := range n.ports() {
		p, link := tr.Path, n.Links[port]
		if end == lang.Output && out != fs.PortValue(port) {
			continue
		}
		if len(tr.crossed) > 0 && tr.crossed[len(tr.crossed)-1].Port == port {
			p = p.Demanding(walk.Demand{Avoid: tr.actual.Preimage(walk.NoLoopback)})
		}
		if v.Solve(p) && v.arrive(tr.after(p, "", v.entry(link)), link) {
			return true
		}
	}
	return v.Exhausted()
}

// entry returns the edits that make a packet one that enters by a link.
func (v *linkWalk) entry(link Link) fs.Edits {
	return append(fs.Clear(v.live&ruleset.PipelineFields), fs.SetTo(fs.InPort, fs.PortValue(link.Port)), fs.SetBits(fs.CtState, fs.Pattern{Mask: fs.V(fs.CtSNAT | fs.CtDNAT)}))
}

// arrive judges the switch at the far end of a link, and goes on through it. The
// walker holds a packet of the path.
func (v *linkWalk) arrive(tr linkPath, link Link) bool {
	// A packet may well take a link twice, changed. One that takes it more often is not followed further.
	const often = 3
	times := 0
	for _, l := range tr.crossed {
		if l == link {
			times++
		}
	}
	if times > 0 && (v.loops || v.proveLoop() || times == often) {
		return false
	}
	tr.crossed = append(slices.Clip(tr.crossed), link)
	if !slices.ContainsFunc(tr.crossed, func(l Link) bool { return !l.Onward }) {
		for _, txn := range link.To.Chain.txns {
			v.judge(tr, link.To, txn)
		}
	}
	return v.Exhausted() || v.cross(tr, link.To, 0)
}

// judge looks for the rules of a transaction that a path's edits surprise.
func (v *linkWalk) judge(tr linkPath, n *Node, txn *transaction) {
	expected, unexpected := tr.expected(txn)
	if unexpected&ruleset.TestedBy(txn.indexes) == 0 {
		return
	}
	for _, t := range txn.tables {
		if t.Undo {
			continue
		}
		unsure := ruleset.WrittenBy(n.Chain.pipeline.Tables[:t.Index])
		met := fs.Match{expected.Image(tr.Box).Free(unsure), tr.actual.Image(tr.Box).Free(unsure)}
		for _, e := range ruleset.Distinct(slices.Collect(t.Overlapping(met))) {
			rec := t.record(e)
			// What its own switch does to it has been said there.
			want := (diverted | ledIn) &^ v.shown[e] &^ rec.chain.facts()
			if !v.Spend(1) || want == 0 || !rec.stage.live() {
				continue
			}
			q := inquiry{walker: &v.walker, chain: n.Chain, table: t.Table, rule: e, want: want}
			q.deciding = ruleset.SensitiveOf(t.Siblings)
			q.survey(nil, diverted|ledIn)
			q.found = func(f fact, _ walk.Path, _ []*Entry) bool {
				v.shown[e] |= f
				v.reportDependency(n, t, rec, f)
				return true
			}
			q.walk(editedPath{Path: tr.Path, actual: tr.actual, expected: expected, exceptRegisters: tr.actual}, 0)
		}
	}
}
