package router

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/fair"
	"github.com/flowpact/flowpact/module/frames"
)

// answersPerSecond bounds the advertisements that a router sends or relays in answer to the hosts on one port.
const answersPerSecond = 200

// react returns the reactor of a host's instances.
func react(instances []*instance) func(module.Switch) module.Reactor {
	return func(sw module.Switch) module.Reactor { return newReactor(sw, instances) }
}

// fingerprint digests all that a reactor knows of the instance.
func (r *instance) fingerprint() []byte {
	hash := sha256.New()
	line := func(values ...any) { _, _ = fmt.Fprintln(hash, values...) } // Writing to a hash cannot fail.
	line(r.zone(), r.lifetime, r.here.Tunnel)
	for _, host := range r.routers() {
		line(host.ID, host.Tunnel)
	}
	for _, route := range r.sharedRoutes() {
		for _, h := range route.hops {
			line(route.id, h.iface, h.address, r.fixed[h])
		}
	}
	for _, p := range r.local {
		line(p.name, p.vlan, p.claims, p.tunnelKeys, p.flood, p.peers, p.uplink, p.since, p.advert)
		for _, s := range p.subnets {
			line(s.prefix, s.own)
		}
		for _, o := range r.openings {
			line(o.id, o.on(p.iface))
		}
	}
	return hash.Sum(nil)
}

// A reactor does for the routers of one switch what flows cannot.
type reactor struct {
	module.Ignore
	agents map[string]*agent
	// handlers has those of each rule: one for each router that listens to it.
	handlers  map[string][]func(module.Packet)
	announcer *announcer
}

// An agent is the reactor's part for one router.
type agent struct {
	*instance
	sw        module.Switch
	resolver  *resolver
	prober    *prober
	answering *fair.Rate[module.Sender]
}

func newReactor(sw module.Switch, instances []*instance) *reactor {
	x := &reactor{agents: map[string]*agent{}, handlers: map[string][]func(module.Packet){}, announcer: newAnnouncer(sw, instances)}
	for _, r := range instances {
		resolver := newResolver(sw, r)
		a := &agent{r, sw, resolver, newProber(r, resolver), fair.NewRate[module.Sender](answersPerSecond)}
		x.agents[r.id] = a
		for _, p := range r.local {
			on := func(prefix, id string, handle func(*localInterface, module.Packet)) {
				rule := prefix + ":" + id
				x.handlers[rule] = append(x.handlers[rule], func(packet module.Packet) { handle(p, packet) })
			}
			for _, id := range []string{idARPReply, idSolicitation, idAdvertisement} {
				on(p.name, id, a.receive)
			}
			for _, c := range p.claims {
				on(p.name, p.arpRule(c), a.receive)
			}
			for _, id := range []string{idARPAnnouncement, idNDAnnouncement, idPresence} {
				on(p.segment, id, a.receive)
			}
			on(p.segment, idRouterWanted, a.advertise)
			for _, o := range r.openings {
				if o.on(p.iface) {
					on(p.name, o.id, func(p *localInterface, packet module.Packet) { a.serve(o, p, packet) })
				}
			}
		}
		for id, via := range a.resolver.lookups {
			x.handlers[id] = []func(module.Packet){func(packet module.Packet) { a.resolver.route(via, packet) }}
		}
	}
	return x
}

func (x *reactor) PacketIn(p module.Packet) {
	p.Frame = untag(p.Frame) // Its rule tells its interface, and so its VLAN.
	for _, handle := range x.handlers[p.Rule] {
		handle(p)
	}
}

func (x *reactor) PortDown(name string) {
	for _, a := range x.agents {
		a.resolver.portDown(module.PortName(name))
	}
}

// Inspect implements [module.Inspector].
func (x *reactor) Inspect() (found module.Inspection) {
	for _, a := range x.agents {
		for h, n := range a.resolver.neighbors {
			found.Neighbors = append(found.Neighbors, module.Neighbor{Address: h.address, MAC: n.mac, Port: n.port})
		}
	}
	return found
}

// Inherit implements [module.Heir].
func (x *reactor) Inherit(previous module.Reactor) {
	before, ours := previous.(*reactor)
	if !ours {
		return
	}
	x.announcer.inherit(before.announcer)
	for id, old := range before.agents {
		if a := x.agents[id]; a != nil {
			a.resolver.inherit(old.resolver)
			a.prober.inherit(old.prober)
			continue
		}
		// Another router may have rules of the same ids.
		old.prober.forgetRoutes()
		for h := range old.resolver.neighbors {
			old.resolver.forget(h)
		}
	}
}

// receive takes in ARP and neighbour discovery.
func (a *agent) receive(p *localInterface, packet module.Packet) {
	a.locate(p, packet)
	m, ok := frames.ParseNeighbor(packet.Frame)
	if !ok || slices.Contains(p.macs(), m.MAC) {
		return
	}
	from := a.replyPort(p, packet)
	if c, ours := p.claimOf(m.Target); ours && m.Target.Is6() { // The switch answers ARP by itself.
		send(a.sw, m.Answer(c.mac, true), from)
	}
	isLocal := from.key == 0 && from.port != p.uplink
	if m.IsAnswer && isLocal && p.iface != a.gateway {
		a.relay(p, packet)
	}
	if isLocal && p.viaChain != nil {
		from = *p.viaChain
	}
	a.prober.heard(host{p.name, m.Addr})
	a.resolver.confirm(host{p.name, m.Addr}, location{m.MAC, from}, packet.Time)
}

// locate has the neighbours with a frame's source MAC follow it to the port that the frame came in by.
func (a *agent) locate(p *localInterface, packet module.Packet) {
	if p.viaChain == nil && len(packet.Frame) >= ethernetHeader {
		a.resolver.move(p.name, location{module.MAC(packet.Frame[6:12]), a.replyPort(p, packet)}, packet.Time)
	}
}

// relay passes a neighbour's answer on to the router's other hosts, since any of them may have asked.
func (a *agent) relay(p *localInterface, packet module.Packet) {
	i := slices.IndexFunc(p.tunnelKeys, func(e tunnelKey) bool { return e.port == "" || string(e.port) == packet.InPort })
	if i < 0 || !a.answering.Allow(packet.Sender(), packet.Time) {
		return
	}
	frame := readdress(packet.Frame, p.mac)
	for _, other := range a.routers() {
		if to, reachable := tunnel(a.here, other, p.tunnelKeys[i].key); reachable && other.ID != a.here.ID {
			to.vlan = p.vlan
			send(a.sw, frame, to)
		}
	}
}

func (a *agent) advertise(p *localInterface, packet module.Packet) {
	a.locate(p, packet)
	if p.advert != nil && a.answering.Allow(packet.Sender(), packet.Time) {
		send(a.sw, p.routerAdvertisement(), a.replyPort(p, packet))
	}
}

func (a *agent) serve(o opening, p *localInterface, packet module.Packet) {
	defer func() {
		if cause := recover(); cause != nil {
			a.sw.Log().Error("service panicked", "rule", packet.Rule, "panic", cause)
		}
	}()
	back := a.replyPort(p, packet)
	o.serve(module.Request{
		Interface: a.describe(p.iface), Frame: packet.Frame, Sender: packet.Sender(), Live: a.sw.Live(),
		Reply: func(frame []byte) error { return back.send(a.sw, frame) },
	})
}

// replyPort returns the port by which an answer reaches the sender of a packet.
func (a *agent) replyPort(on *localInterface, p module.Packet) outPort {
	back := outPort{port: module.PortName(p.InPort), vlan: on.vlan}
	switch back.port {
	case module.Loop:
		back.key = p.TunnelID
	case a.here.Tunnel.Port:
		back.key, back.host = p.TunnelID, p.TunnelSrc
	}
	return back
}

func (w outPort) send(sw module.Switch, frame []byte) error {
	switch frame = w.tag(frame); {
	case w.port == module.Loop:
		return sw.Reenter(w.key, frame)
	case w.host.IsValid():
		return sw.SendTunnel(string(w.port), w.key, w.host, frame)
	}
	return sw.Send(string(w.port), frame)
}

// send puts a frame out, if there is one. An absent port is ordinary, and the
// sender of a lost packet retries, so failures are only logged.
func send(sw module.Switch, frame []byte, ports ...outPort) {
	if frame == nil {
		return
	}
	for _, w := range ports {
		if err := w.send(sw, frame); err != nil {
			sw.Log().Debug("cannot send a frame", "port", w.port, "error", err)
		}
	}
}
