package traffic_test

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func raw(name string, priority int, rules string) document {
	return document{name, fmt.Sprintf("{name: %s, module: flows, priority: %d, rules: [%s]}", name, priority, rules)}
}

func TestAMirrorChangesNothingForTheOriginal(t *testing.T) {
	s := newSite(t)
	c, wan := s.host("c", 0, 1), s.host("wan", 2, 1)
	s.host("mon", 3, 1)
	s.run(raw("mirror", 400, `{match: ip, override: true, actions: 'clone { outport = "mon"; output; }; next;'}`),
		doc("firewall", 300, "default: deny, rules: {action: allow, in_port: c, protocol: udp, ports: 514}"), router("s1", masquerade))

	assert.Equal(t, "10.0.2.254", deliver(t, dialUDP(t, c, "10.0.2.1:514"), wan.ListenUDP(":514"), []byte("out")).String())

	s1 := s.host("s1", 1, 1)
	request, server := c.ListenUDP(":4000"), s1.ListenUDP(":53")
	_, err := request.WriteTo([]byte("denied"), &net.UDPAddr{IP: net.IPv4(10, 0, 1, 1), Port: 53})
	require.NoError(t, err)
	for range 2 {
		_, err = server.WriteTo([]byte("reply"), &net.UDPAddr{IP: net.IPv4(10, 0, 0, 1), Port: 4000})
		require.NoError(t, err)
		require.NoError(t, request.SetDeadline(time.Now().Add(silence)))
		_, _, err = request.ReadFrom(make([]byte, 100))
		require.ErrorContains(t, err, "timeout", "the reply to a denied packet has passed")
	}
}

func TestRoutingGoesOnWhileTheControllerIsAway(t *testing.T) {
	s := newSite(t)
	c, s1 := s.host("c", 0, 1), s.host("s1", 1, 1)
	s.run(router("s1", isolated+", neighbor_lifetime: 2"))
	stream, server := dialUDP(t, c, "10.0.1.1:514"), s1.ListenUDP(":514")
	deliver(t, stream, server, []byte("first"))
	s.controller.WaitForLearnt("router", 1)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		s.controller.Stop()
	}()
	for running := true; running; { // The neighbour is in use meanwhile.
		select {
		case <-stopped:
			running = false
		case <-time.After(50 * time.Millisecond):
			deliver(t, stream, server, []byte("meanwhile"))
		}
	}
	for end := time.Now().Add(5 * time.Second); time.Now().Before(end); <-time.After(50 * time.Millisecond) {
		deliver(t, stream, server, []byte("later"))
	}
}

func TestMartianSourcesAreNotRouted(t *testing.T) {
	s := newSite(t)
	c, s1 := s.host("c", 0, 1), s.host("s1", 1, 1)
	s.run(router("s1", isolated))
	deliver(t, dialUDP(t, c, "10.0.1.1:514"), s1.ListenUDP(":514"), []byte("first"))
	s.controller.WaitForLearnt("router", 1)
	mac := strings.Fields(c.IP("neighbour show 10.0.0.254"))[4]
	for source, routed := range map[string]bool{"10.0.0.1": true, "127.0.0.1": false, "0.0.0.0": false, "224.0.0.5": false} {
		trace := s.sw.Appctl("ofproto/trace", netlab.Bridge, "in_port=c,udp,nw_ttl=9,nw_dst=10.0.1.1,dl_dst="+mac+",nw_src="+source)
		assert.Equal(t, routed, !strings.Contains(trace, "Datapath actions: drop"), source)
	}
}

func TestADeadNextHopLosesItsShare(t *testing.T) {
	s := newSite(t)
	c, s1, s2 := s.host("c", 0, 1), s.host("s1", 1, 1), s.host("s2", 1, 2)
	for _, hop := range []*netlab.Host{s1, s2} {
		hop.IP("route add local 10.8.0.0/16 dev lo")
		hop.Serve("tcp", 80)
	}
	s.run(router("s1, s2", isolated+", routes: {to: 10.8.0.0/16, via: [10.0.1.1, 10.0.1.2]}"))
	servedBy := func(want ...string) {
		t.Helper()
		ovstest.WaitFor(t, fmt.Sprint("32 connections to be served by ", want), func() bool {
			servers := map[string]bool{}
			for i := range 32 {
				greeting, err := c.Ask("tcp", fmt.Sprintf("10.8.0.%d:80", i+1), time.Second)
				if err != nil {
					return false
				}
				servers[greeting.Server] = true
			}
			return slices.Equal(slices.Sorted(maps.Keys(servers)), want)
		})
	}
	servedBy("s1", "s2")
	s2.IP("address del 10.0.1.2/24 dev eth0")
	servedBy("s1")
	s2.IP("address add 10.0.1.2/24 dev eth0", "route add default via 10.0.1.254")
	servedBy("s1", "s2")
}

func TestLoggedPingsWithinARateAreAnswered(t *testing.T) {
	s := newSite(t)
	c, s1 := s.host("c", 0, 1), s.host("s1", 1, 1)
	s.run(raw("watch", 250, `{id: all, match: ip, actions: "next;", log: true}`), router("s1", isolated),
		doc("firewall", 300, "default: deny, log: true, rules: [{id: ping, action: allow, protocol: icmp, rate: 100, log: true}, {action: allow, service: syslog}]"))

	require.NoError(t, c.Ping("10.0.0.254", 30*time.Second))
	deliver(t, dialUDP(t, c, "10.0.1.1:514"), s1.ListenUDP(":514"), []byte("allowed"))
	_, err := dialUDP(t, c, "10.0.1.1:515").Write([]byte("denied"))
	require.NoError(t, err)
	for _, filter := range []client.EventFilter{{Rule: "firewall/ping"}, {Rule: "watch/all", Port: 514}, {Rule: "firewall/default", Port: 515}} {
		filter.WaitSeconds = 30
		list, err := s.controller.Client.Events(t.Context(), filter)
		require.NoError(t, err)
		require.NotEmpty(t, list.Events, filter.Rule)
	}
}
