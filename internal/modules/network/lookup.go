package network

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// LookupStages is how many stages [Layer.Lookup] takes.
const LookupStages = 2

// maxCopies is the most that a host makes of one frame. Each takes four of the 4,096
// lookups that Open vSwitch allows, and a frame that needs more is dropped whole.
const maxCopies = 960

// Lookup sends a frame to the port or the host that has its destination MAC, and
// makes the copies of a broadcast. It takes [LookupStages] stages, from the one given.
//
// A frame goes back out of the port that it came in by, or from one tunnel into
// another, only with [module.Loopback], which a router sets on what it routes.
func (y *Layer) Lookup(stage int) []module.Rule {
	return y.SortedLookup(0, stage, nil).Lookup
}

// Sorted is the result of [Layer.SortedLookup].
type Sorted struct {
	Sort, Lookup []module.Rule
	// Status names the networks with too many ports for a broadcast.
	Status []string
}

// SortedLookup is [Layer.Lookup] for ports that are in classes, with room for a filter
// between its two parts. The first is one stage that sets [topology.Receivers], with a
// copy for each class that a frame goes to. A port of no class is in class 0.
//
// So a filter runs once for a class, however many ports it has, and the engine
// has as few paths to follow.
func (y *Layer) SortedLookup(sortStage, stage int, classes map[module.PortName]uint32) Sorted {
	l := lookup{
		sort: ruleList{stage: sortStage}, ports: ruleList{stage: stage}, copies: ruleList{stage: stage + 1},
		classes: classes, tunnel: y.here.Tunnel.Port,
	}
	var status []string
	for _, l.segment = range y.segments {
		l.noRelay()
		l.known()
		if left := l.broadcast(); left > 0 {
			status = append(status, fmt.Sprintf("network %s has too many ports on %s: of its broadcasts, %d get only the questions for their own addresses",
				l.ID, y.here.Name, left))
		}
		l.unknown()
		l.copies.add(l.ID+":copies", l.on(), module.Output)
	}
	return Sorted{l.sort.rules, slices.Concat(l.ports.rules, l.copies.rules), status}
}

// A lookup gathers the rules of one segment after another.
type lookup struct {
	*segment
	sort, ports, copies ruleList
	classes             map[module.PortName]uint32
	tunnel              module.PortName
}

func (l *lookup) to(macs ...module.MAC) module.Match {
	return module.And(l.on(), module.EthDst.Is(macs...))
}

func (l *lookup) known() {
	l.ports.add(l.ID+":loop", module.And(l.to(l.own...), module.Loopback.Is(1)), module.TunnelID.Set(l.Key), module.OutputTo(module.Loop))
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

// broadcast adds the rules that flood a segment. It returns how many ports it leaves out. Those can still be found by ARP
// and neighbour discovery, which no filter stops.
func (l *lookup) broadcast() (left int) {
	match := module.And(l.on(), module.Multicast)
	to := outputs{peers: l.everyone.peers}
	if l.uplink != "" {
		to.ports = []module.PortName{l.uplink}
	}
	room, classes := maxCopies-2*len(to.peers), map[uint32]bool{}
	for _, p := range l.segment.ports {
		classes[l.classes[p.Interface]] = true
		if len(to.ports)+len(classes) < room {
			to.ports = append(to.ports, p.Interface)
			continue
		}
		left++
		var questions []module.Match
		for _, address := range p.Addresses {
			if address.Is4() {
				questions = append(questions, module.ARPTargetIP.Is(address))
			} else {
				questions = append(questions, module.And(module.NeighborSolicitation, module.NDTarget.Is(address)))
			}
		}
		asked := module.And(match, module.Or(questions...))
		l.sort.add(p.ID+":asked", asked, module.Next)
		l.ports.add(p.ID+":asked", asked, module.OutputTo(p.Interface))
	}
	l.copyTo(l.ID+":broadcast", match, to)
	return left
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
