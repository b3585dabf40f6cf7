package moduletest

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/live"
	"github.com/flowpact/flowpact/internal/modules"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/module"
)

// A core stands in for the writer: it is the [live.Controller] of a test.
type core struct {
	t           testing.TB
	extra       []module.Module
	runsSources bool

	policy  atomic.Pointer[policy.Policy]
	dynamic atomic.Pointer[dynamic.State]

	// mu is held for a change, and guards what follows.
	mu        sync.Mutex
	documents *live.Documents
	end       context.CancelFunc
	// ahead is how far a lone [Switch] has been advanced.
	ahead time.Duration

	logging sync.Mutex
	events  []client.Event
}

func newCore(t testing.TB, extra []module.Module) *core {
	c := &core{t: t, extra: extra}
	c.policy.Store(policy.Empty())
	c.dynamic.Store(dynamic.Empty())
	c.start()
	t.Cleanup(c.stop)
	return c
}

func (c *core) start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	var life context.Context
	life, c.end = context.WithCancel(c.t.Context())
	c.documents = live.New(life, c, slog.New(slog.NewTextHandler(c.t.Output(), nil)))
	c.publish(c.policy.Load())
}

func (c *core) stop() {
	c.end()
	c.documents.Wait()
}

func (c *core) restart() {
	c.stop()
	c.start()
}

func (c *core) live(name string) module.Live {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.documents.Live(c.t.Context(), name)
}

// publish needs the lock.
func (c *core) publish(p *policy.Policy) {
	c.policy.Store(p)
	_, _ = c.edit(dynamic.Prune(nil)) // Removing cannot fail.
	if c.runsSources {
		c.documents.Follow(p)
	}
}

// hold makes one transaction the whole policy, whatever findings stand on it.
func (c *core) hold(name string, transaction *module.Transaction) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.policy.Load()
	entry, err := p.Own(halt.Signal{}, name, policy.Owned{Name: name, Module: name, Transaction: transaction})
	if err != nil {
		return err
	}
	proposal, _, err := report.Judge(p, c.Dynamic(), policy.Change{Put: []*policy.Entry{entry}, Owner: name, Undoes: true})
	if err == nil {
		c.publish(proposal.After)
	}
	return err
}

func (c *core) expire() { _, _ = c.Edit(context.Background(), dynamic.Expire) } // Removing cannot fail.

func (c *core) Dynamic() *dynamic.State { return c.dynamic.Load() }

func (c *core) Edit(ctx context.Context, draft dynamic.Draft) (*client.Report, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return c.edit(draft)
}

func (c *core) edit(draft dynamic.Draft) (*client.Report, error) {
	p := c.policy.Load()
	edits, err := draft(p, c.Dynamic(), time.Now().Add(c.ahead))
	if err != nil {
		return nil, err
	}
	next, broken := c.Dynamic().Admit(halt.Signal{}, p, edits)
	if broken == nil {
		c.dynamic.Store(next)
	}
	return report.Edited(p, edits, broken), nil
}

func (c *core) ApplyFor(ctx context.Context, _ *policy.Entry, files []policy.File, deleted []string) (*client.Report, error) {
	verdict, err := func() (*client.Report, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		proposal, verdict, err := judge(c.policy.Load(), c.Dynamic(), c.extra, files, deleted)
		if err == nil && verdict.Accepted {
			c.publish(proposal.After)
		}
		return verdict, err
	}()
	if err == nil {
		tell(c.extra, verdict)
	}
	return verdict, err
}

func (c *core) Event(e client.Event) {
	c.logging.Lock()
	defer c.logging.Unlock()
	c.events = append(c.events, e)
}

func judge(p *policy.Policy, members *dynamic.State, extra []module.Module, files []policy.File, deleted []string) (*policy.Proposal, *client.Report, error) {
	registry, err := build.NewRegistry(modules.All(extra...)...)
	if err != nil {
		return nil, nil, err
	}
	entries, err := p.Read(registry, files)
	if err != nil {
		return nil, nil, err
	}
	return report.Judge(p, members, policy.Change{Put: entries, Delete: deleted, Preconditions: policy.PreconditionsOf(entries)})
}

func tell(extra []module.Module, verdict *client.Report) {
	for _, m := range extra {
		listener, listens := m.(module.Listener)
		if rejection, concerned := report.Rejection(verdict, m.Name()); listens && concerned {
			listener.Rejected(rejection)
		}
	}
}
