package router

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/flowpact/flowpact/module"
)

const (
	probeInterval = time.Second
	// deadAfter is how many probes in a row a dead next hop has left unanswered.
	deadAfter = 3
)

// A prober asks for the next hops of the routes that have several, and leaves each route those that answer.
type prober struct {
	*resolver
	routes []*sharedRoute
	// missed counts each hop's unanswered probes.
	missed map[host]int
}

type sharedRoute struct {
	id   string
	hops []host
	// dead lists the hops that the switch has been told to leave out.
	dead string
}

func newProber(r *instance, resolver *resolver) *prober {
	p := &prober{resolver: resolver, routes: r.sharedRoutes(), missed: map[host]int{}}
	for _, route := range p.routes {
		for _, h := range route.hops {
			if !r.fixed[h] {
				p.missed[h] = 0
			}
		}
	}
	if len(p.routes) > 0 {
		p.sw.After(probeInterval, p.probe)
	}
	return p
}

func (r *instance) sharedRoutes() (routes []*sharedRoute) {
	for _, route := range r.routes {
		if len(route.hops) < 2 || !r.isRouting || r.localInterface(route.hops[0].iface) == nil {
			continue
		}
		shared := &sharedRoute{id: r.prefix + route.id()}
		for _, h := range route.hops {
			shared.hops = append(shared.hops, host{h.iface.name, h.via})
		}
		routes = append(routes, shared)
	}
	return routes
}

func (p *prober) probe() {
	p.steer()
	for h := range p.missed {
		if on := p.ifaces[h.iface]; on != nil {
			s, _ := on.subnetOf(h.address) // A next hop is in a subnet.
			p.missed[h]++
			p.ask(on, s, h.address)
		}
	}
	p.sw.After(probeInterval, p.probe)
}

// heard notes a sign of life from a neighbour.
func (p *prober) heard(h host) {
	missed, isHop := p.missed[h]
	if !isHop {
		return
	}
	if p.missed[h] = 0; missed >= deadAfter {
		p.steer()
	}
}

// steer tells the switch of the routes whose dead hops have changed. If all are dead, all are tried.
func (p *prober) steer() {
	for _, route := range p.routes {
		var alive []netip.Addr
		var dead []string
		for _, h := range route.hops {
			if p.missed[h] < deadAfter {
				alive = append(alive, h.address)
			} else {
				dead = append(dead, h.address.String())
			}
		}
		if alive == nil {
			dead = nil
		}
		before := route.dead
		if route.dead = strings.Join(dead, " "); route.dead == before {
			continue
		}
		p.sw.Log().Info("next hops changed", "route", route.id, "dead", route.dead)
		if dead == nil {
			p.sw.Forget(route.id)
		} else if err := p.sw.Learn(module.Learnt{
			Key: route.id, Refines: route.id, Memo: route.dead,
			Match: module.Always, Actions: module.FamilyOf(alive[0]).NextHop().Spread(alive...),
		}); err != nil {
			p.sw.Log().Warn("cannot leave out a dead next hop", "route", route.id, "error", err)
		}
	}
}

// inherit keeps the counts, and has the switch's rules made again for the routes as they are now.
func (p *prober) inherit(previous *prober) {
	for h := range p.missed {
		p.missed[h] = previous.missed[h]
	}
	previous.forgetRoutes()
	p.steer()
}

func (p *prober) forgetRoutes() {
	for _, route := range p.routes {
		p.sw.Forget(route.id)
	}
}

// recover takes the hops for dead that a learnt rule leaves out.
func (p *prober) recover(rule module.Learnt) {
	route := p.routes[slices.IndexFunc(p.routes, func(r *sharedRoute) bool { return r.id == rule.Refines })]
	route.dead = rule.Memo
	for _, h := range route.hops {
		if _, probed := p.missed[h]; probed && slices.Contains(strings.Fields(rule.Memo), h.address.String()) {
			p.missed[h] = deadAfter
		}
	}
}
