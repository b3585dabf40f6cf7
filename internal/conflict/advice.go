package conflict

import (
	"cmp"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/wording"
)

// Advice is tried by judging the chain again, so it is bounded by how many rules that makes in all.
// An error is worth more than a warning, which every later change reports again.
const (
	maxTrials                  = 12
	errorTrials, warningTrials = 12_000, 2_000
)

// Advise gives some findings of the chain their advice. An edit is offered only once it has been seen to remove the finding and to bring in no error.
func (c *Chain) Advise(findings []Finding) []Finding {
	outcomes := map[wording.Edit]*trial{}
	for i := range findings {
		f, allowed := &findings[i], errorTrials
		if f.Severity != Error {
			allowed = warningTrials
		}
		f.advise(func(edit wording.Edit) bool {
			if outcomes[edit] == nil && len(outcomes) < min(maxTrials, allowed/max(c.size(), 1)) {
				outcomes[edit] = c.try(edit)
			}
			return outcomes[edit] != nil && outcomes[edit].mends(f)
		})
	}
	return findings
}

func (f *Finding) advise(holds func(wording.Edit) bool) {
	for _, advice := range f.offered {
		if advice.Edit == (wording.Edit{}) || holds(advice.Edit) {
			f.Advice = append(f.Advice, advice.Text)
		}
	}
	f.offered = nil
}

// A trial is what comes of an edit.
type trial struct {
	accepted bool
	findings []Finding
}

func (t *trial) mends(f *Finding) bool {
	return t.accepted && !slices.ContainsFunc(t.findings, func(g Finding) bool {
		return g.Severity.rank() <= f.Severity.rank() && g.Kind == f.Kind && g.Rule.Txn.Name == f.Rule.Txn.Name && g.Rule.Rule.ID == f.Rule.Rule.ID
	})
}

func (c *Chain) try(edit wording.Edit) *trial {
	live := c.transaction(edit.Txn)
	txn := &Transaction{Header: *live.Header}
	txn.Priority = cmp.Or(edit.Priority, txn.Priority)
	if edit.After != "" {
		txn.After = append(slices.Clip(txn.After), edit.After)
	}
	if edit.Keep {
		txn.Shadowed = ruleset.Keep
	}
	for rule := range c.Rules(edit.Txn) {
		if rule.ID == edit.Fallback || rule.ID == edit.Override {
			rule = new(*rule)
			rule.Fallback, rule.Override = rule.Fallback || rule.ID == edit.Fallback, rule.Override || rule.ID == edit.Override
		}
		txn.Rules = append(txn.Rules, rule)
	}
	for _, x := range live.expectations {
		txn.Expect = append(txn.Expect, x.Expectation)
	}
	next, verdict := c.Admit(Change{Put: []*Transaction{txn}, Brief: true})
	if !verdict.Accepted {
		return &trial{}
	}
	return &trial{true, next.Until(c.halt).Findings()}
}
