package compile

import (
	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/packet"
)

// The kernel hands on a datagram that it has tracked as one packet. The userspace datapath splits it again, and a later
// fragment shows no ports, nor in IPv6 a protocol. So there the controller joins the fragments of a request, the chain
// judges it whole, and the controller splits it as it leaves. Replies pass by their state, and need none of this.

// fragmentRate is the most fragments a second that a switch sends to be joined.
const fragmentRate = 10_000

// testsTransport reports whether a rule could tell a later fragment from its datagram. Modules' own rules
// for ICMP are about packets that are never fragmented.
func testsTransport(s conflict.Settled) bool {
	fields := s.Match.Fields()
	return fields.Has(fs.SrcPort) || fields.Has(fs.DstPort) || fields.Has(fs.IPProto) && !s.Quiet
}

// reassembly adds the flows that send fragments to be joined, and the result to be split.
func (l *flowList) reassembly(n needs) {
	if n&needReassembly == 0 {
		return
	}
	for _, protocol := range [][]wire.Term{{ip4, udp}, {ip4, tcp}, {ip6}} {
		l.add(tableChain, priorityUndo, wire.MeteredController(callData(0, callToJoin), meterFragments), 0,
			append(protocol, forward, bits(wire.IPFrag, wire.FragAny, wire.FragAny), bits(regNetwork, 0, isReassembled))...)
	}
	leaving := uint64(isReassembled)
	if n&needEgress != 0 {
		leaving |= inEgress
	}
	l.add(tableDeliver, prioritySplit, wire.Resubmit(tableAdmit)+call(0, callToSplit), 0, bits(regNetwork, leaving, leaving))
}

// joined returns the actions that take a datagram into the chain again, by the port that its fragments came in by.
func (p *Program) joined(in wire.PacketIn) wire.Actions {
	actions := restore(in) + load(regNetwork, isReassembled, isReassembled|allPasses)
	if p.needs&needTunnel != 0 {
		actions += wire.Move(regNetwork, 0, wire.TunID, 0, tunnelIDBits)
	}
	if wire.Lookup(in.Metadata, regInPort).Lo == noPort {
		return actions + enter
	}
	return actions + wire.Resubmit(tableIngress)
}

// split returns the actions that send the fragments of such a datagram out.
func split(in wire.PacketIn) wire.Actions {
	return restore(in) + load(regNetwork, 0, isReassembled) + wire.Resubmit(tableDeliver)
}

// Frames returns the frames in which a packet-in's packet can be sent on. The kernel reassembles
// the packets that it tracks and fragments them again on output, but not if they have been to the
// controller.
func Frames(in wire.PacketIn) [][]byte {
	if wire.Lookup(in.Metadata, regNetwork).Lo&wasFragment == 0 {
		return [][]byte{in.Packet}
	}
	return packet.Fragments(in.Packet)
}
