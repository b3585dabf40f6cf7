package conflict

import (
	"github.com/flowpact/flowpact/internal/conflict/pact"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

func (c *Chain) network() *pact.Network { return pact.NewNetwork((&Node{Chain: c}).traced()) }

// missing asks for the first packet of a connection that breaks x's reach.
func (w *walker) missing(x *Expectation) question {
	return func(c *Chain, s scope, avoid fs.Match) (walk.Path, bool) {
		if miss, _ := c.Until(w.Halt).network().Breaking(&w.Walker, x.Reach, x.Match, within(fs.Everything(), s), avoid); miss != nil {
			return miss.Path, true
		}
		return walk.Path{}, false
	}
}

// proveReach starts afresh after each change, since one that leaves the requests alone may still take their replies.
func (a *admission) proveReach(x *Expectation) (p proof) {
	p.undecided = !a.decide(func() {
		var miss *pact.Miss
		if miss, p.unfollowed = a.next.Until(a.Halt).network().Breaking(&a.Walker, x.Reach, x.Match, fs.Everything(), nil); miss != nil {
			p.packet = a.Packet.Pack()
		}
	})
	return p
}

// appendMiss completes the finding for a reach, if it has one. A reach that cannot be proved is an error too.
func (c *Chain) appendMiss(findings []Finding, f Finding, x *Expectation, p proof) []Finding {
	switch {
	case p.packet != "":
		packet, network, w := p.packet.Packet(), c.network(), c.walker(ruleWork)
		broken := wording.Broken{How: wording.Undelivered}
		if miss, _ := network.Breaking(&w.Walker, x.Reach, x.Match, fs.Match{packet.Box()}, nil); miss != nil {
			broken, f.By = network.Explain(miss, packet)
		}
		f.Witness = lang.FormatPacket(&packet, 0)
		f.Message, f.Advice = broken.Reach(f.Rule, x.outcome(), f.By)
	case p.unfollowed || p.undecided:
		f.Kind = Undecided
		f.Message, f.Advice = wording.ReachUnproved(f.Rule, p.undecided)
	default:
		return findings
	}
	return append(findings, f)
}
