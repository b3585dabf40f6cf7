package switchd

import (
	"context"
	"errors"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
)

// A stagedBundle is a change that the switch has received, and has not yet made.
type stagedBundle struct {
	datapath *Datapath
	next     step
	// bundle is nil for a switch that is behind. A diff is no use to it, so it is read back at the commit.
	bundle *ofconn.Bundle
	// transition is nil if one bundle is enough.
	transition *compile.Transition
	counts     client.Counts
}

// stage sends the switch the diff from its chain to another. After an error, the
// datapath still has its old chain, and so has a switch that is still connected.
func (d *Datapath) stage(chain *policy.Chain, diff *compile.Diff) (_ *stagedBundle, err error) {
	old := d.view.Load()
	s := &stagedBundle{datapath: d, next: d.prepare(chain, old.interfaces, diff.EdgeChanged)}
	if d.Behind() != nil {
		return s, nil
	}
	first := s.next.with(diff)
	if s.transition = d.plan(old, s.next, first); s.transition != nil {
		first = s.transition.Begin
	}
	if s.bundle, err = d.sw.Stage(d.life, s.next.delta(first)); err != nil {
		return nil, d.explain(err)
	}
	s.counts = report.Count(diff.Flows)
	return s, nil
}

// commit makes the change, and its errors are those of stage. Old flows may stay until finish is called.
func (s *stagedBundle) commit() (err error) {
	d := s.datapath
	defer s.discard()
	if s.bundle != nil {
		err = s.bundle.Commit(d.life)
	} else {
		var counts ofconn.Counts
		counts, err = d.sync(s.next)
		s.counts = client.Counts{Added: counts.FlowsAdded, Changed: counts.FlowsChanged, Removed: counts.FlowsDeleted}
	}
	if err != nil {
		return d.explain(err)
	}
	if s.transition != nil {
		d.retiring.Store(&retiring{d.view.Load().chain.Program, d.transitions})
	}
	d.switchTo(s.next)
	d.caughtUp()
	return nil
}

// finish retires the old flows of a change that has been committed.
func (s *stagedBundle) finish() {
	if s.transition != nil {
		s.datapath.finish(s.transition)
	}
}

// discard abandons the change, unless it has been committed.
func (s *stagedBundle) discard() {
	if s.bundle != nil {
		s.bundle.Discard()
	}
}

// explain puts an error that stopping the datapath caused down to the disconnection behind it.
func (d *Datapath) explain(err error) error {
	if errors.Is(err, context.Canceled) && d.sw.Err() != nil {
		return d.sw.Err()
	}
	return err
}

func withDiff(delta ofconn.Delta, diff *compile.Diff) ofconn.Delta {
	for _, change := range diff.Flows {
		if change.Old != nil && (change.New == nil || change.New.Key() != change.Old.Key()) {
			delta.DeleteFlows = append(delta.DeleteFlows, change.Old.Key())
		}
		if change.New != nil {
			delta.PutFlows = append(delta.PutFlows, *change.New)
		}
	}
	for _, change := range diff.Groups {
		if change.New != nil {
			delta.PutGroups = append(delta.PutGroups, *change.New)
		} else {
			delta.DeleteGroups = append(delta.DeleteGroups, change.Old.ID)
		}
	}
	for _, change := range diff.Meters {
		if change.New != nil {
			delta.PutMeters = append(delta.PutMeters, *change.New)
		} else {
			delta.DeleteMeters = append(delta.DeleteMeters, change.Old.ID)
		}
	}
	return delta
}
