package wire

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// The names that ovs-ofctl has for well-known values.
var (
	ethTypeNames  = map[uint64]string{0x0800: "ip", 0x0806: "arp", 0x86dd: "ipv6"}
	protocolNames = map[[2]uint64]string{
		{0x0800, 1}: "icmp", {0x0800, 6}: "tcp", {0x0800, 17}: "udp", {0x0800, 132}: "sctp",
		{0x86dd, 58}: "icmp6", {0x86dd, 6}: "tcp6", {0x86dd, 17}: "udp6", {0x86dd, 132}: "sctp6",
	}
	portNames = map[uint32]string{
		PortInPort: "IN_PORT", PortTable: "TABLE", PortNormal: "NORMAL", PortFlood: "FLOOD",
		PortAll: "ALL", PortController: "CONTROLLER", PortLocal: "LOCAL", PortAny: "ANY",
	}
	ctStateNames = [...]string{"new", "est", "rel", "rpl", "inv", "trk", "snat", "dnat"}
)

// String returns m in the syntax of ovs-ofctl. A field that this package does
// not know is shown by its number.
func (m Match) String() string {
	terms := m.Terms()
	ethType := Lookup(terms, EthType).Lo
	protocol := protocolNames[[2]uint64{ethType, Lookup(terms, IPProto).Lo}]

	var parts []string
	for _, t := range terms {
		switch {
		case t.Field == EthType && protocol != "":
			parts = append(parts, protocol)
		case t.Field == EthType && ethTypeNames[ethType] != "":
			parts = append(parts, ethTypeNames[ethType])
		case t.Field != IPProto || protocol == "":
			parts = append(parts, t.String())
		}
	}
	for e := range m.entries() {
		if _, known := e.term(); !known {
			parts = append(parts, fmt.Sprintf("field(%#x:%d)=%#x", uint32(e.id>>7), e.id&0x7f, e.payload))
		}
	}
	return strings.Join(parts, ",")
}

// String returns t in the syntax of ovs-ofctl.
func (t Term) String() string {
	if t.Field == InPort {
		return InPort16.String() + "=" + t.valueText()
	}
	// ovs-ofctl mistakes the first digits of an IPv6 mask for a prefix length.
	if _, prefix := t.Mask.isPrefix(128); !prefix && t.Field.Bits() == 128 && fields[t.Field].notation == asIP {
		var parts []string
		for offset, bits := range t.Mask.runs() {
			parts = append(parts, fmt.Sprintf("%s=%#x", sliceText(t.Field, uint16(offset), uint16(bits)), t.Value.slice(offset, bits)))
		}
		return strings.Join(parts, ",")
	}
	return t.Field.String() + "=" + t.valueText()
}

func (t Term) valueText() string {
	info := &fields[t.Field]
	full := t.Field.FullMask()
	exact := t.Mask.and(full) == full
	text := Value.String

	switch info.notation {
	case asHex:
	case asDecimal:
		if exact {
			return strconv.FormatUint(t.Value.Lo, 10)
		}
	case asPort:
		if exact {
			return portText(widenPort(uint16(t.Value.Lo)))
		}
	case asMAC:
		text = func(v Value) string { return net.HardwareAddr(v.appendTo(nil, info.size)).String() }
	case asIP:
		text = func(v Value) string {
			addr, _ := netip.AddrFromSlice(v.appendTo(nil, info.size))
			return addr.String()
		}
		if length, ok := t.Mask.isPrefix(info.bits); ok && !exact {
			return fmt.Sprintf("%s/%d", text(t.Value), length)
		}
	case asFrag:
		return fragText(t.Value.Lo, t.Mask.Lo)
	case asCTState:
		return ctStateText(t.Value.Lo, t.Mask.Lo)
	}
	if exact {
		return text(t.Value)
	}
	return text(t.Value) + "/" + text(t.Mask)
}

func portText(port uint32) string {
	if name, ok := portNames[port]; ok {
		return name
	}
	return strconv.FormatUint(uint64(port), 10)
}

func fragText(value, mask uint64) string {
	switch {
	case value&FragLater != 0:
		return "later"
	case mask&FragAny == 0:
		return "not_later"
	case value&FragAny == 0:
		return "no"
	case mask&FragLater != 0:
		return "first"
	default:
		return "yes"
	}
}

func ctStateText(value, mask uint64) string {
	var s strings.Builder
	for i, name := range ctStateNames {
		switch bit := uint64(1) << i; {
		case value&bit != 0:
			s.WriteString("+" + name)
		case mask&bit != 0:
			s.WriteString("-" + name)
		}
	}
	return s.String()
}
