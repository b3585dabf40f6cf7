package main

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

var (
	wanGateway     = ovstest.NewHost("0a:01:00:00:00:01", "192.0.2.2")
	serversGateway = ovstest.NewHost("0a:01:00:00:00:02", "10.1.0.1")
	provider       = host(netip.MustParseAddr("192.0.2.1"))
	otherProvider  = host(netip.MustParseAddr("192.0.2.9"))
)

// A gatewayJob is a firewall of n rules, n/10 services, n/10 forwardings, and a router with SNAT and n routes.
// Services then get one more backend each, the router more routes, and the firewall more denies at its head.
type gatewayJob struct {
	filters []filterRule
	routes  []route
	// backends goes by service.
	backends    [][]netip.Addr
	forwardings int
}

// A filterRule denies a source if it has no destination, and otherwise allows TCP.
type filterRule struct{ from, to, ports string }

type route struct {
	to  string
	via netip.Addr
}

func vip(i int) netip.Addr         { return nth("10.9.0.1", i) }
func forwardedTo(i int) netip.Addr { return nth("10.1.128.0", i) }
func newBackend(k int) netip.Addr  { return nth("10.1.200.1", k) }

func newGatewayJob(n int) *gatewayJob {
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // The workload must be the same in every run.
	prefixes := random.Perm(1 << 20)
	somewhere := func(i int) string { return fmt.Sprint(nth("11.0.0.0", prefixes[i]<<10), "/24") }
	j := &gatewayJob{forwardings: n / 10, routes: []route{{"0.0.0.0/0", provider.IP}}}
	for i := range n {
		rule := filterRule{from: somewhere(n + i)}
		if i%4 != 0 {
			rule.to = nth([]string{"10.9.0.1", "10.1.0.2"}[random.IntN(2)], random.IntN(n/10)).String()
			rule.ports = []string{"22", "443", "8000-8100"}[random.IntN(3)]
		}
		j.filters, j.routes = append(j.filters, rule), append(j.routes, route{somewhere(i), nth("192.0.2.10", prefixes[i]%4)})
	}
	j.filters = append(j.filters, filterRule{"0.0.0.0/0", "10.9.0.0/16", "80"}, filterRule{"0.0.0.0/0", wanGateway.IP.String(), "1-65535"}, filterRule{"10.0.0.0/15", "0.0.0.0/0", "1-65535"})
	for i := range n / 10 {
		j.backends = append(j.backends, []netip.Addr{nth("10.1.0.2", 3*i), nth("10.1.0.2", 3*i+1), nth("10.1.0.2", 3*i+2)})
	}
	return j
}

// A gatewaySystem runs a job. Each change follows the job's last one, and returns its time.
type gatewaySystem interface {
	system
	applyAll() float64
	changeService(i int) float64
	addRoute(route) float64
	addDeny(filterRule) float64
}

type gatewayResult struct{ apply, backend, route, deny, resident float64 }

func compareGateways(b *bench) {
	n := b.scaled(10_000, 100, 100)
	ours, peer := gatewaySide("flowpact", n, gatewayInFlowpact), gatewaySide("OVN", n, gatewayInOVN)
	tenth := gatewaySide(fmt.Sprint(n/10, " rules"), n/10, gatewayInFlowpact)
	sides := []*side[gatewayResult]{ours, peer}
	grows := b.tenth && n >= 1000
	if grows {
		sides = append(sides, tenth)
	}
	alternate(b, sides...)
	apply := func(r gatewayResult) float64 { return r.apply }
	resident := func(r gatewayResult) float64 { return r.resident }
	c := compare(b.table, fmt.Sprintf("Gateway, %d rules and routes", n), ours, peer)
	c.row("add one backend", seconds, atMost(0.2), func(r gatewayResult) float64 { return r.backend })
	c.row("add one route", seconds, atMost(0.2), func(r gatewayResult) float64 { return r.route })
	c.row("add one deny", seconds, atMost(0.2), func(r gatewayResult) float64 { return r.deny })
	c.row("first apply", seconds, atMost(1), apply)
	c.row("resident memory", megabytes, atMost(0.5), resident)
	if grows {
		c = compare(b.table, "Growth with the gateway", ours, tenth)
		c.row("first apply", seconds, tenfold, apply)
		c.row("resident memory", megabytes, tenfold, resident)
	}
}

func gatewaySide(name string, n int, start func(*bridge, *gatewayJob) gatewaySystem) *side[gatewayResult] {
	return &side[gatewayResult]{name: name, measure: func(t *trial) (r gatewayResult) {
		b, j := t.startBridge("uplink", "servers"), newGatewayJob(n)
		s := start(b, j)
		step := func(name string, change func(k int) float64) float64 {
			s.settle()
			return s.step(fmt.Sprintf("gateway-%d-%s", n, name), func() float64 { return t.repeat(change) })
		}
		visit := func(from netip.Addr, to netip.Addr, port int) string {
			return b.connect("uplink", ovstest.Host{MAC: provider.MAC, IP: from}, ovstest.Host{MAC: wanGateway.MAC, IP: to}, port)
		}
		stranger, forwarded := netip.MustParseAddr("203.0.113.7"), fmt.Sprintf("servers %v:22", forwardedTo(0))
		r.apply, _ = b.growth(func() float64 { return s.step(fmt.Sprintf("gateway-%d-apply", n), s.applyAll) }, s.settle)
		require.Equal(t, forwarded, visit(stranger, wanGateway.IP, firstForwarded))

		r.backend = step("add-backend", func(k int) float64 {
			i := k % len(j.backends)
			j.backends[i] = append(j.backends[i], newBackend(k))
			took := s.changeService(i)
			for tries := 0; visit(stranger, vip(i), 80) != fmt.Sprintf("servers %v:80", newBackend(k)); tries++ {
				require.Less(t, tries, 50*len(j.backends[i]), "the new backend gets no connection")
			}
			return took
		})
		r.route = step("add-route", func(k int) float64 {
			j.routes = append(j.routes, route{fmt.Sprintf("198.18.%d.0/24", k), otherProvider.IP})
			took := s.addRoute(j.routes[len(j.routes)-1])
			far := nth("198.18.0.1", k<<8)
			require.Equal(t, []delivery{{"uplink", otherProvider.MAC.String(), netip.AddrPortFrom(far, 80)}},
				b.syn("servers", host(forwardedTo(0)), ovstest.Host{MAC: serversGateway.MAC, IP: far}, 80))
			return took
		})
		r.deny = step("add-deny", func(k int) float64 {
			banned := nth("198.51.100.1", k)
			require.Equal(t, forwarded, visit(banned, wanGateway.IP, firstForwarded))
			j.filters = slices.Insert(j.filters, 0, filterRule{from: banned.String()})
			took := s.addDeny(j.filters[0])
			require.Empty(t, visit(banned, wanGateway.IP, firstForwarded))
			return took
		})
		r.resident = s.resident()
		return r
	}}
}

// knownServers returns the hosts whose MACs the router is given, as packets are sent to them.
func knownServers(repeats int) []netip.Addr {
	servers := []netip.Addr{forwardedTo(0)}
	for k := range repeats {
		servers = append(servers, newBackend(k))
	}
	return servers
}
