package ofconn

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// xidRange is a run of transaction ids. It may wrap around.
type xidRange struct{ first, count uint32 }

func (r xidRange) last() uint32             { return r.first + r.count - 1 }
func (r xidRange) contains(xid uint32) bool { return xid-r.first < r.count }

func (c *conn) reserve(count int) xidRange {
	n := uint32(count)
	return xidRange{first: c.lastXID.Add(n) - n + 1, count: n}
}

// call follows a run of messages until the last of them is answered. Any of
// them may be refused on the way.
type call struct {
	conn *conn
	xids xidRange
	// accept takes the replies to the last message, on the read loop, and
	// reports whether they are of the right kind.
	accept func(wire.Incoming) bool

	progress chan struct{}
	done     chan struct{}

	// The first refusal. These may be read once done is closed.
	refusal    *RefusedError
	refusedXID uint32
}

// expect begins a call whose last message is answered by one or more R. The
// caller sends the messages, and must forget the call when it is through.
func expect[R wire.Incoming](c *conn, xids xidRange, each func(R)) *call {
	k := &call{conn: c, xids: xids, progress: make(chan struct{}, 1), done: make(chan struct{})}
	k.accept = func(m wire.Incoming) bool {
		reply, ok := m.(R)
		if ok && each != nil {
			each(reply)
		}
		return ok
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = append(c.calls, k)
	return k
}

// forget ends the call: once it returns, no more replies are accepted.
func (k *call) forget() {
	c := k.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = slices.DeleteFunc(c.calls, func(other *call) bool { return other == k })
}

// wait returns once the last message is answered. It closes the connection if
// the switch stops making progress.
func (k *call) wait(ctx context.Context) error {
	c := k.conn
	timer := time.NewTimer(c.patience())
	defer timer.Stop()
	for {
		var err error
		select {
		case <-k.progress:
			timer.Reset(c.patience())
			continue
		case <-timer.C:
			c.close(fmt.Errorf("%w waiting for a reply", ErrTimeout))
			continue
		case <-k.done:
		case <-c.life.Done():
			err = c.err()
		case <-ctx.Done():
			err = ctx.Err()
		}

		// An answer that did arrive counts, whatever else has happened since.
		select {
		case <-k.done:
			if k.refusal != nil {
				return k.refusal
			}
			return nil
		default:
			return err
		}
	}
}

// routeReply hands a reply to the call that waits for it.
func (c *conn) routeReply(xid uint32, m wire.Incoming) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	reason, refused := m.(wire.Error)
	i := slices.IndexFunc(c.calls, func(k *call) bool { return k.xids.contains(xid) })
	if i < 0 {
		// A bundle is discarded to be safe even where the switch has dropped it.
		if refused && reason.BundleExpired() {
			c.log.Debug("switch has dropped a bundle", "reason", reason)
		} else if refused {
			c.log.Warn("switch reported an error", "error", reason)
		}
		return nil
	}

	k := c.calls[i]
	last := xid == k.xids.last()
	switch {
	case refused && k.refusal == nil:
		k.refusal, k.refusedXID = &RefusedError{Reason: reason}, xid
	case !refused && last && !k.accept(m):
		return fmt.Errorf("%w: a request was answered with %T", wire.ErrMalformed, m)
	}
	if last && !wire.Continues(m) {
		c.calls = slices.Delete(c.calls, i, i+1)
		close(k.done)
		return nil
	}
	select {
	case k.progress <- struct{}{}:
	default:
	}
	return nil
}

// request sends messages and passes each part of the last one's reply to each,
// which runs on the read loop and must not block.
func request[R wire.Incoming](ctx context.Context, c *conn, each func(R), messages ...wire.Outgoing) error {
	k := expect(c, c.reserve(len(messages)), each)
	defer k.forget()
	var b []byte
	for i, m := range messages {
		b = wire.Append(b, k.xids.first+uint32(i), m)
	}
	if err := c.send(ctx, b); err != nil {
		return err
	}
	return k.wait(ctx)
}
