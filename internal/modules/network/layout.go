// Package network carries isolated Ethernet networks across the hosts of a fabric.
//
// It is no module by itself. A module puts the rules of a [Layer] around its own:
// Classify first, then its filters and routers, then Lookup, and Deliver last.
package network

import (
	"cmp"
	"slices"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// A Layout says on which host each port of a topology is. Every host works out the same one.
type Layout struct {
	topology *topology.Topology
	hosts    map[string]module.Host
	networks map[string]*topology.Network
	// attached gives the interfaces of each port that has any. It is plugged in at the first.
	attached map[string][]attachment
}

// NewLayout binds each port to the host that has its interface. Of several interfaces,
// one that is up counts first, and then the latest.
func NewLayout(t *topology.Topology, fabric module.Fabric) *Layout {
	l := &Layout{
		topology: t,
		hosts:    make(map[string]module.Host, len(fabric.Hosts)),
		networks: make(map[string]*topology.Network, len(t.Networks)),
		attached: attach(t, fabric),
	}
	for i := range t.Networks {
		l.networks[t.Networks[i].ID] = &t.Networks[i]
	}
	for _, host := range fabric.Hosts {
		l.hosts[host.ID] = host
	}
	return l
}

// HostOf returns the host that a port is plugged in on, even if the port is disabled.
func (l *Layout) HostOf(port string) (host module.Host, plugged bool) {
	if all := l.attached[port]; len(all) > 0 {
		return l.hosts[all[0].host], true
	}
	return host, false
}

// IsOn reports whether a host has an interface of a port, whether or not that carries its traffic.
func (l *Layout) IsOn(port string, host module.Host) bool {
	return slices.ContainsFunc(l.attached[port], func(a attachment) bool { return a.host == host.ID })
}

// Network returns the network with an id, or nil.
func (l *Layout) Network(id string) *topology.Network { return l.networks[id] }

// Carries reports whether a port has traffic: it is plugged in, and neither it nor its network is disabled.
func (l *Layout) Carries(p *topology.Port) bool {
	return len(l.attached[p.ID]) > 0 && !p.Disabled && !l.networks[p.Network].Disabled
}

// Uplink returns the port by which a host reaches a network's physical network:
// the one that its switch document names, or else the one that is named like it.
func Uplink(host module.Host, n *topology.Network) (name module.PortName, present bool) {
	if n.Physical == "" {
		return "", false
	}
	name = cmp.Or(host.Uplinks[n.Physical], module.PortName(n.Physical))
	_, present = host.Ports[name]
	return name, present
}

// A Station is a MAC on a network that is no port's, such as a router's.
type Station struct {
	Network string
	MAC     module.MAC
	// Host is the id of the host that takes this host's frames for the MAC.
	Host string
	// Zone, if set, names the conntrack zone of the frames to and from the MAC.
	Zone string
}

// Keys is a range of network keys, both ends included.
type Keys struct{ First, Last uint32 }

// A tunnel port is shared, so those who make networks divide its 24-bit keys.
var (
	NeutronKeys  = Keys{1, 1<<23 - 1}
	DocumentKeys = Keys{1 << 23, 1<<24 - 1}
)
