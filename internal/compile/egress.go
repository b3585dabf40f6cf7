package compile

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/support/cow"
)

// Every output goes by tableDeliver. In a chain with egress rules, that first runs a copy of the packet through
// their tables, whose last leads back to it. So no rule's flows need to know where the second half is.
//
// Egress matches saved copies of the connection's state and mark. Those can also be given to a
// packet that the switch has not tracked: an answer, or one that comes back from the controller.

var saveState = wire.Move(wire.CTState, 0, regNetwork, stateAt, 8) + wire.Move(wire.CTMark, 0, regSavedMark, 0, 32)

// withState saves what [connectionOf] returns.
func withState(connection uint64) wire.Actions {
	return load(regNetwork, connection>>32<<stateAt|stateSaved, 0xff<<stateAt|stateSaved) + wire.Set(regSavedMark, wire.Uint(uint64(uint32(connection))))
}

// connectionOf returns a packet's connection state, and below it the mark.
func connectionOf(in wire.PacketIn) uint64 {
	if state := wire.Lookup(in.Metadata, wire.CTState).Lo; state != 0 {
		return state<<32 | wire.Lookup(in.Metadata, wire.CTMark).Lo
	}
	return wire.Lookup(in.Metadata, regNetwork).Lo>>stateAt&0xff<<32 | wire.Lookup(in.Metadata, regSavedMark).Lo
}

// inFragments is set in a [Call.Connection] if the module gets the fragments of a datagram that egress is to see whole.
const inFragments = 1 << 40

// NeedsJoining reports whether the frames of a [Call.Connection] must be joined for [Program.Forward].
func (p *Program) NeedsJoining(connection uint64) bool {
	return connection&inFragments != 0 && p.needs&needEgress != 0 && p.needs&needReassembly != 0
}

// markAnswer returns what comes between some edits and an output.
func (enc *encoder) markAnswer(edits fs.Edits) wire.Actions {
	if enc.needs&needEgress == 0 || enc.IsInner() || !lang.SendsBack(edits) {
		return ""
	}
	return withState(lang.AnswerState<<32 | markAdmitted)
}

// egress adds the flows that lead into the second half.
func (l *flowList) egress(p *Program) {
	if p.needs&needEgress == 0 {
		return
	}
	enter := load(regNetwork, inEgress, inEgress)
	for _, f := range []wire.Field{wire.XXReg0, wire.XXReg1, wire.Reg8, wire.Reg9} {
		enter += wire.Set(f, wire.Value{})
	}
	enter += wire.Resubmit(p.stages[slices.IndexFunc(p.stages, func(s *stage) bool { return s.Egress })].firstTable())
	if p.needs&needEgressState == 0 {
		l.add(tableDeliver, priorityEgress, wire.Clone(enter), 0, bits(regNetwork, 0, inEgress))
	} else {
		l.add(tableDeliver, priorityEgress, wire.Clone(enter), 0, bits(regNetwork, stateSaved, inEgress|stateSaved))
		l.add(tableDeliver, priorityEgress, wire.Clone(saveState+enter), 0, bits(regNetwork, 0, inEgress|stateSaved))
	}
	if p.needs&needAdmission != 0 {
		// The copies for other ports may well pass.
		l.add(tableDeny, 3, "", 0, bits(regNetwork, isFlooded, isFlooded))
	}
}

// Forward returns the actions of a packet-out that goes through egress and out of a port, if the switch has that.
// The packet has come from another port, with a [Call.Connection].
func (p *Program) Forward(b *Binding, from, to string, connection uint64, tunnelID uint32, isIP bool) (actions wire.Actions, present bool) {
	port := b.port(to)
	if port == nil || p.needs&needEgress == 0 {
		return b.Output(to)
	}
	inPort := uint32(noPort)
	if in := b.port(from); in != nil {
		inPort = in.id
	}
	network := uint64(tunnelID)
	if p.NeedsJoining(connection) {
		network |= isReassembled | wasFragment
	}
	return wire.Set(regInPort, wire.Uint(uint64(inPort))) + wire.Set(regNetwork, wire.Uint(network)) +
		p.needs.mirror(isIP) + withState(connection) + deliverTo(port.id), true
}

func deliverTo(id uint32) wire.Actions {
	return wire.Set(regOutPort, wire.Uint(uint64(id))) + wire.Resubmit(tableDeliver)
}

func testsOutPort(sl *slot) bool { return sl.Match.Fields().Has(fs.OutPort) }

// regroupsPorts reports whether a build may change the result of [Program.portClasses].
func (b *stageBuild) regroupsPorts() bool {
	return b.Egress && (slices.ContainsFunc(b.added, testsOutPort) || slices.ContainsFunc(b.removed, testsOutPort))
}

// portClasses numbers the ports so that no egress rule can tell two with one number apart. Those that it leaves out are in class 0.
func (p *Program) portClasses() map[fs.Value]int {
	classes, last := map[fs.Value]int{}, 0
	for _, s := range p.stages {
		if !s.Egress {
			continue
		}
		for sl := range cow.All(s.slots) {
			for _, b := range sl.Match {
				names, _ := lang.ListedPorts(b.Get(fs.OutPort))
				split := map[int]int{}
				for _, name := range names {
					if split[classes[name]] == 0 {
						last++
						split[classes[name]] = last
					}
					classes[name] = split[classes[name]]
				}
			}
		}
	}
	return classes
}
