package compile

import (
	"cmp"
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// A client may use one source port for a virtual address and for its backend. The backend would take the two for one connection,
// so the later must get another port. A translation sees to that by itself, if the direct connection has been committed.
// A direct SYN is looked up with its ends exchanged as it leaves, and is translated only if that finds a connection.
//
// Only a SYN that the chain has routed is looked up. One that is switched may be a translated one on its way back from another router.
//
// Committing all of them with nat(src) would be simpler. But the userspace datapath of Open vSwitch 3.1.0 aborts
// when it meets an expired connection that has been translated to itself.

// A backend is where a rule sends the TCP connections to some ports. Port 0 stands for any.
type backend struct {
	address fs.Value
	ipv6    bool
	port    uint16
}

// backends counts the rules that have each. It is replaced, never changed.
type backends map[backend]int

func backendsOf(s conflict.Settled) (all []backend) {
	c := s.Does.Choice
	if c == nil || c.Kind != lang.DNAT || s.Place.IsInner() {
		return nil
	}
	for _, b := range s.Match {
		// A floating IP is no service. Its host's neighbours should not pay for a clash that SNAT spares them.
		if !b.Get(fs.IPProto).Has(fs.V(fs.ProtoTCP)) || len(c.Options) == 1 && !b.Fields().Has(fs.IPProto) {
			continue
		}
		for _, o := range c.Options {
			to := backend{o.Value, c.IPv6, o.Port}
			if port, single := b.Get(fs.DstPort).Single(); c.First != 0 {
				to.port = 0
			} else if single && o.Port == 0 {
				to.port = uint16(port.Lo)
			}
			all = append(all, to)
		}
	}
	return all
}

// with adds to the counts, and also returns the backends that have come or gone.
func (all backends) with(delta backends) (next backends, changed []backend) {
	maps.DeleteFunc(delta, func(_ backend, by int) bool { return by == 0 })
	if len(delta) == 0 {
		return all, nil
	}
	next = make(backends, len(all)+len(delta))
	maps.Copy(next, all)
	for to, by := range delta {
		if next[to] += by; next[to] == 0 || all[to] == 0 {
			changed = append(changed, to)
		}
		if next[to] == 0 {
			delete(next, to)
		}
	}
	slices.SortFunc(changed, backend.compare)
	return next, changed
}

func (to backend) compare(other backend) int {
	return cmp.Or(to.address.Compare(other.address), cmp.Compare(to.port, other.port))
}

func (all backends) flows() (flows []wire.Flow) {
	for _, to := range slices.SortedFunc(maps.Keys(all), backend.compare) {
		flows = append(flows, to.flow())
	}
	return flows
}

var openingSYN = bits(wire.TCPFlags, tcpSYN, tcpSYN|tcpACK)

// direct matches the routed and untranslated SYNs that have no connection yet.
var direct = []wire.Term{
	tcp, openingSYN, state(wire.CTStateNew, wire.CTStateRelated), bits(wire.CTMark, 0, markAdmitted|markChoice),
	bits(regFlags, lang.FlagLoopback, lang.FlagLoopback|flagTranslated|flagSecondZone), bits(regNetwork, 0, isCopy|inEgress),
}

// flow looks up the reverse of a direct SYN to the backend.
func (to backend) flow() wire.Flow {
	ip := versionOf(to.ipv6)
	terms := append([]wire.Term{ip.family, wire.Exact(ip.dst, wire.Value(to.address)), bits(regChoice, 0, lookedUp)}, direct...)
	if to.port != 0 {
		terms = append(terms, wire.Exact(wire.TCPDst, wire.Uint(uint64(to.port))))
	}
	return wire.Flow{Table: tableDeliver, Priority: priorityClash, Match: wire.NewMatch(terms...), Actions: ip.reverse() + track(tablePickUp, "")}
}

// clashes adds the flows that take the result of that look-up, and that translate the connections which were moved.
func (l *flowList) clashes(n needs) {
	move := wire.NAT(wire.NATSource, noAddress, 0)
	for i, ip := range ipVersions {
		if n&needDNAT == 0 || n&(needUndo4<<i) == 0 {
			continue
		}
		goOn := load(regChoice, lookedUp, lookedUp) + track(tableDeliver, "")
		l.add(tablePickUp, 4, ip.reverse()+raise(flagCommit)+goOn, 0, ip.family, tcp, openingSYN, state(wire.CTStateNew, 0))
		l.add(tablePickUp, 3, ip.reverse()+wire.Clone(commit(0, move+load(wire.CTMark, markMoved, markChoice)))+goOn, 0, ip.family, tcp, openingSYN)

		if n&needAdmission == 0 {
			// A SYN for a neighbour that is not yet known leaves by way of the controller.
			l.add(tableAdmit, priorityMoved, load(regFlags, flagCommit, flagCommit|lang.FlagLoopback)+wire.Resubmit(tableAdmit)+raise(lang.FlagLoopback), 0,
				append(direct, ip.family, toPort(0))...)
		}

		translate := func(direction wire.Term, nat wire.Actions) {
			l.add(tableAdmit, priorityMoved, raise(flagTranslated)+wire.Resubmit(tableAdmit)+nat, 0,
				ip.family, direction, bits(wire.CTMark, markMoved, markChoice), bits(regFlags, 0, flagTranslated))
		}
		translate(state(0, wire.CTStateReply|wire.CTStateInvalid), commit(0, move))
		translate(state(wire.CTStateReply, 0), track(0, existingNAT))
	}
}
