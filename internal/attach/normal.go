package attach

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// keepNormal runs a change that wipes a bridge, and meanwhile keeps its socket full of
// requests to add the NORMAL flow. The switch reads one in the same turn of its main
// loop as it wipes, which is sooner than any program could notice and react.
func keepNormal(ctx context.Context, socket string, wipe func() error) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(switchTimeout)) // A closed socket fails the next call too.
	if err := sendAndAwait(conn, wire.Append(nil, 0, wire.Hello{})); err != nil {
		return err
	}

	add := wire.Append(nil, 0, wire.AddFlow{Actions: wire.Output(wire.PortNormal)})
	wiped, fed := make(chan struct{}), make(chan error)
	go func() {
		for {
			select {
			case <-wiped:
				// None may be left waiting when the controller's flows arrive.
				fed <- sendAndAwait(conn, add)
				return
			default:
				if _, err := conn.Write(add); err != nil {
					fed <- err
					return
				}
			}
		}
	}()
	err = wipe()
	close(wiped)
	return errors.Join(err, <-fed)
}

// sendAndAwait returns once the switch has carried out a message, and all before it.
func sendAndAwait(conn net.Conn, message []byte) error {
	_, err := conn.Write(wire.Append(message, 1, wire.BarrierRequest{}))
	for err == nil {
		var reply wire.Incoming
		_, reply, err = wire.Read(conn)
		switch reply := reply.(type) {
		case wire.BarrierReply:
			return nil
		case wire.Error:
			err = reply
		}
	}
	return fmt.Errorf("keep the NORMAL flow: %w", err)
}
