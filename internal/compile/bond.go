package compile

import (
	"maps"
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/switchport"
)

// OpenFlow knows only the members of a bond. The flows here make one port of them.
// The switch picks among the members that have a link, so a bond fails over without
// the controller.

func (p *boundPort) isBond() bool { return p.members[0].Bond.Name == p.name }

func (p *boundPort) numbers() []uint32 {
	numbers := make([]uint32, len(p.members))
	for i, member := range p.members {
		numbers[i] = member.Number
	}
	return numbers
}

// output returns the actions that send a packet out of the port. A bond spreads packets over its
// members only if the far end has agreed to that by LACP.
func (p *boundPort) output() wire.Actions {
	switch bond := p.members[0].Bond; {
	case !p.isBond():
		return wire.Output(p.members[0].Number)
	case bond.LACP && bond.Balanced:
		return wire.OutputHashed(p.numbers())
	}
	return wire.OutputFirstLive(p.numbers())
}

// markBackup sets isBackup on a packet that the bond's active member gets as well.
// Without LACP the far end floods to every member, and sends our own floods back.
func (p *boundPort) markBackup() wire.Actions {
	if !p.isBond() || p.members[0].Bond.LACP {
		return ""
	}
	return load(regNetwork, isBackup, isBackup) + wire.LoadFirstLive(regArgument, p.numbers()) + wire.Resubmit(tableBonds) + wire.Set(regArgument, wire.Value{})
}

var unicast = bits(wire.EthDst, 0, 1<<40)

func (b *Binding) bondFlows(interfaces []switchport.Interface, n needs) (l flowList) {
	var floodBonds wire.Actions
	for _, value := range slices.SortedFunc(maps.Keys(b.ports), fs.Value.Compare) {
		port := b.ports[value]
		if !port.isBond() {
			continue
		}
		floodBonds += toBondTable(port.id)
		l.add(tableBonds, 1, port.output(), 0, toPort(port.id))
		for _, member := range port.members {
			from, accept := inPort(member.Number), load(regNetwork, 0, isBackup)
			l.add(tableBonds, 2, "", 0, toPort(port.id), from)
			l.add(tableBonds, 2, accept, 0, toPort(0), from, wire.Exact(regArgument, wire.Uint(uint64(member.Number))))
			if member.Bond.Balanced { // The far end knows each of our addresses behind one member.
				l.add(tableBonds, 1, accept, 0, toPort(0), from, unicast)
			}
		}
	}
	if floodBonds == "" {
		return nil
	}
	l.add(tableDeliver, priorityBackup, "", 0, bits(regNetwork, isBackup, isBackup))
	if n&needEgress != 0 {
		return l // That has its own flood.
	}
	return append(l, floodFlows(interfaces, floodBonds)...)
}

func toBondTable(key uint32) wire.Actions {
	return wire.Set(regOutPort, wire.Uint(uint64(key))) + wire.Resubmit(tableBonds)
}

// floodFlows take the place of the switch's own flood, which would use every member.
func floodFlows(interfaces []switchport.Interface, flood wire.Actions) (l flowList) {
	const outputsInAFlow = 2048
	plain := slices.DeleteFunc(slices.Clone(interfaces), func(i switchport.Interface) bool { return i.Bond.Name != "" })
	for chunk := range slices.Chunk(plain, outputsInAFlow) {
		var outputs wire.Actions
		for _, i := range chunk {
			outputs += wire.Output(i.Number)
		}
		key := uint32(len(l) + 1) // far below the id of any bond
		l.add(tableBonds, 1, outputs, 0, toPort(key))
		flood += toBondTable(key)
	}
	l.add(tableDeliver, priorityBondFlood, wire.Resubmit(tableAdmit)+flood, 0, toPort(wire.PortFlood&0xffff), bits(regFlags, 0, lang.FlagLoopback))
	return l
}
