package policy

import (
	"errors"
	"fmt"
	"slices"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/internal/support/parallel"
)

// A Proposal is a change that has been judged.
type Proposal struct {
	Before, After *Policy
	Accepted      bool
	// Moves has an entry for each chain of After and each chain that some of
	// its switches ran in Before.
	Moves []*Move
	// Halt is that of the change.
	Halt halt.Signal

	limited bool
}

// A Move takes some switches from one chain to another.
type Move struct {
	From, To *Chain
	Scopes   []Scope
	// Rules equals To.Rules, but was admitted from From.Rules. It is From.Rules
	// itself if nothing changes for these switches.
	Rules    *conflict.Chain
	Findings []conflict.Finding
	// Departs is set if no document names these scopes any more.
	Departs bool

	rejected bool
	// diff is set by Compile on the move that To.Program was derived by.
	diff *compile.Diff
}

// Propose judges a change. A conflict is no error: see [Proposal.Accepted].
func (p *Policy) Propose(change Change) (*Proposal, error) {
	next, err := p.edit(change)
	if err != nil {
		return nil, err
	}
	moved, noRoom := next.makeChains(change.Halt, p, nil)
	if moved {
		change.Earlier = nil // It shares the submitted entries, which now have other rules.
	}
	bounds := next.bounds(change.Limits, change.Put)
	bounds.Force = change.Force
	alwaysAccepted := change.Undoes || p.onlyLosesSwitches(change) && change.Limits == nil
	if !change.Undoes { // Of two transactions with one priority, the first by name runs first.
		err = next.checkPriorities(change.Put)
	}
	err = errors.Join(err, next.checkRoles(change.Put), next.checkLinks(change.Put), next.checkPlacement(p, change.Limits))
	if err == nil && !alwaysAccepted {
		err = errors.Join(noRoom, next.newFaults(p, change.Put, bounds.Delegated))
	}
	if err != nil {
		return nil, err
	}
	proposal := p.judge(next, change, bounds)
	breaksPath := slices.ContainsFunc(proposal.NewPathFindings(), func(f conflict.Finding) bool { return refusingPath(f, change, bounds) })
	proposal.Accepted = proposal.Accepted && !breaksPath || alwaysAccepted
	return proposal, nil
}

// Forgotten returns the switches that the proposal forgets.
func (p *Proposal) Forgotten() []Switch {
	return slices.DeleteFunc(p.Before.Switches(), func(sw Switch) bool {
		_, stays := p.After.switches[sw.ID]
		return stays
	})
}

// judge gives rules to the chains of next. What counts as a new error depends on
// what a switch ran before, so a chain is judged once from each of its origins.
func (p *Policy) judge(next *Policy, change Change, bounds conflict.Bounds) *Proposal {
	proposal := &Proposal{Before: p, After: next, Accepted: true, Halt: change.Halt, limited: change.Limits != nil}
	for _, chain := range next.chains {
		proposal.Moves = append(proposal.Moves, p.movesTo(chain)...)
	}
	sameAs := map[*Move]*Move{}
	var distinct []*Move
	for i, move := range proposal.Moves {
		alike := func(m *Move) bool {
			return m.From.Rules == move.From.Rules && m.To.sameRules(move.To) && m.To.alone == move.To.alone
		}
		if at := slices.IndexFunc(proposal.Moves[:i], alike); at >= 0 {
			sameAs[move] = proposal.Moves[at]
		} else {
			distinct = append(distinct, move)
		}
	}
	// Chains are judged in parallel, because a failover changes that of each host.
	parallel.Each(len(distinct), 1, func() func(int) {
		return func(i int) {
			bounds := bounds
			if proposal.limited {
				bounds.Upstream = next.upstream(p, distinct[i].To)
			}
			distinct[i].judge(change, bounds)
		}
	})

	for _, move := range proposal.Moves {
		if twin := sameAs[move]; twin != nil {
			move.Rules, move.Findings, move.rejected = twin.Rules, twin.Findings, twin.rejected
		}
		if move.To.Rules == nil {
			move.To.Rules = move.Rules
		}
		proposal.Accepted = proposal.Accepted && !move.rejected
	}
	next.judgeNetwork(change.Halt, p)
	return proposal
}

func (m *Move) judge(change Change, bounds conflict.Bounds) {
	step := m.To.changeFrom(m.From)
	step.Bounds = bounds
	step.Bounds.Followed = !m.To.alone
	if m.Rules = m.From.Rules; len(step.Put)+len(step.Delete)+len(step.Edits) == 0 {
		return
	}
	var verdict conflict.Verdict
	if from := m.From.Rules.Until(change.Halt); change.Earlier == nil {
		m.Rules, verdict = from.Admit(step)
	} else {
		ahead := change.Earlier.After.nearest(m.Scopes[0])
		m.Rules, verdict = from.Resume(step, ahead.Rules, m.To.changeFrom(ahead))
	}
	m.Findings, m.rejected = m.Rules.Until(change.Halt).Advise(verdict.Findings), !verdict.Accepted
}

// movesTo groups the scopes of a new chain by what they ran before. The chain
// inherits the layout of the first move, so scopes that already had a chain of
// their own come first.
func (p *Policy) movesTo(chain *Chain) []*Move {
	if sw, known := p.switches[chain.of]; chain.own && known {
		return []*Move{{From: p.ChainOf(sw), To: chain, Scopes: chain.Scopes}} // Its description may be new.
	}
	var old, fresh []Scope
	for _, scope := range chain.Scopes {
		if p.byScope[scope] != nil {
			old = append(old, scope)
		} else {
			fresh = append(fresh, scope)
		}
	}
	var moves []*Move
	for _, scope := range append(old, fresh...) {
		from := p.nearest(scope)
		if at := slices.IndexFunc(moves, func(m *Move) bool { return m.From == from }); at >= 0 {
			moves[at].Scopes = append(moves[at].Scopes, scope)
		} else {
			moves = append(moves, &Move{From: from, To: chain, Scopes: []Scope{scope}})
		}
	}
	return moves
}

// Departures returns the moves of the switches that lose their own chain, as
// the last document to name them does so no more. No verdict depends on these:
// the chain that they join is judged for its own switches.
func (p *Proposal) Departures() []*Move {
	var moves []*Move
	for _, from := range p.Before.chains {
		for _, scope := range from.Scopes {
			if _, known := p.After.switches[from.of]; p.After.byScope[scope] != nil || from.own && !known {
				continue
			}
			to := p.After.nearest(scope)
			if at := slices.IndexFunc(moves, func(m *Move) bool { return m.From == from && m.To == to }); at >= 0 {
				moves[at].Scopes = append(moves[at].Scopes, scope)
				continue
			}
			rules, _ := from.Rules.Until(p.Halt).Admit(to.changeFrom(from))
			moves = append(moves, &Move{From: from, To: to, Scopes: []Scope{scope}, Rules: rules, Departs: true})
		}
	}
	return moves
}

// Fits returns the error that [Proposal.Compile] would, at less cost.
func (p *Proposal) Fits() error {
	for _, chain := range p.After.chains {
		if err := compile.Fits(chain.Rules); err != nil {
			return placeLimit(err)
		}
	}
	return nil
}

// Compile gives each chain of After its program, and each switch its zones.
// Before must have been compiled.
func (p *Proposal) Compile() error {
	_, err := p.compile()
	return err
}

// compile is Compile. If one switch's own chain or zones do not fit, it also returns that switch's id.
func (p *Proposal) compile() (uint64, error) {
	for i, move := range p.Moves {
		twin := slices.IndexFunc(p.Moves[:i], func(m *Move) bool {
			return m.diff != nil && m.From.Program == move.From.Program && m.Rules == move.Rules
		})
		switch {
		case move.To.Program != nil:
		case move.Rules == move.From.Rules:
			move.To.Program = move.From.Program
		case twin >= 0:
			move.To.Program, move.diff = p.Moves[twin].To.Program, p.Moves[twin].diff
		default:
			var err error
			if move.To.Program, move.diff, err = move.From.Program.NextUntil(p.Halt, move.Rules); err == nil && p.limited {
				err = move.To.Program.CheckHeadroom(move.From.Program)
			}
			if err != nil {
				return move.To.of, placeLimit(err)
			}
		}
	}
	return p.After.allocateZones()
}

// placeLimit turns a limit that a rule exceeds into a mistake at that rule.
func placeLimit(err error) error {
	limit, ok := errors.AsType[*compile.LimitError](err)
	if !ok {
		return err
	}
	mistake := &document.Error{Message: limit.Message}
	if txn := limit.Rule.Txn; txn != nil {
		mistake.File, mistake.Line = txn.File, txn.Line
	}
	if rule := limit.Rule.Rule; rule != nil {
		mistake.Line, mistake.Message = rule.Line, fmt.Sprintf("rule %s: %s", limit.Rule, limit.Message)
	}
	return mistake
}

// Derived returns the difference that Compile found if it made to out of from,
// and otherwise nil.
func (p *Proposal) Derived(from, to *compile.Program) *compile.Diff {
	for _, move := range p.Moves {
		if move.diff != nil && move.From.Program == from && move.To.Program == to {
			return move.diff
		}
	}
	return nil
}

// Diff returns the flows and groups that differ between two programs.
func (p *Proposal) Diff(from, to *compile.Program) *compile.Diff {
	if diff := p.Derived(from, to); diff != nil {
		return diff
	}
	return compile.Compare(from, to)
}
