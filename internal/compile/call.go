package compile

import (
	"encoding/binary"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/packet"
)

// These are the reasons for which a packet comes to the controller.
const (
	callModule = iota
	callForTurn
	callToCopy
	callStale
	callToRecheck
	callToJoin
	callToSplit
	callToEnd // no rule translates its connection any more
	callToLog
)

func call(serial, why uint32) wire.Actions { return wire.Controller(callData(serial, why)) }

func callData(serial, why uint32) []byte {
	return binary.BigEndian.AppendUint32(nil, why<<serialBits|serial)
}

// callForStep sends a packet to the controller for one step of a script. The message names the
// step by its position. It also carries the protocol, which is needed to encode the following
// steps.
func callForStep(sl *slot, step *lang.Step, p protocol, meter uint32) wire.Actions {
	place := uint16(0)
	for other := range sl.Does.Script.All() {
		if other == step {
			break
		}
		place++
	}
	data := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(nil, sl.serial), place)
	return policed(sl, step, meter, append(binary.BigEndian.AppendUint16(data, uint16(p.ethType)), byte(p.ipProto), byte(step.Op)))
}

const (
	stepCallSize     = 10
	narrowedCallSize = 4 + len(optionSet{})
)

func callsController(a *lang.Actions) bool {
	return a.Notify || a.End == lang.Controller || a.Choice != nil || copyPasses(a) > 0 ||
		a.Script.Has(lang.OpNotify, lang.OpController, lang.OpMake, lang.OpDHCP, lang.OpBind)
}

// A Call says why a packet came to the controller.
type Call struct {
	Rule      conflict.Ref
	Registers [lang.RuleRegisters]uint32
	TunnelID  uint32
	// Connection is what tracking found, for [Program.Forward].
	Connection uint64
	// Looped says that the packet came in by [lang.Loop].
	Looped bool
	// Answer is set if an action asks the controller to build a packet from this one, such as an
	// ARP or DHCP reply.
	Answer func() (wire.PacketOut, bool)
	// Binding is the flow that put_arp or put_nd asks for. It has no timeout.
	Binding *wire.Flow
	// Recheck returns the request that tells whether the packet's connection is still allowed.
	Recheck func(*Binding) wire.PacketOut
	// Join is set for a fragment. It has the actions of the packet-out for its whole datagram.
	Join wire.Actions
	// Flush is a connection whose choice its rule no longer has. It must go before the packet is resumed.
	Flush *wire.FlushConnections
	// Resume is set for the first packet of a round-robin connection, for that of a flushed one,
	// and for a packet that has recirculated too often to be copied. It takes the connection's turn, and returns
	// the actions of the packet-out that continues the packet.
	Resume func(turn uint64) wire.Actions
	// RoundRobin numbers the rule whose turns are meant, and is zero if Resume needs none.
	RoundRobin uint32
	// Event is set for the packet of a rule that logs.
	Event *Event
	// Whole says that Resume takes a datagram that the controller has joined, and not its fragments.
	Whole bool
}

// Caller returns the rule that sent a packet-in, unless it has gone since.
func (p *Program) Caller(in wire.PacketIn) (Call, bool) {
	if len(in.Userdata) != 4 && len(in.Userdata) != stepCallSize && len(in.Userdata) != narrowedCallSize {
		return Call{}, false
	}
	data := binary.BigEndian.Uint32(in.Userdata)
	switch why := data >> serialBits; {
	case why == callStale:
		data |= uint32(wire.Lookup(in.Metadata, regChoice).Lo) & (1<<serialBits - 1)
	case why == callToRecheck:
		var c Call
		known := p.recheck(&c, in)
		return c, known
	case why == callToJoin:
		return Call{Join: p.joined(in)}, true
	case why == callToSplit:
		return Call{Resume: func(uint64) wire.Actions { return split(in) }}, true
	case why == callToEnd:
		connection, known := connectionIn(in)
		return Call{Flush: &connection}, known
	case why != callForTurn && wire.Lookup(in.Metadata, regNetwork).Lo&isRecheck != 0:
		return Call{}, false // No module is to see it, and nothing is to be made of it.
	case why == callToLog:
		return p.event(in)
	}
	sl, ok := p.callers.Get(&slot{serial: data & (1<<serialBits - 1)})
	if !ok {
		return Call{}, false
	}
	c := Call{Rule: p.chain.Ref(sl.Entry), Connection: connectionOf(in), Looped: wire.Lookup(in.Metadata, regInPort).Lo == noPort}
	if len(in.Packet) <= packet.MaxJoined && len(Frames(in)) > 1 {
		c.Connection |= inFragments
	}
	c.Whole = wire.Lookup(in.Metadata, regNetwork).Lo&isReassembled != 0
	for i := range c.Registers {
		c.Registers[i] = uint32(wire.Lookup(in.Metadata, wire.Reg(i)).Lo)
	}
	if c.TunnelID = uint32(wire.Lookup(in.Metadata, wire.TunID).Lo); p.needs&needTunnel != 0 {
		c.TunnelID = uint32(wire.Lookup(in.Metadata, regNetwork).Lo & idMask(regNetwork))
	}
	if len(in.Userdata) == stepCallSize {
		return c, p.serveStep(&c, sl, in)
	}
	switch data >> serialBits {
	case callModule:
		return c, true
	case callToCopy:
		c.Resume = func(uint64) wire.Actions { return p.copyNow(sl, in) }
		return c, true
	}
	choice := sl.Does.Choice
	if choice == nil {
		return Call{}, false
	}
	if data>>serialBits == callStale {
		p.chooseAgain(&c, sl, in)
		return c, c.Flush != nil
	}
	options := choice.Options
	if len(in.Userdata) == narrowedCallSize {
		options = optionSet(in.Userdata[4:]).only(options)
	}
	if !slices.ContainsFunc(options, lang.Option.IsOffered) {
		return Call{}, false
	}
	c.RoundRobin = sl.serial
	c.Resume = func(n uint64) wire.Actions {
		// The packet is tracked again, in case one that came just before it has already made the
		// choice.
		return restore(in) + picked(turn(options, n)) + track(tableChoose, "")
	}
	return c, true
}

// restore gives a packet-out the pipeline's fields as a packet-in had them.
func restore(in wire.PacketIn) (actions wire.Actions) {
	for _, t := range in.Metadata {
		if f := t.Field; wire.Reg0 <= f && f <= wire.Reg15 || f == regNetwork || f == wire.TunID || f == wire.TunSrc || f == wire.TunDst {
			actions += wire.Set(f, t.Value)
		}
	}
	return actions
}

// serveStep fills in what a step asks for, unless the rule has since lost that step.
func (p *Program) serveStep(c *Call, sl *slot, in wire.PacketIn) bool {
	place := binary.BigEndian.Uint16(in.Userdata[4:])
	proto := protocol{ethType: uint64(binary.BigEndian.Uint16(in.Userdata[6:])), ipProto: uint64(in.Userdata[8])}
	var step *lang.Step
	for step = range sl.Does.Script.All() {
		if place == 0 {
			break
		}
		place--
	}
	if step == nil || place != 0 || step.Op != lang.Op(in.Userdata[9]) {
		return false
	}
	if step.Op == lang.OpBind {
		c.Binding = macBindingFlow(in)
		return c.Binding != nil
	}
	c.Answer = func() (wire.PacketOut, bool) {
		enc := scriptEncoder{encoder: p.encoder(p.stage(*sl.Place)), slot: sl, protocol: proto, untracked: true}
		actions, frame := restore(in)+load(regFlags, 0, lang.FlagTracked), in.Packet
		if step.Op == lang.OpDHCP {
			reply, valid := packet.DHCP(frame, step.Offer, []byte(step.Options))
			if actions += enc.edits(step.Answered(valid), proto); valid {
				frame = reply
			}
		} else {
			var made bool
			if step.Kind == packet.TooBig {
				frame, made = packet.ExceedsMTU(frame, step.MTU)
				actions += p.translateBack(in)
			} else {
				frame, made = packet.Make(step.Kind, frame)
			}
			if !made {
				return wire.PacketOut{}, false
			}
			enc.protocol = proto.after(step.Kind)
			actions += load(regFlags, 0, flagCommit|flagTranslated|0xff<<mirrorProtoAt) + p.needs.mirror(enc.isIP())
			if !sl.Place.IsInner() {
				actions += wire.Set(regMark, wire.Value{})
			}
		}
		return wire.PacketOut{InPort: in.InPort, Actions: actions + enc.run(step.Body), Packet: frame}, true
	}
	return true
}

// after returns the protocol of a packet made from one of p.
func (p protocol) after(kind packet.Kind) protocol {
	switch kind {
	case packet.ARP:
		return protocol{ethType: fs.EthARP}
	case packet.ICMP4:
		return protocol{ethType: fs.EthIP4, ipProto: fs.ProtoICMP4}
	case packet.Reset:
		return p
	case packet.Reject, packet.TooBig:
		return protocol{ethType: p.ethType}
	default:
		return protocol{ethType: fs.EthIP6, ipProto: fs.ProtoICMP6}
	}
}
