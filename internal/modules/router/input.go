package router

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
)

const (
	arpRequest, arpReply = 1, 2
	routerSolicitation   = 133
	neighborSolicitation = 135
	linkOnlyTTL          = 255
	replyTTL             = 64
)

const rarp module.Match = "eth.type == 0x8035"

// The rules of an interface that send packets to the reactor.
const (
	idARPRequest      = "arp-request"
	idARPReply        = "arp-reply"
	idARPAnnouncement = "arp-announcement"
	idSolicitation    = "nd-solicitation"
	idAdvertisement   = "nd-advertisement"
	idNDAnnouncement  = "nd-announcement"
	idPresence        = "presence"
	idRouterWanted    = "router-solicitation"
)

// icmp holds the numbers that differ between ICMP and ICMPv6.
type icmp struct {
	typeField, codeField                       module.Field[uint32]
	echo, echoReply, timeExceeded, unreachable uint32
	// suffix ends the ids of the family's rules.
	suffix string
}

var icmpOf = map[module.Family]icmp{
	module.IPv4: {module.ICMP4Type, "icmp4.code", 8, 0, 11, 3, ""},
	module.IPv6: {module.ICMP6Type, "icmp6.code", 128, 129, 3, 1, "6"},
}

// expiring matches the packets that may cross no further router.
var expiring = module.TTL.Is(0, 1)

// The rules of stageInput come in three parts, so that routers can share a network: what each
// answers, then what all listen to, then the rest of what is sent to each.

func (p *localInterface) inputList() *ruleList {
	return &ruleList{stage: stageInput, prefix: p.name + ":", origin: p.origin}
}

// answeringRules returns the first part.
func (r *instance) answeringRules() (rules []module.Rule) {
	for _, p := range r.local {
		l := p.inputList()
		rules = append(rules, r.answerRules(l, p)...)
		if !r.isRouting {
			r.handOver(l, "to-gateway", p, module.EthDst.Is(p.mac))
		}
		r.answerARP(l, p)
		p.answerDiscovery(l)
		rules = append(rules, l.rules...)
	}
	return rules
}

// admittingRules returns the last part.
func (r *instance) admittingRules() (rules []module.Rule) {
	own := r.ownAddresses()
	for _, p := range r.local {
		l := p.inputList()
		r.admit(l, p, own)
		rules = append(rules, l.rules...)
	}
	return rules
}

// ownAddresses lists the router's addresses that hosts on any interface can ping. They include
// the floating IPs that only forward ports.
func (d *config) ownAddresses() []netip.Addr {
	var own []netip.Addr
	for _, l := range d.ifaces {
		own = append(own, slices.DeleteFunc(slices.Clone(l.addresses), linkLocal.Contains)...)
	}
	for _, f := range d.floating {
		if !f.Fixed.IsValid() {
			own = append(own, f.Address)
		}
	}
	return own
}

// handOver sends frames to the active gateway as they came, to be routed there.
func (r *instance) handOver(l *ruleList, id string, p *localInterface, match module.Match) {
	for _, e := range p.tunnelKeys {
		if to, reachable := tunnel(r.here, r.active(), e.key); !reachable {
			return
		} else if e.port == "" {
			l.addQuiet(id, module.And(p.arrived, match), to.output())
		} else {
			l.addQuiet(id+":"+string(e.port), module.And(module.InPort.Is(e.port), p.vlan.match(), match), to.output())
		}
	}
}

func (r *instance) answerARP(l *ruleList, p *localInterface) {
	subnets := p.prefixes(module.IPv4)
	if subnets == nil {
		return
	}
	request := module.And(p.arrived, module.ARPOp.Is(arpRequest))
	if p.viaChain != nil {
		// The router's broadcasts go through the chain, and its announcements ask for its own addresses.
		var own []netip.Addr
		for _, c := range p.claims {
			own = append(own, only(module.IPv4, c.addresses)...)
		}
		l.addQuiet("own-arp", module.And(request, module.EthSrc.Is(p.macs()...), module.ARPTargetIP.Is(own...)), module.Next)
	}
	for _, c := range p.claims {
		l.addRequired(p.arpRule(c), module.And(request, module.ARPTargetIP.Is(only(module.IPv4, c.addresses)...)),
			module.Notify, // the sender may have moved
			module.ARPOp.Set(arpReply),
			module.ARPTargetMAC.Copy(module.ARPSenderMAC), module.ARPSenderMAC.Set(c.mac),
			module.ARPTargetIP.Swap(module.ARPSenderIP),
			module.EthDst.Copy(module.EthSrc), module.EthSrc.Set(c.mac), r.sendBack())
	}
	l.addRequired(idARPReply, module.And(p.addressed(), module.ARPOp.Is(arpReply), module.In(module.ARPSenderIP, subnets...)), module.Controller)
}

func (l *iface) arpRule(c claim) string {
	if c.mac == l.mac {
		return idARPRequest
	}
	return idARPRequest + ":" + c.addresses[0].String()
}

func (p *localInterface) answerDiscovery(l *ruleList) {
	targets := only(module.IPv6, p.claims[0].addresses)
	if len(targets) == 0 {
		return
	}
	l.addRequired(idSolicitation, module.And(p.arrived, module.NeighborSolicitation, module.NDTarget.Is(targets...)), module.Controller)
	l.addRequired(idAdvertisement, module.And(p.addressed(), module.NeighborAdvertisement), module.Controller)
}

// admit handles the rest of the frames that are sent to the router on an interface.
func (r *instance) admit(l *ruleList, p *localInterface, own []netip.Addr) {
	addressed := p.addressed()
	for _, o := range r.openings {
		if o.listener == "" && o.on(p.iface) {
			l.addQuiet(o.id, module.And(addressed, o.match), module.Controller)
		}
	}
	// This comes before SNAT, which would hide the source, and before any answer.
	l.addQuiet("martian", module.And(addressed, among(module.Family.Src, martians)), module.Drop)
	own = slices.Concat(own, filter(p.addresses, linkLocal.Contains))
	for _, family := range families {
		if len(only(family, p.addresses)) == 0 {
			continue
		}
		icmp := icmpOf[family]
		l.addQuiet("ping"+icmp.suffix,
			module.And(addressed, family.Dst().Is(only(family, own)...), icmp.typeField.Is(icmp.echo), module.Not(module.Fragment)),
			family.Src().Swap(family.Dst()), icmp.typeField.Set(icmp.echoReply), module.TTL.Set(replyTTL),
			module.EthSrc.Swap(module.EthDst), r.sendBack())
		r.refuse(l, "expired", p, family, module.And(addressed, expiring), icmp.timeExceeded)
	}
	l.addQuiet("admit", module.And(addressed, module.IP), admittedBy.Set(r.mark()), module.Next)
	if p.viaChain == nil { // A tenant's network drops these itself. Here the rule would overlap the answers of all its other routers.
		l.addQuiet("not-ip", addressed, module.Drop)
	}
}

// refuse drops packets of a family, and tells their sender with an ICMP error of code 0.
func (r *instance) refuse(l *ruleList, id string, p *localInterface, family module.Family, match module.Match, icmpType uint32) {
	from, hasAddress := p.primary(family)
	if !hasAddress {
		return
	}
	icmp := icmpOf[family]
	l.addQuiet(id+icmp.suffix, module.And(match, family.Match()), family.ICMPError(
		family.Dst().Copy(family.Src()), family.Src().Set(from), module.TTL.Set(replyTTL),
		icmp.typeField.Set(icmpType), icmp.codeField.Set(0),
		module.EthSrc.Swap(module.EthDst), r.sendBack()))
}

// sendBack returns a frame the way that it came. In a tunnel it keeps its key.
func (r *instance) sendBack() module.Actions {
	var toSender module.Actions
	if r.here.Tunnel.Port != "" {
		toSender = module.TunnelDst.Copy(module.TunnelSrc)
	}
	return module.Do(toSender, module.OutPort.Copy(module.InPort), module.Loopback.Set(1), module.Output)
}
