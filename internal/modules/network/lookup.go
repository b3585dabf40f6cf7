package network

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
)

// LookupStages is how many stages [Layer.Lookup] takes.
const LookupStages = 2

// maxCopies is the most ports of one host that a frame is copied to.
const maxCopies = 1000

// unknown marks a frame whose destination is no MAC of the network.
const unknown module.Field[uint32] = "reg3[0]"

// Lookup sets the output port by network and destination MAC, and makes a copy of
// a broadcast for each. It takes [LookupStages] stages, from the one given.
//
// A frame goes back out of the port that it came in by, or from one tunnel into
// another, only with [module.Loopback], which a router sets on what it routes.
func (y *Layer) Lookup(stage int) []module.Rule {
	l := lookup{ports: ruleList{stage: stage}, tunnels: ruleList{stage: stage + 1}, tunnel: y.here.Tunnel.Port}
	for _, l.segment = range y.segments {
		l.noRelay()
		l.known()
		everyone := place{l.attached(), l.everyone.peers}
		l.copyTo(l.ID+":broadcast", module.And(l.on(), module.Multicast), everyone, "")
		l.unknown()
	}
	return slices.Concat(l.ports.rules, l.tunnels.rules)
}

// A lookup chooses ports in its first stage, and in its second the hosts of a frame with several copies.
type lookup struct {
	*segment
	ports, tunnels ruleList
	tunnel         module.PortName
}

func (l *lookup) to(macs ...module.MAC) module.Match {
	return module.And(l.on(), module.EthDst.Is(macs...))
}

func (l *lookup) known() {
	l.ports.add(l.ID+":loop", module.And(l.to(l.own...), module.Loopback.Is(1)),
		module.TunnelID.Set(l.Key), module.OutPort.Set(module.Loop), module.Next)
	l.ports.add(l.ID+":unanswered", l.to(l.own...), module.Drop)

	behind := map[netip.Addr][]module.MAC{}
	for _, mac := range l.macs {
		if at := l.places[mac]; len(at.ports) == 0 && len(at.peers) == 1 {
			behind[at.peers[0]] = append(behind[at.peers[0]], mac)
		} else {
			l.copyTo(l.ID+":to:"+mac.String(), l.to(mac), *at, "")
		}
	}
	for _, peer := range l.everyone.peers {
		l.ports.add(l.ID+":via:"+peer.String(), l.to(behind[peer]...),
			module.TunnelID.Set(l.Key), module.TunnelDst.Set(peer), module.OutPort.Set(l.tunnel), module.Next)
	}
}

// unknown serves the machines behind an uplink, and behind ports that may use any MAC.
func (l *lookup) unknown() {
	if !l.open.empty() {
		l.ports.add(l.ID+":absent", l.to(l.absent...), module.Drop)
	}
	switch {
	case l.uplink != "":
		l.copyTo(l.ID+":unknown", module.And(l.on(), module.InPort.Is(l.uplink), module.Loopback.Is(0)), place{ports: l.open.ports}, "")
		l.ports.add(l.ID+":uplink", l.on(), module.OutPort.Set(l.uplink), module.Next)
	case l.open.empty():
		l.ports.add(l.ID+":unknown", l.on(), module.Drop)
	default:
		l.copyTo(l.ID+":unknown", l.on(), l.open, unknown)
	}
}

// copyTo sends the frames of a match to all of a place. A mark, if any, tells them
// from those that earlier rules have taken.
func (l *lookup) copyTo(id string, match module.Match, to place, mark module.Field[uint32]) {
	ports := to.ports[max(len(to.ports)-maxCopies, 0):]
	var marking module.Actions
	if len(to.peers) > 0 {
		ports = append(slices.Clip(ports), l.tunnel)
		tunnelled := module.And(match, module.OutPort.Is(l.tunnel))
		if mark != "" {
			marking, tunnelled = mark.Set(1), module.And(tunnelled, mark.Is(1))
		}
		l.tunnels.add(id+":tunnels", tunnelled, module.TunnelID.Set(l.Key), each(module.TunnelDst, to.peers))
	}
	if len(ports) > 0 {
		l.ports.add(id, match, marking, each(module.OutPort, ports))
	}
}

func each[V module.Value](f module.Field[V], values []V) module.Actions {
	if len(values) == 1 {
		return module.Do(f.Set(values[0]), module.Next)
	}
	return f.Each(values...)
}

// noRelay keeps the uplink and the tunnels apart: every host with the uplink would
// relay the same frame, and together they would make a loop.
func (l *lookup) noRelay() {
	if l.uplink != "" && len(l.everyone.peers) > 0 {
		l.tunnels.add(l.ID+":no-relay", module.And(l.on(), module.Loopback.Is(0), module.Or(
			module.And(module.InPort.Is(l.tunnel), module.OutPort.Is(l.uplink)),
			module.And(module.InPort.Is(l.uplink), module.OutPort.Is(l.tunnel)),
		)), module.Drop)
	}
}
