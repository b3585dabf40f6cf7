package firewall

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
)

// acrossTunnel returns t as a host with a tunnel runs it, so that a packet is judged once on its way between hosts.
func acrossTunnel(t *module.Transaction, spec Spec, here module.Host, fabric module.Fabric) *module.Transaction {
	peers := fromPeers(spec, here, fabric)
	if peers == module.Never {
		return t
	}
	variant := *t
	variant.Rules = nil
	pass := func(id string, pipeline module.Pipeline, stage int, match module.Match) {
		if match != module.Never {
			variant.Rules = append(variant.Rules, module.Rule{
				ID: id, Pipeline: pipeline, Stage: stage, Origin: "default", Quiet: true, Fallback: true, Match: match, Actions: module.Next,
			})
		}
	}
	judged := peers
	if spec.isStateful() {
		// Only the client's switch knows that a connection has been cut.
		judged = module.And(peers, module.Or(module.Not(module.IP), module.Not(module.CTReply), module.CTAdmitted))
	}
	for stage, id := range [...]string{stageValidity: "default:peers-valid", stageList: "default:peers"} {
		if slices.ContainsFunc(t.Rules, func(r module.Rule) bool { return r.Stage == stage && r.Pipeline != module.Egress }) {
			pass(id, module.Ingress, stage, []module.Match{peers, judged}[stage])
		}
	}
	pass("default:to-peers", module.Egress, stageList, toTunnel(spec, here))
	if at := slices.IndexFunc(spec.Rules, func(r Rule) bool { return r.InPort != nil }); at >= 0 && namesOutPort(spec) {
		variant.Rules = append(variant.Rules, withoutInPort(spec, peers)...)
		pass("default:peers-egress", module.Egress, stageList, peers)
		variant.Status = []string{fmt.Sprintf(`a packet from another switch has lost its "in_port" by the time that "out_port" is judged, and is dropped `+
			`if both matter; name its sender by "from" (%s)`, module.Path("rules").Index(at))}
	}
	variant.Rules = append(variant.Rules, t.Rules...)
	return &variant
}

// fromPeers matches what comes by a tunnel from another switch that runs this firewall. It was judged there, as it
// was sent, and may have been translated since. A list that names the tunnel's port is meant to judge it again.
func fromPeers(spec Spec, here module.Host, fabric module.Fabric) module.Match {
	tunnel := here.Tunnel.Port
	if tunnel == "" || slices.ContainsFunc(spec.Rules, func(r Rule) bool { return slices.Contains(r.InPort, tunnel) }) {
		return module.Never
	}
	var peers []netip.Addr
	for _, host := range fabric.Hosts {
		if host.Tunnel.Address.IsValid() {
			peers = append(peers, host.Tunnel.Address) // With this host's own among them, all hosts get the same rules.
		}
	}
	return module.And(module.InPort.Is(tunnel), module.TunnelSrc.Is(peers...))
}

// toTunnel matches what leaves by a host's tunnel for a port of another, where a list with out_port judges it.
func toTunnel(spec Spec, here module.Host) module.Match {
	names := func(r Rule) bool { return slices.Contains(r.OutPort, here.Tunnel.Port) }
	if !namesOutPort(spec) || slices.ContainsFunc(spec.Rules, names) {
		return module.Never
	}
	return module.OutPort.Is(here.Tunnel.Port)
}

func namesOutPort(spec Spec) bool {
	return slices.ContainsFunc(spec.Rules, func(r Rule) bool { return r.OutPort != nil })
}

// withoutInPort returns the second half of the list for packets whose input port is on another host. They have passed the first
// half there. So each is dropped only if, for some input port, a rule with out_port would overturn that verdict.
func withoutInPort(spec Spec, peers module.Match) (rules []module.Rule) {
	anyPort := spec
	anyPort.Rules = slices.Clone(spec.Rules)
	listed := map[module.Path]Rule{}
	for i, r := range spec.Rules {
		anyPort.Rules[i].InPort, listed[module.Path("rules").Index(i)] = nil, r
	}
	t, _ := Build(anyPort) // The list itself has been built without a mistake.
	// misjudged matches what the first half has allowed by a rule for other output ports.
	misjudged := module.Never
	for _, rule := range t.Rules {
		r := listed[rule.Origin]
		allows := rule.Actions == module.Next || r.Action == Allow
		switch {
		case rule.Stage != stageList:
			continue
		case r.OutPort != nil:
			if allows {
				misjudged = module.Or(misjudged, module.And(rule.Match, module.Not(module.OutPort.Is(r.OutPort...))))
			}
			rule.Match = module.And(rule.Match, module.OutPort.Is(r.OutPort...))
		case !allows:
			rule.Match = module.And(rule.Match, misjudged)
		}
		if rule.Match == module.Never || allows && r.InPort != nil {
			continue
		}
		rule.ID, rule.Match, rule.Actions = rule.ID+":from-peers", module.And(peers, rule.Match), module.Drop
		if rule.Pipeline, rule.Quiet, rule.Fallback = module.Egress, true, true; allows {
			rule.Actions = module.Next
		}
		rules = append(rules, rule)
	}
	return rules
}
