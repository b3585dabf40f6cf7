package router

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/fair"
)

// What a resolver holds is bounded, so that a scan of an empty subnet costs little,
// and no other router anything. Questions, bytes and the rate are those of one port.
const (
	maxNeighbors       = 16384
	maxQuestions       = 1024
	maxHeldPackets     = 64 // for each question: the fragments of the largest datagram
	maxHeldBytes       = 4 << 20
	questionsPerSecond = 200

	// askInterval is the least time between two questions for one address.
	askInterval = time.Second
	// patience is how long a packet is held, and a doubtful neighbour still used.
	patience = 3 * time.Second
	// installTime is how long packets may still come after their rule was sent.
	installTime = time.Second
)

// A resolver finds one router's neighbours on one switch. It has no timer: packets
// carry the time, and a sender that retries makes it ask again.
type resolver struct {
	sw       module.Switch
	lifetime time.Duration
	links    map[string]*presence
	// lookups holds the rules that send packets here to be delivered, by id.
	lookups map[string]lookup
	*memory
}

// A memory is what a resolver knows. It names links and rules, so that it can outlive a change.
type memory struct {
	neighbors map[host]*neighbor
	questions map[host]*question
	// Each of these is shared among the ports that need neighbours.
	open, heldBytes *fair.Pool[module.Sender]
	asking          *fair.Rate[module.Sender]
	swept           time.Time
}

// A host includes its link, as link-local addresses repeat.
type host struct {
	link    string
	address netip.Addr
}

// A location is where a neighbour is.
type location struct {
	mac module.MAC
	way
}

func (at location) deliver() module.Actions { return module.Do(module.EthDst.Set(at.mac), at.output()) }

type neighbor struct {
	location
	confirmed time.Time
	// doubted is when it was first needed after its lifetime, or zero.
	doubted time.Time
	// learnt tells, by the id of a lookup, when its rule for the neighbour was last sent.
	learnt map[string]time.Time
}

// A question waits for its answer.
type question struct {
	opener module.Sender
	asked  time.Time
	held   []heldPacket
}

type heldPacket struct {
	lookup lookup
	frame  []byte
	since  time.Time
	sender module.Sender
}

func newResolver(sw module.Switch, router *instance) *resolver {
	r := &resolver{sw, router.lifetime, map[string]*presence{}, map[string]lookup{}, &memory{
		neighbors: map[host]*neighbor{}, questions: map[host]*question{},
		open: fair.NewPool[module.Sender](maxQuestions), heldBytes: fair.NewPool[module.Sender](maxHeldBytes),
		asking: fair.NewRate[module.Sender](questionsPerSecond),
	}}
	for _, p := range router.presences {
		r.links[p.name] = p
		for _, via := range p.lookups() {
			r.lookups[via.id] = via
		}
	}
	return r
}

// inherit keeps the neighbours that are still where they were.
func (r *resolver) inherit(previous *resolver) {
	for h, n := range previous.neighbors {
		if p := r.links[h.link]; p == nil || n.port != p.uplink && !slices.Contains(p.flood, n.way) {
			previous.forget(h)
		}
		maps.DeleteFunc(n.learnt, func(id string, _ time.Time) bool { return r.lookups[id].on == nil })
	}
	r.memory = previous.memory
}

func (r *resolver) portDown(name module.PortName) {
	for h, n := range r.neighbors {
		if n.port == name {
			r.forget(h)
		}
	}
}

// route delivers a packet that the switch has no rule for, now or once its neighbour answers.
func (r *resolver) route(via lookup, p module.Packet) {
	r.sweep(p.Time)
	s := via.subnet
	h := host{via.on.name, destination(p.Frame, s.family())}
	if via.byNextHop && h.address.IsValid() {
		h.address = nextHop(p.Registers, s.family())
	}
	if !s.hasHost(h.address) || s.link.answersFor(h.address) {
		return
	}
	n := r.neighbors[h]
	if n != nil && !n.doubted.IsZero() && p.Time.Sub(n.doubted) >= patience {
		r.forget(h)
		n = nil
	}
	if n == nil {
		r.hold(h, heldPacket{via, p.Frame, p.Time, p.Sender()})
		return
	}
	// Past its lifetime a neighbour is asked for again, and meanwhile still
	// used, so that a busy one loses no packet.
	if n.doubted.IsZero() && p.Time.Sub(n.confirmed) >= r.lifetime {
		n.doubted = p.Time
		clear(n.learnt)
		r.ask(via, h.address, p.Sender(), p.Time)
	}
	r.forward(h, n, via, p.Frame, p.Time)
}

func (r *resolver) hold(h host, p heldPacket) {
	q := r.questions[h]
	if q == nil {
		if !r.open.Take(p.sender, 1) {
			return
		}
		q = &question{opener: p.sender}
		r.questions[h] = q
	}
	if len(q.held) < maxHeldPackets && r.heldBytes.Take(p.sender, len(p.frame)) {
		p.frame = slices.Clone(p.frame)
		q.held = append(q.held, p)
	}
	if p.since.Sub(q.asked) >= askInterval && r.ask(p.lookup, h.address, p.sender, p.since) {
		q.asked = p.since
	}
}

// ask reports whether the rate limit let the question out.
func (r *resolver) ask(via lookup, address netip.Addr, sender module.Sender, now time.Time) bool {
	if !r.asking.Allow(sender, now) {
		return false
	}
	// An outpost has no share in the gateway's address, and asks as a floating IP.
	from, asker := via.subnet.own, via.on.claims[0]
	if !slices.Contains(asker.addresses, from) {
		from = asker.addresses[0]
	}
	if from.Is4() == address.Is4() {
		send(r.sw, whoHas(asker.mac, from, address), via.on.flood...)
	}
	return true
}

// heard takes note of where a host is, if the router has needed it. Hosts that
// merely speak up cannot fill the table.
func (r *resolver) heard(h host, at location, now time.Time) {
	r.sweep(now)
	n, q := r.neighbors[h], r.questions[h]
	if n == nil && q == nil {
		return
	}
	if n == nil {
		r.makeRoom()
		n = &neighbor{location: at, learnt: map[string]time.Time{}}
		r.neighbors[h] = n
	}
	changed := n.location != at || !n.doubted.IsZero()
	n.location, n.confirmed, n.doubted = at, now, time.Time{}
	for id, sent := range n.learnt {
		if changed || now.Sub(sent) >= r.lifetime/2 {
			r.learn(h, n, r.lookups[id], now)
		}
	}
	if q != nil {
		delete(r.questions, h)
		r.open.Give(q.opener, 1)
		for _, p := range q.held {
			r.heldBytes.Give(p.sender, len(p.frame))
			if via, stays := r.lookups[p.lookup.id]; stays && now.Sub(p.since) < patience {
				r.forward(h, n, via, p.frame, now)
			}
		}
	}
}

// forward sends one packet on, and lets the switch send those that follow.
func (r *resolver) forward(h host, n *neighbor, via lookup, frame []byte, now time.Time) {
	if now.Sub(n.learnt[via.id]) >= installTime {
		r.learn(h, n, via, now)
	}
	send(r.sw, readdress(frame, n.mac), n.way)
}

func (r *resolver) learn(h host, n *neighbor, via lookup, now time.Time) {
	until := n.confirmed.Add(r.lifetime)
	if !n.doubted.IsZero() {
		until = n.doubted.Add(patience)
	}
	field := via.subnet.family().Dst()
	if via.byNextHop {
		field = via.subnet.family().NextHop()
	}
	n.learnt[via.id] = now
	err := r.sw.Learn(module.Learnt{
		Key: via.key(h), Refines: via.id,
		Match: field.Is(h.address), Actions: n.deliver(), Memo: n.memo(),
		Life: max(until.Sub(now).Round(time.Second), time.Second),
	})
	if err != nil {
		r.sw.Log().Warn("cannot learn a neighbour", "address", h.address, "error", err)
	}
}

func (via lookup) key(h host) string { return via.id + " " + h.address.String() }

func (r *resolver) forget(h host) {
	for _, via := range r.links[h.link].lookups() {
		if via.subnet.prefix.Contains(h.address) {
			r.sw.Forget(via.key(h))
		}
	}
	delete(r.neighbors, h)
}

// makeRoom evicts some neighbour from a full table. It is asked for again when needed.
func (r *resolver) makeRoom() {
	for h := range r.neighbors {
		if len(r.neighbors) < maxNeighbors {
			return
		}
		r.forget(h)
	}
}

// sweep drops packets that have waited too long, and neighbours whose rules ran
// out a lifetime ago. It works at most once a second.
func (r *resolver) sweep(now time.Time) {
	if now.Sub(r.swept) < time.Second {
		return
	}
	r.swept = now
	maps.DeleteFunc(r.questions, func(_ host, q *question) bool {
		for len(q.held) > 0 && now.Sub(q.held[0].since) >= patience {
			r.heldBytes.Give(q.held[0].sender, len(q.held[0].frame))
			q.held = slices.Delete(q.held, 0, 1)
		}
		over := len(q.held) == 0 && now.Sub(q.asked) >= patience
		if over {
			r.open.Give(q.opener, 1)
		}
		return over
	})
	maps.DeleteFunc(r.neighbors, func(_ host, n *neighbor) bool {
		return now.Sub(n.confirmed) >= 2*r.lifetime+patience && now.Sub(n.doubted) >= 2*patience
	})
}
