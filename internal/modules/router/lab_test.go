package router_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// The addresses of examples/fabric.
const (
	webIP, appIP, dbIP                  = "10.0.1.10", "10.0.2.20", "10.0.2.30"
	gatewayIP, floatingIP, forwardingIP = "203.0.113.2", "203.0.113.10", "203.0.113.20"
	upstreamIP, farIP                   = "203.0.113.1", "198.51.100.1"
)

// A fabric is examples/fabric on real switches. Web and db are on compute, and app
// on the gateway that is not active.
type fabric struct {
	t          testing.TB
	lab        *netlab.Lab
	controller *e2e.Controller
	switches   map[string]*netlab.Switch
	// status names the transaction whose status has the active gateway.
	status string

	web, app, db, world *netlab.Host
	appOn               *netlab.Switch
}

func newFabric(t testing.TB, tunnelKind string) *fabric {
	f := &fabric{t: t, lab: netlab.Start(t), controller: e2e.Start(t), switches: map[string]*netlab.Switch{}, status: "edge"}
	outside := f.lab.Segment("outside")
	for _, name := range []string{"gw-1", "gw-2", "compute"} {
		sw := f.lab.Switch(name)
		sw.Tunnel("tun0", tunnelKind)
		sw.Uplink("ext0", outside)
		f.switches[name] = sw
	}
	f.world = outside.Host("world", netlab.HostOptions{
		Addresses: []string{upstreamIP + "/24", farIP + "/32", "2001:db8::1/64"}, Gateways: []string{"2001:db8::2"},
	})
	machine := func(on, name string, network, host int) *netlab.Host {
		return f.switches[on].Host(name, name, netlab.HostOptions{
			MAC:       macOf(name),
			Addresses: []string{fmt.Sprintf("10.0.%d.%d/24", network, host), fmt.Sprintf("fd00:%d::%d/64", network, host)},
			Gateways:  []string{fmt.Sprintf("10.0.%d.1", network), fmt.Sprintf("fd00:%d::1", network)},
		})
	}
	f.web, f.app, f.db = machine("compute", "web", 1, 10), machine("gw-2", "app", 2, 20), machine("compute", "db", 2, 30)
	f.appOn = f.switches["gw-2"]
	for _, h := range []*netlab.Host{f.web, f.app, f.db, f.world} {
		h.Serve("tcp", 80)
		h.Serve("udp", 53)
	}
	f.app.Serve("tcp", 8000)
	f.app.Serve("tcp", 8004)
	f.app.Serve("tcp", 8009)
	f.app.Serve("tcp", 8010)

	switches, err := os.ReadFile("../../../examples/fabric/switches.yaml")
	require.NoError(t, err)
	f.controller.Apply(string(switches))
	f.lab.Attach(f.controller)
	return f
}

func macOf(machine string) string { return fmt.Sprintf("02:00:00:00:00:%02x", machine[0]) }

var activeGateway = regexp.MustCompile(`active gateway ([\w-]+)`)

// active returns the gateway that the API shows as active.
func (f *fabric) active() *netlab.Switch {
	f.t.Helper()
	detail, err := f.controller.Client.Transaction(f.t.Context(), f.status)
	require.NoError(f.t, err)
	found := activeGateway.FindAllStringSubmatch(strings.Join(detail.Status, "\n"), -1)
	require.Len(f.t, found, 1, "all hosts agree on one: %q", detail.Status)
	return f.switches[found[0][1]]
}

func (f *fabric) standby() *netlab.Switch {
	if f.active().Name == "gw-1" {
		return f.switches["gw-2"]
	}
	return f.switches["gw-1"]
}

// moveApp plugs app into another switch, and waits until it is reached there.
func (f *fabric) moveApp(to *netlab.Switch) {
	f.t.Helper()
	if f.appOn != to {
		f.appOn.Unplug(f.app)
		to.Plug(f.app)
		f.appOn = to
	}
	require.NoError(f.t, f.web.Ping(appIP, netlab.Patience))
}

// reaches asserts which server answers at an address, and whom it takes the client for.
func (f *fabric) reaches(from *netlab.Host, network, address, server, seenAs string) {
	f.t.Helper()
	var greeting netlab.Greeting
	var err error
	for deadline := time.Now().Add(netlab.Patience); ; {
		// One datagram can be lost to a neighbour that has just moved.
		if greeting, err = from.Ask(network, address, 2*time.Second); err == nil || time.Now().After(deadline) {
			break
		}
	}
	require.NoError(f.t, err, "%s to %s %s", from.Name, network, address)
	require.Equal(f.t, netlab.Greeting{Server: server, Client: addr(seenAs)}, greeting, "%s to %s %s", from.Name, network, address)
}

func (f *fabric) misses(from *netlab.Host, address string) {
	f.t.Helper()
	_, err := from.Ask("tcp", address, 200*time.Millisecond)
	assert.Error(f.t, err, "%s to %s", from.Name, address)
}

// carriesAll sends every kind of traffic through the router.
func (f *fabric) carriesAll() {
	f.t.Helper()
	f.reaches(f.web, "tcp", appIP+":80", "app", webIP)
	f.reaches(f.app, "udp", webIP+":53", "web", appIP)
	f.reaches(f.web, "tcp", dbIP+":80", "db", webIP)
	f.reaches(f.app, "tcp", "[fd00:1::10]:80", "web", "fd00:2::20")
	f.reaches(f.db, "tcp", "[2001:db8::1]:80", "world", "fd00:2::30")

	f.reaches(f.db, "tcp", farIP+":80", "world", gatewayIP)
	f.reaches(f.app, "udp", upstreamIP+":53", "world", gatewayIP)
	f.reaches(f.web, "tcp", farIP+":80", "world", floatingIP)
	f.reaches(f.world, "tcp", floatingIP+":80", "web", upstreamIP)
	for _, port := range []string{"9000", "9004", "9009"} {
		f.reaches(f.world, "tcp", forwardingIP+":"+port, "app", upstreamIP)
	}

	// Hairpins: from behind SNAT, from a floating IP, and each to itself.
	f.reaches(f.db, "tcp", floatingIP+":80", "web", gatewayIP)
	f.reaches(f.web, "tcp", forwardingIP+":9004", "app", floatingIP)
	f.reaches(f.web, "tcp", floatingIP+":80", "web", floatingIP)
	f.reaches(f.app, "tcp", forwardingIP+":9004", "app", gatewayIP)
}

// bytesIn returns how much a switch has taken in by its tunnel and its uplink.
func bytesIn(t testing.TB, sw *netlab.Switch) (total int) {
	for _, port := range []string{"tun0", "ext0"} {
		found := regexp.MustCompile(`rx pkts=\d+, bytes=(\d+)`).FindStringSubmatch(sw.Ofctl("dump-ports", port))
		require.NotNil(t, found)
		n, err := strconv.Atoi(found[1])
		require.NoError(t, err)
		total += n
	}
	return total
}

// crosses reports whether a transfer between two machines goes by way of a switch.
// Probes and ARP are in the counters too, but far smaller.
func (f *fabric) crosses(sw *netlab.Switch, from, to *netlab.Host, address string) bool {
	f.t.Helper()
	const size = 200_000
	listener := to.Listen(":0")
	before := bytesIn(f.t, sw)
	conn, err := from.Dial("tcp", fmt.Sprintf("%s:%d", address, listener.Addr().(*net.TCPAddr).Port), netlab.Patience)
	require.NoError(f.t, err)
	go func() {
		_, _ = conn.Write(make([]byte, size)) // the reader notices
		_ = conn.Close()
	}()
	accepted, err := listener.Accept()
	require.NoError(f.t, err)
	defer func() { _ = accepted.Close() }()
	require.NoError(f.t, accepted.SetDeadline(time.Now().Add(netlab.Patience)))
	received, err := io.Copy(io.Discard, accepted)
	require.NoError(f.t, err)
	require.EqualValues(f.t, size, received)
	grown := bytesIn(f.t, sw) - before
	require.False(f.t, size/4 < grown && grown < size, "%d bytes are neither the transfer nor noise", grown)
	return grown >= size
}

// waitForActive waits until the API shows a gateway as active.
func (f *fabric) waitForActive(sw *netlab.Switch) {
	f.t.Helper()
	ovstest.WaitFor(f.t, sw.Name+" to be active", func() bool { return f.active() == sw })
}

// waitForStatus waits until the router's status has some text.
func (f *fabric) waitForStatus(text string) {
	f.t.Helper()
	ovstest.WaitFor(f.t, "the status "+text, func() bool {
		detail, err := f.controller.Client.Transaction(f.t.Context(), f.status)
		require.NoError(f.t, err)
		return slices.ContainsFunc(detail.Status, func(line string) bool { return strings.HasSuffix(line, text) })
	})
}
