package pact

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/walk"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A destination is a home that some requests may be for, with the entering packets of an exit that are.
type destination struct {
	home
	packets fs.Match
	// out addresses them to its port, if the exit has not.
	out fs.Edits
	// passing says that it is no target's, but the way to another chain.
	passing bool
}

// destinations returns where the packets of an exit are on their way to a target.
func (s *search) destinations(f walk.Flight, e walk.Exit, at *Site) (all []destination) {
	if edits := e.Rule.Actions.Edits; lang.SendsBack(edits) && edits.Written().Has(s.dst) && edits.Read().Has(s.src) {
		return nil // It has become the answer to itself.
	}
	port := walk.Outport(e.AllEdits)
	if _, goesOn := at.beyond(e.AllEdits); goesOn && e.End == lang.Output && !slices.Contains(s.reach.Ports, port) {
		return []destination{{home: home{port: port}, packets: fs.Everything(), passing: true}}
	}
	passing, here := s.overLinks(f, e, at)
	addressed, known := e.AllEdits.Then(f.Hop), at.atlases[s.addresses]()
	add := func(h home, addresses fs.Set) {
		packets := addressed.Preimage(where(s.dst, addresses)).Intersect(here)
		if !packets.Overlaps(fs.Match{f.Box}) || h.remote != nil && !resolves(e) {
			return
		}
		to := destination{home: h, packets: packets.Intersect(at.leavingBy(f, e, h.port))}
		if h.remote != nil {
			to.out = h.remote
		} else if e.End != lang.Output {
			to.out = toPort(h.port)
		}
		if resolves(e) {
			to.out = to.out.Then(fs.Edits{fs.SetTo(fs.EthDst, cmp.Or(h.mac, serverMAC))})
		}
		all = append(all, to)
	}
	for _, h := range known.homes {
		if slices.Contains(s.reach.Ports, h.port) || s.reach.Ports != nil && !s.every && at.sw.LeadsOn(h.port) {
			add(h, h.addresses)
		} else {
			add(h, h.addresses.Intersect(s.targets))
		}
	}
	for _, port := range s.reach.Ports {
		others := []fs.Set{s.dst.Domain()}
		for _, h := range known.homes {
			// A flood is for a host where it is, but any copy of it counts as reaching a port.
			if h.port == port || s.every && e.End != lang.Output {
				others = minus(others, h.addresses)
			}
		}
		for _, addresses := range others {
			add(home{port: port, segment: at.segmentAt(port, netip.Addr{})}, addresses)
		}
	}
	if strangers := known.homeless.Intersect(s.targets); !strangers.IsEmpty() {
		for _, port := range s.placesOfStrangers(e, at) {
			add(home{port: port, segment: at.segmentAt(port, netip.Addr{})}, strangers)
		}
	}
	return append(all, passing...)
}

// overLinks returns the packets that switching sends over links, and those that are for a host of this switch.
// Any copy may cross, and a frame for the router beyond a link must.
func (s *search) overLinks(f walk.Flight, e walk.Exit, at *Site) (passing []destination, here fs.Match) {
	macs := []fs.Set{fs.EthDst.Domain()}
	for _, l := range at.links() {
		packets := at.leavingBy(f, e, l.port)
		if !e.End.Spreads() || s.every && l.segment == nil {
			continue
		} else if s.every {
			packets, macs = packets.Intersect(e.AllEdits.Preimage(where(fs.EthDst, fs.Only(l.segment.MAC)))), minus(macs, fs.Only(l.segment.MAC))
		}
		passing = append(passing, destination{home{port: l.port}, packets, toPort(l.port), true})
	}
	return passing, e.AllEdits.Preimage(where(fs.EthDst, macs[0]))
}

// placesOfStrangers returns the ports by which an exit may reach a host whose place nothing declares.
func (s *search) placesOfStrangers(e walk.Exit, at *Site) (ports []fs.Value) {
	switch port := walk.Outport(e.AllEdits); {
	case e.End == lang.Output && port != walk.InputPort:
		return []fs.Value{port}
	case !s.every:
		return at.everyPort(s.addresses, serverPort)
	case e.End == lang.Controller:
		for _, segment := range at.segments {
			ports = append(ports, segment.Ports...)
		}
		return ports
	}
	return []fs.Value{serverPort}
}
