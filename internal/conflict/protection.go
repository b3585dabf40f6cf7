package conflict

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// This file has what the engine asks of drops alone.

// protects reports whether the rule is a drop that means to stop its packets, and not only what others leave.
func (q *inquiry) protects() bool { return q.rule.Actions.End == lang.Drop && !q.rule.Fallback }

func (q *inquiry) mayBeCopied() bool {
	return q.protects() && (!q.rule.Quiet || q.table.Header.Guards())
}

// sendsCopy reports whether a rule that goes on also sends its packets out, unasked.
func sendsCopy(e *Entry) bool {
	return e.Actions.Forks && !e.Ends() && !e.Overrides() && e.Actions.Script.Has(lang.OpOutput, lang.OpFlood, lang.OpNormal)
}

// escapes returns the fact, if any, that an overriding rule of a transaction may show by forwarding the rule's packets. A module keeps its own guards.
func (q *inquiry) escapes(by *Header) fact {
	switch own := q.table.Header; {
	case !q.protects() || own.Guards() && own.Module == by.Module:
		return 0
	case own.Guards():
		return unguarded
	case q.rule.Quiet:
		return 0
	}
	return escaped
}

// escape is [inquiry.escapes] for one rule. To answer a packet delivers it to nobody, and an override that someone wrote is meant.
func (q *inquiry) escape(e *Entry) fact {
	does := e.Actions
	if !e.Overrides() || !does.Forwards() || does.End == lang.Controller || lang.SendsBack(does.Edits) {
		return 0
	}
	facts := q.escapes(q.chain.byPlace[*e.Place].Header)
	if !e.Quiet {
		facts &^= escaped
	}
	return facts
}

// doesItsJob reports whether the rule is a drop that takes only a part of what each of some rules makes.
func (q *inquiry) doesItsJob(editors []*Entry) bool {
	return q.rule.Actions.End == lang.Drop && !slices.ContainsFunc(editors, func(e *Entry) bool {
		return e.Actions.Written&q.rule.Match.Fields() != 0 && !slices.ContainsFunc(e.Actions.Outcomes, func(made fs.Edits) bool {
			return !q.Covers(made.Preimage(q.rule.Match), e.Match.Intersect(e.Actions.Survives))
		})
	})
}
