package moduletest

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"
	"time"

	"github.com/gopacket/gopacket/layers"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/conflict/pact"
	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/frames"
)

// An Arrival is where the first packet of a connection ends.
type Arrival struct {
	// Delivered is false if it is dropped, or kept by a module.
	Delivered bool
	// Port is the one that it leaves by. It is empty for a packet that is switched or flooded.
	Port string
	// From and To are its ends there, after any translation.
	From, To netip.AddrPort
	// Answered says that the reply gets back out of the chain.
	Answered bool
	// DroppedBy is the rule that drops the packet or its reply, as "transaction/id".
	DroppedBy string
}

// Connect sends the first packet of a connection through the chain, and then its reply. The packet is written as
// for "flowpact trace". A reactor that either is sent to gets it, if it is TCP or UDP, and what that
// learns or adds holds for the next. Where a rule chooses among backends, it takes the first.
func (c *Controller) Connect(packet module.Match) Arrival {
	c.t.Helper()
	return c.ConnectAll(packet)[0]
}

// ConnectAll is [Controller.Connect], with an arrival for each backend or copy.
func (c *Controller) ConnectAll(packet module.Match) (arrivals []Arrival) {
	c.t.Helper()
	c.settle()
	chain, err := c.core.policy.Load().FindChain("")
	if err != nil {
		c.t.Fatal(err)
	}
	learnt := func(*conflict.Node) trace.Learnt { return learntRules{c} }
	traced, err := (&conflict.Node{Chain: chain.Rules}).Live(halt.Signal{}, c.core.Dynamic().Holds, learnt).Trace(string(packet))
	if err != nil {
		c.t.Fatalf("the packet %s: %v", packet, err)
	}
	for _, leg := range traced.Paths {
		arrivals = append(arrivals, arrivalOf(leg))
	}
	hops := traced.Paths[0].Hops
	if reply := traced.Paths[0].Reply; reply != nil && len(reply.Paths) > 0 {
		hops = slices.Concat(hops, reply.Paths[0].Hops)
	}
	for _, hop := range hops {
		c.handOver(hop)
	}
	c.settle()
	return arrivals
}

func arrivalOf(leg pact.Leg) Arrival {
	a := Arrival{Port: leg.Port, DroppedBy: dropper(leg.Path)}
	if a.Delivered = leg.End != string(lang.Drop) && (leg.End != string(lang.Controller) || leg.Reply != nil); !a.Delivered {
		return a
	}
	a.From, a.To = endsOf(leg.Last)
	if leg.Reply == nil {
		return a
	}
	if reply, err := lang.ParsePacket(leg.Reply.Packet); err == nil && leg.End == string(lang.Controller) {
		a.Port = fs.PortName(reply[fs.InPort]) // A router holds it until it has found its neighbour there.
	}
	for _, path := range leg.Reply.Paths {
		a.Answered, a.DroppedBy = a.Answered || path.End != string(lang.Drop), cmp.Or(a.DroppedBy, dropper(path))
	}
	return a
}

func dropper(path trace.Path) string {
	if path.End != string(lang.Drop) || len(path.Hops) == 0 || path.Reason != "" {
		return ""
	}
	last := path.Hops[len(path.Hops)-1]
	return ruleset.Ref{Txn: last.Txn, Rule: last.Rule}.String()
}

func endsOf(p *fs.Packet) (from, to netip.AddrPort) {
	end := func(address, port fs.Field) netip.AddrPort {
		a, _ := netip.AddrFromSlice(bytesOf(p, address))
		return netip.AddrPortFrom(a, uint16(p[port].Lo))
	}
	src, dst := trace.Addresses(p)
	return end(src, fs.SrcPort), end(dst, fs.DstPort)
}

func bytesOf(p *fs.Packet, f fs.Field) []byte {
	all := p[f].Bytes()
	return all[len(all)-f.Width()/8:]
}

// handOver gives a packet to the reactor that a hop has sent it to, if any.
func (c *Controller) handOver(hop trace.Hop) {
	s, p := c.switches[hop.Txn.Name], hop.ToModule
	if s == nil || p == nil {
		return
	}
	from, to := endsOf(p)
	var header frames.Transport = &layers.TCP{SrcPort: layers.TCPPort(from.Port()), DstPort: layers.TCPPort(to.Port()), SYN: true, ACK: p[fs.CtState].Lo&fs.CtRpl != 0}
	if p[fs.IPProto].Lo == fs.ProtoUDP {
		header = &layers.UDP{SrcPort: layers.UDPPort(from.Port()), DstPort: layers.UDPPort(to.Port())}
	} else if p[fs.IPProto].Lo != fs.ProtoTCP {
		return
	}
	packet := module.Packet{
		Rule: hop.Rule.ID, InPort: fs.PortName(p[fs.InPort]), Time: time.Now(),
		Frame: frames.IP(frames.Host{MAC: module.MAC(bytesOf(p, fs.EthSrc)), Addr: from.Addr()}, frames.Host{MAC: module.MAC(bytesOf(p, fs.EthDst)), Addr: to.Addr()},
			layers.IPProtocol(p[fs.IPProto].Lo), header),
	}
	if tci := uint16(p[fs.VlanTCI].Lo); tci != 0 {
		const macs, present = 12, 0x1000
		packet.Frame = slices.Insert(packet.Frame, macs, binary.BigEndian.AppendUint16([]byte{0x81, 0}, tci&^present)...)
	}
	for i := range packet.Registers {
		packet.Registers[i] = uint32(p[fs.Reg0+fs.Field(i)].Lo)
	}
	packet.Named = hop.Txn.Declared.Read(packet.Registers)
	s.Reactor.PacketIn(packet)
}

// learntRules is the [trace.Learnt] of a controller. A rule that a packet hits is no longer idle.
type learntRules struct{ *Controller }

func (l learntRules) Rule(refined ruleset.Ref, p *fs.Packet) *ruleset.Rule {
	s := l.switches[refined.Txn.Name]
	if s == nil {
		return nil
	}
	for key, learnt := range s.Learnt {
		if learnt.Refines != refined.Rule.ID {
			continue
		}
		if rule := trace.Refining(refined, string(learnt.Match), string(learnt.Actions), p); rule != nil {
			s.hit(key)
			return rule
		}
	}
	return nil
}

func (learntRules) Port(*fs.Packet) (fs.Value, bool) { return fs.Value{}, false }
