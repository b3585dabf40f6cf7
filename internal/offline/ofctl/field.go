package ofctl

import (
	"fmt"
	"strconv"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// These fields of Open vSwitch live in flowspace's spare fields. All but CtState keep their
// value in the top bits, where an exact match is one span of values.
const (
	// CtState is flowspace's CtState, or zero for a packet that is not tracked.
	CtState = fs.Spare + iota
	// CtZone also holds ct_nw_proto, as the tracker sets both.
	CtZone
	// Metadata is OpenFlow's metadata.
	Metadata
	// InnerVLAN is the tag under one that was pushed.
	InnerVLAN
	// firstPooled and the fields after it are handed out as a file needs them.
	firstPooled

	// pooled marks a field that gets its place in the packet space when a flow first uses it.
	pooled = fs.NumFields
	// nowhere marks a field that the switch has and that the checker cannot follow.
	nowhere = fs.NumFields + 1
	// highRegisters and the three after it mark the fields within xxreg4 to xxreg7, which are pooled together.
	highRegisters = fs.NumFields + 2
)

// Groups of fields.
var (
	// Tracked is what the connection tracker sets.
	Tracked = fs.FieldsOf(CtState, CtZone, fs.CtMark, fs.CtLabel, fs.CtSrc, fs.CtDst, fs.CtSrcPort, fs.CtDstPort)
	// fixedState is the part of [Parser.State] that is not pooled.
	fixedState = Tracked | fs.Registers | fs.FieldsOf(Metadata, InnerVLAN)
	// Anything is what an unknown action may change.
	Anything = ^fs.FieldsOf(fs.InPort)
	// Addresses is what address translation may change.
	Addresses = fs.FieldsOf(fs.IP4Src, fs.IP4Dst, fs.IP6Src, fs.IP6Dst, fs.SrcPort, fs.DstPort)

	headers = Anything &^ fixedState
)

// Values of CtState that can occur.
var (
	CtStates      = ctStates(fs.Pattern{})
	TrackedStates = ctStates(withBit(fs.CtTrk))
	NewStates     = ctStates(withBit(fs.CtNew))
)

// withBit returns the pattern that asks for one bit to be set.
func withBit(bit uint64) fs.Pattern { return fs.Pattern{Value: fs.V(bit), Mask: fs.V(bit)} }

func ctStates(p fs.Pattern) fs.Set {
	var states []uint64
	for n := range uint64(256) {
		if p.Fits(fs.V(n)) && (n == 0 || fs.CtState.Domain().Has(fs.V(n))) {
			states = append(states, n)
		}
	}
	return fs.Of(states...)
}

// A field is a name that a match or an action can use.
type field struct {
	name     string
	aliases  string
	width    int
	notation notation
	needs    prerequisite
	exact    bool // takes no mask
	home     fs.Field
	offset   int
}

const (
	masked = false
	exact  = true
)

// fields is in the order in which a packet is printed.
var fields = append([]*field{
	{"in_port", "in_port_oxm NXM_OF_IN_PORT OXM_OF_IN_PORT", 128, portName, none, exact, fs.InPort, 0},
	{"dl_src", "eth_src NXM_OF_ETH_SRC OXM_OF_ETH_SRC", 48, mac, none, masked, fs.EthSrc, 0},
	{"dl_dst", "eth_dst NXM_OF_ETH_DST OXM_OF_ETH_DST", 48, mac, none, masked, fs.EthDst, 0},
	{"vlan_tci", "NXM_OF_VLAN_TCI", 16, hex, none, masked, fs.VlanTCI, 0},
	{"dl_vlan", "", 16, decimal, none, exact, fs.VlanTCI, 0},
	{"vlan_vid", "OXM_OF_VLAN_VID", 13, decimal, none, masked, fs.VlanTCI, 0},
	{"dl_vlan_pcp", "vlan_pcp OXM_OF_VLAN_PCP", 3, decimal, none, exact, fs.VlanTCI, 13},
	{"dl_type", "eth_type NXM_OF_ETH_TYPE OXM_OF_ETH_TYPE", 16, hex, none, exact, fs.EthType, 0},
	{"nw_proto", "ip_proto NXM_OF_IP_PROTO OXM_OF_IP_PROTO", 8, decimal, anyIP, exact, fs.IPProto, 0},
	{"nw_src", "ip_src NXM_OF_IP_SRC OXM_OF_IPV4_SRC", 32, ip4, isIP4, masked, fs.IP4Src, 0},
	{"nw_dst", "ip_dst NXM_OF_IP_DST OXM_OF_IPV4_DST", 32, ip4, isIP4, masked, fs.IP4Dst, 0},
	{"ipv6_src", "NXM_NX_IPV6_SRC OXM_OF_IPV6_SRC", 128, ip6, isIP6, masked, fs.IP6Src, 0},
	{"ipv6_dst", "NXM_NX_IPV6_DST OXM_OF_IPV6_DST", 128, ip6, isIP6, masked, fs.IP6Dst, 0},
	{"ipv6_label", "NXM_NX_IPV6_LABEL OXM_OF_IPV6_FLABEL", 20, hex, isIP6, masked, fs.IP6Label, 0},
	{"ip_dscp", "OXM_OF_IP_DSCP", 6, decimal, anyIP, exact, fs.IPDSCP, 0},
	{"nw_tos", "NXM_OF_IP_TOS", 8, decimal, anyIP, exact, fs.IPDSCP, 0},
	{"nw_ecn", "ip_ecn NXM_NX_IP_ECN OXM_OF_IP_ECN", 2, decimal, anyIP, exact, fs.IPECN, 0},
	{"nw_ttl", "NXM_NX_IP_TTL", 8, decimal, anyIP, exact, fs.IPTTL, 0},
	{"nw_frag", "ip_frag NXM_NX_IP_FRAG", 2, fragment, anyIP, masked, fs.IPFrag, 0},
	{"arp_op", "NXM_OF_ARP_OP OXM_OF_ARP_OP", 16, decimal, isARP, exact, fs.ARPOp, 0},
	{"arp_spa", "NXM_OF_ARP_SPA OXM_OF_ARP_SPA", 32, ip4, isARP, masked, fs.ARPSpa, 0},
	{"arp_tpa", "NXM_OF_ARP_TPA OXM_OF_ARP_TPA", 32, ip4, isARP, masked, fs.ARPTpa, 0},
	{"arp_sha", "NXM_NX_ARP_SHA OXM_OF_ARP_SHA", 48, mac, isARP, masked, fs.ARPSha, 0},
	{"arp_tha", "NXM_NX_ARP_THA OXM_OF_ARP_THA", 48, mac, isARP, masked, fs.ARPTha, 0},
	{"tcp_src", "NXM_OF_TCP_SRC OXM_OF_TCP_SRC", 16, decimal, isTCP, masked, fs.SrcPort, 0},
	{"tcp_dst", "NXM_OF_TCP_DST OXM_OF_TCP_DST", 16, decimal, isTCP, masked, fs.DstPort, 0},
	{"udp_src", "NXM_OF_UDP_SRC OXM_OF_UDP_SRC", 16, decimal, isUDP, masked, fs.SrcPort, 0},
	{"udp_dst", "NXM_OF_UDP_DST OXM_OF_UDP_DST", 16, decimal, isUDP, masked, fs.DstPort, 0},
	{"sctp_src", "OXM_OF_SCTP_SRC", 16, decimal, isSCTP, masked, fs.SrcPort, 0},
	{"sctp_dst", "OXM_OF_SCTP_DST", 16, decimal, isSCTP, masked, fs.DstPort, 0},
	{"tp_src", "", 16, decimal, hasPorts, masked, fs.SrcPort, 0},
	{"tp_dst", "", 16, decimal, hasPorts, masked, fs.DstPort, 0},
	{"tcp_flags", "NXM_NX_TCP_FLAGS OXM_OF_TCP_FLAGS ONFOXM_ET_TCP_FLAGS", 12, tcpFlags, isTCP, masked, fs.TCPFlags, 0},
	{"icmpv6_type", "NXM_NX_ICMPV6_TYPE OXM_OF_ICMPV6_TYPE", 8, decimal, isICMP6, exact, fs.ICMPType, 0},
	{"icmpv6_code", "NXM_NX_ICMPV6_CODE OXM_OF_ICMPV6_CODE", 8, decimal, isICMP6, exact, fs.ICMPCode, 0},
	{"icmp_type", "NXM_OF_ICMP_TYPE OXM_OF_ICMPV4_TYPE", 8, decimal, anyICMP, exact, fs.ICMPType, 0},
	{"icmp_code", "NXM_OF_ICMP_CODE OXM_OF_ICMPV4_CODE", 8, decimal, anyICMP, exact, fs.ICMPCode, 0},
	{"nd_target", "NXM_NX_ND_TARGET OXM_OF_IPV6_ND_TARGET", 128, ip6, isND, masked, fs.NDTarget, 0},
	{"nd_sll", "NXM_NX_ND_SLL OXM_OF_IPV6_ND_SLL", 48, mac, isSolicitation, masked, fs.NDSll, 0},
	{"nd_tll", "NXM_NX_ND_TLL OXM_OF_IPV6_ND_TLL", 48, mac, isAdvertisement, masked, fs.NDTll, 0},
	{"nd_reserved", "ERICOXM_OF_ICMPV6_ND_RESERVED", 32, decimal, isND, exact, pooled, 0},
	{"nd_options_type", "ERICOXM_OF_ICMPV6_ND_OPTIONS_TYPE", 8, decimal, isND, exact, pooled, 0},
	{"mpls_label", "OXM_OF_MPLS_LABEL", 20, decimal, isMPLS, exact, pooled, 0},
	{"mpls_tc", "OXM_OF_MPLS_TC", 3, decimal, isMPLS, exact, pooled, 0},
	{"mpls_bos", "OXM_OF_MPLS_BOS", 1, decimal, isMPLS, exact, pooled, 0},
	{"mpls_ttl", "NXM_NX_MPLS_TTL", 8, decimal, isMPLS, exact, pooled, 0},
	{"nsh_flags", "NXOXM_NSH_FLAGS", 8, decimal, isNSH, masked, pooled, 0},
	{"nsh_ttl", "NXOXM_NSH_TTL", 8, decimal, isNSH, exact, pooled, 0},
	{"nsh_mdtype", "NXOXM_NSH_MDTYPE", 8, decimal, isNSH, exact, pooled, 0},
	{"nsh_np", "NXOXM_NSH_NP", 8, decimal, isNSH, exact, pooled, 0},
	{"nsh_spi", "nsp NXOXM_NSH_SPI", 24, hex, isNSH, exact, pooled, 0},
	{"nsh_si", "nsi NXOXM_NSH_SI", 8, decimal, isNSH, exact, pooled, 0},

	{"ct_state", "NXM_NX_CT_STATE", 32, ctFlags, none, masked, CtState, 0},
	{"ct_zone", "NXM_NX_CT_ZONE", 16, decimal, none, exact, CtZone, 112},
	{"ct_mark", "NXM_NX_CT_MARK", 32, hex, none, masked, fs.CtMark, 0},
	{"ct_label", "NXM_NX_CT_LABEL", 128, hex, none, masked, fs.CtLabel, 0},
	{"ct_nw_proto", "NXM_NX_CT_NW_PROTO", 8, decimal, connected, exact, CtZone, 104},
	{"ct_nw_src", "NXM_NX_CT_NW_SRC", 32, ip4, connected4, masked, fs.CtSrc, 0},
	{"ct_nw_dst", "NXM_NX_CT_NW_DST", 32, ip4, connected4, masked, fs.CtDst, 0},
	{"ct_ipv6_src", "NXM_NX_CT_IPV6_SRC", 128, ip6, connected6, masked, fs.CtSrc, 0},
	{"ct_ipv6_dst", "NXM_NX_CT_IPV6_DST", 128, ip6, connected6, masked, fs.CtDst, 0},
	{"ct_tp_src", "NXM_NX_CT_TP_SRC", 16, decimal, connectedPorts, masked, fs.CtSrcPort, 0},
	{"ct_tp_dst", "NXM_NX_CT_TP_DST", 16, decimal, connectedPorts, masked, fs.CtDstPort, 0},

	{"metadata", "OXM_OF_METADATA", 64, hex, none, masked, Metadata, 64},
	{"pkt_mark", "NXM_NX_PKT_MARK", 32, hex, none, masked, pooled, 0},
	{"skb_priority", "", 32, hex, none, exact, pooled, 0},
	{"recirc_id", "NXM_NX_RECIRC_ID", 32, decimal, none, exact, pooled, 0},
	{"dp_hash", "NXM_NX_DP_HASH", 32, hex, none, masked, pooled, 0},
	{"tun_id", "tunnel_id NXM_NX_TUN_ID OXM_OF_TUNNEL_ID", 64, hex, none, masked, pooled, 0},
	{"tun_src", "NXM_NX_TUN_IPV4_SRC", 32, ip4, none, masked, pooled, 0},
	{"tun_dst", "NXM_NX_TUN_IPV4_DST", 32, ip4, none, masked, pooled, 0},
	{"tun_ipv6_src", "NXM_NX_TUN_IPV6_SRC", 128, ip6, none, masked, pooled, 0},
	{"tun_ipv6_dst", "NXM_NX_TUN_IPV6_DST", 128, ip6, none, masked, pooled, 0},
	{"tun_flags", "NXM_NX_TUN_FLAGS", 4, tunnelFlags, none, masked, pooled, 0},
	{"tun_ttl", "", 8, decimal, none, exact, pooled, 0},
	{"tun_tos", "", 8, decimal, none, exact, pooled, 0},
	{"tun_gbp_id", "NXM_NX_TUN_GBP_ID", 16, decimal, none, masked, pooled, 0},
	{"tun_gbp_flags", "NXM_NX_TUN_GBP_FLAGS", 8, hex, none, masked, pooled, 0},
	{"tun_erspan_idx", "NXOXM_ET_ERSPAN_IDX", 20, hex, none, masked, pooled, 0},
	{"tun_erspan_ver", "NXOXM_ET_ERSPAN_VER", 4, decimal, none, masked, pooled, 0},
	{"tun_erspan_dir", "NXOXM_ET_ERSPAN_DIR", 1, decimal, none, masked, pooled, 0},
	{"tun_erspan_hwid", "NXOXM_ET_ERSPAN_HWID", 6, hex, none, masked, pooled, 0},
	{"tun_gtpu_flags", "NXOXM_ET_GTPU_FLAGS", 8, hex, none, masked, pooled, 0},
	{"tun_gtpu_msgtype", "NXOXM_ET_GTPU_MSGTYPE", 8, decimal, none, masked, pooled, 0},
	{"actset_output", "OXM_OF_ACTSET_OUTPUT ONFOXM_ET_ACTSET_OUTPUT", 32, portName, none, exact, nowhere, 0},
}, numberedFields()...)

func numberedFields() (list []*field) {
	add := func(name, alias string, n, width int, needs prerequisite, home fs.Field) {
		list = append(list, &field{name + strconv.Itoa(n), fmt.Sprintf(alias, n), width, hex, needs, masked, home, 0})
	}
	for n := range 16 {
		add("reg", "NXM_NX_REG%d", n, 32, none, fs.Reg0+fs.Field(n))
	}
	for n := range 8 {
		add("xreg", "OXM_OF_PKT_REG%d", n, 64, none, fs.Reg0+fs.Field(2*n))
	}
	for n := range 4 {
		add("xxreg", "NXM_NX_XXREG%d", n, 128, none, fs.Reg0+fs.Field(4*n))
		add("nsh_c", "nshc%[1]d NXOXM_NSH_C%[1]d", n+1, 32, isNSH, pooled)
	}
	// Newer switches have twice as many registers, which take room only if they are used.
	for n := range 16 {
		add("reg", "NXM_NX_REG%d", 16+n, 32, none, highRegisters+fs.Field(n/4))
		list[len(list)-1].offset = 32 * (3 - n%4)
	}
	for n := range 8 {
		add("xreg", "OXM_OF_PKT_REG%d", 8+n, 64, none, highRegisters+fs.Field(n/2))
		list[len(list)-1].offset = 64 * (1 - n%2)
	}
	for n := range 4 {
		add("xxreg", "NXM_NX_XXREG%d", 4+n, 128, none, highRegisters+fs.Field(n))
	}
	for n := range 64 {
		add("tun_metadata", "NXM_NX_TUN_METADATA%d", n, 128, none, pooled)
	}
	return list
}

var fieldNamed = func() map[string]*field {
	named := map[string]*field{}
	for _, f := range fields {
		for name := range strings.FieldsSeq(f.name + " " + f.aliases) {
			named[name] = f
		}
	}
	return named
}()

// isOverlay reports whether the field is several registers side by side.
func (f *field) isOverlay() bool { return f.width > 32 && f.home < pooled && fs.Registers.Has(f.home) }

// A subfield is some bits of a field.
type subfield struct {
	*field
	from, bits int
}

func (f *field) whole() subfield { return subfield{f, 0, f.width} }

// parseSubfield reads "reg0", "reg0[]", "reg0[3]" or "reg0[3..7]".
func parseSubfield(text string) (subfield, error) {
	name, bits, _ := strings.Cut(text, "[")
	f := fieldNamed[name]
	if f == nil {
		return subfield{}, unknownf("field %q", name)
	}
	if bits == "" || bits == "]" {
		switch f.name {
		case "vlan_vid", "dl_vlan":
			return subfield{f, 0, 12}, nil
		case "in_port":
			return subfield{f, 0, 32}, nil
		}
		return f.whole(), nil
	}
	first, last, ranged := strings.Cut(strings.TrimSuffix(bits, "]"), "..")
	if !ranged {
		last = first
	}
	from, errFrom := strconv.Atoi(first)
	to, errTo := strconv.Atoi(last)
	switch {
	case errFrom == nil && errTo == nil && 0 <= from && from <= to && to < f.width:
		return subfield{f, from, to - from + 1}, nil
	case strings.HasPrefix(f.name, "tun_metadata"):
		return subfield{}, unknownf("use of %s beyond 128 bits", f.name)
	}
	return subfield{}, fmt.Errorf("%s names bits that %s does not have", text, name)
}

// place returns where a field is kept, and finds room for a pooled one.
func (p *Parser) place(f *field) (fs.Slice, bool) {
	if f.home < pooled {
		return fs.Slice{Field: f.home, Offset: f.offset, Bits: min(f.width, f.home.Width())}, true
	}
	if at, ok := p.places[f]; ok || f.home == nowhere {
		return at, ok
	}
	if f.home >= highRegisters {
		return p.placeRegisters(f)
	}
	// The field gets a whole spare field while there are any, and then shares the first one
	// that has room.
	for _, room := range []int{128, f.width} {
		for home := firstPooled; home < fs.NumFields; home++ {
			if free := 128 - p.taken[home]; free >= room {
				p.taken[home] += f.width
				p.places[f] = fs.Slice{Field: home, Offset: free - f.width, Bits: f.width}
				return p.places[f], true
			}
		}
	}
	return fs.Slice{}, false
}

// placeRegisters gives a pooled field to the four registers that f lies in.
func (p *Parser) placeRegisters(f *field) (fs.Slice, bool) {
	home, ok := p.place(&field{width: 128, home: pooled})
	if !ok {
		return home, false
	}
	p.state = p.state.With(home.Field)
	for _, other := range fields {
		if other.home == f.home {
			p.places[other] = fs.Slice{Field: home.Field, Offset: other.offset, Bits: other.width}
		}
	}
	return p.places[f], true
}

// State returns the fields that a packet does not bring along: they are zero in a new one.
func (p *Parser) State() fs.Fields { return p.state }

// bits is a pattern on one field of the packet space.
type bits struct {
	field fs.Field
	fs.Pattern
}

func shifted(p fs.Pattern, by int) fs.Pattern {
	if by < 0 {
		return fs.Pattern{Value: p.Value.Shr(-by), Mask: p.Mask.Shr(-by)}
	}
	return fs.Pattern{Value: p.Value.Shl(by), Mask: p.Mask.Shl(by)}
}

func within(p fs.Pattern, mask fs.Value) fs.Pattern {
	return fs.Pattern{Value: p.Value.And(mask), Mask: p.Mask.And(mask)}
}

// spread turns a pattern on a field of ovs-ofctl into patterns on the packet space.
func (p *Parser) spread(f *field, pattern fs.Pattern) ([]bits, error) {
	if f.isOverlay() {
		var parts []bits
		for i := range f.width / 32 {
			parts = append(parts, bits{f.home + fs.Field(i), within(shifted(pattern, 32*(i+1)-f.width), fs.Ones(32))})
		}
		return parts, nil
	}
	at, ok := p.place(f)
	if !ok {
		return nil, unknownf("field %q", f.name)
	}
	if f.name == "nw_tos" {
		pattern = shifted(pattern, -2)
	}
	return []bits{{at.Field, within(shifted(pattern, at.Offset), at.Mask())}}, nil
}

// slice returns where the low bits of s are: all of s, or what one register holds of it.
func (p *Parser) slice(s subfield) (fs.Slice, bool) {
	if s.isOverlay() {
		register := s.home + fs.Field((s.width-1-s.from)/32)
		return fs.Slice{Field: register, Offset: s.from % 32, Bits: min(s.bits, 32-s.from%32)}, true
	}
	at, ok := p.place(s.field)
	// Ports are kept as names, and nw_tos without its low bits.
	ok = ok && s.from+s.bits <= at.Bits && s.name != "in_port" && s.name != "nw_tos"
	return fs.Slice{Field: at.Field, Offset: at.Offset + s.from, Bits: s.bits}, ok
}
