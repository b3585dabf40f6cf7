package switchd

import (
	"cmp"
	"errors"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/policy"
)

var (
	errDiscarded = errors.New("another switch has refused the change")
	errStalled   = errors.New("it has stalled, and catches up when it answers")
)

// A Change is one switch's part in a change that all switches make or none does.
// After [Datapath.Begin], call [Change.Decide], and then [Change.Keep] or [Change.Undo].
// None of these waits for the switch.
type Change struct {
	// Staged ends when the switch has received the change, Committed when it has made it,
	// and Ended when it has been kept or undone.
	Staged, Committed, Ended Phase
	// WasBehind is set if the switch did not hold its old chain either. Read it once Staged is over.
	WasBehind bool

	datapath      *Datapath
	before, after *policy.Chain
	diff          *compile.Diff
	decision      chan bool
	counts        client.Counts
}

// A Phase is one part of a [Change].
type Phase struct {
	done chan struct{}
	err  error
}

func (p *Phase) end(err error) {
	p.err = err
	close(p.done)
}

// Done is closed once the phase is over.
func (p *Phase) Done() <-chan struct{} { return p.done }

// IsOver reports whether the phase has ended, well or not.
func (p *Phase) IsOver() bool { return isClosed(p.done) }

// Refusal returns the switch's reason if it has turned the phase down. One that has
// disconnected has not refused: it catches up when it returns.
func (p *Phase) Refusal() error {
	if p.IsOver() && isRefusal(p.err) {
		return p.err
	}
	return nil
}

func isRefusal(err error) bool { return err != nil && !errors.Is(err, ofconn.ErrDisconnected) }

// Begin queues the change from one chain to another. Once the switch has staged it,
// the datapath does nothing else until the change is decided.
func (d *Datapath) Begin(before, after *policy.Chain, diff *compile.Diff) *Change {
	c := &Change{datapath: d, before: before, after: after, diff: diff, decision: make(chan bool, 1)}
	for _, phase := range []*Phase{&c.Staged, &c.Committed, &c.Ended} {
		phase.done = make(chan struct{})
	}
	d.queueChange(len(diff.Flows), c.run, func() {
		c.abandon(&c.Staged)
		c.abandon(&c.Committed)
	})
	return c
}

func (c *Change) run() {
	staged, err := c.datapath.stage(c.after, c.diff)
	c.WasBehind = err == nil && staged.bundle == nil
	c.Staged.end(err)
	switch {
	case err != nil:
	case <-c.decision:
		err = staged.commit()
		c.counts = staged.counts
	default:
		staged.discard()
		err = errDiscarded
	}
	if c.Committed.end(err); err == nil {
		staged.finish()
	}
}

// abandon ends a phase that will never run, with the reason for which the connection ended.
func (c *Change) abandon(p *Phase) { p.end(cmp.Or(c.datapath.sw.Err(), ofconn.ErrDisconnected)) }

// Decide has the staged change committed or discarded.
func (c *Change) Decide(commit bool) { c.decision <- commit }

// Keep makes the change stand. A switch that has refused it is then behind, and is tried again.
func (c *Change) Keep() {
	d := c.datapath
	d.queueChange(len(c.diff.Flows), func() {
		err := c.Committed.err
		if isRefusal(err) {
			d.impose(c.after)
		}
		if err == nil || isRefusal(err) {
			err = d.explain(d.Behind())
		}
		c.Ended.end(err)
	}, func() { c.abandon(&c.Ended) })
}

// Undo takes the change back, if the switch has made it.
func (c *Change) Undo() {
	c.datapath.queueChange(len(c.diff.Flows), func() {
		if c.Committed.err == nil {
			c.datapath.force(c.before, c.diff.Reversed())
		}
		c.Ended.end(nil)
	}, func() { c.abandon(&c.Ended) })
}

// Wait waits until a change that is kept has ended or the switch has stalled, and counts its flows.
func (c *Change) Wait() (client.Counts, error) {
	if !c.datapath.queue.waitFor(c.Ended.done) {
		return client.Counts{}, errStalled
	}
	return c.counts, c.Ended.err
}

// WaitInForce is [Change.Wait], but returns once new packets meet the change. A transition's old flows may then still be there.
func (c *Change) WaitInForce() (client.Counts, error) {
	if c.datapath.queue.waitFor(c.Committed.done) && c.Committed.err == nil {
		return c.counts, nil
	}
	return c.Wait()
}

// Follow queues a change that cannot be undone.
func (d *Datapath) Follow(chain *policy.Chain, diff *compile.Diff) {
	d.queueChange(len(diff.Flows), func() { d.force(chain, diff) }, nil)
}

// force makes a change without waiting for a decision.
func (d *Datapath) force(chain *policy.Chain, diff *compile.Diff) {
	staged, err := d.stage(chain, diff)
	if err == nil {
		err = staged.commit()
	}
	if err == nil {
		staged.finish()
	} else if isRefusal(err) {
		d.impose(chain)
	}
}

// impose gives the datapath a chain that the switch has refused. The switch is
// behind until it takes the chain.
func (d *Datapath) impose(chain *policy.Chain) {
	d.switchTo(d.prepare(chain, d.view.Load().interfaces, true))
	d.catchUp()
}
