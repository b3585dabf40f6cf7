// Package frames reads and makes the Ethernet frames that reactors exchange with
// their neighbours: ARP, IPv6 neighbour discovery, and other packets for one link.
//
// A function that makes a frame returns nil if it is given addresses of different families.
package frames

import (
	"net/netip"
	"slices"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/flowpact/flowpact/module"
)

// Broadcast is the MAC address of all hosts on a link.
var Broadcast = module.MAC{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}

// A Host is the sender or the receiver of a frame.
type Host struct {
	MAC  module.MAC
	Addr netip.Addr
}

// AllNodes is the IPv6 multicast group of all hosts on a link.
var AllNodes = multicast(netip.IPv6LinkLocalAllNodes())

func multicast(group netip.Addr) Host {
	g := group.As16()
	return Host{module.MAC{0x33, 0x33, g[12], g[13], g[14], g[15]}, group}
}

// A Transport is a header whose checksum covers the IP addresses, such as that of TCP or ICMPv6.
type Transport interface {
	gopacket.SerializableLayer
	SetNetworkLayerForChecksum(gopacket.NetworkLayer) error
}

// IP makes a frame with an IPv4 or IPv6 packet. Its TTL is 255, as neighbour discovery demands.
func IP(from, to Host, protocol layers.IPProtocol, header Transport, body ...gopacket.SerializableLayer) []byte {
	const ttl = 255
	src, dst := from.Addr.AsSlice(), to.Addr.AsSlice()
	var ip interface {
		gopacket.NetworkLayer
		gopacket.SerializableLayer
	} = &layers.IPv6{Version: 6, NextHeader: protocol, HopLimit: ttl, SrcIP: src, DstIP: dst}
	ethType := layers.EthernetTypeIPv6
	if from.Addr.Is4() {
		ip, ethType = &layers.IPv4{Version: 4, Protocol: protocol, TTL: ttl, SrcIP: src, DstIP: dst}, layers.EthernetTypeIPv4
	}
	if header.SetNetworkLayerForChecksum(ip) != nil {
		return nil
	}
	return serialize(from.MAC, to.MAC, ethType, slices.Concat([]gopacket.SerializableLayer{ip, header}, body)...)
}

// ICMPv6 makes a frame with an ICMPv6 message of code 0.
func ICMPv6(from, to Host, icmpType uint8, body gopacket.SerializableLayer) []byte {
	return IP(from, to, layers.IPProtocolICMPv6, &layers.ICMPv6{TypeCode: layers.CreateICMPv6TypeCode(icmpType, 0)}, body)
}

func serialize(from, to module.MAC, ethType layers.EthernetType, payload ...gopacket.SerializableLayer) []byte {
	var ethernet gopacket.SerializableLayer = &layers.Ethernet{SrcMAC: from[:], DstMAC: to[:], EthernetType: ethType}
	buffer := gopacket.NewSerializeBuffer()
	options := gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}
	if gopacket.SerializeLayers(buffer, options, slices.Insert(payload, 0, ethernet)...) != nil {
		return nil
	}
	return buffer.Bytes()
}
