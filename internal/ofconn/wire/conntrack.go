package wire

import "net/netip"

// FlushZone makes the connection tracker forget every connection of a zone.
type FlushZone uint16

func (m FlushZone) encode(b []byte, xid uint32) []byte {
	b = appendZeros(appendExperimenterHeader(b, xid, experimenterNicira, nxFlushZone), 6)
	return be.AppendUint16(b, uint16(m))
}

// FlushConnections makes the connection tracker forget those connections of a zone that fit a tuple. What is
// zero in the tuple fits anything. The switch searches its whole table, unless it is given all of a request's tuple.
type FlushConnections struct {
	Zone uint16
	// Reply says that the tuple is that of the replies.
	Reply            bool
	Protocol         uint8
	Src, Dst         netip.Addr
	SrcPort, DstPort uint16
}

func (m FlushConnections) encode(b []byte, xid uint32) []byte {
	const zoneProperty, firstPortProperty = 2, 2
	var tuple []byte
	for property, address := range []netip.Addr{m.Src, m.Dst} {
		if bytes := address.As16(); address.IsValid() {
			tuple = appendZeros(append(be.AppendUint16(be.AppendUint16(tuple, uint16(property)), 4+16), bytes[:]...), 4)
		}
	}
	for i, port := range []uint16{m.SrcPort, m.DstPort} {
		if port != 0 {
			tuple = appendShortProperty(tuple, uint16(firstPortProperty+i), port)
		}
	}
	var direction uint16
	if m.Reply {
		direction = 1
	}
	b = appendZeros(append(appendExperimenterHeader(b, xid, experimenterNicira, nxFlushTuple), m.Protocol), 7)
	b = appendZeros(be.AppendUint16(be.AppendUint16(b, direction), uint16(8+len(tuple))), 4)
	return appendShortProperty(append(b, tuple...), zoneProperty, m.Zone)
}

func appendShortProperty(b []byte, property, value uint16) []byte {
	return appendZeros(be.AppendUint16(be.AppendUint16(be.AppendUint16(b, property), 6), value), 2)
}
