package pact

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// maxClients bounds the requests that are tried for one service.
const maxClients = 256

// IsService reports whether a rule chooses a backend for the connections to an address, or gives connections another source.
// Plumbing is one only where its transaction says where the clients are.
func IsService(txn *ruleset.Header, e *ruleset.Entry) bool {
	c := e.Actions.Choice
	return c != nil && (!e.Quiet && e.Match.Fields()&fs.Registers == 0 || c.Kind == lang.SNAT && txn.Pacts != nil && txn.Pacts.Segments != nil)
}

// A service is the judging of one such rule.
type service struct {
	trial
	*Site
	table    *ruleset.Table
	entry    *ruleset.Entry
	rule     *ruleset.Rule
	kind     lang.Translation
	backends []netip.Addr
	// waiting holds the options that no client has been seen to use, each with the fault that got furthest.
	waiting map[int]*Fault
	// queue holds the clients to try, and served those that an option has worked for.
	queue, served []client
}

// A client is a request, and where it is sent.
type client struct {
	at      *Site
	request fs.Packet
}

func (c client) fault(broken wording.Broken) *Fault { return &Fault{broken, c.request, c.at.sw.Name} }

// placed returns the clients that send some requests. One that would come in by a link is a host of the switch at its far end.
func (n *Site) placed(requests []fs.Packet) (clients []client) {
	for _, p := range requests {
		c := client{n, p}
		if far, linked := n.sw.Beyond(p[fs.InPort], fs.Value{}); linked && far.To != n.sw {
			c.at, c.request[fs.InPort] = n.of[far.To], clientPort
		}
		clients = append(clients, c)
	}
	return clients
}

// Service judges whether some client reaches each of a rule's backends, and gets the reply from the address that it called.
// Of a rule that changes the source it asks only that replies get back.
func (n *Site) Service(t *ruleset.Table, e *ruleset.Entry) Outcome {
	s := n.newService(t, e)
	leak, exhausted := s.tryAll()
	for i := range s.backends {
		if fault := s.waiting[i]; fault != nil {
			if exhausted {
				fault.How = wording.Untried
			}
			return s.outcome(fault)
		}
	}
	if leak == nil && len(s.waiting) == 0 && s.kind != lang.SNAT {
		leak = s.unresolved()
	}
	return s.outcome(leak)
}

func (n *Site) newService(t *ruleset.Table, e *ruleset.Entry) *service {
	c := e.Actions.Choice
	s := &service{Site: n, table: t, entry: e, rule: n.sw.Ref(e).Rule, kind: c.Kind, waiting: map[int]*Fault{}}
	for i, o := range c.Options {
		if s.backends = append(s.backends, addresses{ipv6: c.IPv6}.read(o.Value)); o.IsOffered() {
			s.waiting[i] = nil
		}
	}
	return s
}

// tryAll tries the clients of one site after another, until each option has worked for one.
func (s *service) tryAll() (leak *Fault, exhausted bool) {
	tried := map[fs.Witness][]*Site{}
	for _, at := range append([]*Site{s.Site}, s.sites...) {
		for _, b := range some(s.entry.Match) {
			s.queue = append(s.queue, at.placed(at.clients(b, s.backends))...)
		}
		for ; len(s.queue) > 0; s.queue = s.queue[1:] {
			c := s.queue[0]
			if packed := c.request.Pack(); !slices.Contains(tried[packed], c.at) {
				tried[packed], leak = append(tried[packed], c.at), s.try(c)
			}
			if done := leak != nil || len(s.waiting) == 0; done || len(tried) == maxClients {
				return leak, !done
			}
		}
	}
	return nil, false
}

// retry queues the clients that may get past where a client's request was lost.
func (s *service) retry(c client, path trace.Path) {
	free := senderFields
	if s.kind == lang.SNAT {
		free |= 1<<fs.IP4Dst | 1<<fs.IP6Dst | 1<<fs.IPProto | 1<<fs.DstPort
	}
	s.queue = append(s.queue, c.at.placed(c.at.letThrough(c.request, path, free))...)
	if _, single := s.entry.Match[0].Get(fs.DstPort).Single(); single || s.kind == lang.SNAT {
		return
	}
	// A range of ports is translated by a shift, and one port of it that works is enough.
	sent := c.request[fs.DstPort].Lo
	for _, other := range c.at.letThrough(*path.Last, path, 1<<fs.DstPort) {
		if c.request[fs.DstPort] = fs.V(sent + other[fs.DstPort].Lo - path.Last[fs.DstPort].Lo); s.entry.Match.Has(&c.request) {
			s.queue = append(s.queue, c)
		}
	}
}

// hits yields the paths of a request that hit the rule, each with the option that it takes, and the others with -1.
func (s *service) hits(c client) iter.Seq2[int, trace.Path] {
	return func(yield func(int, trace.Path) bool) {
		for _, first := range s.follow(c.at.arrival(c.request)) {
			paths := []trace.Path{first}
			if s.optionOf(first) < 0 {
				paths = s.deliveries(s.network, first) // Switching may take it to the rule's switch.
			}
			for _, path := range paths {
				if !yield(s.optionOf(path), path) {
					return
				}
			}
		}
	}
}

func (s *service) optionOf(path trace.Path) int {
	if at := slices.IndexFunc(path.Hops, func(h trace.Hop) bool { return h.Rule == s.rule }); at >= 0 {
		return path.Hops[at].Option
	}
	return -1
}

// try follows one request and its replies. It returns a fault that holds whatever other clients get.
func (s *service) try(c client) (leak *Fault) {
	for option, path := range s.hits(c) {
		if option < 0 {
			s.missed(c, path)
		}
		if _, waits := s.waiting[option]; !waits {
			continue
		}
		fault := s.connect(c, path)
		if fault == nil {
			delete(s.waiting, option)
			s.served, leak = append(s.served, c), s.leak(c, path)
		}
		if found := cmp.Or(fault, leak); found != nil {
			found.Backend = s.describe(option)
		}
		if leak != nil {
			return leak
		} else if fault != nil && (s.kind != lang.SNAT || fault.IsReply) {
			s.note(option, fault)
		}
	}
	return nil
}

// missed deals with a request that has not come to the rule. What takes it in any other way than by a drop has a finding of its own.
func (s *service) missed(c client, path trace.Path) {
	how, by, lost := dropped(path)
	blocked := how == wording.Blocked && by.Txn.Name != s.table.Txn
	if lost && (blocked || path.At != s.sw) {
		s.retry(c, path)
	}
	for option := range s.waiting {
		if blocked && s.kind != lang.SNAT {
			s.note(option, c.fault(wording.Broken{How: how, By: by}))
		}
	}
}

func (s *service) describe(option int) string {
	switch s.kind {
	case lang.Select:
		return "a backend"
	case lang.SNAT:
		return "what its clients call"
	}
	return "the backend " + s.backends[option].String()
}

// note keeps the fault that got furthest. Of two that got as far, a client that is blocked says less than one that is not.
func (s *service) note(option int, fault *Fault) {
	progress := func(f *Fault) (n int) {
		for _, step := range []bool{f.IsReply, f.Backend != "", !f.IsError()} {
			if n <<= 1; step {
				n++
			}
		}
		return n
	}
	if best := s.waiting[option]; best == nil || progress(fault) > progress(best) {
		s.waiting[option] = fault
	}
}

// homeless returns a request without its source, so that [Site.within] finds it a segment.
func homeless(request fs.Packet) fs.Packet {
	request[addressesOf(&request).src] = fs.Value{}
	return request
}

// connect returns what goes wrong with a request that has hit the rule, or with its reply.
func (s *service) connect(c client, path trace.Path) (fault *Fault) {
	for _, end := range s.deliveries(s.network, path) {
		switch how, by, lost := dropped(end); {
		case isOpaque(end):
			return nil
		case lost:
			if how != wording.Unrouted {
				s.retry(c, end)
			}
			fault = cmp.Or(fault, c.fault(wording.Broken{How: how, By: by, Translator: s.translator(end.Last)}))
		case end.End != string(lang.Output) || s.kind == lang.Select || end.IsAnswer:
			return nil // A module has it, its reply need not come this way, or it has been answered.
		default:
			var others []client
			if fault, others = s.answer(c, end.Reply()); fault == nil {
				return nil
			}
			s.queue = append(s.queue, others...)
		}
	}
	return fault
}

// translator returns an earlier transaction that has a service for a packet.
func (s *service) translator(p *fs.Packet) *ruleset.Header {
	for _, t := range s.sw.Tables[:s.table.Siblings[0].Index] {
		if hit := t.First(p); hit != nil && IsService(t.Header, hit) {
			return t.Header
		}
	}
	return nil
}

// answer returns what goes wrong with a reply, and the clients for which it may not.
func (s *service) answer(c client, reply trace.Arrival) (fault *Fault, others []client) {
	ip := addressesOf(&c.request)
	for _, path := range s.follow(reply) {
		for _, end := range s.deliveries(s.network, path) {
			how, by, lost := dropped(end)
			switch {
			case isOpaque(end):
				return nil, nil
			case lost && how != wording.Unrouted:
				for _, other := range s.of[end.At].letThrough(*end.Last, end, 1<<ip.dst) {
					others = append(others, c.as(other[ip.dst], c.request[fs.SrcPort])...)
				}
			case lost:
			case end.Last[ip.src] != c.request[ip.dst] || end.Last[ip.dst] != c.request[ip.src]:
				how, by = wording.Untranslated, lastRule(end, false)
			case path.End == string(lang.Output) && (end.At != c.at.sw || end.Last[fs.OutPort] != c.request[fs.InPort]):
				moved := client{s.of[end.At], c.request} // It may work for a client behind the port that the reply leaves by.
				moved.request[fs.InPort] = end.Last[fs.OutPort]
				others = append(others, moved)
			default:
				return nil, nil
			}
			fault = c.fault(wording.Broken{How: how, By: by, IsReply: true})
		}
	}
	return fault, others
}

// as returns the client with another address and port, wherever such a host may be.
func (c client) as(address, port fs.Value) []client {
	c.request[fs.SrcPort] = port
	return c.at.placed(c.at.within(homeless(c.request), fs.Box{{Field: addressesOf(&c.request).src, Set: fs.Only(address)}}, senderFields))
}

// unresolved returns a fault if the service's address is in a segment's subnet, and nobody answers for it there.
func (s *service) unresolved() (fault *Fault) {
	sample := request(s.entry.Match[0])
	ip := addressesOf(&sample)
	address := ip.read(sample[ip.dst])
	_, single := s.entry.Match[0].Get(ip.dst).Single()
	if _, known := s.neighbors[address]; known || !single {
		return nil
	}
	for _, segment := range s.segmentsOf(address) {
		for _, port := range some(segment.Ports) {
			question := client{s.Site, s.solicitation(address, port, segment.VLAN)}
			if slices.ContainsFunc(s.follow(s.arrival(question.request)), isAnswered) {
				return nil
			}
			fault = cmp.Or(fault, question.fault(wording.Broken{How: wording.Unresolved, Address: address}))
		}
	}
	return fault
}
