package compile

import (
	"hash/fnv"

	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// The table map. A stage always goes on to the table after its own, which holds
// the next stage or a link to it, so no rule's flow names another stage's table.
const (
	tableIngress    = 0
	tableTrack      = 1
	tableSecondZone = 2
	tableChain      = 3 // where the chain starts: a link, or the first stage
	tableLastStage  = 242

	tableChoose  = 245
	tableDeny    = 246
	tableDeliver = 247
	tableAdmit   = 248 // a subroutine
	tableMark    = 249 // a subroutine

	// MaxStages is how many stages with flows a chain can have.
	MaxStages = tableLastStage - tableChain + 1
)

var coreTables = map[uint8]string{
	tableIngress: "ingress", tableTrack: "track", tableSecondZone: "second zone",
	tableChoose: "choose", tableDeny: "deny", tableDeliver: "deliver", tableAdmit: "admit", tableMark: "mark",
}

// The register map. Registers 0 to 9 belong to rules.
const (
	regFlags   = wire.Reg10
	regChoice  = wire.Reg11 // the serial of the rule that is choosing, and above it the option that the controller picked
	regMark    = wire.Reg12 // the serial of the last ct_commit that sets a mark; earlier ones are on the stack
	regZones   = wire.Reg13 // the conntrack zone in use, and above it the second one
	regInPort  = wire.Reg14
	regOutPort = wire.Reg15

	serialBits = 24
)

// The bits of regFlags, above those that rules have.
const (
	flagCommit     = 1 << (4 + iota) // a rule said ct_commit
	flagTranslated                   // the zone in use has made or undone its one choice
	flagSecondZone                   // the zone in use is the second
	flagPicked                       // the controller has picked an option

	mirrorProtoAt   = 8
	mirrorEthTypeAt = 16
)

// The core's bits of ct_mark: the admitted bit, and below it whose choice the connection holds.
const (
	markAdmitted = 1 << lang.AdmittedBit
	markSelected = markAdmitted >> 1 // the choice is in ct_label, and is no translation
	markTagAt    = lang.MarkBits
	maxTag       = markSelected>>markTagAt - 1
	markChoice   = markSelected | maxTag<<markTagAt
)

// Rules get the priorities from lowestRule to highestRule.
const (
	priorityMiss = 0
	lowestRule   = 1
	highestRule  = 0xfffe
	priorityUndo = 0xffff
)

// cookieOf returns the high half of the cookie of a transaction's flows. The low half is a rule's serial.
func cookieOf(txn string) uint64 {
	h := fnv.New32a()
	h.Write([]byte(txn))
	return uint64(h.Sum32()) << 32
}

func bits(f wire.Field, value, mask uint64) wire.Term {
	return wire.Term{Field: f, Value: wire.Uint(value), Mask: wire.Uint(mask)}
}

func load(f wire.Field, value, mask uint64) wire.Actions {
	return wire.Load(f, wire.Uint(value), wire.Uint(mask))
}

func raise(flag uint64) wire.Actions { return load(regFlags, flag, flag) }

func state(set, unset uint64) wire.Term {
	return bits(wire.CTState, set|wire.CTStateTracked, set|unset|wire.CTStateTracked)
}

var (
	ip4 = wire.Exact(wire.EthType, wire.Uint(0x0800))
	ip6 = wire.Exact(wire.EthType, wire.Uint(0x86dd))
)

// track sends the packet through the zone in use, and on to a table if that is not 0.
func track(table uint8, actions wire.Actions) wire.Actions {
	return wire.CT(wire.CTSpec{ZoneField: regZones, Table: table, Actions: actions})
}

func commit(table uint8, actions wire.Actions) wire.Actions {
	return wire.CT(wire.CTSpec{Commit: true, ZoneField: regZones, Table: table, Actions: actions})
}

var (
	existingNAT = wire.NAT(wire.NATExisting, noAddress, 0)
	admit       = commit(0, load(wire.CTMark, markAdmitted, markAdmitted))
)

// A flowList gathers flows of the core.
type flowList []wire.Flow

func (l *flowList) add(table uint8, priority uint16, actions wire.Actions, next uint8, terms ...wire.Term) {
	*l = append(*l, wire.Flow{Table: table, Priority: priority, Match: wire.NewMatch(terms...), Actions: actions, Goto: next})
}

// addIP adds a flow for each IP version, as conntrack actions demand.
func (l *flowList) addIP(table uint8, priority uint16, actions wire.Actions, next uint8, terms ...wire.Term) {
	l.add(table, priority, actions, next, append(terms, ip4)...)
	l.add(table, priority, actions, next, append(terms, ip6)...)
}

// denyTable returns where a dropped packet goes: nowhere, unless its connection may need cutting.
func (n needs) denyTable() uint8 {
	if n&needAdmission != 0 {
		return tableDeny
	}
	return 0
}

// links yields each table that stands between stages, and where it leads.
func (p *Program) links(yield func(from, to uint8) bool) {
	from := uint8(tableChain)
	for _, s := range p.stages {
		if from != s.number && !yield(from, s.number) {
			return
		}
		from = s.number + 1
	}
	yield(from, p.needs.denyTable())
}

// coreFlows returns the flows that no single rule owns.
func (p *Program) coreFlows() (l flowList) {
	if len(p.stages) == 0 {
		return nil
	}
	for from, to := range p.links {
		l.add(from, priorityMiss, "", to)
	}
	for _, s := range p.stages {
		first := len(l)
		l.add(s.number, priorityMiss, "", s.number+1)
		l.undo(s)
		for i := range l[first:] {
			l[first+i].Cookie = s.cookie
		}
	}
	l.entry(p.needs)
	l.exit(p.needs)
	return l
}

// undo translates back the replies and the errors of the connections that a
// stage has translated, before the stage's rules see them.
func (l *flowList) undo(s *stage) {
	for need, family := range []wire.Term{ip4, ip6} {
		if s.needs()&(needUndo4<<need) == 0 {
			continue
		}
		for _, kind := range []wire.Term{state(wire.CTStateReply, 0), state(wire.CTStateRelated, wire.CTStateReply)} {
			l.add(s.number, priorityUndo, raise(flagTranslated)+track(s.number, existingNAT), 0,
				family, kind, bits(wire.CTMark, uint64(s.tag)<<markTagAt, markChoice), bits(regFlags, 0, flagTranslated))
		}
	}
}

// entry prepares a packet for the chain. It is tracked but not translated, so
// that policy sees the addresses as they were sent.
func (l *flowList) entry(n needs) {
	var forAll, forIP wire.Actions
	if n&needMirror != 0 {
		forAll = wire.Move(wire.EthType, 0, regFlags, mirrorEthTypeAt, 16)
		forIP = forAll + wire.Move(wire.IPProto, 0, regFlags, mirrorProtoAt, 8)
	}
	l.add(tableTrack, priorityMiss, forAll, tableChain)

	second := func(table uint8, actions wire.Actions) wire.Actions {
		return wire.CT(wire.CTSpec{ZoneField: regZones, ZoneOffset: 16, Table: table, Actions: actions})
	}
	switch {
	case n&needSecondZone != 0:
		// The first zone cannot recognise a reply until the second has translated it back.
		l.addIP(tableTrack, 1, forIP+second(tableSecondZone, ""), 0)
		l.addIP(tableSecondZone, 1, track(tableChain, ""), 0)
		l.addIP(tableSecondZone, 2, second(0, existingNAT)+track(tableChain, ""), 0, state(wire.CTStateReply, 0))
		if n&needAdmission != 0 {
			l.add(tableSecondZone, 3, "", 0, state(wire.CTStateReply, 0), bits(wire.CTMark, 0, markAdmitted))
		}
		l.secondChoice(n)
	case n&needTracking != 0:
		l.addIP(tableTrack, 1, forIP+track(tableChain, ""), 0)
	case forIP != "":
		l.addIP(tableTrack, 1, forIP, tableChain)
	}
}

// secondChoice moves a packet that has met a choice before on to the second
// zone, where the verdict is then kept.
func (l *flowList) secondChoice(n needs) {
	const used = flagTranslated | flagSecondZone
	leave := admit
	if n&needCommits != 0 {
		// Replies read their marks in the first zone. The clone keeps the writes for the second.
		leave += wire.Clone(wire.Resubmit(tableMark))
	}
	move := wire.Move(regZones, 16, regZones, 0, 16) + load(regFlags, flagSecondZone, used) + track(tableChoose, "")
	firstUsed := bits(regFlags, flagTranslated, used)
	l.addIP(tableChoose, prioritySecondChoice, leave+move, 0, firstUsed, state(0, wire.CTStateRelated))
	// An ICMP error must not admit again a connection that was cut.
	l.addIP(tableChoose, prioritySecondChoice, move, 0, firstUsed, state(wire.CTStateRelated, 0))
	l.add(tableChoose, prioritySecondChoice, "", 0, bits(regFlags, used, used))
}

// exit stores a connection once the whole chain has forwarded its packet, and
// cuts it once the chain drops one. Committing any sooner would let replies
// past a later filter, and would stop a later rule from translating.
func (l *flowList) exit(n needs) {
	l.add(tableDeliver, 2, load(regFlags, 0, lang.FlagLoopback)+wire.Set(wire.InPort16, wire.Uint(0xffff))+wire.Resubmit(tableDeliver), 0,
		bits(regFlags, lang.FlagLoopback, lang.FlagLoopback))
	l.add(tableDeliver, 1, wire.Resubmit(tableAdmit)+wire.OutputField(regOutPort, 0, 16), 0, bits(regOutPort, 0, firstPortID))
	l.add(tableDeliver, priorityMiss, "", 0)

	// An ICMP error belongs to another connection, and has no say in its fate.
	forward := state(0, wire.CTStateReply|wire.CTStateRelated|wire.CTStateInvalid)
	var marks wire.Actions
	if n&needCommits != 0 {
		marks = wire.Resubmit(tableMark)
		l.add(tableAdmit, priorityMiss, marks, 0)
		l.addIP(tableAdmit, 1, commit(0, "")+marks, 0, state(wire.CTStateNew, 0), bits(regFlags, flagCommit, flagCommit))
	}
	if n&needAdmission != 0 {
		l.addIP(tableAdmit, 2, admit+marks, 0, forward, bits(wire.CTMark, 0, markAdmitted))
		l.addIP(tableDeny, 1, commit(0, load(wire.CTMark, 0, markAdmitted)), 0, forward, bits(wire.CTMark, markAdmitted, markAdmitted))
		l.add(tableDeny, priorityMiss, "", 0)
	}
}
