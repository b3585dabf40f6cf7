package wire

import "net/netip"

// Sample flows that cover every field and action. The tests send them through
// ovs-ofctl and through a real switch.

func is(field Field, n uint64) Term { return Exact(field, Uint(n)) }

func masked(field Field, value, mask uint64) Term { return Term{field, Uint(value), Uint(mask)} }

var (
	ipv4 = is(EthType, 0x0800)
	ipv6 = is(EthType, 0x86dd)
	tcp  = is(IPProto, 6)
)

func prerequisites(f Field) []Term {
	switch f {
	case IPProto, IPDSCP, IPECN, IPTTL, IPFrag, IPv4Src, IPv4Dst, CTMark, CTLabel:
		return []Term{ipv4}
	case CTSrcPort, CTDstPort:
		return append(prerequisites(CTProto), is(CTProto, 6))
	case CTProto, CTIPv4Src, CTIPv4Dst:
		return []Term{ipv4, is(CTState, CTStateTracked|CTStateNew)}
	case CTIPv6Src, CTIPv6Dst:
		return []Term{ipv6, is(CTState, CTStateTracked|CTStateNew)}
	case IPv6Src, IPv6Dst, IPv6Label:
		return []Term{ipv6}
	case ARPOp, ARPSPA, ARPTPA, ARPSHA, ARPTHA:
		return []Term{is(EthType, 0x0806)}
	case TCPSrc, TCPDst, TCPFlags:
		return []Term{ipv4, tcp}
	case UDPSrc, UDPDst:
		return []Term{ipv6, is(IPProto, 17)}
	case SCTPSrc, SCTPDst:
		return []Term{ipv4, is(IPProto, 132)}
	case ICMPv4Type, ICMPv4Code:
		return []Term{ipv4, is(IPProto, 1)}
	case ICMPv6Type, ICMPv6Code:
		return []Term{ipv6, is(IPProto, 58)}
	case NDTarget, NDSLL:
		return []Term{ipv6, is(IPProto, 58), is(ICMPv6Type, 135), is(ICMPv6Code, 0)}
	case NDTLL:
		return []Term{ipv6, is(IPProto, 58), is(ICMPv6Type, 136), is(ICMPv6Code, 0)}
	default:
		return nil
	}
}

func sampleValue(f Field) Value {
	switch f {
	case InPort, ARPOp:
		return Uint(2)
	case VLANTCI:
		return Uint(0xb00a)
	case CTState:
		return Uint(CTStateTracked | CTStateEstablished)
	default:
		return Value{0x20010db8a1b2c3d4, 0x8899aabbccdd9ef5}.and(f.FullMask())
	}
}

func sampleMatches() []Match {
	matches := []Match{
		NewMatch(),
		NewMatch(is(InPort, uint64(PortLocal))),
		NewMatch(is(InPort16, 0xfffd)),
		NewMatch(is(VLANTCI, 0)),
		NewMatch(masked(VLANTCI, 0, VLANPresent)),
		NewMatch(masked(VLANTCI, VLANPresent, VLANPresent)),
		NewMatch(masked(VLANTCI, 0x100a, 0x1fff)),
		NewMatch(masked(VLANTCI, 0x000a, 0x0fff)),
		NewMatch(masked(VLANTCI, 0x1000, 0xf000)),
		NewMatch(masked(VLANTCI, 0x7000, 0xf000)),
		NewMatch(ipv4, is(IPFrag, 0)),
		NewMatch(ipv4, is(IPFrag, FragAny|FragLater)),
		NewMatch(ipv4, masked(IPFrag, 0, FragAny)),
		NewMatch(ipv4, masked(IPFrag, FragAny, FragAny)),
		NewMatch(ipv4, masked(IPFrag, 0, FragLater)),
		NewMatch(ipv4, masked(IPFrag, FragLater, FragLater)),
		NewMatch(ipv4, is(IPDSCP, 0), is(IPECN, 0), is(IPTTL, 0), is(IPProto, 0)),
		NewMatch(masked(CTState, CTStateNew, CTStateNew|CTStateInvalid)),
		NewMatch(ipv4, tcp, masked(IPv4Dst, 0x0a000000, 0xffffff00), is(TCPDst, 80), masked(TCPFlags, 2, 0x12),
			is(Reg3, 1), is(InPort, 1), is(CTZone, 7), is(Metadata, 9), masked(VLANTCI, 0x100a, 0x1fff)),
	}
	for f := InPort; f < fieldEnd; f++ {
		matches = append(matches, NewMatch(append(prerequisites(f), Exact(f, sampleValue(f)))...))
		if f.Maskable() && f != VLANTCI && f != IPFrag {
			for _, mask := range []Value{Ones(f.Bits()/2, f.Bits()/2), {0x0505050505050505, 0x0505050505050505}} {
				matches = append(matches, NewMatch(append(prerequisites(f), Term{f, sampleValue(f), mask})...))
			}
		}
	}
	return matches
}

// fieldActions returns every action that can name f.
func fieldActions(f Field) Actions {
	bits := f.Bits()
	reads := Move(f, 0, XXReg3, 0, bits) + Push(f, 1, bits-1) + OutputField(f, 0, min(bits, 16))
	if !f.Writable() {
		return reads
	}
	writes := Set(f, sampleValue(f)) + Move(XXReg3, 0, f, 0, bits) + Load(f, sampleValue(f), Ones(1, bits-1))
	if f == CTMark || f == CTLabel {
		return reads + CT(CTSpec{Commit: true, Actions: writes})
	}
	return reads + writes + Pop(f, 1, bits-1)
}

var (
	backend4 = netip.MustParseAddr("10.0.1.2")
	backend6 = netip.MustParseAddr("fd00::2")
)

func commitNAT(kind NATKind, addr netip.Addr, port uint16) Actions {
	return CT(CTSpec{Commit: true, Actions: NAT(kind, addr, port)})
}

var sampleGroups = []Group{
	{ID: 1},
	{ID: MaxGroupID, Buckets: []Bucket{
		{Weight: 3, Actions: commitNAT(NATDestination, backend4, 8080) + Resubmit(9)},
		{Weight: 1, Actions: Load(Reg1, Uint(2), Ones(0, 16)) + Set(EthDst, Uint(0x020000000002)) + Output(2)},
		{Weight: 0},
	}},
}

var sampleMeters = []Meter{{ID: 1, Rate: 100}, {ID: 2, Rate: 100, Burst: 100}, {ID: MaxMeterID, Rate: 8000, Burst: 64, Kbps: true}}

func sampleFlows() []Flow {
	var flows []Flow
	for _, match := range sampleMatches() {
		flows = append(flows, Flow{Match: match})
	}
	for f := InPort; f < fieldEnd; f++ {
		flows = append(flows, Flow{Match: NewMatch(prerequisites(f)...), Actions: fieldActions(f)})
	}
	for _, actions := range []Actions{
		Output(1) + Output(PortInPort) + Output(PortFlood) + Output(PortAll) + Output(PortLocal) + Output(PortNormal),
		Load(Reg0, Uint(0xff), Uint(0xa5)),
		Set(InPort16, Uint(0)) + Set(InPort16, Uint(0xffff)) + Set(VLANTCI, Uint(0)),
		DecTTL() + Resubmit(0) + Resubmit(MaxTable),
		CheckLarger(1414, Reg11, 31) + Exit(),
		ToGroup(1),
		Conjunction(7, 1, 2) + Conjunction(0xffffffff, 64, 64),
		Clone(Set(Reg0, Uint(1))+Clone(CTClear())+Output(1)) + Clone(""),
		CT(CTSpec{}),
		CT(CTSpec{Commit: true, Force: true, Table: 5}),
		CT(CTSpec{Zone: 65535, Table: 5}),
		CT(CTSpec{ZoneField: Reg13, ZoneOffset: 16, Table: 5, Actions: NAT(NATExisting, netip.Addr{}, 0)}),
		CT(CTSpec{Commit: true, Actions: NAT(NATSource, backend4, 0) + Load(CTMark, Uint(1), Uint(1))}),
		commitNAT(NATDestination, backend4, 8080),
		MeteredController(nil, 1) + MeteredController([]byte{1}, 2) + MeteredController([]byte{1, 2, 3, 4}, MaxMeterID),
		commitNAT(NATSource, netip.Addr{}, 0),
		commitNAT(NATSource, netip.IPv4Unspecified(), 0),
		Controller(nil) + Controller([]byte{1}) + Controller([]byte{1, 2, 3, 4}) + Controller([]byte("more than eight")),
	} {
		flows = append(flows, Flow{Match: NewMatch(ipv4, tcp), Actions: actions})
	}
	flows = append(flows,
		Flow{Match: NewMatch(ipv6, tcp), Actions: commitNAT(NATSource, backend6, 0) + commitNAT(NATDestination, backend6, 443)},
		Flow{Goto: 1},
		Flow{Meter: 1},
		Flow{Meter: 2, Actions: Output(1), Goto: 1},
		Flow{Table: 7, Cookie: 1 << 63, Actions: Output(1), Goto: MaxTable},
		Flow{Table: MaxTable, IdleTimeout: 300},
		Flow{HardTimeout: 600},
	)
	for i := range flows {
		flows[i].Priority = uint16(i)
	}
	return flows
}
