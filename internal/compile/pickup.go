package compile

import (
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// Bits of wire.TCPFlags.
const (
	tcpSYN = 0x02
	tcpRST = 0x04
	tcpACK = 0x10
)

// lookedUp is set in regChoice once a segment has been through tablePickUp.
const lookedUp = 1 << 31

// pickUp keeps a ct_select's choice for a TCP connection whose replies go around the switch.
//
// Conntrack has seen the SYN and no answer, so it calls the client's segments invalid: the
// kernel at once, and userspace after one window. Such a connection is replaced by one with
// the same marks that starts in mid-stream. Every other invalid segment stays invalid.
func (l *flowList) pickUp(n needs) {
	if n&needSelect == 0 {
		return
	}
	// No rule has run yet, so their registers are free. They are left as zero.
	const label, mark = wire.XXReg0, wire.Reg4
	save := wire.Move(wire.CTLabel, 0, label, 0, 128) + wire.Move(wire.CTMark, 0, mark, 0, 32)
	put := wire.Move(label, 0, wire.CTLabel, 0, 128) + wire.Move(mark, 0, wire.CTMark, 0, 32)
	goOn := wire.Set(label, wire.Value{}) + wire.Set(mark, wire.Value{}) + load(regChoice, lookedUp, lookedUp) + track(tableChain, "")
	// Only a commit in the other direction deletes a connection, so replacing one takes two.
	force := func(table uint8, actions wire.Actions) wire.Actions {
		return wire.CT(wire.CTSpec{Commit: true, Force: true, ZoneField: regZones, Table: table, Actions: actions})
	}
	selected := func(f wire.Field, value uint64) wire.Term { return bits(f, value, markSelected) }

	for _, ip := range ipVersions {
		add := func(table uint8, priority uint16, actions wire.Actions, terms ...wire.Term) {
			l.add(table, priority, actions, 0, append(terms, ip.family, tcp)...)
		}
		reverse := ip.reverse()
		invalid := []wire.Term{
			// The switch refuses a commit in a flow that names the invalid bit itself.
			state(0, wire.CTStateNew|wire.CTStateEstablished|wire.CTStateReply|wire.CTStateRelated),
			bits(wire.TCPFlags, tcpACK, tcpACK|tcpSYN|tcpRST), bits(regChoice, 0, lookedUp),
		}
		// Userspace shows the marks of an invalid segment's connection. The reversed one is new only if the segment is the client's.
		add(tableChain, priorityUndo, save+reverse+force(tablePickUp, ""), append(invalid, selected(wire.CTMark, markSelected))...)
		add(tablePickUp, 2, reverse+force(0, put)+goOn, state(wire.CTStateNew, 0), selected(mark, markSelected))

		// The kernel does not, but with its ends exchanged the segment passes for a stray reply.
		add(tableChain, priorityUndo, reverse+track(tablePickUp, ""), append(invalid, selected(wire.CTMark, 0))...)
		// Both commits are in one pass, so that the segments behind this one never find the connection reversed.
		add(tablePickUp, 2, save+force(0, "")+reverse+force(0, put)+goOn,
			state(wire.CTStateReply, wire.CTStateNew), selected(wire.CTMark, markSelected), selected(mark, 0))

		add(tablePickUp, 1, reverse+goOn)
	}
}

// reverse exchanges the ends of a TCP segment. Without the ct_clear, the kernel would keep the state that it found for the other direction.
func (ip ipVersion) reverse() wire.Actions {
	return wire.CTClear() + exchange(ip.src, ip.dst) + exchange(wire.TCPSrc, wire.TCPDst)
}

func exchange(a, b wire.Field) wire.Actions {
	return wire.Push(a, 0, a.Bits()) + wire.Move(b, 0, a, 0, a.Bits()) + wire.Pop(b, 0, a.Bits())
}
