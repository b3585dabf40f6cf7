package lang

import (
	"net/netip"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// CheckEgress fails for actions that the chain's egress half cannot have. By then a packet's
// port and its connection's translation are settled.
func (a *Actions) CheckEgress() error {
	var message string
	switch {
	case (a.Written | a.Edits.Read()).Has(fs.OutPort):
		message = "an egress rule can test outport, but cannot set or copy it"
	case a.Tracks:
		message = "an egress rule can test a connection's state, but cannot commit or translate it"
	case a.Script != nil || a.End != Next && a.End != Drop && a.End != Output:
		message = `an egress rule has a meter, edits and "notify", and ends in "next", "output" or "drop"`
	default:
		return nil
	}
	return &Error{Part: "actions", Column: 1, Message: message}
}

// SendsBack reports whether edits address a packet to the port that it came in by. Output after such edits is an answer.
func SendsBack(edits fs.Edits) bool {
	p := fs.Packet{fs.InPort: fs.Ones(128)}
	edits.Apply(&p)
	return p[fs.OutPort] == fs.Ones(128)
}

// AnswerState is the connection state that an answer has in egress: that of a reply.
const AnswerState = fs.CtTrk | fs.CtEst | fs.CtRpl

var clearRegisters = fs.Clear(fs.Registers)

// EnterEgress returns the edits with which a packet enters the egress half.
func EnterEgress(switched, answer bool) fs.Edits {
	edits := clearRegisters
	if switched {
		edits = append(edits, fs.SetBits(fs.Flags, fs.Pattern{Value: fs.V(FlagSwitched), Mask: fs.V(FlagSwitched | FlagLoopback)}))
	}
	if answer {
		edits = append(edits, fs.SetTo(fs.CtState, fs.V(AnswerState)), fs.SetTo(fs.CtMark, fs.V(1<<AdmittedBit)))
	}
	return edits
}

// ListedPorts returns the ports in s or, if it is all but a few, those.
func ListedPorts(s fs.Set) (names []fs.Value, except bool) {
	if s == fs.InPort.Domain() {
		return nil, true
	}
	if except = s.Has(fs.Ones(128)); except {
		s = fs.InPort.Domain().Minus(s)[0]
	}
	spans, _ := s.Spans()
	for _, span := range spans {
		for v := span.Lo; !span.Hi.Less(v); v = v.Next() {
			names = append(names, v)
		}
	}
	return names, except
}

// TunnelAddress returns the value that tun.src or tun.dst has for an IPv4 address.
func TunnelAddress(address netip.Addr) fs.Value { return fs.FromBytes(address.AsSlice()).Shl(128 - 32) }
