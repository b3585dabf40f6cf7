// Package pact judges what transactions need from the whole chain: that their services work, that their vital
// packets reach them, and that their addresses are theirs.
//
// A pact asks that some connection works, so one that is traced proves it. To find none takes more care: the
// clients of every segment are tried, and then those that another rule would let through.
// An operator's expectation is about all packets, so those are followed as sets.
package pact

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A Site is a switch with its chain, and what its transactions have declared of the hosts around it. It does not change.
type Site struct {
	sw        *trace.Switch
	declared  []*ruleset.Pacts
	segments  []*ruleset.Segment
	neighbors map[netip.Addr]ruleset.Neighbor
	// behind holds one of them for each port that has any.
	behind map[place]ruleset.Neighbor
	// secured holds the ports whose hosts a guard has declared.
	secured map[fs.Value]bool
	atlases map[addresses]func() *atlas
	*network
}

// A network is the sites that links and tunnels join.
type network struct {
	sites []*Site
	of    map[*trace.Switch]*Site
}

type place struct {
	port fs.Value
	ipv6 bool
}

// NewNetwork returns a site for each of some switches, and after those for all that they lead to.
func NewNetwork(switches ...*trace.Switch) []*Site {
	all := &network{of: map[*trace.Switch]*Site{}}
	peered := false
	for ; len(switches) > 0; switches = switches[1:] {
		sw := switches[0]
		if all.of[sw] != nil {
			continue
		}
		all.of[sw] = newSite(sw, all)
		all.sites = append(all.sites, all.of[sw])
		for _, name := range slices.Sorted(maps.Keys(sw.Links)) {
			switches = append(slices.Clip(switches), sw.Links[name].To)
		}
		if peers := sw.Tunnel.Peers; peers != nil && !peered { // All tunnels have the same.
			peered = true
			switches = slices.Concat(switches, slices.SortedFunc(maps.Values(peers), func(a, b *trace.Switch) int { return strings.Compare(a.Name, b.Name) }))
		}
	}
	return all.sites
}

func newSite(sw *trace.Switch, all *network) *Site {
	n := &Site{sw: sw, network: all, neighbors: map[netip.Addr]ruleset.Neighbor{}, behind: map[place]ruleset.Neighbor{}, secured: map[fs.Value]bool{}}
	n.atlases = map[addresses]func() *atlas{ipv4: sync.OnceValue(func() *atlas { return n.newAtlas(ipv4) }), ipv6: sync.OnceValue(func() *atlas { return n.newAtlas(ipv6) })}
	for _, txn := range sw.Transactions {
		if txn.Pacts == nil {
			continue
		}
		n.declared = append(n.declared, txn.Pacts)
		for i := range txn.Pacts.Segments {
			n.segments = append(n.segments, &txn.Pacts.Segments[i])
		}
		for _, neighbor := range txn.Pacts.Neighbors {
			n.neighbors[neighbor.Address], n.behind[place{neighbor.Port, neighbor.Address.Is6()}] = neighbor, neighbor
			n.secured[neighbor.Port] = n.secured[neighbor.Port] || txn.Pacts.Guard
		}
	}
	return n
}

// Switch returns the site's.
func (n *Site) Switch() *trace.Switch { return n.sw }

// A link is a port of a site, with the site at its far end. segment is that site's for the link, if it has one.
type link struct {
	port    fs.Value
	far     *Site
	segment *ruleset.Segment
}

func (n *Site) links() (links []link) {
	for _, port := range n.sw.LinkPorts() {
		to, _ := n.sw.Beyond(port, fs.Value{})
		far := n.of[to.To]
		links = append(links, link{port, far, far.ownSegmentAt(to.InPort, netip.Addr{})})
	}
	return links
}

// Tested returns the fields that any site depends on.
func (all *network) Tested() (fields fs.Fields) {
	for _, n := range all.sites {
		fields |= ruleset.TestedBy(n.sw.Tables) | ruleset.TestedBy(n.sw.Egress)
		for _, txn := range n.sw.Transactions {
			fields |= ruleset.TestedBy(txn.Inner) &^ (1 << fs.Lookups)
		}
	}
	return fields
}

// maxPorts is how many ports of a segment are tried.
const maxPorts = 16

func some[T any](ports []T) []T { return ports[:min(len(ports), maxPorts)] }

// These stand for the hosts that no document describes.
var (
	clientPort, serverPort = fs.InPort.Usual(), fs.PortValue("another")
	clientMAC, serverMAC   = fs.V(0x020000000001), fs.V(0x020000000002)
	broadcast              = fs.Ones(48)
	// These are addresses for documentation (RFC 5737, RFC 3849): of a client that is on no segment, and for a service that takes any.
	elsewhere = map[bool]netip.Addr{false: netip.MustParseAddr("203.0.113.1"), true: netip.MustParseAddr("2001:db8:fffe::1")}
	outside   = map[bool]netip.Addr{false: netip.MustParseAddr("198.51.100.1"), true: netip.MustParseAddr("2001:db8:ffff::1")}
)

// addresses are the fields of one version of IP.
type addresses struct {
	ipv6     bool
	src, dst fs.Field
}

var ipv4, ipv6 = addresses{false, fs.IP4Src, fs.IP4Dst}, addresses{true, fs.IP6Src, fs.IP6Dst}

func addressesOf(p *fs.Packet) addresses {
	if p[fs.EthType] == fs.V(fs.EthIP6) {
		return ipv6
	}
	return ipv4
}

func (a addresses) read(v fs.Value) netip.Addr {
	bytes := v.Bytes()
	if a.ipv6 {
		return netip.AddrFrom16(bytes)
	}
	return netip.AddrFrom4([4]byte(bytes[12:]))
}

func valueOf(address netip.Addr) fs.Value { return fs.FromBytes(address.AsSlice()) }

func tagOf(vlan uint16) fs.Value {
	const present = 0x1000
	if vlan == 0 {
		return fs.Value{}
	}
	return fs.V(present | uint64(vlan))
}

func holds(s *ruleset.Segment, address netip.Addr) bool {
	return slices.ContainsFunc(s.Addresses, func(own netip.Prefix) bool { return own.Contains(address) })
}

// segmentsOf returns the segments that an address may be on. Routers with no port in common can use one subnet.
func (n *Site) segmentsOf(address netip.Addr) []*ruleset.Segment {
	return slices.DeleteFunc(slices.Clone(n.segments), func(s *ruleset.Segment) bool { return !holds(s, address) })
}

// freeHost returns an address in a subnet that is not the router's, a known host's or one of some others.
func (n *Site) freeHost(own netip.Prefix, others []netip.Addr) (netip.Addr, bool) {
	for address, tries := own.Masked().Addr().Next(), 0; own.Contains(address.Next()) && tries < 1024; address, tries = address.Next(), tries+1 {
		if _, known := n.neighbors[address]; !known && address != own.Addr() && !slices.Contains(others, address) {
			return address, true
		}
	}
	return netip.Addr{}, false
}

// lastRule returns the rule of a path's last hop, or of its last in the first half. It is zero if the packet hit nothing there.
func lastRule(path trace.Path, egressToo bool) ruleset.Ref {
	for _, hop := range slices.Backward(path.Hops) {
		if egressToo || !hop.Egress {
			return ruleset.Ref{Txn: hop.Txn, Rule: hop.Rule}
		}
	}
	return ruleset.Ref{}
}

// Memberless returns the packets that no dynamic set holds, but for those whose members are supposed.
func (all *network) Memberless() fs.Match {
	var bits uint64
	for _, n := range all.sites {
		for _, txn := range n.sw.Transactions {
			for _, set := range txn.Declared.DynamicSets() {
				if !txn.Declared.Supposed {
					bits |= set.Mask()
				}
			}
		}
	}
	if bits == 0 {
		return fs.Everything()
	}
	return lang.LookedUp(fs.Value{}, fs.V(bits))
}

// Supposes reports whether the members of any dynamic set are supposed.
func (all *network) Supposes() bool {
	return slices.ContainsFunc(all.sites, func(n *Site) bool {
		return slices.ContainsFunc(n.sw.Transactions, func(txn trace.Transaction) bool { return txn.Declared != nil && txn.Declared.Supposed })
	})
}
