package compile

import (
	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// The packets of events pass one of three meters, so that neither allowed traffic nor a busy connection hides a new drop.
const (
	meterDrops = firstEventMeter + iota
	meterPasses
	meterOpenDrops
)

// EventMeters are those that bound a switch's events.
var EventMeters = []wire.Meter{
	{ID: meterDrops, Rate: 200, Burst: 200}, {ID: meterPasses, Rate: 200, Burst: 200}, {ID: meterOpenDrops, Rate: 20, Burst: 20},
}

// logCall returns the actions that make an event of a rule's packet, and leave it as it was.
func logCall(sl *slot) wire.Actions {
	number := uint64(routineLogPass)
	if sl.Audits || sl.Does.End == lang.Drop {
		number = routineLogDrop
	}
	return wire.Push(regArgument, 0, 32) + wire.Push(regMark, 0, 32) + wire.Set(regMark, wire.Uint(uint64(sl.serial))) +
		callRoutine(number) + wire.Pop(regMark, 0, 32) + wire.Pop(regArgument, 0, 32)
}

// events adds the routines of [logCall]. They are for IP alone, because of what [policed] says of ARP. A pass is an event only until its connection is open.
func (l *flowList) events(n needs) {
	if n&needEvents == 0 {
		return
	}
	send := func(meter uint32) wire.Actions { return wire.MeteredController(callData(0, callToLog), meter) }
	const open = fs.CtTrk | fs.CtEst
	l.addIP(tableRoutines, 4, "", 0, routine(routineLogPass), bits(wire.CTState, open, open))
	l.addIP(tableRoutines, 1, send(meterPasses), 0, routine(routineLogPass))
	l.addIP(tableRoutines, 2, send(meterOpenDrops), 0, routine(routineLogDrop), bits(wire.CTState, open, open))
	l.addIP(tableRoutines, 1, send(meterDrops), 0, routine(routineLogDrop))
	if n&needRuleMeters == 0 {
		return
	}
	// ICMP whose type is edited later, as in the answer to a ping, takes the same slow path as ARP. So it must not meet both forms of meter either.
	for _, number := range []uint64{routineLogPass, routineLogDrop} {
		l.add(tableRoutines, 3, send(0), 0, routine(number), ip4, wire.Exact(wire.IPProto, wire.Uint(fs.ProtoICMP4)))
		l.add(tableRoutines, 3, send(0), 0, routine(number), ip6, wire.Exact(wire.IPProto, wire.Uint(fs.ProtoICMP6)))
	}
}

// An Event is what is known of a logged packet beside its bytes.
type Event struct {
	Entry *conflict.Entry
	// outPort is the id of the port that it leaves by, in the egress half.
	outPort uint32
}

// OutPort returns the port that the packet was about to leave by, or "".
func (e *Event) OutPort(b *Binding) string {
	if e.outPort == 0 {
		return ""
	}
	name, _ := b.InPort(b.interfaceOf(e.outPort))
	return name
}

func (p *Program) event(in wire.PacketIn) (Call, bool) {
	sl, known := p.callers.Get(&slot{serial: uint32(wire.Lookup(in.Metadata, regMark).Lo)})
	if !known || !sl.Logs {
		return Call{}, false
	}
	event := &Event{Entry: sl.Entry}
	if sl.Place.Egress {
		event.outPort = uint32(wire.Lookup(in.Metadata, regOutPort).Lo)
	}
	return Call{Rule: p.chain.Ref(sl.Entry), Event: event, Looped: wire.Lookup(in.Metadata, regInPort).Lo == noPort}, true
}
