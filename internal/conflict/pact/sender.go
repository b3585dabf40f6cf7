package pact

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// connectionFields tell one well-formed connection from another. Its other fields have their usual values.
const connectionFields fs.Fields = 1<<fs.InPort | 1<<fs.EthType | 1<<fs.IPProto | 1<<fs.SrcPort | 1<<fs.DstPort |
	1<<fs.IP4Src | 1<<fs.IP4Dst | 1<<fs.IP6Src | 1<<fs.IP6Dst

// echo holds the ICMP types of a ping and of its answer, by whether they are IPv6's.
var echo = map[bool]struct{ request, reply uint64 }{false: {8, 0}, true: {128, 129}}

// requests returns the well-formed first packets of a box, each part with one input port and the Ethernet header that its sender would write.
func (s *search) requests(b fs.Box) (all fs.Match) {
	named := b.Fields()
	usual := request(b)
	if !named.Has(fs.ICMPType) {
		usual[fs.ICMPType] = fs.V(echo[s.ipv6].request)
	}
	open := b
	for f := range (s.tested &^ connectionFields).All() {
		open = open.Set(f, fs.Only(usual[f]))
	}
	for f, values := range map[fs.Field]fs.Set{s.src: s.hosts, s.dst: s.callable, fs.SrcPort: fs.Range(fs.V(1), fs.Ones(16)), fs.DstPort: fs.Range(fs.V(1), fs.Ones(16))} {
		if narrowed, ok := open.Narrow(f, values); ok {
			open = narrowed
		}
	}
	ports, except := lang.ListedPorts(b.Get(fs.InPort))
	if except {
		ports = slices.DeleteFunc(s.everyPort(), func(port fs.Value) bool { return !b.Get(fs.InPort).Has(port) })
	}
	for _, port := range ports {
		s.sw.Halt.Check()
		for _, from := range s.senders(port, b.Get(s.src), named.Has(s.src), !except) {
			if sent, ok := open.Set(fs.InPort, fs.Only(port)).Narrow(s.src, from.addresses); ok {
				all = append(all, s.framed(sent, from, named)...)
			}
		}
	}
	return all
}

// senders returns the homes of some sources behind a port. A host that is named with its port is there, whatever else is known.
func (s *search) senders(port fs.Value, sources fs.Set, sourcesNamed, portNamed bool) []home {
	isHere := func(h home) bool { return h.port == port }
	homes := filter(s.homes, isHere)
	known := filter(homes, func(h home) bool { return !h.mac.IsZero() })
	for _, h := range filter(s.beyond, isHere) {
		h.addresses = h.addresses.Intersect(s.homeless)
		homes = append(homes, h)
	}
	if !sourcesNamed && known != nil && !slices.ContainsFunc(s.beyond, isHere) {
		return known
	}
	others := []fs.Set{sources}
	switch {
	case sourcesNamed && portNamed:
	case homes != nil:
		return homes
	case sourcesNamed && slices.ContainsFunc(s.beyond, func(h home) bool { return h.addresses.Contains(sources) }):
		return nil
	default:
		others[0] = sources.Intersect(s.homeless)
	}
	for _, h := range homes {
		others = minus(others, h.addresses)
	}
	for _, addresses := range others {
		homes = append(homes, home{port: port, addresses: addresses, segment: s.segmentAt(port, s.read(addresses.Min()))})
	}
	return homes
}

// framed gives requests their Ethernet header, as far as the operator has not. A sender resolves an address in its own subnet, and sends to its router for any other.
func (s *search) framed(b fs.Box, from home, named fs.Fields) (all fs.Match) {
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
	for _, pacts := range s.declared {
		for _, o := range pacts.Owns {
			if o.Address.Is6() == s.ipv6 && o.VLAN == from.segment.VLAN && slices.Contains(o.Ports, from.port) {
				add(fs.Only(valueOf(o.Address)), o.MAC)
			}
		}
	}
	onLink := s.covering(from.segment.Addresses)
	if to, single := b.Get(s.dst).Single(); single && onLink.Has(to) {
		add(onLink, s.resolve(s.read(to), from.port, from.segment))
	}
	add(onLink, serverMAC)
	add(s.dst.Domain(), from.segment.MAC)
	return all
}

// everyPort returns the ports that anything names, and one that stands for the others.
func (s *search) everyPort() []fs.Value {
	ports := append([]fs.Value{serverPort}, s.sw.EgressPorts...)
	for _, h := range s.homes {
		ports = append(ports, h.port)
	}
	for _, t := range slices.Concat(s.sw.Tables, s.sw.Egress) {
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
	return slices.DeleteFunc(slices.Compact(ports), func(port fs.Value) bool { return port.IsZero() || port == walk.Loop })
}

func filter[T any](list []T, keep func(T) bool) (kept []T) {
	for _, item := range list {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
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
