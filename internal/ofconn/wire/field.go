package wire

import "fmt"

// Field is a packet header or pipeline register. The zero Field is none.
type Field uint8

// The fields, in the order that a Match holds them: each follows its
// prerequisites, as the switch demands.
const (
	InPort   Field = iota + 1 // 32 bits, as matched
	InPort16                  // the same port in 16 bits, as moved, loaded and output
	ConjID
	TunID
	TunSrc // of an IPv4 tunnel, like TunDst
	TunDst
	Metadata
	Reg0
	Reg1
	Reg2
	Reg3
	Reg4
	Reg5
	Reg6
	Reg7
	Reg8
	Reg9
	Reg10
	Reg11
	Reg12
	Reg13
	Reg14
	Reg15
	XXReg0 // Reg0 (highest bits) to Reg3, and so on
	XXReg1
	XXReg2
	XXReg3
	CTState
	CTZone
	CTMark
	CTLabel
	EthSrc
	EthDst
	EthType
	VLANTCI // a match tests all of the priority bits or none, and those only with VLANPresent
	IPProto
	IPDSCP
	IPECN
	IPTTL
	IPFrag
	IPv4Src
	IPv4Dst
	IPv6Src
	IPv6Dst
	IPv6Label
	ARPOp
	ARPSPA
	ARPTPA
	ARPSHA
	ARPTHA
	TCPSrc
	TCPDst
	TCPFlags
	UDPSrc
	UDPDst
	SCTPSrc
	SCTPDst
	ICMPv4Type
	ICMPv4Code
	ICMPv6Type
	ICMPv6Code
	NDTarget
	NDSLL
	NDTLL
	CTProto // of the first packet of a tracked packet's connection, like the rest
	CTIPv4Src
	CTIPv4Dst
	CTIPv6Src
	CTIPv6Dst
	CTSrcPort
	CTDstPort

	fieldEnd
)

// Bits of CTState.
const (
	CTStateNew = 1 << iota
	CTStateEstablished
	CTStateRelated
	CTStateReply
	CTStateInvalid
	CTStateTracked
	CTStateSNAT
	CTStateDNAT
)

// Bits of IPFrag.
const (
	FragAny   = 1 << iota // the packet is a fragment
	FragLater             // and not the first one
)

// VLANPresent is the bit of VLANTCI that is set when the packet has a tag.
const VLANPresent = 0x1000

// Reg returns register n, for n from 0 to 15.
func Reg(n int) Field { return Reg0 + Field(n) }

// XXReg returns 128-bit register n, for n from 0 to 3.
func XXReg(n int) Field { return XXReg0 + Field(n) }

// String returns the name that ovs-ofctl knows the field by.
func (f Field) String() string { return fields[f].name }

// Bits returns the width of the field.
func (f Field) Bits() int { return fields[f].bits }

// Maskable reports whether a match may test only some bits of the field.
func (f Field) Maskable() bool { return fields[f].traits&maskable != 0 }

// Writable reports whether actions may change the field.
func (f Field) Writable() bool { return fields[f].traits&writable != 0 }

// FullMask returns the mask that covers the whole field.
func (f Field) FullMask() Value { return lowOnes(fields[f].bits) }

// oxmID is the class and number of a field: the top 23 bits of an OXM header.
type oxmID uint32

const (
	classOF    oxmID = 0x0000 << 7 // Nicira's numbers for the OpenFlow 1.0 fields
	classNX    oxmID = 0x0001 << 7
	classBasic oxmID = 0x8000 << 7
	classExp   oxmID = 0xffff << 7 // the payload starts with an experimenter id

	// Flow dumps use these in place of VLANTCI and TCPFlags.
	oxmVLANVID  = classBasic | 6
	oxmVLANPCP  = classBasic | 7
	oxmTCPFlags = classExp | 42
)

// header returns the OXM header for a value of the given size.
func (id oxmID) header(size int, masked bool) uint32 {
	if masked {
		return uint32(id)<<9 | 1<<8 | uint32(2*size)
	}
	return uint32(id)<<9 | uint32(size)
}

type traits uint8

const (
	maskable traits = 1 << iota
	writable
)

// notation is how ovs-ofctl writes a field's values.
type notation uint8

const (
	asHex notation = iota
	asDecimal
	asPort
	asMAC
	asIP
	asFrag
	asCTState
)

type fieldInfo struct {
	name     string
	bits     int
	size     int   // bytes on the wire
	id       oxmID // in matches and set_field
	nxID     oxmID // in Nicira's actions, where the switch prefers the older number
	traits   traits
	notation notation
}

var fields = withRegisters([fieldEnd]fieldInfo{
	InPort:     {"in_port_oxm", 32, 4, classBasic, classBasic, writable, asPort},
	InPort16:   {"in_port", 16, 2, classOF, classOF, writable, asPort},
	ConjID:     {"conj_id", 32, 4, classNX | 37, classNX | 37, 0, asDecimal},
	TunID:      {"tun_id", 64, 8, classBasic | 38, classNX | 16, maskable | writable, asHex},
	TunSrc:     {"tun_src", 32, 4, classNX | 31, classNX | 31, maskable | writable, asIP},
	TunDst:     {"tun_dst", 32, 4, classNX | 32, classNX | 32, maskable | writable, asIP},
	Metadata:   {"metadata", 64, 8, classBasic | 2, classBasic | 2, maskable | writable, asHex},
	CTState:    {"ct_state", 8, 4, classNX | 105, classNX | 105, maskable, asCTState},
	CTZone:     {"ct_zone", 16, 2, classNX | 106, classNX | 106, 0, asDecimal},
	CTMark:     {"ct_mark", 32, 4, classNX | 107, classNX | 107, maskable | writable, asHex},
	CTLabel:    {"ct_label", 128, 16, classNX | 108, classNX | 108, maskable | writable, asHex},
	CTProto:    {"ct_nw_proto", 8, 1, classNX | 119, classNX | 119, 0, asDecimal},
	CTIPv4Src:  {"ct_nw_src", 32, 4, classNX | 120, classNX | 120, maskable, asIP},
	CTIPv4Dst:  {"ct_nw_dst", 32, 4, classNX | 121, classNX | 121, maskable, asIP},
	CTIPv6Src:  {"ct_ipv6_src", 128, 16, classNX | 122, classNX | 122, maskable, asIP},
	CTIPv6Dst:  {"ct_ipv6_dst", 128, 16, classNX | 123, classNX | 123, maskable, asIP},
	CTSrcPort:  {"ct_tp_src", 16, 2, classNX | 124, classNX | 124, maskable, asDecimal},
	CTDstPort:  {"ct_tp_dst", 16, 2, classNX | 125, classNX | 125, maskable, asDecimal},
	EthSrc:     {"eth_src", 48, 6, classBasic | 4, classOF | 2, maskable | writable, asMAC},
	EthDst:     {"eth_dst", 48, 6, classBasic | 3, classOF | 1, maskable | writable, asMAC},
	EthType:    {"eth_type", 16, 2, classBasic | 5, classOF | 3, 0, asHex},
	VLANTCI:    {"vlan_tci", 16, 2, classOF | 4, classOF | 4, maskable | writable, asHex},
	IPProto:    {"ip_proto", 8, 1, classBasic | 10, classOF | 6, 0, asDecimal},
	IPDSCP:     {"ip_dscp", 6, 1, classBasic | 8, classBasic | 8, writable, asDecimal},
	IPECN:      {"ip_ecn", 2, 1, classBasic | 9, classNX | 28, writable, asDecimal},
	IPTTL:      {"nw_ttl", 8, 1, classNX | 29, classNX | 29, writable, asDecimal},
	IPFrag:     {"ip_frag", 2, 1, classNX | 26, classNX | 26, maskable, asFrag},
	IPv4Src:    {"ip_src", 32, 4, classBasic | 11, classOF | 7, maskable | writable, asIP},
	IPv4Dst:    {"ip_dst", 32, 4, classBasic | 12, classOF | 8, maskable | writable, asIP},
	IPv6Src:    {"ipv6_src", 128, 16, classBasic | 26, classNX | 19, maskable | writable, asIP},
	IPv6Dst:    {"ipv6_dst", 128, 16, classBasic | 27, classNX | 20, maskable | writable, asIP},
	IPv6Label:  {"ipv6_label", 20, 4, classBasic | 28, classNX | 27, maskable | writable, asHex},
	ARPOp:      {"arp_op", 16, 2, classBasic | 21, classOF | 15, writable, asDecimal},
	ARPSPA:     {"arp_spa", 32, 4, classBasic | 22, classOF | 16, maskable | writable, asIP},
	ARPTPA:     {"arp_tpa", 32, 4, classBasic | 23, classOF | 17, maskable | writable, asIP},
	ARPSHA:     {"arp_sha", 48, 6, classBasic | 24, classNX | 17, maskable | writable, asMAC},
	ARPTHA:     {"arp_tha", 48, 6, classBasic | 25, classNX | 18, maskable | writable, asMAC},
	TCPSrc:     {"tcp_src", 16, 2, classBasic | 13, classOF | 9, maskable | writable, asDecimal},
	TCPDst:     {"tcp_dst", 16, 2, classBasic | 14, classOF | 10, maskable | writable, asDecimal},
	TCPFlags:   {"tcp_flags", 12, 2, classNX | 34, classNX | 34, maskable, asHex},
	UDPSrc:     {"udp_src", 16, 2, classBasic | 15, classOF | 11, maskable | writable, asDecimal},
	UDPDst:     {"udp_dst", 16, 2, classBasic | 16, classOF | 12, maskable | writable, asDecimal},
	SCTPSrc:    {"sctp_src", 16, 2, classBasic | 17, classBasic | 17, maskable | writable, asDecimal},
	SCTPDst:    {"sctp_dst", 16, 2, classBasic | 18, classBasic | 18, maskable | writable, asDecimal},
	ICMPv4Type: {"icmp_type", 8, 1, classBasic | 19, classOF | 13, writable, asDecimal},
	ICMPv4Code: {"icmp_code", 8, 1, classBasic | 20, classOF | 14, writable, asDecimal},
	ICMPv6Type: {"icmpv6_type", 8, 1, classBasic | 29, classNX | 21, writable, asDecimal},
	ICMPv6Code: {"icmpv6_code", 8, 1, classBasic | 30, classNX | 22, writable, asDecimal},
	NDTarget:   {"nd_target", 128, 16, classBasic | 31, classNX | 23, maskable | writable, asIP},
	NDSLL:      {"nd_sll", 48, 6, classBasic | 32, classNX | 24, maskable | writable, asMAC},
	NDTLL:      {"nd_tll", 48, 6, classBasic | 33, classNX | 25, maskable | writable, asMAC},
})

func withRegisters(table [fieldEnd]fieldInfo) [fieldEnd]fieldInfo {
	for n := range 16 {
		id := classNX | oxmID(n)
		table[Reg(n)] = fieldInfo{fmt.Sprint("reg", n), 32, 4, id, id, maskable | writable, asHex}
	}
	for n := range 4 {
		id := classNX | oxmID(111+n)
		table[XXReg(n)] = fieldInfo{fmt.Sprint("xxreg", n), 128, 16, id, id, maskable | writable, asHex}
	}
	return table
}

// fieldByID finds a field by either of its numbers.
var fieldByID = func() map[oxmID]Field {
	byID := make(map[oxmID]Field)
	for f := InPort; f < fieldEnd; f++ {
		byID[fields[f].id] = f
		byID[fields[f].nxID] = f
	}
	return byID
}()

// nxHeader names the field in Nicira's actions.
func (f Field) nxHeader() uint32 { return fields[f].nxID.header(fields[f].size, false) }
