package wire

import (
	"fmt"
	"io"
)

// version is OpenFlow 1.3 on the wire.
const version = 4

const headerSize = 8

// Message types.
const (
	typeHello            = 0
	typeError            = 1
	typeEchoRequest      = 2
	typeEchoReply        = 3
	typeExperimenter     = 4
	typeFeaturesRequest  = 5
	typeFeaturesReply    = 6
	typeSetConfig        = 9
	typeFlowRemoved      = 11
	typePortStatus       = 12
	typePacketOut        = 13
	typeFlowMod          = 14
	typeGroupMod         = 15
	typeMultipartRequest = 18
	typeMultipartReply   = 19
	typeBarrierRequest   = 20
	typeBarrierReply     = 21
	typeRoleRequest      = 24
	typeRoleReply        = 25
	typeMeterMod         = 29
)

// Kinds of multipart request and reply.
const (
	multipartDescription = 0
	multipartFlows       = 1
	multipartGroups      = 7
	multipartMeterStats  = 9
	multipartMeters      = 10
	multipartPorts       = 13
)

// Subtypes of experimenter messages.
const (
	nxSetPacketInFormat = 16
	nxFlushZone         = 29
	nxPacketIn2         = 30
	nxFlushTuple        = 32
	onfRoleStatus       = 1911
	onfBundleControl    = 2300
	onfBundleAdd        = 2301
)

// Outgoing is a message to a switch.
type Outgoing interface {
	// encode appends the message, leaving its length for Append to fill in.
	encode(b []byte, xid uint32) []byte
}

// Incoming is a message from a switch.
type Incoming interface{ incoming() }

// Append encodes m at the end of b. The switch repeats xid in its replies. A
// message that has a Check method must have passed it.
func Append(b []byte, xid uint32, m Outgoing) []byte {
	return setLength(m.encode(b, xid), len(b))
}

func appendHeader(b []byte, kind uint8, xid uint32) []byte {
	return be.AppendUint32(append(b, version, kind, 0, 0), xid)
}

func appendExperimenterHeader(b []byte, xid, experimenter, subtype uint32) []byte {
	b = be.AppendUint32(appendHeader(b, typeExperimenter, xid), experimenter)
	return be.AppendUint32(b, subtype)
}

func appendMultipartHeader(b []byte, xid uint32, kind uint16) []byte {
	return appendZeros(be.AppendUint16(appendHeader(b, typeMultipartRequest, xid), kind), 6)
}

// Read reads one message. What it returns shares no memory with other
// messages. An error that is not r's wraps ErrMalformed.
func Read(r io.Reader) (xid uint32, m Incoming, err error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	peerVersion, kind, length := header[0], header[1], int(be.Uint16(header[2:]))
	if length < headerSize {
		return 0, nil, fmt.Errorf("%w: a message of %d bytes", ErrMalformed, length)
	}
	if peerVersion != version && kind != typeHello {
		return 0, nil, fmt.Errorf("%w: version %#x where 1.3 is expected", ErrMalformed, peerVersion)
	}
	body := make([]byte, length-headerSize)
	if _, err := io.ReadFull(r, body); err != nil {
		return 0, nil, err
	}

	d := newDecoder(body)
	if kind == typeHello {
		m = d.hello(peerVersion)
	} else {
		m = d.message(kind)
	}
	if *d.err != nil {
		return 0, nil, fmt.Errorf("%w: message of type %d has %w", ErrMalformed, kind, *d.err)
	}
	return be.Uint32(header[4:]), m, nil
}

func (d *decoder) message(kind uint8) Incoming {
	switch kind {
	case typeError:
		return d.errorMessage()
	case typeEchoRequest:
		return EchoRequest{d.takeAll()}
	case typeEchoReply:
		return EchoReply{d.takeAll()}
	case typeFeaturesReply:
		return d.features()
	case typeFlowRemoved:
		return d.flowRemoved()
	case typePortStatus:
		return d.portStatus()
	case typeBarrierReply:
		return BarrierReply{}
	case typeRoleReply:
		return RoleReply(d.role())
	case typeMultipartReply:
		return d.multipartReply()
	case typeExperimenter:
		switch experimenter, subtype := d.uint32(), d.uint32(); {
		case experimenter == experimenterNicira && subtype == nxPacketIn2:
			return d.packetIn()
		case experimenter == experimenterONF && subtype == onfBundleControl:
			return d.bundleReply()
		case experimenter == experimenterONF && subtype == onfRoleStatus:
			return RoleStatus(d.role())
		case experimenter == experimenterONF && (subtype == onfMonitorPaused || subtype == onfMonitorResumed):
			return MonitorPaused(subtype == onfMonitorPaused)
		case experimenter == experimenterONF && subtype == onfRequestForward:
			return d.forwarded()
		}
	}
	return Unknown{Type: kind}
}

func (d *decoder) multipartReply() Incoming {
	kind, part := d.uint16(), Part{More: d.uint16()&1 != 0}
	d.skip(4)
	switch kind {
	case multipartDescription:
		return d.description()
	case multipartFlows:
		return FlowsReply{part, repeat(d, (*decoder).flowStats)}
	case multipartGroups:
		return GroupsReply{part, repeat(d, (*decoder).groupDescription)}
	case multipartMeterStats:
		return MeterStatsReply{part, repeat(d, (*decoder).meterStats)}
	case multipartMeters:
		return MetersReply{part, repeat(d, (*decoder).meterDescription)}
	case multipartPorts:
		return PortsReply{part, repeat(d, (*decoder).port)}
	case multipartExperimenter:
		if experimenter, subtype := d.uint32(), d.uint32(); experimenter == experimenterONF && subtype == onfFlowMonitor {
			return d.flowUpdates()
		}
	}
	return Unknown{Type: typeMultipartReply}
}

// repeat decodes items until d is used up.
func repeat[T any](d *decoder, item func(*decoder) T) (items []T) {
	for d.more() {
		items = append(items, item(d))
	}
	return items
}

// Part is embedded in the replies that may span several messages.
type Part struct{ More bool }

func (p Part) continues() bool { return p.More }

// Continues reports whether m is part of a reply and more parts follow.
func Continues(m Incoming) bool {
	part, ok := m.(interface{ continues() bool })
	return ok && part.continues()
}

// Unknown stands for a well-framed message that this package has no use for.
type Unknown struct{ Type uint8 }

func (Unknown) incoming()         {}
func (Hello) incoming()           {}
func (Error) incoming()           {}
func (EchoRequest) incoming()     {}
func (EchoReply) incoming()       {}
func (Features) incoming()        {}
func (Description) incoming()     {}
func (BarrierReply) incoming()    {}
func (BundleReply) incoming()     {}
func (PortsReply) incoming()      {}
func (PortStatus) incoming()      {}
func (FlowsReply) incoming()      {}
func (FlowRemoved) incoming()     {}
func (GroupsReply) incoming()     {}
func (MetersReply) incoming()     {}
func (MeterStatsReply) incoming() {}
func (PacketIn) incoming()        {}
