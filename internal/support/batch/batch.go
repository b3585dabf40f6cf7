// Package batch lines up requests, so that those that wait can share one piece of work.
// It has no goroutine of its own: whoever gets the turn serves the others too.
package batch

import (
	"context"
	"slices"
	"sync"
)

// A Queue is safe for concurrent use. Make one with [NewQueue].
type Queue[T comparable] struct {
	// turn is held while a batch is made.
	turn chan struct{}

	mu      sync.Mutex
	waiting []T
}

// NewQueue returns an empty queue.
func NewQueue[T comparable]() *Queue[T] { return &Queue[T]{turn: make(chan struct{}, 1)} }

// Wait queues an item and waits for done. Whenever it gets the turn it calls serve, which makes one
// batch with [Queue.Take] and must see that release is called. If ctx ends before any batch has
// taken the item, the item is withdrawn and Wait returns the cause.
func (q *Queue[T]) Wait(ctx context.Context, item T, done <-chan struct{}, serve func(release func())) error {
	q.mu.Lock()
	q.waiting = append(q.waiting, item)
	q.mu.Unlock()
	for cancelled := ctx.Done(); ; {
		select {
		case <-done:
			return nil
		case q.turn <- struct{}{}:
			serve(q.release)
		case <-cancelled:
			if _, withdrawn := q.Take(func(other T) bool { return other == item }); withdrawn {
				return context.Cause(ctx)
			}
			cancelled = nil
		}
	}
}

func (q *Queue[T]) release() { <-q.turn }

// Take removes the oldest item that accepts is true of, if there is one.
func (q *Queue[T]) Take(accepts func(T) bool) (item T, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	at := slices.IndexFunc(q.waiting, accepts)
	if at < 0 {
		return item, false
	}
	item = q.waiting[at]
	q.waiting = slices.Delete(q.waiting, at, at+1)
	return item, true
}

// Len counts the items that wait.
func (q *Queue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
}

// Hold keeps batches from starting until release is called.
func (q *Queue[T]) Hold() (release func()) {
	q.turn <- struct{}{}
	return q.release
}
