package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/document"
)

// A Change creates, replaces and deletes transactions.
type Change struct {
	// Put is taken over by the policy.
	Put    []*Entry
	Delete []string
	Time   time.Time
}

// A Proposal is a change that has been judged.
type Proposal struct {
	Before, After *Policy
	Accepted      bool
	// Moves has an entry for each chain of After and each chain that some of
	// its switches ran in Before.
	Moves []*Move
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

	// diff is set by Compile on the move that To.Program was derived by.
	diff *compile.Diff
}

// Propose judges a change. A conflict is no error: see [Proposal.Accepted].
func (p *Policy) Propose(change Change) (*Proposal, error) {
	next, err := p.edit(change)
	if err != nil {
		return nil, err
	}
	next.arrange()
	if err := next.checkPriorities(change.Put); err != nil {
		return nil, err
	}
	return p.judge(next), nil
}

// edit returns p with the change made to its entries, and without chains.
func (p *Policy) edit(change Change) (*Policy, error) {
	next := &Policy{Revision: p.Revision, entries: maps.Clone(p.entries), switches: p.switches}
	for _, name := range change.Delete {
		if _, err := p.Find(name); err != nil {
			return nil, err
		}
		delete(next.entries, name)
		next.Revision = p.Revision + 1
	}
	for _, entry := range change.Put {
		if slices.Contains(change.Delete, entry.Name()) {
			return nil, blame(entry.Document, "name", "the same change also deletes %q", entry.Name())
		}
		if old := p.entries[entry.Name()]; old != nil && old.SameText(entry) {
			entry.Revision, entry.Updated = old.Revision, old.Updated
		} else {
			next.Revision = p.Revision + 1
			entry.Revision, entry.Updated = next.Revision, change.Time
		}
		next.entries[entry.Name()] = entry
	}
	return next, nil
}

// checkPriorities refuses a submitted transaction that shares its priority and
// a switch with another.
func (p *Policy) checkPriorities(submitted []*Entry) error {
	var errs []error
	for i, entry := range submitted {
		clashes := func(other *Entry) bool {
			// Of two submitted ones, the later takes the blame.
			return other.Document.Priority == entry.Document.Priority && !slices.Contains(submitted[i:], other)
		}
		for _, chain := range p.chains {
			if at := slices.IndexFunc(chain.Entries, clashes); at >= 0 && chain.Runs(entry.Name()) {
				errs = append(errs, duplicatePriority(entry.Document, chain.Entries[at].Document, chain.Scopes[0]))
				break
			}
		}
	}
	return errors.Join(errs...)
}

func duplicatePriority(doc, other *document.Document, scope Scope) error {
	where := ""
	if scope != (Scope{}) {
		where = " on switch " + scope.String()
	}
	return blame(doc, "priority", "duplicate priority %d: transaction %s (%s:%d) has it too%s; give %s another",
		doc.Priority, other.Name, other.File, other.Line, where, doc.Name)
}

// judge gives rules to the chains of next. What counts as a new error depends on
// what a switch ran before, so a chain is judged once from each of its origins.
func (p *Policy) judge(next *Policy) *Proposal {
	proposal := &Proposal{Before: p, After: next, Accepted: true}
	for _, chain := range next.chains {
		moves := p.movesTo(chain)
		for _, move := range moves {
			move.Rules = move.From.Rules
			if change := chain.changeFrom(move.From); len(change.Put)+len(change.Delete) > 0 {
				var verdict conflict.Report
				move.Rules, verdict = move.From.Rules.Admit(change)
				move.Findings = verdict.Findings
				proposal.Accepted = proposal.Accepted && verdict.Accepted
			}
		}
		chain.Rules = moves[0].Rules
		proposal.Moves = append(proposal.Moves, moves...)
	}
	return proposal
}

// movesTo groups the scopes of a new chain by what they ran before. The chain
// inherits the layout of the first move, so scopes that already had a chain of
// their own come first.
func (p *Policy) movesTo(chain *Chain) []*Move {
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
			if p.After.byScope[scope] != nil {
				continue
			}
			to := p.After.nearest(scope)
			if at := slices.IndexFunc(moves, func(m *Move) bool { return m.From == from && m.To == to }); at >= 0 {
				moves[at].Scopes = append(moves[at].Scopes, scope)
				continue
			}
			rules, _ := from.Rules.Admit(to.changeFrom(from))
			moves = append(moves, &Move{From: from, To: to, Scopes: []Scope{scope}, Rules: rules, Departs: true})
		}
	}
	return moves
}

// Fits tells, at less cost than [Proposal.Compile], whether that would fail.
func (p *Proposal) Fits() error {
	for _, chain := range p.After.chains {
		if err := compile.Fits(chain.Rules); err != nil {
			return placeLimit(err)
		}
	}
	return nil
}

// Compile gives each chain of After its program. Before must have its own.
func (p *Proposal) Compile() error {
	for _, move := range p.Moves {
		switch {
		case move.To.Program != nil:
		case move.Rules == move.From.Rules:
			move.To.Program = move.From.Program
		default:
			var err error
			if move.To.Program, move.diff, err = move.From.Program.Next(move.Rules); err != nil {
				return placeLimit(err)
			}
		}
	}
	return nil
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
	return compare(from, to)
}
