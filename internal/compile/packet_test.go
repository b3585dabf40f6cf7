package compile_test

import (
	"encoding/binary"
	"maps"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A packet is protocols and the fields that differ from [usualFields], as in
// "ip6 tcp dport=22". It is built without the code under test.
type packet string

var usualFields = fields{
	"inport": "p1", "eth.src": "02:00:00:00:00:01", "eth.dst": "02:00:00:00:00:02", "vid": "", "pcp": "0",
	"eth.type": "0x800", "src": "10.0.0.1", "dst": "10.0.0.2",
	"proto": "253", "ttl": "64", "dscp": "0", "ecn": "0", "label": "0", "frag": "",
	"op": "1", "sha": "02:00:00:00:00:0a", "tha": "02:00:00:00:00:0b",
	"sport": "1000", "dport": "80", "flags": "0x02", "type": "8", "code": "0",
	"target": "fd00::9", "lladdr": "02:00:00:00:00:0c",
}

var protocols = map[string]packet{
	"ip4": "", "ip6": "eth.type=0x86dd src=fd00::1 dst=fd00::2", "arp": "eth.type=0x806", "lldp": "eth.type=0x88cc",
	"tcp": "proto=6", "udp": "proto=17", "sctp": "proto=132", "icmp4": "proto=1", "icmp6": "ip6 proto=58 type=128",
	"ns": "icmp6 type=135 ttl=255", "na": "icmp6 type=136 ttl=255",
}

type fields map[string]string

func (p packet) fields() fields {
	f := maps.Clone(usualFields)
	f.set(p)
	return f
}

func (f fields) set(p packet) {
	for word := range strings.FieldsSeq(string(p)) {
		name, value, _ := strings.Cut(word, "=")
		if protocol, ok := protocols[word]; ok {
			f.set(protocol)
		} else if _, ok := f[name]; ok {
			f[name] = value
		} else {
			panic("a packet has no " + word)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f fields) number(name string) uint64        { return must(strconv.ParseUint(f[name], 0, 32)) }
func (f fields) mac(name string) net.HardwareAddr { return must(net.ParseMAC(f[name])) }
func (f fields) ip(name string) []byte            { return netip.MustParseAddr(f[name]).AsSlice() }

type stack = []gopacket.SerializableLayer

var payload = gopacket.Payload("enough that no frame is padded..")

func (p packet) frame() []byte {
	f := p.fields()
	ethType := layers.EthernetType(f.number("eth.type"))
	eth := &layers.Ethernet{SrcMAC: f.mac("eth.src"), DstMAC: f.mac("eth.dst"), EthernetType: ethType}
	link := stack{eth}
	if f["vid"] != "" {
		eth.EthernetType = layers.EthernetTypeDot1Q
		link = append(link, &layers.Dot1Q{VLANIdentifier: uint16(f.number("vid")), Priority: uint8(f.number("pcp")), Type: ethType})
	}
	return ovstest.Frame(append(link, f.network(ethType)...)...)
}

func (f fields) network(ethType layers.EthernetType) stack {
	protocol, ttl := layers.IPProtocol(f.number("proto")), uint8(f.number("ttl"))
	class := uint8(f.number("dscp")<<2 | f.number("ecn"))
	more, offset := f["frag"] == "first", map[string]uint16{"later": 100}[f["frag"]]
	switch ethType {
	case layers.EthernetTypeIPv4:
		ip := &layers.IPv4{Version: 4, TOS: class, TTL: ttl, Protocol: protocol, FragOffset: offset, SrcIP: f.ip("src"), DstIP: f.ip("dst")}
		if more {
			ip.Flags = layers.IPv4MoreFragments
		}
		return append(stack{ip}, f.transport(protocol, ip)...)
	case layers.EthernetTypeIPv6:
		ip := &layers.IPv6{
			Version: 6, TrafficClass: class, FlowLabel: uint32(f.number("label")), HopLimit: ttl, NextHeader: protocol,
			SrcIP: f.ip("src"), DstIP: f.ip("dst"),
		}
		headers := stack{ip}
		if f["frag"] != "" {
			ip.NextHeader = layers.IPProtocolIPv6Fragment
			headers = append(headers, &layers.IPv6Fragment{NextHeader: protocol, FragmentOffset: offset, MoreFragments: more})
		}
		return append(headers, f.transport(protocol, ip)...)
	case layers.EthernetTypeARP:
		return stack{&layers.ARP{
			AddrType: layers.LinkTypeEthernet, Protocol: layers.EthernetTypeIPv4, Operation: uint16(f.number("op")),
			SourceHwAddress: f.mac("sha"), SourceProtAddress: f.ip("src"), DstHwAddress: f.mac("tha"), DstProtAddress: f.ip("dst"),
		}, payload}
	}
	return stack{payload, payload}
}

func (f fields) transport(protocol layers.IPProtocol, ip gopacket.NetworkLayer) stack {
	src, dst := uint16(f.number("sport")), uint16(f.number("dport"))
	icmpType, code := uint8(f.number("type")), uint8(f.number("code"))
	// Setting the network layer fails only for one that is not IP.
	switch protocol {
	case layers.IPProtocolTCP:
		flags := ovstest.TCPFlags(f.number("flags"))
		tcp := &layers.TCP{
			SrcPort: layers.TCPPort(src), DstPort: layers.TCPPort(dst),
			FIN: flags&ovstest.FIN != 0, SYN: flags&ovstest.SYN != 0, RST: flags&ovstest.RST != 0, ACK: flags&ovstest.ACK != 0,
		}
		_ = tcp.SetNetworkLayerForChecksum(ip)
		return stack{tcp, payload}
	case layers.IPProtocolUDP:
		udp := &layers.UDP{SrcPort: layers.UDPPort(src), DstPort: layers.UDPPort(dst)}
		_ = udp.SetNetworkLayerForChecksum(ip)
		return stack{udp, payload}
	case layers.IPProtocolSCTP:
		return stack{&layers.SCTP{SrcPort: layers.SCTPPort(src), DstPort: layers.SCTPPort(dst)}, payload}
	case layers.IPProtocolICMPv4:
		return stack{&layers.ICMPv4{TypeCode: layers.CreateICMPv4TypeCode(icmpType, code)}, payload}
	case layers.IPProtocolICMPv6:
		icmp := &layers.ICMPv6{TypeCode: layers.CreateICMPv6TypeCode(icmpType, code)}
		_ = icmp.SetNetworkLayerForChecksum(ip)
		return stack{icmp, f.icmp6Body(icmpType)}
	}
	return stack{payload}
}

func (f fields) icmp6Body(icmpType uint8) gopacket.Payload {
	option, isDiscovery := map[uint8]layers.ICMPv6Opt{
		layers.ICMPv6TypeNeighborSolicitation:  layers.ICMPv6OptSourceAddress,
		layers.ICMPv6TypeNeighborAdvertisement: layers.ICMPv6OptTargetAddress,
	}[icmpType]
	if !isDiscovery {
		return payload
	}
	body := append(binary.BigEndian.AppendUint32(nil, 0), f.ip("target")...)
	return append(append(body, byte(option), 1), f.mac("lladdr")...)
}
