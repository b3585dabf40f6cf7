package wire

// Port is one port of a switch.
type Port struct {
	Number uint32
	Name   string // cut to 15 bytes
	MAC    [6]byte
	Up     bool // enabled, and has a link
}

func (d *decoder) port() (p Port) {
	const disabled, linkDown = 1, 1
	p.Number = d.uint32()
	d.skip(4)
	copy(p.MAC[:], d.take(6))
	d.skip(2)
	p.Name = d.text(16)
	config, state := d.uint32(), d.uint32()
	p.Up = config&disabled == 0 && state&linkDown == 0
	d.skip(24) // features and speeds
	return p
}

// PortsRequest asks for all ports.
type PortsRequest struct{}

func (PortsRequest) encode(b []byte, xid uint32) []byte {
	return appendMultipartHeader(b, xid, multipartPorts)
}

// PortsReply answers a PortsRequest.
type PortsReply struct {
	Part
	Ports []Port
}

// PortStatus reports that a port was added, changed or deleted.
type PortStatus struct {
	Deleted bool
	Port    Port
}

func (d *decoder) portStatus() PortStatus {
	const reasonDeleted = 1
	reason := d.uint8()
	d.skip(7)
	return PortStatus{Deleted: reason == reasonDeleted, Port: d.port()}
}
