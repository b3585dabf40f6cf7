package txn

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/switchd"
)

const (
	// A switch has stalled once a job has taken stallAfter, and stallPerFlow for each of its flows.
	stallAfter   = 5 * time.Second
	stallPerFlow = 200 * time.Microsecond
	// maxBacklog bounds the jobs, and so the old policies, that a switch keeps in memory.
	maxBacklog = 4096
)

// A link is a connected switch. Changes queue up on it, so that the writer need
// not wait for a switch that has stalled.
type link struct {
	*switchd.Datapath
	conn *ofconn.Switch
	// reported is why the last sweep failed. It belongs to the sweep.
	reported string
	sweeping atomic.Bool

	mu sync.Mutex
	// last is closed once all that has been queued is done.
	last    chan struct{}
	backlog int
	// due is when the running job counts as stalled.
	due time.Time
	// lagging is set from when a change goes on without the switch until it has caught up.
	lagging bool
}

func startLink(conn *ofconn.Switch, d *switchd.Datapath) *link {
	l := &link{Datapath: d, conn: conn, last: make(chan struct{})}
	close(l.last)
	l.then(0, func() { _ = l.Settle() }) // It logs a failure to read the switch back.
	return l
}

// idle returns a channel that is closed once what is queued now is done.
func (l *link) idle() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}

// then queues a job that sends about so many flows.
func (l *link) then(flows int, job func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before, done := l.last, make(chan struct{})
	l.last = done
	if l.backlog++; l.backlog == 1 {
		l.due = time.Now().Add(stallAfter)
	} else if l.backlog > maxBacklog {
		l.conn.Close() // To read it back is quicker by now.
	}
	go func() {
		defer close(done)
		<-before
		l.mu.Lock()
		l.due = time.Now().Add(stallAfter + stallPerFlow*time.Duration(flows))
		l.mu.Unlock()
		job()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.backlog--
		l.lagging = l.lagging && l.backlog > 0
	}()
}

func (l *link) lag() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lagging = l.backlog > 0
}

func (l *link) isLagging() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lagging
}

// waitFor waits until a job closes done, and reports false if the switch stalls first.
func (l *link) waitFor(done <-chan struct{}) bool {
	for {
		l.mu.Lock()
		left := time.Until(l.due)
		l.mu.Unlock()
		if left <= 0 {
			return isClosed(done)
		}
		select {
		case <-done:
			return true
		case <-time.After(left):
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// ready reports whether the switch holds all that it has been given.
func (l *link) ready() bool { return isClosed(l.idle()) && l.Behind() == nil }

// empty queues a flush of zones that were just released. The sweep does it again
// before they are free, and reports a failure.
func (l *link) empty(zones []uint16) {
	if len(zones) > 0 {
		l.then(0, func() { _ = l.FlushZones(context.Background(), zones) })
	}
}

// follow queues a change that cannot be undone.
func (l *link) follow(chain *policy.Chain, diff *compile.Diff) {
	l.then(len(diff.Flows), func() { l.force(chain, diff) })
}

// force is a job. A switch that refuses it is behind, says so, and is tried again.
func (l *link) force(chain *policy.Chain, diff *compile.Diff) {
	staged, err := l.Stage(chain, diff)
	if err == nil {
		_, err = staged.Commit()
	}
	if isRefusal(err) {
		_ = l.Impose(chain)
	}
	_ = l.Settle()
}
