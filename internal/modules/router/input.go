package router

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
)

const (
	arpRequest, arpReply     = 1, 2
	echoRequest4, echoReply4 = 8, 0
	echoRequest6, echoReply6 = 128, 129
	replyTTL                 = 64
)

var families = []module.Family{module.IPv4, module.IPv6}

// inputRules is stageInput, in order: each link's own protocols, then what is
// addressed to the router, then what is to be routed.
func (t *topology) inputRules() []module.Rule {
	var rules []module.Rule
	var own []netip.Addr
	for _, l := range t.links {
		own = append(own, slices.DeleteFunc(slices.Clone(l.addresses), linkLocal.Contains)...)
	}
	for _, l := range t.links {
		for _, rule := range slices.Concat(l.arpRules(), l.discoveryRules(), l.ipRules(own)) {
			if rule.Match != module.Never {
				rule.ID, rule.Stage, rule.Origin, rule.Quiet = l.name+":"+rule.ID, stageInput, l.origin, true
				rule.Match = module.And(module.InPort.Is(l.ports...), module.Not(module.Tagged), rule.Match)
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

func (l *link) arpRules() []module.Rule {
	var subnets []netip.Prefix
	for _, s := range l.subnets {
		if s.family() == module.IPv4 {
			subnets = append(subnets, s.prefix)
		}
	}
	fromNeighbor := module.In(module.ARPSenderIP, subnets...)
	return []module.Rule{{
		ID: "arp-request",
		Match: module.And(module.ARPOp.Is(arpRequest),
			module.ARPTargetIP.Is(only(module.IPv4, slices.Concat(l.addresses, l.virtual))...)),
		Actions: module.Do(
			module.Notify, // the sender may have moved
			module.ARPOp.Set(arpReply),
			module.ARPTargetMAC.Copy(module.ARPSenderMAC), module.ARPSenderMAC.Set(l.mac),
			module.ARPTargetIP.Swap(module.ARPSenderIP),
			l.sendBack()),
	}, {
		ID:    "arp-reply",
		Match: module.And(module.EthDst.Is(l.mac), fromNeighbor), Actions: module.Controller,
	}, {
		ID:    "arp-announcement",
		Match: module.And(module.Multicast, fromNeighbor), Actions: module.Do(module.Notify, module.Next),
	}}
}

func (l *link) discoveryRules() []module.Rule {
	targets := only(module.IPv6, slices.Concat(l.addresses, l.virtual))
	if len(targets) == 0 {
		return nil
	}
	return []module.Rule{{
		ID:    "nd-solicitation",
		Match: module.And(module.NeighborSolicitation, module.NDTarget.Is(targets...)), Actions: module.Controller,
	}, {
		ID:    "nd-advertisement",
		Match: module.And(module.EthDst.Is(l.mac), module.NeighborAdvertisement), Actions: module.Controller,
	}, {
		ID:    "nd-announcement",
		Match: module.And(module.Multicast, module.NeighborAdvertisement), Actions: module.Do(module.Notify, module.Next),
	}}
}

// ipRules handle the frames sent to the link's MAC. Own lists the addresses of
// the router that any link reaches.
func (l *link) ipRules(own []netip.Addr) []module.Rule {
	own = slices.Concat(own, slices.DeleteFunc(slices.Clone(l.addresses), func(a netip.Addr) bool {
		return !linkLocal.Contains(a)
	}))
	toLink := module.EthDst.Is(l.mac)
	ping := func(id string, family module.Family, icmpType module.Field[uint32], request, reply uint32) module.Rule {
		return module.Rule{
			ID: id, Fallback: true,
			Match: module.And(toLink, family.Dst().Is(only(family, own)...), icmpType.Is(request), module.Not(module.Fragment)),
			Actions: module.Do(
				family.Src().Swap(family.Dst()), icmpType.Set(reply), module.TTL.Set(replyTTL), l.sendBack()),
		}
	}
	return []module.Rule{
		ping("ping", module.IPv4, module.ICMP4Type, echoRequest4, echoReply4),
		ping("ping6", module.IPv6, module.ICMP6Type, echoRequest6, echoReply6),
		{
			ID: "admit", Fallback: true,
			Match: module.And(toLink, module.IP), Actions: module.Do(module.DecrementTTL, admitted.Set(1), module.Next),
		},
		{ID: "not-ip", Fallback: true, Match: toLink, Actions: module.Drop},
	}
}

// sendBack returns a frame to its sender.
func (l *link) sendBack() module.Actions {
	return module.Do(
		module.EthDst.Copy(module.EthSrc), module.EthSrc.Set(l.mac),
		module.OutPort.Copy(module.InPort), module.Loopback.Set(1), module.Output)
}

// only returns the addresses of one family.
func only(family module.Family, addresses []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(addresses), func(a netip.Addr) bool { return module.FamilyOf(a) != family })
}
