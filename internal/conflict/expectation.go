package conflict

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/pact"
	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	"github.com/flowpact/flowpact/internal/conflict/wording"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

type expectation struct {
	judged
	rule   *Rule  // how it is shown in a finding
	before judged // what had its id in the chain before
	fresh  bool   // it came with the change that made this chain
}

type judged struct {
	*Expectation
	broken proof
}

func (x *Expectation) same(y *Expectation) bool {
	return x.ID == y.ID && x.outcome() == y.outcome() && x.Match.Same(y.Match)
}

func (a *admission) putExpectations(txn *transaction, submitted []*Expectation) {
	live := make(map[string]expectation, len(txn.expectations))
	for _, x := range txn.expectations {
		live[x.ID] = x
	}
	txn.expectations = nil
	for _, x := range submitted {
		e := expectation{judged: judged{Expectation: x}, before: live[x.ID].judged, fresh: true, rule: &Rule{
			ID: x.ID, Line: x.Line, Match: x.Match, MatchText: x.MatchText, ActionsText: "expect " + x.outcome(),
		}}
		if was, ok := live[x.ID]; ok && was.same(x) {
			e.broken, e.fresh = was.broken, false
		}
		txn.expectations, a.adds = append(txn.expectations, e), a.adds || e.fresh
	}
}

func (x *Expectation) outcome() string {
	if r := x.Reach; r != nil && r.Never {
		return "never to reach " + r.Text
	} else if r != nil {
		return "to reach " + r.Text
	}
	if x.Port == "" {
		return "drop"
	}
	return "output to " + lang.Quote(x.Port)
}

// Any stateful filter drops invalid packets and passes the answers to what it has
// admitted. An expectation is not about those unless it names connection state.
var (
	invalid = lang.MustMatch("ct.inv")
	answers = lang.MustMatch("(ct.rpl || ct.rel) && ct.admitted")
)

// Any router drops the packets from addresses that no host has. An output is not expected of those unless the match names a source.
var martians = lang.MustMatch("ip4.src == {0.0.0.0/8, 127.0.0.0/8, 224.0.0.0/4, 255.255.255.255} || ip6.src == {::/127, ff00::/8}")

func (x *Expectation) exempt(c *Chain) fs.Match {
	switch {
	case x.Match.Fields()&lang.ConnectionFields != 0:
		return nil
	case x.Port == "":
		return answers
	}
	if x.Match.Fields()&(1<<fs.IP4Src|1<<fs.IP6Src) == 0 && c.dropsMartians() {
		return slices.Concat(invalid, martians)
	}
	return invalid
}

// dropsMartians reports whether a module's plumbing drops packets for their martian source alone.
func (c *Chain) dropsMartians() bool {
	s := c.walker(ruleWork)
	return slices.ContainsFunc(c.tables, func(t *Table) bool {
		return !t.Rules.Overlapping(martians[0], ruleset.AnyDrop, func(e *fs.Entry[*Entry]) bool { return !e.Item.Quiet || !s.Covers(martians, e.Item.Match) })
	})
}

// breaking looks for a packet that enters at a site, whose chain is c, and does not do what x expects.
// It takes dynamic sets to be empty unless their members are supposed, as each is judged when it comes.
func (w *walker) breaking(x *Expectation, at *pact.Site, c *Chain, s scope, avoid fs.Match) (walk.Path, bool) {
	p, found := w.searchBreaking(x, at, c, s, avoid)
	if !found && at.Supposes() {
		// No one packet shows a fate that needs two answers from a set, so that leaves x unproved.
		w.Relooks = true
		if _, doubtful := w.searchBreaking(x, at, c, s, avoid); doubtful {
			w.Budget = -1
		}
		w.Relooks = false
	}
	return p, found
}

func (w *walker) searchBreaking(x *Expectation, at *pact.Site, c *Chain, s scope, avoid fs.Match) (walk.Path, bool) {
	if x.Reach != nil {
		if miss := at.Breaking(&w.Walker, x.Reach, x.Match, within(at.Memberless(), s), avoid); miss != nil {
			return miss.Path, true
		}
		return walk.Path{}, false
	}
	from := within(at.FromHosts(x.Match).Intersect(fs.Match{walk.Entering(at.Tested() | x.Match.Fields())}).Intersect(at.Memberless()), s)
	return w.FirstPath(from, slices.Concat(avoid, x.exempt(c)), func(start walk.Path, goal func(walk.Path) bool) {
		if x.Port == "" {
			at.Undropped(&w.Walker, start, goal)
		} else {
			at.NotOutput(&w.Walker, start, fs.PortValue(x.Port), goal)
		}
	})
}

// unmet is [walker.breaking] as a question about one chain.
func (a *admission) unmet(x *Expectation) question {
	return func(c *Chain, s scope, avoid fs.Match) (walk.Path, bool) {
		return a.breaking(x, a.siteOf(c), c, s, avoid)
	}
}

// siteOf returns a chain as a switch that is joined to no other.
func (a *admission) siteOf(c *Chain) *pact.Site {
	if a.sites[c] == nil {
		a.sites[c] = (&Node{Chain: c.Until(a.Halt)}).site()
	}
	return a.sites[c]
}

// changedFor returns the packets whose fate the change may alter for an expectation. The region has only those that meet
// a changed rule of the chain as they first enter, and one that leaves requests alone may still take their replies.
func (a *admission) changedFor(x *Expectation) (scope, bool) {
	s, changed := a.changedDelivery()
	if x.Reach != nil || a.old.loops() || a.next.loops() {
		return nil, changed || x.Reach != nil && a.redeclared
	}
	return s, changed
}

func (a *admission) judgeExpectations() {
	// Supposed members widen what every expectation is about, also where no rule has changed.
	supposes := slices.ContainsFunc(a.next.txns, func(t *transaction) bool { return t.Declared != nil && t.Declared.Supposed })
	for _, txn := range a.next.txns {
		for i := range txn.expectations {
			x := &txn.expectations[i]
			if s, changed := a.changedFor(x.Expectation); x.fresh || supposes {
				x.broken = a.reprove(proof{}, nil, a.unmet(x.Expectation))
			} else if changed {
				x.broken = a.reprove(x.broken, s, a.unmet(x.Expectation))
			}
		}
	}
}

// appendUnmet adds the finding for an expectation, if it has one. One that cannot be proved is an error too.
func (n *Node) appendUnmet(findings []Finding, txn *transaction, x *expectation, p proof) []Finding {
	f := Finding{Severity: Error, Kind: Unmet, Resolution: Rejected, Rule: Ref{Txn: txn.Header, Rule: x.rule}, followed: true}
	switch {
	case p.packet == "" && !p.undecided:
		return findings
	case p.packet == "":
		f.Kind = Undecided
		f.Message, f.Advice = wording.Unproved(f.Rule, n.site().Supposes())
	case x.Reach != nil:
		n.explainMiss(&f, x.Expectation, p.packet.Packet())
	default:
		n.explainFate(&f, x.Expectation, p.packet.Packet())
	}
	return append(findings, f)
}

func (n *Node) explainMiss(f *Finding, x *Expectation, packet fs.Packet) {
	at, w := n.site(), n.Chain.walker(ruleWork)
	broken := wording.Broken{How: wording.Undelivered}
	if miss := at.Breaking(&w.Walker, x.Reach, x.Match, fs.Match{packet.Box()}, nil); miss != nil {
		broken, f.By = at.Explain(miss, packet)
	}
	f.Witness = n.Chain.spell(&packet, 0)
	f.Message, f.Advice = broken.Reach(f.Rule, x.outcome(), f.By)
}

func (n *Node) explainFate(f *Finding, x *Expectation, packet fs.Packet) {
	f.Witness = n.Chain.spell(&packet, x.Match.Fields())
	paths := n.traced().Paths(packet)
	traced := paths[max(0, slices.IndexFunc(paths, func(w trace.Path) bool { return w.Ending() != x.outcome() }))]
	f.By = traced.Causes()
	var last Ref
	if len(f.By) > 0 {
		last = f.By[0]
	}
	f.Message, f.Advice = wording.Unmet(f.Rule, x.outcome(), traced.Reason, last, traced.Ending())
}

// Unmet returns the findings on the chain's expectations.
func (c *Chain) Unmet() (findings []Finding) {
	for _, txn := range c.txns {
		for i := range txn.expectations {
			findings = (&Node{Chain: c}).appendUnmet(findings, txn, &txn.expectations[i], txn.expectations[i].broken)
		}
	}
	return findings
}
