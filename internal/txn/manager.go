// Package txn is the controller's one writer: it judges a change, stores it and
// installs it on the switches, all or nothing.
//
// Invariant: between changes the store holds the published policy, and every
// connected switch's datapath has the chain that this policy gives it.
package txn

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/access"
	"github.com/flowpact/flowpact/internal/api/view/rejection"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/ovsdb"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/internal/switchd"
	"github.com/flowpact/flowpact/internal/switchd/liveness"
	"github.com/flowpact/flowpact/internal/txn/listeners"
)

var errClosed = report.NewProblem(http.StatusServiceUnavailable, "the controller is stopping, or no longer leads; nothing was changed")

// A Manager holds the live transactions. It is the handler of the OpenFlow
// server, and a Prometheus collector. It is safe for concurrent use.
type Manager struct {
	// SweepInterval is the pause between full syncs. Set it before a switch connects.
	SweepInterval time.Duration
	// AdoptAll takes over a switch that holds foreign flows without being asked. Set it likewise.
	AdoptAll bool
	// UpdateGrace is the time that a switch's cache gets to follow each step of a consistent update. Set it likewise.
	UpdateGrace time.Duration
	// Databases says what the ports of switches are. Set it likewise.
	Databases *ovsdb.Directory

	store    store.Store
	registry *build.Registry
	log      *slog.Logger
	metrics  *metrics
	owners   []string

	listeners  listeners.Set
	rejections *rejection.Log

	// published is what readers see: a change shows once it has been made.
	published atomic.Pointer[publication]

	// writer is held for the whole of a change, and guards what follows.
	writer  turnstile
	archive *archive
	closed  bool

	jobs    *jobQueue
	queue   *queue
	notice  notice
	watcher *liveness.Watcher

	strangers strangers

	linksMu sync.Mutex
	links   map[uint64]*link
	// retired sums the totals of connections that have ended.
	retired switchd.Totals
}

// Open loads the transactions in a store. It fails if one no longer builds, as
// to go on without it would take its flows off the switches.
func Open(ctx context.Context, s store.Store, registry *build.Registry, zones policy.ZoneRange, log *slog.Logger, owners ...Owner) (*Manager, error) {
	archive, err := openArchive(ctx, s, registry, zones, owners)
	if err != nil {
		return nil, err
	}
	if n := archive.held.ZonesOutOfRange(); n > 0 {
		log.Warn("stored conntrack zones lie outside the default range; to move them, which cuts their connections once, name the range with --conntrack-zones",
			"pairs", n, "range", zones.String())
	}
	m := &Manager{
		store: s, registry: registry, log: log, Databases: new(ovsdb.Directory),
		listeners: listeners.Of(registry, log),
		archive:   archive, links: map[uint64]*link{}, jobs: newJobQueue(), queue: newQueue(), watcher: liveness.New(log),
	}
	for _, owner := range owners {
		m.owners = append(m.owners, owner.Name())
	}
	m.metrics = newMetrics(append(registry.Names(), m.owners...))
	if m.rejections, err = rejection.Open(ctx, s, log); err != nil {
		return nil, err
	}
	m.publish(archive.held)
	m.notice.post(m.notice.draw(), archive.held.Fabric())
	return m, nil
}

// Close waits for the change in hand and refuses later ones. The store stays open.
func (m *Manager) Close() {
	m.writer.Lock()
	m.closed = true
	m.writer.Unlock()
	m.queue.stop()
}

// A publication is a policy, with the summary that every scrape of the metrics
// needs and that takes a pass over all rules to make.
type publication struct {
	policy       *policy.Policy
	transactions func() *client.TransactionList
}

func (m *Manager) publish(p *policy.Policy) {
	m.published.Store(&publication{p, sync.OnceValue(func() *client.TransactionList { return report.Transactions(p) })})
}

// Policy returns the live transactions and their chains.
func (m *Manager) Policy() *policy.Policy { return m.published.Load().policy }

// Transactions lists the live transactions. Callers share the list, and must not change it.
func (m *Manager) Transactions() *client.TransactionList { return m.published.Load().transactions() }

// A Request is a change as it was submitted.
type Request struct {
	Files  []policy.File
	Delete []string
	// Preconditions are those beside the ones that the files state.
	Preconditions []policy.Precondition
}

func (m *Manager) read(ctx context.Context, request Request) (policy.Change, error) {
	var entries []*policy.Entry
	err := halt.Run(ctx, func(signal halt.Signal) (err error) {
		entries, err = m.Policy().Read(m.registry.Until(signal), request.Files)
		return err
	})
	if err == nil {
		err = refusePlaceholders(access.Caller(ctx), entries)
	}
	conditions := append(policy.PreconditionsOf(entries), request.Preconditions...)
	return policy.Change{Put: entries, Delete: request.Delete, Preconditions: conditions, Time: now()}, err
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
func (m *Manager) Plan(ctx context.Context, request Request) (*client.Report, error) {
	change, err := m.read(ctx, request)
	if err != nil {
		return nil, err
	}
	return m.plan(ctx, fixed(change))
}

func (m *Manager) plan(ctx context.Context, draft draft) (verdict *client.Report, err error) {
	p := m.Policy()
	err = halt.Run(ctx, func(signal halt.Signal) error {
		change, err := draft(p, signal)
		// A read-only token may ask about any change. A limited one learns what it would be refused.
		if caller := access.Caller(ctx); err == nil && caller.Role == client.TokenLimited {
			err = permit(caller, p, change)
		}
		if err != nil {
			return err
		}
		change.Connected, change.Halt, change.Limits = m.connected(), signal, limitsOf(access.Caller(ctx), change)
		proposal, judged, err := m.propose(p, withoutGuesses(access.Caller(ctx), p, change))
		if err == nil && judged.Accepted {
			judged.Plans = report.Plans(proposal)
		}
		verdict = judged
		return err
	})
	return verdict, m.explainStale(err)
}

// Apply makes a change, and returns once the connected switches have committed.
// After a rejection or an error nothing has changed, unless the error says otherwise.
func (m *Manager) Apply(ctx context.Context, request Request) (*client.Report, error) {
	change, err := m.read(ctx, request)
	if err != nil {
		m.record(ctx, nil, err)
		return nil, err
	}
	return m.write(ctx, &job{draft: fixed(change)})
}
