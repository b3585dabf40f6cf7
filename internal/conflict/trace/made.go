package trace

import (
	"github.com/flowpact/flowpact/internal/conflict/ruleset"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/packet"
)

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

func isRefusal(kind packet.Kind) bool {
	return kind == packet.ICMP4 || kind == packet.ICMP6 || kind == packet.Reset || kind == packet.Reject
}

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
	for f := range (^ruleset.HeaderFields | 1<<fs.EthSrc | 1<<fs.EthDst | 1<<fs.VlanTCI | 1<<fs.TunID | 1<<fs.TunSrc | 1<<fs.TunDst).All() {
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
