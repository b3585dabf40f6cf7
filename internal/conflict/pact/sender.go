package pact

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// connectionFields tell one well-formed connection from another. Its other fields have their usual values.
const connectionFields fs.Fields = 1<<fs.InPort | 1<<fs.EthType | 1<<fs.IPProto | 1<<fs.SrcPort | 1<<fs.DstPort |
	1<<fs.IP4Src | 1<<fs.IP4Dst | 1<<fs.IP6Src | 1<<fs.IP6Dst

// requests returns the well-formed first packets of a box, each part with one input port and the Ethernet header that its sender would write.
func (s *search) requests(at *Site, b fs.Box, named fs.Fields) (all fs.Match) {
	named &= b.Fields()
	known := at.atlases[s.addresses]()
	usual := request(b)
	if !named.Has(fs.ICMPType) {
		usual[fs.ICMPType] = fs.V(trace.Echo[s.ipv6].Request)
	}
	open := b
	for f := range (s.tested &^ connectionFields &^ (1 << fs.Lookups)).All() {
		open = open.Set(f, fs.Only(usual[f]))
	}
	for f, values := range map[fs.Field]fs.Set{s.src: known.hosts, s.dst: known.callable, fs.SrcPort: fs.Range(fs.V(1), fs.Ones(16)), fs.DstPort: fs.Range(fs.V(1), fs.Ones(16))} {
		if narrowed, ok := open.Narrow(f, values); ok {
			open = narrowed
		}
	}
	ports, except := lang.ListedPorts(b.Get(fs.InPort))
	if except {
		ports = slices.DeleteFunc(at.everyPort(s.addresses, clientPort), func(port fs.Value) bool { return !b.Get(fs.InPort).Has(port) })
	}
	for _, port := range ports {
		at.sw.Halt.Check()
		for _, from := range s.senders(at, port, b.Get(s.src), named.Has(s.src), !except) {
			if sent, ok := open.Set(fs.InPort, fs.Only(port)).Narrow(s.src, from.addresses); ok {
				all = append(all, s.framed(at, sent, from, named)...)
			}
		}
	}
	return all
}

// senders returns the homes of some sources behind a port. A host that is named with its port is there, whatever else is known.
func (s *search) senders(at *Site, port fs.Value, sources fs.Set, sourcesNamed, portNamed bool) []home {
	places := at.atlases[s.addresses]()
	isElsewhere := func(h home) bool { return h.port != port }
	homes, beyond := slices.DeleteFunc(slices.Clone(places.homes), isElsewhere), slices.DeleteFunc(slices.Clone(places.beyond), isElsewhere)
	if known := slices.DeleteFunc(slices.Clone(homes), func(h home) bool { return h.mac.IsZero() }); !sourcesNamed && len(known) > 0 && len(beyond) == 0 {
		return known
	}
	for _, h := range beyond {
		h.addresses = h.addresses.Intersect(places.homeless)
		homes = append(homes, h)
	}
	others := []fs.Set{sources}
	switch {
	case sourcesNamed && portNamed:
	case len(homes) > 0:
		return homes
	case sourcesNamed && slices.ContainsFunc(places.beyond, func(h home) bool { return h.addresses.Contains(sources) }):
		return nil
	default:
		others[0] = sources.Intersect(places.homeless)
	}
	for _, h := range homes {
		others = minus(others, h.addresses)
	}
	for _, addresses := range others {
		homes = append(homes, home{port: port, addresses: addresses, segment: at.segmentAt(port, s.read(addresses.Min()))})
	}
	return homes
}

// framed gives requests their Ethernet header, as far as the operator has not. A sender resolves an address in its own subnet, and sends to its router for any other.
func (s *search) framed(at *Site, b fs.Box, from home, named fs.Fields) (all fs.Match) {
	frame := func(b fs.Box, f fs.Field, v fs.Value) fs.Box {
		if named.Has(f) {
			return b
		}
		return b.Set(f, fs.Only(v))
	}
	left := []fs.Set{b.Get(s.dst)}
	add := func(to fs.Set, mac fs.Value) {
		for _, rest := range left {
			if part, ok := b.Narrow(s.dst, rest.Intersect(to)); ok {
				all = append(all, frame(part, fs.EthDst, mac))
			}
		}
		left = minus(left, to)
	}
	if b = frame(b, fs.EthSrc, clientMAC); !from.mac.IsZero() {
		b = frame(b, fs.EthSrc, from.mac)
	}
	if from.segment == nil {
		b = frame(b, fs.VlanTCI, fs.Value{})
		add(s.dst.Domain(), serverMAC)
		return all
	}
	b = frame(b, fs.VlanTCI, tagOf(from.segment.VLAN))
	for o := range at.ownersOn(from.port, from.segment) {
		if o.Address.Is6() == s.ipv6 {
			add(fs.Only(valueOf(o.Address)), o.MAC)
		}
	}
	onLink := s.covering(from.segment.Addresses)
	if to, single := b.Get(s.dst).Single(); single && onLink.Has(to) {
		add(onLink, at.resolve(s.read(to), from.port, from.segment))
	}
	add(onLink, serverMAC)
	add(s.dst.Domain(), from.segment.MAC)
	return all
}

// everyPort returns the ports that anything names, and one that stands for the others.
func (n *Site) everyPort(ip addresses, other fs.Value) []fs.Value {
	ports := append([]fs.Value{other}, n.sw.EgressPorts()...)
	for _, h := range n.atlases[ip]().homes {
		ports = append(ports, h.port)
	}
	for _, t := range slices.Concat(n.sw.Tables, n.sw.Egress) {
		if !t.Tested.Has(fs.InPort) {
			continue
		}
		t.Rules.Overlapping(nil, fs.AnyClass, func(e *fs.Entry[*ruleset.Entry]) bool {
			listed, _ := lang.ListedPorts(e.Box.Get(fs.InPort))
			ports = append(ports, listed...)
			return true
		})
	}
	slices.SortFunc(ports, fs.Value.Compare)
	return slices.DeleteFunc(slices.Compact(ports), func(port fs.Value) bool { return port.IsZero() || port == ruleset.Loop || n.sw.LeadsOn(port) })
}

func minus(sets []fs.Set, s fs.Set) (rest []fs.Set) {
	for _, set := range sets {
		if s.IsEmpty() {
			rest = append(rest, set)
		} else {
			rest = append(rest, set.Minus(s)...)
		}
	}
	return rest
}
