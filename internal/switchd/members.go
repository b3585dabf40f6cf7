package switchd

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
)

// memberFlows yields the flows that answer some look-ups.
func (d *Datapath) memberFlows(lookups []compile.Lookup) iter.Seq[wire.Flow] {
	return func(yield func(wire.Flow) bool) {
		now := time.Now()
		for _, l := range lookups {
			for member := range d.members.All(dynamic.Set{Txn: l.Txn, Name: l.Set}) {
				if !yield(l.Flow(member.Prefix, member.Expires, now)) {
					return
				}
			}
		}
	}
}

// lookupsOnlyIn returns those of a view that another lacks.
func lookupsOnlyIn(v, other *view) []compile.Lookup {
	return slices.DeleteFunc(slices.Clone(v.chain.Program.Lookups()), func(l compile.Lookup) bool { return slices.Contains(other.chain.Program.Lookups(), l) })
}

// EditMembers queues the edits that lead to some members. The result waits for the switch, and tells why it lacks them, if it does.
func (d *Datapath) EditMembers(members *dynamic.State, edits []dynamic.Edit) (wait func() error) {
	var sent Phase
	sent.done = make(chan struct{})
	d.queueChange(len(edits), func() {
		d.members = members
		var delta ofconn.Delta
		now := time.Now()
		for _, l := range d.view.Load().chain.Program.Lookups() {
			for _, e := range edits {
				switch {
				case cmp.Or(e.New, e.Old).Set != dynamic.Set{Txn: l.Txn, Name: l.Set}:
				case e.New == nil:
					delta.DeleteFlows = append(delta.DeleteFlows, l.Flow(e.Old.Prefix, e.Old.Expires, now).Key())
				default:
					delta.PutFlows = append(delta.PutFlows, l.Flow(e.New.Prefix, e.New.Expires, now))
				}
			}
		}
		if d.Behind() == nil {
			if err := d.sw.Apply(d.life, delta); err != nil {
				d.fallBehind(err)
			}
		}
		sent.end(d.explain(d.Behind()))
	}, func() { sent.end(ofconn.ErrDisconnected) })
	return func() error {
		if !d.queue.waitFor(sent.done) {
			return errStalled
		}
		return sent.err
	}
}
