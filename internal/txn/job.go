package txn

import (
	"context"
	"slices"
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
	// leave gives the job back to its submitter.
	leave chan exit
	// judgement is the latest, and setAside counts those that the writer did not wait for.
	judgement *judgement
	setAside  int

	verdict *client.Report
	err     error
	// accepted is nil unless there is something to store.
	accepted *step
	removal  bool
	// served ends its wait in the queue, and installs waits for the switches to finish with it.
	served   func()
	installs func() []client.Install
}

// An exit is how a job leaves the writer.
type exit uint8

const (
	decided  exit = iota // its verdict and error are final
	setAside             // its judgement is still running
)

// A jobQueue lines up the changes that wait, so that they can share a commit and a bundle.
type jobQueue struct {
	// turn is held while a batch is made.
	turn chan struct{}
	// window is how long a batch goes on taking changes, and slice how long it waits for one verdict.
	window, slice time.Duration

	mu      sync.Mutex
	waiting []*job
}

func newJobQueue() *jobQueue {
	return &jobQueue{turn: make(chan struct{}, 1), window: batchWindow, slice: judgingSlice}
}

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

// withdraw reports whether a job was still waiting.
func (q *jobQueue) withdraw(j *job) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	before := len(q.waiting)
	q.waiting = slices.DeleteFunc(q.waiting, func(other *job) bool { return other == j })
	return len(q.waiting) < before
}

// queueUp waits until a job has been before the writer. Whichever submitter gets
// the turn starts a batch, which makes the changes of the others too.
func (m *Manager) queueUp(j *job) exit {
	j.served = m.writer.expect()
	m.jobs.push(j)
	for cancelled := j.ctx.Done(); ; {
		select {
		case how := <-j.leave:
			return how
		case m.jobs.turn <- struct{}{}:
			go m.writeBatch()
		case <-cancelled:
			if cancelled = nil; m.jobs.withdraw(j) {
				j.served()
				j.verdict, j.err = nil, context.Cause(j.ctx)
				return decided
			}
		}
	}
}

// write has a change made. If ctx ends before the change is stored, it is not.
func (m *Manager) write(ctx context.Context, j *job) (*client.Report, error) {
	wanted, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	j.ctx, j.leave = wanted, make(chan exit, 1)
	for m.queueUp(j) == setAside {
		select {
		case <-j.judgement.done:
		case <-m.queue.life.Done():
			cancel(errClosed)
			<-j.judgement.done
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
