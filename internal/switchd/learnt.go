package switchd

import (
	"maps"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// A learntID names a learnt rule. As it holds the reactor, the rules of an old
// version of a document are never taken for those of the new.
type learntID struct {
	reactor *reactor
	key     string
}

type learntRule struct {
	learntSpec
	flows  []wire.Flow
	groups []wire.Group
}

// A learntSet is the learnt rules that are installed on a switch.
type learntSet struct {
	rules  map[learntID]learntRule
	byFlow map[wire.FlowKey]learntID
	groups map[uint32]wire.Group
	// mayDrop is set once it has had a rule that any change to the chain could make wrong.
	mayDrop bool
}

func newLearntSet() *learntSet {
	return &learntSet{rules: map[learntID]learntRule{}, byFlow: map[wire.FlowKey]learntID{}, groups: map[uint32]wire.Group{}}
}

// add compiles a rule that is not in the set, and reports whether it is now.
func (s *learntSet) add(v *view, id learntID, learnt learntSpec) bool {
	flows, err := v.chain.Program.Learnt(v.binding, id.reactor.txn, learnt.Learnt)
	if err != nil {
		id.reactor.log.Warn("learnt rule dropped", "key", id.key, "reason", err)
		return false
	}
	for _, flow := range flows {
		if other, taken := s.byFlow[flow.Key()]; taken {
			id.reactor.log.Warn("learnt rule dropped", "key", id.key, "reason", "it overlaps learnt rule "+other.key)
			return false
		}
	}
	annotate(flows, id.key, learnt)
	s.mayDrop = s.mayDrop || learnt.MayDrop()
	s.rules[id] = learntRule{learnt, flows, v.chain.Program.LearntGroups(id.reactor.txn, learnt.Learnt)}
	for _, group := range s.rules[id].groups {
		s.groups[group.ID] = group
	}
	for _, flow := range flows {
		s.byFlow[flow.Key()] = id
	}
	return true
}

// remove returns the keys of the flows that a rule had.
func (s *learntSet) remove(id learntID) []wire.FlowKey {
	var keys []wire.FlowKey
	for _, flow := range s.rules[id].flows {
		keys = append(keys, flow.Key())
		delete(s.byFlow, flow.Key())
	}
	for _, group := range s.rules[id].groups {
		delete(s.groups, group.ID)
	}
	delete(s.rules, id)
	return keys
}

func (s *learntSet) flows() (flows []wire.Flow) {
	for _, rule := range s.rules {
		flows = append(flows, rule.flows...)
	}
	return flows
}

// recompile returns the set as it is in another view, and the rules that could
// not follow although their reactors do.
func (s *learntSet) recompile(v *view) (next *learntSet, lost []learntID) {
	next = newLearntSet()
	for id, rule := range s.rules {
		if v.reactors[id.reactor.txn] == id.reactor && !next.add(v, id, rule.learntSpec) {
			lost = append(lost, id)
		}
	}
	return next, lost
}

// FlowRemoved takes note of a flow that has timed out.
func (d *Datapath) FlowRemoved(removed wire.FlowRemoved) {
	if removed.Reason != wire.RemovedIdle && removed.Reason != wire.RemovedHardTimeout {
		return // The echo of our own deletion may come after the flow is back.
	}
	d.expiredMu.Lock()
	defer d.expiredMu.Unlock()
	d.expired = append(d.expired, removed.Key)
	d.learntChanged.raise()
}

func (d *Datapath) takeExpired() []wire.FlowKey {
	d.expiredMu.Lock()
	defer d.expiredMu.Unlock()
	keys := d.expired
	d.expired = nil
	return keys
}

// flushLearnt sends all that has expired, been learnt or been forgotten since
// the last flush as one bundle.
func (d *Datapath) flushLearnt() {
	var delta ofconn.Delta
	var gone, added []learntID
	oldGroups := compile.Adding(nil, maps.Values(d.learnt.groups))
	for _, key := range d.takeExpired() {
		// A rule ends with the first of its flows, so that it is whole or gone.
		if id, ours := d.learnt.byFlow[key]; ours {
			delta.DeleteFlows = append(delta.DeleteFlows, d.learnt.remove(id)...)
			gone = append(gone, id)
		} else if d.bindings.remove(key) {
			delta.DeleteFlows = append(delta.DeleteFlows, key) // It may have been put again since.
		}
	}
	for _, id := range gone {
		id.reactor.tellExpired(id.key)
	}

	v := d.view.Load()
	for _, r := range v.reactors {
		pending := r.takePending()
		for key := range pending {
			delta.DeleteFlows = append(delta.DeleteFlows, d.learnt.remove(learntID{r, key})...)
		}
		for key, learnt := range pending {
			switch id := (learntID{r, key}); {
			case learnt == nil:
			case d.learnt.add(v, id, *learnt):
				delta.PutFlows = append(delta.PutFlows, d.learnt.rules[id].flows...)
				added = append(added, id)
			default:
				r.tellExpired(key)
			}
		}
	}
	groups := compile.Sum(oldGroups.Reversed(), compile.Adding(nil, maps.Values(d.learnt.groups)))
	d.sendLearnt(withDiff(delta, groups), added)
}

// sendLearnt gives up the added rules if the switch will not take them, most
// likely for want of room: their packets just keep coming to the controller.
func (d *Datapath) sendLearnt(delta ofconn.Delta, added []learntID) {
	err := d.Behind()
	if err == nil {
		if err = d.sw.Apply(d.life, delta); err == nil || d.sw.Err() != nil {
			return
		}
		removals := ofconn.Delta{DeleteFlows: delta.DeleteFlows, DeleteGroups: delta.DeleteGroups}
		for _, group := range delta.PutGroups {
			removals.DeleteGroups = append(removals.DeleteGroups, group.ID)
		}
		if err := d.sw.Apply(d.life, removals); err != nil {
			d.fallBehind(err)
		}
		d.log.Warn("learnt rules dropped", "rules", len(added), "reason", err)
	}
	for _, id := range added {
		d.learnt.remove(id)
		id.reactor.tellExpired(id.key)
	}
}
