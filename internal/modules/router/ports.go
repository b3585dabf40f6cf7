package router

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/modules/network"
	"github.com/flowpact/flowpact/module"
)

// transaction returns the whole router. If its rules depend on the fabric, On gives each host's part.
func (d *document) transaction() (*module.Transaction, error) {
	whole, err := d.part(module.Host{}, module.Fabric{}, nil)
	if d.shared || d.gateway != nil {
		whole.On = func(here module.Host, fabric module.Fabric) (*module.Transaction, error) {
			like := whole
			if name, _ := uplinkOf(here, d.uplink); d.shared || name != module.PortName(d.uplink) {
				like = nil
			}
			t, _ := d.part(here, fabric, like) // the document stands, and the status names a service that fails
			return t, nil
		}
	}
	return whole, err
}

// A portMap is a document's ports as one host reaches them.
//
// Each port has a tunnel key, which frames from it and to it carry between hosts.
// So the host that routes can treat remote ports like its own, and the host of a
// port needs to know no address.
type portMap struct {
	*document
	here   module.Host
	fabric module.Fabric
	keys   map[module.PortName]uint32
	// hairpin is the key of the gateway's interface on the loop.
	hairpin uint32
	numbers map[*iface]uint32
}

// part returns one host's transaction. like, if not nil, has the same rules unless a service makes others.
func (d *document) part(here module.Host, fabric module.Fabric, like *module.Transaction) (*module.Transaction, error) {
	if !d.shared || len(fabric.Hosts) == 0 {
		here.Tunnel = module.Tunnel{}
		fabric = module.Fabric{Hosts: []module.Host{here}}
	}
	c := d.mapPorts(here, fabric)
	r := d.on(here, d.place(c.site()), c.attach)
	for _, p := range r.local {
		// An inside address of a router that runs on one switch never moves, so it needs no announcement.
		p.claims[0].announced = p.claims[0].announced && (d.shared || p.iface == d.gateway)
	}
	err := r.notify()

	t := &module.Transaction{Sets: r.sets, Status: r.failures, After: []string{module.Any}, Shadowed: module.Keep, Plumbing: d.plumbing}
	if like != nil && len(r.services) == 0 {
		t.Rules, t.Pacts = like.Rules, like.Pacts
	} else {
		t.Rules = slices.Concat(skipExpiring(r.translateRules()), c.exitRules(), r.answeringRules(), listeningRules(r), r.routingRules(),
			unmark(), c.neighborRules(r), c.segmentRules())
		t.Pacts = c.pacts(r)
	}
	if d.shared {
		t.Status = r.status()
	}
	if d.gateway != nil {
		t.Zones = c.zones(r)
	}
	t.React, t.ReactKey = react([]*instance{r}), string(r.fingerprint())
	t.ReactKey += d.serviceSpecs
	return t, err
}

// plumbing says what a quiet rule stands for.
func (d *document) plumbing(id string) string {
	switch first, rest, _ := strings.Cut(id, ":"); {
	case first == "snat":
		return "the SNAT"
	case first == "from":
		return "the floating IP for " + rest
	case first == gatewayName:
		return "the gateway"
	case d.named(first) != nil:
		return "interface " + first
	}
	return ""
}

// unmark keeps the later stages from a packet that is not the router's, whatever an earlier transaction has left in its register.
func unmark() []module.Rule {
	l := &ruleList{stage: stageInput, origin: "interfaces"}
	l.addQuiet("unmark", module.Not(answering.Is(0)), answering.Set(0), module.Next)
	return l.rules
}

// zones keeps the router's connections apart from those of others that have the same addresses. A reply need not cross
// the router as its request did, so the zone has all packets from or to an inside subnet, by whatever port they come.
func (c *portMap) zones(r *instance) (zones []module.Zone) {
	var subnets []netip.Prefix
	for _, l := range c.ifaces {
		if l != c.gateway {
			subnets = slices.Concat(subnets, l.prefixes(module.IPv4), l.prefixes(module.IPv6))
		}
	}
	inside := module.Or(among(module.Family.Src, subnets), among(module.Family.Dst, subnets))
	for _, p := range r.local {
		match := module.And(p.arrived, module.Or(module.EthDst.Is(p.macs()...), module.EthSrc.Is(p.macs()...), inside))
		zones = append(zones, module.Zone{Name: r.zone(), Match: match, Origin: p.origin})
	}
	if exits := c.exits(); exits != module.Never {
		zones = append(zones, module.Zone{Name: r.zone(), Match: exits, Origin: "interfaces"})
	}
	return append(zones, module.Zone{Name: r.zone(), Match: inside, Fallback: true, Origin: "interfaces"})
}

func (d *document) mapPorts(here module.Host, fabric module.Fabric) *portMap {
	c := &portMap{document: d, here: here, fabric: fabric, keys: map[module.PortName]uint32{}, numbers: map[*iface]uint32{}}
	keys, numbers := newNumbering(network.DocumentKeys.Last-network.DocumentKeys.First+1), newNumbering(maxInterfaces)
	c.hairpin = network.DocumentKeys.First + keys.take(d.id)
	for _, l := range d.ifaces {
		c.numbers[l] = 1 + numbers.take(l.name)
		for _, port := range d.ports[l] {
			if c.keys[port] == 0 { // A frame keeps its tag in a tunnel, so a trunk needs one key.
				c.keys[port] = network.DocumentKeys.First + keys.take(string(port))
			}
		}
	}
	return c
}

func (c *portMap) site() site {
	populated := map[string]bool{}
	for port := range c.byPort {
		if host, plugged := c.fabric.Locate(port.name); plugged {
			populated[host.ID] = true
		}
	}
	return site{
		hosts:   c.fabric.Hosts,
		members: filter(c.fabric.Hosts, func(host module.Host) bool { return populated[host.ID] }),
		hostOf:  func(port string) (module.Host, bool) { return c.fabric.Locate(module.PortName(port)) },
		uplink: func(host module.Host) uplink {
			if c.gateway == nil {
				return noUplinkNeeded
			}
			_, state := uplinkOf(host, c.uplink)
			return state
		},
	}
}

// portTo returns how this host reaches a port of an interface. A port that no host has yet counts as local.
func (c *portMap) portTo(port module.PortName) outPort {
	if there, plugged := c.fabric.Locate(port); plugged && there.ID != c.here.ID {
		if remote, reachable := tunnel(c.here, there, c.keys[port]); reachable {
			return remote
		}
	}
	return outPort{port: port}
}

func (c *portMap) attach(l *iface) attachment {
	w := attachment{segment: l.name, choose: outInterface.Set(c.numbers[l]), chosen: outInterface.Is(c.numbers[l])}
	if slices.ContainsFunc(c.ifaces, func(other *iface) bool { return other.vlan != 0 }) {
		w.retag = l.vlan.set()
	}
	var local []module.PortName
	var remote []uint32
	remotePort := c.here.Tunnel.Port
	for _, port := range c.ports[l] {
		to := c.portTo(port)
		to.vlan = l.vlan
		if w.flood = append(w.flood, to); to.port == port {
			local, w.tunnelKeys = append(local, port), append(w.tunnelKeys, tunnelKey{port, c.keys[port]})
		} else {
			remote = append(remote, to.key)
		}
	}
	if l == c.gateway {
		name, state := uplinkOf(c.here, c.uplink)
		local, w.flood, w.uplink, w.since = []module.PortName{name}, []outPort{{port: name, vlan: l.vlan}}, name, state.Since
		if c.floating != nil {
			remotePort, remote = module.Loop, []uint32{c.hairpin}
		}
	}
	w.arrived = module.And(l.vlan.match(),
		module.Or(module.InPort.Is(local...), module.And(module.InPort.Is(remotePort), module.TunnelID.Is(remote...))))
	return w
}

// eachLocalPort calls f for each port that other hosts may send to, with a match for the frames that they do.
func (c *portMap) eachLocalPort(f func(*iface, module.PortName, module.Match)) {
	if c.here.Tunnel.Port == "" {
		return
	}
	for _, l := range c.ifaces {
		for _, port := range c.ports[l] {
			if c.portTo(port).port == port {
				f(l, port, module.And(module.InPort.Is(c.here.Tunnel.Port), module.TunnelID.Is(c.keys[port]), c.tagOn(l, port)))
			}
		}
	}
}

// exitRules deliver what other hosts have routed to the ports of this one.
func (c *portMap) exitRules() []module.Rule {
	list := &ruleList{stage: stageInput}
	c.eachLocalPort(func(l *iface, port module.PortName, match module.Match) {
		list.origin = l.origin
		list.addQuiet(l.name+":exit:"+string(port), match, module.OutputTo(port))
	})
	return list.rules
}

func (c *portMap) exits() module.Match {
	var matches []module.Match
	c.eachLocalPort(func(_ *iface, _ module.PortName, match module.Match) { matches = append(matches, match) })
	return module.Or(matches...)
}

// neighborRules deliver to the fixed neighbours, and to the router's own outside addresses.
func (c *portMap) neighborRules(r *instance) []module.Rule {
	if !r.isRouting {
		return nil
	}
	var rules []module.Rule
	add := func(id string, p *localInterface, address netip.Addr, byNextHop bool, at location, origin module.Path) {
		rule := known(id+address.String(), p.chosen, address, byNextHop, at.deliver())
		rule.Origin = origin
		rules = append(rules, rule)
	}
	for _, n := range c.neighbors {
		p, at := r.localInterface(n.iface), location{n.mac, c.portTo(n.port)}
		if p == nil {
			continue
		} else if p == r.outside {
			at.outPort = p.flood[0]
		}
		if !linkLocal.Contains(n.address) {
			add("neighbor:", p, n.address, false, at, n.origin)
		}
		add(p.name+":via-neighbor:", p, n.address, true, at, n.origin)
	}
	if r.outside == nil {
		return rules
	}
	own := func(address netip.Addr, host module.Host, mac module.MAC, origin module.Path) {
		at := location{mac, r.outside.flood[0]}
		if host.ID == c.here.ID {
			at.outPort = outPort{port: module.Loop, key: c.hairpin}
		}
		add("hairpin:", r.outside, address, false, at, origin)
	}
	for _, f := range c.floating {
		host, mac := r.home(f, c.gateway)
		own(f.Address, host, mac, f.origin)
	}
	if address, hasAddress := c.gateway.primary(module.IPv4); hasAddress && c.floating != nil {
		own(address, r.active(), c.gateway.mac, c.gateway.origin)
	}
	return rules
}
