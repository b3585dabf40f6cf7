package lb

import (
	"cmp"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/frames"
)

// A prober checks the backends of some services from one switch, and keeps new
// connections away from the dead ones with a learnt rule for each service.
type prober struct {
	module.Ignore
	sw    module.Switch
	pools map[string]*pool // by the id of the service
	// byHop finds the checks that wait for a neighbour's address, and byBackend those that wait for a segment.
	byHop     map[netip.Addr][]*check
	byBackend map[netip.AddrPort][]*check
}

// A pool is a service with a check for each backend that takes new connections.
type pool struct {
	*Service
	checks []*check
	// narrowed holds the actions of the learnt rule that leaves out dead backends. It is empty while all are alive.
	narrowed module.Actions
	// lost is set if the switch has dropped that rule.
	lost bool
}

type check struct {
	pool    *pool
	backend Backend
	target
	state

	// probe is the SYN that is out, if waiting is set.
	probe   segment
	waiting bool
}

// state is what is known of a backend.
type state struct {
	judged, dead bool
	// against counts the results in a row that disagree with dead.
	against int
	// port and mac are those of the hop. There is no port until it has answered.
	port string
	mac  module.MAC
}

// spacing keeps probes apart, or their answers would overflow the reactor's queue together.
const spacing = 2 * time.Millisecond

func newProber(sw module.Switch, services []*Service) *prober {
	p := &prober{sw: sw, pools: map[string]*pool{}, byHop: map[netip.Addr][]*check{}, byBackend: map[netip.AddrPort][]*check{}}
	var start time.Duration
	for _, s := range services {
		pool := &pool{Service: s}
		for _, b := range s.active() {
			c := &check{pool: pool, backend: b, target: s.target(b)}
			sw.After(start%s.Health.interval(), func() { p.tick(c) })
			start += spacing
			pool.checks = append(pool.checks, c)
			p.byHop[c.hop] = append(p.byHop[c.hop], c)
			p.byBackend[c.target.backend] = append(p.byBackend[c.target.backend], c)
		}
		p.pools[s.ID] = pool
	}
	return p
}

// Inherit implements [module.Heir], so that dead backends stay dead when the document changes.
func (p *prober) Inherit(previous module.Reactor) {
	old, ok := previous.(*prober)
	if !ok {
		return
	}
	known := map[target]state{}
	for _, pool := range old.pools {
		for _, c := range pool.checks {
			known[c.target] = c.state
		}
	}
	for _, pool := range p.pools {
		for _, c := range pool.checks {
			if c.state = known[c.target]; !slices.Contains(pool.Health.Ports, module.PortName(c.port)) {
				c.port = ""
			}
		}
		p.narrow(pool)
	}
	for id := range old.pools {
		if pool := p.pools[id]; pool == nil || pool.narrowed == "" {
			p.sw.Forget(id)
		}
	}
}

// tick fails the probe that is still out, and sends the next.
func (p *prober) tick(c *check) {
	p.sw.After(c.pool.Health.interval(), func() { p.tick(c) })
	changed := false
	if c.waiting {
		changed = p.record(c, false, "no answer")
		c.port = "" // It may have moved.
	}
	if changed || c.pool.lost {
		p.narrow(c.pool)
	}

	from := netip.AddrPortFrom(c.source, uint16(firstSourcePort+rand.N(sourcePorts)))
	c.probe, c.waiting = segment{from: from, to: c.target.backend, seq: rand.Uint32(), syn: true}, true
	if c.port != "" {
		p.send(c, c.probe)
		return
	}
	for _, port := range c.pool.Health.Ports {
		_ = p.sw.Send(string(port), frames.Solicitation(probeHost(c.source), c.hop)) // A missing port shows as no answer.
	}
}

// The ephemeral ports.
const firstSourcePort, sourcePorts = 49152, 1 << 14

func (p *prober) send(c *check, s segment) {
	_ = p.sw.SendTracked(c.port, s.frame(c.mac)) // A missing port shows as no answer.
}

// PacketIn implements [module.Reactor].
func (p *prober) PacketIn(packet module.Packet) {
	if n, ok := frames.ParseNeighbor(packet.Frame); ok {
		p.receiveNeighbor(n, packet.InPort)
	} else if answer, ok := parseAnswer(packet.Frame); ok {
		p.receiveAnswer(answer)
	}
}

// receiveNeighbor answers a request for a source address, and sends the probes that waited for the neighbour.
func (p *prober) receiveNeighbor(n frames.Neighbor, port string) {
	if n.Target.IsValid() {
		_ = p.sw.Send(port, n.Answer(probeHost(n.Target).MAC, false)) // If this is lost, the neighbour asks again.
	}
	for _, c := range p.byHop[n.Addr] {
		if c.port == "" && c.waiting && slices.Contains(c.pool.Health.Ports, module.PortName(port)) {
			c.port, c.mac = port, n.MAC
			p.send(c, c.probe)
		}
	}
}

func (p *prober) receiveAnswer(s segment) {
	for _, c := range p.byBackend[s.from] {
		if !c.waiting || c.port == "" || s.to != c.probe.from || s.ack != c.probe.seq+1 {
			continue
		}
		if s.syn { // After a reset the backend never sees the connection as open, so it logs nothing.
			p.send(c, segment{from: s.to, to: s.from, seq: s.ack})
		}
		if p.record(c, s.syn, "connection refused") {
			p.narrow(c.pool)
		}
	}
}

// record takes the result of a probe, and reports whether the backend has died or
// returned. A backend's first result decides alone, as there is no earlier verdict.
func (p *prober) record(c *check, answered bool, failure string) (changed bool) {
	needed := cmp.Or(c.pool.Health.Fall, defaultFall)
	if c.dead {
		needed = cmp.Or(c.pool.Health.Rise, defaultRise)
	}
	first := !c.judged
	c.judged, c.waiting = true, false
	if answered != c.dead {
		c.against = 0
		return false
	}
	if c.against++; c.against < needed && !first {
		return false
	}
	if c.dead, c.against = !answered, 0; c.dead {
		p.sw.Log().Warn("backend is dead", "service", c.pool.ID, "backend", c.backend.Address, "reason", failure)
	} else {
		p.sw.Log().Info("backend is alive again", "service", c.pool.ID, "backend", c.backend.Address)
	}
	return true
}

// narrow tells the switch which backends may have new connections, if that has changed.
func (p *prober) narrow(pool *pool) {
	var alive []Backend
	for _, c := range pool.checks {
		if !c.dead {
			alive = append(alive, c.backend)
		}
	}
	var actions module.Actions
	switch len(alive) {
	case len(pool.checks):
	case 0:
		actions = module.Drop
	default:
		actions = pool.choose(alive)
	}

	if pool.lost = false; actions == pool.narrowed {
		return
	}
	if actions == "" {
		p.sw.Forget(pool.ID)
	} else if err := p.sw.Learn(module.Learnt{Key: pool.ID, Refines: pool.ID, Match: module.Always, Actions: actions, Memo: pool.memo()}); err != nil {
		p.sw.Log().Error("dead backends still get connections", "service", pool.ID, "reason", err)
		return
	}
	pool.narrowed = actions
}

// Expired implements [module.Reactor]. The next tick learns the rule again.
func (p *prober) Expired(key string) {
	if pool := p.pools[key]; pool != nil {
		pool.narrowed, pool.lost = "", true
	}
}

// Inspect implements [module.Inspector]. It leaves out the backends whose first probe has yet to end.
func (p *prober) Inspect() (found module.Inspection) {
	for id, pool := range p.pools {
		for _, c := range pool.checks {
			if c.judged {
				found.Backends = append(found.Backends, module.BackendHealth{Rule: id, Backend: pool.option(c.backend), Alive: !c.dead})
			}
		}
	}
	return found
}
