package txn

import (
	"errors"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/policy"
)

var (
	errAway      = errors.New("it is not connected")
	errDiscarded = errors.New("another switch has refused the change")
	errStalled   = errors.New("it has stalled, and catches up when it answers")
)

// An installation is one switch's part in a change.
type installation struct {
	sw            policy.Switch
	before, after *policy.Chain
	// datapath and diff are nil for a switch that is away.
	datapath *link
	diff     *compile.Diff
	depth    int

	// released are the zones that it no longer needs.
	released []uint16

	// The link's jobs end the steps, and the writer decides whether to commit.
	staged, committed, ended milestone
	decision                 chan bool
	// wasBehind is good after staged, and counts after committed.
	wasBehind bool
	counts    client.Counts

	// unheeded belongs to the writer. It is set once the change goes on without this switch.
	unheeded bool
}

// A milestone is the end of one step of an installation. It is over once done is closed.
type milestone struct {
	done chan struct{}
	err  error
}

func (s *milestone) end(err error) {
	s.err = err
	close(s.done)
}

func (s *milestone) isOver() bool { return isClosed(s.done) }

func staging(i *installation) *milestone    { return &i.staged }
func committing(i *installation) *milestone { return &i.committed }
func ending(i *installation) *milestone     { return &i.ended }

// begin queues the change on the switch. It must be followed by a decision, and then by uphold or undo.
func (i *installation) begin() {
	for _, s := range []*milestone{&i.staged, &i.committed, &i.ended} {
		s.done = make(chan struct{})
	}
	i.decision, i.unheeded = make(chan bool, 1), i.datapath.isLagging()
	i.datapath.then(len(i.diff.Flows), func() {
		staged, err := i.datapath.Stage(i.after, i.diff)
		i.wasBehind = err == nil && staged.WasBehind
		i.staged.end(err)
		switch commit := <-i.decision; {
		case err != nil:
		case commit:
			i.counts, err = staged.Commit()
		default:
			staged.Discard()
			err = errDiscarded
		}
		i.committed.end(err)
	})
}

// uphold makes the change stand, even if the switch has refused it.
func (i *installation) uphold() {
	i.datapath.then(len(i.diff.Flows), func() {
		err := i.committed.err
		if isRefusal(err) {
			err = i.datapath.Impose(i.after)
		} else if err == nil {
			err = i.datapath.Settle()
		}
		i.ended.end(err)
	})
	i.datapath.empty(i.released)
}

// undo takes the change back, if the switch has made it.
func (i *installation) undo() {
	i.datapath.then(len(i.diff.Flows), func() {
		if i.committed.err == nil {
			i.datapath.force(i.before, i.diff.Reversed())
		}
		i.ended.end(nil)
	})
}

// outcome waits for an upheld change to end, unless the switch has stalled.
func (i *installation) outcome() client.Install {
	install := client.Install{ID: policy.FormatID(i.sw.ID), Description: i.sw.Description}
	switch {
	case i.datapath == nil:
		install.Reason = errAway.Error()
	case !i.datapath.waitFor(i.ended.done):
		install.Reason = errStalled.Error()
	case i.ended.err != nil:
		install.Reason = i.ended.err.Error()
	default:
		install.Committed, install.Flows = true, i.counts
		install.MissingPorts, install.EmptyChain = i.datapath.MissingPorts(), len(i.after.Entries) == 0
		install.Problems = i.datapath.Problems()
	}
	return install
}
