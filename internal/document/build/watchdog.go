package build

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/module"
)

// How long a module may take. Other changes wait for On, and not for Build.
const (
	BuildLimit = time.Minute
	OnLimit    = 10 * time.Second
)

// maxStuckBuilds bounds what a module can leak, as Go cannot end a call from outside.
const maxStuckBuilds = 8

// A watchdog runs a module's code, and turns a panic or a hang into an error.
type watchdog struct {
	limit time.Duration
	// Once maxStuck calls are over their limit, no more are made until one returns.
	maxStuck int32
	stuck    atomic.Int32
}

func (w *watchdog) run(signal halt.Signal, name string, submit func() (*module.Transaction, error)) (*module.Transaction, error) {
	if w.stuck.Load() >= w.maxStuck {
		return nil, fmt.Errorf("module %s still hangs in an earlier call", name)
	}
	var t *module.Transaction
	var err error
	done, late := make(chan struct{}), make(chan struct{})
	timer := time.AfterFunc(w.limit, func() { // It counts a hang even if nobody waits any more.
		w.stuck.Add(1)
		close(late)
		<-done
		w.stuck.Add(-1)
	})
	go func() {
		defer timer.Stop()
		defer close(done)
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("module %s panicked: %v", name, cause)
			} else if t == nil && err == nil {
				err = fmt.Errorf("module %s returned no transaction", name)
			}
		}()
		t, err = submit()
	}()
	select {
	case <-done:
		return t, err
	case <-signal.Done():
		signal.Check()
	case <-late:
	}
	return nil, fmt.Errorf("module %s did not answer within %v", name, w.limit)
}

func newOnWatchdog() *watchdog { return &watchdog{limit: OnLimit, maxStuck: 1} }
