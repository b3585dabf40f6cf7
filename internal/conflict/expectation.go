package conflict

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/cow"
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
	return x.ID == y.ID && x.Port == y.Port && x.Match.Same(y.Match)
}

func (a *admission) expect(txn *transaction, submitted []*Expectation) {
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

func (x *Expectation) exempt() fs.Match {
	switch {
	case x.Match.Fields()&lang.ConnectionFields != 0:
		return nil
	case x.Port == "":
		return answers
	}
	return invalid
}

// breaking asks for a packet that does not do what x expects.
func (w *walker) breaking(x *Expectation) question {
	port := fs.PortValue(x.Port)
	return func(c *Chain, s scope, avoid fs.Match) (path, bool) {
		avoid = slices.Concat(avoid, x.exempt())
		from := within(x.Match.Intersect(fs.Match{entering(testedBy(c.tables) | x.Match.Fields())}), s)
		return w.first(from, avoid, func(start path, goal func(path) bool) {
			w.leaving(start, c.tables, nil, 0, x.Port != "", func(p path, e exit) bool {
				if !e.forwarded {
					return x.Port != "" && goal(p)
				}
				if e.rule.Actions.End == lang.Branch || outport(e.allEdits) == loop {
					return false
				}
				if x.Port == "" || e.rule.Actions.End != lang.Output {
					return goal(p)
				}
				switch outport(e.allEdits) {
				case port:
					return false
				case inputPort:
					return goal(p.demanding(demand{avoid: fs.Match{{{Field: fs.InPort, Set: fs.Only(port)}}}}))
				}
				return goal(p)
			})
		})
	}
}

func (a *admission) judgeExpectations() {
	s, changed := a.changedRegion()
	for _, txn := range a.next.txns {
		for i := range txn.expectations {
			x := &txn.expectations[i]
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
	for _, t := range c.tables {
		for count := range cow.All(t.actions) {
			does := count.example.Actions
			if found || !does.Forks && !does.Strays && outport(does.Edits) != loop {
				continue
			}
			alike := func(hit *Entry) bool { return hit.Actions.Same(does) }
			from := x.Match.Intersect(fs.Match{entering(testedBy(c.tables) | x.Match.Fields())})
			decided := a.decide(func() {
				_, found = a.first(from, x.exempt(), func(start path, goal func(path) bool) {
					a.across(start, c.tables[:t.at], nil, t.tested, func(p path, view fs.Edits) bool {
						return goal(p.demanding(demand{table: t, view: view, classes: count.class, accept: alike}))
					})
				})
			})
			found = found || !decided
		}
	}
	return found
}
