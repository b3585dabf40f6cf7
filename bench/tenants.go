package main

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

const portsPerTenant = 10

// A tenantsJob is so many tenants. Each has a network of ten ports in 10.0.0.0/24, of which the first is on the switch, a
// router with SNAT to one external network, and a floating IP. The first tenant then gets further ports, and floating IPs for those.
type tenantsJob struct{ tenants int }

func tenantPort(tenant, k int) string { return fmt.Sprintf("v%d-%d", tenant, k) }
func tenantAddress(k int) netip.Addr  { return nth("10.0.0.2", k) }
func outerAddress(i int) netip.Addr   { return nth("100.64.0.2", i) }

// newFloatingIP is that of the first tenant's kth further port.
func (j tenantsJob) newFloatingIP(k int) netip.Addr { return outerAddress(2*j.tenants + k) }

func (j tenantsJob) plugged() (ports []string) {
	for t := range j.tenants {
		ports = append(ports, tenantPort(t, 0))
	}
	return ports
}

// A tenantsSystem holds a job. Its changes return their times.
type tenantsSystem interface {
	system
	applyAll() float64
	addPort(k int) float64
	addFloatingIP(k int) float64
	// outerMAC is that of the first tenant's router on the external network.
	outerMAC() net.HardwareAddr
}

type tenantsResult struct{ apply, port, floatingIP, nextPort, resident float64 }

func compareTenants(b *bench) {
	job := tenantsJob{b.scaled(100, 1, 2)}
	large := tenantsJob{10 * job.tenants}
	ours, peer := job.side("flowpact", job.inNeutron), job.side("OVN", job.inOVN)
	many := large.side(fmt.Sprint(large.tenants, " tenants"), large.inNeutron)
	sides := []*side[tenantsResult]{ours, peer}
	if b.tenth {
		sides = append(sides, many)
	}
	alternate(b, sides...)
	port := func(r tenantsResult) float64 { return r.port }
	floatingIP := func(r tenantsResult) float64 { return r.floatingIP }
	c := compare(b.table, fmt.Sprint(job.tenants, " tenants"), ours, peer)
	c.row("add one port", seconds, atMost(0.2), port)
	c.row("add one floating IP", seconds, atMost(0.2), floatingIP)
	c.row("add one port right after another", seconds, atMost(0.2), func(r tenantsResult) float64 { return r.nextPort })
	if b.tenth {
		c = compare(b.table, "Growth with the tenants", many, ours)
		c.row("add one port", seconds, atMost(2), port)
		c.row("add one floating IP", seconds, atMost(2), floatingIP)
		c.row("make them all", seconds, tenfold, func(r tenantsResult) float64 { return r.apply })
		c.row("resident memory", megabytes, tenfold, func(r tenantsResult) float64 { return r.resident })
	}
}

func (j tenantsJob) side(name string, start func(*bridge) tenantsSystem) *side[tenantsResult] {
	return &side[tenantsResult]{name: name, measure: func(t *trial) (r tenantsResult) {
		captured := []string{"uplink", tenantPort(0, 0)}
		for k := range 2 * t.repeats {
			captured = append(captured, tenantPort(0, portsPerTenant+k))
		}
		b := t.startBridge(captured...)
		b.plug(append(j.plugged(), captured...)...)
		s := start(b)
		step := func(name string, f func() float64) float64 {
			return s.step(fmt.Sprintf("tenants-%d-%s", j.tenants, name), f)
		}
		arrives := func(k int) string { return fmt.Sprintf("%s %v:80", tenantPort(0, k), tenantAddress(k)) }
		s.settle()
		r.apply = step("apply", s.applyAll)
		addPort := func(k int) float64 {
			took := s.addPort(portsPerTenant + k)
			// OVN reports a port before it has bound it, which is not counted against it.
			t.await("the new port to get packets", func() bool {
				return b.connect(tenantPort(0, 0), host(tenantAddress(0)), host(tenantAddress(portsPerTenant+k)), 80) == arrives(portsPerTenant+k)
			})
			return took
		}
		r.port = step("add-port", func() float64 {
			return t.repeat(func(k int) float64 {
				s.settle()
				return addPort(k)
			})
		})
		r.floatingIP = step("add-floating-ip", func() float64 {
			return t.repeat(func(k int) float64 {
				s.settle()
				took := s.addFloatingIP(k)
				require.Equal(t, arrives(portsPerTenant+k), b.connect("uplink", host(nth("100.64.255.1", 0)), ovstest.Host{MAC: s.outerMAC(), IP: j.newFloatingIP(k)}, 80))
				return took
			})
		})
		r.nextPort = step("add-ports", func() float64 { return t.repeat(func(k int) float64 { return addPort(t.repeats + k) }) })
		r.resident = s.resident()
		return r
	}}
}
