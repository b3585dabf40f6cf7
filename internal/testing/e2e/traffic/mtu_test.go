package traffic_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestARouterTellsOfItsMTU(t *testing.T) {
	s := newSite(t)
	c, server, wan := s.host("c", 0, 1), s.host("s", 1, 1, 2), s.host("wan", 2, 1)
	serveWeb(t, server)
	serveWeb(t, wan)
	narrow := func(d document, at string) document {
		return document{d.name, strings.Replace(d.text, at, at+", mtu: 1300", 1)}
	}
	const clients, servers, gateway = "name: clients", "name: servers", "uplink: wan"
	for _, test := range []struct {
		name             string
		chain            []document
		from, to, sender *netlab.Host
		address          string
	}{
		{"an upload", []document{narrow(router("s", routed), servers)}, c, server, c, "10.0.1.1"},
		{"a download", []document{narrow(router("s", routed), clients)}, c, server, server, "fd01::1"},
		{"to a VIP", []document{narrow(router("s", routed), servers), balancer(byHash, twoBackends)}, c, server, c, "10.0.9.9"},
		{"from a VIP", []document{narrow(router("s", routed), clients), balancer(byHash, twoBackends)}, c, server, server, "10.0.9.9"},
		{"out by SNAT", []document{narrow(router("s", masquerade), gateway)}, c, wan, c, "10.0.2.1"},
		{"to a VIP outside", []document{narrow(router("s", masquerade), gateway), balancer(byHash, "10.0.2.1")}, c, wan, c, "10.0.9.9"},
		{"from a VIP outside", []document{narrow(router("s", masquerade), clients), balancer(byHash, "10.0.2.1")}, c, wan, wan, "10.0.9.9"},
	} {
		s.run(append(test.chain, webOnly, l2)...)
		for _, h := range []*netlab.Host{c, server, wan} {
			h.IP("neigh flush all", "route flush cache")
			h.Run("ip", "-6", "route", "flush", "cache")
		}
		t.Run(test.name, func(t *testing.T) {
			learnt := func() string {
				return test.sender.IP("route show cache") + test.sender.Run("ip", "-6", "route", "show", "cache")
			}
			require.NotContains(t, learnt(), "mtu")
			assert.Equal(t, test.to.Name, browse(t, test.from.Namespace, test.address).post(t, 20_000))
			assert.Contains(t, learnt(), "mtu 1300")
		})
	}
}

func TestAVLANTagDoesNotCountTowardsTheMTU(t *testing.T) {
	t.Parallel()
	bridge, c := ovstest.Start(t).Bridge("br0", ovstest.BridgeOptions{Ports: []string{"in", "out"}}), e2e.Start(t)
	c.Attach(bridge)
	c.Apply(raw("narrow", 1, `{match: ip, actions: 'check_mtu(1300) { outport = inport; flags.loopback = 1; output; }; outport = "out"; output;'}`).text)
	from, to := ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1"), ovstest.NewHost("02:00:00:00:00:02", "10.0.0.2")
	for _, tag := range [][]byte{nil, {0x81, 0, 0, 7}} {
		for size, port := range map[int]string{1300: "out", 1301: "in"} {
			frame := slices.Insert(ovstest.UDP(from, to, 1, 2, make([]byte, size-28)), 12, tag...)
			outputs := bridge.SendAndWait("in", frame, 1)
			assert.Equal(t, []string{port}, ovstest.Ports(outputs))
			assert.Equal(t, frame[12:14+len(tag)], outputs[0].Frame[12:14+len(tag)])
		}
	}
}
