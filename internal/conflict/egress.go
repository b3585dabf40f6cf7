package conflict

import (
	"iter"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/cow"
)

// The egress half is a [Chain] inside the first, so its rules get the same verdicts against each
// other as any. This file splits changes between the halves, and follows packets through both.

func (c *Chain) isEgress() bool { return c.egress == nil }

func (c *Chain) halves() []*Chain { return []*Chain{c, c.egress} }

// entering returns the packets that enter this half, as far as some fields show.
func (c *Chain) entering(tested fs.Fields) fs.Box {
	if c.isEgress() {
		tested &^= walk.SetByIngress
	}
	return walk.Entering(tested)
}

// tested returns the fields that either half depends on.
func (c *Chain) tested() fs.Fields {
	return ruleset.TestedBy(c.pipeline.Tables) | ruleset.TestedBy(c.egress.pipeline.Tables)
}

// switches reports whether any rule leaves its packets to the bridge's switching.
func (c *Chain) switches() bool {
	for _, t := range c.tables {
		for count := range cow.All(t.Actions) {
			if does := count.Example.Actions; does.End == lang.Normal || does.Script.Has(lang.OpNormal) {
				return true
			}
		}
	}
	return false
}

// settleEgress makes the part of a change that is for the second half, and returns the rest.
func (a *admission) settleEgress(change Change) Change {
	if a.old.isEgress() {
		return change
	}
	first, second := a.old.split(change)
	if len(second.Put)+len(second.Delete)+len(second.Edits) > 0 {
		a.egress, a.egressChange = a.old.egress.Until(a.Halt).settle(second), second
		a.next.egress, a.next.egressChanged, a.adds = a.egress.next, true, a.egress.adds
	}
	return first
}

func isEgress(r *Rule) bool { return r.Egress }

// split divides a change between the halves.
func (c *Chain) split(change Change) (first, second Change) {
	first = Change{Delete: change.Delete}
	second = Change{Brief: change.Brief, Bounds: Bounds{Outside: change.Bounds.Outside, Delegated: change.Bounds.Delegated}}
	gone := slices.Clone(change.Delete)
	for _, txn := range change.Put {
		if !slices.ContainsFunc(txn.Rules, isEgress) {
			first.Put, gone = append(first.Put, txn), append(gone, txn.Name)
			continue
		}
		in, out := &Transaction{Header: txn.Header, Expect: txn.Expect}, &Transaction{Header: txn.Header}
		for _, r := range txn.Rules {
			if r.Egress {
				out.Rules = append(out.Rules, r)
			} else {
				in.Rules = append(in.Rules, r)
			}
		}
		first.Put, second.Put = append(first.Put, in), append(second.Put, out)
	}
	second.Delete = slices.DeleteFunc(gone, func(name string) bool { return c.egress.transaction(name) == nil })
	for _, e := range change.Edits {
		in, out := splitEdit(e)
		first.Edits = append(first.Edits, in)
		live, inEgress := c.transaction(e.Txn), c.egress.transaction(e.Txn) != nil
		if !inEgress && out.Insert != nil && live != nil {
			second.Put, inEgress = append(second.Put, &Transaction{Header: *live.Header}), true
		}
		if inEgress {
			second.Edits = append(second.Edits, out)
		}
	}
	return first, second
}

// splitEdit divides an edit between the halves. A rule replaces the one with its id in either.
func splitEdit(e Edit) (in, out Edit) {
	in, out = Edit{Txn: e.Txn, Remove: slices.Clip(e.Remove)}, Edit{Txn: e.Txn, Remove: slices.Clip(e.Remove)}
	for _, insertion := range e.Insert {
		own, other := &in, &out
		if insertion.Rule.Egress {
			own, other = other, own
		}
		own.Insert, other.Remove = append(own.Insert, insertion), append(other.Remove, insertion.Rule.ID)
	}
	return in, out
}

// changedDelivery is [admission.changedRegion] for a question about both halves.
func (a *admission) changedDelivery() (scope, bool) {
	if a.rewired || a.egress != nil && (len(a.egress.next.region) > 0 || a.egress.reordered) {
		return nil, true
	}
	return a.changedRegion()
}

func (a *admission) worsensDelivery(now, before question) bool {
	s, changed := a.changedDelivery()
	return changed && a.worsens(s, now, before)
}

// egressEntries yields the edits with which a forwarded packet enters the second half: one
// list for an output, and one for each port that a copy of a flood may go to.
func (c *Chain) egressEntries(e walk.Exit) iter.Seq[fs.Edits] {
	return func(yield func(fs.Edits) bool) {
		switch does := e.Rule.Actions; {
		case does.End == lang.Output && walk.Outport(e.AllEdits) != ruleset.Loop:
			yield(lang.EnterEgress(false, lang.SendsBack(does.Edits)))
		case does.End.Spreads():
			entry := slices.Clip(lang.EnterEgress(does.End == lang.Normal, false))
			for _, port := range append([]fs.Value{walk.UnnamedPort}, c.egress.outports()...) {
				if !yield(append(entry, fs.SetTo(fs.OutPort, port))) {
					return
				}
			}
		}
	}
}

// outports returns the ports that the rules of this half test outport for, in order.
func (c *Chain) outports() (ports []fs.Value) {
	for _, t := range c.tables {
		if !t.Tested.Has(fs.OutPort) {
			continue
		}
		for rec := range t.all() {
			for _, b := range rec.Match {
				named, _ := lang.ListedPorts(b.Get(fs.OutPort))
				ports = append(ports, named...)
			}
		}
	}
	slices.SortFunc(ports, fs.Value.Compare)
	return slices.DeleteFunc(slices.Compact(ports), fs.Value.IsZero)
}

// intoEgress follows the packets that the first half forwards. then gets the edits with which they enter the second.
func (w *walker) intoEgress(c *Chain, p walk.Path, e walk.Exit, then func(p walk.Path, entry fs.Edits) bool) bool {
	for entry := range c.egressEntries(e) {
		copies := p
		if port := walk.Outport(entry); !port.IsZero() {
			copies = p.Demanding(walk.Demand{Avoid: fs.Match{{{Field: fs.InPort, Set: fs.Only(port)}}}.Intersect(e.AllEdits.Then(entry).Preimage(walk.NoLoopback))})
		}
		if !w.Spend(1) || then(copies, entry) {
			return true
		}
	}
	return false
}
