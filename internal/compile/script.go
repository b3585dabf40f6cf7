package compile

import (
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// A scriptEncoder makes the actions of one rule that has a script, for one protocol.
type scriptEncoder struct {
	*encoder
	slot *slot
	protocol
	// untracked says that the packet comes from the controller.
	untracked bool
}

func (enc *encoder) scripted(sl *slot, p protocol) instructions {
	script := sl.Does.Script
	if at := mtuCheckIn(script); at >= 0 {
		return instructions{actions: (&scriptEncoder{encoder: enc, slot: sl, protocol: p}).run(script[:at]) + checkMTU(sl, script[at].MTU)}
	}
	return enc.scriptPart(sl, p, script)
}

// scriptPart encodes a rule's script from some step to its end.
func (enc *encoder) scriptPart(sl *slot, p protocol, steps lang.Script) instructions {
	a := sl.Does
	actions := (&scriptEncoder{encoder: enc, slot: sl, protocol: p}).run(steps)
	if a.End == lang.Drop && !a.Script.Has(lang.OpDHCP) {
		return enc.drop(a, actions)
	}
	return instructions{actions: actions}
}

func (p protocol) isIP() bool { return p.ethType == fs.EthIP4 || p.ethType == fs.EthIP6 }

func (enc *scriptEncoder) run(script lang.Script) (actions wire.Actions) {
	for i := range script {
		step := enc.step(&script[i], i == len(script)-1)
		if script[i].Op == lang.OpOutput && i > 0 {
			if answer := enc.markAnswer(script[i-1].Edits); answer != "" {
				step = wire.Clone(answer + step)
			}
		}
		actions += step
	}
	return actions
}

func (enc *scriptEncoder) step(step *lang.Step, last bool) (actions wire.Actions) {
	// Leaving the chain forgets what tracking found, which later steps may need.
	leave := func(actions wire.Actions) wire.Actions {
		if last {
			return actions
		}
		return wire.Clone(actions)
	}
	switch sl := enc.slot; step.Op {
	case lang.OpEdit:
		return enc.edits(step.Edits, enc.protocol)
	case lang.OpNext:
		return enc.goTo(enc.number + 1)
	case lang.OpCall:
		return enc.goTo(enc.table(step.Stage))
	case lang.OpOutput:
		return leave(wire.Resubmit(tableDeliver))
	case lang.OpFlood:
		return wire.Clone(toAllPorts + wire.Resubmit(tableDeliver))
	case lang.OpNormal:
		return leave(enc.normal())
	case lang.OpController:
		return leave(wire.Resubmit(tableAdmit) + call(sl.serial, callModule))
	case lang.OpNotify:
		return call(sl.serial, callModule)
	case lang.OpAdmit:
		return wire.Resubmit(tableAdmit)
	case lang.OpChoose:
		choose := enc.choose(sl)
		if choose.next != 0 {
			return choose.actions + enc.goTo(choose.next)
		}
		return choose.actions
	case lang.OpEach:
		if step == enc.copyingStep(sl) {
			return wire.ToGroup(sl.serial)
		}
		for _, edits := range step.Copies {
			actions += wire.Clone(enc.edits(edits, enc.protocol) + enc.goTo(enc.number+1))
		}
		return actions
	case lang.OpSelect:
		return wire.ToGroup(sl.serial)
	case lang.OpClone:
		if !enc.IsInner() {
			actions = load(regNetwork, isCopy, isCopy)
		}
		return wire.Clone(actions + enc.run(step.Body))
	case lang.OpMake:
		return callForStep(sl, step, enc.protocol, meterMade)
	case lang.OpDHCP:
		return callForStep(sl, step, enc.protocol, meterDHCP)
	case lang.OpLookUp:
		return enc.lookUp(step)
	case lang.OpBind:
		return wire.Clone(enc.macBindingKey(step) + callForStep(sl, step, enc.protocol, meterMACBindings))
	case lang.OpCommit, lang.OpTrack, lang.OpTranslate, lang.OpUntrack, lang.OpUseZone:
		return enc.connection(step)
	case lang.OpDrop, lang.OpOpaque:
	}
	return ""
}

// table returns the table of one of the transaction's stages, or 0 for a logical
// one with no flow. In the chain, a stage that it lacks stands for the next.
func (enc *encoder) table(stage int) (number uint8) {
	for _, s := range enc.program.stages {
		switch {
		case s.Txn != enc.Txn || s.Egress || s.IsInner() != (stage < 0):
		case s.Stage == stage || s.Stage > stage && stage >= 0:
			return s.firstTable()
		case stage >= 0:
			number = s.number + 1
		}
	}
	return number
}

// goTo runs a table. Those of the chain expect a packet that has been tracked.
func (enc *scriptEncoder) goTo(table uint8) wire.Actions {
	switch {
	case table == 0:
		return ""
	case enc.untracked && enc.isIP() && !enc.IsInner() && enc.program.needs&needTracking != 0:
		return track(table, "")
	}
	return wire.Resubmit(table)
}

func (enc *scriptEncoder) connection(step *lang.Step) wire.Actions {
	switch c := step.Choice; {
	case step.Op == lang.OpCommit && !enc.IsInner():
		return deferCommit(enc.slot)
	case step.Op == lang.OpCommit:
		return wire.Clone(enc.useZone(step.Zone) + inZone(step.Zone, wire.CTSpec{Commit: true, Actions: writes(step.Commit)}))
	case step.Op == lang.OpUntrack:
		return wire.CTClear() + load(regFlags, 0, lang.FlagTracked)
	case step.Op == lang.OpUseZone && enc.Stage == lang.ZoneStage:
		return enc.selectZone(step.Zone)
	case step.Op == lang.OpUseZone && step.Zone.Name.IsZero():
		return wire.Set(regPortZone, wire.Value{})
	case step.Op == lang.OpUseZone:
		return enc.selectZone(step.Zone) + wire.Move(regZones, 0, regPortZone, 0, 16)
	case step.Op == lang.OpTrack:
		return enc.aroundCT(step.Zone, enc.logicalCT(step, false, ""))
	case c == nil:
		return enc.aroundCT(step.Zone, enc.logicalCT(step, false, existingNAT))
	case len(c.Options) == 1:
		return enc.aroundCT(step.Zone, enc.logicalCT(step, true, translation(c, c.Options[0])))
	}
	return enc.aroundCT(step.Zone, countPass+wire.ToGroup(enc.slot.serial))
}

// logicalCT tracks a logical packet, and sends a copy on with the result.
func (enc *encoder) logicalCT(step *lang.Step, commit bool, nat wire.Actions) wire.Actions {
	return inZone(step.Zone, wire.CTSpec{Commit: commit, Table: enc.table(step.Stage), Actions: nat})
}

// aroundCT surrounds the action that tracks. That may be a group, whose buckets are
// action sets: they keep no order, and a resubmit there would displace the ct.
func (enc *encoder) aroundCT(z lang.Zone, track wire.Actions) wire.Actions {
	return raise(lang.FlagTracked) + countPass + enc.useZone(z) + track + load(regFlags, 0, lang.FlagTracked)
}

// useZone readies the register that inZone reads.
func (enc *encoder) useZone(z lang.Zone) wire.Actions {
	if z.Name.IsZero() {
		return ""
	}
	return enc.selectZone(z)
}

func inZone(z lang.Zone, spec wire.CTSpec) wire.Actions {
	if spec.ZoneField = regPortZone; z.Name.IsZero() {
		return wire.CT(spec)
	}
	if spec.ZoneField = regZones; z.Second {
		spec.ZoneOffset = 16
	}
	return wire.CT(spec)
}

// selectZone puts a named pair in regZones. Which zones those are differs from switch to switch.
func (enc *encoder) selectZone(z lang.Zone) wire.Actions {
	return wire.Set(regArgument, wire.Uint(uint64(enc.portID(z.Name)))) + wire.Resubmit(tableZones)
}
