package module

import (
	"log/slog"
	"time"
)

// MaxLearnt is how many learnt rules a transaction may have on one switch.
const MaxLearnt = 1 << 18

// A Reactor is a transaction's presence on one switch. Its methods are called
// one at a time. Embed [Ignore], so that it keeps compiling as events are added.
//
// It lasts, with what it has learnt, until the switch disconnects or the
// document's spec changes.
type Reactor interface {
	// PacketIn receives a packet from a "controller" or "notify" action.
	PacketIn(Packet)
	// Expired tells that a learnt rule has timed out and is gone.
	Expired(key string)
	// PortDown tells that a port has lost its link or left the switch.
	PortDown(name string)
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
	// InPort names the port that the frame came in by.
	InPort string
	// Frame is the whole Ethernet frame, with the edits made so far.
	Frame []byte
	// Registers holds reg0 to reg9.
	Registers [10]uint32
	// Time is when the controller received it.
	Time time.Time
}

// Switch is what a [Reactor] may do to its switch.
type Switch interface {
	// Learn installs a learnt rule, or replaces the one with its key. It does not
	// wait for the switch.
	Learn(Learnt) error
	// Forget removes a learnt rule, if it is there.
	Forget(key string)
	// Send puts a frame out of a port, past the chain.
	Send(port string, frame []byte) error
	// Log is tagged with the switch and the transaction.
	Log() *slog.Logger
}

// A Learnt rule handles some packets of a declared rule in the switch, so that
// they need not come to the controller again. It lives on one switch, makes no
// revision and is never judged: it takes packets only from the rule that it
// refines, and that rule was judged. To keep that verdict true it must end the
// chain if that rule does, and be a plain pass if that rule is.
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
}
