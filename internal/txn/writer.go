// Package txn is the controller's one writer: it judges a change, stores it and
// installs it on the switches, all or nothing.
//
// Invariant: between changes the store holds the published policy.
package txn

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/live"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/support/batch"
	"github.com/flowpact/flowpact/internal/switchd/fleet"
	"github.com/flowpact/flowpact/module"
)

// ErrClosed is the error of a change that comes after [Writer.Close].
var ErrClosed = errors.New("the controller is stopping, or no longer leads; nothing was changed")

// Config is what a writer is made of.
type Config struct {
	Store    store.Store
	Registry *build.Registry
	Owners   []Owner
	// Zones are the conntrack zones that switches may use.
	Zones    policy.ZoneRange
	Switches fleet.Config
	// Token returns the limited token with a name.
	Token    func(ctx context.Context, name string) (client.Token, error)
	Observer Observer
	Log      *slog.Logger
}

// An Observer is told about each change. It is not told about plans.
type Observer interface {
	// Timed says how long a phase of a change has taken.
	Timed(phase Phase, took time.Duration)
	// Ended gives the verdict on a change and the policy that it was for, or else its error. The context is the submitter's.
	Ended(ctx context.Context, verdict *client.Report, proposed *policy.Policy, err error)
}

// A Phase is one part of a change.
type Phase string

// The phases, in their order.
const (
	Judging    Phase = "judge"
	Storing    Phase = "store"
	Installing Phase = "install"
)

// A Writer makes every change to the policy, one batch at a time. It is safe for concurrent use.
type Writer struct {
	config Config
	fleet  *fleet.Fleet

	// published is what readers see: a change shows once it has been made.
	published atomic.Pointer[policy.Policy]

	// dynamic is like published. edited says that it has changed, and pruned is a policy that has a place for all of it.
	dynamic   atomic.Pointer[dynamic.State]
	edited    chan struct{}
	pruned    *policy.Policy
	documents *live.Documents

	// lock is held for the whole of a change. It guards the archive, and the end of life.
	lock    lock
	archive *archive
	life    context.Context
	end     context.CancelFunc

	// settling is held while a trial is confirmed or undone, and tried says that one may have begun.
	settling sync.Mutex
	tried    chan struct{}
	timers   sync.WaitGroup

	jobs *batch.Queue[*job]
	// batchWindow is how long a batch goes on taking changes, and judgingSlice how long it waits for one verdict.
	batchWindow, judgingSlice time.Duration
}

// Open loads the transactions in a store. It fails if one no longer builds, as
// to go on without it would take its flows off the switches.
func Open(ctx context.Context, config Config) (*Writer, error) {
	state, err := config.Store.Load(ctx)
	if err != nil {
		return nil, err
	}
	members, err := dynamic.Restore(state.Dynamic)
	if err != nil {
		return nil, err
	}
	archive, err := openArchive(ctx, config, state)
	if err != nil {
		return nil, err
	}
	if n := archive.held.ZonesOutOfRange(); n > 0 {
		config.Log.Warn("stored conntrack zones lie outside the default range; to move them, which cuts their connections once, name the range with --conntrack-zones",
			"pairs", n, "range", config.Zones.String())
	}
	w := &Writer{
		config: config, archive: archive, jobs: batch.NewQueue[*job](), batchWindow: batchWindow, judgingSlice: judgingSlice,
		tried: make(chan struct{}, 1), edited: make(chan struct{}, 1),
	}
	w.life, w.end = context.WithCancel(context.Background())
	w.published.Store(archive.held)
	w.dynamic.Store(members)
	w.documents = live.New(w.life, w, config.Log)
	w.fleet = fleet.New(w.life, config.Switches, fleetWriter{&w.lock, w}, config.Log)
	w.lock.Lock()
	defer w.lock.Unlock()
	// What has expired meanwhile must not reach a switch. If the store refuses, that is tried again.
	_, _, _ = w.edit(ctx, dynamic.Expire)
	w.publish(archive.held)
	w.timers.Go(w.undoOverdue)
	w.timers.Go(w.expire)
	return w, nil
}

// Close waits for the change in hand and refuses later ones. The store stays open.
func (w *Writer) Close() {
	w.lock.Lock()
	w.end()
	w.lock.Unlock()
	w.timers.Wait()
	w.documents.Wait()
	w.fleet.Wait()
}

// Policy returns a snapshot of the live transactions and their chains.
func (w *Writer) Policy() *policy.Policy { return w.published.Load() }

// Fleet returns the switches that the writer installs on.
func (w *Writer) Fleet() *fleet.Fleet { return w.fleet }

// Fabric is [fleet.Fleet.Fabric], for owners.
func (w *Writer) Fabric() (fabric module.Fabric, changed <-chan struct{}) { return w.fleet.Fabric() }

func (w *Writer) timed(phase Phase, since time.Time) {
	w.config.Observer.Timed(phase, time.Since(since))
}
