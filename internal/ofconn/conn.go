package ofconn

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

const (
	// chunkSize is how much of a long run of messages is written at a time.
	chunkSize = 64 << 10
	// queuedChunks bounds the memory that a slow switch can tie up.
	queuedChunks = 32
	queuedEchoes = 8
)

// conn moves messages over one socket and keeps it alive. Its read loop never
// waits for a write or for a handler, so replies and echoes always get through.
type conn struct {
	socket       net.Conn
	reader       *bufio.Reader
	log          *slog.Logger
	echoInterval time.Duration
	timeout      time.Duration

	life  context.Context // ends, with the cause, when the connection does
	end   context.CancelCauseFunc
	loops sync.WaitGroup

	chunks chan []byte
	echoes chan []byte // apart from chunks, so as not to queue behind an install

	heard atomic.Bool  // a message has come since the last probe
	grace atomic.Int64 // time that the switch is known to need beyond timeout

	lastXID atomic.Uint32
	mu      sync.Mutex
	calls   []*call
}

func newConn(socket net.Conn, log *slog.Logger, echoInterval, timeout time.Duration) *conn {
	c := &conn{
		socket:       socket,
		reader:       bufio.NewReaderSize(socket, chunkSize),
		echoInterval: echoInterval,
		timeout:      timeout,
		chunks:       make(chan []byte, queuedChunks),
		echoes:       make(chan []byte, queuedEchoes),
	}
	c.log = log.With("address", c.address())
	c.life, c.end = context.WithCancelCause(context.Background())
	return c
}

func (c *conn) address() string {
	addr := c.socket.RemoteAddr()
	if addr.Network() == "unix" {
		addr = c.socket.LocalAddr() // the peer's end has no name
	}
	return addr.Network() + ":" + addr.String()
}

// close ends the connection. The first cause is the one that is kept.
func (c *conn) close(cause error) {
	c.end(cause)
	socket := c.socket
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn() // Its own Close would wait for a stalled peer.
	}
	_ = socket.Close()
}

// err returns why the connection has ended, or nil if it has not.
func (c *conn) err() error {
	if cause := context.Cause(c.life); cause != nil {
		return fmt.Errorf("%w: %w", ErrDisconnected, cause)
	}
	return nil
}

// greet agrees on the protocol version. It comes before start.
func (c *conn) greet() error {
	if err := c.write(wire.Append(nil, 0, wire.Hello{})); err != nil {
		return err
	}
	xid, m, err := wire.Read(c.reader)
	if err != nil {
		return err
	}
	hello, ok := m.(wire.Hello)
	if !ok {
		return fmt.Errorf("%w: the first message is not a hello", wire.ErrMalformed)
	}
	if !hello.Compatible {
		// Only a courtesy: the peer may well have hung up.
		_ = c.write(wire.Append(nil, xid, wire.HelloFailed{Reason: "only OpenFlow 1.3 is supported"}))
		return errIncompatible
	}
	return nil
}

// start runs the connection until it is closed. The read loop calls notify
// with each message that the switch sends of its own accord.
func (c *conn) start(notify func(wire.Incoming)) {
	c.loops.Go(func() { c.close(c.readLoop(notify)) })
	c.loops.Go(func() { c.close(c.writeLoop()) })
	c.loops.Go(func() { c.close(c.probeLoop()) })
}

func (c *conn) readLoop(notify func(wire.Incoming)) error {
	for {
		xid, m, err := wire.Read(c.reader)
		if err != nil {
			return err
		}
		c.heard.Store(true)
		switch m := m.(type) {
		case wire.EchoRequest:
			c.sendEcho(xid, wire.EchoReply(m))
		case wire.PacketIn, wire.PortStatus, wire.FlowRemoved, wire.FlowUpdates, wire.MonitorPaused, wire.Forwarded:
			notify(m)
		case wire.RoleStatus:
			if m.Role == wire.RoleSlave {
				return errDeposed
			}
		case wire.EchoReply, wire.Hello, wire.Unknown:
		default:
			if err := c.routeReply(xid, m); err != nil {
				return err
			}
		}
	}
}

func (c *conn) writeLoop() error {
	for {
		var b []byte
		select {
		case b = <-c.echoes:
		case b = <-c.chunks:
		case <-c.life.Done():
			return nil
		}
		if err := c.write(b); err != nil {
			return err
		}
	}
}

func (c *conn) write(b []byte) error {
	for {
		if err := c.socket.SetWriteDeadline(time.Now().Add(c.patience())); err != nil {
			return err
		}
		n, err := c.socket.Write(b)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if n == 0 {
			return fmt.Errorf("%w waiting for the switch to read", ErrTimeout)
		}
		b = b[n:]
	}
}

// probeLoop notices a switch that has gone without closing the connection.
func (c *conn) probeLoop() error {
	ticker := time.NewTicker(c.echoInterval)
	defer ticker.Stop()
	var unanswered time.Duration
	for {
		select {
		case <-ticker.C:
		case <-c.life.Done():
			return nil
		}
		switch {
		case c.heard.Swap(false):
			unanswered = 0
		case unanswered >= c.patience():
			return fmt.Errorf("%w waiting for an echo reply", ErrTimeout)
		default:
			c.sendEcho(0, wire.EchoRequest{})
			unanswered += c.echoInterval
		}
	}
}

// patience returns how long the switch may now go without progress.
func (c *conn) patience() time.Duration { return c.timeout + time.Duration(c.grace.Load()) }

// sendEcho drops the message if the switch is not reading earlier ones.
func (c *conn) sendEcho(xid uint32, m wire.Outgoing) {
	select {
	case c.echoes <- wire.Append(nil, xid, m):
	default:
	}
}

// send queues whole messages for writing, and takes b over.
func (c *conn) send(ctx context.Context, b []byte) error {
	if err := errors.Join(c.err(), ctx.Err()); err != nil {
		return err
	}
	select {
	case c.chunks <- b:
		return nil
	case <-c.life.Done():
		return c.err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// trySend queues a message unless that would mean waiting.
func (c *conn) trySend(m wire.Outgoing) {
	select {
	case c.chunks <- wire.Append(nil, c.reserve(1).first, m):
	default:
	}
}
