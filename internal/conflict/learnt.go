package conflict

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// BrokenBy returns an expectation that holds, and would not if a learnt rule dropped some packets of a rule that passes them.
func (c *Chain) BrokenBy(refined *Entry, match fs.Match, drop *lang.Actions) (Ref, bool) {
	needsPackets := func(x expectation) bool { return x.Port != "" || x.Reach != nil && !x.Reach.Never }
	if !slices.ContainsFunc(c.txns, func(txn *transaction) bool { return slices.ContainsFunc(txn.expectations, needsPackets) }) {
		return Ref{}, false
	}
	ref := c.Ref(refined)
	learnt := &Rule{
		ID: ref.Rule.ID + " learnt", Egress: ref.Rule.Egress, Stage: ref.Rule.Stage, Priority: ref.Rule.Priority,
		Match: match, Actions: drop, Quiet: true, Fallback: true, Override: true,
	}
	next, _ := c.Admit(Change{Brief: true, Edits: []Edit{{Txn: ref.Txn.Name, Insert: []Insertion{{Rule: learnt, Before: ref.Rule.ID}}}}})
	standing := c.Unmet()
	for _, f := range next.Unmet() {
		if !slices.ContainsFunc(standing, func(was Finding) bool { return was.Rule.String() == f.Rule.String() }) {
			return f.Rule, true
		}
	}
	return Ref{}, false
}
