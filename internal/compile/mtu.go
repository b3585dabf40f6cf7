package compile

import (
	"slices"

	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// A rule with check_mtu goes on in tableRoutines, where one flow takes the larger packets and another has its remaining actions.
// An exit could not end the first: the switch would take it along into the recirculations of the others.

const largerBit = 31

// mtuCheckIn returns the place of a script's check_mtu, or -1.
func mtuCheckIn(script lang.Script) int {
	return slices.IndexFunc(script, func(step lang.Step) bool { return step.MTU != 0 })
}

func checkMTU(sl *slot, mtu uint16) wire.Actions {
	const ethernetHeader = 14
	// The switch measures the frame, so a VLAN tag comes off meanwhile. The stack would not outlast the check.
	return wire.Move(wire.VLANTCI, 0, regArgument, 0, 16) + untag + wire.CheckLarger(mtu+ethernetHeader, regArgument, largerBit) +
		wire.Move(regArgument, 0, wire.VLANTCI, 0, 16) + load(regArgument, routineMTU|uint64(sl.serial), 1<<largerBit-1) + wire.Resubmit(tableRoutines)
}

// mtuFlows returns those flows. A packet that is too big leaves its connection as it is.
func (enc *encoder) mtuFlows(sl *slot) []wire.Flow {
	script := sl.Does.Script
	at := mtuCheckIn(script)
	if at < 0 {
		return nil
	}
	var out encoded
	key := routineMTU | uint64(sl.serial)
	enc.products(sl.Settled, func(p *product) bool {
		add := func(priority uint16, actions wire.Actions, terms ...wire.Term) {
			m := wire.NewMatch(append(terms, slices.DeleteFunc(slices.Clone(p.common), isRuleSpecific)...)...)
			out.flows = append(out.flows, enc.flow(sl, tableRoutines, priority, m, instructions{actions: actions}))
		}
		add(2, callForStep(sl, &script[at], p.protocol, meterMade), routine(1<<largerBit|key), bits(regNetwork, 0, isReassembled))
		rest := enc.scriptPart(sl, p.protocol, script[at+1:])
		if rest.next != 0 {
			rest.actions += wire.Resubmit(rest.next)
		}
		add(1, rest.actions, bits(regArgument, key, 1<<largerBit-1))
		return true
	})
	out.dropRepeats()
	return out.flows
}

// translateBack returns the actions that make an ICMP error about a translated packet quote it as it was sent.
func (p *Program) translateBack(in wire.PacketIn) wire.Actions {
	flags, zone := wire.Lookup(in.Metadata, regFlags).Lo, uint16(wire.Lookup(in.Metadata, regZones).Lo)
	// The kernel translates an error in the client's direction only for a commit.
	isReply := wire.Lookup(in.Metadata, wire.CTState).Lo&wire.CTStateReply != 0
	undo := func(zone uint16) wire.Actions {
		return wire.CT(wire.CTSpec{Commit: isReply, Zone: zone, Actions: existingNAT})
	}
	switch {
	case flags&flagSecondZone != 0:
		return undo(zone) + undo(zone-1)
	case flags&flagTranslated == 0:
		return ""
	case isReply && p.needs&needSecondZone != 0:
		return undo(zone) + undo(zone+1)
	}
	return undo(zone)
}
