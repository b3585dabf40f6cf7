package wire

import "time"

const (
	instructionGoto  = 1
	instructionApply = 4
	instructionMeter = 6

	flowAdd          = 0
	flowDeleteStrict = 4

	flowFlagReportRemoval = 1

	allTables = 0xff
	anyGroup  = 0xffffffff
)

// AddFlow adds a flow, or replaces the one with the same key. A replaced flow
// hands on its packet and byte counters.
type AddFlow Flow

// DeleteFlow deletes the flow with this key, if there is one.
type DeleteFlow FlowKey

func (m AddFlow) String() string    { return "add flow " + Flow(m).String() }
func (m DeleteFlow) String() string { return "delete flow " + FlowKey(m).String() }

func (m AddFlow) encode(b []byte, xid uint32) []byte {
	return Flow(m).appendMod(b, xid, flowAdd)
}

func (m DeleteFlow) encode(b []byte, xid uint32) []byte {
	return Flow{Table: m.Table, Priority: m.Priority, Match: m.Match}.appendMod(b, xid, flowDeleteStrict)
}

func (f Flow) appendMod(b []byte, xid uint32, command uint8) []byte {
	var flags uint16
	if f.expires() {
		flags = flowFlagReportRemoval
	}
	b = be.AppendUint64(appendHeader(b, typeFlowMod, xid), f.Cookie)
	b = be.AppendUint64(b, 0) // cookie mask: the key alone picks the flow
	b = append(b, f.Table, command)
	b = be.AppendUint16(b, f.IdleTimeout)
	b = be.AppendUint16(b, f.HardTimeout)
	b = be.AppendUint16(b, f.Priority)
	b = be.AppendUint32(b, noBuffer)
	b = be.AppendUint32(b, PortAny)
	b = be.AppendUint32(b, anyGroup)
	b = appendZeros(be.AppendUint16(b, flags), 2)
	b = f.Match.appendTo(b)

	if f.Meter != 0 {
		b = be.AppendUint16(b, instructionMeter)
		b = be.AppendUint16(b, instructionSize)
		b = be.AppendUint32(b, f.Meter)
	}
	if f.Actions != "" {
		b = be.AppendUint16(b, instructionApply)
		b = be.AppendUint16(b, uint16(instructionSize+len(f.Actions)))
		b = append(appendZeros(b, 4), f.Actions...)
	}
	if f.Goto != 0 {
		b = be.AppendUint16(b, instructionGoto)
		b = be.AppendUint16(b, instructionSize)
		b = appendZeros(append(b, f.Goto), 3)
	}
	return b
}

// FlowsRequest asks for every flow, with its counters.
type FlowsRequest struct {
	// Learnt asks only for those that the switch has added itself.
	Learnt bool
	// Cookie, if set, asks only for those that have it.
	Cookie uint64
}

func (r FlowsRequest) encode(b []byte, xid uint32) []byte {
	table := byte(allTables)
	if r.Learnt {
		table = LearntTable
	}
	b = appendZeros(append(appendMultipartHeader(b, xid, multipartFlows), table), 3)
	b = be.AppendUint32(b, PortAny)
	b = be.AppendUint32(b, anyGroup)
	var mask uint64
	if r.Cookie != 0 {
		mask = ^mask
	}
	b = be.AppendUint64(be.AppendUint64(appendZeros(b, 4), r.Cookie), mask)
	return Match("").appendTo(b)
}

// FlowsReply answers a FlowsRequest.
type FlowsReply struct {
	Part
	Flows []FlowStats
}

// FlowStats is a flow as the switch holds it.
type FlowStats struct {
	Flow Flow
	// Foreign says that the flow has instructions or flags that Flow cannot
	// express. Its key is still good for deleting it.
	Foreign        bool
	Age            time.Duration
	Packets, Bytes uint64
}

func (d *decoder) flowStats() (s FlowStats) {
	r, f := d.record(), &s.Flow
	f.Table = r.uint8()
	r.skip(1)
	s.Age = r.duration()
	f.Priority, f.IdleTimeout, f.HardTimeout = r.uint16(), r.uint16(), r.uint16()
	reportsRemoval := r.uint16()&flowFlagReportRemoval != 0
	s.Foreign = reportsRemoval != f.expires()
	r.skip(4)
	f.Cookie, s.Packets, s.Bytes = r.uint64(), r.uint64(), r.uint64()
	f.Match = r.match()
	for r.more() {
		switch kind, instruction := r.tlv(); kind {
		case instructionApply:
			instruction.skip(4)
			f.Actions = Actions(instruction.takeAll())
		case instructionMeter:
			f.Meter = instruction.uint32()
		case instructionGoto:
			f.Goto = instruction.uint8()
		default:
			s.Foreign = true
		}
	}
	return s
}

// RemovalReason says why a flow left the switch.
type RemovalReason uint8

// The reasons that OpenFlow 1.3 knows.
const (
	RemovedIdle RemovalReason = iota
	RemovedHardTimeout
	RemovedByDelete
	RemovedWithGroup
)

// FlowRemoved reports the end of a flow that had a timeout.
type FlowRemoved struct {
	Key            FlowKey
	Cookie         uint64
	Reason         RemovalReason
	Age            time.Duration
	Packets, Bytes uint64
}

func (d *decoder) flowRemoved() (m FlowRemoved) {
	m.Cookie, m.Key.Priority = d.uint64(), d.uint16()
	m.Reason, m.Key.Table = RemovalReason(d.uint8()), d.uint8()
	m.Age = d.duration()
	d.skip(4) // timeouts
	m.Packets, m.Bytes = d.uint64(), d.uint64()
	m.Key.Match = d.match()
	return m
}

func (d *decoder) duration() time.Duration {
	return time.Duration(d.uint32())*time.Second + time.Duration(d.uint32())
}

func (d *decoder) match() Match {
	kind, body := d.tlv()
	if kind != matchTypeOXM {
		d.fail("a match of type %d", kind)
	}
	return body.entries().canonical()
}

// entries reads the rest of d as OXM entries.
func (d *decoder) entries() Match {
	m := Match(d.rest)
	for d.more() {
		d.skip(int(d.uint32() & 0xff))
	}
	return m
}
