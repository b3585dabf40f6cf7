package switchport

import "net"

// A MAC is an address that switching has learnt.
type MAC struct {
	Address net.HardwareAddr
	VLAN    uint16
	// Number is that of the interface that it was seen on, and Port the name of that one's port.
	Number uint32
	Port   string
}
