package datapath

import (
	"encoding/binary"
	"net/netip"
	"time"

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
	call, known := v.chain.Program.Caller(in)
	if !known {
		return false // Its rule has gone since.
	}
	if call.Resume != nil {
		turn := d.turns[call.Turn]
		d.turns[call.Turn]++
		return d.sw.PacketOut(d.life, wire.PacketOut{InPort: in.InPort, Actions: call.Resume(turn), Packet: in.Packet}) == nil
	}
	r := v.reactors[call.Rule.Txn.Name]
	port, present := findPort(v.ports, in.InPort)
	packet := module.Packet{
		Rule: call.Rule.Rule.ID, InPort: port.Name, Frame: in.Packet, Registers: call.Registers, Time: time.Now(),
		TunnelID: uint32(wire.Lookup(in.Metadata, wire.TunID).Lo),
	}
	if from := uint32(wire.Lookup(in.Metadata, wire.TunSrc).Lo); from != 0 {
		packet.TunnelSrc, _ = netip.AddrFromSlice(binary.BigEndian.AppendUint32(nil, from))
	}
	return r != nil && present && r.offer(packet)
}
