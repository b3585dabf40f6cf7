package router

import (
	"fmt"
	"slices"

	"github.com/flowpact/flowpact/module"
)

// segmentRules keep a later transaction's switching from carrying a frame between two interfaces, past the
// router's filters and NAT. Ports that no interface lists are left as they are.
//
// Switching never changes a frame's VLAN, so only interfaces with that tag, or with none, can meet in one.
func (c *portMap) segmentRules() []module.Rule {
	l := &ruleList{origin: "interfaces"}
	between := func(ports []module.PortName) module.Match {
		return module.And(module.Switched, module.InPort.Is(ports...), module.OutPort.Is(ports...))
	}
	byVLAN := map[vlan][]*iface{}
	for _, in := range c.ifaces {
		byVLAN[in.vlan] = append(byVLAN[in.vlan], in)
	}
	var drops []module.Rule
	for _, in := range c.ifaces {
		tagged, others := module.Always, byVLAN[in.vlan]
		if in.vlan != 0 {
			tagged, others = in.vlan.match(), slices.Concat(others, byVLAN[0])
		}
		l.addQuiet(in.name+":segment", module.And(between(c.localPorts(in)), tagged), module.Next)
		if others[0] != in || len(others) == 1 {
			continue
		}
		var ports []module.PortName
		for _, other := range others {
			ports = append(ports, c.localPorts(other)...)
		}
		drops = append(drops, module.Rule{
			ID: fmt.Sprint("segments:", in.vlan), Origin: "interfaces", Quiet: true, Fallback: true, Override: true,
			Match: module.And(between(ports), tagged), Actions: module.Drop,
		})
	}
	if drops == nil {
		return nil
	}
	rules := slices.Concat(l.rules, drops)
	for i := range rules {
		rules[i].Pipeline = module.Egress
	}
	return rules
}

// localPorts returns the names that an interface's ports have on this host.
func (c *portMap) localPorts(l *iface) []module.PortName {
	if l == c.gateway {
		name, _ := uplinkOf(c.here, c.uplink)
		return []module.PortName{name}
	}
	return c.ports[l]
}
