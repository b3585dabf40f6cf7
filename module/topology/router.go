package topology

import (
	"net/netip"

	"github.com/flowpact/flowpact/module"
)

// A Router joins networks.
type Router struct {
	ID              string
	Distributed, HA bool
	Disabled        bool
	Interfaces      []Interface
	// Gateway is its interface on an external network, or nil.
	Gateway *Interface
	SNAT    bool
	// Routes may give one prefix several next hops.
	Routes      []Route
	FloatingIPs []FloatingIP
}

// An Interface is a router's presence on a network.
type Interface struct {
	ID      string
	Network string
	MAC     module.MAC
	// Addresses have the prefix lengths of their subnets.
	Addresses []netip.Prefix
	// Autoconfigure lists the IPv6 subnets in which hosts choose their own addresses.
	Autoconfigure []netip.Prefix
}

// A FloatingIP is an address on the router's external network. It has either a
// port or forwardings.
type FloatingIP struct {
	ID      string
	Address netip.Addr
	// MAC is its own, for a router that answers for it on the port's host.
	MAC module.MAC

	Port        string
	Fixed       netip.Addr
	Forwardings []Forwarding
}

// A Forwarding sends a range of a floating IP's ports to an address inside.
type Forwarding struct {
	ID string
	// Protocol is "tcp", "udp" or "sctp".
	Protocol string
	// Internal is as long as External, or one port.
	External, Internal module.PortRange
	To                 netip.Addr
}
