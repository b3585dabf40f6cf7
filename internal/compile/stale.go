package compile

import (
	"net/netip"

	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// A connection is stale if its rule no longer has the option that it took, or if it is older than
// its rule and took none. Its next packet shows that, and goes to the controller, which flushes
// the connection and has the packet choose again. Nothing needs to remember what has changed, so
// this also holds for a switch that was away, and no other connection is touched.

var callToFlush = call(0, callStale)

// translated matches the packets in tableChoose that [translate] has sent there.
var translated = []wire.Term{bits(regChoice, choiceMade, choiceMade), bits(regFlags, 0, flagPicked)}

// stale takes the translated packets that no rule's [encoder.currentFlows] do.
func (l *flowList) stale(n needs) {
	if n&(needUndo4|needUndo6) != 0 {
		l.add(tableChoose, priorityStale, callToFlush, 0, append(translated, bits(regNetwork, 0, wasFlushed))...)
		l.add(tableChoose, priorityStale, "", 0, append(translated, bits(regNetwork, wasFlushed, wasFlushed))...)
	}
}

var noShift = bits(wire.CTLabel, 0, 0xffff<<labelShiftAt)

// currentFlows let the packets go on that have been translated as one of a rule's options says.
func (enc *encoder) currentFlows(sl *slot) []wire.Flow {
	c := sl.Does.Choice
	if c == nil || c.Kind == lang.Select {
		return nil
	}
	var out encoded
	add := func(priority uint16, first wire.Actions, flags uint64, terms ...wire.Term) {
		goOn := instructions{actions: first + load(regNetwork, flags, flags|wasFlushed) + wire.Resubmit(enc.number+1)}
		m := wire.NewMatch(append(terms, wire.Exact(regChoice, wire.Uint(choiceMade|uint64(sl.serial))), bits(regFlags, 0, flagPicked))...)
		out.flows = append(out.flows, enc.flow(sl, tableChoose, priority, m, goOn))
	}
	results, portless := translations(sl)
	// A port may be in the range before and after a change of the shift, so the connection remembers its own.
	shift, keepsShift := noShift, c.Kind == lang.DNAT && len(c.Options) == 1 && enc.needs&needLabel == 0
	if c.First != 0 {
		shift.Value = wire.Uint(uint64(c.Options[0].Port-c.First) << labelShiftAt)
	} else if c.Options[0].Port != 0 {
		keepsShift = false
	}
	enc.products(conflict.Settled{Entry: &conflict.Entry{Match: results}, Does: sl.Does}, func(p *product) bool {
		p.each(func(m wire.Match) {
			if !keepsShift {
				add(priorityCurrent, "", 0, m.Terms()...)
			} else if add(priorityCurrent, "", 0, append(m.Terms(), state(0, 0), shift)...); shift != noShift {
				add(priorityCurrent, wire.Clone(commit(0, wire.Load(shift.Field, shift.Value, shift.Mask))), 0, append(m.Terms(), state(wire.CTStateNew, 0), noShift)...)
			}
		})
		return true
	})
	if portless {
		// An ICMP error need not come from its connection's address.
		add(priorityCurrent, "", 0, state(wire.CTStateRelated, 0))
	}
	for _, o := range c.Options {
		if c.Kind == lang.DNAT && sl.Match.Overlaps(fromOption(c, o)) {
			add(priorityToItself, "", isHairpin, toItself(c, o)...)
		}
	}
	out.dropRepeats()
	return out.flows
}

// translations returns the addresses and ports that a rule's options give its packets, and whether
// some of those packets have no ports.
func translations(sl *slot) (results fs.Match, portless bool) {
	c := sl.Does.Choice
	address, port := c.Fields()
	for _, b := range sl.Match {
		portless = portless || b.Get(fs.IPProto).Has(fs.V(fs.ProtoICMP4)) || b.Get(fs.IPProto).Has(fs.V(fs.ProtoICMP6))
		for i, o := range c.Options {
			image := sl.Does.Outcomes[min(i, len(sl.Does.Outcomes)-1)].Image(b)
			result := fs.Box{}.Set(fs.EthType, b.Get(fs.EthType)).Set(address, fs.Only(o.Value))
			// The switch may change a source port by itself.
			if ports := image.Get(port); c.Kind == lang.DNAT && b.Fields().Has(port) && ports.Pieces() <= largeSet {
				result = result.Set(fs.IPProto, b.Get(fs.IPProto)).Set(port, ports)
			}
			results = append(results, result)
		}
	}
	return results, portless
}

// chooseAgain fills in the call of a packet whose connection is stale.
func (p *Program) chooseAgain(c *Call, sl *slot, in wire.PacketIn) {
	tracked := func(f wire.Field) wire.Value { return wire.Lookup(in.Metadata, f) }
	connection, known := connectionIn(in)
	if !known {
		return
	}
	c.Flush = &connection
	ip, first := versionOf(connection.Dst.Is6()), protocol{ipProto: uint64(connection.Protocol)}
	actions := restore(in) + wire.Set(ip.src, tracked(ip.ctSrc)) + wire.Set(ip.dst, tracked(ip.ctDst))
	if first.ipProto == fs.ProtoTCP || first.ipProto == fs.ProtoUDP {
		actions += wire.Set(first.field(fs.SrcPort), tracked(wire.CTSrcPort)) + wire.Set(first.field(fs.DstPort), tracked(wire.CTDstPort))
	}
	if tracked(regNetwork).Lo&(wasFragment|isReassembled) == wasFragment {
		return // Its fragments cannot be given their ports back.
	}
	actions += load(regNetwork, wasFlushed, wasFlushed) + load(regFlags, 0, flagTranslated)
	switch enc, choice := p.encoder(p.stage(*sl.Place)), sl.Does.Choice; {
	case !enc.isInline(sl):
		actions += wire.Set(regChoice, wire.Uint(uint64(sl.serial))) + track(tableChoose, "")
	case choice.First != 0:
		actions += enc.take(sl, shifted(choice, int(tracked(wire.CTDstPort).Lo)))
	default:
		actions += enc.take(sl, choice.Options[0])
	}
	c.Resume = func(uint64) wire.Actions { return actions }
}

// connectionIn returns the connection of a packet-in as its client opened it, if the packet has one.
func connectionIn(in wire.PacketIn) (c wire.FlushConnections, known bool) {
	tracked := func(f wire.Field) wire.Value { return wire.Lookup(in.Metadata, f) }
	address := func(f wire.Field) netip.Addr {
		bytes := fs.Value(tracked(f)).Bytes()
		a, _ := netip.AddrFromSlice(bytes[len(bytes)-f.Bits()/8:])
		return a
	}
	ip := versionOf(tracked(wire.CTIPv6Dst) != wire.Value{})
	c = wire.FlushConnections{Zone: uint16(tracked(wire.CTZone).Lo), Protocol: uint8(tracked(wire.CTProto).Lo), Src: address(ip.ctSrc), Dst: address(ip.ctDst)}
	if c.Protocol == fs.ProtoTCP || c.Protocol == fs.ProtoUDP {
		c.SrcPort, c.DstPort = uint16(tracked(wire.CTSrcPort).Lo), uint16(tracked(wire.CTDstPort).Lo)
	}
	return c, c.Protocol != 0
}
