package wire

import "net/netip"

// FlushZone makes the connection tracker forget every connection of a zone.
type FlushZone uint16

func (m FlushZone) encode(b []byte, xid uint32) []byte {
	b = appendZeros(appendExperimenterHeader(b, xid, experimenterNicira, nxFlushZone), 6)
	return be.AppendUint16(b, uint16(m))
}

// FlushAddress makes the connection tracker forget the connections of a zone
// whose packets have an address in one place.
type FlushAddress struct {
	Zone    uint16
	Address netip.Addr
	// Reply and Destination pick the place: without them it is the client's source.
	Reply, Destination bool
}

func (m FlushAddress) encode(b []byte, xid uint32) []byte {
	const zoneProperty, addressSize = 2, 4 + 16
	var direction, end uint16
	if m.Reply {
		direction = 1
	}
	if m.Destination {
		end = 1
	}
	address := m.Address.As16()
	b = appendZeros(appendExperimenterHeader(b, xid, experimenterNicira, nxFlushTuple), 8) // any protocol
	b = appendZeros(be.AppendUint16(be.AppendUint16(b, direction), uint16(8+padded(addressSize))), 4)
	b = appendZeros(append(be.AppendUint16(be.AppendUint16(b, end), addressSize), address[:]...), 4)
	return appendZeros(be.AppendUint16(be.AppendUint16(be.AppendUint16(b, zoneProperty), 6), m.Zone), 2)
}
