package txn

import (
	"cmp"
	"context"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/live"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/policy/rights"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// Dynamic returns a snapshot of the members and leases.
func (w *Writer) Dynamic() *dynamic.State { return w.dynamic.Load() }

// Documents returns what runs the sources of the live documents.
func (w *Writer) Documents() *live.Documents { return w.documents }

// Edit changes members or leases, and returns once the connected switches have followed. It makes no revision.
func (w *Writer) Edit(ctx context.Context, draft dynamic.Draft) (*client.Report, error) {
	verdict, installs, err := func() (*client.Report, func() []client.Install, error) {
		w.lock.Lock()
		defer w.lock.Unlock()
		return w.edit(ctx, draft)
	}()
	if installs != nil {
		verdict.Switches = installs()
	} else if err == nil && !verdict.Accepted {
		w.config.Observer.Ended(ctx, verdict, w.Policy(), nil)
	}
	return verdict, err
}

// edit needs the lock. The result waits for the switches.
func (w *Writer) edit(ctx context.Context, draft dynamic.Draft) (verdict *client.Report, installs func() []client.Install, err error) {
	if w.life.Err() != nil {
		return nil, nil, ErrClosed
	}
	p, next := w.Policy(), w.Dynamic()
	edits, err := draft(p, next, time.Now())
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return nil, nil, err
	}
	if len(edits) == 0 {
		return report.Edited(p, nil, nil), nil, nil
	}
	var broken []policy.Breach
	if err := halt.Run(ctx, func(signal halt.Signal) error { next, broken = next.Admit(signal, p, edits); return nil }); err != nil {
		return nil, nil, err
	}
	if verdict = report.Edited(p, edits, broken); broken != nil {
		return verdict, nil, nil
	}
	if err := w.archive.saveDynamic(context.Background(), dynamic.Stored(edits)); err != nil {
		return nil, nil, err
	}
	w.dynamic.Store(next)
	select {
	case w.edited <- struct{}{}:
	default:
	}
	return verdict, w.fleet.Edit(next, edits), nil
}

// saveDynamic stores members and leases, beside whatever policy the store holds.
func (a *archive) saveDynamic(ctx context.Context, values map[string][]byte) error {
	if err := a.store.Commit(ctx, store.Update{Revision: a.held.Revision, Dynamic: values}); err != nil {
		return store.Unstored(err)
	}
	return nil
}

// publish shows a policy to readers, drops the members and leases that it has no place for, and has the sources follow it. It needs the lock.
func (w *Writer) publish(p *policy.Policy) {
	w.published.Store(p)
	if _, _, err := w.edit(context.Background(), dynamic.Prune(w.pruned)); err != nil {
		w.config.Log.Error("members of a set that has gone or shrunk are kept until the next change", "reason", err)
		w.pruned = nil
	} else {
		w.pruned = p
	}
	w.documents.Follow(p)
}

// expire removes each member and lease when its time is over, for as long as the writer lives.
func (w *Writer) expire() {
	for pause := time.Duration(0); ; {
		var due <-chan time.Time
		if at, expires := w.Dynamic().NextExpiry(); expires {
			due = time.After(max(time.Until(at), pause))
		}
		select {
		case <-due:
			pause = 0
			if _, err := w.Edit(w.life, dynamic.Expire); err != nil && w.life.Err() == nil {
				w.config.Log.Error("members that have expired could not be removed yet", "reason", err)
				pause = undoRetry
			}
		case <-w.edited:
		case <-w.life.Done():
			return
		}
	}
}

// ApplyFor implements [live.Controller].
func (w *Writer) ApplyFor(ctx context.Context, source *policy.Entry, files []policy.File, deleted []string) (*client.Report, error) {
	caller := client.Token{Name: "source:" + source.Name(), Role: client.TokenAdmin}
	if source.Token != "" {
		var err error
		if caller, err = w.config.Token(ctx, source.Token); err != nil {
			return nil, err
		} else if caller.Role != client.TokenLimited { // Another token has got the name since.
			caller = client.Token{Name: source.Token, Role: client.TokenReadOnly}
		}
	}
	return w.Apply(rights.With(ctx, caller), Request{Files: files, Delete: deleted})
}

// Event implements [live.Controller].
func (w *Writer) Event(e client.Event) { w.fleet.LogEvent(e) }
