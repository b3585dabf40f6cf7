package pact

import (
	"net/netip"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A trial traces the packets of one judgement, and keeps what that rests on.
type trial struct{ Outcome }

func (t *trial) follower() trace.Follower {
	return trace.Follower{Entered: func(p *fs.Packet) {
		t.Traced = append(t.Traced, p.Pack())
		t.uses(p[fs.InPort])
	}}
}

func (t *trial) uses(port fs.Value) {
	if !slices.Contains(t.Ports, port) {
		t.Ports = append(t.Ports, port)
	}
}

func (t *trial) outcome(fault *Fault) Outcome {
	t.Fault = fault
	return t.Outcome
}

// follow traces a packet, and leaves out the copies that mirrors make of it.
func (t *trial) follow(a trace.Arrival) []trace.Path { return t.withoutCopies(t.follower().Follow(a)) }

func (t *trial) withoutCopies(paths []trace.Path) []trace.Path {
	return slices.DeleteFunc(paths, func(path trace.Path) bool {
		t.uses(path.Last[fs.OutPort])
		last := lastRule(path, false)
		return last.Rule != nil && last.Rule.Actions.End == lang.Next && path.End != string(lang.Drop)
	})
}

func (n *Site) arrival(p fs.Packet) trace.Arrival { return trace.Arrival{Switch: n.sw, Packet: p} }

// maxPasses is how many chains a packet is followed through.
const maxPasses = 8

// deliveries returns a path once for each port that its packet may be for, if the chain leaves that to switching or to a router's resolver.
func (t *trial) deliveries(all *network, path trace.Path) (ends []trace.Path) {
	exits := all.of[path.At].exits(&path)
	if exits == nil || path.Passes() == maxPasses {
		return []trace.Path{path}
	}
	for _, exit := range exits {
		for _, end := range t.withoutCopies(t.follower().Deliver(path, exit, lastRule(path, false).Rule.Actions.End == lang.Normal)) {
			ends = append(ends, t.deliveries(all, end)...)
		}
	}
	return ends
}

// NextHop returns the address that a route has left in a packet's registers.
func NextHop(p *fs.Packet) netip.Addr { return addressesOf(p).read(ruleset.NextHop(p)) }

// exits returns the edits that address the packet of a path to each port that its host may be behind. It returns
// nil unless the path ends in switching, or in a router's resolver.
func (n *Site) exits(path *trace.Path) (exits []fs.Edits) {
	last, resolves := lastRule(*path, false).Rule, path.End == string(lang.Controller)
	if path.End != string(lang.Flood) && (!resolves || !last.Learns) {
		return nil
	}
	ip := addressesOf(path.Last)
	to := ip.read(path.Last[ip.dst])
	if path.Last[fs.Flags].Lo&lang.FlagNextHop != 0 {
		to = NextHop(path.Last)
	}
	by := func(port fs.Value) fs.Edits { return fs.Edits{fs.SetTo(fs.OutPort, port)} }
	for _, l := range n.links() {
		_, there := l.far.neighbors[to]
		if _, here := n.neighbors[to]; !resolves && l.port != path.Last[fs.InPort] && (there && !here || l.segment != nil && l.segment.MAC == path.Last[fs.EthDst]) {
			return []fs.Edits{by(l.port)}
		}
	}
	if host, known := n.neighbors[to]; known {
		return []fs.Edits{append(by(host.Port), fs.SetTo(fs.EthDst, host.MAC))}
	}
	for _, s := range n.segmentsOf(to) {
		for _, port := range some(n.openPorts(s)) {
			exits = append(exits, by(port))
		}
		if resolves {
			exits = append(exits, some(s.Remote)...)
		}
	}
	for i := 0; resolves && i < len(exits); i++ {
		exits[i] = exits[i].Then(fs.Edits{fs.SetTo(fs.EthDst, serverMAC)})
	}
	if exits == nil && !resolves {
		return []fs.Edits{by(serverPort)}
	}
	return exits
}

// openPorts returns those of a segment that a stranger is looked for behind.
func (n *Site) openPorts(s *ruleset.Segment) []fs.Value {
	if open := slices.DeleteFunc(slices.Clone(s.Ports), func(port fs.Value) bool { return n.secured[port] }); len(open) > 0 {
		return open
	}
	return s.Ports
}
