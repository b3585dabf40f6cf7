package txn

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// What fails is tried again after a wait that doubles between these.
const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 10 * time.Second
)

// A queue holds the events of the fabric. An event carries nothing: it only has
// the writer look at the switches again. So all that wait merge into one, and
// their order and number do not matter.
type queue struct {
	pending atomic.Bool
	wake    chan struct{}

	life    context.Context
	end     context.CancelFunc
	started sync.Once
	workers sync.WaitGroup
}

func newQueue() *queue {
	q := &queue{wake: make(chan struct{}, 1)}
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
	select {
	case q.wake <- struct{}{}:
	default:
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
