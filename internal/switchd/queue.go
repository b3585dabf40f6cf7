package switchd

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/flowpact/flowpact/internal/ofconn"
)

const (
	// StallAfter is how long a change may take before its switch counts as stalled. Each flow adds stallPerFlow.
	StallAfter   = 5 * time.Second
	stallPerFlow = 200 * time.Microsecond
	// maxBacklog bounds the changes, and so the old policies, that a switch keeps in memory.
	maxBacklog = 4096
)

// A job is work for the datapath's goroutine.
type job struct {
	run func()
	// abandon, if set, is called instead of run once the datapath has stopped.
	abandon func()
	// isChange is set if the switch is out of date until the job is done. It then sends about so many flows.
	isChange bool
	flows    int
	done     chan struct{}
}

// A queue holds the jobs of one switch in order. Adding to it never blocks, so the
// writer need not wait for a switch that has stalled.
type queue struct {
	ready signal

	mu      sync.Mutex
	waiting []*job
	closed  bool
	// backlog counts the changes that wait or run, and lastDone is closed when the last of them ends.
	backlog  int
	lastDone chan struct{}
	// due is when the oldest change counts as stalled.
	due time.Time
	// lagging is set from when a change goes on without the switch until the backlog is empty.
	lagging bool
}

// push adds a job, and returns the backlog.
func (q *queue) push(j *job) int {
	j.done = make(chan struct{})
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		j.drop()
		return 0
	}
	q.waiting = append(q.waiting, j)
	if j.isChange {
		if q.backlog++; q.backlog == 1 {
			q.due = j.deadline()
		}
		q.lastDone = j.done
	}
	q.ready.raise()
	return q.backlog
}

func (j *job) deadline() time.Time {
	return time.Now().Add(StallAfter + stallPerFlow*time.Duration(j.flows))
}

func (j *job) drop() {
	if j.abandon != nil {
		j.abandon()
	}
	close(j.done)
}

// withdraw removes a job, and reports whether it was still waiting.
func (q *queue) withdraw(j *job) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	at := slices.Index(q.waiting, j)
	if at >= 0 {
		q.waiting = slices.Delete(q.waiting, at, at+1)
	}
	return at >= 0
}

// runNext runs the oldest job, if there is one.
func (q *queue) runNext() {
	j := q.pop()
	if j == nil {
		return
	}
	j.run()
	q.mu.Lock()
	defer q.mu.Unlock()
	if j.isChange {
		q.backlog--
		q.lagging = q.lagging && q.backlog > 0
	}
	close(j.done)
}

func (q *queue) pop() *job {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		return nil
	}
	j := q.waiting[0]
	q.waiting[0], q.waiting = nil, q.waiting[1:]
	if j.isChange {
		q.due = j.deadline()
	}
	q.ready.raise() // There may be more.
	return j
}

// close abandons the jobs that wait, and all later ones.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, j := range q.waiting {
		j.drop()
	}
	q.waiting, q.closed = nil, true
}

// queueChange queues a job that brings the switch up to date.
func (d *Datapath) queueChange(flows int, run, abandon func()) {
	if d.queue.push(&job{run: run, abandon: abandon, isChange: true, flows: flows}) > maxBacklog {
		d.sw.Close() // By now it is quicker to read the switch back when it reconnects.
	}
}

// do runs a function on the datapath's goroutine, after all that is queued, and returns its error.
func (d *Datapath) do(ctx context.Context, run func() error) error {
	err := ofconn.ErrDisconnected
	j := &job{run: func() { err = run() }}
	d.queue.push(j)
	select {
	case <-j.done:
	case <-ctx.Done():
		if d.queue.withdraw(j) {
			return ctx.Err()
		}
		<-j.done
	}
	return err
}

// Idle returns a channel that is closed once the changes that are queued now have ended.
func (d *Datapath) Idle() <-chan struct{} {
	d.queue.mu.Lock()
	defer d.queue.mu.Unlock()
	return d.queue.lastDone
}

// InSync reports whether the switch holds all that it has been given.
func (d *Datapath) InSync() bool { return isClosed(d.Idle()) && d.Behind() == nil }

// MarkLagging notes that changes go on without this switch until it has caught up.
func (d *Datapath) MarkLagging() {
	d.queue.mu.Lock()
	defer d.queue.mu.Unlock()
	d.queue.lagging = d.queue.backlog > 0
}

// IsLagging reports whether the switch has yet to catch up since [Datapath.MarkLagging].
func (d *Datapath) IsLagging() bool {
	d.queue.mu.Lock()
	defer d.queue.mu.Unlock()
	return d.queue.lagging
}

// waitFor waits until a job closes done, and reports false if the switch stalls first.
func (q *queue) waitFor(done <-chan struct{}) bool {
	for {
		q.mu.Lock()
		left := time.Until(q.due)
		q.mu.Unlock()
		if left <= 0 {
			return isClosed(done)
		}
		select {
		case <-done:
			return true
		case <-time.After(left):
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
