package module

import "net/netip"

// A Fabric is every switch that the controller knows, as it last saw them. It
// is stored, so it is the same after a restart. It never changes: a new one
// takes its place.
type Fabric struct {
	// Hosts are sorted by ID.
	Hosts []Host

	identity *fabricIdentity
}

// A fabricIdentity is allocated once for each fabric. It has a size so that no two share an address.
type fabricIdentity struct{ _ byte }

// NewFabric returns a fabric that [Fabric.Same] can recognize. The hosts must not change afterwards.
func NewFabric(hosts []Host) Fabric { return Fabric{hosts, new(fabricIdentity)} }

// Same reports, in constant time, whether two fabrics are both empty or are copies of one
// result of [NewFabric]. A module can use it to keep what it has worked out for a fabric.
func (f Fabric) Same(other Fabric) bool {
	return len(f.Hosts) == len(other.Hosts) && (len(f.Hosts) == 0 || f.identity != nil && f.identity == other.identity)
}

// Locate returns the host that a port is on. While a machine moves, two have it:
// one where it is up counts before one where it is not, and then the later.
func (f Fabric) Locate(port PortName) (host Host, found bool) {
	var best HostPort
	for _, candidate := range f.Hosts {
		p, has := candidate.Ports[port]
		if has && (!found || p.Up && !best.Up || p.Up == best.Up && p.Since > best.Since) {
			host, best, found = candidate, p, true
		}
	}
	return host, found
}

// A Host is one switch of a [Fabric].
type Host struct {
	// ID is the datapath id, as 16 hex digits.
	ID string
	// Name is that of its switch document, or else its description, or else its ID.
	Name string
	// Ports holds the interfaces and the bonds that it has. A switch that is away keeps its last ones.
	Ports map[PortName]HostPort

	// Tunnel, Uplinks and Gateway come from its switch document.
	Tunnel Tunnel
	// Uplinks gives the port that leads to each physical network.
	Uplinks map[string]PortName
	// Gateway says that routers may put their central parts here.
	Gateway bool

	// Alive is false once the switch has stopped forwarding. One that has only
	// lost the controller is alive. Only gateways with a tunnel are watched.
	Alive bool
	// Since is the moment at which it last came alive. Moments only order events.
	Since uint64
}

// A HostPort is a port of a [Host].
type HostPort struct {
	Up bool
	// ID is its external_ids:iface-id in the switch's database, by which a hypervisor says whose it is.
	ID string
	// Since is the moment at which it appeared or last came up. Of two ports with
	// one name, the later is the one that a machine has moved to.
	Since uint64
}

// A Tunnel is a host's one flow-based Geneve or VXLAN port. The zero Tunnel is none.
type Tunnel struct {
	Port    PortName
	Address netip.Addr
}
