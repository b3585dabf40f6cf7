package router

import (
	"cmp"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/flowpact/flowpact/module"
)

// maxHops is the most next hops of one prefix.
const maxHops = 32

// A route's priority is its prefix length; these come before the longest.
const (
	priorityUnroutable = 129
	priorityHandedOver = 130
	priorityNoRoute    = -1
)

// unroutable holds the destinations that no router forwards to.
var unroutable = []netip.Prefix{
	netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("224.0.0.0/3"),
	netip.MustParsePrefix("fe80::/10"), netip.MustParsePrefix("ff00::/8"),
}

// martians holds the sources that no host can have: zero, loopback, multicast and broadcast.
var martians = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("224.0.0.0/4"),
	netip.MustParsePrefix("255.255.255.255/32"), netip.MustParsePrefix("::/127"), netip.MustParsePrefix("ff00::/8"),
}

// hasNextHop matches the packets to which a route or an earlier transaction has given a next hop.
var hasNextHop = module.UseNextHop.Is(1)

// table lists all routes. No two have one prefix.
func (r *instance) table() []route { return slices.Concat(r.connected(), r.routes, r.addedRoutes) }

// fewRoutes is how many are quicker to hold each route against than to sort all.
const fewRoutes = 32

// beyond returns the destinations that are routed out on an interface.
func (r *instance) beyond(l *iface) *netipx.IPSetBuilder {
	shortestFirst := func(a, b route) int { return cmp.Compare(a.prefix.Bits(), b.prefix.Bits()) }
	var set netipx.IPSetBuilder
	leads := func(r route) bool { return slices.ContainsFunc(r.hops, func(h hop) bool { return h.iface == l }) }
	routes := r.table()
	// Under a default route, one that leads the same way adds nothing unless it lies in one that does not.
	if others := filter(routes, func(r route) bool { return !leads(r) }); len(others) <= fewRoutes {
		defaults := filter(routes, func(r route) bool { return r.prefix.Bits() == 0 && leads(r) })
		routes = slices.DeleteFunc(routes, func(r route) bool {
			within := func(wider route) bool { return wider.prefix != r.prefix && wider.prefix.Contains(r.prefix.Addr()) }
			return leads(r) && slices.ContainsFunc(defaults, within) && !slices.ContainsFunc(others, within)
		})
	}
	for _, route := range slices.SortedFunc(slices.Values(routes), shortestFirst) {
		if leads(route) {
			set.AddPrefix(route.prefix)
		} else {
			set.RemovePrefix(route.prefix)
		}
	}
	return &set
}

// notBeyond returns all other destinations.
func (r *instance) notBeyond(l *iface) []netip.Prefix {
	set := r.beyond(l)
	set.Complement()
	return prefixesOf(set)
}

func prefixesOf(b *netipx.IPSetBuilder) []netip.Prefix {
	set, _ := b.IPSet() // fails only for prefixes that are not valid
	return set.Prefixes()
}

// routeRules returns the rules of stageRoute.
func (r *instance) routeRules() []module.Rule {
	l := &ruleList{stage: stageRoute, prefix: r.prefix, origin: "interfaces"}
	at := func(priority int, add func()) {
		first := len(l.rules)
		add()
		for i := range l.rules[first:] {
			l.rules[first+i].Priority = priority
		}
	}
	at(priorityHandedOver, func() { l.addQuiet("handed-over", hasNextHop, module.Next) })
	at(priorityUnroutable, func() { l.addQuiet("unroutable", r.unroutable(), module.Drop) })
	routes := r.table()
	l.rules = slices.Grow(l.rules, len(routes)+2*len(r.local)+1)
	for _, route := range routes {
		at(route.prefix.Bits(), func() { r.addRoute(l, route) })
	}
	at(priorityNoRoute, func() {
		for _, p := range r.local {
			for _, family := range families {
				r.refuse(l, "no-route:"+p.name+":icmp", p, family, p.arrived, icmpOf[family].unreachable)
			}
		}
		l.addQuiet("no-route", module.Always, module.Drop)
	})
	return l.rules
}

// prefixes lists the interface's subnets of a family, but for the link-local one.
func (l *iface) prefixes(family module.Family) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, s := range l.subnets {
		if s.family() == family && !s.isLinkLocal() {
			prefixes = append(prefixes, s.prefix)
		}
	}
	return prefixes
}

// unroutable matches what must not follow a route, the router's own addresses included.
func (d *config) unroutable() module.Match {
	prefixes := slices.Clone(unroutable)
	for _, l := range d.ifaces {
		for _, address := range l.addresses {
			// The reply to a hairpin goes out to the address of SNAT, to be translated back as it comes in.
			if l != d.gateway || address.Is6() {
				prefixes = append(prefixes, single(address))
			}
		}
	}
	return module.Or(among(module.Family.Dst, prefixes), module.In(module.IP6Src, linkLocal))
}

func (r route) id() string { return "to-" + r.prefix.String() }

func (r *instance) addRoute(l *ruleList, route route) {
	family := module.FamilyOf(route.prefix.Addr())
	rule := module.Rule{
		ID: route.id(), Origin: route.origin,
		Match: module.In(family.Dst(), route.prefix), Actions: module.Drop,
		Fallback: route.prefix.Bits() == 0, // a default route is for what nothing else takes
	}
	if len(route.hops) == 0 {
		l.add(rule)
		return
	}
	first := r.localInterface(route.hops[0].iface)
	if first == nil {
		return // its packets have gone to the gateway
	}
	// A host other than the gateway never sees some of a router's traffic, so a route may rightly be idle there.
	rule.Quiet = !r.isGateway
	var choose module.Actions
	var vias []netip.Addr
	for _, h := range route.hops {
		if vias = append(vias, h.via); linkLocal.Contains(h.via) {
			choose = r.localInterface(h.iface).choose
		}
	}
	switch via := route.hops[0].via; {
	case !via.IsValid():
		rule.Actions, rule.Quiet = module.Do(r.leave(first), module.Next), true
	case len(vias) == 1:
		rule.Actions = module.Do(choose, module.UseNextHop.Set(1), family.NextHop().Set(via), module.Next)
	default:
		rule.Actions, rule.Learns = module.Do(choose, module.UseNextHop.Set(1), family.NextHop().Spread(vias...)), true
	}
	l.add(rule)
}

// nextHopRules returns the rules of stageNextHop.
func (r *instance) nextHopRules() []module.Rule {
	l := &ruleList{stage: stageNextHop, origin: "interfaces"}
	for _, p := range r.local {
		for _, s := range p.subnets {
			match := toward(s.prefix, true)
			if s.isLinkLocal() {
				match = module.And(match, p.chosen) // every interface has this subnet
			}
			l.addQuiet(p.name+":next-hop:"+s.prefix.String(), match, r.leave(p), module.Next)
		}
	}
	l.addQuiet(r.prefix+"no-next-hop", hasNextHop, module.Drop)
	return l.rules
}

// leave routes a packet to the interface, which may be the one that it came in on.
func (r *instance) leave(p *localInterface) module.Actions {
	var fits module.Actions
	if p.mtu != 0 {
		fits = module.CheckMTU(p.mtu, r.sendBack())
	}
	return module.Do(fits, module.DecrementTTL, module.EthSrc.Set(p.mac), p.choose, p.retag, module.Loopback.Set(1))
}

// toward matches routed packets by their neighbour: their next hop, or else their destination.
func toward(neighbors netip.Prefix, byNextHop bool) module.Match {
	family := module.FamilyOf(neighbors.Addr())
	if byNextHop {
		return module.And(hasNextHop, family.Match(), module.In(family.NextHop(), neighbors))
	}
	return module.And(module.UseNextHop.Is(0), module.In(family.Dst(), neighbors))
}

// priorityKnown puts known neighbours before any router's rules for unresolved ones.
const priorityKnown = 129

// known returns the rule of stageNeighbor that delivers to one address on a chosen interface.
func known(id string, chosen module.Match, address netip.Addr, byNextHop bool, deliver module.Actions) module.Rule {
	return module.Rule{
		ID: id, Stage: stageNeighbor, Priority: priorityKnown, Quiet: true, Fallback: true,
		Match: module.And(admitted.Is(1), chosen, toward(single(address), byNextHop)), Actions: deliver,
	}
}

// unresolvedRules returns the rules of stageNeighbor that send packets for unknown neighbours to the resolver.
func (r *instance) unresolvedRules() []module.Rule {
	l := &ruleList{stage: stageNeighbor}
	for _, p := range r.local {
		for _, via := range p.lookups() {
			l.add(module.Rule{
				ID: via.id, Priority: via.subnet.prefix.Bits(), Origin: via.subnet.origin, Learns: true,
				Quiet: true, Fallback: via.byNextHop,
				Match: module.And(p.chosen, toward(via.subnet.prefix, via.byNextHop)), Actions: module.Controller,
			})
		}
	}
	return l.rules
}

// A lookup is a rule whose packets go to an unresolved neighbour in one subnet.
type lookup struct {
	id     string
	on     *localInterface
	subnet subnet
	// byNextHop finds the neighbour in the register, not the destination.
	byNextHop bool
}

func (p *localInterface) lookups() []lookup {
	var lookups []lookup
	for _, s := range p.subnets {
		if !s.isLinkLocal() {
			lookups = append(lookups, lookup{p.name + ":" + s.prefix.String(), p, s, false})
		}
		lookups = append(lookups, lookup{p.name + ":via:" + s.prefix.String(), p, s, true})
	}
	return lookups
}
