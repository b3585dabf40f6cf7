package txn

import (
	"context"
	"errors"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/store"
)

// A job is a change that waits for the writer.
type job struct {
	draft draft
	// records are those of the change's owner.
	records   map[string][]byte
	tentative bool
	// early says that its submitter waits only until it is in force.
	early bool
	// cause has what the history will say of it, beside its author and time.
	cause store.Cause
	// trial is how long it may stand unconfirmed, or 0.
	trial time.Duration

	ctx context.Context
	// served tells the lock that the job no longer waits, and returned gives the job back to its submitter.
	served   func()
	returned chan struct{}
	// judgement is the latest. If the writer has not waited for it, judging is set. setAside counts those times.
	judgement *judgement
	judging   bool
	setAside  int

	verdict *client.Report
	err     error
	// accepted is nil unless there is something to store.
	accepted *step
	removal  bool
	// installs waits for the switches to finish with the change.
	installs func() []client.Install
}

// write has a change made. If ctx ends before the change is stored, it is not made.
func (w *Writer) write(ctx context.Context, j *job) (*client.Report, error) {
	wanted, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	j.ctx, j.returned = wanted, make(chan struct{}, 1)
	for w.queueUp(j); j.judging; w.queueUp(j) {
		select {
		case <-j.judgement.done:
		case <-w.life.Done():
			cancel(ErrClosed)
			<-j.judgement.done
		}
	}
	if j.err == nil && j.verdict.Accepted {
		j.verdict.Trials = w.Trials()
	}
	if j.err == nil && j.installs != nil {
		j.verdict.Switches = j.installs()
	}
	if accepted := j.err == nil && j.verdict.Accepted; !j.tentative || accepted || errors.Is(j.err, store.ErrUncertain) {
		var proposed *policy.Policy
		if j.err == nil {
			proposed = j.judgement.proposal.After
		}
		w.config.Observer.Ended(ctx, j.verdict, proposed, j.err)
	}
	return j.verdict, j.err
}

// queueUp waits until a job has been before the writer, or its submitter has left.
func (w *Writer) queueUp(j *job) {
	j.served, j.judging = w.lock.expect(), false
	// The batch has a goroutine of its own, as this job may leave it early.
	if err := w.jobs.Wait(j.ctx, j, j.returned, func(release func()) { go w.writeBatch(release) }); err != nil {
		j.served()
		j.verdict, j.err = nil, err
	}
}
