package traffic_test

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/netlab"
)

var l2 = doc("l2", 10, "")

// secured puts the port s1 in a group, above the router.
func secured(h *netlab.Host, ingress string) document {
	h.IP("link set eth0 address 02:00:00:00:01:01")
	return doc("secgroup", 300, `groups: {web: {ingress: [`+ingress+`]}},
  ports: [{name: s1, mac: "02:00:00:00:01:01", addresses: [10.0.1.1, "fd01::1"], groups: web}]`)
}

func assertRefused(t *testing.T, from *netlab.Host, address string) {
	t.Helper()
	_, err := from.Ask("tcp", address, silence)
	assert.ErrorContains(t, err, "timeout", "%s to %s", from.Name, address)
}

func TestAGroupJudgesWhatComesByAFloatingIP(t *testing.T) {
	s := newSite(t)
	s1, wan := s.host("s1", 1, 1), s.host("wan", 2, 1)
	s1.Serve("tcp", 80)
	s1.Serve("tcp", 22)
	wan.Serve("tcp", 22)
	denied := s1.ListenUDP(":53")
	s.run(secured(s1, "{protocol: tcp, ports: 80}"), router("s1", floating))

	// The first packet waits at the controller for its neighbour.
	assertSilent(t, dialUDP(t, wan, "10.0.2.10:53"), denied)
	assert.Equal(t, "s1", serverAt(t, wan, "10.0.2.10:80"))
	assertRefused(t, wan, "10.0.2.10:22")
	assert.Equal(t, "wan", serverAt(t, s1, "10.0.2.1:22"))
	require.NoError(t, s1.Ping("10.0.1.254", netlab.Patience), "the router's answer is a reply")
}

func TestAReplyThatWaitsForItsNeighbourPassesAGroup(t *testing.T) {
	s := newSite(t)
	c, s1 := s.host("c", 0, 1), s.host("s1", 1, 1)
	s.run(secured(s1, ""), router("s1", isolated))
	request, server := s1.ListenUDP(":4000"), c.ListenUDP(":53")
	_, err := request.WriteTo([]byte("question"), &net.UDPAddr{IP: net.IPv4(10, 0, 0, 1), Port: 53})
	require.NoError(t, err)
	require.NoError(t, server.SetDeadline(time.Now().Add(netlab.Patience)))
	_, from, err := server.ReadFrom(make([]byte, 100))
	require.NoError(t, err)
	_, err = server.WriteTo([]byte("answer"), from)
	require.NoError(t, err)
	require.NoError(t, request.SetDeadline(time.Now().Add(netlab.Patience)))
	_, _, err = request.ReadFrom(make([]byte, 100))
	require.NoError(t, err)
}

func TestAGroupJudgesABroadcast(t *testing.T) {
	s := newSite(t)
	s1, s2, s3 := s.host("s1", 1, 1), s.host("s2", 1, 2), s.host("s3", 1, 3)
	s.run(secured(s1, "{protocol: udp, ports: 514}"), l2)

	allowed := dialUDP(t, s2, "10.0.1.255:514")
	deliver(t, allowed, s1.ListenUDP(":514"), []byte("allowed"))
	refused, bystander := dialUDP(t, s2, "10.0.1.255:515"), s3.ListenUDP(":515")
	assertSilent(t, refused, s1.ListenUDP(":515"))
	deliver(t, refused, bystander, []byte("unwanted"))

	s1.Serve("tcp", 22)
	s2.Serve("tcp", 22)
	assertRefused(t, s2, "10.0.1.1:22")
	assertRefused(t, s2, "[fd01::1]:22")
	assert.Equal(t, "s2", serverAt(t, s1, "[fd01::2]:22"))
}

func TestAFirewallNamesThePortThatAPacketLeavesBy(t *testing.T) {
	s := newSite(t)
	c, s1, s2 := s.host("c", 0, 1), s.host("s1", 1, 1), s.host("s2", 1, 2)
	for _, h := range []*netlab.Host{s1, s2} {
		h.Serve("tcp", 80)
		h.Serve("tcp", 22)
	}
	for list, open := range map[string][]string{
		"default: allow, rules: [{action: deny, out_port: s1}]":                                              {"2:22", "2:80"},
		"default: allow, rules: [{action: allow, protocol: tcp, ports: 80}, {action: deny, out_port: s1}]":   {"1:80", "2:22", "2:80"},
		"default: deny, rules: [{action: allow, out_port: s1}, {action: allow, protocol: tcp, ports: 80}]":   {"1:22", "1:80", "2:80"},
		"default: deny, rules: [{action: deny, protocol: tcp, ports: 22}, {action: allow, out_port: s2}]":    {"2:80"},
		"default: allow, rules: [{action: allow, out_port: s2}, {action: reject, protocol: tcp, ports: 22}]": {"1:80", "2:22", "2:80"},
	} {
		s.run(doc("firewall", 300, list), router("s1, s2", isolated), l2)
		for _, server := range []string{"1:22", "1:80", "2:22", "2:80"} {
			if slices.Contains(open, server) {
				assert.Equal(t, "s"+server[:1], serverAt(t, c, "10.0.1."+server), list)
			} else {
				assertRefused(t, c, "10.0.1."+server)
			}
		}
	}
}

func TestRawRulesRunForEachPortOfAFlood(t *testing.T) {
	s := newSite(t)
	s1, s2, s3 := s.host("s1", 1, 1), s.host("s2", 1, 2), s.host("s3", 1, 3)
	s.run(raw("hub", 100, `{match: "1", actions: flood;}, {pipeline: egress, match: 'outport == "s2" && udp.dst == 514', actions: drop;},
  {pipeline: egress, match: 'outport == "s3" && ip4.src == 10.0.1.1', actions: ip4.src = 10.0.1.9; next;}`))
	broadcast, second := dialUDP(t, s1, "10.0.1.255:514"), s2.ListenUDP(":514")
	assert.Equal(t, "10.0.1.9", deliver(t, broadcast, s3.ListenUDP(":514"), []byte("edited")).String())
	assertSilent(t, broadcast, second)
	assert.Equal(t, "10.0.1.1", deliver(t, dialUDP(t, s1, "10.0.1.255:515"), s2.ListenUDP(":515"), []byte("as sent")).String())
}

func TestEachInterfaceIsASegment(t *testing.T) {
	s := newSite(t)
	s1, s2, unlisted, wan := s.host("s1", 1, 1), s.host("s2", 1, 2), s.host("s3", 1, 3), s.host("wan", 2, 1)
	s1.IP("link set eth0 address 02:00:00:00:01:01")
	s1.Serve("tcp", 22)
	s.run(router("s1, s2", masquerade), l2)
	assert.Equal(t, "s1", serverAt(t, s2, "10.0.1.1:22"))
	assert.Equal(t, "s1", serverAt(t, unlisted, "10.0.1.1:22"))

	wan.IP("address add 10.0.1.9/24 dev eth0", "neighbour add 10.0.1.1 lladdr 02:00:00:00:01:01 dev eth0")
	inside := s1.ListenUDP(":514")
	assertSilent(t, dialUDP(t, wan, "10.0.1.1:514"), inside)
	assertSilent(t, dialUDP(t, wan, "10.0.1.255:514"), inside)
	assertSilent(t, dialUDP(t, s1, "10.0.1.255:514"), wan.ListenUDP(":514"))
}

func TestInterfacesShareATrunk(t *testing.T) {
	s := newSite(t)
	c := s.host("c", 0, 1)
	c.Serve("tcp", 80)
	// A second bridge takes the tags off.
	s.sw.Vsctl("add-br", "access", "--", "set", "Bridge", "access", "datapath_type="+netlab.DatapathType(),
		"--", "add-port", "access", "up", "--", "set", "Interface", "up", "type=patch", "options:peer=trunk",
		"--", "add-port", netlab.Bridge, "trunk", "--", "set", "Interface", "trunk", "type=patch", "options:peer=up")
	hosts := map[int]*netlab.Host{}
	for _, vlan := range []int{1, 2, 3} {
		name := fmt.Sprint("v", vlan)
		hosts[vlan] = s.host(name, vlan, 1)
		hosts[vlan].Serve("tcp", 80)
		s.sw.Vsctl("del-port", name, "--", "add-port", "access", name, fmt.Sprint("tag=", vlan, "0"))
	}
	s.run(doc("router", 100, `interfaces: [
  {name: clients, address: [10.0.0.254/24, "fd00::fe/64"], ports: c},
  {name: ten, address: [10.0.1.254/24, "fd01::fe/64"], ports: trunk, vlan: 10},
  {name: twenty, address: [10.0.2.254/24, "fd02::fe/64"], ports: trunk, vlan: 20}],
  gateway: {uplink: trunk, vlan: 30, address: 10.0.3.254/24}`), l2)

	assert.Equal(t, "v1", serverAt(t, c, "10.0.1.1:80"))
	assert.Equal(t, "v2", serverAt(t, hosts[1], "10.0.2.1:80"))
	assert.Equal(t, "v1", serverAt(t, hosts[2], "[fd01::1]:80"))
	assert.Equal(t, "c", serverAt(t, hosts[2], "[fd00::1]:80"))
	greeting, err := hosts[1].Ask("tcp", "10.0.3.1:80", netlab.Patience)
	require.NoError(t, err)
	assert.Equal(t, "10.0.3.254", greeting.Client.String())
	require.NoError(t, hosts[2].Ping("10.0.2.254", netlab.Patience))
}

func TestAForgedPacketCutsNoConnection(t *testing.T) {
	s := newSite(t)
	forger, victim, server := s.host("s1", 1, 1), s.host("s2", 1, 2), s.host("s3", 1, 3)
	s.run(doc("firewall", 400, "default: deny, rules: {action: allow, protocol: udp, ports: 514}"), secured(forger, ""), l2)
	from, to := &net.UDPAddr{IP: net.IPv4(10, 0, 1, 2), Port: 4000}, &net.UDPAddr{IP: net.IPv4(10, 0, 1, 3), Port: 514}
	client, service, datagram := victim.ListenUDP(from.String()), server.ListenUDP(to.String()), make([]byte, 100)
	pass := func(sender, receiver net.PacketConn, address net.Addr, timeout time.Duration) error {
		_, err := sender.WriteTo([]byte("datagram"), address)
		require.NoError(t, errors.Join(err, receiver.SetReadDeadline(time.Now().Add(timeout))))
		_, _, err = receiver.ReadFrom(datagram)
		return err
	}
	require.NoError(t, pass(client, service, to, netlab.Patience))

	forger.IP("address add 10.0.1.2/32 dev lo", "neighbour replace 10.0.1.3 lladdr "+strings.Fields(victim.IP("neighbour show 10.0.1.3"))[4]+" dev eth0")
	require.Error(t, pass(forger.ListenUDP(from.String()), service, to, silence))
	assert.NoError(t, pass(service, client, from, netlab.Patience))
}
