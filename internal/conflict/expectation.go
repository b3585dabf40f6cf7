package conflict

import (
	"slices"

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

// breaking asks for a packet that does not do what x expects.
func (w *walker) breaking(x *Expectation) question {
	if x.Reach != nil {
		return w.missing(x)
	}
	port := fs.PortValue(x.Port)
	return func(c *Chain, s scope, avoid fs.Match) (walk.Path, bool) {
		avoid = slices.Concat(avoid, x.exempt(c))
		from := within(x.Match.Intersect(fs.Match{walk.Entering(c.tested() | x.Match.Fields())}), s)
		return w.FirstPath(from, avoid, func(start walk.Path, goal func(walk.Path) bool) {
			w.delivering(c, start, x.Port != "", func(p walk.Path, e walk.Exit) bool {
				if !e.Forwarded {
					return x.Port != "" && goal(p)
				}
				if e.Rule.Actions.End == lang.Branch || walk.Outport(e.AllEdits) == walk.Loop {
					return false
				}
				if x.Port == "" || e.Rule.Actions.End != lang.Output {
					return goal(p)
				}
				switch walk.Outport(e.AllEdits) {
				case port:
					return false
				case walk.InputPort:
					return goal(p.Demanding(walk.Demand{Avoid: fs.Match{{{Field: fs.InPort, Set: fs.Only(port)}}}}))
				}
				return goal(p)
			})
		})
	}
}

func (a *admission) judgeExpectations() {
	s, changed := a.changedDelivery()
	for _, txn := range a.next.txns {
		for i := range txn.expectations {
			x := &txn.expectations[i]
			if x.Reach != nil {
				if x.fresh || changed || a.movesPacts() {
					x.broken = a.proveReach(x.Expectation)
				}
				continue
			}
			if x.fresh {
				x.broken = a.reprove(proof{}, nil, a.breaking(x.Expectation))
			} else if changed {
				x.broken = a.reprove(x.broken, s, a.breaking(x.Expectation))
			}
			if x.fresh || changed {
				x.broken.unfollowed = x.broken.packet == "" && a.mayBranch(x.Expectation)
			}
		}
	}
}

// mayBranch reports whether a packet of x may go where the engine does not follow.
func (a *admission) mayBranch(x *Expectation) (found bool) {
	c := a.next
	branches := func(does *lang.Actions) bool {
		return does.Forks || does.Strays || walk.Outport(does.Edits) == walk.Loop
	}
	from := x.Match.Intersect(fs.Match{walk.Entering(ruleset.TestedBy(c.pipeline.Tables) | x.Match.Fields())})
	decided := a.decide(func() {
		found = slices.ContainsFunc(from, func(b fs.Box) bool {
			return a.Meets(walk.Path{Box: b, Demands: &walk.Demand{Avoid: x.exempt(c)}}, c.pipeline.Tables, nil, branches)
		})
	})
	return found || !decided
}

// appendUnmet adds the finding for an expectation, if it has one.
func (c *Chain) appendUnmet(findings []Finding, txn *transaction, x *expectation, p proof) []Finding {
	f := Finding{Severity: Error, Kind: Unmet, Resolution: Rejected, Rule: Ref{Txn: txn.Header, Rule: x.rule}}
	switch {
	case x.Reach != nil:
		return c.appendMiss(findings, f, x.Expectation, p)
	case p.unfollowed:
		f.Severity, f.Kind, f.Resolution = Warning, Undecided, Kept
		f.Message = wording.Unfollowed(f.Rule)
		return append(findings, f)
	case p.undecided:
		f.Severity, f.Kind, f.Resolution = Warning, Undecided, Kept
		f.Message = wording.Unproved(f.Rule)
		return append(findings, f)
	case p.packet == "":
		return findings
	}
	packet := p.packet.Packet()
	f.Witness = lang.FormatPacket(&packet, x.Match.Fields()&ruleset.HeaderFields)
	paths := (&Node{Chain: c}).traced().Paths(packet)
	traced := paths[max(0, slices.IndexFunc(paths, func(w trace.Path) bool { return w.Ending() != x.outcome() }))]
	f.By = traced.Causes()
	var last Ref
	if len(f.By) > 0 {
		last = f.By[0]
	}
	f.Message, f.Advice = wording.Unmet(f.Rule, x.outcome(), traced.Reason, last, traced.Ending())
	return append(findings, f)
}
