package router

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
)

// A route's priority is its prefix length; these come before the longest.
const (
	priorityUnroutable = 129
	priorityHandedOver = 130
	priorityNoRoute    = -1
)

// unroutable holds the destinations that no router forwards to.
var unroutable = map[module.Family][]netip.Prefix{
	module.IPv4: {netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("224.0.0.0/3")},
	module.IPv6: {netip.MustParsePrefix("fe80::/10"), netip.MustParsePrefix("ff00::/8")},
}

// routeRules is stageRoute.
func (t *topology) routeRules() []module.Rule {
	rules := []module.Rule{{
		ID: "handed-over", Priority: priorityHandedOver, Origin: "interfaces", Quiet: true,
		Match: module.UseNextHop.Is(1), Actions: module.Next,
	}, {
		ID: "unroutable", Priority: priorityUnroutable, Origin: "interfaces", Quiet: true, Fallback: true,
		Match: t.unroutable(), Actions: module.Drop,
	}}
	// A static neighbour has its subnet's priority and is listed first, so that
	// a longer route still wins.
	for _, n := range t.neighbors {
		if !n.subnet.isLinkLocal() {
			rules = append(rules, module.Rule{
				ID: "neighbor:" + n.address.String(), Priority: n.subnet.prefix.Bits(), Origin: n.origin,
				Match: n.subnet.family().Dst().Is(n.address), Actions: n.subnet.link.deliver(n.location),
			})
		}
	}
	for _, l := range t.links {
		for _, s := range l.subnets {
			if !s.isLinkLocal() {
				rules = append(rules, module.Rule{
					ID: s.hostRule(), Priority: s.prefix.Bits(), Origin: s.origin, Quiet: true, Learns: true,
					Match: module.In(s.family().Dst(), s.prefix), Actions: module.Controller,
				})
			}
		}
	}
	for _, r := range t.routes {
		rules = append(rules, r.rule())
	}
	return forAdmitted(stageRoute, append(rules, module.Rule{
		ID: "no-route", Priority: priorityNoRoute, Origin: "routes", Quiet: true, Fallback: true,
		Match: module.Always, Actions: module.Drop,
	}))
}

// unroutable matches what must not follow a route, the router's own addresses included.
func (t *topology) unroutable() module.Match {
	var matches []module.Match
	for _, family := range families {
		var own []netip.Prefix
		for _, l := range t.links {
			for _, address := range only(family, l.addresses) {
				own = append(own, netip.PrefixFrom(address, address.BitLen()))
			}
		}
		if own == nil {
			continue // the family has no route either
		}
		matches = append(matches, module.In(family.Dst(), slices.Concat(own, unroutable[family])...))
		if family == module.IPv6 {
			matches = append(matches, module.In(module.IP6Src, linkLocal))
		}
	}
	return module.Or(matches...)
}

func (r route) rule() module.Rule {
	family := module.FamilyOf(r.prefix.Addr())
	rule := module.Rule{
		ID: "to-" + r.prefix.String(), Priority: r.prefix.Bits(), Origin: r.origin,
		Match: module.In(family.Dst(), r.prefix), Actions: module.Drop,
	}
	if r.link == nil {
		return rule
	}
	var onLink module.Actions
	if linkLocal.Contains(r.via) {
		onLink = nextHopLink.Set(r.link.number)
	}
	rule.Actions = module.Do(family.NextHop().Set(r.via), onLink, module.Next)
	rule.Fallback = r.prefix.Bits() == 0 // a default route is for what nothing else takes
	return rule
}

// nextHopRules is stageNextHop.
func (t *topology) nextHopRules() []module.Rule {
	var rules []module.Rule
	add := func(s subnet, hop module.Match, rule module.Rule) {
		rule.Priority, rule.Quiet, rule.Fallback = s.prefix.Bits(), true, true
		rule.Match = module.And(s.family().Match(), hop)
		if s.isLinkLocal() {
			rule.Match = module.And(rule.Match, nextHopLink.Is(s.link.number))
		}
		rules = append(rules, rule)
	}
	for _, n := range t.neighbors {
		add(n.subnet, n.subnet.family().NextHop().Is(n.address), module.Rule{
			ID: n.subnet.link.name + ":via-neighbor:" + n.address.String(), Origin: n.origin,
			Actions: n.subnet.link.deliver(n.location),
		})
	}
	for _, l := range t.links {
		for _, s := range l.subnets {
			add(s, module.In(s.family().NextHop(), s.prefix), module.Rule{
				ID: s.gatewayRule(), Origin: s.origin, Learns: true, Actions: module.Controller,
			})
		}
	}
	return forAdmitted(stageNextHop, append(rules, module.Rule{
		ID: "no-next-hop", Priority: priorityNoRoute, Origin: "interfaces", Quiet: true, Fallback: true,
		Match: module.Always, Actions: module.Drop,
	}))
}

// forAdmitted puts rules in a stage, where frames that are not the router's pass them by.
func forAdmitted(stage int, rules []module.Rule) []module.Rule {
	for i := range rules {
		rules[i].Stage, rules[i].Match = stage, module.And(admitted.Is(1), rules[i].Match)
	}
	return rules
}

// hostRule is the id of the rule for packets to an unresolved host of s.
func (s subnet) hostRule() string { return s.link.name + ":" + s.prefix.String() }

// gatewayRule is the id of the rule for packets whose unresolved next hop is in s.
func (s subnet) gatewayRule() string { return s.link.name + ":via:" + s.prefix.String() }

// deliver sends a packet to a neighbour, which may be on the port that it came in by.
func (l *link) deliver(to location) module.Actions {
	return module.Do(module.EthSrc.Set(l.mac), module.EthDst.Set(to.mac), module.Loopback.Set(1), module.OutputTo(to.port))
}
