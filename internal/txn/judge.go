package txn

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/policy/rights"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/internal/support/memory"
)

// judgingSlice is how long the writer waits for a verdict before it goes on to other changes.
const judgingSlice = 250 * time.Millisecond

// A judgement is one attempt to judge a job, on one policy. It has a goroutine of
// its own, so that the writer can leave it running.
type judgement struct {
	on        *policy.Policy
	members   *dynamic.State
	connected []uint64

	// done is closed once the rest is set.
	done     chan struct{}
	change   policy.Change
	proposal *policy.Proposal
	verdict  *client.Report
	err      error
}

// judge gives a job its verdict, and returns the policy after it. If that takes too
// long it returns nil, and the job must come back once its judgement is done.
//
// The next judgement then resumes from that one, and has only to catch up with the
// changes that went ahead. Its slice is twice as long, so every job ends.
func (w *Writer) judge(j *job, p *policy.Policy) *policy.Policy {
	j.verdict, j.accepted = nil, nil
	if w.life.Err() != nil {
		j.err = ErrClosed
		return p
	}
	if j.judgement == nil {
		memory.Of(j.ctx).Keep() // What was read lasts, however often it is judged.
	}
	if connected := w.fleet.IDs(); j.judgement == nil || j.judgement.on != p || !slices.Equal(j.judgement.connected, connected) ||
		w.Dynamic().HasGained(j.judgement.members) {
		var earlier *policy.Proposal
		if j.setAside > 0 {
			earlier = j.judgement.proposal
		}
		j.judgement = &judgement{on: p, members: w.Dynamic(), connected: connected, done: make(chan struct{})}
		go w.runJudgement(j.ctx, j.judgement, j.draft, earlier)
	}
	made := j.judgement
	select {
	case <-made.done:
	case <-time.After(w.judgingSlice << j.setAside):
		j.judging, j.setAside = true, j.setAside+1
		return nil
	}

	// From here the change goes to its end, whether or not its submitter waits.
	if j.err = context.Cause(j.ctx); j.err != nil {
		return p
	}
	if j.verdict, j.err = made.verdict, made.err; j.err != nil || !j.verdict.Accepted {
		return p
	}
	change, after := made.change, made.proposal.After
	j.accepted, j.removal = &step{Proposal: made.proposal, records: j.records}, len(change.Put) == 0
	if j.verdict.Revision = after.Revision; after.Revision != p.Revision {
		cause := j.cause
		cause.Author, cause.Time, cause.Owner = rights.Author(j.ctx), change.Time, change.Owner
		if j.accepted.cause = &cause; j.trial > 0 {
			cause.Deadline = new(now().Add(j.trial + time.Second)) // The time has lost its fraction of a second.
		}
	}
	return after
}

// runJudgement judges a change, and closes made.done.
func (w *Writer) runJudgement(ctx context.Context, made *judgement, draft draft, earlier *policy.Proposal) {
	defer close(made.done)
	defer w.timed(Judging, time.Now())
	defer func() {
		if cause := recover(); cause != nil {
			made.proposal, made.verdict, made.err = nil, nil, w.panicked(cause)
		}
	}()
	memory.Of(ctx).Rewind()
	made.err = halt.Run(ctx, func(signal halt.Signal) (err error) {
		if made.change, err = draft(made.on, signal); err != nil {
			return err
		}
		if err := rights.Permit(rights.Caller(ctx), made.on, made.change); err != nil {
			return err
		}
		made.change.Connected, made.change.Halt, made.change.Limits = made.connected, signal, rights.LimitsOf(rights.Caller(ctx), made.change)
		change := made.change
		change.Earlier = earlier
		made.proposal, made.verdict, err = w.propose(made.on, made.members, change)
		return err
	})
}

// propose judges a change to a policy and, if it is accepted, compiles it.
func (w *Writer) propose(p *policy.Policy, members *dynamic.State, change policy.Change) (*policy.Proposal, *client.Report, error) {
	proposal, verdict, err := report.Judge(p, members, change)
	if err != nil {
		return nil, nil, err
	}
	verdict.Revision = proposal.Before.Revision
	verdict.UnknownSwitches = w.fleet.UnknownSwitches(proposal.After, change.Put)
	return proposal, verdict, nil
}

func (w *Writer) panicked(cause any) error {
	w.config.Log.Error("a change ran into a bug", "panic", cause, "stack", string(debug.Stack()))
	return fmt.Errorf("the change ran into a bug, which the controller has logged: %v", cause)
}
