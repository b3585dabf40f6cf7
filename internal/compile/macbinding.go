package compile

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// A MAC binding is an entry of the neighbour table, which put_arp and put_nd fill. Its key is in
// these fields: the IP address, the transaction and the port.
var macBindingFields = []wire.Field{wire.Reg0, wire.Reg1, wire.Reg2, wire.Reg3, regArgument, regOutPort}

// macBindingKey puts a step's arguments in macBindingFields, and a MAC address in eth.src. The
// values pass through the stack, because the arguments may be in those same fields.
func (enc *scriptEncoder) macBindingKey(step *lang.Step) wire.Actions {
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
	return save + enc.macBindingKey(step) + wire.Set(wire.EthDst, wire.Value{}) + wire.Resubmit(tableMACBindings) + putBack
}

func macBindingFlow(in wire.PacketIn) *wire.Flow {
	const source, end = 6, 12
	if len(in.Packet) < end {
		return nil
	}
	var terms []wire.Term
	for _, f := range macBindingFields {
		terms = append(terms, wire.Exact(f, wire.Lookup(in.Metadata, f)))
	}
	return &wire.Flow{
		Table: tableMACBindings, Priority: 1, Match: wire.NewMatch(terms...), Cookie: wire.Lookup(in.Metadata, regArgument).Lo << 32,
		Actions: wire.Set(wire.EthDst, wire.Value(fs.FromBytes(in.Packet[source:end]))),
	}
}

// IsMACBinding reports whether a flow that was read back is a MAC binding of a transaction that
// uses them in p.
func (p *Program) IsMACBinding(f wire.Flow) bool {
	return f.Table == tableMACBindings && slices.ContainsFunc(p.stages, func(s *stage) bool { return s.cookie == f.Cookie && s.needs()&needMACBindings != 0 })
}

// HasMACBindings reports whether any rule learns or looks up neighbours.
func (p *Program) HasMACBindings() bool { return p.needs&needMACBindings != 0 }

// Keeps returns a test of whether a MAC binding that was made under an older program is still
// valid under p. It is valid if its transaction still uses MAC bindings and its port still has the
// same id.
func (p *Program) Keeps(old *Program) func(binding wire.Flow) bool {
	cookies, released := map[uint64]bool{}, map[uint64]bool{}
	for _, s := range p.stages {
		cookies[s.cookie] = cookies[s.cookie] || s.needs()&needMACBindings != 0
	}
	for name, id := range old.ports.ids {
		if p.ports.ids[name] != id {
			released[uint64(id)] = true
		}
	}
	return func(binding wire.Flow) bool {
		return cookies[binding.Cookie] && (len(released) == 0 || !released[wire.Lookup(binding.Match.Terms(), regOutPort).Lo])
	}
}
