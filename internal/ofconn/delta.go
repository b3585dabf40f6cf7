package ofconn

import "github.com/flowpact/flowpact/internal/ofconn/wire"

// Delta is a change to a switch. A put adds or replaces, and a replaced flow
// keeps its counters. Deleting what is absent is not an error.
//
// The parts take effect in an order that leaves no flow without its group or
// meter: PutMeters, PutGroups, DeleteFlows, PutFlows, DeleteGroups, DeleteMeters.
// Meters cannot be in a bundle, so they are put as the change is staged, and put
// back if it is not made.
type Delta struct {
	PutFlows     []wire.Flow
	DeleteFlows  []wire.FlowKey
	PutGroups    []wire.Group
	DeleteGroups []uint32
	PutMeters    []wire.Meter
	DeleteMeters []uint32
}

// Empty reports whether d changes nothing.
func (d Delta) Empty() bool { return d.size()+len(d.PutMeters)+len(d.DeleteMeters) == 0 }

func (d Delta) size() int {
	return len(d.PutFlows) + len(d.DeleteFlows) + len(d.PutGroups) + len(d.DeleteGroups)
}

// mods returns the messages that make the change on a switch with the given groups.
func (d Delta) mods(groups map[uint32]bool) ([]wire.Mod, error) {
	mods := make([]wire.Mod, 0, d.size())
	added := make(map[uint32]bool)
	for _, group := range d.PutGroups {
		if err := group.Check(); err != nil {
			return nil, err
		}
		if groups[group.ID] || added[group.ID] {
			mods = append(mods, wire.ModifyGroup(group))
		} else {
			mods = append(mods, wire.AddGroup(group))
			added[group.ID] = true
		}
	}
	for _, key := range d.DeleteFlows {
		mods = append(mods, wire.DeleteFlow(key))
	}
	for _, flow := range d.PutFlows {
		if err := flow.Check(); err != nil {
			return nil, err
		}
		mods = append(mods, wire.AddFlow(flow))
	}
	for _, id := range d.DeleteGroups {
		mods = append(mods, wire.DeleteGroup(id))
	}
	return mods, nil
}
