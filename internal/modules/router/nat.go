package router

import (
	"net/netip"

	"github.com/flowpact/flowpact/internal/modules/portforward"
	"github.com/flowpact/flowpact/module"
)

// translateRules returns the rules of stageTranslate.
func (r *instance) translateRules() []module.Rule {
	if !r.isRouting {
		return nil
	}
	l := &ruleList{stage: stageTranslate}
	for _, f := range r.localFloating {
		if f.Fixed.IsValid() {
			l.add(module.Rule{
				ID: f.ID, Origin: f.origin,
				Match:   module.And(r.outside.addressed(), module.IP4Dst.Is(f.Address)),
				Actions: module.DNAT(module.Endpoint{Addr: f.Fixed}),
			})
		}
		for i, forwarding := range f.Forwardings {
			rule := portforward.Rule(r.outside.addressed(), f.Address, forwarding)
			if f.origin != "" {
				rule.Origin = f.origin.Key("forwardings").Index(i)
			}
			l.add(rule)
		}
	}
	for _, t := range r.translations {
		for _, p := range r.local {
			if t.on(p.iface) {
				l.add(module.Rule{
					ID: p.name + ":" + t.id, Origin: t.origin,
					Match: module.And(p.addressed(), t.match), Actions: module.DNAT(t.to),
				})
			}
		}
	}
	return l.rules
}

// skipExpiring puts a rule before those of stageTranslate, so that the error
// for an expired TTL quotes the packet as it was sent.
func skipExpiring(rules []module.Rule) []module.Rule {
	if len(rules) == 0 {
		return nil
	}
	l := &ruleList{stage: stageTranslate}
	l.addQuiet("expiring", expiring, module.Next)
	return append(l.rules, rules...)
}

// outboundRules returns the rules of stageOutbound.
func (r *instance) outboundRules() []module.Rule {
	if r.gateway == nil {
		return nil
	}
	l := &ruleList{stage: stageOutbound, prefix: r.prefix, origin: r.gateway.origin}
	l.addQuiet("inbound", module.Or(hasNextHop, among(module.Family.Dst, r.notBeyond(r.gateway))), module.Next)
	if r.outside != nil {
		// This is also the end of what came for a floating IP and was not translated.
		l.addQuiet("no-transit", r.outside.arrived, module.Drop)
	}
	exempt := among(module.Family.Dst, r.exempt)
	if r.isGateway {
		l.addQuiet("exempt", exempt, module.Next)
		r.snatFloating(l)
		r.masquerade(l)
		return l.rules
	}
	r.handOverOutbound(l, "exempt", exempt)
	l.addQuiet("floating-replies", module.IP4Src.Is(r.localFloatingAddresses()...), module.Next)
	r.snatFloating(l)
	r.handOverOutbound(l, "to-gateway", module.Always)
	l.addQuiet("stranded", module.Always, module.Drop)
	return l.rules
}

func (r *instance) handOverOutbound(l *ruleList, id string, match module.Match) {
	for _, p := range r.local {
		if p != r.outside {
			r.handOver(l, id+":"+p.name, p, match)
		}
	}
}

func (r *instance) localFloatingAddresses() []netip.Addr {
	addresses := make([]netip.Addr, len(r.localFloating))
	for i, f := range r.localFloating {
		addresses[i] = f.Address
	}
	return addresses
}

// needsSNAT leaves out the ICMP errors about a connection, which conntrack translates with it. An error
// whose destination has been translated does need the rule, in order to find the second translation.
var needsSNAT = module.Or(module.Not(module.CTRelated), "ct.dnat")

// snatFloating gives connections from fixed addresses their floating IPs.
func (r *instance) snatFloating(l *ruleList) {
	var fixed []netip.Addr
	for _, f := range r.localFloating {
		if f.Fixed.IsValid() {
			fixed = append(fixed, f.Fixed)
			l.add(module.Rule{
				ID: "from:" + f.Fixed.String(), Origin: f.origin, Quiet: true, Fallback: true,
				Match: module.And(module.IP4Src.Is(f.Fixed), needsSNAT), Actions: module.SNAT(f.Address),
			})
		}
	}
	// What is invalid cannot be translated, and must not leave as it is.
	l.addQuiet("floating-invalid", module.And(module.IP4Src.Is(fixed...), module.CTInvalid), module.Drop)
}

// masquerade gives other connections the gateway's address. Even without SNAT those
// to the router's floating IPs need it, or their replies would take a short cut.
func (r *instance) masquerade(l *ruleList) {
	address, hasAddress := r.gateway.primary(module.IPv4)
	if !hasAddress {
		return
	}
	match := module.IP4
	if !r.snat {
		var floating []netip.Addr
		for _, f := range r.floating {
			floating = append(floating, f.Address)
		}
		match = module.IP4Dst.Is(floating...)
	}
	l.addQuiet("snat", module.And(match, needsSNAT), module.SNAT(address))
	l.addQuiet("snat-invalid", module.And(match, module.CTInvalid), module.Drop)
}

// sourceRules returns the rules of stageSource.
func (r *instance) sourceRules() []module.Rule {
	if r.outside == nil {
		return nil
	}
	l := &ruleList{stage: stageSource, prefix: r.prefix, origin: r.gateway.origin}
	for _, c := range r.outside.claims {
		if c.mac != r.gateway.mac {
			l.addQuiet("as:"+c.addresses[0].String(), module.And(r.outside.chosen, module.IP4Src.Is(c.addresses...)),
				module.EthSrc.Set(c.mac), module.Next)
		}
	}
	if !r.isGateway {
		// A frame from the gateway's MAC would draw all of its traffic to this host.
		l.addQuiet("not-floating", r.outside.chosen, module.Drop)
	}
	return l.rules
}
