package ofconn

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/switchport"
)

// Switch is one connection to a switch; a switch that reconnects is a new
// Switch with the same ID. Its methods may be called concurrently.
type Switch struct {
	conn    *conn
	events  *eventQueue
	monitor monitor
	retired chan struct{} // closed after the handler's last call

	// Fixed by the handshake.
	id          uint64
	description wire.Description
	// standing is set if it has been on standby, and master if it has claimed that role.
	standing, master bool

	// heeded is set once there is a handler for its events.
	heeded atomic.Bool

	portsMu sync.Mutex
	ports   map[uint32]wire.Port

	// turn is held from the start of a change to its end, and guards what follows.
	turn       chan struct{}
	groups     map[uint32]bool   // the ids of the groups on the switch
	stuck      map[wire.Mod]bool // deletions that the switch has refused
	lastBundle uint32

	flowMods, groupMods atomic.Uint64
}

func newSwitch(c *conn, packetInQueue int) *Switch {
	return &Switch{
		conn:    c,
		events:  newEventQueue(packetInQueue),
		monitor: monitor{raised: make(chan struct{}, 1)},
		retired: make(chan struct{}),
		ports:   make(map[uint32]wire.Port),
		stuck:   make(map[wire.Mod]bool),
		turn:    make(chan struct{}, 1),
	}
}

// within closes the connection unless a part of the handshake ends in time.
func (s *Switch) within(timeout time.Duration, part func() error) error {
	timer := time.AfterFunc(timeout, func() { s.conn.close(fmt.Errorf("%w in the handshake", ErrTimeout)) })
	defer timer.Stop()
	return part()
}

// identify learns who the switch is.
func (s *Switch) identify() error {
	c := s.conn
	if err := c.greet(); err != nil {
		return cmp.Or(c.err(), err)
	}
	c.start(s.notify)
	if err := request(context.Background(), c, func(f wire.Features) { s.id = f.DatapathID }, wire.FeaturesRequest{}); err != nil {
		return fmt.Errorf("read features: %w", err)
	}
	return nil
}

// enter takes the switch into a term, once the handler lets it in.
func (s *Switch) enter(term Term, timeout time.Duration) error {
	err := s.within(timeout, func() error {
		return request(context.Background(), s.conn, func(d wire.Description) { s.description = d }, wire.DescriptionRequest{})
	})
	if err != nil {
		return fmt.Errorf("read description: %w", err)
	}
	if err := CheckVersion(s.description); err != nil {
		return fmt.Errorf("switch %s is refused: %w", s, err)
	}
	if gate, ok := term.Handler.(Gatekeeper); ok {
		if err := gate.Admit(s); err != nil {
			return err
		}
	}
	return s.within(timeout, func() error { return s.setUp(term) })
}

// setUp is the first that changes anything on the switch.
func (s *Switch) setUp(term Term) error {
	s.heeded.Store(true)
	if err := s.claim(term); err != nil {
		return err
	}
	c, ctx := s.conn, context.Background() // the timer and shutdown both close the connection
	if err := request[wire.BarrierReply](ctx, c, nil, wire.SetConfig{}, wire.SetPacketInFormat{}, wire.BarrierRequest{}); err != nil {
		return fmt.Errorf("configure: %w", err)
	}
	// The reply and port statuses are both applied on the read loop, so the newer wins.
	addPorts := func(reply wire.PortsReply) {
		for _, port := range reply.Ports {
			s.updatePort(wire.PortStatus{Port: port})
		}
	}
	if err := request(ctx, c, addPorts, wire.PortsRequest{}); err != nil {
		return fmt.Errorf("read ports: %w", err)
	}
	_, err := s.readGroups(ctx)
	return err
}

// notify takes what the switch sends unasked.
func (s *Switch) notify(m wire.Incoming) {
	if !s.heeded.Load() {
		return
	}
	switch m := m.(type) {
	case wire.FlowUpdates, wire.MonitorPaused, wire.Forwarded:
		s.monitor.note(m)
	case wire.PortStatus:
		if s.updatePort(m) {
			s.events.push(m)
		}
	default:
		s.events.push(m)
	}
}

// updatePort reports whether status changed anything that Ports shows.
func (s *Switch) updatePort(status wire.PortStatus) bool {
	s.portsMu.Lock()
	defer s.portsMu.Unlock()
	old, existed := s.ports[status.Port.Number]
	if status.Deleted {
		delete(s.ports, status.Port.Number)
		return existed
	}
	s.ports[status.Port.Number] = status.Port
	return old != status.Port
}

// ID returns the datapath id.
func (s *Switch) ID() uint64 { return s.id }

// String returns the datapath id as Open vSwitch writes it: 16 hex digits.
func (s *Switch) String() string { return fmt.Sprintf("%016x", s.id) }

// Description returns the bridge's other-config:dp-desc, or "" if it has none.
func (s *Switch) Description() string { return s.description.Datapath }

// Address returns where the switch connected from.
func (s *Switch) Address() string { return s.conn.address() }

// MayBeInBand reports whether the switch has connected over IPv4, for which it keeps hidden flows by default.
func (s *Switch) MayBeInBand() bool {
	address, isTCP := s.conn.socket.RemoteAddr().(*net.TCPAddr)
	return isTCP && address.IP.To4() != nil
}

// Ports returns the current ports in order of number. The bridge's own
// interface is among them, as wire.PortLocal.
func (s *Switch) Ports() []wire.Port {
	s.portsMu.Lock()
	defer s.portsMu.Unlock()
	return slices.SortedFunc(maps.Values(s.ports), func(a, b wire.Port) int { return cmp.Compare(a.Number, b.Number) })
}

// Done is closed when the connection has ended.
func (s *Switch) Done() <-chan struct{} { return s.conn.life.Done() }

// Err returns nil until Done is closed, and then ErrDisconnected with the cause.
func (s *Switch) Err() error { return s.conn.err() }

// Close ends the connection. The switch keeps its flows and will connect again.
func (s *Switch) Close() { s.conn.close(errClosed) }

// PacketOut queues a packet for the switch. It does not wait to hear whether
// the switch takes it; a refusal is logged.
func (s *Switch) PacketOut(ctx context.Context, p wire.PacketOut) error {
	if err := p.Check(); err != nil {
		return err
	}
	return s.conn.send(ctx, wire.Append(nil, s.conn.reserve(1).first, p))
}

// Echo returns once the switch has answered a question, which shows that it is at work.
func (s *Switch) Echo(ctx context.Context) error {
	return request[wire.BarrierReply](ctx, s.conn, nil, wire.BarrierRequest{})
}

// FlowStats returns every flow on the switch, with its counters.
func (s *Switch) FlowStats(ctx context.Context) ([]wire.FlowStats, error) {
	var flows []wire.FlowStats
	if err := s.readFlows(ctx, func(f wire.FlowStats) { flows = append(flows, f) }); err != nil {
		return nil, err
	}
	return flows, nil
}

// FlowsWith returns the flows that have a cookie. The switch finds them without a pass over the others.
func (s *Switch) FlowsWith(ctx context.Context, cookie uint64) (flows []wire.FlowStats, err error) {
	err = request(ctx, s.conn, func(reply wire.FlowsReply) { flows = append(flows, reply.Flows...) }, wire.FlowsRequest{Cookie: cookie})
	return flows, err
}

// MACs returns the addresses that the switch has learnt by flows, without the names of their ports.
func (s *Switch) MACs(ctx context.Context) (macs []switchport.MAC, err error) {
	err = request(ctx, s.conn, func(reply wire.FlowsReply) {
		for _, held := range reply.Flows {
			if held.Flow.Key().IsLearnt() && len(held.Flow.Actions) > 0 {
				address, vlan, port := held.Flow.LearntPort()
				macs = append(macs, switchport.MAC{Address: address, VLAN: vlan, Number: port})
			}
		}
	}, wire.FlowsRequest{Learnt: true})
	return macs, err
}

func (s *Switch) readFlows(ctx context.Context, each func(wire.FlowStats)) error {
	err := request(ctx, s.conn, func(reply wire.FlowsReply) {
		for _, flow := range reply.Flows {
			if !flow.Flow.Key().IsLearnt() {
				each(flow)
			}
		}
	}, wire.FlowsRequest{})
	if err != nil {
		return fmt.Errorf("read flows: %w", err)
	}
	return nil
}

// readGroups returns the groups on the switch, and brings s.groups up to date.
func (s *Switch) readGroups(ctx context.Context) ([]wire.GroupDescription, error) {
	var groups []wire.GroupDescription
	collect := func(reply wire.GroupsReply) { groups = append(groups, reply.Groups...) }
	if err := request(ctx, s.conn, collect, wire.GroupsRequest{}); err != nil {
		return nil, fmt.Errorf("read groups: %w", err)
	}
	s.groups = make(map[uint32]bool, len(groups))
	for _, g := range groups {
		s.groups[g.Group.ID] = true
	}
	return groups, nil
}

// Counters are running totals for one connection.
type Counters struct {
	// FlowMods and GroupMods count changes sent, whether committed or not.
	FlowMods, GroupMods uint64
	// DroppedPacketIns counts those that never reached the handler.
	DroppedPacketIns uint64
}

// Counters returns the totals so far.
func (s *Switch) Counters() Counters {
	return Counters{
		FlowMods:         s.flowMods.Load(),
		GroupMods:        s.groupMods.Load(),
		DroppedPacketIns: s.events.dropped.Load(),
	}
}
