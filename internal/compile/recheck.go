package compile

import (
	"net/netip"
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/packet"
)

// A change reaches a connection with its client's next packet. A TCP client answers whatever it gets, but a UDP client may
// stay silent while replies go on for good. So a UDP connection keeps the epoch of the program that last passed its client's
// packet. A reply that finds another epoch is copied to the controller, which sends an empty request through the chain in
// the client's name. That recheck cuts or flushes the connection as a real packet would, and never leaves the switch.

// recheckRate is the most replies a second that a switch copies. The rest are copied again later.
const recheckRate = 2000

var rechecking = bits(regNetwork, isRecheck, isRecheck)

func (n needs) rechecks() bool {
	return n&(needAdmission|needUndo4|needUndo6) != 0 && n&needLabel == 0
}

// trackedFamilies returns a term for each IP version whose connections the core admits or translates.
func (n needs) trackedFamilies() (families []wire.Term) {
	for i, family := range []wire.Term{ip4, ip6} {
		if n&(needAdmission|needUndo4<<i) != 0 {
			families = append(families, family)
		}
	}
	return families
}

func routine(number uint64) wire.Term { return wire.Exact(regArgument, wire.Uint(number)) }

func callRoutine(number uint64) wire.Actions {
	return wire.Set(regArgument, wire.Uint(number)) + wire.Resubmit(tableRoutines)
}

// withRecheck adds a flow's form for UDP, which sees to the epoch between two lists of actions. A broadcast has no replies, and
// is spared the look-up. So is a fragment, which a commit would hold back.
func (l *flowList) withRecheck(n needs, table uint8, priority uint16, before, after wire.Actions, terms ...wire.Term) {
	if !n.rechecks() {
		return
	}
	actions := before + wire.Push(regArgument, 0, 32) + callRoutine(routineRecheck) + wire.Pop(regArgument, 0, 32) + after
	for _, family := range n.trackedFamilies() {
		l.add(table, priority, actions, 0, append(terms, family, udp, bits(wire.EthDst, 0, 1<<40), bits(wire.IPFrag, 0, wire.FragAny))...)
	}
}

// noteClient stores the epoch in regArgument, and the port that the client's packet came in by.
var noteClient = wire.Move(regArgument, 0, wire.CTLabel, labelEpochAt, epochBits) + wire.Move(regInPort, 0, wire.CTLabel, labelClientAt, portIDBits)

// rechecks adds the flows that renew the epoch of a connection or notice an old one, and those that end a recheck.
func (l *flowList) rechecks(p *Program) {
	if !p.needs.rechecks() {
		return
	}
	// If a clone made a new connection, the kernel would lose the marks of the commit that follows.
	renew, report := callRoutine(routineEpoch)+commit(0, noteClient), wire.MeteredController(callData(0, callToRecheck), meterRechecks)
	reply, unselected := state(wire.CTStateReply, wire.CTStateRelated), bits(wire.CTMark, 0, markSelected)
	translated := bits(regFlags, flagTranslated, flagTranslated)
	for _, family := range p.needs.trackedFamilies() {
		add := func(actions wire.Actions, terms ...wire.Term) {
			l.add(tableRoutines, 1, actions, 0, append(terms, routine(routineRecheck), family)...)
		}
		add(renew, forward, unselected, translated)
		if p.needs&needAdmission == 0 {
			add(report, reply, unselected, translated)
			continue
		}
		// A connection that has lost its translation keeps its old epoch, so that its next reply is noticed.
		add(renew, forward, bits(wire.CTMark, 0, markChoice), bits(regFlags, 0, flagTranslated))
		add(report, reply, unselected)
	}
	for _, s := range p.stages {
		if s.needs()&(needUndo4|needUndo6) != 0 {
			l.add(s.number+1, priorityUndo, call(0, callToEnd), 0,
				rechecking, forward, bits(wire.CTMark, uint64(s.tag)<<markTagAt, markChoice), bits(regFlags, 0, flagTranslated|flagSecondZone))
		}
	}
	l.add(tableAdmit, priorityRecheck, wire.Exit(), 0, rechecking)
	if p.needs&needCopies != 0 {
		l.add(tableDeliver, priorityRecheckCopy, "", 0, bits(regNetwork, isRecheck|isCopy, isRecheck|isCopy))
	}
	if p.needs&needEgress != 0 {
		// A module would have chosen the port, as a router does for a neighbour that it has forgotten. The reply has shown which.
		toServer := wire.Set(regOutPort, wire.Value{}) + wire.Move(wire.CTLabel, labelServerAt, regOutPort, 0, portIDBits) + wire.Resubmit(tableDeliver)
		l.add(tableAdmit, priorityRecheck+1, toServer+wire.Exit(), 0, bits(regNetwork, isRecheck, isRecheck|inEgress), bits(regFlags, 0, flagSecondZone))
		l.add(tableAdmit, priorityRecheck+2, wire.Exit(), 0, rechecking, toPort(noPort))
	}
}

// epoch differs between programs that differ in any rule. It is never 0, which a new connection has.
func (p *Program) epoch() uint64 {
	var digest fs.Digest
	for _, s := range p.stages {
		digest = digest.Add(s.digest)
	}
	return uint64(digest)%(1<<epochBits-1) + 1
}

// EpochFlows returns the flows that name the program's epoch. They change with every rule, and so are left out of a [Diff].
func (p *Program) EpochFlows() []wire.Flow {
	if !p.needs.rechecks() {
		return nil
	}
	var l flowList
	epoch := p.epoch()
	current := wire.Term{Field: wire.CTLabel, Value: wire.Value(fs.V(epoch).Shl(labelEpochAt)), Mask: wire.Ones(labelEpochAt, epochBits)}
	l.add(tableRoutines, 2, "", 0, routine(routineRecheck), state(0, 0), current)
	l.add(tableRoutines, 1, wire.Set(regArgument, wire.Uint(epoch)), 0, routine(routineEpoch))
	return l
}

// recheck fills in the call of a reply whose connection has an old epoch.
func (p *Program) recheck(c *Call, in wire.PacketIn) bool {
	field := func(f wire.Field) wire.Value { return wire.Lookup(in.Metadata, f) }
	connection, tracked := connectionIn(in)
	if !tracked {
		return false
	}
	if tag := uint8(field(wire.CTMark).Lo >> markTagAt & maxTag); tag != 0 && !slices.ContainsFunc(p.stages, func(s *stage) bool { return s.tag == tag }) {
		c.Flush = &connection // The stage that translated it has gone.
		return true
	}
	request, made := packet.Request(in.Packet, netip.AddrPortFrom(connection.Src, connection.SrcPort), netip.AddrPortFrom(connection.Dst, connection.DstPort))
	c.Recheck = func(b *Binding) wire.PacketOut {
		client := uint32(fs.Value(field(wire.CTLabel)).Shr(labelClientAt).Lo & (1<<portIDBits - 1))
		inPort, sure := b.clientPort(client, in)
		note := noteClient + wire.Move(regOutPort, 0, wire.CTLabel, labelServerAt, portIDBits)
		actions := wire.Set(regZones, field(wire.CTZone)) + wire.Set(regArgument, wire.Uint(p.epoch())) +
			wire.Set(regInPort, wire.Uint(uint64(client))) + wire.Set(regOutPort, field(regInPort)) + wire.Clone(commit(0, note))
		if sure {
			if to := field(wire.TunDst); to != (wire.Value{}) {
				actions += wire.Set(wire.TunSrc, to) + wire.Set(wire.TunDst, to) // The switch keeps a tunnel only if that has a destination.
			}
			actions += wire.Set(wire.TunID, wire.Uint(field(regNetwork).Lo&(1<<tunnelIDBits-1))) + wire.Set(wire.XXReg2, wire.Value{}) + wire.Set(wire.XXReg3, wire.Value{}) +
				load(regNetwork, isRecheck, isRecheck) + wire.Set(wire.InPort16, wire.Uint(uint64(inPort&0xffff))) + wire.Resubmit(tableIngress)
		}
		return wire.PacketOut{Actions: actions, Packet: request}
	}
	return made
}

// clientPort returns the interface by which a reply's client sends, given the port id that its connection has. If the reply leaves
// by another port, the request's headers cannot be told from it, and a guess could cut a connection that is allowed.
func (b *Binding) clientPort(id uint32, reply wire.PacketIn) (number uint32, sure bool) {
	came, leaves := b.interfaceOf(id), b.interfaceOf(uint32(wire.Lookup(reply.Metadata, regOutPort).Lo))
	switch {
	case leaves != 0 && wire.Lookup(reply.Metadata, regNetwork).Lo&isFlooded == 0:
		return leaves, came == leaves || came == 0
	case came == 0:
		return noPort, id >= firstPortID // No rule names the port any more, so any other without a name will do.
	}
	return came, true
}

// interfaceOf returns the number of an interface of the port with an id, or 0.
func (b *Binding) interfaceOf(id uint32) uint32 {
	if id == noPort {
		return noPort
	}
	for _, port := range b.ports {
		if number := port.members[0].Number; (port.id == id || number&0xffff == id) && b.inPorts[number] != nil {
			return number
		}
	}
	return 0
}
