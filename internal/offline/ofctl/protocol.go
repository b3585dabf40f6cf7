package ofctl

import fs "github.com/flowpact/flowpact/internal/flowspace"

const (
	ethRARP          = 0x8035
	ethMPLS          = 0x8847
	ethMPLSMulticast = 0x8848
	ethNSH           = 0x894f

	icmpSolicitation  = 135
	icmpAdvertisement = 136
)

// A protocol is what a match or a packet says of the fields that others depend
// on. What a match leaves open is zero, as it is to the switch.
type protocol struct {
	eth, ip            uint64
	icmpType, icmpCode uint64
	connected          bool // ct_state is that of a valid connection
	ctProto            uint64
}

type shorthand struct {
	name    string
	eth, ip uint64
}

var shorthands = []shorthand{
	{"tcp", fs.EthIP4, fs.ProtoTCP}, {"udp", fs.EthIP4, fs.ProtoUDP}, {"sctp", fs.EthIP4, fs.ProtoSCTP}, {"icmp", fs.EthIP4, fs.ProtoICMP4},
	{"tcp6", fs.EthIP6, fs.ProtoTCP}, {"udp6", fs.EthIP6, fs.ProtoUDP}, {"sctp6", fs.EthIP6, fs.ProtoSCTP}, {"icmp6", fs.EthIP6, fs.ProtoICMP6},
	{"ip", fs.EthIP4, 0}, {"ipv4", fs.EthIP4, 0}, {"ip4", fs.EthIP4, 0}, {"ipv6", fs.EthIP6, 0}, {"ip6", fs.EthIP6, 0},
	{"arp", fs.EthARP, 0}, {"rarp", ethRARP, 0}, {"mpls", ethMPLS, 0}, {"mplsm", ethMPLSMulticast, 0},
}

// A prerequisite is what a match must say before it may name a field.
type prerequisite uint8

const (
	none prerequisite = iota
	anyIP
	isIP4
	isIP6
	isARP
	isMPLS
	isNSH
	isTCP
	isUDP
	isSCTP
	hasPorts
	anyICMP
	isICMP6
	isND
	isSolicitation
	isAdvertisement
	connected
	connected4
	connected6
	connectedPorts
)

// String says what to add to a match.
func (n prerequisite) String() string {
	return [...]string{
		anyIP: "ip or ipv6", isIP4: "ip", isIP6: "ipv6", isARP: "arp", isMPLS: "mpls", isNSH: "dl_type=0x894f",
		isTCP: "tcp or tcp6", isUDP: "udp or udp6", isSCTP: "sctp or sctp6", hasPorts: "tcp, udp or sctp",
		anyICMP: "icmp or icmp6", isICMP6: "icmp6", isND: "icmp6 with icmp_type=135 or 136",
		isSolicitation: "icmp6,icmp_type=135", isAdvertisement: "icmp6,icmp_type=136",
		connected: "the ct_state of a valid connection", connected4: "ip and the ct_state of a valid connection",
		connected6: "ipv6 and the ct_state of a valid connection", connectedPorts: "ct_nw_proto and the ct_state of a valid connection",
	}[n]
}

func (p protocol) meets(n prerequisite) bool {
	ip := p.eth == fs.EthIP4 || p.eth == fs.EthIP6
	icmp6 := p.eth == fs.EthIP6 && p.ip == fs.ProtoICMP6
	solicitation := icmp6 && p.icmpType == icmpSolicitation && p.icmpCode == 0
	advertisement := icmp6 && p.icmpType == icmpAdvertisement && p.icmpCode == 0
	return [...]bool{
		none: true, anyIP: ip, isIP4: p.eth == fs.EthIP4, isIP6: p.eth == fs.EthIP6,
		isARP: p.eth == fs.EthARP || p.eth == ethRARP, isMPLS: p.eth == ethMPLS || p.eth == ethMPLSMulticast, isNSH: p.eth == ethNSH,
		isTCP: ip && p.ip == fs.ProtoTCP, isUDP: ip && p.ip == fs.ProtoUDP, isSCTP: ip && p.ip == fs.ProtoSCTP,
		hasPorts: ip && (p.ip == fs.ProtoTCP || p.ip == fs.ProtoUDP || p.ip == fs.ProtoSCTP),
		anyICMP:  icmp6 || p.eth == fs.EthIP4 && p.ip == fs.ProtoICMP4, isICMP6: icmp6,
		isND: solicitation || advertisement, isSolicitation: solicitation, isAdvertisement: advertisement,
		connected: p.connected, connected4: p.connected && p.eth == fs.EthIP4, connected6: p.connected && p.eth == fs.EthIP6,
		connectedPorts: p.connected && p.ctProto != 0,
	}[n]
}

// sharedStorage lists the fields that the switch keeps in one place. If a match names one of
// them, the switch matches whichever one its protocol has.
var sharedStorage = [][]string{
	{"nw_proto", "arp_op"}, {"nw_src", "arp_spa"}, {"nw_dst", "arp_tpa"}, {"arp_sha", "nd_sll"}, {"arp_tha", "nd_tll"},
	{"tp_src", "icmp_type", "tcp_src", "udp_src", "sctp_src", "icmpv6_type"},
	{"tp_dst", "icmp_code", "tcp_dst", "udp_dst", "sctp_dst", "icmpv6_code"},
}

var storedWith = func() map[*field][]*field {
	of := map[*field][]*field{}
	for _, names := range sharedStorage {
		var group []*field
		for _, name := range names {
			group = append(group, fieldNamed[name])
		}
		for _, f := range group {
			of[f] = group
		}
	}
	return of
}()

// reads returns the field that the switch matches when f is named, or nil if none.
func (p protocol) reads(f *field) *field {
	if p.meets(f.needs) {
		return f
	}
	for _, other := range storedWith[f] {
		if p.meets(other.needs) {
			return other
		}
	}
	return nil
}

// isConnected reports whether a match on ct_state admits only valid connections.
func isConnected(state fs.Pattern) bool {
	set, unset := state.Value.Lo, state.Mask.AndNot(state.Value).Lo
	return set&^(fs.CtTrk|fs.CtInv) != 0 || set&fs.CtTrk != 0 && unset&fs.CtInv != 0
}
