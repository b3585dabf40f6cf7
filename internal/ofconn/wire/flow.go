package wire

import (
	"errors"
	"fmt"
	"strings"
)

// Limits of the switch and of the protocol.
const (
	// MaxTable is the last table that flows may use.
	MaxTable = 253
	// MaxMessageSize is the size of the largest OpenFlow message.
	MaxMessageSize = 0xffff
	// MaxSize is the largest Size of a flow or group that fits in a bundle.
	MaxSize = MaxMessageSize - bundleAddSize

	bundleAddSize   = 24
	flowModSize     = 48 // up to the match
	instructionSize = 8  // without actions
)

// ErrTooLarge is returned for what does not fit in one OpenFlow message.
var ErrTooLarge = errors.New("too large for an OpenFlow message")

// FlowKey identifies a flow: a switch holds at most one flow with each key.
type FlowKey struct {
	Table    uint8
	Priority uint16
	Match    Match
}

// Flow is one entry of a flow table. Flows compare with ==.
type Flow struct {
	Table    uint8
	Priority uint16
	Match    Match
	Cookie   uint64
	Meter    uint32  // drops what exceeds its rate, before Actions; 0 means none
	Actions  Actions // applied at once, in order
	Goto     uint8   // the later table to go on in; 0 means none

	// Timeouts are in seconds, and 0 means none. The switch reports the
	// removal of a flow that has one.
	IdleTimeout, HardTimeout uint16
}

// Key returns what identifies f.
func (f Flow) Key() FlowKey { return FlowKey{f.Table, f.Priority, f.Match} }

// Size returns the size of the message that adds f.
func (f Flow) Size() int {
	size := flowModSize + f.Match.size()
	if f.Actions != "" {
		size += instructionSize + len(f.Actions)
	}
	if f.Meter != 0 {
		size += instructionSize
	}
	if f.Goto != 0 {
		size += instructionSize
	}
	return size
}

// Check reports why f cannot be installed and read back, if it cannot.
// Prerequisites and the like are left for the switch to judge.
func (f Flow) Check() error {
	if size := f.Size(); size > MaxSize {
		return fmt.Errorf("flow %s is %w: %d bytes, and the limit is %d", f.Key(), ErrTooLarge, size, MaxSize)
	}
	if err := f.Match.check(); err != nil {
		return fmt.Errorf("flow %s: %w", f.Key(), err)
	}
	return nil
}

func (f Flow) expires() bool { return f.IdleTimeout != 0 || f.HardTimeout != 0 }

// String returns k as "ovs-ofctl --strict del-flows" takes it.
func (k FlowKey) String() string {
	s := fmt.Sprintf("table=%d,priority=%d", k.Table, k.Priority)
	if k.Match != "" {
		s += "," + k.Match.String()
	}
	return s
}

// String returns f as "ovs-ofctl add-flow" takes it.
func (f Flow) String() string {
	var s strings.Builder
	if f.Cookie != 0 {
		fmt.Fprintf(&s, "cookie=%#x,", f.Cookie)
	}
	s.WriteString(f.Key().String())
	if f.IdleTimeout != 0 {
		fmt.Fprintf(&s, ",idle_timeout=%d", f.IdleTimeout)
	}
	if f.HardTimeout != 0 {
		fmt.Fprintf(&s, ",hard_timeout=%d", f.HardTimeout)
	}
	if f.expires() {
		s.WriteString(",send_flow_rem")
	}
	var steps []string
	if f.Meter != 0 {
		steps = append(steps, fmt.Sprint("meter:", f.Meter))
	}
	if f.Actions != "" || f.Meter == 0 && f.Goto == 0 {
		steps = append(steps, f.Actions.String())
	}
	if f.Goto != 0 {
		steps = append(steps, fmt.Sprint("goto_table:", f.Goto))
	}
	return s.String() + " actions=" + strings.Join(steps, ",")
}
