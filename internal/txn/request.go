package txn

import (
	"context"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/policy/rights"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// A Request is a change as it was submitted.
type Request struct {
	Files  []policy.File
	Delete []string
	Force  bool
	// Set makes the files the whole of a set of documents.
	Set string
	// Confirm has the change undone unless it is confirmed within this time.
	Confirm time.Duration
	// Trace is for a plan.
	Trace *client.TraceRequest
	// Preconditions are those beside the ones that the files state.
	Preconditions []policy.Precondition
}

func (w *Writer) read(ctx context.Context, request Request) (policy.Change, error) {
	if request.Confirm > 0 { // Undoing cannot be refused, so it could break what lies outside a token's limits.
		if err := rights.MustBeAdmin(rights.Caller(ctx), "have a change undone unless it is confirmed"); err != nil {
			return policy.Change{}, err
		}
	}
	var entries []*policy.Entry
	err := halt.Run(ctx, func(signal halt.Signal) (err error) {
		entries, err = w.Policy().Read(w.config.Registry.Until(signal), request.Files)
		return err
	})
	if err == nil {
		err = rights.RefusePlaceholders(rights.Caller(ctx), entries)
	}
	conditions := append(policy.PreconditionsOf(entries), request.Preconditions...)
	return policy.Change{Put: entries, Delete: request.Delete, Force: request.Force, Preconditions: conditions, Time: now()}, err
}

// draft returns that of the change which was read from the request.
func (r Request) draft(change policy.Change) draft {
	if r.Set == "" {
		return fixed(change)
	}
	return func(p *policy.Policy, _ halt.Signal) (policy.Change, error) { return p.AsSet(change, r.Set) }
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

// A draft makes a change for the policy that it will be judged against. It may
// be called again for another, though never twice at once.
type draft func(*policy.Policy, halt.Signal) (policy.Change, error)

// fixed is the draft of a change that is the same for any policy.
func fixed(change policy.Change) draft {
	return func(*policy.Policy, halt.Signal) (policy.Change, error) { return change, nil }
}

// Plan tells what Apply would do. It waits for no other change.
func (w *Writer) Plan(ctx context.Context, request Request) (*client.Report, error) {
	change, err := w.read(ctx, request)
	if err != nil {
		return nil, err
	}
	return w.plan(ctx, request.draft(change), request.Trace)
}

func (w *Writer) plan(ctx context.Context, draft draft, traced *client.TraceRequest) (verdict *client.Report, err error) {
	p := w.Policy()
	err = halt.Run(ctx, func(signal halt.Signal) error {
		change, err := draft(p, signal)
		// A read-only token may ask about any change. A limited one learns what it would be refused.
		if caller := rights.Caller(ctx); err == nil && caller.Role == client.TokenLimited {
			err = rights.Permit(caller, p, change)
		}
		if err != nil {
			return err
		}
		change.Connected, change.Halt, change.Limits = w.fleet.IDs(), signal, rights.LimitsOf(rights.Caller(ctx), change)
		proposal, judged, err := w.propose(p, w.Dynamic(), rights.WithoutGuesses(rights.Caller(ctx), p, change))
		if err == nil && traced != nil {
			judged.Trace, err = report.Trace(signal, proposal.After, report.Tracing{TraceRequest: *traced, Findings: judged.Findings, Members: w.Dynamic().Holds})
		} else if err == nil && judged.Accepted {
			judged.Plans, judged.Enforced = report.Plans(proposal), report.Enforced(proposal, w.fleet.Log().Recent)
		}
		if verdict = judged; err == nil {
			judged.Documents = report.Edits(proposal, judged.Transactions)
		}
		return err
	})
	return verdict, err
}

// Apply makes a change, and returns once the connected switches have committed.
// After a rejection or an error nothing has changed, unless the error is a [store.ErrUncertain].
func (w *Writer) Apply(ctx context.Context, request Request) (*client.Report, error) {
	change, err := w.read(ctx, request)
	if err != nil {
		w.config.Observer.Ended(ctx, nil, nil, err)
		return nil, err
	}
	return w.write(ctx, &job{draft: request.draft(change), trial: request.Confirm})
}

// Append is [Writer.Apply], or [Writer.Plan], for a transaction of raw rules with
// those of a file at its end. Its cost does not depend on the rules that stay.
func (w *Writer) Append(ctx context.Context, name string, file policy.File, dryRun bool, conditions ...policy.Precondition) (*client.Report, error) {
	draft := func(p *policy.Policy, signal halt.Signal) (policy.Change, error) {
		entry, err := p.Append(signal, name, file)
		return policy.Change{Put: []*policy.Entry{entry}, Preconditions: conditions, Time: now()}, err
	}
	if dryRun {
		return w.plan(ctx, draft, nil)
	}
	return w.write(ctx, &job{draft: draft})
}
