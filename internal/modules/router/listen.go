package router

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
)

// listeningRules returns the rules for the frames that are meant for every router of a segment. A frame
// takes one rule of a stage, so the routers have them in common, and the reactor tells each.
func listeningRules(instances ...*instance) (rules []module.Rule) {
	var segments []string
	on := map[string][]*localInterface{}
	for _, r := range instances {
		for _, p := range r.local {
			if on[p.segment] == nil {
				segments = append(segments, p.segment)
			}
			on[p.segment] = append(on[p.segment], p)
		}
	}
	for _, segment := range segments {
		rules = append(rules, listenOn(on[segment])...)
	}
	return rules
}

func listenOn(all []*localInterface) []module.Rule {
	var subnets []netip.Prefix
	discovers, advertises := false, false
	for _, p := range all {
		for _, subnet := range p.prefixes(module.IPv4) {
			if !slices.Contains(subnets, subnet) {
				subnets = append(subnets, subnet)
			}
		}
		if slices.ContainsFunc(p.claims[0].addresses, netip.Addr.Is6) {
			discovers, advertises = true, advertises || p.advert != nil
		}
	}
	first := all[0]
	l := &ruleList{stage: stageInput, prefix: first.segment + ":", origin: first.origin}
	l.addRequired(idARPAnnouncement, module.And(first.arrived, module.Multicast, module.In(module.ARPSenderIP, subnets...)), module.Notify, module.Next)
	if discovers {
		l.addRequired(idNDAnnouncement, module.And(first.arrived, module.Multicast, module.NeighborAdvertisement), module.Notify, module.Next)
	}
	if advertises {
		l.addRequired(idRouterWanted, module.And(first.arrived, module.ICMP6Type.Is(routerSolicitation), module.TTL.Is(linkOnlyTTL)), module.Notify, module.Next)
	}
	first.watchMoves(l)
	return l.rules
}

// watchMoves tells the reactor of the other frames by which a host shows where it is: the RARP
// of a hypervisor that has migrated it, and what IPv6 sends when a link comes up. A tenant's ports are found by their interfaces.
func (p *localInterface) watchMoves(l *ruleList) {
	if p.viaChain != nil {
		return
	}
	signs := rarp
	if len(only(module.IPv6, p.addresses)) > 0 {
		signs = module.Or(rarp, module.And(module.ICMP6Type.Is(routerSolicitation, neighborSolicitation), module.TTL.Is(linkOnlyTTL)))
	}
	l.addQuiet(idPresence, module.And(p.arrived, module.Multicast, signs), module.Notify, module.Next)
}
