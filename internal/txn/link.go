package txn

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/txn/datapath"
	"github.com/flowpact/flowpact/internal/txn/policy"
)

// A link is a connected switch. Changes of the fabric queue up on it, so that
// the writer does not wait for a switch that has stalled.
type link struct {
	*datapath.Datapath
	conn *ofconn.Switch
	// reported is why the last sweep failed. It belongs to the sweep.
	reported string

	mu sync.Mutex
	// last is closed once all that has been queued is done.
	last chan struct{}
}

func startLink(conn *ofconn.Switch, zone uint16, chain *policy.Chain, log *slog.Logger) *link {
	l := &link{Datapath: datapath.Start(conn, zone, chain, log), conn: conn, last: make(chan struct{})}
	close(l.last)
	l.then(func() {
		// A datapath takes its first job once it has read the switch back.
		if staged, err := l.Stage(context.Background(), chain, &compile.Diff{}); err == nil {
			staged.Discard()
		}
	})
	return l
}

// idle returns a channel that is closed once what is queued now is done.
func (l *link) idle() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}

func (l *link) then(job func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before, done := l.last, make(chan struct{})
	l.last = done
	go func() {
		defer close(done)
		<-before
		job()
	}()
}

// ready reports whether the switch holds all that it has been given.
func (l *link) ready() bool {
	select {
	case <-l.idle():
		return l.Behind() == nil
	default:
		return false
	}
}

// empty queues a flush of zones that were just released. The sweep does it again
// before they are free, and reports a failure.
func (l *link) empty(zones []uint16) {
	if len(zones) > 0 {
		l.then(func() { _ = l.FlushZones(context.Background(), zones) })
	}
}

// follow queues a change that cannot be undone. A switch that refuses it is
// behind, says so, and is tried again.
func (l *link) follow(chain *policy.Chain, diff *compile.Diff) {
	l.then(func() {
		staged, err := l.Stage(context.Background(), chain, diff)
		if err == nil {
			_, err = staged.Commit()
		}
		if err != nil && !errors.Is(err, ofconn.ErrDisconnected) {
			_ = l.Impose(context.Background(), chain)
		}
	})
}
