package ofconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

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

// A Gatekeeper is a [Handler] that sees each switch before anything on it is changed,
// its role included. The switch's ports are not known yet.
type Gatekeeper interface {
	// Admit may block until the switch is done. An error turns it away.
	Admit(*Switch) error
}

// Defaults for the fields of Server.
const (
	DefaultHandshakeTimeout = 10 * time.Second
	DefaultEchoInterval     = 5 * time.Second
	DefaultTimeout          = 30 * time.Second
	DefaultPacketInQueue    = 1024
	DefaultMaxConnections   = 4096
	DefaultMaxHandshakes    = 512
)

// Server accepts connections from switches. No field is required, and none may
// change once Serve is called.
type Server struct {
	// Handler has the switches from the start, and claims no role. Without one they
	// stay connected, and untouched, until [Server.Lead].
	Handler Handler
	Logger  *slog.Logger

	// HandshakeTimeout is how long a peer has to show that it is a switch.
	HandshakeTimeout time.Duration
	// EchoInterval is the silence after which a switch is asked if it is alive.
	EchoInterval time.Duration
	// Timeout is how long a switch may make no progress on reading, on a reply
	// or on an echo. It bounds no operation as a whole.
	Timeout time.Duration
	// PacketInQueue is how many packet-ins of one port may wait for Handler. A switch's ports share twice that.
	PacketInQueue int
	// MaxConnections is how many peers may be connected, and MaxHandshakes how many
	// of them may have yet to show that they are switches. One more is hung up on.
	MaxConnections, MaxHandshakes int

	connections, handshakes atomic.Int64
	complaints              rate.Sometimes

	mu           sync.Mutex
	reign        *reign
	reignChanged chan struct{}
	switches     map[uint64]*Switch // the newest connection of each datapath id
}

// Serve accepts switches on l until ctx ends, and then returns nil. Before it
// returns it closes l and every connection, and waits for Handler's last call.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	var connections sync.WaitGroup
	defer connections.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.complaints.Interval = time.Minute
	if s.Handler != nil {
		s.setReign(&reign{Term: Term{Handler: s.Handler}, life: context.Background()})
	}
	connections.Go(func() {
		<-ctx.Done()
		_ = l.Close()
	})

	for {
		socket, err := l.Accept()
		switch {
		case err == nil && !s.admit():
			s.complaints.Do(func() {
				s.logger().Warn("OpenFlow peer turned away: too many connections", "address", socket.RemoteAddr().String(),
					"connections", s.connections.Load(), "handshakes", s.handshakes.Load())
			})
			_ = socket.Close()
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

// admit counts a new peer, if there is room for it.
func (s *Server) admit() bool {
	if s.connections.Load() >= int64(cmp.Or(s.MaxConnections, DefaultMaxConnections)) ||
		s.handshakes.Load() >= int64(cmp.Or(s.MaxHandshakes, DefaultMaxHandshakes)) {
		return false
	}
	s.connections.Add(1)
	s.handshakes.Add(1)
	return true
}

func (s *Server) serveSwitch(ctx context.Context, socket net.Conn) {
	defer s.connections.Add(-1)
	c := newConn(socket, s.logger(), cmp.Or(s.EchoInterval, DefaultEchoInterval), cmp.Or(s.Timeout, DefaultTimeout))
	defer c.loops.Wait()
	defer context.AfterFunc(ctx, func() { c.close(errShutdown) })()

	sw := newSwitch(c, cmp.Or(s.PacketInQueue, DefaultPacketInQueue))
	timeout := cmp.Or(s.HandshakeTimeout, DefaultHandshakeTimeout)
	err := sw.within(timeout, sw.identify)
	s.handshakes.Add(-1)
	if err == nil {
		var r *reign
		if r, err = s.awaitReign(sw); err != nil {
			c.close(err)
			c.log.Info("switch on standby disconnected", "switch", sw.String(), "reason", context.Cause(c.life))
			return
		}
		defer r.switches.Done()
		defer context.AfterFunc(r.life, func() { c.close(errTermOver) })()
		if err = sw.enter(r.Term, timeout); err == nil {
			s.hand(sw, r.Handler)
			return
		}
	}
	c.close(err)
	if ctx.Err() == nil {
		c.log.Warn("OpenFlow handshake failed", "error", err)
	}
}

// hand gives a switch to a handler until it disconnects.
func (s *Server) hand(sw *Switch, handler Handler) {
	c := sw.conn
	if old := s.register(sw); old != nil {
		old.conn.close(errReplaced)
		<-old.retired
	}
	defer s.retire(sw)

	log := c.log.With("switch", sw.String())
	log.Info("switch connected", "description", sw.Description(), "version", sw.description.Software)
	handler.Connected(sw)
	sw.events.deliver(sw, handler)
	log.Info("switch disconnected", "reason", context.Cause(c.life))
	handler.Disconnected(sw)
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
