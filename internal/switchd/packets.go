package switchd

import (
	"cmp"
	"context"
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/module"
)

// PacketIn passes a packet to whoever asked for it. Calls must not overlap.
func (d *Datapath) PacketIn(in wire.PacketIn) {
	d.packetIns.Add(1)
	if !d.dispatch(in) {
		d.dropped.Add(1)
	}
}

func (d *Datapath) dispatch(in wire.PacketIn) bool {
	v := d.view.Load()
	program := v.chain.Program
	if old := d.retiring.Load(); old != nil && compile.Predates(in, old.transition) {
		program = old.program
	}
	call, known := program.Caller(in)
	if !known {
		return false // Its rule has gone since.
	}
	if call.Flush != nil {
		if flushed := d.sw.FlushConnection(d.life, *call.Flush) == nil; !flushed || call.Resume == nil {
			return flushed
		}
	}
	switch {
	case call.Recheck != nil:
		// The verdict would be that of old flows, and the connection would count as judged by the new.
		return d.Behind() == nil && d.packetOut(d.life, call.Recheck(v.binding)) == nil
	case call.Event != nil:
		return d.report(v, call, in)
	case call.Join != "":
		whole, complete := d.fragments.Add(in.Packet)
		return !complete || d.packetOut(d.life, wire.PacketOut{InPort: in.InPort, Actions: call.Join, Packet: whole}) == nil
	case call.Answer != nil:
		out, made := call.Answer()
		return made && d.packetOut(d.life, out) == nil
	case call.Binding != nil:
		defer d.bindingsPut.raise()
		return d.bindings.offer(*call.Binding)
	case call.Resume != nil:
		var turn uint64
		if call.RoundRobin != 0 {
			turn = d.turns.take(call.RoundRobin, in.Packet, time.Now())
		}
		actions := call.Resume(turn)
		resume := func(frame []byte) bool {
			return d.packetOut(d.life, wire.PacketOut{InPort: in.InPort, Actions: actions, Packet: frame}) == nil
		}
		if call.Whole {
			return resume(in.Packet)
		}
		return eachFrame(in, resume)
	}
	r := v.reactors[call.Rule.Txn.Name]
	port, present := v.binding.InPort(in.InPort)
	if call.Looped {
		port, present = string(module.Loop), true
	}
	packet := module.Packet{
		Rule: call.Rule.Rule.ID, InPort: port, Registers: call.Registers, Named: call.Rule.Txn.Declared.Read(call.Registers), Time: time.Now(),
		TunnelID: call.TunnelID, Connection: call.Connection,
	}
	if from := uint32(wire.Lookup(in.Metadata, wire.TunSrc).Lo); from != 0 {
		packet.TunnelSrc, _ = netip.AddrFromSlice(binary.BigEndian.AppendUint32(nil, from))
	}
	return r != nil && present && eachFrame(in, func(frame []byte) bool {
		packet.Frame = frame
		return r.offer(packet)
	})
}

// packetOut sends a packet into the switch. Open vSwitch loses one that recirculates after it has come in
// by a patch port, unless it first came by a real port. So on a bridge that may have patch ports it starts at the bridge's own.
func (d *Datapath) packetOut(ctx context.Context, out wire.PacketOut) error {
	if d.view.Load().mayHavePatchPorts {
		inPort := uint16(cmp.Or(out.InPort, wire.PortController))
		out.InPort, out.Actions = wire.PortLocal, wire.Set(wire.InPort16, wire.Uint(uint64(inPort)))+out.Actions
	}
	return d.sw.PacketOut(ctx, out)
}

// eachFrame passes on a packet, or its fragments until one is not taken.
func eachFrame(in wire.PacketIn, take func([]byte) bool) bool {
	for _, frame := range compile.Frames(in) {
		if !take(frame) {
			return false
		}
	}
	return true
}
