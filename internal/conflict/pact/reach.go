package pact

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A Miss is how the connections on a path break a [ruleset.Reach].
type Miss struct {
	wording.Broken
	Path walk.Path
}

// A search follows all the connections of an expectation, of one version of IP. Its methods return true to end it.
type search struct {
	traveller
	addresses
	reach *ruleset.Reach
	// targets holds the addresses of the reach.
	targets fs.Set
	tested  fs.Fields
	// why says what has last gone wrong.
	why  wording.Broken
	miss *Miss
}

var (
	families = map[bool]fs.Match{false: lang.MustMatch("ip4"), true: lang.MustMatch("ip6")}
	// openings leaves out the later packets of a connection.
	openings = lang.MustMatch("!ct.est && !ct.rel && !ct.rpl && !ct.admitted")
)

// Breaking looks for a connection of a match that breaks a reach, and leaves its first packet in the walker. Only the packets in scope and outside avoid count.
func (n *Site) Breaking(w *walk.Walker, reach *ruleset.Reach, match, scope, avoid fs.Match) *Miss {
	for _, ip := range []addresses{ipv4, ipv6} {
		s := &search{traveller: traveller{w, !reach.Never, anyField}, addresses: ip, reach: reach, targets: ip.covering(reach.Addresses), tested: n.Tested()}
		if reach.Ports == nil && s.targets.IsEmpty() && !match.Fields().Has(ip.src) && !match.Fields().Has(ip.dst) {
			continue // Its targets say which version it is about.
		}
		for _, b := range n.FromHosts(match).Intersect(families[ip.ipv6]) {
			from := fs.Match{b}.Intersect(openings)
			if !reach.Never {
				from = s.requests(n, b, match.Fields())
			}
			for _, start := range from.Intersect(fs.Match{walk.Entering(s.tested | 1<<fs.CtState)}).Intersect(scope) {
				if s.follow(walk.Flight{Path: walk.Path{Box: start, Demands: &walk.Demand{Avoid: avoid}}}, stop{Site: n}, s.breaks) {
					return s.miss
				}
			}
		}
	}
	return nil
}

// breaks ends the search if a path has a packet.
func (s *search) breaks(p walk.Path) bool {
	if s.w.Solve(p) {
		s.miss = &Miss{s.why, p}
	}
	return s.miss != nil || s.w.Exhausted()
}

// because returns a failure that first notes its cause.
func (s *search) because(how wording.Fault, by ruleset.Ref, isReply bool, failed failure) failure {
	return func(p walk.Path) bool {
		if !s.w.Feasible(p) {
			return s.w.Exhausted()
		}
		s.why = wording.Broken{How: how, By: by, IsReply: isReply}
		return failed(p)
	}
}

// follow takes requests through one chain. It looks for one that is delivered to a target or, if all must
// be, for one that is not, or whose reply does not get back.
func (s *search) follow(f walk.Flight, at stop, failed failure) bool {
	s.why = wording.Broken{How: wording.Undelivered}
	return s.cross(f, at.Site, failed, func(f walk.Flight, e walk.Exit, failed failure) bool {
		lost := s.because(wording.Undelivered, ruleset.Ref{}, false, failed)
		if !e.Forwarded {
			return lost(f.Path)
		}
		by, all := at.sw.Ref(e.Rule), s.destinations(f, e, at.Site)
		var placed fs.Match
		for _, to := range all {
			placed = append(placed, to.packets...)
		}
		elsewhere := s.because(wording.Misdelivered, by, false, failed)
		return s.every && elsewhere(f.Demanding(walk.Demand{Avoid: placed})) || slices.ContainsFunc(all, func(to destination) bool {
			return !s.w.Spend(1) || s.w.Narrow(f.Path, nil, to.packets, func(p walk.Path) bool {
				f := f
				f.Path = p
				delivered := func(f walk.Flight) bool {
					if !s.every {
						return s.because(wording.Delivered, by, false, s.breaks)(f.Path)
					}
					return s.w.Feasible(f.Path) && s.replies(f, at.with(f), to.home, failed)
				}
				switch {
				case slices.Contains(s.reach.Ports, to.port):
					return s.egress(f, e, at.Site, to.out, lost, delivered)
				case to.passing:
					delivered = func(f walk.Flight) bool { return s.every && elsewhere(f.Path) }
				}
				return s.leave(f, e, at, to.out, lost, func(f walk.Flight, next stop, _ failure) bool { return s.follow(f, next, failed) }, delivered)
			})
		})
	})
}

// Explain adds to a miss the rule that drops its packet, if one does, and what else a finding names.
func (n *Site) Explain(m *Miss, request fs.Packet) (broken wording.Broken, causes []ruleset.Ref) {
	broken = m.Broken
	var t trial
	var translations []ruleset.Ref
	var follow func(a trace.Arrival, isReply bool)
	follow = func(a trace.Arrival, isReply bool) {
		for _, path := range t.follow(a) {
			for _, end := range t.deliveries(n.network, path) {
				switch how, by, lost := dropped(end); {
				case lost && isReply == m.IsReply && m.How == wording.Undelivered && broken.By.Rule == nil:
					broken.How, broken.By = how, by
				case !lost && !isReply && m.IsReply:
					follow(end.Reply(), true)
				}
				for _, hop := range end.Hops {
					if ref := (ruleset.Ref{Txn: hop.Txn, Rule: hop.Rule}); !isReply && took(m.Path.Steps, hop.Rule) && !slices.Contains(translations, ref) {
						translations = append(translations, ref)
					}
				}
			}
		}
	}
	if follow(n.arrival(request), false); broken.By.Rule != nil {
		causes = append(causes, broken.By)
	}
	return broken, append(causes, translations...)
}

// took reports whether a rule makes a choice that is among some steps.
func took(steps *walk.Step, r *ruleset.Rule) bool {
	for ; steps != nil && r != nil && r.Actions.Choice != nil; steps = steps.Prev {
		if steps.Rule.Actions.Same(r.Actions) {
			return true
		}
	}
	return false
}
