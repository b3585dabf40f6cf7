package router

import (
	"net/netip"

	"github.com/flowpact/flowpact/module"
)

// Spec describes a router.
type Spec struct {
	// Type makes the switches run one router together. Without it each runs its own.
	Type        string       `json:"type" enum:"legacy,distributed,ha,distributed-ha"`
	Interfaces  []Interface  `json:"interfaces" required:"true"`
	Gateway     *Gateway     `json:"gateway"`
	FloatingIPs []FloatingIP `json:"floating_ips"`
	Routes      []Route      `json:"routes"`
	Neighbors   []Neighbor   `json:"neighbors"`
	// NeighborLifetime is how long a resolved neighbour goes unquestioned.
	NeighborLifetime module.Timeout `json:"neighbor_lifetime"`
	// Services holds each one's own part, by its name.
	Services map[string]module.Spec `json:"services"`
}

// An Interface is the router's presence on one Ethernet segment.
type Interface struct {
	Name    string              `json:"name" required:"true"`
	Address []module.HostPrefix `json:"address" required:"true"`
	// MAC is derived from the name and the first address if absent.
	MAC   *module.MAC       `json:"mac"`
	Ports []module.PortName `json:"ports" required:"true"`
	// VLAN is the tag of its frames. Interfaces with different ones may share a port.
	VLAN uint16 `json:"vlan" minimum:"1" maximum:"4094"`
	// MTU is the largest packet that is routed to it. The sender of a larger one is told.
	MTU int `json:"mtu" minimum:"576" maximum:"65500"`
	// VirtualIPs are answered for in ARP and neighbour discovery, so that their
	// traffic comes to the chain.
	VirtualIPs []module.Addr `json:"virtual_ips"`
	// Advertise has hosts take the router, and an address in each /64, from router advertisements.
	Advertise bool `json:"advertise"`
}

// A Gateway is the interface that leads outside. Its name is "gateway".
type Gateway struct {
	// Uplink is a physical network of the switch documents, or else a port.
	Uplink  string              `json:"uplink" required:"true"`
	Address []module.HostPrefix `json:"address" required:"true"`
	MAC     *module.MAC         `json:"mac"`
	VLAN    uint16              `json:"vlan" minimum:"1" maximum:"4094"`
	MTU     int                 `json:"mtu" minimum:"576" maximum:"65500"`
	// VirtualIPs are answered for outside, as an interface's are.
	VirtualIPs []module.Addr `json:"virtual_ips"`
	// SNAT is true if absent.
	SNAT *bool `json:"snat"`
}

// A FloatingIP is an outside address. It stands for one inside address, or forwards ports.
type FloatingIP struct {
	Address module.Addr `json:"address" required:"true"`
	To      module.Addr `json:"to"`
	// Port is where To is, so that a distributed router can translate on its host.
	Port        module.PortName `json:"port"`
	Forwardings []Forwarding    `json:"forwardings"`
}

// A Forwarding sends some of a floating IP's ports to an inside address.
type Forwarding struct {
	Protocol string           `json:"protocol" required:"true" enum:"tcp,udp,sctp"`
	Ports    module.PortRange `json:"ports" required:"true"`
	To       module.Addr      `json:"to" required:"true"`
	// ToPorts is as many ports, or one. If absent it is Ports.
	ToPorts *module.PortRange `json:"to_ports"`
}

// A Route shares a prefix among next hops, or drops it.
type Route struct {
	To  Destination   `json:"to" required:"true"`
	Via []module.Addr `json:"via"`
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
