// Package secgroup filters what ports send and receive by the groups that they are
// in, and keeps them from sending as anyone else.
//
// It only drops or passes. A [Policy] serves modules that deliver frames
// themselves; the module "secgroup" checks senders ahead of any switch
// or router, and receivers in the chain's egress half.
package secgroup

import (
	"strings"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// Module returns the module "secgroup".
func Module() module.Module { return module.New("secgroup", build) }

const (
	stageSenders = 0
	stageLeave   = 5
	// stageReceivers is in the chain's egress half.
	stageReceivers = 0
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
	t := &module.Transaction{After: []string{module.Any}, Shadowed: module.Keep, Pacts: module.Pacts{Guard: true}, Plumbing: Plumbing}
	if len(ports) == 0 {
		return t, nil
	}

	for _, port := range ports {
		for _, address := range port.Addresses {
			t.Pacts.Neighbors = append(t.Pacts.Neighbors, module.Neighbor{Address: address, MAC: port.MAC, Port: port.Interface})
		}
	}
	classes := policy.classesOf(ports)
	out, trusted := policy.filter(t, outbound, stageSenders, classes), module.Never
	if out.stateful {
		trusted = translatedReply
	}
	out.checkSenders(trusted)
	out.applyGroups()
	out.leave(stageSenders, stageLeave)

	in := policy.filter(t, inbound, stageReceivers, classes)
	in.pipeline = module.Egress
	in.selectBy(module.OutPort)
	in.stage++
	in.checkReceivers()
	in.leave(stageReceivers, in.stage+1)
	for i, rule := range t.Rules {
		t.Rules[i].Log = read.logged[rule.Origin] || spec.Log && rule.Override // Only the drops override.
	}
	return t, nil
}

// Plumbing says what the quiet rules of a filter stand for.
func Plumbing(id string) string {
	switch direction, rest, _ := strings.Cut(id, ":"); {
	case direction != inbound.name && direction != outbound.name:
		return ""
	case rest == "default" || rest == "invalid" || rest == "cut":
		return "the " + direction + " filter of the security groups"
	}
	return "the port security"
}

// leave clears the class of other ports in the stage that finds it, and of all in a last stage.
// Other documents, and Neutron, keep their classes in the same registers.
func (f *filter) leave(first, last int) {
	for i, id := range []string{"other-ports", "leave"} {
		f.into.Rules = append(f.into.Rules, module.Rule{
			ID: f.name + ":" + id, Pipeline: f.pipeline, Stage: []int{first, last}[i], Origin: "ports", Quiet: true, Fallback: true,
			Match: module.Always, Actions: module.Do(f.class.Set(0), module.Next),
		})
	}
}
