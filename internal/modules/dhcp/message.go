package dhcp

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/frames"
)

// A message is what a client has sent to a pool.
type message struct {
	*layers.DHCPv4
	kind layers.DHCPMsgType
	mac  module.MAC
	// address is the one that it has or asks for, and server the one that it has chosen. Either may be zero.
	address, server netip.Addr
	hostname        string
}

// readMessage refuses one that a relay has passed on, or that speaks for another host than its sender.
func readMessage(frame []byte) (m message, valid bool) {
	headers := module.Packet{Frame: slices.Clone(frame)}.Headers()
	m.DHCPv4, _ = gopacket.NewPacket(headers.Payload, layers.LayerTypeDHCPv4, gopacket.NoCopy).Layer(layers.LayerTypeDHCPv4).(*layers.DHCPv4)
	if m.mac = headers.EthSrc; m.DHCPv4 == nil || m.Operation != layers.DHCPOpRequest || !m.RelayAgentIP.IsUnspecified() ||
		!m.mac.IsHost() || !slices.Equal(m.ClientHWAddr, m.mac[:]) {
		return m, false
	}
	if !m.ClientIP.IsUnspecified() {
		m.address, _ = netip.AddrFromSlice(m.ClientIP.To4())
	}
	for _, o := range m.Options {
		switch {
		case o.Type == layers.DHCPOptMessageType && len(o.Data) == 1:
			m.kind = layers.DHCPMsgType(o.Data[0])
		case o.Type == layers.DHCPOptRequestIP && len(o.Data) == net.IPv4len:
			m.address = netip.AddrFrom4([4]byte(o.Data))
		case o.Type == layers.DHCPOptServerID && len(o.Data) == net.IPv4len:
			m.server = netip.AddrFrom4([4]byte(o.Data))
		case o.Type == layers.DHCPOptHostname:
			m.hostname = strings.TrimFunc(strings.ToValidUTF8(string(o.Data), ""), unicode.IsControl)
		}
	}
	return m, m.kind != layers.DHCPMsgTypeUnspecified && (m.kind != layers.DHCPMsgTypeInform || m.address.IsValid())
}

// leastMessage is the size of a BOOTP message. Some clients ignore a shorter one.
const leastMessage = 300

// reply makes the frame of an answer, as section 4 of RFC 2131 has it.
func (m message) reply(kind layers.DHCPMsgType, from module.MAC, address netip.Addr, o Options, leaseTime time.Duration) []byte {
	const broadcastFlag = 0x8000
	out := &layers.DHCPv4{Operation: layers.DHCPOpReply, HardwareType: layers.LinkTypeEthernet, Xid: m.Xid, Flags: m.Flags, ClientHWAddr: m.mac[:]}
	add := func(option layers.DHCPOpt, data []byte) {
		if len(data) > 0 {
			out.Options = append(out.Options, layers.NewDHCPOption(option, data))
		}
	}
	add(layers.DHCPOptMessageType, []byte{byte(kind)})
	add(layers.DHCPOptServerID, o.Gateway.AsSlice())
	to := frames.Host{MAC: m.mac, Addr: address}
	if kind == layers.DHCPMsgTypeNak || m.Flags&broadcastFlag != 0 && m.ClientIP.IsUnspecified() {
		to = frames.Host{MAC: frames.Broadcast, Addr: netip.AddrFrom4([4]byte{255, 255, 255, 255})}
	}
	if kind != layers.DHCPMsgTypeNak {
		if out.ClientIP = m.ClientIP; m.kind != layers.DHCPMsgTypeInform {
			out.YourClientIP = address.AsSlice()
			add(layers.DHCPOptLeaseTime, binary.BigEndian.AppendUint32(nil, uint32(leaseTime/time.Second)))
		}
		add(layers.DHCPOptSubnetMask, net.CIDRMask(o.Prefix.Bits(), 32))
		add(layers.DHCPOptRouter, o.Gateway.AsSlice())
		var servers, routes []byte
		for _, server := range o.DNS {
			servers = append(servers, server.AsSlice()...)
		}
		for _, r := range o.routes() {
			routes = slices.Concat(routes, []byte{byte(r.To.Bits())}, r.To.Masked().Addr().AsSlice()[:(r.To.Bits()+7)/8], r.Via.AsSlice())
		}
		add(layers.DHCPOptDNS, servers)
		add(layers.DHCPOptClasslessStaticRoute, routes)
		if o.MTU != 0 {
			add(layers.DHCPOptInterfaceMTU, binary.BigEndian.AppendUint16(nil, uint16(o.MTU)))
		}
	}
	for _, option := range m.Options {
		if option.Type == layers.DHCPOptClientID { // RFC 6842
			add(option.Type, option.Data)
		}
	}
	body := gopacket.NewSerializeBuffer()
	if out.SerializeTo(body, gopacket.SerializeOptions{FixLengths: true}) != nil {
		return nil
	}
	padded := append(body.Bytes(), make([]byte, max(0, leastMessage-len(body.Bytes())))...)
	return frames.IP(frames.Host{MAC: from, Addr: o.Gateway}, to, layers.IPProtocolUDP, &layers.UDP{SrcPort: serverPort, DstPort: clientPort}, gopacket.Payload(padded))
}
