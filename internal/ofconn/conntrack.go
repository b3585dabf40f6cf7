package ofconn

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// FlushZones makes the switch forget every connection in some conntrack zones.
func (s *Switch) FlushZones(ctx context.Context, zones []uint16) error {
	var flushes []wire.Outgoing
	for _, zone := range zones {
		flushes = append(flushes, wire.FlushZone(zone))
	}
	return s.flush(ctx, flushes)
}

// FlushAddress makes the switch forget the connections in some zones that have
// an address at either end, before or after translation.
func (s *Switch) FlushAddress(ctx context.Context, address netip.Addr, zones ...uint16) error {
	if !address.IsValid() || address.Unmap().IsUnspecified() { // the switch would take it for any
		return fmt.Errorf("flush connections: %v is not the address of a host", address)
	}
	var flushes []wire.Outgoing
	for _, zone := range zones {
		for _, reply := range []bool{false, true} {
			flushes = append(flushes,
				wire.FlushConnections{Zone: zone, Reply: reply, Src: address},
				wire.FlushConnections{Zone: zone, Reply: reply, Dst: address})
		}
	}
	return s.flush(ctx, flushes)
}

// FlushConnection is for one connection, and does not wait. The switch flushes it before it takes a later packet-out.
func (s *Switch) FlushConnection(ctx context.Context, connection wire.FlushConnections) error {
	return s.conn.send(ctx, wire.Append(nil, s.conn.reserve(1).first, connection))
}

func (s *Switch) flush(ctx context.Context, flushes []wire.Outgoing) error {
	if err := s.checkRole(ctx); err != nil {
		return err
	}
	if err := request[wire.BarrierReply](ctx, s.conn, nil, append(flushes, wire.BarrierRequest{})...); err != nil {
		return fmt.Errorf("flush connections: %w", err)
	}
	return nil
}
