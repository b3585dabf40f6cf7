package switchd

import (
	"time"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn"
)

// cacheLife is more than Open vSwitch keeps an unused flow in its cache, by default.
const cacheLife = 12 * time.Second

// retiring is the program of the packets that entered before a transition began.
type retiring struct {
	program    *compile.Program
	transition uint32
}

// plan returns nil if one bundle is enough for a diff.
func (d *Datapath) plan(old *view, next step, diff *compile.Diff) *compile.Transition {
	program := next.view.chain.Program
	if !old.chain.Program.Straddles(program, diff, time.Since(d.lastTransition) < cacheLife) {
		return nil
	}
	return new(program.Transition(diff, next.learnt.flows(), d.transitions))
}

// finish takes the steps that follow the first of a transition.
func (d *Datapath) finish(t *compile.Transition) {
	err := d.conclude(t.Retire)
	d.retiring.Store(nil)
	if err == nil {
		err = d.conclude(t.End)
	}
	d.transitions, d.lastTransition = d.transitions+1, time.Now()
	if err != nil {
		d.fallBehind(err)
	}
}

// conclude takes a step once the cache has had time to follow the last. The switch has no way to say when it has.
func (d *Datapath) conclude(diff *compile.Diff) error {
	select {
	case <-time.After(d.config.Grace):
	case <-d.life.Done():
	}
	return d.sw.Apply(d.life, withDiff(ofconn.Delta{}, diff))
}
