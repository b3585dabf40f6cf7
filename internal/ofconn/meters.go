package ofconn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

func (s *Switch) readMeters(ctx context.Context) (map[uint32]wire.MeterDescription, error) {
	held := make(map[uint32]wire.MeterDescription)
	err := request(ctx, s.conn, func(reply wire.MetersReply) {
		for _, desc := range reply.Meters {
			held[desc.Meter.ID] = desc
		}
	}, wire.MetersRequest{})
	if err != nil {
		return nil, fmt.Errorf("read meters: %w", err)
	}
	return held, nil
}

// Metered returns how many packets some meters have dropped.
func (s *Switch) Metered(ctx context.Context, meters []wire.Meter) (dropped uint64, err error) {
	err = request(ctx, s.conn, func(reply wire.MeterStatsReply) {
		for _, stats := range reply.Meters {
			if slices.ContainsFunc(meters, func(m wire.Meter) bool { return m.ID == stats.ID }) {
				dropped += stats.Dropped
			}
		}
	}, wire.MeterStatsRequest{})
	return dropped, err
}

// putMeters asks the switch what it holds, as an add of a meter that exists and
// a change of one that does not are both refused.
func (b *Bundle) putMeters(ctx context.Context, meters []wire.Meter) error {
	if len(meters) == 0 {
		return nil
	}
	held, err := b.sw.readMeters(ctx)
	if err != nil {
		return err
	}
	var mods []wire.Mod
	for _, meter := range meters {
		switch old, exists := held[meter.ID]; {
		case !exists:
			mods, b.undo = append(mods, wire.AddMeter(meter)), append(b.undo, wire.DeleteMeter(meter.ID))
		case old != wire.MeterDescription{Meter: meter}:
			mods, b.undo = append(mods, wire.ModifyMeter(meter)), append(b.undo, wire.ModifyMeter(old.Meter))
		}
		held[meter.ID] = wire.MeterDescription{Meter: meter}
	}
	slices.Reverse(b.undo)
	return b.sw.modifyMeters(ctx, mods)
}

// modifyMeters returns the first refusal, once the switch has tried every change.
func (s *Switch) modifyMeters(ctx context.Context, mods []wire.Mod) error {
	if len(mods) == 0 {
		return nil
	}
	k := expect[wire.BarrierReply](s.conn, s.conn.reserve(len(mods)+1), nil)
	defer k.forget()
	var b []byte
	for i, mod := range mods {
		b = wire.Append(b, k.xids.first+uint32(i), mod)
	}
	if err := s.conn.send(ctx, wire.Append(b, k.xids.last(), wire.BarrierRequest{})); err != nil {
		return err
	}
	err := k.wait(ctx)
	if refused, ok := errors.AsType[*RefusedError](err); ok && k.refusedXID != k.xids.last() {
		refused.Mod = mods[k.refusedXID-k.xids.first]
	}
	return err
}

func (d *difference) compareMeters(ctx context.Context, s *Switch, wanted []wire.Meter) error {
	unclaimed, err := s.readMeters(ctx)
	if err != nil {
		return err
	}
	d.newMeters = make(map[uint32]bool)
	for _, meter := range wanted {
		held, exists := unclaimed[meter.ID]
		delete(unclaimed, meter.ID)
		switch {
		case !exists:
			d.newMeters[meter.ID] = true
			d.counts.MetersAdded++
		case held != wire.MeterDescription{Meter: meter}:
			d.counts.MetersChanged++
		default:
			continue
		}
		d.delta.PutMeters = append(d.delta.PutMeters, meter)
	}
	maps.DeleteFunc(unclaimed, func(id uint32, _ wire.MeterDescription) bool { return s.stuck[wire.DeleteMeter(id)] })
	d.delta.DeleteMeters = slices.Sorted(maps.Keys(unclaimed))
	d.counts.MetersDeleted = len(unclaimed)
	return nil
}
