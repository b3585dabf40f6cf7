package router

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/module"
)

// An instance is a router's part on one host.
type instance struct {
	*config
	placement
	here module.Host
	// isGateway says that the active gateway is here, and isRouting that packets are routed here.
	isGateway, isRouting bool
	// local holds the interfaces that the host has. It has the gateway's only while it has an address there.
	local []*localInterface
	// outside is the gateway's, or nil.
	outside *localInterface
	// localFloating lists the floating IPs that are answered for here.
	localFloating []floatingIP
	extras
}

// A localInterface is an interface on one host.
type localInterface struct {
	*iface
	attachment
	claims []claim
}

// A claim is a MAC, and the addresses for which the router answers ARP and neighbour discovery with it.
type claim struct {
	mac       module.MAC
	addresses []netip.Addr
	// announced says that this host announces them to the segment.
	announced bool
}

// An attachment is how an interface meets its network on one host: all that differs between
// the ports of a document and the networks of tenants.
type attachment struct {
	// segment names what the interface is on. The interfaces of several routers may have one.
	segment string
	// arrived matches the frames that came in on the interface.
	arrived module.Match
	// choose makes it the interface to go out on, and chosen then matches.
	choose module.Actions
	chosen module.Match
	// retag gives a routed frame the interface's VLAN.
	retag module.Actions
	// tunnelKeys divides the frames of this host's own ports by the key that a tunnel gives them.
	tunnelKeys []tunnelKey
	// flood reaches everyone on the interface.
	flood []outPort
	// viaChain, if set, is used in place of a local neighbour's port, so that the packet meets that port's filters.
	viaChain *outPort
	// A neighbour on a tenant's network may also be behind tunnel, at any of peers.
	tunnel module.PortName
	peers  []netip.Addr
	// uplink is the port to a physical network, if any, and since is when it came up.
	uplink module.PortName
	since  uint64
}

type tunnelKey struct {
	// port is empty for all of them.
	port module.PortName
	key  uint32
}

// An outPort is where a frame is sent. A tunnel needs the key and the remote host, and the loop port needs the key.
type outPort struct {
	port module.PortName
	key  uint32
	host netip.Addr
	// vlan is that of the interface. A routed frame has it already.
	vlan vlan
}

// reaches reports whether a port is one that the interface's neighbours can be behind.
func (p *localInterface) reaches(w outPort) bool {
	if p.viaChain != nil && w.host.IsValid() {
		return w.port == p.tunnel && w.key == p.viaChain.key && slices.Contains(p.peers, w.host)
	}
	return w.port == p.uplink && w.vlan == p.vlan || slices.Contains(p.flood, w)
}

func (w outPort) output() module.Actions {
	var key, host module.Actions
	if w.key != 0 {
		key = module.TunnelID.Set(w.key)
	}
	if w.host.IsValid() {
		host = module.TunnelDst.Set(w.host)
	}
	return module.Do(key, host, module.OutputTo(w.port))
}

// tunnel returns the port from here to another host, and whether both have a tunnel.
func tunnel(here, there module.Host, key uint32) (outPort, bool) {
	return outPort{port: here.Tunnel.Port, key: key, host: there.Tunnel.Address}, here.Tunnel.Port != "" && there.Tunnel.Address.IsValid()
}

// on returns the instance of a host. It calls attach for each interface that the host has.
func (d *config) on(here module.Host, p placement, attach func(*iface) attachment) *instance {
	r := &instance{config: d, placement: p, here: here, isGateway: p.active().ID == here.ID, isRouting: p.routesOn(here)}
	for _, l := range d.ifaces {
		claims := []claim{{l.mac, slices.Concat(l.addresses, l.virtual), r.isGateway}}
		if l == d.gateway {
			claims = r.claimOutside(claims[0])
		}
		if len(claims) > 0 {
			r.local = append(r.local, &localInterface{l, attach(l), claims})
		}
	}
	r.outside = r.localInterface(d.gateway)
	return r
}

// claimOutside adds the floating IPs to the gateway's claim, and keeps what belongs here.
func (r *instance) claimOutside(gateway claim) []claim {
	var distributedFloating []claim
	for _, f := range r.floating {
		host, mac := r.home(f, r.gateway)
		if host.ID != r.here.ID {
			continue
		}
		if r.localFloating = append(r.localFloating, f); mac == gateway.mac {
			gateway.addresses = append(gateway.addresses, f.Address)
		} else {
			distributedFloating = append(distributedFloating, claim{mac, []netip.Addr{f.Address}, true})
		}
	}
	if r.isGateway {
		return slices.Insert(distributedFloating, 0, gateway)
	}
	return distributedFloating
}

func (r *instance) localInterface(l *iface) *localInterface {
	if i := slices.IndexFunc(r.local, func(p *localInterface) bool { return p.iface == l }); i >= 0 {
		return r.local[i]
	}
	return nil
}

// routingRules returns the rules that follow those for listening, but for those of known neighbours, which routers share.
func (r *instance) routingRules() []module.Rule {
	if !r.isRouting {
		return nil
	}
	input, marked := r.admittingRules(), admittedBy.Is(r.mark())
	rules := slices.Concat(input, r.filterRules(), r.outboundRules(), r.routeRules(), r.nextHopRules(), r.sourceRules(), r.unresolvedRules())
	for i := len(input); i < len(rules); i++ {
		rules[i].Match = module.And(marked, rules[i].Match)
	}
	return rules
}

func (d *config) mark() uint32 { return d.number<<1 | 1 }

// zone names the router's conntrack zone. A host that becomes the gateway starts
// a new one, as it may know connections untranslated that it must now translate.
func (r *instance) zone() string {
	if r.isGateway {
		return "gateway:" + r.id
	}
	return "router:" + r.id
}

// status is what the API shows of the router.
func (r *instance) status() []string {
	var lines []string
	if r.here.ID != "" {
		lines = append(lines, r.String())
	}
	return append(lines, r.failures...)
}

func (p *localInterface) macs() []module.MAC {
	macs := make([]module.MAC, len(p.claims))
	for i, c := range p.claims {
		macs[i] = c.mac
	}
	return macs
}

// addressed matches the frames that are sent to the router on the interface.
func (p *localInterface) addressed() module.Match {
	return module.And(p.arrived, module.EthDst.Is(p.macs()...))
}

// claimOf returns the claim that has an address.
func (p *localInterface) claimOf(address netip.Addr) (claim, bool) {
	i := slices.IndexFunc(p.claims, func(c claim) bool { return slices.Contains(c.addresses, address) })
	if i < 0 {
		return claim{}, false
	}
	return p.claims[i], true
}

// A ruleList gathers the rules of one stage. It leaves out those that match nothing.
type ruleList struct {
	stage  int
	prefix string
	origin module.Path
	rules  []module.Rule
}

func (l *ruleList) add(rule module.Rule) {
	if rule.Match == module.Never {
		return
	}
	rule.ID, rule.Stage = l.prefix+rule.ID, l.stage
	if rule.Origin == "" {
		rule.Origin = l.origin
	}
	l.rules = append(l.rules, rule)
}

// addQuiet adds a rule that the operator did not write, and that takes what earlier transactions leave.
func (l *ruleList) addQuiet(id string, match module.Match, actions ...module.Actions) {
	l.add(module.Rule{ID: id, Match: match, Actions: module.Do(actions...), Quiet: true, Fallback: true})
}

// addRequired adds a quiet rule that no earlier transaction may take packets from.
func (l *ruleList) addRequired(id string, match module.Match, actions ...module.Actions) {
	l.add(module.Rule{ID: id, Match: match, Actions: module.Do(actions...), Quiet: true})
}
