package router

import (
	"net/netip"

	"github.com/flowpact/flowpact/module"
)

// Spec describes a router.
type Spec struct {
	Interfaces []Interface `json:"interfaces" required:"true"`
	Routes     []Route     `json:"routes"`
	Neighbors  []Neighbor  `json:"neighbors"`
	// NeighborLifetime is how long a resolved neighbour goes unquestioned.
	NeighborLifetime module.Timeout `json:"neighbor_lifetime"`
}

// An Interface is the router's presence on one Ethernet segment.
type Interface struct {
	Name    string              `json:"name" required:"true"`
	Address []module.HostPrefix `json:"address" required:"true"`
	// MAC is derived from the name and the first address if absent.
	MAC   *module.MAC       `json:"mac"`
	Ports []module.PortName `json:"ports" required:"true"`
	// VirtualIPs are answered for in ARP and neighbour discovery, so that their
	// traffic comes to the chain.
	VirtualIPs []module.Addr `json:"virtual_ips"`
}

// A Route sends a prefix to a next hop, or drops it.
type Route struct {
	To  Destination `json:"to" required:"true"`
	Via module.Addr `json:"via"`
	// Interface is needed only for a link-local next hop.
	Interface string `json:"interface"`
	Drop      bool   `json:"drop"`
}

// A Destination is a prefix, or (the zero value) the default route of the next
// hop's family.
type Destination struct{ prefix netip.Prefix }

// UnmarshalText reads a prefix, an address or "default".
func (d *Destination) UnmarshalText(text []byte) error {
	if string(text) == "default" {
		return nil
	}
	var p module.Prefix
	err := p.UnmarshalText(text)
	d.prefix = p.Prefix
	return err
}

// A Neighbor is a host that is reached without asking for it.
type Neighbor struct {
	Address module.Addr `json:"address" required:"true"`
	MAC     module.MAC  `json:"mac" required:"true"`
	// Port may be left out on an interface with a single port.
	Port module.PortName `json:"port"`
}
