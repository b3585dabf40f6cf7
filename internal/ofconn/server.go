package ofconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// Handler is told what switches do.
//
// The calls for one datapath id come one at a time and in order, from Connected
// to Disconnected; those for different ids are concurrent. A call may block,
// even on the switch's own replies, and delays only that switch's later events.
type Handler interface {
	// Connected is called once the switch's identity and ports are known.
	Connected(*Switch)
	// Disconnected is the last call for a Switch.
	Disconnected(*Switch)
	// PortsChanged may stand for several changes.
	PortsChanged(*Switch)
	// PacketIn is the one event that is dropped when the handler falls behind.
	PacketIn(*Switch, wire.PacketIn)
	FlowRemoved(*Switch, wire.FlowRemoved)
}

// Defaults for the fields of Server.
const (
	DefaultHandshakeTimeout = 10 * time.Second
	DefaultEchoInterval     = 5 * time.Second
	DefaultTimeout          = 30 * time.Second
	DefaultPacketInQueue    = 1024
)

// Server accepts connections from switches. Only Handler is required, and no
// field may change once Serve is called.
type Server struct {
	Handler Handler
	Logger  *slog.Logger

	// HandshakeTimeout is how long a peer has to show that it is a switch.
	HandshakeTimeout time.Duration
	// EchoInterval is the silence after which a switch is asked if it is alive.
	EchoInterval time.Duration
	// Timeout is how long a switch may make no progress on reading, on a reply
	// or on an echo. It bounds no operation as a whole.
	Timeout time.Duration
	// PacketInQueue is how many packet-ins of one switch may wait for Handler.
	PacketInQueue int

	mu       sync.Mutex
	switches map[uint64]*Switch // the newest connection of each datapath id
}

// Serve accepts switches on l until ctx ends, and then returns nil. Before it
// returns it closes l and every connection, and waits for Handler's last call.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	var connections sync.WaitGroup
	defer connections.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	connections.Go(func() {
		<-ctx.Done()
		_ = l.Close()
	})

	for {
		socket, err := l.Accept()
		switch {
		case err == nil:
			connections.Go(func() { s.serveSwitch(ctx, socket) })
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accept switches: %w", err)
		default:
			// Most likely file descriptors have run out, which passes.
			s.logger().Warn("cannot accept a switch", "error", err)
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
	}
}

func (s *Server) logger() *slog.Logger { return cmp.Or(s.Logger, slog.Default()) }

func (s *Server) serveSwitch(ctx context.Context, socket net.Conn) {
	c := newConn(socket, s.logger(), cmp.Or(s.EchoInterval, DefaultEchoInterval), cmp.Or(s.Timeout, DefaultTimeout))
	defer c.loops.Wait()
	defer context.AfterFunc(ctx, func() { c.close(errShutdown) })()

	sw := newSwitch(c, cmp.Or(s.PacketInQueue, DefaultPacketInQueue))
	if err := sw.handshake(cmp.Or(s.HandshakeTimeout, DefaultHandshakeTimeout)); err != nil {
		c.close(err)
		if ctx.Err() == nil {
			c.log.Warn("OpenFlow handshake failed", "error", err)
		}
		return
	}

	if old := s.register(sw); old != nil {
		old.conn.close(errReplaced)
		<-old.retired
	}
	defer s.retire(sw)

	log := c.log.With("switch", sw.String())
	log.Info("switch connected", "description", sw.Description(), "version", sw.description.Software)
	s.Handler.Connected(sw)
	sw.events.deliver(sw, s.Handler)
	log.Info("switch disconnected", "reason", context.Cause(c.life))
	s.Handler.Disconnected(sw)
}

// register makes sw the connection of its datapath id and returns the one before.
func (s *Server) register(sw *Switch) *Switch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.switches == nil {
		s.switches = make(map[uint64]*Switch)
	}
	old := s.switches[sw.id]
	s.switches[sw.id] = sw
	return old
}

func (s *Server) retire(sw *Switch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.switches[sw.id] == sw {
		delete(s.switches, sw.id)
	}
	close(sw.retired)
}
