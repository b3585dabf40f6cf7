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
	a := sl.Does
	actions := (&scriptEncoder{encoder: enc, slot: sl, protocol: p}).run(a.Script)
	if a.End == lang.Drop && !a.Script.Has(lang.OpDHCP) {
		return enc.drop(a, actions)
	}
	return instructions{actions: actions}
}

func (p protocol) isIP() bool { return p.ethType == fs.EthIP4 || p.ethType == fs.EthIP6 }

func (enc *scriptEncoder) run(script lang.Script) (actions wire.Actions) {
	for i := range script {
		actions += enc.step(&script[i], i == len(script)-1)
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
		return enc.onward(enc.number + 1)
	case lang.OpCall:
		return enc.onward(enc.table(step.Stage))
	case lang.OpOutput:
		return leave(wire.Resubmit(tableDeliver))
	case lang.OpFlood:
		return wire.Clone(toAllPorts + wire.Resubmit(tableDeliver))
	case lang.OpController:
		return leave(wire.Resubmit(tableAdmit) + call(sl.serial, callModule))
	case lang.OpNotify:
		return call(sl.serial, callModule)
	case lang.OpAdmit:
		return wire.Resubmit(tableAdmit)
	case lang.OpChoose:
		choose := enc.choose(sl)
		if choose.next != 0 {
			return choose.actions + enc.onward(choose.next)
		}
		return choose.actions
	case lang.OpEach:
		for _, edits := range step.Copies {
			actions += wire.Clone(enc.edits(edits, enc.protocol) + enc.onward(enc.number+1))
		}
		return actions
	case lang.OpSelect:
		return wire.ToGroup(sl.serial)
	case lang.OpClone:
		return wire.Clone(enc.run(step.Body))
	case lang.OpMake:
		return callForStep(sl, step, enc.protocol, meterMade)
	case lang.OpDHCP:
		return callForStep(sl, step, enc.protocol, meterDHCP)
	case lang.OpLookUp:
		return enc.lookUp(step)
	case lang.OpBind:
		return wire.Clone(enc.bindingKey(step) + callForStep(sl, step, enc.protocol, meterBindings))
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
		case s.Txn != enc.Txn || s.IsInner() != (stage < 0):
		case s.Stage == stage || s.Stage > stage && stage >= 0:
			return s.number
		case stage >= 0:
			number = s.number + 1
		}
	}
	return number
}

// onward runs a table. Those of the chain expect a packet that has been tracked.
func (enc *scriptEncoder) onward(table uint8) wire.Actions {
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
		return wire.Clone(enc.inZone(step.Zone, wire.CTSpec{Commit: true, Actions: writes(step.Commit)}))
	case step.Op == lang.OpUntrack:
		return wire.CTClear() + load(regFlags, 0, lang.FlagTracked)
	case step.Op == lang.OpUseZone && enc.Stage == lang.ZoneStage:
		return enc.selectZone(step.Zone)
	case step.Op == lang.OpUseZone && step.Zone.Name.IsZero():
		return wire.Set(regPortZone, wire.Value{})
	case step.Op == lang.OpUseZone:
		return enc.selectZone(step.Zone) + wire.Move(regZones, 0, regPortZone, 0, 16)
	case step.Op == lang.OpTrack:
		return enc.explicit(step, false, "")
	case c == nil:
		return enc.explicit(step, false, existingNAT)
	case len(c.Options) == 1:
		return enc.explicit(step, true, translation(c, c.Options[0]))
	}
	return wire.ToGroup(enc.slot.serial)
}

// explicit tracks a logical packet, and sends a copy on with the result.
func (enc *encoder) explicit(step *lang.Step, commit bool, nat wire.Actions) wire.Actions {
	spec := wire.CTSpec{Commit: commit, Table: enc.table(step.Stage), Actions: nat}
	return raise(lang.FlagTracked) + enc.inZone(step.Zone, spec) + load(regFlags, 0, lang.FlagTracked)
}

func (enc *encoder) inZone(z lang.Zone, spec wire.CTSpec) wire.Actions {
	if spec.ZoneField = regPortZone; z.Name.IsZero() {
		return wire.CT(spec)
	}
	if spec.ZoneField = regZones; z.Second {
		spec.ZoneOffset = 16
	}
	return enc.selectZone(z) + wire.CT(spec)
}

// selectZone puts a named pair in regZones. Which zones those are differs from switch to switch.
func (enc *encoder) selectZone(z lang.Zone) wire.Actions {
	return wire.Set(regArgument, wire.Uint(uint64(enc.portID(z.Name)))) + wire.Resubmit(tableZones)
}

// A binding is found by these fields: its transaction, its port and its address.
var bindingFields = []wire.Field{wire.Reg0, wire.Reg1, wire.Reg2, wire.Reg3, regArgument, regOutPort}

// bindingKey puts a step's arguments in bindingFields, and a MAC address in eth.src. It
// goes by way of the stack, as the arguments may be in those very fields.
func (enc *scriptEncoder) bindingKey(step *lang.Step) wire.Actions {
	var pushes, pops wire.Actions
	move := func(pieces []fs.Slice, to wire.Field) {
		at := 0
		for _, s := range pieces {
			if isPort(s.Field) {
				s.Bits = portIDBits
			}
			pushes += wire.Push(enc.field(s.Field), s.Offset-lowestBit[s.Field], s.Bits)
			pops, at = wire.Pop(to, at, s.Bits)+pops, at+s.Bits
		}
	}
	move(step.Port, regOutPort)
	move(step.Address, wire.XXReg0)
	move(step.MAC, wire.EthSrc)
	const mappedIPv4 = 0xffff << 32 // an IPv6 address overwrites it
	return pushes + wire.Set(wire.XXReg0, wire.Uint(mappedIPv4)) + pops + wire.Set(regArgument, wire.Uint(enc.cookie>>32))
}

func (enc *scriptEncoder) lookUp(step *lang.Step) wire.Actions {
	var save, putBack wire.Actions
	for _, f := range []wire.Field{wire.XXReg0, regOutPort} {
		save, putBack = save+wire.Push(f, 0, f.Bits()), wire.Pop(f, 0, f.Bits())+putBack
	}
	return save + enc.bindingKey(step) + wire.Set(wire.EthDst, wire.Value{}) + wire.Resubmit(tableBindings) + putBack
}

func bindingFlow(in wire.PacketIn) *wire.Flow {
	const source, end = 6, 12
	if len(in.Packet) < end {
		return nil
	}
	var terms []wire.Term
	for _, f := range bindingFields {
		terms = append(terms, wire.Exact(f, wire.Lookup(in.Metadata, f)))
	}
	return &wire.Flow{
		Table: tableBindings, Priority: 1, Match: wire.NewMatch(terms...), Cookie: wire.Lookup(in.Metadata, regArgument).Lo << 32,
		Actions: wire.Set(wire.EthDst, wire.Value(fs.FromBytes(in.Packet[source:end]))),
	}
}

// HasBindings reports whether any rule learns or looks up neighbours.
func (p *Program) HasBindings() bool { return p.needs&needBindings != 0 }
