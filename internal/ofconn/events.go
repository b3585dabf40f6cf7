package ofconn

import (
	"sync"
	"sync/atomic"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/module/fair"
)

// eventQueue carries a switch's events from the read loop to the handler, in
// order. Port changes are merged, and flow removals need no limit, as there is at
// most one for each flow that was installed. Packet-ins are limited, and their
// ports take turns in the places that they have among the other events.
type eventQueue struct {
	dropped atomic.Uint64
	wake    chan struct{}

	mu           sync.Mutex
	events       []wire.Incoming
	packets      *fair.Queue[sender, wire.PacketIn] // each has a nil among events
	portsChanged bool                               // there is a port status among events
}

// A sender is a port and, if that is a tunnel, the host at its far end.
type sender struct {
	port uint32
	host wire.Value
}

func newEventQueue(packetsPerPort int) *eventQueue {
	return &eventQueue{packets: fair.NewQueue[sender, wire.PacketIn](packetsPerPort), wake: make(chan struct{}, 1)}
}

// push never blocks.
func (q *eventQueue) push(event wire.Incoming) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch in := event.(type) {
	case wire.PacketIn:
		if !q.packets.Push(sender{in.InPort, wire.Lookup(in.Metadata, wire.TunSrc)}, in) {
			q.dropped.Add(1)
			return
		}
		event = nil
	case wire.PortStatus:
		if q.portsChanged {
			return
		}
		q.portsChanged = true
	}
	q.events = append(q.events, event)
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// pop returns nil if the queue is empty.
func (q *eventQueue) pop() wire.Incoming {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.events) == 0 {
		return nil
	}
	event := q.events[0]
	q.events[0] = nil
	q.events = q.events[1:]
	switch event.(type) {
	case nil:
		event, _ = q.packets.Pop()
	case wire.PortStatus:
		q.portsChanged = false
	}
	return event
}

// deliver calls h until the connection has ended and no event is left.
func (q *eventQueue) deliver(sw *Switch, h Handler) {
	for {
		select {
		case <-q.wake:
			q.drain(sw, h)
		case <-sw.Done():
			sw.conn.loops.Wait() // for the read loop's last events
			q.drain(sw, h)
			return
		}
	}
}

func (q *eventQueue) drain(sw *Switch, h Handler) {
	for event := q.pop(); event != nil; event = q.pop() {
		switch event := event.(type) {
		case wire.PortStatus:
			h.PortsChanged(sw)
		case wire.FlowRemoved:
			h.FlowRemoved(sw, event)
		case wire.PacketIn:
			if sw.Err() == nil {
				h.PacketIn(sw, event)
			} else {
				q.dropped.Add(1) // it could not be answered
			}
		}
	}
}
