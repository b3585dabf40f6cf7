package router_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/netlab"
)

// tour takes each of the twelve changes between types once, by their indexes.
var tour = []int{0, 1, 2, 3, 0, 2, 0, 3, 1, 3, 2, 1, 0}

// checkType sends all traffic through a router, and sees from the counters which of it the gateway carries.
func (f *fabric) checkType(routerType string) {
	f.t.Helper()
	f.t.Log(routerType)
	f.moveApp(f.standby())
	f.carriesAll()
	central, gateway := !strings.HasPrefix(routerType, "distributed"), f.active()
	assert.Equal(f.t, central, f.crosses(gateway, f.web, f.app, appIP), "east-west")
	assert.Equal(f.t, central, f.crosses(gateway, f.web, f.world, farIP), "from a floating IP")
	assert.Equal(f.t, central, f.crosses(gateway, f.world, f.web, floatingIP), "to a floating IP")
	assert.True(f.t, f.crosses(gateway, f.db, f.world, farIP), "SNAT")
}

// checkChanges takes the tour. Create makes a router from nothing, and change changes its type.
func (f *fabric) checkChanges(create, change func(routerType string)) {
	created := map[string][]string{}
	for _, routerType := range slices.Backward(types) {
		create(routerType)
		created[routerType] = f.timelessFlows()
	}
	require.NotEqual(f.t, created["legacy"], created["distributed"], "the comparison can tell types apart")
	seen := map[[2]int]bool{}
	for i := 1; i < len(tour); i++ {
		from, to := types[tour[i-1]], types[tour[i]]
		f.t.Log(from, "to", to)
		change(to)
		require.Equal(f.t, created[to], f.timelessFlows(), "%s to %s", from, to)
		f.carriesAll()
		seen[[2]int(tour[i-1:])] = true
	}
	require.Len(f.t, seen, 12)
}

func TestTypesAndServicesOfADocument(t *testing.T) {
	t.Parallel()
	f := newFabric(t, "geneve")
	apply := func(routerType string) { f.controller.Apply(example(t, routerType)) }
	for _, routerType := range types {
		apply(routerType)
		f.checkType(routerType)
		for _, own := range []string{"10.0.1.1", "fd00:2::1", gatewayIP, forwardingIP} {
			require.NoError(t, f.web.Ping(own, netlab.Patience))
		}
	}
	f.misses(f.world, forwardingIP+":9010")
	assert.Contains(t, f.web.IP("address show dev eth0"), "fd00:1::ff:fe00:77/64", "from a router advertisement")

	f.checkChanges(func(routerType string) {
		f.controller.Delete("edge")
		apply(routerType)
	}, apply)
	f.checkServices()
}

// converse opens a TCP connection, and returns a function that sends a byte there and back.
func (f *fabric) converse(from, to *netlab.Host, address string) func() {
	listener := to.Listen(":0")
	client, err := from.Dial("tcp", fmt.Sprintf("%s:%d", address, listener.Addr().(*net.TCPAddr).Port), netlab.Patience)
	require.NoError(f.t, err)
	server, err := listener.Accept()
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return func() {
		f.t.Helper()
		for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
			require.NoError(f.t, errors.Join(ends[0].SetDeadline(time.Now().Add(netlab.Patience)), ends[1].SetDeadline(time.Now().Add(netlab.Patience))))
			_, err := ends[0].Write([]byte{1})
			require.NoError(f.t, err)
			_, err = io.ReadFull(ends[1], make([]byte, 1))
			require.NoError(f.t, err)
		}
	}
}

// The ways in which a gateway fails. Each returns how it is mended.
var failures = []struct {
	name string
	fail func(*fabric, *netlab.Switch) (mend func())
}{
	{"loses its uplink", func(_ *fabric, sw *netlab.Switch) func() {
		sw.IP("link set ext0 down")
		return func() { sw.IP("link set ext0 up") }
	}},
	{"dies", func(f *fabric, sw *netlab.Switch) func() {
		sw.Crash()
		return func() {
			sw.Boot()
			f.lab.Attach(f.controller)
		}
	}},
}

// failOver returns how long traffic through SNAT stopped.
func (f *fabric) failOver(s *stream, fail func(*fabric, *netlab.Switch) func()) time.Duration {
	f.t.Helper()
	failing, standby := f.active(), f.standby()
	var mend func()
	outage := s.outage(func() {
		mend = fail(f, failing)
		f.waitForActive(standby)
	})
	mend()
	f.waitForStatus("active gateway " + standby.Name + ", standby " + failing.Name) // it does not move back
	return outage
}

func (f *fabric) checkFailover() {
	s := f.stream(f.db, f.world, farIP)
	for _, failure := range failures {
		f.moveApp(f.standby())
		outbound, inbound := f.converse(f.db, f.world, farIP), f.converse(f.world, f.web, floatingIP)
		f.t.Logf("the gateway %s: %v without traffic", failure.name, f.failOver(s, failure.fail))
		outbound()
		inbound()
		f.carriesAll()
	}

	active, standby := f.active(), f.standby()
	s.outlasts(func() {
		active.Disconnect()
		s.flows(int(3 * time.Second / streamInterval)) // longer than a failover may take
	})
	assert.Equal(f.t, active.Name, f.active().Name, "it has only lost the controller")
	assert.Contains(f.t, active.Ofctl("dump-flows"), "nat(src="+gatewayIP+")")
	assert.NotContains(f.t, standby.Ofctl("dump-flows"), "nat(src="+gatewayIP+")")
	f.lab.Attach(f.controller)

	s.outlasts(func() {
		f.controller.Restart()
		f.lab.Attach(f.controller)
	})
	assert.Equal(f.t, active.Name, f.active().Name, "after the controller's restart")
}

func TestFailoverOfADocument(t *testing.T) {
	t.Parallel()
	f := newFabric(t, "vxlan")
	f.controller.Apply(example(t, "ha"))
	f.checkFailover()
}

func BenchmarkFailover(b *testing.B) {
	for _, failure := range failures {
		b.Run(failure.name, func(b *testing.B) {
			f := newFabric(b, "geneve")
			f.controller.Apply(example(b, "distributed-ha"))
			s := f.stream(f.db, f.world, farIP)
			var outages []time.Duration
			for b.Loop() {
				outages = append(outages, f.failOver(s, failure.fail))
			}
			slices.Sort(outages)
			b.ReportMetric(outages[len(outages)/2].Seconds(), "s-median")
			b.ReportMetric(slices.Max(outages).Seconds(), "s-worst")
		})
	}
}
