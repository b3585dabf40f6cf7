package ofconn

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// Counts says what a Sync had to do. It is zero if the switch was right already.
type Counts struct {
	FlowsAdded, FlowsChanged, FlowsDeleted    int
	GroupsAdded, GroupsChanged, GroupsDeleted int
	MetersAdded, MetersChanged, MetersDeleted int
}

// Wanted is what a switch is to hold.
type Wanted struct {
	Flows  iter.Seq[wire.Flow]
	Groups []wire.Group
	Meters []wire.Meter
	// Keep, if set, is shown once the flows that the switch should not hold and those
	// that it lacks, and returns more that are wanted.
	Keep func(strays []wire.FlowStats, missing []wire.Flow) ([]wire.Flow, []wire.Group)
	// Suffices, if set, says that a flow may stay though it differs from the wanted one.
	Suffices func(held, wanted wire.Flow) bool
}

// maxStuck bounds how often one Sync starts again without a refused deletion.
const maxStuck = 100

// Sync makes the switch hold exactly the given flows, groups and meters. It
// reads the switch back and sends the difference as one atomic change, or
// nothing if there is none. A stray that the switch will not delete is logged
// once and left. Its errors are those of Stage and Commit.
func (s *Switch) Sync(ctx context.Context, wanted Wanted) (Counts, error) {
	if keep := wanted.Keep; keep != nil {
		var flows []wire.Flow
		var groups []wire.Group
		var once sync.Once
		wanted.Keep = func(strays []wire.FlowStats, missing []wire.Flow) ([]wire.Flow, []wire.Group) {
			once.Do(func() { flows, groups = keep(strays, missing) })
			return flows, groups
		}
	}
	var refusedDeletion *RefusedError
	for range maxStuck {
		if err := s.takeTurn(ctx); err != nil {
			return Counts{}, err
		}
		if refusedDeletion != nil {
			s.leave(refusedDeletion)
		}
		counts, err := s.sync(ctx, wanted)
		if !errors.As(err, &refusedDeletion) || !isDeletion(refusedDeletion.Mod) {
			return counts, err
		}
	}
	return Counts{}, refusedDeletion
}

// leave reports what the switch will not take back, and keeps Sync from trying again.
func (s *Switch) leave(refused *RefusedError) {
	s.stuck[refused.Mod] = true
	s.conn.log.Warn("a stray is left on the switch", "reason", refused)
}

func isDeletion(mod wire.Mod) bool {
	switch mod.(type) {
	case wire.DeleteFlow, wire.DeleteGroup:
		return true
	}
	return false
}

// sync takes over the caller's turn.
func (s *Switch) sync(ctx context.Context, wanted Wanted) (Counts, error) {
	s.TakeDrift()
	s.conn.trySend(wire.SetConfig{}) // Anyone can change it, and nothing reports that.
	var diff difference
	err := diff.compareMeters(ctx, s, wanted.Meters)
	if err == nil {
		err = diff.compareFlows(ctx, s, &wanted)
	}
	if err == nil {
		err = diff.compareGroups(ctx, s, wanted.Groups)
	}
	return s.settle(ctx, diff, err)
}

// settle sends a difference, unless it could not be found. It takes over the caller's turn.
func (s *Switch) settle(ctx context.Context, diff difference, err error) (Counts, error) {
	if err != nil {
		s.endTurn()
		return Counts{}, err
	}
	b, err := s.stage(ctx, diff.delta)
	if err != nil {
		return Counts{}, err
	}
	if err := b.Commit(ctx); err != nil {
		return Counts{}, err
	}
	return diff.counts, nil
}

// difference is the way from what a switch holds to what is wanted.
type difference struct {
	delta  Delta
	counts Counts
	// newMeters are those that the switch lacks.
	newMeters map[uint32]bool
}

// compareFlows adds to the wanted groups those of the flows that are kept.
func (d *difference) compareFlows(ctx context.Context, s *Switch, wanted *Wanted) error {
	var flows []wire.Flow
	index := make(map[wire.FlowKey]int)
	for flow := range wanted.Flows {
		if i, seen := index[flow.Key()]; !seen {
			index[flow.Key()] = len(flows)
			flows = append(flows, flow)
		} else if flows[i] != flow {
			return fmt.Errorf("two different flows are wanted as %s", flow.Key())
		}
	}

	// The dump is compared as it arrives, and never held whole.
	inPlace := make([]bool, len(flows))
	var strays []wire.FlowStats
	compare := func(held wire.FlowStats) {
		switch i, isWanted := index[held.Flow.Key()]; {
		case !isWanted:
			strays = append(strays, held)
		// A controller action is tied to its meter as the flow is added, and outlives it.
		case held.Foreign || held.Flow != flows[i] && (wanted.Suffices == nil || !wanted.Suffices(held.Flow, flows[i])) || len(d.newMeters) > 0 && held.Flow.Actions.MayUseMeter(d.newMeters):
			d.counts.FlowsChanged++
		default:
			inPlace[i] = true
		}
	}
	missing := func() (missing []wire.Flow) {
		for i, flow := range flows {
			if !inPlace[i] {
				missing = append(missing, flow)
			}
		}
		return missing
	}
	if err := s.readFlows(ctx, compare); err != nil {
		return err
	}
	if wanted.Keep != nil {
		kept, groups := wanted.Keep(strays, missing())
		for _, flow := range kept {
			if _, seen := index[flow.Key()]; !seen {
				index[flow.Key()] = len(flows)
				flows, inPlace = append(flows, flow), append(inPlace, false)
			}
		}
		shown := strays
		strays, wanted.Groups = nil, slices.Concat(wanted.Groups, groups)
		for _, held := range shown {
			compare(held)
		}
	}

	for _, held := range strays {
		if !s.stuck[wire.DeleteFlow(held.Flow.Key())] {
			d.delta.DeleteFlows = append(d.delta.DeleteFlows, held.Flow.Key())
		}
	}
	d.delta.PutFlows = missing()
	d.counts.FlowsAdded = len(d.delta.PutFlows) - d.counts.FlowsChanged
	d.counts.FlowsDeleted = len(d.delta.DeleteFlows)
	return nil
}

func (d *difference) compareGroups(ctx context.Context, s *Switch, wanted []wire.Group) error {
	dump, err := s.readGroups(ctx)
	if err != nil {
		return err
	}
	unclaimed := make(map[uint32]wire.GroupDescription, len(dump))
	for _, held := range dump {
		unclaimed[held.Group.ID] = held
	}
	for _, group := range wanted {
		held, exists := unclaimed[group.ID]
		delete(unclaimed, group.ID)
		switch {
		case !exists:
			d.counts.GroupsAdded++
		case held.Foreign || !held.Group.Equal(group):
			d.counts.GroupsChanged++
		default:
			continue
		}
		d.delta.PutGroups = append(d.delta.PutGroups, group)
	}
	maps.DeleteFunc(unclaimed, func(id uint32, _ wire.GroupDescription) bool { return s.stuck[wire.DeleteGroup(id)] })
	d.delta.DeleteGroups = slices.Sorted(maps.Keys(unclaimed))
	d.counts.GroupsDeleted = len(unclaimed)
	return nil
}
