package compile

import (
	"cmp"
	"maps"
	"slices"
	"time"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/switchport"
	"github.com/flowpact/flowpact/module"
)

// The switch's own NORMAL and FLOOD do not tell which ports they use, so egress cannot follow them. In a chain
// that has egress rules, the flows here do their work, from the VLANs and bonds in the switch's database.
// Ports that no egress rule tells apart are one class, and a flooded frame crosses egress once for each class.
//
// A switched frame has the tag of its VLAN until it leaves.

// These are values of regOutPort beyond the ids of ports.
const (
	toNormal = wire.PortNormal & 0xffff
	toFlood  = wire.PortFlood & 0xffff
	// toLearnt has the number of the port that a frame's destination was learnt on below it, or 0.
	toLearnt = 1 << 24
	// toList has the number of a part of a long list of actions below it.
	toList = 2 << 24
)

// These are Open vSwitch's defaults.
const (
	defaultAgeing       = 5 * time.Minute
	defaultMACTableSize = 8192
)

// normal returns the actions that switch a frame. The switch's own judges the input port itself, with its VLAN and its bond.
func (enc *encoder) normal() wire.Actions {
	switch enc.needs & (needEgress | needReassembly) {
	case 0:
		return wire.Resubmit(tableAdmit) + wire.Output(wire.PortNormal)
	case needReassembly:
		return load(regFlags, 0, lang.FlagLoopback) + deliverTo(toNormal)
	}
	return wire.Clone(load(regFlags, lang.FlagSwitched, lang.FlagSwitched|lang.FlagLoopback) + deliverTo(toNormal))
}

// reserved holds the destinations that a bridge does not forward: IEEE's, Extreme's and Cisco's.
var reserved = []wire.Term{
	bits(wire.EthDst, 0x0180c2000000, 0xfffffffffff0),
	bits(wire.EthDst, 0x00e02b000000, 0xffffffffffff), bits(wire.EthDst, 0x00e02b000004, 0xfffffffffffd),
	bits(wire.EthDst, 0x01000c000000, 0xffffffffffff), bits(wire.EthDst, 0x01000ccdcdcd, 0xffffffffffff),
	bits(wire.EthDst, 0x01000ccccccc, 0xfffffffffffe), bits(wire.EthDst, 0x01000cccccc0, 0xfffffffffff8),
}

// A switcher makes the flows for one switch.
type switcher struct {
	flowList
	*Binding
	classes map[fs.Value]int
	// ports has each port once, and a bond in place of its members.
	ports []*boundPort
	lists uint32
}

func (p *Program) switchingFlows(b *Binding, sw Switch) flowList {
	if p.needs&needEgress == 0 || p.needs&(needNormal|needFlood) == 0 {
		return nil
	}
	s := &switcher{Binding: b, classes: p.portClasses()}
	for _, i := range sw.Interfaces {
		if port := cmp.Or(b.port(i.Bond.Name), b.inPorts[i.Number]); port != nil && port.members[0].Number == i.Number {
			s.ports = append(s.ports, port)
		}
	}
	if p.needs&needFlood != 0 {
		s.flood(s.ports, priorityFlood, toPort(toFlood), 0, bits(regFlags, 0, lang.FlagSwitched))
	}
	if p.needs&needNormal != 0 {
		b.Blind = len(sw.Interfaces) > 0 && !slices.ContainsFunc(sw.Interfaces, func(i switchport.Interface) bool { return i.Described })
		s.normal(sw.MACTable)
	}
	return s.flowList
}

func inVLAN(vlan uint16) wire.Term {
	if vlan == 0 {
		return bits(wire.VLANTCI, 0, 0x0fff) // It may have a tag with a priority alone.
	}
	return bits(wire.VLANTCI, uint64(vlan)|wire.VLANPresent, 0x1fff)
}

var (
	untag    = wire.Set(wire.VLANTCI, wire.Value{})
	switched = bits(regFlags, lang.FlagSwitched, lang.FlagSwitched)
)

func (s *switcher) normal(table module.MACTable) {
	lookUp := wire.Set(regOutPort, wire.Uint(toLearnt)) + wire.Resubmit(tableMACBindings) + wire.Resubmit(tableDeliver)
	learn := wire.LearnPorts(regOutPort, uint16(cmp.Or(table.Ageing, defaultAgeing)/time.Second), uint32(cmp.Or(table.Size, defaultMACTableSize)))
	if s.Blind {
		// Known destinations are left to the bridge, which keeps its VLANs apart. It learns from a frame that goes nowhere.
		learn += wire.Clone(wire.Move(wire.EthSrc, 0, wire.EthDst, 0, 48) + wire.Output(wire.PortNormal))
		s.add(tableDeliver, priorityEgress, wire.Resubmit(tableAdmit)+wire.Output(wire.PortNormal), 0, switched, bits(regNetwork, inEgress, inEgress|isFlooded))
	}
	unknown := bits(regOutPort, toLearnt, 0xffff0000)
	s.add(tableDeliver, priorityNowhere, "", 0, toPort(toNormal))
	s.add(tableDeliver, priorityNowhere, "", 0, unknown)
	s.add(tableDeliver, prioritySwitch, lookUp, 0, toPort(toNormal), wire.Exact(wire.InPort16, wire.Uint(noPort)))
	if len(s.ports) > 0 && !s.ports[0].members[0].Switching.ForwardsReserved {
		for _, destination := range reserved {
			s.add(tableDeliver, priorityException, "", 0, toPort(toNormal), destination)
		}
	}

	var trunks []*boundPort
	members := map[uint16][]*boundPort{0: nil}
	for _, port := range s.ports {
		mode := port.members[0].Switching
		if mode.Stacks {
			s.Unswitched = append(s.Unswitched, port.members...)
			continue
		}
		s.switchPort(port, learn+lookUp)
		if mode.HasAll() {
			trunks = append(trunks, port)
		}
		for _, vlan := range vlansOf(mode) {
			members[vlan] = append(members[vlan], port)
		}
	}
	for _, vlan := range slices.Sorted(maps.Keys(members)) {
		ports := slices.Concat(slices.DeleteFunc(members[vlan], hasAllVLANs), trunks)
		if vlan == 0 {
			ports = slices.DeleteFunc(ports, func(port *boundPort) bool { return port.members[0].Switching.Native != 0 })
		}
		s.flood(ports, priorityFlood, unknown, vlan, switched, inVLAN(vlan))
	}
	s.flood(trunks, priorityAnyVLAN, unknown, 0, switched)
}

func vlansOf(mode switchport.Switching) []uint16 {
	return slices.Compact(slices.Sorted(slices.Values(mode.Listed())))
}

// switchPort adds the flows that give a port's frames their VLAN, and that send it the frames for what was learnt on it.
func (s *switcher) switchPort(port *boundPort, then wire.Actions) {
	mode := port.members[0].Switching
	vlans, native := vlansOf(mode), wire.Actions("")
	if mode.Native != 0 {
		native = load(wire.VLANTCI, uint64(mode.Native)|wire.VLANPresent, 0x1fff)
	}
	for _, member := range port.members {
		from, learnt := inPort(member.Number), toPort(toLearnt|member.Number&0xffff)
		if mode.HasAll() || slices.Contains(vlans, mode.Native) {
			s.add(tableDeliver, prioritySwitch, native+then, 0, toPort(toNormal), from, inVLAN(0))
		}
		if mode.HasAll() {
			s.add(tableDeliver, priorityFlood, then, 0, toPort(toNormal), from)
			s.add(tableDeliver, prioritySwitch, deliverTo(port.id), 0, learnt)
			if mode.Native != 0 {
				s.add(tableDeliver, priorityException, deliverTo(toLearnt), 0, learnt, inVLAN(0))
			}
			continue
		}
		for _, vlan := range vlans {
			if vlan != 0 && !mode.Access {
				s.add(tableDeliver, prioritySwitch, then, 0, toPort(toNormal), from, inVLAN(vlan))
			}
			s.add(tableDeliver, prioritySwitch, deliverTo(port.id), 0, learnt, inVLAN(vlan))
		}
	}
	if leavesUntagged(port, mode.Native) && !s.Blind {
		s.add(tableDeliver, priorityEgress, untag+load(regFlags, 0, lang.FlagSwitched)+wire.Resubmit(tableDeliver), 0,
			toPort(port.id), switched, inVLAN(mode.Native), bits(regNetwork, inEgress, inEgress|isFlooded))
	}
}

func leavesUntagged(port *boundPort, vlan uint16) bool {
	mode := port.members[0].Switching
	return (vlan != 0 || mode.Access) && mode.Native == vlan && !mode.TagsNative
}

func hasAllVLANs(port *boundPort) bool { return port.members[0].Switching.HasAll() }

// flood adds the flow that sends a frame through egress once for each class of some ports, and the flows that
// then copy it to the ports of that class. Those that take its VLAN untagged get it last.
func (s *switcher) flood(ports []*boundPort, priority uint16, to wire.Term, vlan uint16, among ...wire.Term) {
	byClass := map[int][]*boundPort{}
	for _, port := range ports {
		class := s.classes[fs.PortValue(port.name)]
		byClass[class] = append(byClass[class], port)
	}
	among = slices.Clip(among)
	copies := []wire.Actions{load(regNetwork, isFlooded, isFlooded)}
	for _, class := range slices.Sorted(maps.Keys(byClass)) {
		outputs, last := []wire.Actions{wire.Resubmit(tableAdmit)}, []wire.Actions{untag}
		for _, port := range byClass[class] {
			output := port.output()
			if port.isBond() {
				output = toBondTable(port.id)
			}
			if leavesUntagged(port, vlan) {
				last = append(last, output)
			} else {
				outputs = append(outputs, output)
			}
		}
		if len(last) > 1 {
			outputs = append(outputs, last...)
		}
		// The class goes through egress as its first port.
		first := byClass[class][0].id
		copies = append(copies, deliverTo(first))
		s.add(tableDeliver, priority, s.join(outputs), 0,
			append(among, toPort(first), bits(regNetwork, inEgress|isFlooded, inEgress|isFlooded), bits(regFlags, 0, lang.FlagLoopback))...)
	}
	s.add(tableDeliver, priority, wire.Clone(s.join(copies)), 0, append(among, to)...)
}

// join returns actions that run a list of any length. What does not fit a flow goes in further ones.
func (s *switcher) join(list []wire.Actions) (joined wire.Actions) {
	const perFlow = 1024
	for part := range slices.Chunk(list, perFlow) {
		var actions []byte
		for _, a := range part {
			actions = append(actions, a...)
		}
		if len(list) <= perFlow {
			return wire.Actions(actions)
		}
		s.lists++
		s.add(tableDeliver, prioritySwitch, wire.Actions(actions), 0, toPort(toList|s.lists))
		joined += deliverTo(toList | s.lists)
	}
	return joined
}
