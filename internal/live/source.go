package live

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flowpact/flowpact/internal/policy"
)

const (
	// A source that fails is started again after a wait that doubles between these.
	firstRetry = time.Second
	lastRetry  = time.Minute
	// hungAfter is how long a source may take to return once its context has ended.
	hungAfter = 5 * time.Second
	// maxHung bounds what the sources of one document can leak, as Go cannot end a call from outside.
	maxHung = 8
)

// A source runs the [module.Transaction.Source] of one version of a document.
type source struct {
	handle
	entry *policy.Entry
	log   *slog.Logger
	end   context.CancelFunc
	// ended is closed once it has returned, or has been given up.
	ended chan struct{}
	// hung counts the calls of this and earlier versions that have yet to return.
	hung *atomic.Int32
}

// start runs a source after its predecessor, which may hold a port or a file that it needs.
func (d *Documents) start(entry *policy.Entry, previous *source) *source {
	s := &source{
		handle: handle{documents: d, name: entry.Name()}, entry: entry, log: d.log.With("transaction", entry.Name()),
		ended: make(chan struct{}), hung: new(atomic.Int32),
	}
	if s.life, s.end = context.WithCancel(d.life); previous != nil {
		s.hung = previous.hung
	}
	go func() {
		defer close(s.ended)
		if previous != nil {
			<-previous.ended
		}
		s.keepRunning()
	}()
	return s
}

func (s *source) keepRunning() {
	for wait := time.Duration(0); s.life.Err() == nil; {
		s.post(func(b *board) { b.failure = "" })
		began := time.Now()
		err := s.run()
		if err == nil || s.life.Err() != nil {
			return
		}
		if wait = min(max(2*wait, firstRetry), lastRetry); time.Since(began) > lastRetry {
			wait = firstRetry
		}
		reason := s.line(err.Error())
		s.log.Error("source failed; its rules and members stay", "reason", reason, "retry", wait)
		s.post(func(b *board) {
			b.failure = "its source has failed, and will be started again: " + reason
			b.Counters["source_failures"]++
		})
		select {
		case <-time.After(wait):
		case <-s.life.Done():
		}
	}
}

// run calls the source once, and ends all that it has started.
func (s *source) run() error {
	if s.hung.Load() >= maxHung {
		return errors.New("earlier runs of it still hang")
	}
	r := &runtime{handle: s.handle, source: s, idle: make(chan struct{})}
	r.life, r.fail = context.WithCancelCause(s.life)
	r.Go(func() {
		if err := s.entry.Submitted.Source(r.life, r); err != nil {
			r.fail(errors.New(err.Error())) // The module's own error may panic, and here that is caught.
		}
	})
	<-r.life.Done()

	s.hung.Add(1)
	go func() {
		<-r.idle
		s.hung.Add(-1)
	}()
	select {
	case <-r.idle:
	case <-time.After(hungAfter):
		s.log.Error("source goes on although its context has ended; nothing that it does has any effect")
	}
	if err := context.Cause(r.life); !errors.Is(err, errReturned) {
		return err
	}
	return nil
}

var errReturned = errors.New("the source has returned")

// A runtime is the [module.Runtime] of one run.
type runtime struct {
	handle
	source *source
	fail   context.CancelCauseFunc

	mu      sync.Mutex
	running int
	// idle is closed once the source and all that it has started have returned.
	idle chan struct{}
}

func (r *runtime) Go(run func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case <-r.idle:
		return
	default:
		r.running++
	}
	go func() {
		returned := false
		defer func() {
			if cause := recover(); !returned {
				r.source.log.Error("source panicked", "stack", string(debug.Stack()))
				r.fail(fmt.Errorf("it panicked: %v", cause)) // The cause is nil after runtime.Goexit.
			}
			r.leave()
		}()
		run()
		returned = true
	}()
}

func (r *runtime) leave() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running--; r.running == 0 {
		r.fail(errReturned)
		close(r.idle)
	}
}

func (r *runtime) Apply(documents string, deleted ...string) error {
	var files []policy.File
	if documents != "" {
		files = []policy.File{{Name: "source of " + r.name, Content: []byte(documents)}}
	}
	if len(files)+len(deleted) == 0 {
		return nil
	}
	return r.outcome(r.documents.controller.ApplyFor(r.life, r.source.entry, files, deleted))
}

func (r *runtime) Log() *slog.Logger { return r.source.log }
