package txn

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// What fails is tried again after a wait that doubles between these.
const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 10 * time.Second
)

// failoverGrace is how long a switch may hold up a failover.
const failoverGrace = 700 * time.Millisecond

// A queue holds the events of the fabric. An event carries nothing: it only has
// the writer look at the switches again. So all that wait merge into one, and
// their order and number do not matter.
type queue struct {
	pending atomic.Bool
	wake    chan struct{}
	// urgent tells that an event may call for a failover.
	urgent chan struct{}

	life    context.Context
	end     context.CancelFunc
	started sync.Once
	workers sync.WaitGroup
}

func newQueue() *queue {
	q := &queue{wake: make(chan struct{}, 1), urgent: make(chan struct{}, 1)}
	q.life, q.end = context.WithCancel(context.Background())
	return q
}

// start runs the workers, the first time only.
func (q *queue) start(workers ...func(context.Context)) {
	q.started.Do(func() {
		for _, work := range workers {
			q.workers.Go(func() { work(q.life) })
		}
	})
}

func (q *queue) stop() {
	q.end()
	q.workers.Wait()
}

func (q *queue) raise() {
	q.pending.Store(true)
	signal(q.wake)
}

func (q *queue) raiseUrgently() {
	q.raise()
	signal(q.urgent)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// hurry keeps a change that waits for a stalled switch from holding up a
// failover, by disconnecting that switch. It catches up when it returns.
func (m *Manager) hurry(ctx context.Context) {
	for {
		select {
		case <-m.queue.urgent:
		case <-ctx.Done():
			return
		}
		var asking sync.WaitGroup
		for _, l := range m.allLinks() {
			asking.Go(func() {
				brief, cancel := context.WithTimeout(ctx, failoverGrace)
				defer cancel()
				if errors.Is(l.conn.Echo(brief), context.DeadlineExceeded) && m.queue.pending.Load() {
					m.log.Warn("switch disconnected, as it has stalled while a failover waits", "switch", l.conn.String())
					l.conn.Close()
				}
			})
		}
		asking.Wait()
	}
}

// attend acts on events until ctx ends.
func (m *Manager) attend(ctx context.Context) {
	var retry <-chan time.Time
	var backoff time.Duration
	for {
		select {
		case <-m.queue.wake:
		case <-retry:
		case <-ctx.Done():
			return
		}
		m.writer.Lock()
		err := m.hearPending()
		closed := m.closed
		m.writer.Unlock()
		if err == nil || closed {
			retry, backoff = nil, 0
			continue
		}
		backoff = min(max(2*backoff, firstRetry), lastRetry)
		retry = time.After(backoff)
		m.log.Error("a change of the fabric could not be followed", "reason", err, "retry", backoff)
	}
}

// hearPending leaves the events in the queue if it fails. The caller is the writer.
func (m *Manager) hearPending() error {
	if !m.queue.pending.Swap(false) {
		return nil
	}
	if err := m.hear(m.news()); err != nil {
		m.queue.pending.Store(true)
		return err
	}
	m.announce()
	return nil
}

// hearFirst puts events ahead of whatever the writer is about to do.
func (m *Manager) hearFirst() {
	if m.hearPending() != nil {
		m.queue.raise() // It is reported and tried again from there.
	}
}
