package conflict

import (
	"fmt"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/packet"
)

// A visit is one rule running on a traced packet.
type visit struct {
	*tracer
	table *Table
	from  fs.Packet // what its edits are shown against
}

// show puts the edits so far in the rule's step.
func (v *visit) show(c *course) {
	step := &c.steps[len(c.steps)-1]
	if step.Edits = nil; v.table.Stage == lang.OutputStage || v.table.Stage == lang.DeliveryStage || step.Rule.Actions.Script.Has(lang.OpAdmit) {
		return
	}
	for _, change := range lang.FormatChanges(&v.from, &c.packet) {
		step.Edits = append(step.Edits, v.table.txn.names().Spell(change))
	}
}

func (c *course) note(format string, args ...any) {
	c.steps[len(c.steps)-1].Note = fmt.Sprintf(format, args...)
}

func (v *visit) run(c *course, script lang.Script) {
	for i := range script {
		step := &script[i]
		if step.Op == lang.OpEdit && !v.edit(c, step.Edits) {
			return
		}
		v.show(c)
		v.runLogical(c, step)
		v.runStep(c, step)
	}
}

// edit reports whether the packet lives through the edits.
func (v *visit) edit(c *course, edits fs.Edits) bool {
	for i, e := range edits {
		if e.Op != fs.Decrement {
			continue
		}
		edits[:i].Apply(&c.packet)
		if c.packet[fs.IPTTL].Lo <= 1 {
			v.finish(c, lang.Drop, "the TTL has run out")
			return false
		}
		edits[i : i+1].Apply(&c.packet)
		return v.edit(c, edits[i+1:])
	}
	edits.Apply(&c.packet)
	return true
}

func (v *visit) runStep(c *course, step *lang.Step) {
	next := func(c *course) { v.follow(c, v.table.at+1) }
	switch step.Op {
	case lang.OpNext:
		next(c)
	case lang.OpCall:
		v.callStage(c, step.Stage)
	case lang.OpOutput:
		v.output(c)
	case lang.OpFlood:
		v.flood(c)
	case lang.OpNormal:
		c.packet[fs.Flags].Lo &^= lang.FlagLoopback
		v.flood(c)
	case lang.OpController:
		v.finish(c, lang.Controller, "")
	case lang.OpChoose:
		v.each(c, "choice", options(step.Choice), next)
	case lang.OpSelect:
		v.each(c, "choice", step.Copies, next)
	case lang.OpEach:
		v.each(c, "copy", step.Copies, next)
	case lang.OpClone:
		v.run(c.copy(), step.Body)
	case lang.OpMake:
		if getsNoAnswer(step.Kind, &c.packet) {
			c.note("nothing is made for such a packet")
			return
		}
		made := c.copy()
		made.note("on a new packet: %s", makePacket(step.Kind, &made.packet))
		(&visit{v.tracer, v.table, made.packet}).run(made, step.Body)
	case lang.OpLookUp:
		c.packet[fs.EthDst] = c.packet[fs.Bound].Shr(128 - 48)
		if c.packet[fs.Bound].IsZero() {
			c.note("if the neighbour is not known; give bound.mac for one that is")
		}
	case lang.OpDHCP:
		answered := c.copy()
		isRequest := dhcpRequests.Has(&c.packet)
		if isRequest {
			answered.note("if it is a valid DHCP request, which becomes the offer of %s", step.Offer)
		}
		step.Answered(isRequest).Apply(&answered.packet)
		v.run(answered, step.Body)
	default:
	}
}

var dhcpRequests = lang.MustMatch("ip4 && udp.dst == 67")

func (v *visit) callStage(c *course, stage int) {
	depth := c.depth
	if stage <= v.table.Stage {
		c.depth++
	}
	if c.depth > maxDepth {
		v.finish(c, lang.Drop, "it goes round in a loop")
		v.left = 0
		return
	}
	v.call(c, v.table.txn, stage)
	c.depth = depth
}

func options(c *lang.Choice) (all []fs.Edits) {
	for _, o := range c.Options {
		all = append(all, c.Edits(o))
	}
	return all
}

// each goes on with a copy of the packet for each list of edits.
func (v *visit) each(c *course, what string, alternatives []fs.Edits, then func(*course)) {
	for i, edits := range alternatives {
		one := c.copy()
		edits.Apply(&one.packet)
		if v.show(one); len(alternatives) > 1 {
			one.note("%s %d of %d", what, i+1, len(alternatives))
		}
		then(one)
	}
}

// runLogical runs the steps by which a logical flow tracks connections.
func (v *visit) runLogical(c *course, step *lang.Step) {
	tracked := fs.V(lang.FlagTracked)
	switch step.Op {
	case lang.OpUntrack:
		c.packet[fs.Flags] = c.packet[fs.Flags].AndNot(tracked)
		c.packet[fs.CtMark], c.packet[fs.CtLabel] = fs.Value{}, fs.Value{}
	case lang.OpTrack, lang.OpTranslate:
		forked := c.copy()
		forked.packet[fs.Flags] = forked.packet[fs.Flags].Or(tracked)
		for f := range lang.ConnectionFields.All() {
			forked.packet[f] = v.given[f]
		}
		shown := visit{v.tracer, v.table, v.from}
		for f := range (lang.ConnectionFields | 1<<fs.Flags).All() {
			shown.from[f] = forked.packet[f]
		}
		alternatives := []fs.Edits{nil}
		if step.Choice != nil {
			alternatives = options(step.Choice)
		} else if step.Op == lang.OpTranslate {
			forked.note("a known connection would be translated here")
		}
		shown.each(forked, "choice", alternatives, func(c *course) { v.callStage(c, step.Stage) })
		c.packet[fs.Flags] = c.packet[fs.Flags].AndNot(tracked)
	default:
	}
}

func makeRejection(p *fs.Packet) string {
	kind, portUnreachable := packet.ICMP6, fs.V(4)
	if p[fs.EthType] == fs.V(fs.EthIP4) {
		kind, portUnreachable = packet.ICMP4, fs.V(3)
	}
	proto := p[fs.IPProto]
	if proto == fs.V(fs.ProtoTCP) {
		kind = packet.Reset
	}
	made := makePacket(kind, p)
	if proto == fs.V(fs.ProtoUDP) {
		p[fs.ICMPCode] = portUnreachable
	}
	for _, pair := range [][2]fs.Field{{fs.EthSrc, fs.EthDst}, {fs.IP4Src, fs.IP4Dst}, {fs.IP6Src, fs.IP6Dst}} {
		p[pair[0]], p[pair[1]] = p[pair[1]], p[pair[0]]
	}
	return made
}

var (
	icmpErrors   = lang.MustMatch("ip.later_frag || icmp4.type == {3, 4, 5, 11, 12} || icmp6.type < 128 || icmp6.type == 137")
	resets       = lang.MustMatch("ip.later_frag || tcp.flags[2]")
	unrejectable = lang.MustMatch("eth.mcast || eth.src[40] || ip4.mcast || ip4.dst == 255.255.255.255 || ip6.mcast")
)

// getsNoAnswer reports whether [packet.Make] would refuse. An address that is
// left at zero may stand for any, so it is no reason.
func getsNoAnswer(kind packet.Kind, p *fs.Packet) bool {
	switch kind {
	case packet.ICMP4, packet.ICMP6:
		return icmpErrors.Has(p)
	case packet.Reset:
		return resets.Has(p)
	case packet.Reject:
		return icmpErrors.Has(p) || resets.Has(p) || unrejectable.Has(p)
	default:
		return false
	}
}

// makePacket turns p into what [packet.Make] makes of it, and says what that is.
func makePacket(kind packet.Kind, p *fs.Packet) string {
	if kind == packet.Reject {
		return makeRejection(p)
	}
	was := *p
	*p = fs.Packet{}
	for f := range (^headerFields | 1<<fs.EthSrc | 1<<fs.EthDst | 1<<fs.VlanTCI | 1<<fs.TunID | 1<<fs.TunSrc | 1<<fs.TunDst).All() {
		p[f] = was[f]
	}
	p[fs.CtState], p[fs.CtMark], p[fs.CtLabel] = fs.CtState.Usual(), fs.Value{}, fs.Value{}
	p[fs.Flags] = p[fs.Flags].AndNot(fs.V(lang.FlagTracked))
	if kind == packet.ARP {
		p[fs.EthType], p[fs.ARPOp], p[fs.IPTTL] = fs.V(fs.EthARP), fs.V(1), fs.IPTTL.Usual()
		p[fs.ARPSha], p[fs.ARPSpa], p[fs.ARPTpa] = was[fs.EthSrc], was[fs.IP4Src], was[fs.IP4Dst]
		return "an ARP request"
	}
	for _, f := range []fs.Field{fs.EthType, fs.IP4Src, fs.IP4Dst, fs.IP6Src, fs.IP6Dst, fs.IPDSCP} {
		p[f] = was[f]
	}
	p[fs.IPTTL], p[fs.IPProto] = fs.V(255), fs.V(fs.ProtoICMP6)
	switch kind {
	case packet.Solicit:
		low := was[fs.IP6Dst].And(fs.Ones(24))
		p[fs.ICMPType], p[fs.NDTarget], p[fs.NDSll] = fs.V(135), was[fs.IP6Dst], was[fs.EthSrc]
		p[fs.EthDst], p[fs.IP6Dst] = low.Or(fs.V(0x3333ff<<24)), low.Or(fs.Value{Hi: 0xff02 << 48, Lo: 0x1ff << 24})
		return "a neighbour solicitation"
	case packet.Advert, packet.RouterAdvert:
		p[fs.EthSrc], p[fs.EthDst], p[fs.IP6Src], p[fs.IP6Dst] = was[fs.EthDst], was[fs.EthSrc], was[fs.NDTarget], was[fs.IP6Src]
		p[fs.ICMPType], p[fs.NDTarget], p[fs.NDTll] = fs.V(136), was[fs.NDTarget], was[fs.EthDst]
		return "a neighbour advertisement"
	case packet.Reset:
		const rst, ack = 0x04, 0x10
		p[fs.IPProto], p[fs.SrcPort], p[fs.DstPort], p[fs.TCPFlags] = fs.V(fs.ProtoTCP), was[fs.DstPort], was[fs.SrcPort], fs.V(rst|ack&^was[fs.TCPFlags].Lo)
		return "a TCP reset"
	case packet.ICMP4:
		p[fs.IPProto], p[fs.ICMPType], p[fs.ICMPCode] = fs.V(fs.ProtoICMP4), fs.V(3), fs.V(1)
	default:
		p[fs.ICMPType], p[fs.ICMPCode] = fs.V(1), fs.V(1)
	}
	return "an ICMP error"
}
