package txn

import (
	"context"
	"sync"
	"time"

	"github.com/flowpact/flowpact/client"
)

// A job is a change that waits for the writer.
type job struct {
	draft draft
	// records are those of the change's owner.
	records   map[string][]byte
	tentative bool
	// rollback is the revision that the change goes back to, if it does.
	rollback *uint64

	ctx context.Context
	// done is closed once verdict and err are final.
	done    chan struct{}
	verdict *client.Report
	err     error
	// accepted is nil unless there is something to store.
	accepted *step
	removal  bool
	// served ends its wait in the queue, and installs waits for the switches to finish with it.
	served   func()
	installs func() []client.Install
}

func (j *job) isDone() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// A jobQueue lines up the changes that wait, so that they can share a commit and a bundle.
type jobQueue struct {
	// turn is held by the submitter that does the work.
	turn chan struct{}
	// window is how long a batch goes on taking changes.
	window time.Duration

	mu      sync.Mutex
	waiting []*job
}

func newJobQueue() *jobQueue { return &jobQueue{turn: make(chan struct{}, 1), window: batchWindow} }

func (q *jobQueue) push(j *job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, j)
}

// pop returns nil if none waits.
func (q *jobQueue) pop() *job {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		return nil
	}
	j := q.waiting[0]
	q.waiting[0], q.waiting = nil, q.waiting[1:]
	return j
}

// write has a change made. Whichever submitter gets the turn makes those of the others too.
func (m *Manager) write(ctx context.Context, j *job) (*client.Report, error) {
	j.ctx, j.done, j.served = ctx, make(chan struct{}), m.writer.expect()
	m.jobs.push(j)
	for !j.isDone() {
		select {
		case <-j.done:
		case m.jobs.turn <- struct{}{}:
			m.writeBatch()
		}
	}
	if j.err = m.explainStale(j.err); j.err == nil && j.installs != nil {
		j.verdict.Switches = j.installs()
	}
	if accepted := j.err == nil && j.verdict.Accepted; !j.tentative || accepted || isUncertain(j.err) {
		m.record(ctx, j.verdict, j.err)
	}
	return j.verdict, j.err
}
