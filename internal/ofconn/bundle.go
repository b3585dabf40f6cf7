package ofconn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// timePerMod is added to the timeout for each change in a bundle, because
// Open vSwitch answers nothing at all while it commits.
const timePerMod = 200 * time.Microsecond

// Bundle is a change that a switch has taken in and not yet made. Until it is
// committed or discarded, other changes to that switch wait. It is not for
// concurrent use.
type Bundle struct {
	sw   *Switch
	mods []wire.Mod
	id   uint32
	// xids numbers the open, each of mods, the barrier and the commit.
	xids xidRange
	done bool
	// undo takes back the meters that were put, and tidy follows the commit.
	undo, tidy []wire.Mod
}

// Apply makes a change atomically. Its errors are those of Stage and Commit.
func (s *Switch) Apply(ctx context.Context, d Delta) error {
	b, err := s.Stage(ctx, d)
	if err != nil {
		return err
	}
	return b.Commit(ctx)
}

// Stage sends a change without making it, and returns once the switch has
// checked what it can; a full table or a missing group shows only at Commit.
// After an error the switch is unchanged and there is nothing to discard.
func (s *Switch) Stage(ctx context.Context, d Delta) (*Bundle, error) {
	if err := s.takeTurn(ctx); err != nil {
		return nil, err
	}
	return s.stage(ctx, d)
}

func (s *Switch) takeTurn(ctx context.Context) error {
	if err := s.Err(); err != nil {
		return err
	}
	select {
	case s.turn <- struct{}{}:
		return nil
	case <-s.Done():
		return s.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Switch) endTurn() {
	s.conn.grace.Store(0)
	<-s.turn
}

// stage takes over the caller's turn: it ends with the bundle.
func (s *Switch) stage(ctx context.Context, d Delta) (*Bundle, error) {
	mods, err := d.mods(s.groups)
	if err != nil {
		s.endTurn()
		return nil, err
	}
	b := &Bundle{sw: s, mods: mods}
	for _, id := range d.DeleteMeters {
		b.tidy = append(b.tidy, wire.DeleteMeter(id))
	}
	s.conn.grace.Store(int64(timePerMod) * int64(len(mods)))
	if err = b.putMeters(ctx, d.PutMeters); err == nil && len(mods) > 0 {
		err = b.fill(ctx)
	}
	if err != nil {
		b.Discard()
		return nil, err
	}
	return b, nil
}

// fill opens the bundle on the switch and adds every change to it.
func (b *Bundle) fill(ctx context.Context) error {
	c := b.sw.conn
	b.sw.lastBundle++
	b.id, b.xids = b.sw.lastBundle, c.reserve(len(b.mods)+3)
	k := expect[wire.BarrierReply](c, xidRange{b.xids.first, b.xids.count - 1}, nil)
	defer k.forget()

	chunk := wire.Append(nil, b.xids.first, wire.BundleControl{ID: b.id, Op: wire.BundleOpen})
	for i, mod := range b.mods {
		if len(chunk) >= chunkSize {
			if err := c.send(ctx, chunk); err != nil {
				return err
			}
			chunk = make([]byte, 0, chunkSize+chunkSize/8)
		}
		chunk = wire.Append(chunk, b.xids.first+1+uint32(i), wire.BundleAdd{ID: b.id, Mod: mod})
		switch mod.(type) {
		case wire.AddFlow, wire.DeleteFlow:
			b.sw.flowMods.Add(1)
		default:
			b.sw.groupMods.Add(1)
		}
	}
	// A refused add does not spoil the bundle, so hear them all out before a commit.
	if err := c.send(ctx, wire.Append(chunk, k.xids.last(), wire.BarrierRequest{})); err != nil {
		return err
	}
	return b.wait(ctx, k)
}

// wait is k.wait, naming the change that a refusal is about.
func (b *Bundle) wait(ctx context.Context, k *call) error {
	err := k.wait(ctx)
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		if i := k.refusedXID - b.xids.first - 1; i < uint32(len(b.mods)) {
			refused.Mod = b.mods[i]
		}
	}
	return err
}

// Commit makes the change. If the error wraps ErrDisconnected, the change may
// or may not have been made; after any other, such as a *RefusedError, the
// switch is unchanged.
func (b *Bundle) Commit(ctx context.Context) error {
	if b.done {
		return errBundleDone
	}
	if len(b.mods) == 0 {
		b.finish(b.tidy)
		return nil
	}

	err := b.commit(ctx)
	// The bundle may have sat idle while a slower switch was being staged.
	if refused, ok := errors.AsType[*RefusedError](err); ok && refused.Reason.BundleExpired() {
		if err = b.fill(ctx); err == nil {
			err = b.commit(ctx)
		}
	}
	if err != nil {
		b.Discard()
		return err
	}

	for _, mod := range b.mods {
		switch mod := mod.(type) {
		case wire.AddGroup:
			b.sw.groups[mod.ID] = true
		case wire.DeleteGroup:
			delete(b.sw.groups, uint32(mod))
		}
	}
	b.finish(b.tidy)
	return nil
}

func (b *Bundle) commit(ctx context.Context) error {
	c := b.sw.conn
	// A change that fails now is reported under the xid it was added with.
	k := expect[wire.BundleReply](c, b.xids, nil)
	defer k.forget()
	if err := c.send(ctx, wire.Append(nil, b.xids.last(), wire.BundleControl{ID: b.id, Op: wire.BundleCommit})); err != nil {
		return err
	}
	err := b.wait(ctx, k)
	if _, refused := errors.AsType[*RefusedError](err); err == nil || refused {
		return err
	}
	c.close(fmt.Errorf("gave up on a commit: %w", err))
	return c.err()
}

// Discard abandons the change, waiting for the switch only if there are meters to
// take back. After Commit or Discard it does nothing, so it can be deferred.
func (b *Bundle) Discard() {
	if b.done {
		return
	}
	if b.id != 0 {
		// Should the message not get out, the switch expires the bundle itself.
		b.sw.conn.trySend(wire.BundleControl{ID: b.id, Op: wire.BundleDiscard})
	}
	b.finish(b.undo)
}

// finish ends the bundle with some changes to meters. The outcome does not hang
// on those: a meter that is left over does no harm until the next Sync takes it.
func (b *Bundle) finish(meters []wire.Mod) {
	if refused, ok := errors.AsType[*RefusedError](b.sw.modifyMeters(context.Background(), meters)); ok {
		b.sw.leave(refused)
	}
	b.done, b.mods = true, nil
	b.sw.endTurn()
}
