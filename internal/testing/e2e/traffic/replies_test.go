package traffic_test

import (
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A subscription is one request, and the replies that a server goes on sending.
type subscription struct {
	client net.Conn
	server net.PacketConn
	seenAs net.Addr
}

func subscribe(t *testing.T, from *netlab.Host, address string, server net.PacketConn) subscription {
	t.Helper()
	s := subscription{client: dialUDP(t, from, address), server: server}
	_, err := s.client.Write([]byte("subscribe"))
	require.NoError(t, err)
	require.NoError(t, server.SetDeadline(time.Now().Add(netlab.Patience)))
	_, s.seenAs, err = server.ReadFrom(make([]byte, 100))
	require.NoError(t, err)
	require.True(t, s.delivers(t, netlab.Patience))
	return s
}

func (s subscription) delivers(t *testing.T, timeout time.Duration) bool {
	t.Helper()
	require.NoError(t, s.server.SetDeadline(time.Now().Add(netlab.Patience)))
	_, err := s.server.WriteTo([]byte("news"), s.seenAs)
	require.NoError(t, err)
	require.NoError(t, s.client.SetDeadline(time.Now().Add(timeout)))
	_, err = s.client.Read(make([]byte, 100))
	return err == nil
}

// assertOnlyOneStops also checks that the server has seen nothing of the controller's work.
func assertOnlyOneStops(t *testing.T, ended, kept subscription) {
	t.Helper()
	ovstest.WaitFor(t, "the replies to stop", func() bool {
		require.True(t, kept.delivers(t, netlab.Patience))
		return !ended.delivers(t, silence)
	})
	assert.False(t, ended.delivers(t, silence))
	assert.True(t, kept.delivers(t, netlab.Patience))
	for _, server := range []net.PacketConn{ended.server, kept.server} {
		require.NoError(t, server.SetDeadline(time.Now().Add(silence)))
		_, _, err := server.ReadFrom(make([]byte, 100))
		assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
	}
}

func allowUDP(conditions string) document {
	return doc("firewall", 300, "default: deny, rules: [{action: allow, protocol: udp, ports: 2}, {action: allow, protocol: udp, "+conditions+"}]")
}

func TestRepliesStopWithTheRuleThatAdmittedThem(t *testing.T) {
	forward := func(list string) document {
		return doc("portforward", 200, "address: 10.0.9.8, forwardings: [{protocol: udp, ports: 2, to: 10.0.1.1}, {protocol: udp, "+list+"}]")
	}
	mirror := raw("mirror", 400, `{match: ip, override: true, actions: 'clone { outport = "mon"; output; }; next;'}`)
	routes := router("s1", isolated)
	for name, test := range map[string]struct {
		rest          []document
		before, after func(s1 *netlab.Host) document
		from, to      string
	}{
		"switched":        {[]document{l2}, is(allowUDP("in_port: s2")), is(allowUDP("ports: 3")), "s2", "10.0.1.1"},
		"routed":          {[]document{routes, mirror}, is(allowUDP("in_port: c")), is(allowUDP("in_port: mon")), "c", "fd01::1"},
		"by out_port":     {[]document{l2}, is(allowUDP("out_port: s1")), is(allowUDP("out_port: mon")), "s2", "10.0.1.1"},
		"through SNAT":    {[]document{router("s1", floating), l2}, is(allowUDP("ports: 1")), is(allowUDP("ports: 3")), "wan", "10.0.2.10"},
		"another forward": {[]document{routes}, is(forward("ports: 1, to: 10.0.1.1")), is(forward("ports: 1, to: 10.0.1.7")), "c", "10.0.9.8"},
		"no forward":      {[]document{routes}, is(forward("ports: 1, to: 10.0.1.1")), is(forward("ports: 3, to: 10.0.1.1")), "c", "10.0.9.8"},
		"a group": {
			[]document{routes}, func(s1 *netlab.Host) document { return secured(s1, "{protocol: udp, ports: 1-2}") },
			func(s1 *netlab.Host) document { return secured(s1, "{protocol: udp, ports: 2}") }, "c", "10.0.1.1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			place := map[string][2]int{"c": {0, 1}, "s2": {1, 2}, "wan": {2, 1}}[test.from]
			client, s1 := s.host(test.from, place[0], place[1]), s.host("s1", 1, 1)
			s.host("mon", 3, 1)
			s.run(append(test.rest, test.before(s1))...)
			ended, kept := subscribe(t, client, net.JoinHostPort(test.to, "1"), s1.ListenUDP(":1")), subscribe(t, client, net.JoinHostPort(test.to, "2"), s1.ListenUDP(":2"))
			s.run(append(test.rest, test.after(s1))...)
			assertOnlyOneStops(t, ended, kept)
		})
	}
}

func is(d document) func(*netlab.Host) document { return func(*netlab.Host) document { return d } }

// By then the router has forgotten the server, as nothing is sent to that.
func TestRepliesStopOnASwitchThatWasAway(t *testing.T) {
	s := newSite(t)
	c, s1 := s.host("c", 0, 1), s.host("s1", 1, 1)
	c.IP("link set eth0 address 02:00:00:00:00:01")
	routes := router("s1", `], neighbor_lifetime: 2, neighbors: {address: 10.0.0.1, mac: "02:00:00:00:00:01"}`)
	s.run(routes, secured(s1, "{protocol: udp, ports: 1-2}"))
	ended, kept := subscribe(t, c, "10.0.1.1:1", s1.ListenUDP(":1")), subscribe(t, c, "10.0.1.1:2", s1.ListenUDP(":2"))
	s.controller.WaitForLearnt("router", 0)
	s.sw.Disconnect()
	s.run(routes, secured(s1, "{protocol: udp, ports: 2}"))
	s.controller.Restart()
	assert.True(t, ended.delivers(t, netlab.Patience))
	s.Attach(s.controller)
	assertOnlyOneStops(t, ended, kept)
}
