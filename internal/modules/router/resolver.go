package router

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/fair"
	"github.com/flowpact/flowpact/module/frames"
)

// These bound what a resolver holds, so that a scan of an empty subnet costs little memory
// and does not affect other routers. Ports get fair shares of resolutions, bytes and the rate.
const (
	maxNeighbors           = 16384
	maxPending             = 1024
	maxHeldPackets         = 64 // for each resolution: the fragments of the largest datagram
	maxHeldBytes           = 4 << 20
	solicitationsPerSecond = 200

	// solicitInterval is the least time between two solicitations for one address.
	solicitInterval = time.Second
	// holdTime is how long a packet is held, and a stale neighbour still used.
	holdTime = 3 * time.Second
	// installTime is how long packets may still come after their rule was sent.
	installTime = time.Second
)

// A resolver finds one router's neighbours on one switch. Packets carry the time,
// and a sender that retries makes it ask again.
//
// The resolver itself removes a neighbour's rules at the end of its lifetime. The switch removes only those
// that are idle, so routing goes on while the controller is away.
type resolver struct {
	sw       module.Switch
	lifetime time.Duration
	ifaces   map[string]*localInterface
	// lookups holds the rules that send packets here to be delivered, by id.
	lookups map[string]lookup
	*neighborTable
}

// A resolution waits for its answer.
type resolution struct {
	opener module.Sender
	asked  time.Time
	held   []heldPacket
}

type heldPacket struct {
	lookup lookup
	module.Packet
}

func newResolver(sw module.Switch, router *instance) *resolver {
	r := &resolver{sw, router.lifetime, map[string]*localInterface{}, map[string]lookup{}, &neighborTable{
		neighbors: map[host]*neighbor{}, byMAC: map[module.MAC]map[host]bool{}, pending: map[host]*resolution{},
		open: fair.NewPool[module.Sender](maxPending), heldBytes: fair.NewPool[module.Sender](maxHeldBytes),
		soliciting: fair.NewRate[module.Sender](solicitationsPerSecond),
	}}
	for _, p := range router.local {
		r.ifaces[p.name] = p
		for _, via := range p.lookups() {
			r.lookups[via.id] = via
		}
	}
	return r
}

// inherit keeps the neighbours that are still where they were.
func (r *resolver) inherit(previous *resolver) {
	for h, n := range previous.neighbors {
		if p := r.ifaces[h.iface]; p == nil || !p.reaches(n.outPort) {
			previous.forget(h)
		}
		maps.DeleteFunc(n.learnt, func(id string, _ time.Time) bool { return r.lookups[id].on == nil })
	}
	r.neighborTable = previous.neighborTable
	now := time.Now()
	for h, n := range r.neighbors {
		r.expireLater(h, n, now) // Timers end with the reactor that set them.
	}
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
	if !s.hasHost(h.address) || s.iface.answersFor(h.address) {
		return
	}
	n := r.neighbors[h]
	if n != nil && !n.staleSince.IsZero() && p.Time.Sub(n.staleSince) >= holdTime {
		r.forget(h)
		n = nil
	}
	if n == nil {
		r.hold(h, heldPacket{via, p})
		return
	}
	// Past its lifetime a neighbour is asked for again, and meanwhile still
	// used, so that a busy one loses no packet.
	if n.staleSince.IsZero() && p.Time.Sub(n.confirmed) >= r.lifetime {
		n.staleSince = p.Time
		clear(n.learnt)
		r.solicit(via, h.address, p.Sender(), p.Time)
	}
	r.forward(h, n, via, p, p.Time)
}

func (r *resolver) hold(h host, p heldPacket) {
	q := r.pending[h]
	if q == nil {
		if !r.open.Take(p.Sender(), 1) {
			return
		}
		q = &resolution{opener: p.Sender()}
		r.pending[h] = q
	}
	if len(q.held) < maxHeldPackets && r.heldBytes.Take(p.Sender(), len(p.Frame)) {
		p.Frame = slices.Clone(p.Frame)
		q.held = append(q.held, p)
	}
	if p.Time.Sub(q.asked) >= solicitInterval && r.solicit(p.lookup, h.address, p.Sender(), p.Time) {
		q.asked = p.Time
	}
}

// solicit reports whether the rate limit let the solicitation out.
func (r *resolver) solicit(via lookup, address netip.Addr, sender module.Sender, now time.Time) bool {
	if !r.soliciting.Allow(sender, now) {
		return false
	}
	r.ask(via.on, via.subnet, address)
	return true
}

func (r *resolver) ask(on *localInterface, in subnet, address netip.Addr) {
	// Only the active gateway may use the gateway's address. Any other host asks from a floating IP.
	from, asker := in.own, on.claims[0]
	if !slices.Contains(asker.addresses, from) {
		from = asker.addresses[0]
	}
	send(r.sw, frames.Solicitation(frames.Host{MAC: asker.mac, Addr: from}, address), on.flood...)
}

// confirm records where a host is, but only if the router has needed it, so that
// unsolicited messages cannot fill the table.
func (r *resolver) confirm(h host, at location, now time.Time) {
	r.sweep(now)
	n, q := r.neighbors[h], r.pending[h]
	if n == nil && q == nil {
		return
	}
	if n == nil {
		r.makeRoom()
		n = &neighbor{location: at, learnt: map[string]time.Time{}}
	}
	changed := n.location != at || !n.staleSince.IsZero()
	r.place(h, n, at)
	n.confirmed, n.staleSince = now, time.Time{}
	for id, sent := range n.learnt {
		if changed || now.Sub(sent) >= r.lifetime/2 {
			r.learn(h, n, r.lookups[id], now)
		}
	}
	if q != nil {
		delete(r.pending, h)
		r.open.Give(q.opener, 1)
		for _, p := range q.held {
			r.heldBytes.Give(p.Sender(), len(p.Frame))
			if via, stays := r.lookups[p.lookup.id]; stays && now.Sub(p.Time) < holdTime {
				r.forward(h, n, via, p.Packet, now)
			}
		}
	}
}

// forward sends one packet on, and lets the switch send those that follow.
func (r *resolver) forward(h host, n *neighbor, via lookup, p module.Packet, now time.Time) {
	if now.Sub(n.learnt[via.id]) >= installTime {
		r.learn(h, n, via, now)
	}
	p.Frame = n.tag(readdress(p.Frame, n.mac))
	if err := r.sw.Forward(p, string(n.port), n.key, n.host); err != nil {
		r.sw.Log().Debug("cannot forward a packet", "port", n.port, "error", err)
	}
}

func (r *resolver) learn(h host, n *neighbor, via lookup, now time.Time) {
	field := via.subnet.family().Dst()
	if via.byNextHop {
		field = via.subnet.family().NextHop()
	}
	n.learnt[via.id] = now
	err := r.sw.Learn(module.Learnt{
		Key: via.key(h), Refines: via.id,
		Match: field.Is(h.address), Actions: n.deliver(), Memo: n.memo(),
		Idle: r.lifetime,
	})
	if err != nil {
		r.sw.Log().Warn("cannot learn a neighbour", "address", h.address, "error", err)
	}
	r.expireLater(h, n, now)
}

// expireLater removes a neighbour's rules once it is due to be asked for again, so that its next packet comes here.
func (r *resolver) expireLater(h host, n *neighbor, now time.Time) {
	until := n.confirmed.Add(r.lifetime)
	if !n.staleSince.IsZero() {
		until = n.staleSince.Add(holdTime)
	}
	if n.keep != nil {
		n.keep()
	}
	n.keep = r.sw.After(until.Sub(now), func() { r.forgetRules(h) })
}

// move follows the neighbours that have a MAC to another port.
func (r *resolver) move(iface string, to location, now time.Time) {
	for h := range r.byMAC[to.mac] {
		if n := r.neighbors[h]; h.iface == iface && n.location != to {
			r.confirm(h, to, now)
		}
	}
}

func (via lookup) key(h host) string { return via.id + " " + h.address.String() }

func (r *resolver) forget(h host) {
	if n := r.neighbors[h]; n != nil && n.keep != nil {
		n.keep()
	}
	r.forgetRules(h)
	r.remove(h)
}

func (r *resolver) forgetRules(h host) {
	for _, via := range r.ifaces[h.iface].lookups() {
		if via.subnet.prefix.Contains(h.address) {
			r.sw.Forget(via.key(h))
		}
	}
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
	maps.DeleteFunc(r.pending, func(_ host, q *resolution) bool {
		for len(q.held) > 0 && now.Sub(q.held[0].Time) >= holdTime {
			r.heldBytes.Give(q.held[0].Sender(), len(q.held[0].Frame))
			q.held = slices.Delete(q.held, 0, 1)
		}
		over := len(q.held) == 0 && now.Sub(q.asked) >= holdTime
		if over {
			r.open.Give(q.opener, 1)
		}
		return over
	})
	for h, n := range r.neighbors {
		if now.Sub(n.confirmed) >= 2*r.lifetime+holdTime && now.Sub(n.staleSince) >= 2*holdTime {
			r.forget(h)
		}
	}
}
