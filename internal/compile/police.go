package compile

import (
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// What actions send to the controller passes two meters: one of its input port, and
// then one of the switch. Each kind of action has its own, so that a flood starves
// neither other ports, nor other kinds, nor changes.
const (
	meterMade = 1 + iota
	meterMACBindings
	meterDHCP
	meterKinds = meterDHCP

	// portReplyRate is the limit for one port and kind, in packets a second.
	portReplyRate = 1000
	// switchReplyRate is that for all ports together.
	switchReplyRate = 8 * portReplyRate

	// Ports whose numbers end in the same portMeterBits share their meters. The flows then need not know the switch.
	portMeterBits = 5
	portMeters    = 1 << portMeterBits
	// firstPortMeter is above the meters of rules.
	firstPortMeter  = 1 << 16
	meterRechecks   = firstPortMeter + meterKinds*portMeters
	meterFragments  = meterRechecks + 1
	firstEventMeter = meterFragments + 1
)

// policed returns the actions that send a step's packet to the controller by way of its meters.
//
// A flow's meter ends all that follows it in the datapath, even from inside a clone. So a step after
// which the packet goes on has only the switch's meter, as a part of the call. The two forms are never
// mixed: on the kernel datapath, Open vSwitch 3.1 loops for ever on an edited ARP packet that meets both.
func policed(sl *slot, step *lang.Step, kind uint32, userdata []byte) wire.Actions {
	script := sl.Does.Script
	for len(script) > 0 && script[len(script)-1].Op == lang.OpDrop {
		script = script[:len(script)-1]
	}
	if step.MTU == 0 && (len(script) == 0 || step != &script[len(script)-1]) {
		if sl.meter != 0 {
			return wire.Controller(userdata)
		}
		return wire.MeteredController(userdata, kind)
	}
	return wire.Push(regArgument, 0, 32) +
		wire.Set(regArgument, wire.Uint(uint64(kind-1)<<portMeterBits)) + wire.Move(wire.InPort16, 0, regArgument, 0, portMeterBits) +
		wire.Resubmit(tableRoutines) + wire.Pop(regArgument, 0, 32) + wire.Controller(userdata)
}

// police adds the flows that lead to the meter of each kind of action and group of ports, and on to that of the kind.
func (l *flowList) police(n needs) {
	if n&needReplies == 0 {
		return
	}
	add := func(key, meter uint32, actions wire.Actions) {
		l.add(tableRoutines, 1, actions, 0, wire.Exact(regArgument, wire.Uint(uint64(key))))
		(*l)[len(*l)-1].Meter = meter
	}
	for kind := range uint32(meterKinds) {
		wholeSwitch := meterKinds*portMeters + kind
		add(wholeSwitch, 1+kind, "")
		for bucket := kind * portMeters; bucket < (kind+1)*portMeters; bucket++ {
			add(bucket, firstPortMeter+bucket, wire.Set(regArgument, wire.Uint(uint64(wholeSwitch)))+wire.Resubmit(tableRoutines))
		}
	}
}

func (p *Program) coreMeters() (meters []wire.Meter) {
	if p.needs.rechecks() {
		meters = append(meters, wire.Meter{ID: meterRechecks, Rate: recheckRate, Burst: recheckRate})
	}
	if p.needs&needReassembly != 0 {
		meters = append(meters, wire.Meter{ID: meterFragments, Rate: fragmentRate, Burst: fragmentRate})
	}
	if p.needs&needEvents != 0 {
		meters = append(meters, EventMeters...)
	}
	if p.needs&needReplies == 0 {
		return meters
	}
	for kind := range uint32(meterKinds) {
		meters = append(meters, wire.Meter{ID: 1 + kind, Rate: switchReplyRate, Burst: switchReplyRate})
	}
	for bucket := range uint32(meterKinds * portMeters) {
		meters = append(meters, wire.Meter{ID: firstPortMeter + bucket, Rate: portReplyRate, Burst: portReplyRate})
	}
	return meters
}
