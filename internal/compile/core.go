package compile

import (
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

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
	tcp = wire.Exact(wire.IPProto, wire.Uint(fs.ProtoTCP))
	udp = wire.Exact(wire.IPProto, wire.Uint(fs.ProtoUDP))
)

// An ipVersion has the fields in which IPv4 and IPv6 differ.
type ipVersion struct {
	family                 wire.Term
	src, dst, ctSrc, ctDst wire.Field
}

var ipVersions = [...]ipVersion{
	{ip4, wire.IPv4Src, wire.IPv4Dst, wire.CTIPv4Src, wire.CTIPv4Dst},
	{ip6, wire.IPv6Src, wire.IPv6Dst, wire.CTIPv6Src, wire.CTIPv6Dst},
}

func versionOf(ipv6 bool) ipVersion {
	if ipv6 {
		return ipVersions[1]
	}
	return ipVersions[0]
}

// track sends the packet through the zone in use, and on to a table if that is not 0.
func track(table uint8, actions wire.Actions) wire.Actions {
	return wire.CT(wire.CTSpec{ZoneField: regZones, Table: table, Actions: actions})
}

func trackSecond(table uint8, actions wire.Actions) wire.Actions {
	return wire.CT(wire.CTSpec{ZoneField: regZones, ZoneOffset: 16, Table: table, Actions: actions})
}

func commit(table uint8, actions wire.Actions) wire.Actions {
	return wire.CT(wire.CTSpec{Commit: true, ZoneField: regZones, Table: table, Actions: actions})
}

var (
	existingNAT = wire.NAT(wire.NATExisting, noAddress, 0)
	admit       = commit(0, load(wire.CTMark, markAdmitted, markAdmitted))
)

// Admit returns the actions that commit the connection of a packet-out as the chain does when
// it forwards one. They use the zone in which the reply is tracked when it comes in by a port.
func (p *Program) Admit(b *Binding, port string) (actions wire.Actions) {
	if to := b.port(port); to != nil {
		actions = wire.Set(regInPort, wire.Uint(uint64(to.id)))
	}
	return actions + useZones(b.zone) + p.selectZones() + admit
}

// selectZones runs the zone stages backwards, so that the first in the chain has the last word.
func (p *Program) selectZones() (actions wire.Actions) {
	for _, s := range p.stages {
		if s.Stage == lang.ZoneStage {
			actions = wire.Resubmit(s.number) + actions
		}
	}
	return actions
}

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

// connectors yields each table that stands between stages, and where it leads.
func (p *Program) connectors(yield func(from, to uint8) bool) {
	from := uint8(tableChain)
	end := p.needs.denyTable()
	for _, s := range p.stages {
		if s.IsInner() {
			break
		}
		if s.Egress && end != tableDeliver {
			if !yield(from, end) {
				return
			}
			from, end = s.firstTable(), tableDeliver
		}
		if from != s.firstTable() && !yield(from, s.firstTable()) {
			return
		}
		from = s.number + 1
	}
	yield(from, end)
}

// coreFlows returns the flows that no single rule owns.
func (p *Program) coreFlows() (l flowList) {
	if len(p.stages) == 0 {
		return nil
	}
	for from, to := range p.connectors {
		l.add(from, priorityMiss, "", to)
	}
	for _, s := range p.stages {
		if s.IsInner() {
			continue
		}
		first := len(l)
		l.add(s.number, priorityMiss, "", s.number+1)
		l.lookUpMembers(p, s)
		l.undo(s)
		for i := range l[first:] {
			l[first+i].Cookie = s.cookie
		}
	}
	l.entry(p.needs, p.selectZones())
	l.pickUp(p.needs)
	l.stale(p.needs)
	l.clashes(p.needs)
	l.reassembly(p.needs)
	l.rechecks(p)
	l.exit(p.needs)
	l.egress(p)
	l.helpers(p.needs)
	l.loop(p.needs)
	l.police(p.needs)
	l.events(p.needs)
	return l
}

// undo translates back the replies and the errors of the connections that a
// stage has translated, before the stage's rules see them.
func (l *flowList) undo(s *stage) {
	for need, family := range []wire.Term{ip4, ip6} {
		if s.needs()&(needUndo4<<need) == 0 {
			continue
		}
		add := func(kind wire.Term, translate wire.Actions) {
			l.add(s.number, priorityUndo, raise(flagTranslated)+translate, 0,
				family, kind, bits(wire.CTMark, uint64(s.tag)<<markTagAt, markChoice), bits(regFlags, 0, flagTranslated))
		}
		add(state(wire.CTStateReply, 0), track(s.firstTable(), existingNAT))
		// The kernel translates an error in the client's direction only for a commit.
		add(state(wire.CTStateRelated, wire.CTStateReply), commit(s.firstTable(), existingNAT))
	}
}

// entry prepares a packet for the chain. It is tracked but not translated, so
// that policy sees the addresses as they were sent.
func (l *flowList) entry(n needs, zones wire.Actions) {
	var forAll wire.Actions
	if n&needTunnel != 0 {
		forAll = wire.Move(wire.TunID, 0, regNetwork, 0, tunnelIDBits)
	}
	forIP := forAll + n.mirror(true)
	forAll += n.mirror(false)
	if n&needTracking != 0 {
		forIP += zones
	}
	if n&needTracking != 0 && n&needInnerTracking != 0 {
		if forIP += countPass; n&needSecondZone != 0 {
			forIP += countPass
		}
	}
	l.add(tableTrack, priorityMiss, forAll, tableChain)

	l.hairpin(n, forIP)
	trackAll := func(actions wire.Actions) {
		l.addIP(tableTrack, 1, actions, 0)
		l.addIP(tableTrack, 2, load(regNetwork, wasFragment, wasFragment)+actions, 0, bits(wire.IPFrag, wire.FragAny, wire.FragAny))
	}
	// The kernel cannot change an ICMP type, so ovs-vswitchd does, and then runs a ct and its recirculation apart.
	// Such a packet comes back from the loop untracked, and needs another try.
	again := func(track wire.Actions) {
		if n&needLoop != 0 {
			l.addIP(tableSecondZone, 4, track, 0, bits(wire.CTState, 0, wire.CTStateTracked))
		}
	}
	if n&(needTunnel|needSecondZone) == needTunnel {
		l.add(tableSecondZone, priorityMiss, "", tableChain) // It outlasts tracking, for the passes that are cached.
	}
	switch {
	case n&needSecondZone != 0:
		again(trackSecond(tableSecondZone, ""))
		// The first zone cannot recognise a reply until the second has translated it back.
		trackAll(forIP + trackSecond(tableSecondZone, ""))
		l.addIP(tableSecondZone, 1, track(tableChain, ""), 0)
		l.addIP(tableSecondZone, 2, trackSecond(0, existingNAT)+track(tableChain, ""), 0, state(wire.CTStateReply, 0))
		if n&needAdmission != 0 {
			l.add(tableSecondZone, 3, "", 0, state(wire.CTStateReply, 0), bits(wire.CTMark, 0, markAdmitted))
		}
		l.secondChoice(n)
	case n&needTracking != 0 && n&needTunnel != 0:
		again(track(tableChain, ""))
		trackAll(forIP + track(tableSecondZone, ""))
	case n&needTracking != 0:
		trackAll(forIP + track(tableChain, ""))
	case forIP != forAll:
		l.addIP(tableTrack, 1, forIP, tableChain)
	}
}

// mirror copies the protocols to where they can be masked.
func (n needs) mirror(isIP bool) (actions wire.Actions) {
	if n&needMirror == 0 {
		return ""
	}
	if actions = wire.Move(wire.EthType, 0, regFlags, mirrorEthTypeAt, 16); isIP {
		actions += wire.Move(wire.IPProto, 0, regFlags, mirrorProtoAt, 8)
	}
	return actions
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
	l.withRecheck(n, tableChoose, prioritySecondUDP, "", leave+move, firstUsed, state(0, wire.CTStateRelated))
	// An ICMP error must not admit again a connection that was cut.
	l.addIP(tableChoose, prioritySecondChoice, move, 0, firstUsed, state(wire.CTStateRelated, 0))
	l.add(tableChoose, prioritySecondChoice, "", 0, bits(regFlags, used, used))
}

var enter = wire.Set(wire.InPort16, wire.Uint(noPort)) + wire.Resubmit(tableIngress)

// Reenter returns the actions of a packet-out that comes in by [lang.Loop].
func (p *Program) Reenter(tunnelID uint32) wire.Actions {
	return wire.Set(wire.TunID, wire.Uint(uint64(tunnelID))) + enter
}
