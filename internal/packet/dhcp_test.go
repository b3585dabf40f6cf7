package packet_test

import (
	"encoding/hex"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/packet"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

var (
	newcomer  = ovstest.NewHost(alice.MAC.String(), "0.0.0.0")
	everybody = ovstest.NewHost("ff:ff:ff:ff:ff:ff", "255.255.255.255")
)

type edit = func(*layers.DHCPv4)

func message(op layers.DHCPOp, kind layers.DHCPMsgType, edits []edit) *layers.DHCPv4 {
	m := &layers.DHCPv4{Operation: op, HardwareType: layers.LinkTypeEthernet, Xid: 0xabcdef, ClientHWAddr: alice.MAC}
	with(layers.DHCPOptMessageType, byte(kind))(m)
	for _, edit := range edits {
		edit(m)
	}
	return m
}

func clientMessage(kind layers.DHCPMsgType, edits ...edit) []byte {
	return ovstest.UDP(newcomer, everybody, 68, 67, ovstest.Frame(message(layers.DHCPOpRequest, kind, edits)))
}

func serverMessage(to string, kind layers.DHCPMsgType, edits ...edit) []byte {
	body := ovstest.Frame(message(layers.DHCPOpReply, kind, edits))
	body = append(body, make([]byte, 300-len(body))...)
	return sent(newcomer, ovstest.NewHost(everybody.MAC.String(), to), ovstest.TTL, layers.IPProtocolUDP,
		&layers.UDP{SrcPort: 68, DstPort: 67}, gopacket.Payload(body))
}

func with(code layers.DHCPOpt, value ...byte) edit {
	return func(m *layers.DHCPv4) { m.Options = append(m.Options, layers.NewDHCPOption(code, value)) }
}

func encode(t *testing.T, options ...string) (all []byte) {
	t.Helper()
	for _, option := range options {
		words := strings.Fields(option)
		b, err := packet.DHCPOption(words[0], words[1:])
		require.NoError(t, err)
		all = append(all, b...)
	}
	return all
}

func TestDHCP(t *testing.T) {
	const discover, request, inform = layers.DHCPMsgTypeDiscover, layers.DHCPMsgTypeRequest, layers.DHCPMsgTypeInform
	options := encode(t, "server_id 10.0.0.254", "lease_time 256", "mtu 1442")
	server, lease, mtu := with(54, 10, 0, 0, 254), with(51, 0, 0, 1, 0), with(26, 5, 162)
	yours := func(m *layers.DHCPv4) { m.YourClientIP = net.IP{10, 0, 0, 1} }
	holds := func(last byte) edit { return func(m *layers.DHCPv4) { m.ClientIP = net.IP{10, 0, 0, last} } }
	broadcast := func(m *layers.DHCPv4) { m.Flags = 0x8000 }
	nak := serverMessage("255.255.255.255", layers.DHCPMsgTypeNak, server)

	for name, e := range map[string][2][]byte{
		"discover":        {clientMessage(discover), serverMessage("10.0.0.1", layers.DHCPMsgTypeOffer, yours, server, lease, mtu)},
		"broadcast":       {clientMessage(discover, broadcast), serverMessage("255.255.255.255", layers.DHCPMsgTypeOffer, broadcast, yours, server, lease, mtu)},
		"request":         {clientMessage(request, with(50, 10, 0, 0, 1), server), serverMessage("10.0.0.1", layers.DHCPMsgTypeAck, yours, server, lease, mtu)},
		"renewal":         {clientMessage(request, holds(1)), serverMessage("10.0.0.1", layers.DHCPMsgTypeAck, holds(1), yours, server, lease, mtu)},
		"inform":          {clientMessage(inform, holds(7)), serverMessage("10.0.0.7", layers.DHCPMsgTypeAck, holds(7), server, mtu)},
		"another address": {clientMessage(request, with(50, 10, 0, 0, 9)), nak},
		"an old lease":    {clientMessage(request, holds(9)), nak},
		"another server":  {clientMessage(request, with(50, 10, 0, 0, 1), with(54, 10, 0, 0, 253))},
		"release":         {clientMessage(layers.DHCPMsgTypeRelease)},
		"a reply":         {serverMessage("10.0.0.1", discover)},
		"no type":         {clientMessage(discover, func(m *layers.DHCPv4) { m.Options = nil })},
		"not DHCP":        {ovstest.UDP(alice, bob, 68, 67, slices.Repeat([]byte{1}, 300))},
	} {
		reply, ok := packet.DHCP(e[0], alice.IP, options)
		assert.Equal(t, e[1], reply, name)
		assert.Equal(t, e[1] != nil, ok, name)
	}
}

func TestDHCPEchoesTheClientIdentifier(t *testing.T) {
	const discover, request, inform = layers.DHCPMsgTypeDiscover, layers.DHCPMsgTypeRequest, layers.DHCPMsgTypeInform
	options, server := encode(t, "server_id 10.0.0.254"), with(54, 10, 0, 0, 254)
	id, secondPart := with(61, 255, 0, 1, 0), with(61, 7, 7)
	yours := func(m *layers.DHCPv4) { m.YourClientIP = net.IP{10, 0, 0, 1} }

	for name, e := range map[string][2][]byte{
		"offer":  {clientMessage(discover, id), serverMessage("10.0.0.1", layers.DHCPMsgTypeOffer, yours, server, id)},
		"ack":    {clientMessage(request, id, with(50, 10, 0, 0, 1)), serverMessage("10.0.0.1", layers.DHCPMsgTypeAck, yours, server, id)},
		"nak":    {clientMessage(request, id, with(50, 10, 0, 0, 9)), serverMessage("255.255.255.255", layers.DHCPMsgTypeNak, server, id)},
		"inform": {clientMessage(inform, id), serverMessage("10.0.0.1", layers.DHCPMsgTypeAck, server, id)},
		"split":  {clientMessage(discover, id, with(12, 'h'), secondPart), serverMessage("10.0.0.1", layers.DHCPMsgTypeOffer, yours, server, id, secondPart)},
	} {
		reply, _ := packet.DHCP(e[0], alice.IP, options)
		assert.Equal(t, e[1], reply, name)
	}
}

func TestDHCPBootsIPXEInTwoSteps(t *testing.T) {
	options := encode(t, `bootfile_name "script"`, `bootfile_name_alt "ipxe"`, "next_server 10.0.0.5")
	boots := func(file string) []byte {
		return serverMessage("10.0.0.1", layers.DHCPMsgTypeOffer, with(67, []byte(file)...), func(m *layers.DHCPv4) {
			m.YourClientIP, m.NextServerIP = net.IP{10, 0, 0, 1}, net.IP{10, 0, 0, 5}
		})
	}
	reply, _ := packet.DHCP(clientMessage(layers.DHCPMsgTypeDiscover), alice.IP, options)
	assert.Equal(t, boots("ipxe"), reply)
	reply, _ = packet.DHCP(clientMessage(layers.DHCPMsgTypeDiscover, with(175, 1)), alice.IP, options)
	assert.Equal(t, boots("script"), reply)
}

func TestDHCPOptions(t *testing.T) {
	for option, want := range map[string]string{
		"netmask 255.255.255.0":         "0104 ffffff00",
		"dns_server 8.8.8.8 7.7.7.7":    "0608 08080808 07070707",
		"ip_forward_enable 1":           "1301 01",
		"default_ttl 0x40":              "1701 40",
		"T1 4294967295":                 "3a04 ffffffff",
		`domain_name "a\"b"`:            "0f03 612262",
		"tftp_server 1.2.3.4":           "4207 312e322e332e34",
		`domain_search_list "a.bc.,de"`: "770a 016102626300 02646500",
		"classless_static_route 30.0.0.0/17 10.0.0.4 0.0.0.0/0 10.0.0.1 1.2.3.4 0.0.0.0": "7916 111e0000 0a000004 00 0a000001 2001020304 00000000",
	} {
		assert.Equal(t, strings.ReplaceAll(want, " ", ""), hex.EncodeToString(encode(t, option)), option)
	}
	for option, want := range map[string]string{
		"offerip 10.0.0.1":                   `there is no DHCP option "offerip"`,
		"netmask 1.0.0.0 2.0.0.0":            "netmask takes an IPv4 address",
		"router fd00::1":                     "takes one or more IPv4 addresses",
		"router":                             "takes one or more IPv4 addresses",
		"mtu 65536":                          "takes a number from 0 to 65535",
		"ip_forward_enable 2":                "takes 0 or 1",
		"hostname 5":                         "takes a string",
		`hostname ""`:                        "not empty",
		`domain_search_list "a..b"`:          "takes domain names",
		"classless_static_route 30.0.0.0/24": "takes pairs",
		"dns_server" + strings.Repeat(" 1.1.1.1", 64): "has 256 bytes, and the limit is 255",
	} {
		words := strings.Fields(option)
		_, err := packet.DHCPOption(words[0], words[1:])
		assert.ErrorContains(t, err, want)
	}
	assert.Contains(t, packet.DHCPOptionNames(), "lease_time")
}
