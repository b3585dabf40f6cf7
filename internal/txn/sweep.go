package txn

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/flowpact/flowpact/internal/ofconn"
)

// DefaultSweepInterval is the default of [Manager.SweepInterval].
const DefaultSweepInterval = time.Minute

// sweep runs the periodic full sync until ctx ends.
func (m *Manager) sweep(ctx context.Context) {
	for {
		select {
		case <-time.After(cmp.Or(m.SweepInterval, DefaultSweepInterval)):
		case <-ctx.Done():
			return
		}
		// It makes up for any event that was lost.
		m.queue.pending.Store(true)
		swept := map[uint64][]uint16{}
		for _, l := range m.allLinks() {
			m.writer.Lock()
			m.hearFirst()
			sw, _ := m.Policy().Switch(l.conn.ID())
			m.writer.Unlock()
			if !l.sweeping.CompareAndSwap(false, true) {
				continue
			}
			emptied := make(chan bool, 1)
			m.queue.workers.Go(func() {
				defer l.sweeping.Store(false)
				emptied <- m.sweepSwitch(ctx, l, sw.Released)
			})
			// One at a time bounds the memory, but one that stalls must not keep the others waiting.
			select {
			case empty := <-emptied:
				if empty {
					swept[sw.ID] = sw.Released
				}
			case <-time.After(stallAfter):
			}
		}
		m.freeZones(swept)
	}
}

// sweepSwitch removes all that is not in use, and reports whether the released
// zones are empty. What fails is logged once, and tried again the next time.
func (m *Manager) sweepSwitch(ctx context.Context, l *link, released []uint16) bool {
	select {
	case <-l.idle(): // The flows that used the zones have gone.
	case <-ctx.Done():
		return false
	}
	sweepErr := l.Sweep(ctx)
	var flushErr error
	if len(released) > 0 {
		flushErr = l.FlushZones(ctx, released)
	}

	switch err := cmp.Or(sweepErr, flushErr); {
	case err == nil:
		l.reported = ""
	case ctx.Err() == nil && !errors.Is(err, ofconn.ErrDisconnected) && err.Error() != l.reported:
		l.reported = err.Error()
		m.log.Warn("switch could not be swept", "switch", l.conn.String(), "reason", err)
	}
	return len(released) > 0 && flushErr == nil
}

func (m *Manager) freeZones(swept map[uint64][]uint16) {
	if len(swept) == 0 {
		return
	}
	m.writer.Lock()
	defer m.writer.Unlock()
	news := m.news()
	news.Swept = swept
	if m.hear(news) != nil {
		m.queue.raise() // The zones stay released until the next sweep.
	}
	m.announce()
}
