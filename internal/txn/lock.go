package txn

import (
	"sync"
	"sync/atomic"
)

// A lock is a mutex whose holder can tell that others wait for it.
type lock struct {
	mu      sync.Mutex
	waiting atomic.Int64
}

func (l *lock) Lock() {
	defer l.expect()()
	l.mu.Lock()
}

func (l *lock) Unlock() { l.mu.Unlock() }

// expect counts one who waits for the holder somewhere else, until the result is called.
func (l *lock) expect() (served func()) {
	l.waiting.Add(1)
	return sync.OnceFunc(func() { l.waiting.Add(-1) })
}

func (l *lock) Contended() bool { return l.waiting.Load() > 0 }
