package network

import (
	"slices"

	"github.com/flowpact/flowpact/internal/topology"
	"github.com/flowpact/flowpact/module"
)

// LookupStages is how many stages [Layer.Lookup] takes.
const LookupStages = 2

// maxCopies is the most ports of one host that a broadcast goes to.
const maxCopies = 1000

// A ruleList gathers plumbing for one stage.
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

// Lookup sets the output port by network and destination MAC, and makes a copy of
// a broadcast for each. It takes [LookupStages] stages, from the one given.
//
// A frame goes back out of the port that it came in by, or from one tunnel into
// another, only with [module.Loopback], which a router sets on what it routes.
func (y *Layer) Lookup(stage int) []module.Rule {
	ports, tunnels := ruleList{stage: stage}, ruleList{stage: stage + 1}
	tunnel := y.here.Tunnel.Port
	for _, s := range y.segments {
		to := func(macs ...module.MAC) module.Match { return module.And(s.on(), module.EthDst.Is(macs...)) }
		ports.add(s.ID+":loop", module.And(to(s.own...), module.Loopback.Is(1)),
			module.TunnelID.Set(s.Key), module.OutPort.Set(module.Loop), module.Next)
		ports.add(s.ID+":unanswered", to(s.own...), module.Drop)
		for _, p := range s.ports {
			ports.add(p.ID+":lookup", to(p.MAC), module.OutPort.Set(p.Interface), module.Next)
		}
		peers := s.peerAddresses()
		for _, peer := range peers {
			ports.add(s.ID+":via:"+peer.String(), to(s.peers[peer]...),
				module.TunnelID.Set(s.Key), module.TunnelDst.Set(peer), module.OutPort.Set(tunnel), module.Next)
		}

		everyone := s.attached()
		everyone = everyone[max(len(everyone)-maxCopies, 0):]
		if len(peers) > 0 {
			everyone = append(everyone, tunnel)
			y.tunnelRules(&tunnels, s)
		}
		if len(everyone) > 0 {
			ports.add(s.ID+":broadcast", module.And(s.on(), module.Multicast), module.OutPort.Each(everyone...))
		}
		if s.uplink != "" {
			ports.add(s.ID+":uplink", s.on(), module.OutPort.Set(s.uplink), module.Next)
		} else {
			ports.add(s.ID+":unknown", s.on(), module.Drop)
		}
	}
	return slices.Concat(ports.rules, tunnels.rules)
}

func (y *Layer) tunnelRules(l *ruleList, s *segment) {
	tunnel := y.here.Tunnel.Port
	if s.uplink != "" {
		// Every host with the uplink would relay the same frame, and they would make a loop.
		l.add(s.ID+":no-relay", module.And(s.on(), module.Loopback.Is(0), module.Or(
			module.And(module.InPort.Is(tunnel), module.OutPort.Is(s.uplink)),
			module.And(module.InPort.Is(s.uplink), module.OutPort.Is(tunnel)),
		)), module.Drop)
	}
	l.add(s.ID+":tunnels", module.And(s.on(), module.Multicast, module.OutPort.Is(tunnel)),
		module.TunnelID.Set(s.Key), module.TunnelDst.Each(s.peerAddresses()...))
}

// Deliver is one stage that sends frames out of the port that Lookup chose.
func (y *Layer) Deliver(stage int) []module.Rule {
	l := ruleList{stage: stage}
	for _, s := range y.segments {
		l.add(s.ID+":deliver", s.on(), module.Output)
	}
	return l.rules
}
