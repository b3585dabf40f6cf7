package wire

const (
	multipartExperimenter = 0xffff
	onfFlowMonitor        = 1870
	onfMonitorPaused      = 1871
	onfMonitorResumed     = 1872
	onfRequestForward     = 2350
	nxSetAsync2           = 27
)

// MonitorFlows has the switch send [FlowUpdates] from now on.
type MonitorFlows struct{}

func (MonitorFlows) encode(b []byte, xid uint32) []byte {
	const id, added, deleted, modified = 1, 2, 4, 8
	b = be.AppendUint32(appendMultipartHeader(b, xid, multipartExperimenter), experimenterONF)
	b = be.AppendUint32(be.AppendUint32(b, onfFlowMonitor), id)
	b = be.AppendUint16(be.AppendUint16(b, added|deleted|modified), matchHeaderSize)
	b = appendZeros(append(be.AppendUint32(b, PortAny), allTables), 3)
	return Match("").appendTo(b)
}

// FlowUpdates names the flows that others have added, changed or deleted. It
// leaves out this connection's own changes, and flows that have timed out.
type FlowUpdates struct{ Keys []FlowKey }

func (d *decoder) flowUpdates() (m FlowUpdates) {
	const deleted, own = 1, 3
	for d.more() {
		r := d.record()
		event := r.uint16()
		if event == own {
			continue
		}
		reason, key := RemovalReason(r.uint16()), FlowKey{Priority: r.uint16()}
		r.skip(6) // timeouts, and the length of the match
		key.Table = r.uint8()
		r.skip(9) // padding and cookie
		key.Match = r.match()
		// The last table is the switch's own.
		if expired := event == deleted && reason <= RemovedHardTimeout; !expired && key.Table <= MaxTable {
			m.Keys = append(m.Keys, key)
		}
	}
	return m
}

// MonitorPaused says that the switch has too many updates queued, or no longer has.
// In between they are incomplete, and include this connection's own changes.
type MonitorPaused bool

// ForwardRequests has the switch send a [Forwarded] for each change that others
// make to a group or a meter.
type ForwardRequests struct{}

func (ForwardRequests) encode(b []byte, xid uint32) []byte {
	const toMaster, size, groupsAndMeters = 11, 8, 1 | 2
	b = appendExperimenterHeader(b, xid, experimenterNicira, nxSetAsync2)
	return be.AppendUint32(be.AppendUint16(be.AppendUint16(b, toMaster), size), groupsAndMeters)
}

// Forwarded tells that another has changed a meter, or else a group.
type Forwarded struct{ Meter bool }

func (d *decoder) forwarded() Forwarded {
	d.skip(1) // the version of the request
	return Forwarded{Meter: d.uint8() == typeMeterMod}
}

func (FlowUpdates) incoming()   {}
func (MonitorPaused) incoming() {}
func (Forwarded) incoming()     {}
