package policy

import (
	"slices"

	"github.com/flowpact/flowpact/internal/compile"
)

// Join combines compiled proposals, each made on the one before, into one to install.
// It adds up their differences, so that no whole programs need to be compared.
func Join(proposals []*Proposal) *Proposal {
	if len(proposals) == 1 {
		return proposals[0]
	}
	joined := &Proposal{Before: proposals[0].Before, After: proposals[len(proposals)-1].After, Accepted: true}
	for _, chain := range joined.After.chains {
		move := &Move{From: chain, To: chain, Scopes: chain.Scopes, Rules: chain.Rules}
		var diffs []*compile.Diff
		for _, proposal := range slices.Backward(proposals) {
			derives := func(m *Move) bool { return m.diff != nil && m.To.Program == move.From.Program }
			if at := slices.IndexFunc(proposal.Moves, derives); at >= 0 {
				move.From, diffs = proposal.Moves[at].From, append(diffs, proposal.Moves[at].diff)
			}
		}
		if diffs != nil {
			slices.Reverse(diffs)
			move.diff = compile.Sum(diffs...)
			joined.Moves = append(joined.Moves, move)
		}
	}
	return joined
}
