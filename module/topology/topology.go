// Package topology describes virtual networks: what the Neutron API and the
// documents of routers both come down to, and what modules make rules of.
//
// A [Topology] is valid, refers to its parts by id, lists them oldest first, and
// never changes once it has been handed over.
package topology

import (
	"net/netip"

	"github.com/flowpact/flowpact/module"
)

// A Topology is networks, and all that is on them.
type Topology struct {
	Networks      []Network
	Ports         []Port
	Routers       []Router
	Groups        []SecurityGroup
	AddressGroups []AddressGroup
}

// OnNetwork holds the key of the network that a packet is on, and 0 for a packet of none.
const OnNetwork module.Field[uint32] = "reg8"

// Receivers holds the class of the ports that a packet is going to, which picks their filter.
const Receivers module.Field[uint32] = "reg3"

// A Network is one broadcast domain, across all hosts.
type Network struct {
	ID string
	// Key is its unique 24-bit number, in registers and on tunnels. It is not 0.
	Key uint32
	// Physical names the uplink that it is tied to, if it is.
	Physical string
	MTU      int
	Disabled bool
	Subnets  []Subnet
}

// A Subnet is a range of addresses on a network.
type Subnet struct {
	ID     string
	Prefix netip.Prefix
	// Gateway is the zero address if there is none.
	Gateway netip.Addr
	DHCP    bool
	DNS     []netip.Addr
	Routes  []Route
}

// A Route sends a prefix to a next hop.
type Route struct {
	To  netip.Prefix
	Via netip.Addr
}

// A Port is where a machine joins a network. Those of routers are [Interface]s.
type Port struct {
	ID      string
	Network string
	// Interface is its name on whichever switch has it, unless an interface has its ID for an iface-id.
	Interface module.PortName
	MAC       module.MAC
	Addresses []netip.Addr
	Disabled  bool
	// Device and Project say whose it is.
	Device, Project string

	// Secured turns on anti-spoofing and the groups.
	Secured bool
	Groups  []string
	Pairs   []AddressPair
}

// An AddressPair is a further source that a port may send from.
type AddressPair struct {
	Prefix netip.Prefix
	MAC    module.MAC
}
