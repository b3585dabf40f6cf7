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

// translatedReply has the source that an earlier transaction has given back to it.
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

	profiles := policy.profilesOf(ports)
	out, trusted := policy.filter(t, outbound, stageEgress, profiles), module.Never
	if out.stateful {
		trusted = translatedReply
	}
	out.checkSenders(trusted)
	out.applyGroups()
	in := policy.filter(t, inbound, stageIngress, profiles)
	in.selectByDestination()
	in.deny("opaque", module.And(module.StackedTags, "eth.mcast")) // It may be for any port's address.
	in.stage++
	in.checkReceivers()

	// Other documents, and Neutron, keep their profiles in the same registers.
	clearProfile := func(id string, stage int, actions ...module.Actions) {
		t.Rules = append(t.Rules, module.Rule{
			ID: id, Stage: stage, Origin: "ports", Quiet: true, Fallback: true,
			Match: module.Always, Actions: module.Do(append(actions, module.Next)...),
		})
	}
	clearProfile("egress:other-ports", stageEgress, outbound.profile.Set(0))
	clearProfile("ingress:other-ports", stageIngress, inbound.profile.Set(0))
	clearProfile("leave", stageLeave, outbound.profile.Set(0), inbound.profile.Set(0))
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
		f.addQuiet(p.id(), module.EthDst.Is(macs...), module.Do(f.profile.Set(p.number), module.Next))
	}
	for _, p := range f.all {
		var addresses []netip.Prefix
		for _, port := range p.ports {
			addresses = append(addresses, f.addressesOf(port)...)
		}
		f.addQuiet(p.id()+":routed", module.Or(
			module.In(module.IP4Dst, ofFamily(module.IPv4, addresses)...),
			module.In(module.IP6Dst, ofFamily(module.IPv6, addresses)...),
		), module.Do(f.profile.Set(p.number), module.Next))
	}
}
