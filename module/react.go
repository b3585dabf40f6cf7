package module

import (
	"context"
	"log/slog"
	"net/netip"
	"time"
)

// MaxLearnt is how many learnt rules a transaction may have on one switch.
const MaxLearnt = 1 << 18

// A Reactor is a transaction's presence on one switch. Its methods are called
// one at a time. Embed [Ignore], so that it keeps compiling as events are added.
//
// It lasts until the switch disconnects or the transaction changes. An [Heir]
// outlives a change. Its learnt rules stay on the switch across a reconnection or a
// restart, and are then the next reactor's, if that has the same spec or is a [Recoverer].
type Reactor interface {
	// PacketIn receives a packet from a "controller" or "notify" action.
	PacketIn(Packet)
	// Expired tells that a learnt rule has timed out and is gone.
	Expired(key string)
	// PortDown tells that a port has lost its link or left the switch.
	PortDown(name string)
}

// An Heir is a [Reactor] that carries on when its transaction changes. The new
// transaction's reactor is made with the same [Switch], so the context, the
// learnt rules and the packets that are waiting all stay. Timers do not.
//
// A learnt rule whose declared rule has gone is reported as expired. Those that
// the change has made wrong are the heir's to forget.
type Heir interface {
	Reactor
	// Inherit is called before any event, with the reactor that this one replaces.
	Inherit(previous Reactor)
}

// A Recoverer is a [Reactor] that carries on from what a switch has learnt, after
// the controller has restarted or failed over, or the switch has reconnected.
type Recoverer interface {
	Reactor
	// Recover is called before any event, if the switch was running the transaction
	// already. Life is what is left of each rule's. The transaction may have changed
	// meanwhile, and the rules that this has made wrong are the reactor's to forget.
	Recover(rules []Learnt)
}

// Ignore is a [Reactor] that does nothing.
type Ignore struct{}

// PacketIn does nothing.
func (Ignore) PacketIn(Packet) {}

// Expired does nothing.
func (Ignore) Expired(string) {}

// PortDown does nothing.
func (Ignore) PortDown(string) {}

// A Packet is a frame that a rule sent to its module.
type Packet struct {
	// Rule is the id of that rule.
	Rule string
	// InPort names the port that the frame came in by, which may be [Loop].
	InPort string
	// Frame is the whole Ethernet frame, with the edits made so far; [Packet.Headers] decodes it. A datagram
	// that came in fragments is handed over in fragments, on every datapath.
	Frame []byte
	// Registers holds reg0 to reg9.
	Registers [10]uint32
	// Named holds the transaction's [Transaction.Registers].
	Named map[string]uint32
	// TunnelID and TunnelSrc are tun.id and tun.src. Without one, TunnelSrc is not valid.
	TunnelID  uint32
	TunnelSrc netip.Addr
	// Connection is what tracking found, as [Switch.Forward] needs it.
	Connection uint64
	// Time is when the controller received it.
	Time time.Time
}

// A Sender is what a budget for packets should be shared by: a port or, of a tunnel
// or [Loop], one network and host. Unlike an address, it cannot be forged.
type Sender struct {
	port    string
	network uint32
	host    netip.Addr
}

// Sender returns who the packet counts against.
func (p Packet) Sender() Sender { return Sender{p.InPort, p.TunnelID, p.TunnelSrc} }

// Switch is what a [Reactor] may do to its switch. Any goroutine may use it.
type Switch interface {
	// Learn installs a learnt rule, or replaces the one with its key. It does not
	// wait for the switch.
	Learn(Learnt) error
	// Forget removes a learnt rule, if it is there.
	Forget(key string)
	// Send puts a frame out of a port, past the chain.
	Send(port string, frame []byte) error
	// SendTracked is Send for an IP packet whose connection is to count as
	// admitted, so that stateful filters pass its replies.
	SendTracked(port string, frame []byte) error
	// SendTunnel is Send for a flow-based tunnel port.
	SendTunnel(port string, tunnelID uint32, to netip.Addr, frame []byte) error
	// Forward sends a packet on that a rule gave to the reactor, by way of [Egress]. Its Frame
	// may have been edited. The tunnel's id and end are for a flow-based tunnel port.
	Forward(packet Packet, port string, tunnelID uint32, to netip.Addr) error
	// Reenter puts a frame into the chain, by [Loop].
	Reenter(tunnelID uint32, frame []byte) error
	// Disconnect forgets the connections of a [Zone] that have an address at either
	// end, before or after translation. The name "" is the switch's own zone.
	Disconnect(zone string, address netip.Addr) error
	// After makes a call once the wait is over, in turn with the reactor's
	// methods. A call that is cancelled from one of those is never made.
	After(wait time.Duration, call func()) (cancel func())
	// Live returns the document, with its dynamic sets, leases and reports.
	Live() Live
	// Context ends when the reactor does.
	Context() context.Context
	// Log is tagged with the switch and the transaction.
	Log() *slog.Logger
}

// A Learnt rule handles some packets of a declared rule in the switch, so that
// they need not come to the controller again. It lives on one switch, makes no
// revision and takes packets only from the rule that it refines, which was judged.
// To keep that verdict true it must end the chain if that rule does, and be a plain
// pass or a drop if that rule is a plain pass. Such a drop is refused if it would break
// an expectation, and expires if it comes to.
//
// A rule that makes a choice is refined as a whole, with the Match [Always], by
// the same choice among fewer options, or by a drop if none is left. That
// concerns only new connections. One that ends in [Field.Spread] is refined
// likewise, by a spread over some of its values.
type Learnt struct {
	// Key names the learnt rule within its transaction and switch.
	Key string
	// Refines is the id of a rule that has [Rule.Learns] set.
	Refines string
	// Match narrows that rule's match. Learnt rules that refine one rule must not overlap.
	Match   Match
	Actions Actions
	// Idle removes the rule after so long without a packet, and Life after so
	// long in any case. Both count whole seconds; zero means never.
	Idle, Life time.Duration
	// Memo is kept with the rule on the switch, for a [Recoverer]. Keep it short.
	Memo string
}

// IsMemo reports whether l takes no packets, and only keeps its Memo on the switch.
func (l Learnt) IsMemo() bool { return l.Refines == "" && l.Match == "" && l.Actions == "" }
