package network

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// These are how many stages the two results of [Layer.Lookup] take, from stage 0.
const (
	SortStages   = 3
	LookupStages = 2
)

// Open vSwitch allows 4,096 table lookups between two recirculations, and drops a frame whole that needs more.
// A copy takes four or five, and more in a chain with egress rules. So a broadcast is made in batches of batchSize
// copies, each of which is recirculated. A frame for an unknown MAC goes to at most maxCopies ports.
const batchSize, maxCopies = 256, 800

const (
	// batch numbers the parts of a broadcast, from 1.
	batch module.Field[uint32] = "reg2[0..15]"
	// unused takes the result of a hash, which is made only for its recirculation. It is in a register
	// that no later rule tests, so that the engine need not follow both values.
	unused module.Field[uint32] = "reg4[0]"
)

// Lookup sends a frame to the port or the host that has its destination MAC, and makes the copies of a
// broadcast. It leaves room for a filter between its two parts. The first sets [topology.Receivers], with a
// copy for each class that a frame goes to, so a filter runs once for a class however many ports it has.
// A port of no class is in class 0.
//
// A frame goes back out of the port that it came in by, or from one tunnel into
// another, only with [module.Loopback], which a router sets on what it routes.
func (y *Layer) Lookup(classes map[module.PortName]uint32) (sort, deliver []module.Rule) {
	l := lookup{
		batches: ruleList{stage: 0}, recirculate: ruleList{stage: 1}, sort: ruleList{stage: 2},
		ports: ruleList{stage: 0}, copies: ruleList{stage: 1},
		classes: classes, tunnel: y.here.Tunnel.Port,
	}
	for _, l.segment = range y.segments {
		l.noRelay()
		l.fromRouters()
		l.known()
		l.broadcast()
		l.unknown()
		l.copies.add(l.ID+":copies", l.on(), module.Output)
	}
	return slices.Concat(l.batches.rules, l.recirculate.rules, l.sort.rules), slices.Concat(l.ports.rules, l.copies.rules)
}

// A lookup gathers the rules of one segment after another.
type lookup struct {
	*segment
	batches, recirculate, sort, ports, copies ruleList
	classes                                   map[module.PortName]uint32
	tunnel                                    module.PortName
}

func (l *lookup) to(macs ...module.MAC) module.Match {
	return module.And(l.on(), module.EthDst.Is(macs...))
}

func (l *lookup) known() {
	l.ports.add(l.ID+":loop", module.And(l.to(l.own...), module.Loopback.Is(1)), l.roundTheLoop())
	l.ports.add(l.ID+":unanswered", l.to(l.own...), module.Drop)

	behind, ofClass := map[netip.Addr][]module.MAC{}, map[uint32][]module.MAC{}
	for _, mac := range l.macs {
		switch at, id := l.places[mac], l.ID+":to:"+mac.String(); {
		case len(at.ports)+len(at.peers) > 1:
			l.copyTo(id, l.to(mac), *at)
		case len(at.ports) == 1:
			class := l.classes[at.ports[0]]
			ofClass[class] = append(ofClass[class], mac)
			l.ports.add(id, l.to(mac), module.OutputTo(at.ports[0]))
		default:
			behind[at.peers[0]] = append(behind[at.peers[0]], mac)
		}
	}
	delete(ofClass, 0)
	for _, class := range slices.Sorted(maps.Keys(ofClass)) {
		l.sort.add(classID(l.ID, class), l.to(ofClass[class]...), topology.Receivers.Set(class), module.Next)
	}
	for _, peer := range l.everyone.peers {
		l.ports.add(l.ID+":via:"+peer.String(), l.to(behind[peer]...),
			module.TunnelID.Set(l.Key), module.TunnelDst.Set(peer), module.OutputTo(l.tunnel))
	}
}

// broadcast adds the rules that flood a segment.
func (l *lookup) broadcast() {
	id, match := l.ID+":broadcast", module.And(l.on(), module.Multicast)
	var ports []module.PortName
	if l.uplink != "" {
		ports = append(ports, l.uplink)
	}
	for _, p := range l.segment.ports {
		ports = append(ports, p.Interface)
	}
	if len(ports)+2*len(l.everyone.peers) <= batchSize {
		l.copyTo(id, match, outputs{ports, l.everyone.peers})
		return
	}
	var numbers []uint32
	add := func(to outputs) {
		number := uint32(len(numbers) + 1)
		numbers = append(numbers, number)
		l.copyTo(fmt.Sprint(id, ":", number), module.And(match, batch.Is(number)), to)
	}
	for peers := range slices.Chunk(l.everyone.peers, batchSize) {
		add(outputs{peers: peers})
	}
	for ports := range slices.Chunk(ports, batchSize) {
		add(outputs{ports: ports})
	}
	l.batches.add(id+":batches", match, each(batch, numbers))
	l.recirculate.add(id+":recirculate", match, unused.Spread(0, 1))
}

func classID(id string, class uint32) string { return fmt.Sprintf("%s:class-%08x", id, class) }

// unknown serves the machines behind an uplink, and behind ports that may use any
// MAC. Those have no filter, and so no class.
func (l *lookup) unknown() {
	if !l.open.empty() {
		l.ports.add(l.ID+":absent", l.to(l.absent...), module.Drop)
	}
	switch {
	case l.uplink != "":
		l.fanOut(l.ID+":unknown", module.And(l.on(), module.InPort.Is(l.uplink), module.Loopback.Is(0)), outputs{ports: l.open.ports})
		l.ports.add(l.ID+":uplink", l.on(), module.OutputTo(l.uplink))
	case l.open.empty():
		l.ports.add(l.ID+":unknown", l.on(), module.Drop)
	default:
		l.fanOut(l.ID+":unknown", l.on(), l.open)
	}
}

// copyTo sends the frames of a match to all of some outputs, with one copy for each class.
func (l *lookup) copyTo(id string, match module.Match, to outputs) {
	parts := map[uint32]outputs{}
	if len(to.peers) > 0 {
		parts[0] = outputs{peers: to.peers}
	}
	for _, port := range to.ports {
		part := parts[l.classes[port]]
		part.add(port, netip.Addr{})
		parts[l.classes[port]] = part
	}
	classes := slices.Sorted(maps.Keys(parts))
	if len(classes) == 0 || classes[len(classes)-1] == 0 {
		l.fanOut(id, match, to)
		return
	}
	l.sort.add(id+":classes", match, each(topology.Receivers, classes))
	for _, class := range classes {
		l.fanOut(classID(id, class), module.And(match, topology.Receivers.Is(class)), parts[class])
	}
}

func (l *lookup) fanOut(id string, match module.Match, to outputs) {
	ports := to.ports[max(len(to.ports)-maxCopies, 0):]
	if len(to.peers) > 0 {
		ports = append(slices.Clip(ports), l.tunnel)
		l.copies.add(id+":tunnels", module.And(match, module.OutPort.Is(l.tunnel)), module.TunnelID.Set(l.Key), each(module.TunnelDst, to.peers))
	}
	if len(ports) > 0 {
		l.ports.add(id, match, each(module.OutPort, ports))
	}
}

func each[V module.Value](f module.Field[V], values []V) module.Actions {
	if len(values) == 1 {
		return module.Do(f.Set(values[0]), module.Next)
	}
	return f.Each(values...)
}

// noRelay keeps broadcasts from crossing between the uplink and the tunnels: every
// host with the uplink would relay the same frame, and together they would make a loop.
func (l *lookup) noRelay() {
	if l.uplink != "" && len(l.everyone.peers) > 0 {
		l.copies.add(l.ID+":no-relay", module.And(l.on(), module.Loopback.Is(0), module.Or(
			module.And(module.InPort.Is(l.tunnel), module.OutPort.Is(l.uplink)),
			module.And(module.InPort.Is(l.uplink), module.OutPort.Is(l.tunnel)),
		)), module.Drop)
	}
}
