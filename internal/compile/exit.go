package compile

import (
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// forward matches the packets of a connection's client. An ICMP error belongs to another connection, and has no say in its fate.
var forward = state(0, wire.CTStateReply|wire.CTStateRelated|wire.CTStateInvalid)

// commitsAtExit are the needs that make tableAdmit commit connections.
const commitsAtExit = needCommits | needAdmission | needUndo4 | needUndo6

// exit stores a connection once the whole chain has forwarded its packet, and
// cuts it once the chain drops one. Committing any sooner would let replies
// past a later filter, and would stop a later rule from translating.
func (l *flowList) exit(n needs) {
	l.add(tableDeliver, 2, wire.Clone(load(regFlags, 0, lang.FlagLoopback)+wire.Set(wire.InPort16, wire.Uint(noPort))+wire.Resubmit(tableDeliver)), 0,
		bits(regFlags, lang.FlagLoopback, lang.FlagLoopback))
	l.add(tableDeliver, 1, wire.Resubmit(tableAdmit)+wire.OutputField(regOutPort, 0, 16), 0, bits(regOutPort, 0, firstPortID))
	l.add(tableDeliver, priorityMiss, "", 0)

	var first, tunnelID wire.Actions
	if n&needEgressState != 0 {
		first = saveState // A packet that goes to the controller meets egress afterwards, and a commit forgets the state.
	}
	if n&needTunnel != 0 {
		tunnelID = wire.Move(regNetwork, 0, wire.TunID, 0, tunnelIDBits)
	}
	last := tunnelID
	if n&needCommits != 0 {
		last += wire.Resubmit(tableMark)
	}
	leave := func(priority uint16, commit wire.Actions, terms ...wire.Term) {
		if commit != "" {
			l.addIP(tableAdmit, priority, first+commit+last, 0, terms...)
		} else if first+last != "" {
			l.add(tableAdmit, priority, first+last, 0)
		}
		l.withRecheck(n, tableAdmit, priority+1, first, commit+last, terms...)
	}
	leave(priorityLeave, "")
	if n&needDNAT != 0 || n&needCommits != 0 {
		leave(priorityCommit, n.plainCommit(), state(wire.CTStateNew, 0), bits(regFlags, flagCommit, flagCommit))
	}
	if n&needAdmission != 0 {
		leave(priorityAdmit, admit, forward, bits(wire.CTMark, 0, markAdmitted))
		l.addIP(tableDeny, 1, commit(0, load(wire.CTMark, 0, markAdmitted)), 0, forward, bits(wire.CTMark, markAdmitted, markAdmitted))
		l.add(tableDeny, priorityMiss, "", 0)
	}
	if n&(needAdmission|needTag) != 0 {
		// A connection whose choice no rule has made again must end, as it would not know its new replies.
		for bit := uint64(1 << markTagAt); bit < markSelected; bit <<= 1 {
			l.add(tableAdmit, priorityOrphan, first+call(0, callToEnd)+tunnelID, 0,
				forward, bits(wire.CTMark, bit, bit<<1-1<<markTagAt), bits(regFlags, 0, flagTranslated|flagSecondZone))
		}
	}
	if n&needCopies != 0 && n&(commitsAtExit|needTag) != 0 {
		// Only the packet itself decides what becomes of its connection.
		copied := bits(regNetwork, isCopy, isCopy)
		l.add(tableAdmit, priorityCopy, first+tunnelID, 0, copied)
		l.add(tableDeny, 2, "", 0, copied)
	}
}

// plainCommit is what flagCommit asks for. Beside DNAT it leaves a mark, by which a repeated SYN is not checked for a clash again.
func (n needs) plainCommit() wire.Actions {
	if n&(needDNAT|needAdmission) == needDNAT {
		return admit
	}
	return commit(0, "")
}

// loop has what is sent out of [lang.Loop] enter the chain again.
func (l *flowList) loop(n needs) {
	if n&needTunnel == 0 {
		return
	}
	fresh := wire.CTClear() + load(regNetwork, 0, stateSaved|isHairpin|helperBits)
	for _, f := range []wire.Field{wire.XXReg0, wire.XXReg1, wire.XXReg2, wire.XXReg3, wire.TunSrc, wire.TunDst} {
		fresh += wire.Set(f, wire.Value{})
	}
	reenter, toLoop := wire.Resubmit(tableAdmit)+wire.Clone(fresh+enter), wire.Exact(regOutPort, wire.Uint(noPort))
	back := bits(regFlags, lang.FlagLoopback, lang.FlagLoopback)
	l.add(tableDeliver, priorityLoop+3, reenter, 0, toLoop, back)
	l.add(tableDeliver, priorityLoop+2, "", 0, toLoop, wire.Exact(regInPort, wire.Uint(noPort)))
	l.add(tableDeliver, priorityLoop, reenter, 0, toLoop)
	if n&commitsAtExit != 0 {
		// After a commit the switch takes the packet for untracked and skips ct_clear, while the
		// datapath keeps its connection for the next pass. A clone shields it, if it holds a ct itself.
		reenter = wire.Clone(wire.Resubmit(tableAdmit)+track(0, "")) +
			wire.Move(regNetwork, 0, wire.TunID, 0, tunnelIDBits) + wire.Clone(fresh+enter)
		l.addIP(tableDeliver, priorityLoop+4, reenter, 0, toLoop, back)
		l.addIP(tableDeliver, priorityLoop+1, reenter, 0, toLoop)
	}
}
