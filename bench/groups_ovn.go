package main

import (
	"cmp"
	"fmt"
)

// ovnGroups is a logical switch with port groups and ACLs. It has neither port
// security nor a default deny, so it does less than flowpact must.
type ovnGroups struct {
	*ovn
	job groupsJob
}

func (j groupsJob) inOVN(b *bridge) (groupsSystem, string) {
	o := ovnGroups{b.startOVN(), j}
	commands := []string{"ls-add ls"}
	for i := range j.ports {
		commands = append(commands, logicalPort("ls", portName(i), portAddress(i)))
	}
	o.change(commands...)
	commands = nil
	for g := range j.groups() {
		commands = append(commands, fmt.Sprintf("pg-add g%d %s", g, list(groupSize, " ", func(i int) string { return portName(g*groupSize + i) })))
	}
	o.change(commands...)
	o.bind(j.portNames()...)
	return o, "ovn"
}

func acl(r groupRule) string {
	return fmt.Sprintf("acl-add g%[1]d to-lport 1000 'outport == @g%[1]d && ip4.src == %s && tcp.dst == %d' allow-related",
		r.group, cmp.Or(r.fromPrefix, fmt.Sprintf("$g%d_ip4", r.fromGroup)), r.port)
}

func (o ovnGroups) applyRules() float64 {
	commands := make([]string, 0, rulesPerGroup*o.job.groups())
	for g := range o.job.groups() {
		for _, rule := range o.job.rulesOf(g) {
			commands = append(commands, acl(rule))
		}
	}
	return o.change(commands...)
}

func (o ovnGroups) addRemotes() {
	o.change(list(o.t.repeats, " -- ", func(k int) string { return logicalPort("ls", remoteName(k), remoteAddress(k)) }))
}

func (o ovnGroups) join(k int) float64 {
	return o.change("--id=@r get Logical_Switch_Port "+remoteName(k), "add Port_Group g0 ports @r")
}

func (o ovnGroups) addRule(r groupRule) float64 { return o.change(acl(r)) }
