package ovstest

import (
	"net"
	"net/netip"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

// Host is one end of a frame. The builders take IPv4 or IPv6 from the
// addresses, fill in lengths and checksums, and panic on nonsense.
type Host struct {
	MAC net.HardwareAddr
	IP  netip.Addr
}

// NewHost parses a host's addresses.
func NewHost(mac, ip string) Host {
	hardware, err := net.ParseMAC(mac)
	if err != nil {
		panic(err)
	}
	return Host{MAC: hardware, IP: netip.MustParseAddr(ip)}
}

// TTL is the time to live, or hop limit, of every IP packet built here.
const TTL = 64

// TCPFlags are the flags of a TCP segment.
type TCPFlags uint8

// The flags, with their values in the header.
const (
	FIN TCPFlags = 1 << iota
	SYN
	RST
	PSH
	ACK
)

// TCP returns a segment with no data. Its sequence numbers are those of a
// connection that has carried none, so that SYN, SYN|ACK and ACK make a
// handshake that a connection tracker accepts.
func TCP(src, dst Host, srcPort, dstPort uint16, flags TCPFlags) []byte {
	const initialSeq = 1000
	tcp := &layers.TCP{
		SrcPort: layers.TCPPort(srcPort), DstPort: layers.TCPPort(dstPort), Seq: initialSeq + 1, Window: 65535,
		FIN: flags&FIN != 0, SYN: flags&SYN != 0, RST: flags&RST != 0, PSH: flags&PSH != 0, ACK: flags&ACK != 0,
	}
	if tcp.SYN {
		tcp.Seq = initialSeq
	}
	if tcp.ACK {
		tcp.Ack = initialSeq + 1
	}
	return IP(src, dst, layers.IPProtocolTCP, tcp)
}

// UDP returns a datagram.
func UDP(src, dst Host, srcPort, dstPort uint16, payload []byte) []byte {
	udp := &layers.UDP{SrcPort: layers.UDPPort(srcPort), DstPort: layers.UDPPort(dstPort)}
	return IP(src, dst, layers.IPProtocolUDP, udp, gopacket.Payload(payload))
}

// ICMP returns an ICMP or ICMPv6 message, with the identifier and sequence
// number that an echo needs.
func ICMP(src, dst Host, icmpType, code uint8) []byte {
	if src.IP.Is4() {
		icmp := &layers.ICMPv4{TypeCode: layers.CreateICMPv4TypeCode(icmpType, code), Id: 1, Seq: 1}
		return IP(src, dst, layers.IPProtocolICMPv4, icmp)
	}
	icmp := &layers.ICMPv6{TypeCode: layers.CreateICMPv6TypeCode(icmpType, code)}
	return IP(src, dst, layers.IPProtocolICMPv6, icmp, &layers.ICMPv6Echo{Identifier: 1, SeqNumber: 1})
}

// IP returns a packet of any protocol.
func IP(src, dst Host, protocol layers.IPProtocol, payload ...gopacket.SerializableLayer) []byte {
	eth := &layers.Ethernet{SrcMAC: src.MAC, DstMAC: dst.MAC}
	var ip interface {
		gopacket.NetworkLayer
		gopacket.SerializableLayer
	}
	if src.IP.Is4() {
		eth.EthernetType = layers.EthernetTypeIPv4
		ip = &layers.IPv4{Version: 4, TTL: TTL, Protocol: protocol, SrcIP: src.IP.AsSlice(), DstIP: dst.IP.AsSlice()}
	} else {
		eth.EthernetType = layers.EthernetTypeIPv6
		ip = &layers.IPv6{Version: 6, HopLimit: TTL, NextHeader: protocol, SrcIP: src.IP.AsSlice(), DstIP: dst.IP.AsSlice()}
	}
	type pseudoHeaderUser interface {
		SetNetworkLayerForChecksum(gopacket.NetworkLayer) error
	}
	for _, layer := range payload {
		if transport, ok := layer.(pseudoHeaderUser); ok {
			if err := transport.SetNetworkLayerForChecksum(ip); err != nil {
				panic(err)
			}
		}
	}
	return Frame(append([]gopacket.SerializableLayer{eth, ip}, payload...)...)
}

// ARPRequest returns src's broadcast question for target.
func ARPRequest(src Host, target netip.Addr) []byte {
	return arp(layers.ARPRequest, src, Host{MAC: make(net.HardwareAddr, 6), IP: target}, layers.EthernetBroadcast)
}

// ARPReply returns src's answer to dst.
func ARPReply(src, dst Host) []byte { return arp(layers.ARPReply, src, dst, dst.MAC) }

func arp(operation uint16, src, dst Host, ethDst net.HardwareAddr) []byte {
	return Frame(
		&layers.Ethernet{SrcMAC: src.MAC, DstMAC: ethDst, EthernetType: layers.EthernetTypeARP},
		&layers.ARP{
			AddrType: layers.LinkTypeEthernet, Protocol: layers.EthernetTypeIPv4, Operation: operation,
			SourceHwAddress: src.MAC, SourceProtAddress: src.IP.AsSlice(),
			DstHwAddress: dst.MAC, DstProtAddress: dst.IP.AsSlice(),
		})
}

// Frame serializes layers, for what the other builders do not cover.
func Frame(stack ...gopacket.SerializableLayer) []byte {
	buffer := gopacket.NewSerializeBuffer()
	options := gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}
	if err := gopacket.SerializeLayers(buffer, options, stack...); err != nil {
		panic(err)
	}
	return buffer.Bytes()
}
