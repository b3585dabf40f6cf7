package scenarios_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestRemovingARuleCutsLiveTraffic(t *testing.T) {
	s := newSite(t, "")
	const fromB = `"remote_ip_prefix": "10.0.0.12/32"`
	group := s.group(s.A)
	rules := []object{s.allow(group, "icmp", 0, fromB), s.allow(group, "tcp", 22, fromB)}

	listener := s.a.Listen(":22")
	client := s.dial(s.b, "tcp", "10.0.0.11:22")
	server, err := listener.Accept()
	require.NoError(t, err)
	defer func() { _ = server.Close() }()
	s.write(client, "hello")
	require.Equal(t, "hello", s.read(server, netlab.Patience))

	var icmp net.Conn
	require.NoError(t, s.b.Do(func() (err error) {
		icmp, err = net.Dial("ip4:icmp", "10.0.0.11")
		return err
	}))
	defer func() { _ = icmp.Close() }()
	sequence := byte(0)
	ping := func(wait time.Duration) bool {
		sequence++
		s.write(icmp, string([]byte{8, 0, 0xf7, 0xfe - sequence, 0, 1, 0, sequence})) // one identifier, so one connection
		return s.read(icmp, wait) != ""
	}
	require.True(t, ping(netlab.Patience))

	for _, rule := range rules {
		s.Remove("security-group-rules", rule)
	}
	s.settle()
	assert.False(t, ping(refusal))
	s.write(client, "again")
	assert.Empty(t, s.read(server, refusal))
	s.write(server, "answer")
	assert.Empty(t, s.read(client, refusal), "although A may send anything, and B take it")

	s.allow(group, "icmp", 0, fromB)
	s.settle()
	assert.True(t, ping(netlab.Patience))
}

func TestEditingAGroupLeavesNoGap(t *testing.T) {
	s := newSite(t, "")
	group := s.group(s.A)
	s.allow(group, "udp", 5000, "")
	open, closed := s.a.ListenUDP(":5000").(net.Conn), s.a.ListenUDP(":5001").(net.Conn)
	toOpen, toClosed := s.dial(s.b, "udp", "10.0.0.11:5000"), s.dial(s.b, "udp", "10.0.0.11:5001")

	// Each datagram waits for the last, so that only the filter can lose one.
	stop, lost := make(chan struct{}), make(chan error)
	go func() {
		var err error
		for got := make([]byte, 1); err == nil; {
			select {
			case <-stop:
				lost <- nil
				return
			case <-time.After(200 * time.Microsecond):
			}
			_, _ = toClosed.Write(got)
			_, _ = toOpen.Write(got) // an error shows as a loss
			_ = open.SetReadDeadline(time.Now().Add(netlab.Patience))
			_, err = open.Read(got)
		}
		lost <- err
	}()
	for i := range 10 {
		rules := []object{s.allow(group, "udp", 4990+i, ""), s.allow(group, "tcp", 5001, `"remote_group_id": %q`, group)}
		for _, rule := range rules {
			s.Remove("security-group-rules", rule)
		}
	}
	close(stop)
	require.NoError(t, <-lost)
	assert.Empty(t, s.read(closed, refusal))
}

func TestAWildcardPairDoesNotOpenTheGroup(t *testing.T) {
	s := newSite(t, "")
	group := s.group(s.A, s.B)
	s.allow(group, "udp", 5000, `"remote_group_id": %q`, group)
	s.b.IP("address add 192.0.2.77/32 dev eth0", "route add 10.0.0.11/32 dev eth0 src 192.0.2.77",
		"neighbour add 10.0.0.11 dev eth0 lladdr "+s.A.Text("mac_address"))
	s.a.Sysctl("net.ipv4.conf.all.rp_filter", "0")
	listener := s.a.ListenUDP(":5000").(net.Conn)

	for _, wide := range []string{`{"ip_address": "0.0.0.0/0"}`, `{"ip_address": "10.0.0.0/24"}, {"ip_address": "192.0.2.0/24"}`} {
		s.Update("ports", s.B, `"allowed_address_pairs": [%s]`, wide)
		s.write(s.dial(s.c, "udp", "10.0.0.11:5000"), "c")
		s.write(s.dial(s.b, "udp", "10.0.0.11:5000"), "b")
		assert.Equal(t, "b", s.read(listener, netlab.Patience), wide)
		assert.Empty(t, s.read(listener, refusal), wide)
	}
}

func TestADepartedMemberLosesAccess(t *testing.T) {
	s := newSite(t, "")
	s.allow(s.group(s.A), "tcp", 80, `"remote_group_id": %q`, s.group(s.B, s.C))
	s.a.Serve("tcp", 80)
	s.reaches(s.b, "tcp", "10.0.0.11:80", "a")

	s.group(s.B)
	s.misses(s.b, "10.0.0.11:80")
	s.reaches(s.c, "tcp", "10.0.0.11:80", "a")
	var admitted []string
	for flow := range strings.Lines(s.sw.Ofctl("dump-flows")) {
		if _, source, found := strings.Cut(flow, "nw_src="); found && strings.Contains(flow, "tp_dst=80 ") {
			admitted = append(admitted, strings.Split(source, ",")[0])
		}
	}
	assert.Equal(t, []string{"10.0.0.13"}, admitted)
}

func TestOneMACOnTwoNetworks(t *testing.T) {
	s := newSite(t, "")
	network := s.Create("networks", `"name": "other"`)
	s.API.Subnet(network, "10.0.0.0/24")
	twinPort := s.Create("ports", `"network_id": %q, "mac_address": %q, "fixed_ips": [{"ip_address": "10.0.0.11"}]`, network, s.A.Text("mac_address"))
	peerPort := s.Port(network, "10.0.0.12")
	twin, peer := s.boot("twin", twinPort), s.boot("peer", peerPort)
	s.plugged(twinPort, peerPort)
	s.allow(s.group(s.A), "tcp", 81, "")
	s.allow(s.group(twinPort), "tcp", 82, "")
	for _, server := range []*netlab.Host{s.a, twin} {
		server.Serve("tcp", 81)
		server.Serve("tcp", 82)
	}
	s.reaches(s.b, "tcp", "10.0.0.11:81", "a")
	s.reaches(peer, "tcp", "10.0.0.11:82", "twin")
	s.misses(s.b, "10.0.0.11:82")
	s.misses(peer, "10.0.0.11:81")
}

func TestTheSwitchRestarts(t *testing.T) {
	s := newSite(t, "")
	group := s.group(s.A)
	s.allow(group, "tcp", 22, "")
	s.allow(group, "tcp", 80, `"remote_group_id": %q`, s.group(s.B))
	s.Create("floatingips", `"floating_network_id": %q, "floating_ip_address": "203.0.113.11", "port_id": %q`, s.External, s.C)
	s.allow(s.group(s.C), "tcp", 22, "")
	require.Equal(t, "201", s.forward("tcp", "2222:2223", s.A, "22:23"))
	for _, port := range []uint16{22, 23, 80} {
		s.a.Serve("tcp", port)
	}
	s.c.Serve("tcp", 22)
	s.outside.Serve("tcp", 80)
	check := func() {
		t.Helper()
		s.reaches(s.b, "tcp", "10.0.0.11:80", "a")
		s.reaches(s.c, "tcp", "10.0.0.11:22", "a")
		s.reaches(s.outside, "tcp", "203.0.113.10:2222", "a")
		s.reaches(s.outside, "tcp", "203.0.113.11:22", "c")
		s.reaches(s.b, "tcp", "203.0.113.2:80", "outside")
		s.misses(s.c, "10.0.0.11:80")
		s.misses(s.outside, "203.0.113.10:2223")
		lease, err := s.b.DHCP(netlab.Patience)
		require.NoError(t, err)
		assert.Equal(t, "10.0.0.12", lease["ip"])
	}
	check()
	s.sw.Crash()
	s.sw.Boot()
	ovstest.WaitFor(t, "the flows to come back", func() bool { return strings.Contains(s.sw.Ofctl("dump-flows"), "tp_dst=2222") })
	check()
}
