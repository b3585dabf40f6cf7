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

// maxClients bounds the requests that are tried for one service.
const maxClients = 256

// IsService reports whether a rule chooses a backend for the connections to an address.
func IsService(e *ruleset.Entry) bool {
	c := e.Actions.Choice
	return c != nil && c.Kind != lang.SNAT && !e.Quiet && e.Match.Fields()&fs.Registers == 0
}

// A service is the judging of one such rule.
type service struct {
	*Network
	table    *ruleset.Table
	entry    *ruleset.Entry
	rule     *ruleset.Rule
	backends []netip.Addr
	// waiting holds the options that no client has been seen to use, each with the fault that got furthest.
	waiting map[int]*Fault
	queue   []fs.Packet
	tried   map[fs.Packet]bool
}

// Service judges whether some client reaches each of a rule's backends, and gets the reply from the address that it called.
func (n *Network) Service(t *ruleset.Table, e *ruleset.Entry) Outcome {
	if slices.ContainsFunc(n.segments, func(s *ruleset.Segment) bool { return s.Partial }) {
		return Outcome{}
	}
	c := e.Actions.Choice
	s := &service{Network: n, table: t, entry: e, rule: n.sw.Ref(e).Rule, waiting: map[int]*Fault{}, tried: map[fs.Packet]bool{}}
	for i, o := range c.Options {
		if s.backends = append(s.backends, addresses{ipv6: c.IPv6}.read(o.Value)); o.IsOffered() {
			s.waiting[i] = nil
		}
	}
	for _, b := range e.Match[:min(len(e.Match), maxPorts)] {
		s.queue = append(s.queue, n.clients(b, s.backends)...)
	}
	first := s.queue[0]
	var leak *Fault
	for len(s.queue) > 0 && len(s.waiting) > 0 && leak == nil {
		if len(s.tried) == maxClients {
			return n.outcome(nil)
		}
		p := s.queue[0]
		if s.queue = s.queue[1:]; !s.tried[p] {
			s.tried[p] = true
			leak = s.try(p)
		}
	}
	for i := range c.Options {
		if fault := s.waiting[i]; fault != nil {
			return n.outcome(fault)
		}
	}
	if leak == nil && len(s.waiting) == 0 {
		leak = s.unresolved(first)
	}
	return n.outcome(leak)
}

// try follows one request and its replies. It returns a fault that holds whatever other clients get.
func (s *service) try(request fs.Packet) (leak *Fault) {
	for _, path := range s.follow(request) {
		at := slices.IndexFunc(path.Hops, func(h trace.Hop) bool { return h.Rule == s.rule })
		if at < 0 {
			// What takes the request from the rule in any other way has a finding of its own.
			if how, by, lost := dropped(path); lost && how == wording.Blocked && by.Txn.Name != s.table.Txn {
				s.queue = append(s.queue, s.letThrough(request, path, senderFields)...)
				for option := range s.waiting {
					s.note(option, &Fault{wording.Broken{How: how, By: by}, request})
				}
			}
			continue
		}
		option := path.Hops[at].Option
		if _, waits := s.waiting[option]; !waits {
			continue
		}
		if fault := s.connect(request, path); fault != nil {
			fault.Backend = s.describe(option)
			s.note(option, fault)
			continue
		}
		delete(s.waiting, option)
		if len(s.segments) == 0 && len(s.tried) > 1 {
			continue // Raw rules carry only some clients and nothing says which are meant, so another's reply proves no fault.
		}
		if leak = s.leak(request, path); leak != nil {
			leak.Backend = s.describe(option)
			return leak
		}
	}
	return nil
}

func (s *service) describe(option int) string {
	if s.entry.Actions.Choice.Kind == lang.Select {
		return "a backend"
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

// connect returns what goes wrong with a request that has been given a backend, or with its reply.
func (s *service) connect(request fs.Packet, path trace.Path) (fault *Fault) {
	if isOpaque(path, &request) {
		return nil
	}
	for _, end := range s.deliveries(path) {
		if how, by, lost := dropped(end); lost {
			if how != wording.Unrouted {
				s.queue = append(s.queue, s.letThrough(request, end, senderFields)...)
			}
			if fault == nil {
				fault = &Fault{wording.Broken{How: how, By: by}, request}
			}
			continue
		}
		if end.End != string(lang.Output) || s.entry.Actions.Choice.Kind == lang.Select || lang.SendsBack(lastRule(end, false).Rule.Actions.Edits) {
			return nil // A module has it, its reply need not come this way, or it has been answered.
		}
		if fault = s.answer(request, s.replyTo(request, end)); fault == nil {
			return nil
		}
	}
	return fault
}

// deliveries returns a path once for each port that its packet may be for, if the chain leaves that to switching or to a router's resolver.
func (n *Network) deliveries(path trace.Path) (ends []trace.Path) {
	last := lastRule(path, false).Rule
	if path.End != string(lang.Flood) && (path.End != string(lang.Controller) || !last.Learns) {
		return []trace.Path{path}
	}
	ip := addressesOf(path.Last)
	to := ip.read(path.Last[ip.dst])
	if path.Last[fs.Flags].Lo&lang.FlagNextHop != 0 {
		to = ip.read(nextHop(path.Last))
	}
	var ports []fs.Value
	for _, s := range n.segmentsOf(to) {
		ports = append(ports, some(s.Ports)...)
	}
	if host, known := n.neighbors[to]; known {
		ports, path.Last = []fs.Value{host.Port}, new(*path.Last)
		path.Last[fs.EthDst] = host.MAC
	} else if ports == nil && path.End == string(lang.Controller) {
		return []trace.Path{path}
	} else if ports == nil {
		ports = []fs.Value{serverPort}
	}
	for _, port := range ports {
		ends = append(ends, n.sw.Deliver(path, port, last.Actions.End == lang.Normal))
	}
	return ends
}

// nextHop reads registers 4 to 7, of which IPv4 uses the last.
func nextHop(p *fs.Packet) fs.Value {
	return fs.Value{Hi: p[fs.Reg0+4].Lo<<32 | p[fs.Reg0+5].Lo, Lo: p[fs.Reg0+6].Lo<<32 | p[fs.Reg0+7].Lo}
}

// replyTo returns the reply to a request that has been delivered, as it enters the chain. A second translation is undone by then.
func (n *Network) replyTo(request fs.Packet, delivered trace.Path) (reply fs.Packet) {
	sent, translated, ip := delivered.Last, delivered.Chosen[0], addressesOf(&request)
	reply = request
	reply[fs.InPort], reply[fs.VlanTCI], reply[fs.EthSrc], reply[fs.EthDst] = sent[fs.OutPort], sent[fs.VlanTCI], sent[fs.EthDst], sent[fs.EthSrc]
	reply[ip.src], reply[ip.dst], reply[fs.SrcPort], reply[fs.DstPort] = translated[ip.dst], translated[ip.src], translated[fs.DstPort], translated[fs.SrcPort]
	reply[fs.CtState], reply[fs.CtMark] = fs.V(lang.AnswerState), fs.V(1<<lang.AdmittedBit)
	reply[fs.CtSrc], reply[fs.CtDst], reply[fs.CtSrcPort], reply[fs.CtDstPort] = request[ip.src], request[ip.dst], request[fs.SrcPort], request[fs.DstPort]
	if !reply[fs.TCPFlags].IsZero() {
		reply[fs.TCPFlags] = fs.V(tcpSYN | tcpACK)
	}
	if sent[fs.EthDst] == request[fs.EthDst] && len(n.segments) > 0 {
		reply[fs.EthSrc] = serverMAC // The resolver had yet to address it.
	}
	return reply
}

const tcpACK = 0x10

// answer returns what goes wrong with a reply.
func (s *service) answer(request, reply fs.Packet) (fault *Fault) {
	ip := addressesOf(&request)
	for _, path := range s.follow(reply) {
		if isOpaque(path, &reply) {
			return nil
		}
		for _, end := range s.deliveries(path) {
			how, by, lost := dropped(end)
			switch {
			case lost && how != wording.Unrouted:
				for _, other := range s.letThrough(reply, end, 1<<ip.dst) {
					request[ip.src] = other[ip.dst]
					s.queue = append(s.queue, s.within(homeless(request), fs.Box{{Field: ip.src, Set: fs.Only(request[ip.src])}}, senderFields)...)
				}
			case lost:
			case end.Last[ip.src] != reply[fs.CtDst]:
				how, by = wording.Untranslated, lastRule(end, false)
			case path.End == string(lang.Output) && end.Last[fs.OutPort] != request[fs.InPort]:
				moved := request // It may work for a client behind the port that the reply leaves by.
				moved[fs.InPort] = end.Last[fs.OutPort]
				s.queue = append(s.queue, moved)
			default:
				return nil
			}
			fault = &Fault{wording.Broken{How: how, By: by, IsReply: true}, reply}
		}
	}
	return fault
}

// homeless returns a request without its source, so that [Network.within] finds it a segment.
func homeless(request fs.Packet) fs.Packet {
	request[addressesOf(&request).src] = fs.Value{}
	return request
}

// leak looks for a client whose replies an earlier rule carries off before they are translated back.
func (s *service) leak(request fs.Packet, path trace.Path) (fault *Fault) {
	if s.entry.Actions.Choice.Kind == lang.Select || isOpaque(path, &request) {
		return nil
	}
	ip := addressesOf(&request)
	for _, end := range s.deliveries(path) {
		if end.End != string(lang.Output) {
			continue
		}
		reply := s.replyTo(request, end)
		free := fs.FieldsOf(ip.dst, fs.DstPort)
		for _, t := range s.sw.Tables[:s.table.Siblings[0].Index] {
			t.Rules.Overlapping(reply.Box().Free(free), ruleset.AnyForward, func(e *fs.Entry[*ruleset.Entry]) bool {
				for _, other := range append(s.within(reply, e.Box, free), reply) {
					if found := s.answer(request, other); found != nil && found.How == wording.Untranslated && !found.By.Rule.Quiet {
						fault = found
					}
				}
				return fault == nil
			})
		}
	}
	return fault
}

// unresolved returns a fault if the service's address is in a segment's subnet, and nobody answers for it there.
func (s *service) unresolved(request fs.Packet) *Fault {
	ip := addressesOf(&request)
	address := ip.read(request[ip.dst])
	if _, single := s.entry.Match[0].Get(ip.dst).Single(); !single {
		return nil
	}
	if _, known := s.neighbors[address]; known {
		return nil
	}
	var fault *Fault
	for _, segment := range s.segmentsOf(address) {
		for _, port := range some(segment.Ports) {
			question := s.solicitation(address, port, segment.VLAN)
			if slices.ContainsFunc(s.follow(question), func(path trace.Path) bool { return isAnswered(path) || isOpaque(path, &question) }) {
				return nil
			}
			if fault == nil {
				fault = &Fault{wording.Broken{How: wording.Unresolved, Address: address}, question}
			}
		}
	}
	return fault
}
