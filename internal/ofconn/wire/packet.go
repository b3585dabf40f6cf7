package wire

import (
	"cmp"
	"fmt"
)

const noBuffer = 0xffffffff

// SetPacketInFormat selects the packet-in format that carries userdata.
type SetPacketInFormat struct{}

func (SetPacketInFormat) encode(b []byte, xid uint32) []byte {
	const packetIn2 = 2
	return be.AppendUint32(appendExperimenterHeader(b, xid, experimenterNicira, nxSetPacketInFormat), packetIn2)
}

// PacketIn is a packet that a Controller action sent.
type PacketIn struct {
	Packet   []byte
	Table    uint8  // of the flow with the action
	Cookie   uint64 // likewise
	Userdata []byte
	InPort   uint32
	// Metadata holds the pipeline's fields that are not zero, InPort among
	// them. Read it with Lookup.
	Metadata []Term
}

// Properties of a packet-in.
const (
	packetInPacket   = 0
	packetInTable    = 3
	packetInCookie   = 4
	packetInMetadata = 6
	packetInUserdata = 7
)

func (d *decoder) packetIn() (p PacketIn) {
	for d.more() {
		switch kind, value := d.tlv(); kind {
		case packetInPacket:
			p.Packet = value.takeAll()
		case packetInTable:
			p.Table = value.uint8()
		case packetInCookie:
			value.skip(4)
			p.Cookie = value.uint64()
		case packetInMetadata:
			p.Metadata = value.entries().Terms()
			p.InPort = uint32(Lookup(p.Metadata, InPort).Lo)
		case packetInUserdata:
			p.Userdata = value.takeAll()
		}
	}
	if p.Packet == nil {
		d.fail("no packet")
	}
	return p
}

// PacketOut has the switch run actions on a packet.
type PacketOut struct {
	InPort  uint32 // where the packet counts as having come in; 0 means PortController
	Actions Actions
	Packet  []byte
}

// Check reports why p cannot be sent, if it cannot.
func (p PacketOut) Check() error {
	const packetOutSize = 24
	if size := packetOutSize + len(p.Actions) + len(p.Packet); size > MaxMessageSize {
		return fmt.Errorf("packet is %w: %d bytes, and the limit is %d", ErrTooLarge, size, MaxMessageSize)
	}
	return nil
}

func (p PacketOut) encode(b []byte, xid uint32) []byte {
	b = be.AppendUint32(appendHeader(b, typePacketOut, xid), noBuffer)
	b = be.AppendUint32(b, cmp.Or(p.InPort, PortController))
	b = appendZeros(be.AppendUint16(b, uint16(len(p.Actions))), 6)
	return append(append(b, p.Actions...), p.Packet...)
}
