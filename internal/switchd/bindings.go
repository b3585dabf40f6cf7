package switchd

import (
	"container/list"
	"maps"
	"sync"
	"time"

	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

const (
	// maxBindings is how many bindings a switch holds. One more displaces the oldest.
	maxBindings = 1 << 14
	// bindingLife is how long the switch keeps a binding that is not put again.
	bindingLife = 5 * time.Minute
	// bindingFresh is how long putting the same binding again sends nothing.
	bindingFresh = time.Minute
)

// bindings are the flows that put_arp and put_nd have made on one switch.
type bindings struct {
	mu      sync.Mutex
	offered map[wire.FlowKey]wire.Flow

	// These belong to the datapath's goroutine.
	held  map[wire.FlowKey]*list.Element
	byAge list.List // of binding, the oldest first
}

type binding struct {
	flow wire.Flow
	sent time.Time
}

func newBindings() *bindings {
	return &bindings{offered: map[wire.FlowKey]wire.Flow{}, held: map[wire.FlowKey]*list.Element{}}
}

// offer reports whether there was room for a binding to wait for the next flush.
func (b *bindings) offer(flow wire.Flow) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, waiting := b.offered[flow.Key()]; !waiting && len(b.offered) == maxBindings {
		return false
	}
	flow.HardTimeout = uint16(bindingLife / time.Second)
	b.offered[flow.Key()] = flow
	return true
}

func (b *bindings) takeOffered() map[wire.FlowKey]wire.Flow {
	b.mu.Lock()
	defer b.mu.Unlock()
	offered := b.offered
	b.offered = map[wire.FlowKey]wire.Flow{}
	return offered
}

// admit holds the offered bindings, and returns what the switch must be told.
func (b *bindings) admit(offered map[wire.FlowKey]wire.Flow, now time.Time) (delta ofconn.Delta) {
	for key, flow := range offered {
		if element := b.held[key]; element != nil {
			if old := element.Value.(binding); old.flow == flow && now.Sub(old.sent) < bindingFresh {
				continue
			}
			b.remove(key)
		}
		b.held[key] = b.byAge.PushBack(binding{flow, now})
		delta.PutFlows = append(delta.PutFlows, flow)
	}
	for len(b.held) > maxBindings {
		oldest := b.byAge.Front().Value.(binding).flow.Key()
		b.remove(oldest)
		delta.DeleteFlows = append(delta.DeleteFlows, oldest)
	}
	return delta
}

// takeOver holds a binding that the switch has from before. They must come oldest first.
func (b *bindings) takeOver(flow wire.Flow, sent time.Time) {
	if flow.HardTimeout != 0 && len(b.held) < maxBindings {
		b.held[flow.Key()] = b.byAge.PushBack(binding{flow, sent})
	}
}

// remove reports whether there was such a binding.
func (b *bindings) remove(key wire.FlowKey) bool {
	element := b.held[key]
	if element != nil {
		b.byAge.Remove(element)
		delete(b.held, key)
	}
	return element != nil
}

// outdated returns the keys of the bindings that fail a test.
func (b *bindings) outdated(keeps func(wire.Flow) bool) (keys []wire.FlowKey) {
	for key, element := range b.held {
		if !keeps(element.Value.(binding).flow) {
			keys = append(keys, key)
		}
	}
	return keys
}

// flows returns the bindings but those with some keys.
func (b *bindings) flows(but []wire.FlowKey) (flows []wire.Flow) {
	kept := maps.Clone(b.held)
	for _, key := range but {
		delete(kept, key)
	}
	for _, element := range kept {
		flows = append(flows, element.Value.(binding).flow)
	}
	return flows
}

// flushBindings sends the bindings that were put since the last flush as one
// bundle. If the switch will not take them, they are given up.
func (d *Datapath) flushBindings() {
	offered := d.bindings.takeOffered()
	if d.Behind() != nil || !d.view.Load().chain.Program.HasMACBindings() {
		d.dropped.Add(uint64(len(offered)))
		return
	}
	delta := d.bindings.admit(offered, time.Now())
	err := d.sw.Apply(d.life, delta)
	if err == nil || d.sw.Err() != nil {
		return
	}
	d.dropped.Add(uint64(len(delta.PutFlows)))
	d.logLimit.Do(func() { d.log.Warn("bindings dropped", "reason", err) })
	for _, flow := range delta.PutFlows {
		d.bindings.remove(flow.Key())
		delta.DeleteFlows = append(delta.DeleteFlows, flow.Key()) // It may have been there with another address.
	}
	if err := d.sw.Apply(d.life, ofconn.Delta{DeleteFlows: delta.DeleteFlows}); err != nil {
		d.fallBehind(err)
	}
}
