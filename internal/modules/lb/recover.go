package lb

import (
	"slices"
	"strings"

	"github.com/flowpact/flowpact/module"
)

// memo lists the dead backends. It is kept with the learnt rule, where Recover finds it.
func (p *pool) memo() string {
	var dead []string
	for _, c := range p.checks {
		if c.dead {
			dead = append(dead, c.target.backend.String())
		}
	}
	return strings.Join(dead, " ")
}

// Recover implements [module.Recoverer]. The verdicts from before a restart stand,
// and it takes the usual number of probes to change one.
func (p *prober) Recover(rules []module.Learnt) {
	dead := map[string][]string{}
	for _, rule := range rules {
		if pool := p.pools[rule.Key]; pool != nil {
			pool.narrowed, dead[rule.Key] = rule.Actions, strings.Fields(rule.Memo)
		} else {
			p.sw.Forget(rule.Key)
		}
	}
	for id, pool := range p.pools {
		for _, c := range pool.checks {
			c.judged, c.dead = true, slices.Contains(dead[id], c.target.backend.String())
		}
		p.narrow(pool)
	}
}
