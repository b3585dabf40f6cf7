package compile

import (
	"cmp"
	"slices"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// A Transition makes a diff that straddles a recirculation, so that each packet
// meets only old flows or only new ones. The switch's cache must be given time to
// follow each step before the next.
type Transition struct {
	// Begin stamps packets as they enter, and has the flows that differ tell
	// stamped packets from those that were already on their way.
	Begin *Diff
	// Retire leaves the new flows, for all packets.
	Retire *Diff
	// End takes the stamp away. Any sooner, a packet could meet a cached pass of the old flows.
	End *Diff
}

// Transition returns the steps of a diff that leads to p. Learnt flows are those
// that the switch is to hold afterwards. Each transition of a switch takes the next turn.
func (p *Program) Transition(d *Diff, learnt []wire.Flow, turn uint32) Transition {
	t := Transition{&Diff{}, &Diff{}, &Diff{}}
	standIns := map[uint32]uint32{}
	for _, c := range d.Groups {
		if c.Old == nil {
			t.Begin.Groups = append(t.Begin.Groups, c)
			continue
		}
		t.Retire.Groups = append(t.Retire.Groups, c)
		if c.New != nil {
			standIn := &wire.Group{ID: c.New.ID | groupStandIn, Buckets: c.New.Buckets, All: c.New.All}
			standIns[c.New.ID] = standIn.ID
			t.Begin.Groups, t.End.Groups = append(t.Begin.Groups, GroupChange{New: standIn}), append(t.End.Groups, GroupChange{Old: standIn})
		}
	}
	for _, c := range d.Meters {
		if c.New != nil {
			t.Begin.Meters = append(t.Begin.Meters, c)
		} else {
			t.Retire.Meters = append(t.Retire.Meters, c)
		}
	}

	// Neighbouring turns use different bits, so that the last stamp counts as old.
	// The count gives the passes of stamped packets keys that the cache does not have yet.
	bit := uint64(stampEven) << (turn % 2)
	stamp := stampSeen | bit | uint64(turn)<<stampAt&stampCount
	only := func(f *wire.Flow, version uint64) *wire.Flow {
		versioned := *f
		versioned.Match = wire.NewMatch(append(f.Match.Terms(), bits(regNetwork, version, bit))...)
		return &versioned
	}
	for _, c := range slices.Concat(d.Flows, p.groupUsers(d, standIns, learnt)) {
		if c.Old != nil {
			old := only(c.Old, 0)
			t.Begin.Flows, t.Retire.Flows = append(t.Begin.Flows, FlowChange{Old: c.Old, New: old}), append(t.Retire.Flows, FlowChange{Old: old})
		}
		if c.New != nil {
			early := only(c.New, bit)
			early.Actions = early.Actions.Regroup(standIns)
			t.Begin.Flows, t.Retire.Flows = append(t.Begin.Flows, FlowChange{New: early}), append(t.Retire.Flows, FlowChange{Old: early, New: c.New})
		}
	}

	var l flowList
	unseen, restart := bits(regNetwork, 0, stampSeen), wire.Resubmit(tableIngress)
	l.add(tableIngress, priorityStamp, load(regNetwork, stamp, stampBits)+restart, 0, unseen)
	// What comes by the loop has begun its way already.
	l.add(tableIngress, priorityStamp+1, load(regNetwork, stampSeen, stampSeen)+restart, 0, unseen, wire.Exact(wire.InPort16, wire.Uint(noPort)))
	for i := range l {
		t.Begin.Flows, t.End.Flows = append(t.Begin.Flows, FlowChange{New: &l[i]}), append(t.End.Flows, FlowChange{Old: &l[i]})
	}
	return t
}

// groupUsers returns the flows that d leaves alone although their groups change.
func (p *Program) groupUsers(d *Diff, standIns map[uint32]uint32, learnt []wire.Flow) (users []FlowChange) {
	if len(standIns) == 0 {
		return nil
	}
	changed, serials := make(map[wire.FlowKey]bool, len(d.Flows)), map[uint32]bool{}
	for _, c := range d.Flows {
		changed[cmp.Or(c.Old, c.New).Key()] = true
	}
	for id := range standIns {
		serials[id] = true
	}
	consider := func(flows []wire.Flow) {
		for i, f := range flows {
			if !changed[f.Key()] && f.Actions.Regroup(standIns) != f.Actions {
				users = append(users, FlowChange{Old: &flows[i], New: &flows[i]})
			}
		}
	}
	consider(learnt)
	p.groupRules(serials, func(s *stage, sl *slot) { consider(p.encoder(s).encode(sl).flows) })
	return users
}

// IsStamp reports whether a flow is one by which a [Transition] stamps packets.
func IsStamp(f wire.Flow) bool {
	return f.Table == tableIngress && f.Priority&^1 == priorityStamp && f.Match.Tests(regNetwork)
}

// Predates reports whether a packet entered the switch before the transition of some turn.
func Predates(in wire.PacketIn, turn uint32) bool {
	return wire.Lookup(in.Metadata, regNetwork).Lo&(stampEven<<(turn%2)) == 0
}
