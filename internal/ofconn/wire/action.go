package wire

import "net/netip"

// Actions is a list of encoded actions; + joins two lists. The empty list drops.
type Actions string

// Reserved port numbers.
const (
	PortInPort     uint32 = 0xfffffff8 // back out of the input port
	PortTable      uint32 = 0xfffffff9 // into table 0, from a packet-out
	PortNormal     uint32 = 0xfffffffa
	PortFlood      uint32 = 0xfffffffb // all but the input port and those set to no-flood
	PortAll        uint32 = 0xfffffffc // all but the input port
	PortController uint32 = 0xfffffffd
	PortLocal      uint32 = 0xfffffffe // the bridge's own interface
	PortAny        uint32 = 0xffffffff // no port
)

// widenPort turns a 16-bit port number into a 32-bit one. The reserved numbers
// are at the top of each range, so the way back is a plain truncation.
func widenPort(port uint16) uint32 {
	if port >= 0xff00 {
		return 0xffff0000 | uint32(port)
	}
	return uint32(port)
}

const (
	actionOutput       = 0
	actionGroup        = 22
	actionDecTTL       = 24
	actionSetField     = 25
	actionExperimenter = 0xffff
)

// Subtypes of Nicira's actions.
const (
	nxMove        = 6
	nxLoad        = 7
	nxNote        = 8
	nxResubmit    = 14
	nxOutputField = 15
	nxExit        = 17
	nxPush        = 27
	nxPop         = 28
	nxConjunction = 34
	nxCT          = 35
	nxNAT         = 36
	nxController  = 37
	nxClone       = 42
	nxCTClear     = 43
	nxCheckLarger = 49
)

// actionRoom is stack space enough for most actions, so that building one
// allocates only the result.
type actionRoom [64]byte

func (r *actionRoom) standard(kind uint16) []byte {
	return append(be.AppendUint16(r[:0], kind), 0, 0)
}

func (r *actionRoom) nicira(subtype uint16) []byte {
	b := be.AppendUint32(r.standard(actionExperimenter), experimenterNicira)
	return be.AppendUint16(b, subtype)
}

func finishAction(b []byte) Actions { return Actions(setLength(pad(b, 0), 0)) }

// bitRange packs the position of up to 64 bits within a field.
func bitRange(offset, bits int) uint16 { return uint16(offset<<6 | (bits - 1)) }

// Output sends the packet out of a port. The switch skips the input port
// unless it is named as PortInPort.
func Output(port uint32) Actions {
	b := be.AppendUint32(new(actionRoom).standard(actionOutput), port)
	return finishAction(appendZeros(b, 8))
}

// OutputField sends the packet out of the port whose 16-bit number is in a field.
func OutputField(field Field, offset, bits int) Actions {
	const wholePacket = 0xffff // should the port be the controller
	b := be.AppendUint16(new(actionRoom).nicira(nxOutputField), bitRange(offset, bits))
	b = be.AppendUint32(b, field.nxHeader())
	return finishAction(be.AppendUint16(b, wholePacket))
}

// Set writes the whole of a field.
func Set(field Field, value Value) Actions {
	if field == InPort {
		field = InPort16 // the standard forbids setting the 32-bit form
	}
	t := Exact(field, value.and(field.FullMask()))
	return finishAction(appendEntry(new(actionRoom).standard(actionSetField), t, false))
}

// Load writes the bits of a field that are set in mask.
func Load(field Field, value, mask Value) Actions {
	if full := field.FullMask(); mask.and(full) == full {
		return Set(field, value)
	}
	// One load for each run of bits works on fields that take no mask, too.
	var loads Actions
	var room actionRoom
	for offset, bits := range mask.and(field.FullMask()).runs() {
		b := be.AppendUint16(room.nicira(nxLoad), bitRange(offset, bits))
		b = be.AppendUint32(b, field.nxHeader())
		loads += finishAction(be.AppendUint64(b, value.slice(offset, bits)))
	}
	return loads
}

// Move copies bits from one field to another.
func Move(src Field, srcOffset int, dst Field, dstOffset, bits int) Actions {
	b := be.AppendUint16(new(actionRoom).nicira(nxMove), uint16(bits))
	b = be.AppendUint16(b, uint16(srcOffset))
	b = be.AppendUint16(b, uint16(dstOffset))
	b = be.AppendUint32(b, src.nxHeader())
	return finishAction(be.AppendUint32(b, dst.nxHeader()))
}

// Push puts bits of a field on the packet's stack.
func Push(field Field, offset, bits int) Actions { return stackAction(nxPush, field, offset, bits) }

// Pop takes the top of the packet's stack into bits of a field.
func Pop(field Field, offset, bits int) Actions { return stackAction(nxPop, field, offset, bits) }

func stackAction(subtype uint16, field Field, offset, bits int) Actions {
	b := be.AppendUint16(new(actionRoom).nicira(subtype), uint16(offset))
	b = be.AppendUint32(b, field.nxHeader())
	return finishAction(be.AppendUint16(b, uint16(bits)))
}

// DecTTL decrements the IP TTL. If that would reach zero, the remaining
// actions of the flow are skipped.
func DecTTL() Actions { return finishAction(new(actionRoom).standard(actionDecTTL)) }

// Resubmit runs the packet through a table, then goes on with the next action.
func Resubmit(table uint8) Actions {
	const samePort = uint16(PortInPort & 0xffff)
	b := be.AppendUint16(new(actionRoom).nicira(nxResubmit), samePort)
	return finishAction(append(b, table))
}

// ToGroup hands the packet to a group.
func ToGroup(id uint32) Actions {
	return finishAction(be.AppendUint32(new(actionRoom).standard(actionGroup), id))
}

// Conjunction marks the flow as satisfying one clause of the conjunctive match
// id. As in ovs-ofctl, clause counts from 1; clauses is from 2 to 64.
func Conjunction(id uint32, clause, clauses int) Actions {
	b := append(new(actionRoom).nicira(nxConjunction), uint8(clause-1), uint8(clauses))
	return finishAction(be.AppendUint32(b, id))
}

// Clone runs actions on a copy of the packet and its metadata.
func Clone(actions Actions) Actions {
	b := appendZeros(new(actionRoom).nicira(nxClone), 6)
	return finishAction(append(b, actions...))
}

// Exit ends the packet's way through the tables, also in the flows that have resubmitted it.
func Exit() Actions { return finishAction(new(actionRoom).nicira(nxExit)) }

// CheckLarger sets one bit of a field if the frame has more than size bytes, and otherwise clears it.
func CheckLarger(size uint16, field Field, bit int) Actions {
	b := be.AppendUint16(be.AppendUint16(new(actionRoom).nicira(nxCheckLarger), size), uint16(bit))
	return finishAction(be.AppendUint32(b, field.nxHeader()))
}

// CTSpec describes a pass through the connection tracker.
type CTSpec struct {
	Commit bool
	// Force, with Commit, replaces a connection of which the packet would be a reply.
	Force bool
	// Zone is used unless ZoneField is set, in which case the zone is the 16
	// bits of that field from ZoneOffset.
	Zone       uint16
	ZoneField  Field
	ZoneOffset int
	// Table is where a tracked copy of the packet goes on; 0 means nowhere.
	Table uint8
	// Helper, with Commit, is the well-known port of a helper for a new connection: 21 or 69.
	Helper uint16
	// Actions may hold a NAT first and, with Commit, writes to CTMark and CTLabel.
	Actions Actions
}

const (
	ctFlagCommit = 1
	ctFlagForce  = 2
	ctNoTable    = 0xff
)

// CT sends the packet through the connection tracker. The flow must match on
// IPv4 or IPv6.
func CT(spec CTSpec) Actions {
	var flags uint16
	if spec.Commit {
		flags = ctFlagCommit
	}
	if spec.Force {
		flags |= ctFlagForce
	}
	zoneField, zone := uint32(0), spec.Zone
	if spec.ZoneField != 0 {
		zoneField, zone = spec.ZoneField.nxHeader(), bitRange(spec.ZoneOffset, 16)
	}
	table := spec.Table
	if table == 0 {
		table = ctNoTable
	}
	b := be.AppendUint16(new(actionRoom).nicira(nxCT), flags)
	b = be.AppendUint32(b, zoneField)
	b = be.AppendUint16(b, zone)
	b = be.AppendUint16(appendZeros(append(b, table), 3), spec.Helper)
	return finishAction(append(b, spec.Actions...))
}

// NATKind says which end of a new connection NAT translates.
type NATKind uint16

// The kinds of NAT.
const (
	NATExisting NATKind = iota // only apply what the connection already has
	NATSource
	NATDestination
)

// Bits that tell which bounds follow in a NAT action.
const (
	natIPv4Min = 1
	natIPv6Min = 4
	natPortMin = 16
)

// NAT translates addresses, inside CTSpec.Actions. A zero addr or port leaves
// that part of the packet alone, and a port counts only with an address.
func NAT(kind NATKind, addr netip.Addr, port uint16) Actions {
	b := be.AppendUint16(appendZeros(new(actionRoom).nicira(nxNAT), 2), uint16(kind))
	if kind == NATExisting || !addr.IsValid() || addr.IsUnspecified() {
		return finishAction(be.AppendUint16(b, 0))
	}
	present := uint16(natIPv6Min)
	if addr.Is4() {
		present = natIPv4Min
	}
	if port != 0 {
		present |= natPortMin
	}
	b = append(be.AppendUint16(b, present), addr.AsSlice()...)
	if port != 0 {
		b = be.AppendUint16(b, port)
	}
	return finishAction(b)
}

// CTClear makes the packet untracked again.
func CTClear() Actions { return finishAction(new(actionRoom).nicira(nxCTClear)) }

// Properties of the controller action.
const (
	controllerUserdata = 3
	controllerMeter    = 5
)

// Controller sends the whole packet to the controller, which gets userdata
// back in the PacketIn.
func Controller(userdata []byte) Actions { return MeteredController(userdata, 0) }

// meterProperty is the type and length that come before a meter's id.
const meterProperty = controllerMeter<<16 | 8

// MayUseMeter reports whether a might hold a MeteredController with one of some
// meters. It looks only for the aligned bytes, so it can err towards yes.
func (a Actions) MayUseMeter(ids map[uint32]bool) bool {
	for ; len(a) >= 8; a = a[8:] {
		if word := valueOf(a[:8]).Lo; word>>32 == meterProperty && ids[uint32(word)] {
			return true
		}
	}
	return false
}

// MeteredController is Controller for as many packets as a meter lets through.
// The actions that follow run either way. Meter 0 is no limit.
func MeteredController(userdata []byte, meter uint32) Actions {
	b := appendZeros(new(actionRoom).nicira(nxController), 6)
	if len(userdata) > 0 {
		b = be.AppendUint16(b, controllerUserdata)
		b = be.AppendUint16(b, uint16(4+len(userdata)))
		b = pad(append(b, userdata...), 0)
	}
	if meter != 0 {
		b = be.AppendUint32(be.AppendUint32(b, meterProperty), meter)
	}
	return finishAction(b)
}
