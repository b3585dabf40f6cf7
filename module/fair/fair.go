// Package fair shares a budget among senders that are not known in advance, such as ports.
//
// There is one rule: a sender may hold no more than is left free. One greedy sender
// thus gets half, n of them get a share of 1/(n+1) each, and the last share is there
// for those that ask little. Switches divide their packet buffers in this way.
//
// Nothing here is safe for concurrent use.
package fair

import "time"

// A Pool is a stock that senders take from and give back to.
type Pool[K comparable] struct {
	free int
	held map[K]int
}

// NewPool returns a pool of which a sender that is alone can hold each. All together can hold twice that.
func NewPool[K comparable](each int) *Pool[K] { return &Pool[K]{2 * each, map[K]int{}} }

// Take reports whether a sender may have n more, and if so counts them.
func (p *Pool[K]) Take(sender K, n int) bool {
	if p.held[sender]+n > p.free-n {
		return false
	}
	p.held[sender] += n
	p.free -= n
	return true
}

// Give returns what a sender has taken.
func (p *Pool[K]) Give(sender K, n int) {
	p.free += n
	if p.held[sender] -= n; p.held[sender] == 0 {
		delete(p.held, sender)
	}
}

// A Rate is a pool of events that is filled again each second.
type Rate[K comparable] struct {
	each  int
	pool  *Pool[K]
	since time.Time
}

// NewRate returns a rate that allows a sender that is alone so many events a second.
func NewRate[K comparable](each int) *Rate[K] { return &Rate[K]{each: each} }

// Allow reports whether a sender may have an event, and if so counts it.
func (r *Rate[K]) Allow(sender K, now time.Time) bool {
	if r.pool == nil || now.Sub(r.since) >= time.Second {
		r.pool, r.since = NewPool[K](r.each), now
	}
	return r.pool.Take(sender, 1)
}

// A Queue is a pool of places. Senders take turns, and each one's items stay in order.
type Queue[K comparable, T any] struct {
	room  *Pool[K]
	items map[K][]T
	turns []K
}

// NewQueue returns a queue in which a sender that is alone has so many places.
func NewQueue[K comparable, T any](each int) *Queue[K, T] {
	return &Queue[K, T]{room: NewPool[K](each), items: map[K][]T{}}
}

// Push reports whether the sender had room for an item.
func (q *Queue[K, T]) Push(sender K, item T) bool {
	if !q.room.Take(sender, 1) {
		return false
	}
	if len(q.items[sender]) == 0 {
		q.turns = append(q.turns, sender)
	}
	q.items[sender] = append(q.items[sender], item)
	return true
}

// Pop returns the oldest item of the sender whose turn it is, unless the queue is empty.
func (q *Queue[K, T]) Pop() (item T, ok bool) {
	if len(q.turns) == 0 {
		return item, false
	}
	sender := q.turns[0]
	q.turns = q.turns[1:]
	q.room.Give(sender, 1)
	items := q.items[sender]
	item, items[0] = items[0], item
	if len(items) == 1 {
		delete(q.items, sender)
	} else {
		q.items[sender], q.turns = items[1:], append(q.turns, sender)
	}
	return item, true
}
