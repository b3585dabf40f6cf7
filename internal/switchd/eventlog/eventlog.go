// Package eventlog keeps the recent events of all switches, in memory.
package eventlog

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/flowpact/flowpact/client"
)

// Size is how many events are kept.
const Size = 10_000

// A Log is safe for concurrent use.
type Log struct {
	mu sync.Mutex
	// ring holds the events with the ids after first, up to last. Each is at its distance from first, modulo Size.
	ring        []client.Event
	first, last uint64
	// added is closed by the next event.
	added chan struct{}
}

// New returns an empty log. Its ids begin at the time, so that a reader can go on from those of an earlier controller.
func New() *Log {
	start := uint64(time.Now().UnixMicro())
	return &Log{first: start, last: start, added: make(chan struct{})}
}

// Add gives an event its id, and keeps it in place of the oldest.
func (l *Log) Add(event client.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if event.ID = l.last + 1; len(l.ring) < Size {
		l.ring = append(l.ring, event)
	} else {
		l.ring[(l.last-l.first)%Size] = event
	}
	l.last++
	close(l.added)
	l.added = make(chan struct{})
}

// Recent returns all the events that fit, oldest first.
func (l *Log) Recent(fits func(*client.Event) bool) []client.Event {
	list, _ := l.read(0, Size, fits)
	return list.Events
}

// List returns the first events that fit after an id, or for id 0 the last. It waits for one until ctx ends.
func (l *Log) List(ctx context.Context, after uint64, limit int, fits func(*client.Event) bool) *client.EventList {
	for {
		list, added := l.read(after, limit, fits)
		if len(list.Events) > 0 || list.Missed > 0 {
			return list
		}
		select {
		case <-added:
			after = list.Next
		case <-ctx.Done():
			return list
		}
	}
}

func (l *Log) read(after uint64, limit int, fits func(*client.Event) bool) (*client.EventList, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	list := &client.EventList{Events: []client.Event{}, Next: l.last}
	from := l.last - uint64(len(l.ring))
	if ours := after >= l.first && after <= l.last; ours && after < from {
		list.Missed = from - after
	} else if ours {
		from = after
	}
	for id := from; id < l.last; id++ {
		if event := &l.ring[(id-l.first)%Size]; fits(event) {
			if list.Events = append(list.Events, *event); after != 0 && len(list.Events) == limit {
				list.Next = event.ID
				break
			}
		}
	}
	list.Events = slices.Clip(list.Events[max(len(list.Events)-limit, 0):])
	return list, l.added
}
