package trace

import (
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A Link carries what leaves a port to a port of another switch.
type Link struct {
	To   *Switch
	Port string
}

// A Tunnel is a port that leads to each peer whose address a packet has in tun.dst.
type Tunnel struct {
	Port, Address fs.Value
	Peers         map[fs.Value]*Switch
}

// A Crossing is the way from a port to a chain: over a link, through a tunnel or round the loop.
type Crossing struct {
	To *Switch
	// Entry holds the edits with which a packet enters that chain, and InPort is the port that it comes in by.
	Entry  fs.Edits
	InPort fs.Value
}

var leavingChain = fs.Clear(ruleset.PipelineFields | 1<<fs.TunSrc | 1<<fs.TunDst)

// Beyond returns where a packet that leaves by a port, with some tun.dst, enters a chain again, if it does.
func (n *Switch) Beyond(port, tunnelDst fs.Value) (c Crossing, ok bool) {
	entry := leavingChain
	switch link := n.Links[fs.PortName(port)]; {
	case port == ruleset.Loop:
		c = Crossing{To: n, InPort: port}
	case link.To != nil:
		c = Crossing{To: link.To, InPort: fs.PortValue(link.Port)}
	case port == n.Tunnel.Port && n.Tunnel.Peers[tunnelDst] != nil:
		peer := n.Tunnel.Peers[tunnelDst]
		c, entry = Crossing{To: peer, InPort: peer.Tunnel.Port}, append(entry, fs.SetTo(fs.TunSrc, n.Tunnel.Address), fs.SetTo(fs.TunDst, tunnelDst))
	default:
		return c, false
	}
	entry = append(entry, fs.SetTo(fs.InPort, c.InPort))
	c.Entry = entry
	return c, true
}

// LeadsOn reports whether a port is the end of a link, or the tunnel.
func (n *Switch) LeadsOn(port fs.Value) bool {
	return n.Links[fs.PortName(port)].To != nil || !port.IsZero() && port == n.Tunnel.Port
}

// LinkPorts returns the ends of its links, in order.
func (n *Switch) LinkPorts() (ports []fs.Value) {
	for _, name := range slices.Sorted(maps.Keys(n.Links)) {
		ports = append(ports, fs.PortValue(name))
	}
	return ports
}

// An arrival is a traced packet coming in by a link or a tunnel.
type arrival struct {
	node   *Switch
	packet fs.Packet // without its TTL, which only says how long a loop lasts
	hops   int
}

// cross goes on with a copy of the packet in the chain beyond a port.
func (tr *tracer) cross(c *inFlight, to Crossing) {
	next := c.copy()
	to.Entry.Apply(&next.packet)
	next.leavePass(&c.packet)
	next.packet[fs.CtState], next.inPort = tr.given[fs.CtState], to.InPort
	if to.InPort == ruleset.Loop {
		next.note("and it enters the chain again")
		next.depth += maxDepth / 8 // each pass takes several
		tr.enter(next)
		return
	}
	way := "over the link to " + lang.Quote(fs.PortName(to.InPort)) + " of"
	if to.InPort == to.To.Tunnel.Port {
		way = "through the tunnel to"
	}
	next.note("%s switch %s", way, to.To.Name)
	now := arrival{to.To, next.packet, len(next.hops)}
	now.packet[fs.IPTTL] = fs.Value{}
	again := slices.IndexFunc(c.arrivals, func(a arrival) bool { return a.node == now.node && a.packet == now.packet })
	if again >= 0 || len(c.arrivals) == maxDepth {
		paths := len(tr.paths)
		if tr.finish(next, lang.Drop, "it goes round in a loop"); again >= 0 && len(tr.paths) > paths {
			tr.paths[paths].LoopsFrom = c.arrivals[again].hops
		}
		return
	}
	next.arrivals = append(slices.Clip(c.arrivals), now)
	defer func(here *Switch) { tr.Switch = here }(tr.Switch)
	tr.Switch = to.To
	tr.enter(next)
}
