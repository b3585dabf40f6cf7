package compile

import (
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/support/memory"
)

const (
	// MaxRuleFlows bounds the flows of one rule.
	MaxRuleFlows = 1_000_000
	// MaxChangeFlows bounds the flows of all the large rules of one change. A
	// member of a set counts once for each rule that names the set.
	MaxChangeFlows = 10_000_000
)

// maxConjunctions is how many of a rule's products have an id; any more are multiplied out.
const maxConjunctions = 1 << (32 - serialBits)

// A flowCount counts the flows that rules would take, to refuse them before they are made.
type flowCount struct{ flows, bytes int }

func (t *flowCount) add(chain *conflict.Chain, s conflict.Settled) error {
	ports := 1
	if c := s.Does.Choice; c != nil {
		ports += int(c.Last - c.First)
	}
	if len(s.Match) == 1 && !hasLargeSet(s.Match) && ports == 1 {
		return nil
	}
	flows, conjunctions := 0, 0
	count := counting()
	if ports > 1 {
		s.Entry = onePort(s.Entry, s.Does.Choice.First)
	}
	count.products(s, func(p *product) bool {
		n, conjoined := p.size()
		if conjoined {
			if conjunctions++; conjunctions > maxConjunctions {
				n = p.multiplied()
			}
		}
		if flows += n * ports; conjoined {
			t.bytes += n * ports * memory.Clause
		} else {
			t.bytes += n * ports * memory.Flow
		}
		return flows <= MaxRuleFlows
	})
	switch t.flows += flows; {
	case flows > MaxRuleFlows:
		return limitError(chain, s.Entry, "the rule needs more than %d flows; split it, or use fewer ranges and negations", MaxRuleFlows)
	case t.flows > MaxChangeFlows:
		return limitError(chain, s.Entry, "with this rule the change needs more than %d flows; let one rule name a large set with all of its ports", MaxChangeFlows)
	}
	return nil
}
