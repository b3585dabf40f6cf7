package pact

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// senderFields are those in which the clients of one service differ.
const senderFields fs.Fields = 1<<fs.InPort | 1<<fs.EthSrc | 1<<fs.IP4Src | 1<<fs.IP6Src | 1<<fs.SrcPort | 1<<fs.Lookups

const ephemeralPort = 49152

// request returns a usual first packet of a box, from a host that no document describes.
func request(b fs.Box) (p fs.Packet) {
	b = b.Free(ruleset.PipelineFields | lang.ConnectionFields)
	prefer := func(f fs.Field, v fs.Value) {
		if b.Get(f).Has(v) {
			b = b.Set(f, fs.Only(v))
		}
	}
	prefer(fs.IPProto, fs.V(fs.ProtoTCP))
	prefer(fs.EthSrc, clientMAC)
	prefer(fs.EthDst, serverMAC)
	b.Corner(&p)
	ip := addressesOf(&p)
	prefer(ip.src, valueOf(outside[ip.ipv6]))
	prefer(ip.dst, valueOf(elsewhere[ip.ipv6]))
	for _, f := range []fs.Field{ip.src, ip.dst} {
		if narrowed, ok := b.Narrow(f, usableOf[ip]); ok {
			b = narrowed
		}
		b.Corner(&p)
		prefer(f, p[f].Next()) // The first of a prefix is no host.
	}
	if proto := p[fs.IPProto].Lo; proto == fs.ProtoTCP || proto == fs.ProtoUDP || proto == fs.ProtoSCTP {
		prefer(fs.SrcPort, fs.V(ephemeralPort))
		prefer(fs.DstPort, fs.V(80))
	}
	if p[fs.IPProto].Lo == fs.ProtoTCP {
		prefer(fs.TCPFlags, fs.V(trace.SYN))
	}
	b.Corner(&p)
	return p
}

// sentOn returns a packet as it is sent on a segment by way of its router.
func sentOn(s *ruleset.Segment, port fs.Value, p fs.Packet) fs.Packet {
	p[fs.InPort], p[fs.VlanTCI], p[fs.EthDst] = port, tagOf(s.VLAN), s.MAC
	return p
}

// clients returns a request from each kind of client: some hosts of every segment, or without segments anyone.
func (n *Site) clients(b fs.Box, backends []netip.Addr) (requests []fs.Packet) {
	anyone := request(b)
	ip, fits := addressesOf(&anyone), b.Free(ruleset.PipelineFields|lang.ConnectionFields)
	taken := append(slices.Clip(backends), ip.read(anyone[ip.dst]))
	add := func(p fs.Packet) {
		if fits.Has(&p) {
			requests = append(requests, p)
		}
	}
	for _, s := range n.segments {
		for _, own := range s.Addresses {
			address, found := n.freeHost(own, taken)
			if !found || own.Addr().Is6() != ip.ipv6 || address.IsLinkLocalUnicast() {
				continue
			}
			for _, port := range some(s.Ports) {
				p := sentOn(s, port, anyone)
				if host, known := n.behind[place{port, ip.ipv6}]; known && own.Contains(host.Address) && !slices.Contains(backends, host.Address) {
					p[ip.src], p[fs.EthSrc] = valueOf(host.Address), host.MAC
				} else if b.Get(ip.src).Has(valueOf(address)) {
					p[ip.src] = valueOf(address)
				}
				add(p)
			}
		}
	}
	if requests == nil {
		return []fs.Packet{anyone}
	}
	return requests
}

// letThrough returns the senders whose packet may get past where this one was lost: by another rule of the table that
// dropped it or, if nothing took it, by any rule that forwards. free are the fields in which they may differ from the packet's.
func (n *Site) letThrough(p fs.Packet, path trace.Path, free fs.Fields) (others []fs.Packet) {
	sw := path.At
	tables, classes := sw.Tables, ruleset.AnyForward
	if how, _, _ := dropped(path); how != wording.Undelivered {
		hop := path.Hops[len(path.Hops)-1]
		classes = fs.AnyClass &^ ruleset.AnyDrop
		tables = slices.DeleteFunc(slices.Concat(sw.Tables, sw.Egress), func(t *ruleset.Table) bool {
			return t.Txn != hop.Txn.Name || t.Egress != hop.Egress || t.Stage != hop.Stage || t.Undo
		})
	}
	// Another sender may also be given other registers.
	seen := path.Last.Box().Free(free | fs.Registers)
	if sw != n.sw {
		free &^= 1 << fs.InPort
	}
	for _, t := range tables {
		t.Rules.Overlapping(seen, classes, func(e *fs.Entry[*ruleset.Entry]) bool {
			others = append(others, n.within(p, e.Box, free)...)
			return len(others) < maxClients
		})
	}
	return others
}

// within returns a packet with some of its fields changed to fit a box, as each segment would send it that may have such a host.
func (n *Site) within(p fs.Packet, b fs.Box, free fs.Fields) (fitted []fs.Packet) {
	var sample fs.Packet
	b.Corner(&sample)
	ip, was := addressesOf(&p), p
	for f := range (free & b.Fields()).All() {
		if set := b.Get(f); !set.Has(p[f]) {
			if p[f] = sample[f]; f == ip.src && set.Has(p[f].Next()) {
				p[f] = p[f].Next() // The first of a prefix is no host.
			}
		}
	}
	if p == was {
		return nil
	}
	if host, known := n.neighbors[ip.read(p[ip.src])]; known && free.Has(fs.InPort) {
		p[fs.InPort], p[fs.EthSrc] = host.Port, host.MAC
	}
	if !free.Has(fs.InPort) || len(n.segments) == 0 {
		return []fs.Packet{p}
	}
	for _, s := range n.segments {
		if slices.Contains(s.Ports, p[fs.InPort]) {
			fitted = n.appendAtHome(fitted, s, sentOn(s, p[fs.InPort], p), b)
		} else if !b.Fields().Has(fs.InPort) && len(s.Ports) > 0 {
			fitted = n.appendAtHome(fitted, s, sentOn(s, s.Ports[0], p), b)
		}
	}
	return fitted
}

// appendAtHome gives a packet the source of a host on its segment, if a box allows that and it has none. It leaves out one whose source is another segment's.
func (n *Site) appendAtHome(packets []fs.Packet, s *ruleset.Segment, p fs.Packet, b fs.Box) []fs.Packet {
	ip := addressesOf(&p)
	for _, own := range s.Addresses {
		source := ip.read(p[ip.src])
		if address, found := n.freeHost(own, nil); found && address.Is6() == ip.ipv6 && (!holds(s, source) || source == own.Addr()) && b.Get(ip.src).Has(valueOf(address)) {
			p[ip.src] = valueOf(address)
		}
	}
	if source := ip.read(p[ip.src]); !holds(s, source) && len(n.segmentsOf(source)) > 0 {
		return packets
	}
	return append(packets, p)
}
