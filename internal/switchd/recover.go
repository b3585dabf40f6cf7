package switchd

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/module"
)

// recovered is what a switch still holds of a reactor from an earlier connection.
type recovered struct {
	rules []module.Learnt
	// outdated are the keys of those that were learnt under another spec.
	outdated []string
	// generation stands for the earlier connection.
	generation *generation
}

// takeOver makes the learnt rules and the bindings that the first read-back has found
// the datapath's own, and returns their flows and groups.
func (d *Datapath) takeOver(unwanted []wire.FlowStats, missing []wire.Flow) ([]wire.Flow, []wire.Group) {
	v := d.view.Load()
	for _, r := range v.reactors {
		if !slices.ContainsFunc(missing, func(f wire.Flow) bool { return compile.Owns(r.txn, f.Cookie) }) {
			r.recovered = &recovered{generation: &generation{}}
		}
	}
	present := make(map[wire.FlowKey]bool, len(unwanted))
	for _, held := range unwanted {
		present[held.Flow.Key()] = true
	}
	slices.SortFunc(unwanted, func(a, b wire.FlowStats) int { return cmp.Compare(b.Age, a.Age) })
	for _, held := range unwanted {
		switch flow := held.Flow; {
		case compile.IsStamp(flow):
			d.stamps = append(d.stamps, flow)
		case v.chain.Program.IsMACBinding(flow):
			d.bindings.takeOver(flow, time.Now().Add(-held.Age))
		default:
			d.takeOverLearnt(v, held, present)
		}
	}
	return slices.Concat(d.learnt.flows(), d.bindings.flows(nil), d.stamps), slices.Collect(maps.Values(d.learnt.groups))
}

func (d *Datapath) takeOverLearnt(v *view, held wire.FlowStats, present map[wire.FlowKey]bool) {
	key, l, noted := readNote(held.Flow)
	if !noted {
		return
	}
	for _, r := range v.reactors {
		id := learntID{r, key}
		if _, taken := d.learnt.rules[id]; taken || !compile.Owns(r.txn, held.Flow.Cookie) || !d.learnt.add(v, id, l) {
			continue
		}
		// A rule ends with the first of its flows to time out.
		if (l.Idle != 0 || l.Hard != 0) && slices.ContainsFunc(d.learnt.rules[id].flows, func(f wire.Flow) bool { return !present[f.Key()] }) {
			d.learnt.remove(id)
			continue
		}
		if r.recovered == nil {
			r.recovered = &recovered{generation: &generation{}}
		}
		r.mu.Lock()
		r.keys[key] = r.recovered.generation
		r.mu.Unlock()
		r.recovered.rules = append(r.recovered.rules, l.asLearnt(key, held.Age))
		if l.version != versionOf(v.reacting[r.txn]) {
			r.recovered.outdated = append(r.recovered.outdated, key)
		}
	}
}

// unstamp ends a transition that an earlier connection had begun. The read-back has retired its old flows.
func (d *Datapath) unstamp() {
	if len(d.stamps) == 0 {
		return
	}
	end := &compile.Diff{}
	for i := range d.stamps {
		end.Flows = append(end.Flows, compile.FlowChange{Old: &d.stamps[i]})
	}
	d.stamps = nil
	if err := d.conclude(end); err != nil {
		d.fallBehind(err)
	}
}

// handOverRecovered lets the module say what is still right. One that cannot keeps what it learnt under the same spec.
func (r *reactor) handOverRecovered() {
	e := r.recovered
	if r.recovered = nil; e == nil {
		return
	}
	if target, recovers := r.target.(module.Recoverer); recovers {
		r.guard(func() { target.Recover(e.rules) })
		return
	}
	for _, key := range e.outdated {
		r.mu.Lock()
		if r.keys[key] == e.generation { // Otherwise it has been learnt again, or forgotten.
			delete(r.keys, key)
			r.pending[key] = nil
		}
		r.mu.Unlock()
	}
	r.datapath.learntChanged.raise()
}
