package packet_test

import (
	"bytes"
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/packet"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

var (
	alice  = ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1")
	bob    = ovstest.NewHost("02:00:00:00:00:02", "10.0.0.2")
	alice6 = ovstest.NewHost("02:00:00:00:00:01", "fd00::1")
	bob6   = ovstest.NewHost("02:00:00:00:00:02", "fd00::12:3456")
)

const ethernetSize = 14

// sent builds with gopacket the frame that is expected from the package.
func sent(src, dst ovstest.Host, ttl uint8, protocol layers.IPProtocol, payload ...gopacket.SerializableLayer) []byte {
	frame := ovstest.IP(src, dst, protocol, payload...)
	if src.IP.Is6() {
		frame[ethernetSize+7] = ttl
		return frame
	}
	decoded := ovstest.Output{Frame: frame}.Packet()
	ip := decoded.NetworkLayer().(*layers.IPv4)
	ip.TTL, ip.Flags = ttl, layers.IPv4DontFragment
	return append(frame[:ethernetSize:ethernetSize], ovstest.Frame(ip, gopacket.Payload(ip.Payload))...)
}

func icmp6(src, dst ovstest.Host, kind, code uint8, body gopacket.SerializableLayer) []byte {
	return sent(src, dst, 255, layers.IPProtocolICMPv6, &layers.ICMPv6{TypeCode: layers.CreateICMPv6TypeCode(kind, code)}, body)
}

func solicitation(src, dst ovstest.Host) []byte {
	return icmp6(src, dst, 135, 0, &layers.ICMPv6NeighborSolicitation{
		TargetAddress: bob6.IP.AsSlice(), Options: layers.ICMPv6Options{{Type: layers.ICMPv6OptSourceAddress, Data: src.MAC}},
	})
}

func advertisement(dst ovstest.Host, flags uint8) []byte {
	return icmp6(bob6, dst, 136, 0, &layers.ICMPv6NeighborAdvertisement{
		Flags: flags, TargetAddress: bob6.IP.AsSlice(), Options: layers.ICMPv6Options{{Type: layers.ICMPv6OptTargetAddress, Data: bob6.MAC}},
	})
}

func unreachable(quoted []byte) []byte {
	if quoted[0]>>4 == 6 {
		return icmp6(alice6, bob6, 1, 1, gopacket.Payload(append(make([]byte, 4), quoted...)))
	}
	return sent(alice, bob, 255, layers.IPProtocolICMPv4, &layers.ICMPv4{TypeCode: layers.CreateICMPv4TypeCode(3, 1)}, gopacket.Payload(quoted))
}

func tagged(frame []byte) []byte {
	return slices.Concat(frame[:12], []byte{0x81, 0, 0x20, 7}, frame[12:])
}

type example struct {
	kind     packet.Kind
	in, want []byte
}

func examples() map[string]example {
	short4, short6 := ovstest.UDP(alice, bob, 1, 2, []byte("odd")), ovstest.UDP(alice6, bob6, 1, 2, []byte("odd"))
	long := bytes.Repeat([]byte("0123456789"), 140)
	long4, long6 := ovstest.UDP(alice, bob, 1, 2, long), ovstest.UDP(alice6, bob6, 1, 2, long)
	request := ovstest.ARPRequest(alice, bob.IP)[:42]
	copy(request, bob.MAC)
	nobody, allNodes := ovstest.Host{MAC: alice.MAC, IP: netip.IPv6Unspecified()}, ovstest.NewHost(alice.MAC.String(), "ff02::1")
	reset := func(src, dst ovstest.Host, tcp *layers.TCP) []byte {
		tcp.SrcPort, tcp.DstPort, tcp.RST = 80, 5000, true
		return sent(src, dst, 255, layers.IPProtocolTCP, tcp)
	}
	wrapping := &layers.TCP{
		SrcPort: 5000, DstPort: 80, Seq: 1<<32 - 2, FIN: true,
		Options: []layers.TCPOption{{OptionType: layers.TCPOptionKindMSS, OptionData: []byte{5, 0xb4}}},
	}
	syn6 := ovstest.TCP(alice6, bob6, 5000, 80, ovstest.SYN)
	behindOptions := ovstest.IP(alice6, bob6, layers.IPProtocolIPv6Destination, gopacket.Payload(append([]byte{6, 0, 1, 4, 0, 0, 0, 0}, syn6[54:]...)))
	return map[string]example{
		"arp":             {packet.ARP, short4, request},
		"nd_ns":           {packet.Solicit, short6, solicitation(alice6, ovstest.NewHost("33:33:ff:12:34:56", "ff02::1:ff12:3456"))},
		"nd_na":           {packet.Advert, solicitation(alice6, bob6), advertisement(alice6, 0x60)},
		"nd_na_router":    {packet.RouterAdvert, solicitation(alice6, bob6), advertisement(alice6, 0xe0)},
		"a duplicate":     {packet.Advert, solicitation(nobody, bob6), advertisement(allNodes, 0x20)},
		"icmp4":           {packet.ICMP4, short4, unreachable(short4[ethernetSize:][:31])},
		"icmp6":           {packet.ICMP6, short6, unreachable(short6[ethernetSize:])},
		"icmp4, long":     {packet.ICMP4, long4, unreachable(long4[ethernetSize:][:576-28])},
		"icmp6, long":     {packet.ICMP6, long6, unreachable(long6[ethernetSize:][:1280-48])},
		"reset of a SYN":  {packet.Reset, ovstest.TCP(alice, bob, 5000, 80, ovstest.SYN), reset(alice, bob, &layers.TCP{ACK: true, Ack: 1001})},
		"reset of an ACK": {packet.Reset, ovstest.TCP(alice6, bob6, 5000, 80, ovstest.ACK), reset(alice6, bob6, &layers.TCP{Seq: 1001})},
		"reset of data": {
			packet.Reset, ovstest.IP(alice, bob, layers.IPProtocolTCP, wrapping, gopacket.Payload("data")),
			reset(alice, bob, &layers.TCP{ACK: true, Ack: 3}),
		},
		"reject TCP":                       {packet.Reject, syn6, reset(bob6, alice6, &layers.TCP{ACK: true, Ack: 1001})},
		"reject UDP":                       {packet.Reject, short6, icmp6(bob6, alice6, 1, 4, gopacket.Payload(append(make([]byte, 4), short6[ethernetSize:]...)))},
		"reset behind an extension header": {packet.Reset, behindOptions, reset(alice6, bob6, &layers.TCP{ACK: true, Ack: 1001})},
	}
}

func TestMake(t *testing.T) {
	for name, e := range examples() {
		in := slices.Clone(e.in)
		made, _ := packet.Make(e.kind, in)
		assert.Equal(t, e.want, made, name)
		assert.Equal(t, e.in, in, "%s: the original is unchanged", name)
		made, _ = packet.Make(e.kind, tagged(e.in))
		assert.Equal(t, tagged(e.want), made, "%s, tagged", name)
	}
}

func TestWhatIsNotAnswered(t *testing.T) {
	syn := ovstest.TCP(alice, bob, 1, 2, ovstest.SYN)
	later4 := slices.Clone(syn)
	later4[ethernetSize+7] = 1
	later6 := ovstest.IP(alice6, bob6, layers.IPProtocolIPv6Fragment, gopacket.Payload(append([]byte{6, 0, 0, 8, 0, 0, 0, 1}, syn[34:54]...)))
	for name, e := range map[string]example{
		"a reset":                    {kind: packet.Reset, in: ovstest.TCP(alice, bob, 1, 2, ovstest.RST|ovstest.ACK)},
		"UDP, by reset":              {kind: packet.Reset, in: ovstest.UDP(alice, bob, 1, 2, make([]byte, 40))},
		"an ICMP error":              {kind: packet.ICMP4, in: ovstest.ICMP(alice, bob, 11, 0)},
		"an ICMPv6 error":            {kind: packet.ICMP6, in: ovstest.ICMP(alice6, bob6, 2, 0)},
		"a later fragment":           {kind: packet.ICMP4, in: later4},
		"a later fragment, by reset": {kind: packet.Reset, in: later4},
		"a later IPv6 fragment":      {kind: packet.ICMP6, in: later6},
		"IPv4, by ICMPv6":            {kind: packet.ICMP6, in: syn},
		"IPv6, by ARP":               {kind: packet.ARP, in: later6},
		"an advertisement":           {kind: packet.Advert, in: advertisement(alice6, 0)},
		"a broadcast frame":          {kind: packet.Reject, in: ovstest.UDP(alice, ovstest.Host{MAC: everybody.MAC, IP: bob.IP}, 1, 2, nil)},
		"multicast":                  {kind: packet.Reject, in: ovstest.UDP(alice, ovstest.NewHost(bob.MAC.String(), "224.0.0.5"), 1, 2, nil)},
		"no sender":                  {kind: packet.Reject, in: ovstest.UDP(newcomer, bob, 1, 2, nil)},
		"ARP":                        {kind: packet.ARP, in: ovstest.ARPRequest(alice, bob.IP)},
	} {
		_, ok := packet.Make(e.kind, e.in)
		assert.False(t, ok, name)
	}
	for _, whole := range [][]byte{syn[:54], ovstest.TCP(alice6, bob6, 1, 2, ovstest.SYN)} {
		for size := range whole {
			_, ok := packet.Make(packet.Reset, whole[:size])
			assert.False(t, ok, "%d of %d bytes", size, len(whole))
		}
	}
}

func FuzzFrames(f *testing.F) {
	for _, e := range examples() {
		f.Add(uint8(e.kind), e.in)
	}
	f.Add(uint8(0), clientMessage(layers.DHCPMsgTypeRequest, func(m *layers.DHCPv4) { m.ClientIP = net.IP(alice.IP.AsSlice()) }))
	f.Fuzz(func(t *testing.T, kind uint8, frame []byte) {
		before := slices.Clone(frame)
		made, _ := packet.Make(packet.Kind(kind), frame)
		lease, _ := packet.DHCP(frame, alice.IP, nil)
		require.Equal(t, before, frame)
		for _, out := range [][]byte{made, lease} {
			decoded := ovstest.Output{Frame: out}.Packet()
			if transport, ok := decoded.TransportLayer().(pseudoHeaderUser); ok {
				require.NoError(t, transport.SetNetworkLayerForChecksum(decoded.NetworkLayer()))
			}
			if icmp, ok := decoded.Layer(layers.LayerTypeICMPv6).(pseudoHeaderUser); ok {
				require.NoError(t, icmp.SetNetworkLayerForChecksum(decoded.NetworkLayer()))
			}
			err, wrong := decoded.VerifyChecksums()
			require.NoError(t, err)
			require.Empty(t, wrong)
		}
	})
}

type pseudoHeaderUser interface {
	SetNetworkLayerForChecksum(gopacket.NetworkLayer) error
}
