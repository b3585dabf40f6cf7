package policy

import (
	"fmt"
	"iter"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict"
)

// Restore rebuilds a stored policy, whatever findings stand in it. Given the
// layout that each chain had, its programs have the very flows that they had.
func Restore(revision uint64, entries []*Entry, switches []Switch, layout func(chain string) iter.Seq2[string, []byte]) (*Policy, error) {
	p := Empty()
	p.Revision = revision
	for _, entry := range entries {
		p.entries[entry.Name()] = entry
	}
	for _, sw := range switches {
		p.switches[sw.ID] = sw
	}
	p.arrange()

	// Every chain has the transactions of the first, which are judged only once.
	base := &Chain{Rules: conflict.New()}
	for _, chain := range p.chains {
		chain.Rules, _ = base.Rules.Admit(chain.changeFrom(base))
		var err error
		if chain.Program, err = compile.Restore(chain.Rules, layout(chain.Name())); err != nil {
			return nil, fmt.Errorf("compile the stored transactions: %w", placeLimit(err))
		}
		base = p.chains[0]
	}
	return p, nil
}
