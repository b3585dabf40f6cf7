package switchd

import (
	"maps"
	"slices"
	"time"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// repairPause bounds the work that a writer who never gives up can cause.
const repairPause = 100 * time.Millisecond

// repair puts right what the switch says that others have changed.
func (d *Datapath) repair() {
	drift := d.sw.TakeDrift()
	if d.Behind() != nil || len(drift.Flows) == 0 && !drift.Groups && !drift.Unknown {
		return // A switch that is behind is read back anyway.
	}
	d.flushLearnt() // What has timed out is not to be put back.
	if !drift.Unknown {
		var groups []wire.Group
		if drift.Groups {
			groups = d.currentStep().groups()
		}
		if counts, err := d.sw.Repair(d.life, drift, d.wanted(drift.Flows), groups); err == nil {
			d.noteDrift(counts, drift.Flows)
			return
		}
	}
	_ = d.sweep() // It falls behind if it fails.
}

// wanted returns the flows that the switch should hold under some keys.
func (d *Datapath) wanted(keys map[wire.FlowKey]bool) []wire.Flow {
	v := d.view.Load()
	flows := v.chain.Program.Find(keys)
	sift := func(among ...wire.Flow) {
		for _, flow := range among {
			if keys[flow.Key()] {
				flows = append(flows, flow)
			}
		}
	}
	sift(v.edge...)
	sift(v.epoch...)
	if slices.ContainsFunc(slices.Collect(maps.Keys(keys)), compile.MayBeMember) {
		for flow := range d.memberFlows(v.chain.Program.Lookups()) {
			sift(flow)
		}
	}
	rules := map[learntID]bool{}
	for key := range keys {
		if id, learnt := d.learnt.byFlow[key]; learnt {
			rules[id] = true
		} else if element := d.bindings.held[key]; element != nil {
			sift(element.Value.(binding).flow)
		}
	}
	for id := range rules {
		sift(d.learnt.rules[id].flows...)
	}
	return flows
}

func (d *Datapath) noteDrift(counts ofconn.Counts, keys map[wire.FlowKey]bool) {
	flows := counts.FlowsAdded + counts.FlowsChanged + counts.FlowsDeleted
	groups := counts.GroupsAdded + counts.GroupsChanged + counts.GroupsDeleted
	meters := counts.MetersAdded + counts.MetersChanged + counts.MetersDeleted
	if flows+groups+meters == 0 {
		return
	}
	log := d.log
	for key := range keys {
		log = log.With("example", key.String())
		break
	}
	log.Warn("switch had strayed from its chain, and was put right", "flows", flows, "groups", groups, "meters", meters)
	d.drifted.Add(uint64(flows + groups + meters))
}
