package compile

import (
	"github.com/flowpact/flowpact/internal/conflict"
)

// A FlowCounts counts the flows of a program, and the flows that sharing and merging have saved.
type FlowCounts struct {
	Flows int
	// Shared and Merged are the flows that the matches of such rules would take, each on its own.
	// A module's plumbing does not count.
	Shared, Merged int
}

// CountFlows takes a pass over all rules.
func (p *Program) CountFlows() (c FlowCounts) {
	for range p.Flows() {
		c.Flows++
	}
	for entry, why := range p.chain.LeftOut() {
		switch {
		case p.chain.Ref(entry).Rule.Quiet:
		case why == conflict.Shared:
			c.Shared += flowsAlone(entry)
		case why == conflict.Merged:
			c.Merged += flowsAlone(entry)
		}
	}
	return c
}

func flowsAlone(e *conflict.Entry) (flows int) {
	count := counting()
	count.products(conflict.Settled{Entry: e, Does: e.Actions}, func(p *product) bool {
		n, _ := p.size()
		flows += n
		return flows < MaxRuleFlows
	})
	return min(flows, MaxRuleFlows)
}
