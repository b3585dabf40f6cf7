package pact

import (
	"strings"

	"github.com/flowpact/flowpact/internal/conflict/trace"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A Trace is what a network does with one packet, and with the replies to it.
type Trace struct {
	// Packet is the packet as it was understood. Addressed says that it was given its router's MAC.
	Packet    string
	Addressed bool
	// Paths has one element, unless a rule chooses among backends or makes copies.
	Paths []Leg
}

// A Leg is one path of a packet. It has a Reply if the packet opens a connection, and may get to a host.
type Leg struct {
	trace.Path
	Reply *Reply
}

// A Reply is what a host sends back.
type Reply struct {
	Packet string
	// Assumed says that the request has not been given a port, so that the reply's is one that its host may be behind.
	Assumed bool
	Paths   []trace.Path
}

// Trace follows the packet that a match describes, and its replies.
func (n *Site) Trace(text string) (Trace, error) {
	p, err := lang.ParsePacket(text)
	if err != nil {
		return Trace{}, err
	}
	traced := Trace{Addressed: !strings.Contains(text, "eth.") && n.address(&p)}
	traced.Packet = n.spell(&p)
	for _, path := range n.sw.Trace(p, !strings.Contains(text, "ip4.src") && !strings.Contains(text, "ip6.src")) {
		leg := Leg{Path: path}
		if opens(&p) && len(traced.Paths) < maxPorts {
			leg.Reply = n.replyTo(path)
		}
		traced.Paths = append(traced.Paths, leg)
	}
	return traced, nil
}

func (n *Site) spell(p *fs.Packet) string {
	text := lang.FormatPacket(p, 0)
	for _, txn := range n.sw.Transactions {
		text = txn.Names().Spell(text)
	}
	return text
}

// address gives an IP packet the MAC of its segment's router, if its sender would, and reports whether it has.
func (n *Site) address(p *fs.Packet) bool {
	ip := addressesOf(p)
	to := ip.read(p[ip.dst])
	s := n.segmentAt(p[fs.InPort], ip.read(p[ip.src]))
	if s == nil || !families[ip.ipv6].Has(p) || !usableOf[ip].Has(p[ip.dst]) {
		return false
	}
	for o := range n.ownersOn(p[fs.InPort], s) {
		if o.Address == to {
			p[fs.EthDst] = o.MAC
			return true
		}
	}
	if !holds(s, to) {
		p[fs.EthDst] = s.MAC
	}
	return !holds(s, to)
}

// requests holds the packets that a host answers.
var requests = lang.MustMatch("ct.new && !ip.later_frag && (tcp || udp || sctp || icmp4.type == 8 || icmp6.type == 128)")

func opens(p *fs.Packet) bool {
	ip := addressesOf(p)
	return requests.Has(p) && usableOf[ip].Has(p[ip.src]) && usableOf[ip].Has(p[ip.dst])
}

func (n *Site) replyTo(path trace.Path) *Reply {
	if by := lastRule(path, false).Rule; path.IsAnswer || path.Opaque || by == nil || by.Actions.End == lang.Next {
		return nil
	}
	for _, end := range new(trial).deliveries(n.network, path) {
		if end.End == string(lang.Output) && !isOpaque(end) {
			reply := end.Reply()
			return &Reply{n.spell(&reply.Packet), path.End != end.End, trace.Follower{Verbose: true}.Follow(reply)}
		}
	}
	return nil
}
