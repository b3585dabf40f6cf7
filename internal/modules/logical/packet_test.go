package logical_test

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/require"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// frame makes a random one.
func (g *generator) frame() []byte {
	addresses := ip4s
	if g.IntN(4) == 0 {
		addresses = ip6s
	}
	src, dst := ovstest.NewHost(g.pick(macs[:3]...), g.pick(addresses...)), ovstest.NewHost(g.pick(macs...), g.pick(addresses...))
	number := func(choices []string) uint16 {
		n, _ := strconv.Atoi(g.pick(choices...))
		return uint16(n)
	}
	var frame []byte
	switch n := g.IntN(8); {
	case n == 0 && src.IP.Is4():
		return ovstest.ARPRequest(src, dst.IP)
	case n == 1 && src.IP.Is4():
		frame = ovstest.ICMP(src, dst, 8, 0)
	case n < 5:
		frame = ovstest.TCP(src, dst, number(l4s), number(l4s), []ovstest.TCPFlags{ovstest.SYN, ovstest.ACK}[g.IntN(2)])
	default:
		frame = ovstest.UDP(src, dst, number(l4s), number(l4s), nil)
	}
	const ethernet, ttl4, ttl6 = 14, 8, 7
	if src.IP.Is6() {
		frame[ethernet+ttl6] = byte(number(ttls))
		return frame
	}
	frame[ethernet+ttl4] = byte(number(ttls))
	packet := gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.Default)
	ip := packet.NetworkLayer().(*layers.IPv4)
	return ovstest.Frame(packet.LinkLayer().(*layers.Ethernet), ip, gopacket.Payload(ip.Payload)) // for the checksum
}

// describe writes a frame's headers as a match.
func describe(frame []byte) string {
	var terms []string
	say := func(format string, args ...any) { terms = append(terms, fmt.Sprintf(format, args...)) }
	ip := func(class uint8, ttl uint8) {
		say("ip.dscp == %d && ip.ecn == %d && ip.ttl == %d", class>>2, class&3, ttl)
	}
	for _, layer := range gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.Default).Layers() {
		switch l := layer.(type) {
		case *layers.Ethernet:
			say("eth.src == %s && eth.dst == %s", l.SrcMAC, l.DstMAC)
		case *layers.ARP:
			say("arp.op == %d && arp.sha == %s && arp.spa == %s && arp.tha == %s && arp.tpa == %s", l.Operation,
				net.HardwareAddr(l.SourceHwAddress), net.IP(l.SourceProtAddress), net.HardwareAddr(l.DstHwAddress), net.IP(l.DstProtAddress))
		case *layers.IPv4:
			say("ip4.src == %s && ip4.dst == %s", l.SrcIP, l.DstIP)
			ip(l.TOS, l.TTL)
		case *layers.IPv6:
			say("ip6.src == %s && ip6.dst == %s", netip.AddrFrom16([16]byte(l.SrcIP)), netip.AddrFrom16([16]byte(l.DstIP)))
			ip(l.TrafficClass, l.HopLimit)
		case *layers.TCP:
			const flags = 13
			say("tcp.src == %d && tcp.dst == %d && tcp.flags == %d", l.SrcPort, l.DstPort, l.Contents[flags])
		case *layers.UDP:
			say("udp.src == %d && udp.dst == %d", l.SrcPort, l.DstPort)
		case *layers.ICMPv6:
			say("icmp6.type == %d && icmp6.code == %d", l.TypeCode.Type(), l.TypeCode.Code())
		case *layers.ICMPv4:
			say("icmp4.type == %d && icmp4.code == %d", l.TypeCode.Type(), l.TypeCode.Code())
		}
	}
	return strings.Join(terms, " && ")
}

// describeLogged does so for a packet as ovn-trace logs it: "tcp,dl_src=...".
func describeLogged(logged string) string {
	values, protocol := map[string]string{}, ""
	for field := range strings.SplitSeq(logged, ",") {
		if name, value, ok := strings.Cut(field, "="); ok {
			values[name] = value
		} else {
			protocol = strings.TrimSuffix(field, "6")
		}
	}
	if tos, err := strconv.Atoi(values["nw_tos"]); err == nil {
		values["nw_tos"] = strconv.Itoa(tos >> 2)
	}
	if flags, ok := map[string]string{"syn": "2", "ack": "16"}[values["tcp_flags"]]; ok {
		values["tcp_flags"] = flags
	}
	icmp := "icmp4"
	if values["ipv6_src"] != "" {
		icmp = "icmp6"
	}
	var terms []string
	for name, symbol := range map[string]string{
		"dl_src": "eth.src", "dl_dst": "eth.dst", "nw_src": "ip4.src", "nw_dst": "ip4.dst", "ipv6_src": "ip6.src", "ipv6_dst": "ip6.dst",
		"nw_tos": "ip.dscp", "nw_ecn": "ip.ecn", "nw_ttl": "ip.ttl", "tp_src": protocol + ".src", "tp_dst": protocol + ".dst",
		"tcp_flags": "tcp.flags", "icmp_type": icmp + ".type", "icmp_code": icmp + ".code",
		"arp_op": "arp.op", "arp_spa": "arp.spa", "arp_tpa": "arp.tpa", "arp_sha": "arp.sha", "arp_tha": "arp.tha",
	} {
		if value, ok := values[name]; ok {
			terms = append(terms, symbol+" == "+value)
		}
	}
	return strings.Join(terms, " && ")
}

var metadata = regexp.MustCompile(`^(inport|outport|reg\d|flags\.|ct[._])`)

// delivery spells a packet that leaves by a port in one way, without its metadata.
func delivery(t *testing.T, port, packet string) string {
	t.Helper()
	var headers []string
	for term := range strings.SplitSeq(packet, " && ") {
		if !metadata.MatchString(term) {
			headers = append(headers, term)
		}
	}
	p, err := lang.ParsePacket(strings.Join(headers, " && "))
	require.NoError(t, err, packet)
	return port + ": " + lang.FormatPacket(&p, fs.Fields(0))
}
