// Package secgroup filters what ports send and receive by the groups that they are
// in, and keeps them from sending as anyone else.
//
// It only drops or passes. A [Policy] serves modules that deliver frames
// themselves; the module "secgroup" works ahead of any switch or router.
package secgroup

import (
	"net/netip"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// Module returns the module "secgroup".
func Module() module.Module { return module.New("secgroup", build) }

const (
	stageEgress  = 0
	stageIngress = 3
	stageLeave   = 5
)

// translatedReply matches the replies whose source an earlier transaction has translated back.
var translatedReply = module.And(module.CTReply, module.CTAdmitted, module.Or("ct.snat", "ct.dnat"))

func build(spec Spec) (*module.Transaction, error) {
	read, err := spec.read()
	if err != nil {
		return nil, err
	}
	policy := NewPolicy(&read.Topology)
	policy.origins = read.origins
	ports := make([]*topology.Port, len(read.Ports))
	for i := range ports {
		ports[i] = &read.Ports[i]
	}
	// Ingress rules are about the address that a packet is really going to.
	t := &module.Transaction{After: []string{module.Any}, Shadowed: module.Keep}
	if len(ports) == 0 {
		return t, nil
	}

	classes := policy.classesOf(ports)
	out, trusted := policy.filter(t, outbound, stageEgress, classes), module.Never
	if out.stateful {
		trusted = translatedReply
	}
	out.checkSenders(trusted)
	out.applyGroups()
	in := policy.filter(t, inbound, stageIngress, classes)
	in.selectByDestination()
	in.deny("opaque", module.And(module.StackedTags, "eth.mcast")) // It may be for any port's address.
	in.stage++
	in.checkReceivers()

	// Other documents, and Neutron, keep their classes in the same registers.
	clearClass := func(id string, stage int, actions ...module.Actions) {
		t.Rules = append(t.Rules, module.Rule{
			ID: id, Stage: stage, Origin: "ports", Quiet: true, Fallback: true,
			Match: module.Always, Actions: module.Do(append(actions, module.Next)...),
		})
	}
	clearClass("egress:other-ports", stageEgress, outbound.class.Set(0))
	clearClass("ingress:other-ports", stageIngress, inbound.class.Set(0))
	clearClass("leave", stageLeave, outbound.class.Set(0), inbound.class.Set(0))
	return t, nil
}

// selectByDestination finds the port before anything has chosen an output: by the
// frame's MAC, or else by the address, since a router may yet set that MAC.
func (f *filter) selectByDestination() {
	for _, p := range f.all {
		var macs []module.MAC
		for _, port := range p.ports {
			for _, id := range identitiesOf(port) {
				macs = append(macs, id.mac)
			}
		}
		f.addQuiet(p.id(), module.EthDst.Is(macs...), module.Do(f.class.Set(p.number), module.Next))
	}
	for _, p := range f.all {
		var addresses []netip.Prefix
		for _, port := range p.ports {
			addresses = append(addresses, f.addressesOf(port)...)
		}
		f.addQuiet(p.id()+":routed", module.Or(
			module.In(module.IP4Dst, ofFamily(module.IPv4, addresses)...),
			module.In(module.IP6Dst, ofFamily(module.IPv6, addresses)...),
		), module.Do(f.class.Set(p.number), module.Next))
	}
}
