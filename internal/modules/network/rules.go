package network

import (
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// A ruleList gathers the quiet rules of one stage.
type ruleList struct {
	stage int
	rules []module.Rule
}

func (l *ruleList) add(id string, match module.Match, actions ...module.Actions) {
	if match != module.Never {
		l.rules = append(l.rules, module.Rule{
			ID: id, Stage: l.stage, Match: match, Actions: module.Do(actions...), Quiet: true, Override: true, Fallback: true,
		})
	}
}

func (s *segment) on() module.Match { return topology.OnNetwork.Is(s.Key) }

// Classify is one stage that sets [topology.OnNetwork]. Frames of other ports pass untouched.
// Like all rules of a layer, these need [module.Keep].
func (y *Layer) Classify(stage int) []module.Rule {
	l := ruleList{stage: stage}
	l.add("idle-ports", module.InPort.Is(y.idle...), module.Drop)
	for _, s := range y.segments {
		if s.uplink != "" {
			// A tag would take a frame to another network of the same wire.
			l.add(s.ID+":tagged", module.And(module.InPort.Is(s.uplink), module.Tagged), module.Drop)
		}
		l.add(s.ID+":enter", y.entering(s), topology.OnNetwork.Set(s.Key), module.Next)
	}
	if tunnel := y.here.Tunnel.Port; tunnel != "" && y.keys != (Keys{}) {
		l.add("other-networks", module.And(module.InPort.Is(tunnel), module.TunnelID.Between(y.keys.First, y.keys.Last)), module.Drop)
	}
	return l.rules
}

// Deliver is one stage, after those of Lookup, that sends the copies for other hosts.
func (y *Layer) Deliver(stage int) []module.Rule {
	l := ruleList{stage: stage}
	for _, s := range y.segments {
		if len(s.everyone.peers) > 0 {
			l.add(s.ID+":deliver", s.on(), module.Output)
		}
	}
	return l.rules
}
