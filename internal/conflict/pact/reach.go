package pact

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A Miss is how the connections on a path break a [ruleset.Reach].
type Miss struct {
	wording.Broken
	Path walk.Path
	// reply makes the reply from the request, if that is what goes wrong.
	reply fs.Edits
}

// A search follows all the connections of an expectation, of one version of IP. Its methods return true to end it.
type search struct {
	*Network
	*atlas
	w     *walk.Walker
	reach *ruleset.Reach
	// targets holds the addresses of the reach.
	targets fs.Set
	tested  fs.Fields

	miss       *Miss
	unfollowed bool
}

var (
	families = map[bool]fs.Match{false: lang.MustMatch("ip4"), true: lang.MustMatch("ip6")}
	// openings leaves out the later packets of a connection.
	openings = lang.MustMatch("!ct.est && !ct.rel && !ct.rpl && !ct.admitted")
)

// Breaking looks for a connection of a match that breaks a reach, and leaves its first packet in the walker. Only the packets in scope
// and outside avoid count. If it finds none, unfollowed says that some go where it cannot follow them.
func (n *Network) Breaking(w *walk.Walker, reach *ruleset.Reach, match, scope, avoid fs.Match) (miss *Miss, unfollowed bool) {
	tested := ruleset.TestedBy(n.sw.Tables) | ruleset.TestedBy(n.sw.Egress)
	for _, ip := range []addresses{ipv4, ipv6} {
		s := &search{Network: n, atlas: n.atlas(ip), w: w, reach: reach, targets: ip.covering(reach.Addresses), tested: tested}
		if reach.Ports == nil && s.targets.IsEmpty() && !match.Fields().Has(ip.src) && !match.Fields().Has(ip.dst) {
			continue // Its targets say which version it is about.
		}
		for _, b := range match.Intersect(families[ip.ipv6]) {
			from, follow := fs.Match{b}.Intersect(openings), s.opens
			if !reach.Never {
				from, follow = s.requests(b), s.connects
			}
			for _, start := range from.Intersect(fs.Match{walk.Entering(tested | 1<<fs.CtState)}).Intersect(scope) {
				if follow(walk.Path{Box: start, Demands: &walk.Demand{Avoid: avoid}}) {
					return s.miss, false
				}
			}
		}
		unfollowed = unfollowed || s.unfollowed
	}
	return nil, unfollowed
}

// breaks ends the search if a path has a packet.
func (s *search) breaks(p walk.Path, how wording.Fault, by *ruleset.Entry, reply fs.Edits) bool {
	if !s.w.Solve(p) {
		return s.w.Exhausted()
	}
	s.miss = &Miss{wording.Broken{How: how, IsReply: reply != nil}, p, reply}
	if by != nil {
		s.miss.By = s.sw.Ref(by)
	}
	return true
}

// opens looks for a packet that is delivered to a target.
func (s *search) opens(start walk.Path) bool {
	return s.crossing(start, nil, 0, func(p walk.Path, e walk.Exit) bool {
		return s.atTargets(p, e, func(p walk.Path, to home) bool {
			return s.egress(p, e, to.port, func(p walk.Path, _ fs.Edits, leaves bool) bool {
				return leaves && s.breaks(p, wording.Delivered, e.Rule, nil)
			})
		})
	})
}

// connects looks for a request that is not delivered to a target, or whose reply does not get back.
func (s *search) connects(start walk.Path) bool {
	return s.crossing(start, nil, 0, func(p walk.Path, e walk.Exit) bool {
		if !e.Forwarded {
			return s.breaks(p, wording.Undelivered, nil, nil)
		}
		var delivered fs.Match
		for _, to := range s.destinations(p, e) {
			delivered = append(delivered, to.packets...)
		}
		return s.breaks(p.Demanding(walk.Demand{Avoid: delivered}), wording.Misdelivered, e.Rule, nil) ||
			s.atTargets(p, e, func(p walk.Path, to home) bool {
				return s.egress(p, e, to.port, func(p walk.Path, _ fs.Edits, leaves bool) bool {
					if !leaves {
						return s.breaks(p, wording.Undelivered, nil, nil)
					}
					return s.w.Solve(p) && s.replies(p, e, to)
				})
			})
	})
}

// A destination is a target's home, with the entering packets of an exit that are for it.
type destination struct {
	home
	packets fs.Match
}

// destinations returns the homes of targets that the packets of an exit may be for.
func (s *search) destinations(p walk.Path, e walk.Exit) (all []destination) {
	addressed := e.AllEdits.Then(s.chosenHop(p, e))
	add := func(h home, addresses fs.Set) {
		if packets := addressed.Preimage(where(s.dst, addresses)); packets.Overlaps(fs.Match{p.Box}) {
			all = append(all, destination{h, packets.Intersect(s.leavingBy(e, h.port))})
		}
	}
	for _, h := range s.homes {
		if slices.Contains(s.reach.Ports, h.port) {
			add(h, h.addresses)
		} else {
			add(h, h.addresses.Intersect(s.targets))
		}
	}
	for _, port := range s.reach.Ports {
		others := []fs.Set{s.dst.Domain()}
		for _, h := range s.homes {
			// A flood is for a host where it is, but any copy of it counts as reaching a port.
			if h.port == port || !s.reach.Never && e.Rule.Actions.End != lang.Output {
				others = minus(others, h.addresses)
			}
		}
		for _, addresses := range others {
			add(home{port: port, segment: s.segmentAt(port, netip.Addr{})}, addresses)
		}
	}
	for _, port := range s.placesOfStrangers(e) {
		add(home{port: port, segment: s.segmentAt(port, netip.Addr{})}, s.homeless.Intersect(s.targets))
	}
	return all
}

// placesOfStrangers returns the ports by which an exit may reach a host whose place nothing declares.
func (s *search) placesOfStrangers(e walk.Exit) (ports []fs.Value) {
	switch port := walk.Outport(e.AllEdits); {
	case !s.homeless.Overlaps(s.targets):
		return nil
	case e.Rule.Actions.End == lang.Output && port != walk.InputPort:
		return []fs.Value{port}
	case s.reach.Never:
		return s.everyPort()
	case e.Rule.Actions.End == lang.Controller:
		for _, segment := range s.segments {
			ports = append(ports, segment.Ports...)
		}
		return ports
	}
	return []fs.Value{serverPort}
}

func (s *search) atTargets(p walk.Path, e walk.Exit, then func(walk.Path, home) bool) bool {
	return slices.ContainsFunc(s.destinations(p, e), func(to destination) bool {
		return !s.w.Spend(1) || s.w.Narrow(p, nil, to.packets, func(p walk.Path) bool { return then(p, to.home) })
	})
}

// chosenHop returns the edit that puts a backend in the place of the destination, if a balancer has made it the next hop.
func (s *search) chosenHop(p walk.Path, e walk.Exit) fs.Edits {
	var made fs.Packet
	e.AllEdits.Apply(&made)
	for step := p.Steps; step != nil && made[fs.Flags].Lo&lang.FlagNextHop != 0; step = step.Prev {
		if c := step.Rule.Actions.Choice; c != nil && c.Kind == lang.Select {
			return fs.Edits{fs.SetTo(s.dst, nextHop(&made).And(fs.Ones(s.dst.Width())))}
		}
	}
	return nil
}

// Explain adds to a miss the rule that drops its packet, if one does, and what else a finding names.
func (n *Network) Explain(m *Miss, request fs.Packet) (broken wording.Broken, causes []ruleset.Ref) {
	broken = m.Broken
	if m.How == wording.Undelivered {
		m.reply.Apply(&request)
		for _, path := range n.follow(request) {
			for _, end := range n.deliveries(path) {
				if how, by, lost := dropped(end); lost && broken.By.Rule == nil {
					broken.How, broken.By = how, by
				}
			}
		}
	}
	if broken.By.Rule != nil {
		causes = append(causes, broken.By)
	}
	for step := m.Path.Steps; step != nil; step = step.Prev {
		if ref := n.sw.Ref(step.Rule); step.Rule.Actions.Choice != nil && !slices.Contains(causes, ref) {
			causes = append(causes, ref)
		}
	}
	return broken, causes
}
