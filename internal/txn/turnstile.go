package txn

import (
	"sync"
	"sync/atomic"
)

// A turnstile is a mutex whose holder can tell that others wait for it.
type turnstile struct {
	mu      sync.Mutex
	waiting atomic.Int64
}

func (t *turnstile) Lock() {
	defer t.expect()()
	t.mu.Lock()
}

func (t *turnstile) Unlock() { t.mu.Unlock() }

// expect counts one who waits for the holder somewhere else, until the result is called.
func (t *turnstile) expect() (served func()) {
	t.waiting.Add(1)
	return sync.OnceFunc(func() { t.waiting.Add(-1) })
}

func (t *turnstile) contended() bool { return t.waiting.Load() > 0 }
