package firewall

import (
	"runtime"
	"sync"

	"github.com/flowpact/flowpact/module"
)

// A spelt is a rule with all that does not depend on the others.
type spelt struct {
	*Rule
	at  module.Path
	err error
	// name is its default id.
	name string
	// link matches its input ports and MACs, and v4 and v6 its addresses of one family.
	match, link, v4, v6 module.Match
}

// spellAll uses all processors, as a change of one rule spells the whole list again.
func spellAll(rules []Rule, sets addressSets) []spelt {
	all := make([]spelt, len(rules))
	share := max(512, len(rules)/runtime.GOMAXPROCS(0)+1)
	var wg sync.WaitGroup
	for first := 0; first < len(rules); first += share {
		wg.Go(func() {
			for i := first; i < min(first+share, len(rules)); i++ {
				all[i] = spell(&rules[i], module.Path("rules").Index(i), sets)
			}
		})
	}
	wg.Wait()
	return all
}

func spell(r *Rule, at module.Path, sets addressSets) spelt {
	s := spelt{Rule: r, at: at, err: r.validate(at, sets), link: module.Always}
	if s.err != nil {
		return s
	}
	if r.ID == "" {
		s.name = r.defaultID()
	}
	if r.InPort != nil {
		s.link = module.InPort.Is(r.InPort...)
	}
	if r.FromMAC != nil {
		s.link = module.And(s.link, module.EthSrc.Is(r.FromMAC...))
	}
	if r.ToMAC != nil {
		s.link = module.And(s.link, module.EthDst.Is(r.ToMAC...))
	}
	s.v4, s.v6 = sets.between(module.IPv4, r), sets.between(module.IPv6, r)
	addresses := module.Or(s.v4, s.v6)
	if anyAddress(r.From) && anyAddress(r.To) && r.NotFrom == nil && r.NotTo == nil {
		if addresses = module.IP; r.Protocol != nil || r.Service != nil {
			addresses = module.Always
		}
	}
	s.match = module.And(s.link, addresses, r.transport())
	return s
}
