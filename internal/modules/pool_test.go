package modules_test

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module/moduletest"
)

func leases(t *testing.T, c *e2e.Controller) map[string]string {
	list, err := c.Client.Leases(t.Context(), client.LiveFilter{})
	require.NoError(t, err)
	holders := map[string]string{}
	for _, lease := range list.Items {
		holders[lease.Address.String()] = lease.MAC
	}
	return holders
}

func TestLeasesOutlastARestartOfAll(t *testing.T) {
	t.Parallel()
	lab, c := netlab.Start(t), e2e.Start(t)
	sw := lab.Switch("sw")
	host := func(n int) *netlab.Host {
		return sw.Host(fmt.Sprint("h", n), fmt.Sprint("h", n), netlab.HostOptions{MAC: fmt.Sprint("02:00:00:00:00:0", n)})
	}
	fixed, first, second, third := host(1), host(2), host(3), host(4)
	lab.Attach(c)
	// Of the pool's five addresses, only .251 and .253 are free.
	report := c.Apply(firewallDoc("default: deny, rules: [{action: allow, service: dhcp}, {action: allow, protocol: icmp}]"),
		doc("dr", "router", 100, `interfaces: {name: lan, address: 10.0.0.254/24, ports: [h1, h2, h3, h4]}, services: {dhcp: {
  pools: 10.0.0.251-10.0.0.255, lease_time: 1h, dns: 192.0.2.53, mtu: 1400, routes: {to: 172.16.0.0/12, via: 10.0.0.9},
  hosts: {mac: "02:00:00:00:00:01", address: 10.0.0.252}}}`), l2Doc)
	assert.Empty(t, moduletest.Problems(report))
	address := func(h *netlab.Host) string {
		lease, err := h.DHCP(netlab.Patience)
		require.NoError(t, err)
		assert.Subset(t, lease, netlab.Lease{"mask": "24", "dns": "192.0.2.53", "mtu": "1400", "staticroutes": "172.16.0.0/12 10.0.0.9 0.0.0.0/0 10.0.0.254"})
		require.NoError(t, h.Ping("10.0.0.254", netlab.Patience))
		return lease["ip"]
	}
	assert.Equal(t, "10.0.0.252", address(fixed))
	taken := address(first)

	c.Restart()
	sw.Crash()
	sw.Boot()
	lab.Attach(c)
	other := address(second)
	assert.ElementsMatch(t, []string{"10.0.0.251", "10.0.0.253"}, []string{taken, other})
	assert.Equal(t, taken, address(first))
	assert.Equal(t, map[string]string{taken: "02:00:00:00:00:02", other: "02:00:00:00:00:03"}, leases(t, c))
	_, err := third.DHCP(time.Second)
	assert.Error(t, err, "the pool is used up")

	c.Delete("dr")
	assert.Empty(t, leases(t, c))
}

func TestAPoolKeepsToTheProtocol(t *testing.T) {
	t.Parallel()
	c, bridge := e2e.Start(t), ovstest.Start(t).Bridge("br0", ovstest.BridgeOptions{Ports: []string{"h1"}})
	c.Attach(bridge)
	c.Apply(doc("dr", "router", 100, "interfaces: {name: lan, address: 10.0.0.254/24, ports: h1, vlan: 7}, services: {dhcp: {pools: 10.0.0.10-10.0.0.11}}"))
	option := func(kind layers.DHCPOpt, address string) layers.DHCPOption {
		return layers.NewDHCPOption(kind, netip.MustParseAddr(address).AsSlice())
	}
	frame := func(host byte, kind layers.DHCPMsgType, has string, options ...layers.DHCPOption) []byte {
		mac := net.HardwareAddr{2, 0, 0, 0, 0, host}
		ip := &layers.IPv4{Version: 4, TTL: 64, Protocol: layers.IPProtocolUDP, SrcIP: net.ParseIP(has), DstIP: net.IPv4bcast}
		udp := &layers.UDP{SrcPort: 68, DstPort: 67}
		require.NoError(t, udp.SetNetworkLayerForChecksum(ip))
		return ovstest.Frame(&layers.Ethernet{SrcMAC: mac, DstMAC: layers.EthernetBroadcast, EthernetType: layers.EthernetTypeDot1Q},
			&layers.Dot1Q{VLANIdentifier: 7, Type: layers.EthernetTypeIPv4}, ip, udp,
			&layers.DHCPv4{Operation: layers.DHCPOpRequest, HardwareType: layers.LinkTypeEthernet, ClientHWAddr: mac, ClientIP: net.ParseIP(has),
				Options: append(options, layers.NewDHCPOption(layers.DHCPOptMessageType, []byte{byte(kind)}))})
	}
	ask := func(frame []byte) string {
		packet := bridge.SendAndWait("h1", frame, 1)[0].Packet()
		require.NotNil(t, packet.Layer(layers.LayerTypeDot1Q))
		reply := packet.Layer(layers.LayerTypeDHCPv4).(*layers.DHCPv4)
		return fmt.Sprint(layers.DHCPMsgType(reply.Options[0].Data[0]), " ", reply.YourClientIP)
	}
	holds := func(want map[string]string) {
		t.Helper()
		ovstest.WaitFor(t, fmt.Sprint("the leases ", want), func() bool { return maps.Equal(want, leases(t, c)) })
	}
	const none, request = "0.0.0.0", layers.DHCPMsgTypeRequest
	wants := func(address string) layers.DHCPOption { return option(layers.DHCPOptRequestIP, address) }

	assert.Equal(t, "Offer 10.0.0.10", ask(frame(1, layers.DHCPMsgTypeDiscover, none, wants("10.0.0.10"))))
	holds(nil)
	assert.Equal(t, "Ack 10.0.0.10", ask(frame(1, request, none, wants("10.0.0.10"))))
	assert.Equal(t, "Ack 10.0.0.10", ask(frame(1, request, "10.0.0.10")), "a renewal")
	assert.Equal(t, "Nak 0.0.0.0", ask(frame(2, request, none, wants("10.0.0.10"))), "it is another's")
	assert.Equal(t, "Nak 0.0.0.0", ask(frame(2, request, none, wants("192.168.1.5"))), "it is of another network")
	assert.Equal(t, "Offer 10.0.0.11", ask(frame(2, layers.DHCPMsgTypeDiscover, none, wants("10.0.0.10"))))
	assert.Equal(t, "Ack 0.0.0.0", ask(frame(3, layers.DHCPMsgTypeInform, "10.0.0.99")))

	// Neither a request to another server nor a stranger's release changes anything.
	bridge.Send("h1", frame(2, request, none, wants("10.0.0.11"), option(layers.DHCPOptServerID, "10.0.0.1")))
	bridge.Send("h1", frame(2, layers.DHCPMsgTypeRelease, "10.0.0.10"))
	assert.Equal(t, "Ack 10.0.0.11", ask(frame(3, request, none, wants("10.0.0.11"))))
	holds(map[string]string{"10.0.0.10": "02:00:00:00:00:01", "10.0.0.11": "02:00:00:00:00:03"})
	bridge.Send("h1", frame(1, layers.DHCPMsgTypeRelease, "10.0.0.10"))
	bridge.Send("h1", frame(3, layers.DHCPMsgTypeDecline, none, wants("10.0.0.11")))
	holds(map[string]string{"10.0.0.11": ""})
	assert.Equal(t, "Offer 10.0.0.10", ask(frame(3, layers.DHCPMsgTypeDiscover, none, wants("10.0.0.11"))))
}

func TestMistakesInPools(t *testing.T) {
	for spec, want := range map[string]string{
		"{}":                               `give "hosts", "pools" or both`,
		"{pools: 10.0.0.200-10.0.1.9}":     "pools[0]: 10.0.0.200-10.0.1.9 is not within one subnet",
		"{pools: 10.0.0.254-10.0.0.255}":   "has no address that is free",
		"{pools: ['fd00::10-fd00::1000']}": "is not an IPv4 address",
	} {
		_, err := moduletest.Check(routerDoc("services: {dhcp: " + spec + "}"))
		assert.ErrorContains(t, err, want)
	}
}
