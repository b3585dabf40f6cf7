package trace

import (
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// A tuple is what conntrack knows a packet by.
type tuple struct{ src, dst, srcPort, dstPort fs.Value }

// Addresses returns the fields that hold a packet's source and destination.
func Addresses(p *fs.Packet) (src, dst fs.Field) {
	if p[fs.EthType] == fs.V(fs.EthIP6) {
		return fs.IP6Src, fs.IP6Dst
	}
	return fs.IP4Src, fs.IP4Dst
}

func tupleOf(p *fs.Packet) tuple {
	src, dst := Addresses(p)
	return tuple{p[src], p[dst], p[fs.SrcPort], p[fs.DstPort]}
}

func (t tuple) reversed() tuple { return tuple{t.dst, t.src, t.dstPort, t.srcPort} }

func (t tuple) putIn(p *fs.Packet) {
	src, dst := Addresses(p)
	p[src], p[dst], p[fs.SrcPort], p[fs.DstPort] = t.src, t.dst, t.srcPort, t.dstPort
}

// A pass is what one crossing of a chain leaves in conntrack. first is the packet after the first of its translations.
type pass struct {
	sw                   *Switch
	entered, first, left tuple
	translations         int
}

func (c *inFlight) leavePass(p *fs.Packet) {
	c.pass.left = tupleOf(p)
	c.passes = append(slices.Clip(c.passes), c.pass)
}

// enter takes a packet into the chain. A reply finds what its request has left there, and is invalid if that is nothing.
func (tr *tracer) enter(c *inFlight) {
	p := &c.packet
	if tr.known != nil {
		p[fs.CtState], p[fs.CtMark] = fs.V(fs.CtTrk|fs.CtInv), fs.Value{}
	}
	for _, request := range slices.Backward(tr.known) {
		if request.sw == tr.Switch && request.left == tupleOf(p).reversed() {
			if request.translations > 1 { // The second is undone as the reply enters.
				request.first.reversed().putIn(p)
			}
			p[fs.CtState], p[fs.CtMark] = fs.V(lang.AnswerState), fs.V(1<<lang.AdmittedBit)
			p[fs.CtSrc], p[fs.CtDst], p[fs.CtSrcPort], p[fs.CtDstPort] = request.entered.src, request.entered.dst, request.entered.srcPort, request.entered.dstPort
			break
		}
	}
	if tr.known != nil {
		tr.given = *p
	}
	if c.pass = (pass{sw: tr.Switch, entered: tupleOf(p)}); tr.entered != nil {
		tr.entered(p)
	}
	tr.follow(c, 0)
}

// An Arrival is a packet as it comes to a switch.
type Arrival struct {
	Switch *Switch
	Packet fs.Packet
	known  []pass
}

// Echo holds the ICMP types of a ping and of its answer, by whether they are IPv6's.
var Echo = map[bool]struct{ Request, Reply uint64 }{false: {8, 0}, true: {128, 129}}

// The flags of the first two segments of TCP.
const (
	SYN    = 0x02
	SYNACK = 0x12
)

// Reply returns what the host at the end of a delivered request's path sends back.
func (w *Path) Reply() Arrival {
	sent := w.Last
	reply := Arrival{Switch: w.At, known: w.passes}
	p := &reply.Packet
	fs.Box{}.Corner(p)
	for _, f := range []fs.Field{fs.EthType, fs.VlanTCI, fs.IPProto} {
		p[f] = sent[f]
	}
	p[fs.InPort], p[fs.EthSrc], p[fs.EthDst] = sent[fs.OutPort], sent[fs.EthDst], sent[fs.EthSrc]
	tupleOf(sent).reversed().putIn(p)
	switch p[fs.IPProto].Lo {
	case fs.ProtoTCP:
		p[fs.TCPFlags] = fs.V(SYNACK)
	case fs.ProtoICMP4, fs.ProtoICMP6:
		p[fs.ICMPType] = fs.V(Echo[p[fs.EthType] == fs.V(fs.EthIP6)].Reply)
	}
	return reply
}

// A Follower traces packets for the engine's own use. It puts nothing in words, lists only the rules that a packet hits, and ends a flood before egress.
type Follower struct {
	// Entered, if set, is told of each packet as it enters a chain.
	Entered func(*fs.Packet)
	// Verbose has it say all that a trace does.
	Verbose bool
}

func (f Follower) tracer(sw *Switch, given *fs.Packet, known []pass) *tracer {
	return &tracer{Switch: sw, given: *given, known: known, entered: f.Entered, terse: !f.Verbose, left: maxVisits, halt: sw.Halt}
}

// Follow returns the paths of a packet.
func (f Follower) Follow(a Arrival) []Path {
	tr := f.tracer(a.Switch, &a.Packet, a.known)
	tr.enter(&inFlight{packet: a.Packet, inPort: a.Packet[fs.InPort]})
	return tr.paths
}

// Deliver takes a path that has not chosen a port on, through egress and out of the one that some edits name.
func (f Follower) Deliver(path Path, edits fs.Edits, switched bool) []Path {
	last := len(path.passes) - 1
	tr := f.tracer(path.At, path.Last, path.known)
	tr.given[fs.CtState] = fs.CtState.Usual()
	c := &inFlight{packet: *path.Last, hops: path.Hops, passes: path.passes[:last], pass: path.passes[last], depth: maxDepth / 8 * last}
	edits.Apply(&c.packet)
	tr.leave(c, switched)
	return tr.paths
}

// Passes counts the chains that the packet has entered.
func (w *Path) Passes() int { return len(w.passes) }
