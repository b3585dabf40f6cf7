package ofconn

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// Counts says what a Sync had to do. It is zero if the switch was right already.
type Counts struct {
	FlowsAdded, FlowsChanged, FlowsDeleted    int
	GroupsAdded, GroupsChanged, GroupsDeleted int
	MetersAdded, MetersChanged, MetersDeleted int
}

// maxStuck bounds how often one Sync starts again without a refused deletion.
const maxStuck = 100

// Sync makes the switch hold exactly the given flows, groups and meters. It
// reads the switch back and sends the difference as one atomic change, or
// nothing if there is none. A stray that the switch will not delete is logged
// once and left. Its errors are those of Stage and Commit.
func (s *Switch) Sync(ctx context.Context, flows iter.Seq[wire.Flow], groups []wire.Group, meters ...wire.Meter) (Counts, error) {
	var refusedDeletion *RefusedError
	for range maxStuck {
		if err := s.takeTurn(ctx); err != nil {
			return Counts{}, err
		}
		if refusedDeletion != nil {
			s.leave(refusedDeletion)
		}
		counts, err := s.sync(ctx, flows, groups, meters)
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
func (s *Switch) sync(ctx context.Context, flows iter.Seq[wire.Flow], groups []wire.Group, meters []wire.Meter) (Counts, error) {
	var diff difference
	err := diff.compareMeters(ctx, s, meters)
	if err == nil {
		err = diff.compareFlows(ctx, s, flows)
	}
	if err == nil {
		err = diff.compareGroups(ctx, s, groups)
	}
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

func (d *difference) compareFlows(ctx context.Context, s *Switch, flows iter.Seq[wire.Flow]) error {
	var wanted []wire.Flow
	index := make(map[wire.FlowKey]int)
	for flow := range flows {
		if i, seen := index[flow.Key()]; !seen {
			index[flow.Key()] = len(wanted)
			wanted = append(wanted, flow)
		} else if wanted[i] != flow {
			return fmt.Errorf("two different flows are wanted as %s", flow.Key())
		}
	}

	// The dump is compared as it arrives, and never held whole.
	inPlace := make([]bool, len(wanted))
	err := s.readFlows(ctx, func(held wire.FlowStats) {
		switch i, isWanted := index[held.Flow.Key()]; {
		case !isWanted && s.stuck[wire.DeleteFlow(held.Flow.Key())]:
		case !isWanted:
			d.delta.DeleteFlows = append(d.delta.DeleteFlows, held.Flow.Key())
		// A controller action is tied to its meter as the flow is added, and outlives it.
		case held.Foreign || held.Flow != wanted[i] || len(d.newMeters) > 0 && held.Flow.Actions.MayUseMeter(d.newMeters):
			d.counts.FlowsChanged++
		default:
			inPlace[i] = true
		}
	})
	if err != nil {
		return err
	}
	for i, flow := range wanted {
		if !inPlace[i] {
			d.delta.PutFlows = append(d.delta.PutFlows, flow)
		}
	}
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
