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

// An estate is what a switch still holds of a reactor from an earlier connection.
type estate struct {
	rules []module.Learnt
	// outdated are the keys of those that were learnt under another spec.
	outdated []string
	// term stands for the earlier connection.
	term *term
}

// takeOver makes the learnt rules and the bindings that the first read-back has found
// the datapath's own, and returns their flows and groups.
func (d *Datapath) takeOver(strays []wire.FlowStats, missing []wire.Flow) ([]wire.Flow, []wire.Group) {
	v := d.view.Load()
	for _, r := range v.reactors {
		if !slices.ContainsFunc(missing, func(f wire.Flow) bool { return compile.Owns(r.txn, f.Cookie) }) {
			r.estate = &estate{term: &term{}}
		}
	}
	present := make(map[wire.FlowKey]bool, len(strays))
	for _, held := range strays {
		present[held.Flow.Key()] = true
	}
	slices.SortFunc(strays, func(a, b wire.FlowStats) int { return cmp.Compare(b.Age, a.Age) })
	for _, held := range strays {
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
		if r.estate == nil {
			r.estate = &estate{term: &term{}}
		}
		r.mu.Lock()
		r.keys[key] = r.estate.term
		r.mu.Unlock()
		r.estate.rules = append(r.estate.rules, l.asLearnt(key, held.Age))
		if l.version != versionOf(v.reacting[r.txn]) {
			r.estate.outdated = append(r.estate.outdated, key)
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

// settleEstate lets the module say what is still right. One that cannot keeps what it learnt under the same spec.
func (r *reactor) settleEstate() {
	e := r.estate
	if r.estate = nil; e == nil {
		return
	}
	if target, recovers := r.target.(module.Recoverer); recovers {
		r.guard(func() { target.Recover(e.rules) })
		return
	}
	for _, key := range e.outdated {
		r.mu.Lock()
		if r.keys[key] == e.term { // Otherwise it has been learnt again, or forgotten.
			delete(r.keys, key)
			r.pending[key] = nil
		}
		r.mu.Unlock()
	}
	r.datapath.learntChanged.raise()
}
