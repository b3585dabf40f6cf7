package switchport

import "net/netip"

// A Connection is an entry of conntrack.
type Connection struct {
	Zone            uint16
	Protocol, State string
	Original, Reply Direction
}

// A Direction has the ends of the packets that one side sends.
type Direction struct{ Source, Destination netip.AddrPort }
