package secgroup

import (
	"fmt"
	"net/netip"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// A direction is ingress or egress, as seen from the machine behind a port.
type direction struct {
	name   string
	egress bool
	// class holds the number of the port's class, and 0 if it is not secured.
	class module.Field[uint32]
	// peerMAC and peer are the fields of the far end.
	peerMAC module.Field[module.MAC]
	peer    func(module.Family) module.Field[netip.Addr]
}

// Each direction has its own register, so that the engine need not follow the sender's class past its own filter.
var (
	outbound = direction{"egress", true, "reg2", module.EthDst, module.Family.Dst}
	inbound  = direction{"ingress", false, topology.Receivers, module.EthSrc, module.Family.Src}
)

func (d direction) bit(n int) module.Match { return module.Match(fmt.Sprintf("%s[%d]", d.class, n)) }

// A filter adds the rules of one direction to a transaction, which must keep their order.
type filter struct {
	*Policy
	direction
	classes
	into *module.Transaction
	// pipeline and stage are where the next rule goes.
	pipeline module.Pipeline
	stage    int
}

func (p *Policy) filter(t *module.Transaction, d direction, stage int, of classes) *filter {
	return &filter{Policy: p, direction: d, classes: of, into: t, stage: stage}
}

// PortSecurity is the part of a host's filters that follows from its ports alone, so it
// can be kept while the rules and the remote members of groups change.
type PortSecurity struct {
	classes
	// Egress checks what the ports send, in three stages.
	Egress []module.Rule
	// Classes gives the class of each secured port, which must be in [topology.Receivers] for [Policy.Ingress].
	Classes map[module.PortName]uint32
	stage   int
}

// Secure returns the port security of some ports, from a stage on. The rules of services go at the head
// of its third stage, where sources have been checked and the groups have not yet been applied.
func (p *Policy) Secure(stage int, ports []*topology.Port, services ...module.Rule) *PortSecurity {
	t := new(module.Transaction)
	for _, rule := range services {
		rule.Stage = stage + 2
		t.Rules = append(t.Rules, rule)
	}
	f := p.filter(t, outbound, stage, p.classesOf(ports))
	f.checkSenders(module.Never)
	g := &PortSecurity{classes: f.classes, Egress: t.Rules, Classes: make(map[module.PortName]uint32, len(ports)), stage: f.stage}
	for _, class := range f.all {
		for _, port := range class.ports {
			g.Classes[port.Interface] = class.number
		}
	}
	return g
}

// Egress adds the groups' rules to a transaction that ends in g.Egress.
func (p *Policy) Egress(t *module.Transaction, g *PortSecurity) {
	p.filter(t, outbound, g.stage, g.classes).applyGroups()
}

// Ingress adds one stage that checks the frames for the secured ports.
func (p *Policy) Ingress(t *module.Transaction, stage int, g *PortSecurity) {
	p.filter(t, inbound, stage, g.classes).checkReceivers()
}

// checkSenders does not check the source of the packets that match trusted.
func (f *filter) checkSenders(trusted module.Match) {
	if len(f.all) == 0 {
		return
	}
	f.selectBy(module.InPort)
	f.stage++
	f.checkSources(trusted)
	f.stage++
	f.passSendersControl()
}

func (f *filter) checkReceivers() {
	if len(f.all) == 0 {
		return
	}
	f.pass("link-control", f.secured(receiversControl))
	f.applyGroups()
}

// selectBy finds the class of the port in a field.
func (f *filter) selectBy(port module.Field[module.PortName]) {
	for _, p := range f.all {
		names := make([]module.PortName, len(p.ports))
		for i, port := range p.ports {
			names[i] = port.Interface
		}
		f.addQuiet(p.id(), port.Is(names...), module.Do(f.class.Set(p.number), module.Next))
	}
}

func (f *filter) applyGroups() {
	if len(f.all) == 0 {
		return
	}
	if f.stateful {
		stateful := f.bit(statefulBit)
		f.deny("invalid", module.And(stateful, module.CTInvalid))
		// A later fragment shows no ports, so it passes only as part of an admitted connection.
		f.pass("replies", module.And(stateful, module.CTAdmitted, module.Or(module.CTReply, module.CTRelated, module.LaterFragment)))
		// Without this, a rule for the other direction would keep half of a cut connection alive.
		f.deny("cut", module.And(stateful, module.CTReply))
	}
	for i := range f.groups {
		if numbers := f.byGroup[f.groups[i].ID]; numbers != nil {
			members := f.class.Is(numbers...)
			for _, r := range f.groups[i].Rules {
				if r.Egress == f.egress {
					f.allow(members, r)
				}
			}
		}
	}
	f.deny("default", f.secured(module.Always))
}

func (f *filter) allow(members module.Match, r topology.SecurityRule) {
	add := func(id string, peers module.Match) {
		if match := module.And(members, peers, service(r)); match != module.Never {
			f.into.Rules = append(f.into.Rules, module.Rule{
				ID: id, Pipeline: f.pipeline, Stage: f.stage, Origin: f.origins[r.ID], Match: match, Actions: module.Next,
			})
		}
	}
	peer := f.peer(r.Family)
	switch {
	case r.RemoteGroup != "" || r.RemoteAddressGroup != "":
		set := setOf(r)
		remote := f.remotes[set]
		if remote == nil {
			return
		}
		if remote.has(r.Family) {
			if f.into.Sets == nil {
				f.into.Sets = map[string][]string{}
			}
			f.into.Sets[string(set)] = remote.prefixes
			add(r.ID, module.InSet(peer, set))
		}
		add(r.ID+":pairs", f.widePairs(remote, r.Family))
	case r.RemotePrefix.Bits() > 0:
		add(r.ID, module.In(peer, r.RemotePrefix))
	default:
		add(r.ID, r.Family.Match())
	}
}

func (f *filter) widePairs(r *remote, family module.Family) module.Match {
	var pairs []module.Match
	for _, w := range r.wide {
		if module.FamilyOf(w.prefix.Addr()) != family {
			continue
		}
		pair := module.And(f.peerMAC.Is(w.macs...), module.In(f.peer(family), w.prefix))
		if key := f.keys[w.network]; key != 0 { // another network may have the same MAC
			pair = module.And(topology.OnNetwork.Is(key), pair)
		}
		pairs = append(pairs, pair)
	}
	return module.Or(pairs...)
}

// service matches a rule's protocol, and its ports or ICMP type.
func service(r topology.SecurityRule) module.Match {
	if r.Protocol == nil {
		return module.Always
	}
	protocol := module.Protocol(*r.Protocol)
	switch {
	case r.Ports != nil && protocol.HasPorts():
		return module.InRanges(protocol.DstPort(), *r.Ports)
	case r.Ports != nil:
		return module.Never // the switch cannot see this protocol's ports
	case r.ICMPType != nil:
		icmp := module.Field[uint32]("icmp4")
		if r.Family == module.IPv6 {
			icmp = "icmp6"
		}
		match := (icmp + ".type").Is(uint32(*r.ICMPType))
		if r.ICMPCode != nil {
			match = module.And(match, (icmp + ".code").Is(uint32(*r.ICMPCode)))
		}
		if *r.ICMPType == 0 { // which is what a later fragment shows
			match = module.And(match, module.Not(module.LaterFragment))
		}
		return match
	}
	return module.IPProto.Is(uint32(protocol))
}

func (f *filter) secured(match module.Match) module.Match {
	return module.And(f.bit(securedBit), match)
}

func (f *filter) pass(id string, match module.Match) { f.addQuiet(id, match, module.Next) }

func (f *filter) deny(id string, match module.Match) { f.addQuiet(id, match, module.Drop) }

func (f *filter) addQuiet(id string, match module.Match, actions module.Actions) {
	if match != module.Never {
		f.into.Rules = append(f.into.Rules, module.Rule{
			ID: f.name + ":" + id, Pipeline: f.pipeline, Stage: f.stage, Origin: f.origins[""], Match: match, Actions: actions,
			Quiet: true, Override: actions == module.Drop || actions == module.DropForged,
		})
	}
}
