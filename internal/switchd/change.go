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

// A Staged change is in the switch's hands, and not yet made. The datapath does
// nothing else until it is committed or discarded.
type Staged struct {
	// WasBehind is set if the switch did not hold its old chain either.
	WasBehind bool

	decision chan bool
	result   chan error
	counts   client.Counts
}

// Stage sends a switch the diff from its chain to another. After an error, the
// datapath still has its old chain, and so has a switch that is still connected.
func (d *Datapath) Stage(chain *policy.Chain, diff *compile.Diff) (*Staged, error) {
	s := &Staged{decision: make(chan bool, 1), result: make(chan error, 1)}
	if err := d.enqueue(context.Background(), func() { d.change(s, chain, diff) }); err != nil {
		return nil, err
	}
	if err := <-s.result; err != nil {
		return nil, d.explain(err)
	}
	return s, nil
}

// Commit makes the change, and counts its flows. Its errors are those of Stage.
// Old flows may stay until [Datapath.Settle] returns.
func (s *Staged) Commit() (client.Counts, error) {
	s.decision <- true
	err := <-s.result
	return s.counts, err
}

// Discard abandons the change.
func (s *Staged) Discard() { s.decision <- false }

// change answers s twice: when it is staged, and, if asked to, when it is committed.
func (d *Datapath) change(s *Staged, chain *policy.Chain, diff *compile.Diff) {
	old := d.view.Load()
	next := d.prepare(chain, old.interfaces, diff.EdgeChanged)
	s.WasBehind = d.Behind() != nil

	// A diff is no use to a switch that is behind: it is read back at the commit.
	commit := func(context.Context) error {
		counts, err := d.sync(next)
		s.counts = client.Counts{Added: counts.FlowsAdded, Changed: counts.FlowsChanged, Removed: counts.FlowsDeleted}
		return err
	}
	var transition *compile.Transition
	if !s.WasBehind {
		first := next.with(diff)
		if transition = d.plan(old, next, first); transition != nil {
			first = transition.Begin
		}
		bundle, err := d.sw.Stage(d.life, next.delta(first))
		if err != nil {
			s.result <- err
			return
		}
		defer bundle.Discard()
		commit, s.counts = bundle.Commit, report.Count(diff.Flows)
	}
	s.result <- nil
	if !<-s.decision {
		return
	}
	err := commit(d.life)
	if err == nil {
		if transition != nil {
			d.retiring.Store(&retiring{old.chain.Program, d.turn})
		}
		d.adopt(next)
		d.caughtUp()
	}
	s.result <- d.explain(err)
	if err == nil && transition != nil {
		d.finish(transition)
	}
}

// Settle waits until the switch has been read back and holds no old flows, and tells if it is behind.
func (d *Datapath) Settle() error {
	return d.do(context.Background(), func() error { return d.explain(d.Behind()) })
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

// Impose gives the datapath a chain whatever the switch says to it. A switch
// that refuses is behind, and is tried again.
func (d *Datapath) Impose(chain *policy.Chain) error {
	return d.do(context.Background(), func() error {
		d.adopt(d.prepare(chain, d.view.Load().interfaces, true))
		d.catchUp()
		return d.explain(d.Behind())
	})
}
