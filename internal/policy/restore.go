package policy

import (
	"fmt"
	"iter"
	"slices"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// Layouts gives the stored layout of each chain, by its name.
type Layouts func(chain string) iter.Seq2[string, []byte]

// NoLayouts has every chain laid out anew.
func NoLayouts(string) iter.Seq2[string, []byte] { return func(func(string, []byte) bool) {} }

// Restore rebuilds a stored policy, whatever findings stand in it. Given the
// layout that each chain had, its programs have the very flows that they had.
func Restore(revision uint64, entries []*Entry, switches []Switch, zones ZoneRange, layouts Layouts) (*Policy, error) {
	overLimit := map[uint64]error{}
	for {
		p := Empty()
		p.Revision, p.zones = revision, zones
		for _, entry := range entries {
			p.entries[entry.Name()] = entry
		}
		for _, sw := range switches {
			p.switches[sw.ID] = sw
		}
		if err := p.confineZones(); err != nil {
			return nil, err
		}
		_, _ = p.makeChains(halt.Signal{}, Empty(), overLimit) // Bits that must be shared show as findings.
		id, err := p.restoreChains(layouts)
		if err == nil {
			p.judgeNetwork(halt.Signal{}, Empty())
			return p, nil
		}
		if _, known := p.switches[id]; !known || overLimit[id] != nil {
			return nil, fmt.Errorf("compile the stored transactions: %w", err)
		}
		overLimit[id] = err
	}
}

// restoreChains fails as [Proposal.compile] does.
func (p *Policy) restoreChains(layouts Layouts) (uint64, error) {
	// Every chain has the transactions of the first, which are judged only once.
	base := &Chain{Rules: conflict.New()}
	for i, chain := range p.chains {
		if twin := slices.IndexFunc(p.chains[:i], chain.sameRules); twin >= 0 {
			chain.Rules = p.chains[twin].Rules
		} else {
			chain.Rules, _ = base.Rules.Admit(chain.changeFrom(base))
		}
		var err error
		if chain.Program, err = compile.Restore(chain.Rules, layouts(chain.Name())); err != nil {
			return chain.of, placeLimit(err)
		}
		base = p.chains[0]
	}
	return p.allocateZones()
}
