package router

import (
	"cmp"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/module"
)

// A kind is a type of router. The types differ only in where the router runs.
type kind interface {
	// rank orders the hosts that may be the gateway. The first is active, and any others stand by.
	rank(router string, candidates []candidate) []candidate
	// distributedOn returns those of the hosts with the router's ports that route for them by themselves.
	distributedOn(members []module.Host) []module.Host
}

type (
	legacy struct {
		pinned
		central
	}
	distributed struct {
		pinned
		spread
	}
	ha struct {
		redundant
		central
	}
	distributedHA struct {
		redundant
		spread
	}
)

// kindOf is the only place that tells the types apart.
func kindOf(isDistributed, isHA bool) kind {
	switch {
	case isDistributed && isHA:
		return distributedHA{}
	case isDistributed:
		return distributed{}
	case isHA:
		return ha{}
	}
	return legacy{}
}

// central routes everything on the gateway.
type central struct{}

func (central) distributedOn([]module.Host) []module.Host { return nil }

// spread routes on each port's own host.
type spread struct{}

func (spread) distributedOn(members []module.Host) []module.Host { return members }

// pinned keeps a router on one gateway, whatever becomes of that. Rendezvous
// hashing shares the routers out, and moves few when a gateway is added.
type pinned struct{}

func (pinned) rank(router string, candidates []candidate) []candidate {
	return []candidate{slices.MinFunc(candidates, byHash(router))}
}

// redundant uses the gateway that has been fit for longest. One that returns from
// a failure is the newest, so nothing moves back.
type redundant struct{}

func (redundant) rank(router string, candidates []candidate) []candidate {
	return slices.SortedFunc(slices.Values(candidates), func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.health(), b.health()), cmp.Compare(a.since(), b.since()), byHash(router)(a, b))
	})
}

func byHash(router string) func(a, b candidate) int {
	return func(a, b candidate) int { return cmp.Compare(hash(router, a.ID), hash(router, b.ID)) }
}

// A candidate is a host that may be a router's gateway.
type candidate struct {
	module.Host
	uplink uplink
}

// An uplink is how a host reaches a router's outside.
type uplink struct {
	module.HostPort
	// exists says that the host has it or is declared to.
	exists bool
}

// noUplinkNeeded is that of every host, for a router whose outside is not physical.
var noUplinkNeeded = uplink{module.HostPort{Up: true}, true}

// uplinkOf finds a physical network in a host's switch document, or else as the name of a port.
func uplinkOf(host module.Host, physical string) (module.PortName, uplink) {
	name, declared := host.Uplinks[physical]
	name = cmp.Or(name, module.PortName(physical))
	port, present := host.Ports[name]
	return name, uplink{port, present || declared}
}

// health is how well a candidate can serve, the best first.
type health int

const (
	fit health = iota
	cutOff
	dead
)

func (c candidate) health() health {
	switch {
	case !c.Alive:
		return dead
	case !c.uplink.Up:
		return cutOff
	}
	return fit
}

func (c candidate) since() uint64 { return max(c.Since, c.uplink.Since) }

func (c candidate) String() string {
	return c.Name + [...]string{fit: "", cutOff: " (uplink down)", dead: " (down)"}[c.health()]
}

// A placement says where a router's parts are. Every host works out the same one.
type placement struct {
	// gateways has the active one first.
	gateways      []candidate
	distributedOn []module.Host
	// distributedFloating gives, by id, the host of each floating IP that is not on the gateway.
	distributedFloating map[string]module.Host
}

// A site is what the place of a router depends on.
type site struct {
	// hosts is not empty.
	hosts []module.Host
	// members are the hosts with ports that the router serves.
	members []module.Host
	uplink  func(module.Host) uplink
	// hostOf finds the port of a floating IP.
	hostOf func(port string) (module.Host, bool)
}

func (d *config) place(s site) placement {
	p := placement{
		gateways:            d.kind.rank(d.id, s.candidates()),
		distributedOn:       d.kind.distributedOn(s.members),
		distributedFloating: map[string]module.Host{},
	}
	for _, f := range d.floating {
		if host, plugged := s.hostOf(f.Port); plugged && has(p.distributedOn, host) && s.uplink(host).Up {
			p.distributedFloating[f.ID] = host
		}
	}
	return p
}

// candidates are the declared gateways. Where there is none any host will do,
// and best one that has the router's ports.
func (s site) candidates() []candidate {
	all := make([]candidate, len(s.hosts))
	for i, host := range s.hosts {
		all[i] = candidate{host, s.uplink(host)}
	}
	prefer := func(better func(candidate) bool) {
		if some := filter(all, better); len(some) > 0 {
			all = some
		}
	}
	prefer(func(c candidate) bool { return c.Gateway })
	prefer(func(c candidate) bool { return c.uplink.exists })
	prefer(func(c candidate) bool { return c.Gateway || has(s.members, c.Host) })
	return all
}

func (p placement) active() module.Host { return p.gateways[0].Host }

func (p placement) routesOn(host module.Host) bool {
	return host.ID == p.active().ID || has(p.distributedOn, host)
}

// routers lists the hosts that route.
func (p placement) routers() []module.Host {
	if has(p.distributedOn, p.active()) {
		return p.distributedOn
	}
	return append(slices.Clone(p.distributedOn), p.active())
}

// home returns the host that answers for a floating IP, and the MAC that it answers with.
func (p placement) home(f floatingIP, gateway *iface) (module.Host, module.MAC) {
	if host, distributedFloating := p.distributedFloating[f.ID]; distributedFloating {
		return host, f.MAC
	}
	return p.active(), gateway.mac
}

func (p placement) String() string {
	text := "active gateway " + p.gateways[0].String()
	var standbys []string
	for _, c := range p.gateways[1:] {
		standbys = append(standbys, c.String())
	}
	if standbys != nil {
		text += ", standby " + strings.Join(standbys, ", ")
	}
	return text
}

func has(hosts []module.Host, host module.Host) bool {
	return slices.ContainsFunc(hosts, func(h module.Host) bool { return h.ID == host.ID })
}
