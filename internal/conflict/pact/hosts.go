package pact

import (
	"cmp"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// A home is a port, and some addresses that may be behind it.
type home struct {
	port      fs.Value
	addresses fs.Set
	// segment is nil if the port is on none, and mac is zero unless the home is that of one known host.
	segment *ruleset.Segment
	mac     fs.Value
	// remote, if set, sends a frame to a port on another switch. port is then the tunnel.
	remote fs.Edits
}

// An atlas says where the hosts of one version of IP may be.
type atlas struct {
	addresses
	// homes has the known hosts and the subnets. beyond has what is reached through a next hop.
	homes, beyond []home
	// homeless holds the addresses that are in no home. A host may call those in callable, and have those in hosts.
	homeless, callable, hosts fs.Set
}

// usable returns the addresses that a host may call, or call from, across a router.
func usable() *netipx.IPSetBuilder {
	b := new(netipx.IPSetBuilder)
	for _, prefix := range []string{"0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/3", "::/127", "fe80::/10", "ff00::/8"} {
		b.AddPrefix(netip.MustParsePrefix(prefix))
	}
	b.Complement()
	return b
}

var usableOf = map[addresses]fs.Set{ipv4: ipv4.set(usable()), ipv6: ipv6.set(usable())}

func (n *Site) newAtlas(ip addresses) *atlas {
	a := &atlas{addresses: ip}
	var known, homeless netipx.IPSetBuilder
	homeless.Complement()
	hosts := usable()
	for _, pacts := range n.declared {
		for _, host := range pacts.Neighbors {
			if host.Address.Is6() == ip.ipv6 {
				known.Add(host.Address)
				a.homes = append(a.homes, home{port: host.Port, addresses: fs.Only(valueOf(host.Address)), segment: n.segmentAt(host.Port, host.Address), mac: host.MAC})
			}
		}
	}
	placed, _ := known.IPSet()
	homeless.RemoveSet(placed)
	for _, pacts := range n.declared {
		for i := range pacts.Segments {
			s := &pacts.Segments[i]
			var subnets netipx.IPSetBuilder
			for _, own := range s.Addresses {
				subnets.AddPrefix(own.Masked())
				homeless.RemovePrefix(own.Masked())
				if hosts.Remove(own.Addr()); own.Addr().BitLen()-own.Bits() > 1 {
					hosts.Remove(own.Masked().Addr())
					hosts.Remove(netipx.PrefixLastIP(own.Masked()))
				}
			}
			subnets.RemoveSet(placed)
			a.homes, a.beyond = appendHomes(a.homes, s, ip.set(&subnets)), appendHomes(a.beyond, s, ip.set(routedBy(s, pacts.Segments)))
		}
	}
	for _, l := range n.links() {
		var there netipx.IPSetBuilder
		for address := range l.far.neighbors {
			there.Add(address)
		}
		there.RemoveSet(placed)
		if addresses := ip.set(&there); !addresses.IsEmpty() {
			a.homes = append(a.homes, home{port: l.port, addresses: addresses})
			known, _ := there.IPSet()
			homeless.RemoveSet(known)
		}
	}
	a.homeless, a.callable = ip.set(&homeless), ip.set(hosts)
	for _, pacts := range n.declared {
		for _, o := range pacts.Owns {
			hosts.Remove(o.Address)
		}
	}
	a.hosts = ip.set(hosts)
	return a
}

func appendHomes(homes []home, s *ruleset.Segment, addresses fs.Set) []home {
	if addresses.IsEmpty() {
		return homes
	}
	for _, port := range s.Ports {
		homes = append(homes, home{port: port, addresses: addresses, segment: s})
	}
	for _, remote := range s.Remote {
		homes = append(homes, home{port: walk.Outport(remote), addresses: addresses, segment: s, remote: remote})
	}
	return homes
}

// routedBy returns the addresses whose longest route, among those of one router, leads over a segment.
func routedBy(s *ruleset.Segment, all []ruleset.Segment) *netipx.IPSetBuilder {
	var prefixes []netip.Prefix
	for _, other := range all {
		prefixes = append(prefixes, other.Beyond...)
	}
	slices.SortFunc(prefixes, func(a, b netip.Prefix) int { return cmp.Compare(a.Bits(), b.Bits()) })
	own := map[netip.Prefix]bool{}
	for _, prefix := range s.Beyond {
		own[prefix] = true
	}
	routed := new(netipx.IPSetBuilder)
	for _, prefix := range prefixes {
		if own[prefix] {
			routed.AddPrefix(prefix)
		} else {
			routed.RemovePrefix(prefix)
		}
	}
	return routed
}

// segmentAt returns the segment that a port is on, or nil. A switch with no router is part of the segment that its link leads to.
func (n *Site) segmentAt(port fs.Value, address netip.Addr) *ruleset.Segment {
	if len(n.segments) > 0 {
		return n.ownSegmentAt(port, address)
	}
	for _, l := range n.links() {
		if l.segment != nil {
			return l.segment
		}
	}
	return nil
}

// ownSegmentAt returns a declared segment that has a port: the one with an address in its subnets, or else the first. It may be nil.
func (n *Site) ownSegmentAt(port fs.Value, address netip.Addr) (found *ruleset.Segment) {
	for _, s := range n.segments {
		if slices.Contains(s.Ports, port) && (found == nil || holds(s, address)) {
			found = s
		}
	}
	return found
}

// set returns those of some addresses that are of this version.
func (a addresses) set(b *netipx.IPSetBuilder) fs.Set {
	built, _ := b.IPSet()
	var spans []fs.Span
	for _, r := range built.Ranges() {
		if r.From().Is6() == a.ipv6 {
			spans = append(spans, fs.Span{Lo: valueOf(r.From()), Hi: valueOf(r.To())})
		}
	}
	return fs.FromSpans(spans)
}

func (a addresses) covering(prefixes []netip.Prefix) fs.Set {
	var b netipx.IPSetBuilder
	for _, prefix := range prefixes {
		b.AddPrefix(prefix.Masked())
	}
	return a.set(&b)
}

// where returns the packets whose field is in a set.
func where(f fs.Field, s fs.Set) fs.Match {
	if s.IsEmpty() {
		return nil
	}
	return fs.Match{fs.Box{}.Set(f, s)}
}
