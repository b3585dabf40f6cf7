// Package scenarios_test replays faults from Neutron's history, through the API
// and between real network stacks.
package scenarios_test

import (
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/neutrontest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type object = neutrontest.Object

// refusal is how long a test waits for what must not come.
const refusal = 250 * time.Millisecond

// A site is one switch that runs a [neutrontest.Base], with a machine on each
// port and one outside.
type site struct {
	*neutrontest.API
	neutrontest.Base
	t                *testing.T
	sw               *netlab.Switch
	a, b, c, outside *netlab.Host
}

func newSite(t *testing.T, router string) *site {
	t.Parallel()
	lab := netlab.Start(t)
	s := &site{API: neutrontest.New(t, e2e.Start(t)), t: t, sw: lab.Switch("host")}
	s.Base = s.API.Base(router)
	public := lab.Segment("public")
	s.sw.Uplink("uplink", public)
	s.outside = public.Host("outside", netlab.HostOptions{Addresses: []string{"203.0.113.2/24"}})
	s.a, s.b, s.c = s.boot("a", s.A), s.boot("b", s.B), s.boot("c", s.C)
	lab.Attach(s.Controller)
	s.plugged(s.A, s.B, s.C)
	return s
}

func (s *site) boot(name string, port object) *netlab.Host {
	options := netlab.HostOptions{MAC: port.Text("mac_address"), Addresses: []string{port.Address() + "/24"}, Gateways: []string{"10.0.0.1"}}
	return s.sw.Host(name, port.Tap(), options)
}

func (s *site) plugged(ports ...object) {
	for _, port := range ports {
		ovstest.WaitFor(s.t, "a port to be active", func() bool { return s.Get("ports", port).Text("status") == "ACTIVE" })
	}
}

// group makes a group, and makes it the only one of some ports.
func (s *site) group(ports ...object) object {
	group := s.Create("security-groups", `"name": "test"`)
	for _, port := range ports {
		s.Update("ports", port, `"security_groups": [%q]`, group)
	}
	return group
}

// allow adds an ingress rule for a protocol, and for a port unless that is 0.
func (s *site) allow(group object, protocol string, port int, more string, args ...any) object {
	attributes, values := `"security_group_id": %q, "direction": "ingress", "protocol": %q`, []any{group, protocol}
	if port != 0 {
		attributes, values = attributes+`, "port_range_min": %d, "port_range_max": %d`, append(values, port, port)
	}
	if more != "" {
		attributes += ", " + more
	}
	return s.Create("security-group-rules", attributes, append(values, args...)...)
}

// open lets anyone reach A and B.
func (s *site) open() {
	group := s.group(s.A, s.B)
	s.allow(group, "tcp", 0, "")
	s.allow(group, "udp", 0, "")
}

// forward asks F to forward a range, and returns the outcome.
func (s *site) forward(protocol, external string, to object, internal string) string {
	return s.Do(http.MethodPost, neutrontest.Forwardings(s.F), neutrontest.Wrap("port_forwardings",
		`"protocol": %q, "external_port_range": %q, "internal_port_id": %q, "internal_ip_address": %q, "internal_port_range": %q`),
		protocol, external, to, to.Address(), internal).Outcome()
}

// settle empties the switch's cache, which lags behind its flows.
func (s *site) settle() { s.sw.Appctl("revalidator/purge") }

func (s *site) reaches(from *netlab.Host, network, address, server string) {
	s.t.Helper()
	s.settle()
	greeting, err := from.Ask(network, address, netlab.Patience)
	require.NoError(s.t, err, "%s to %s", from.Name, address)
	assert.Equal(s.t, server, greeting.Server)
}

func (s *site) misses(from *netlab.Host, address string) {
	s.t.Helper()
	s.settle()
	_, err := from.Ask("tcp", address, refusal)
	netErr, _ := err.(net.Error) //nolint:errorlint // as the net package returns it
	assert.True(s.t, netErr != nil && netErr.Timeout(), "%s to %s: %v", from.Name, address, err)
}

// dial connects until the test ends.
func (s *site) dial(from *netlab.Host, network, address string) net.Conn {
	s.t.Helper()
	s.settle()
	conn, err := from.Dial(network, address, netlab.Patience)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (s *site) write(conn net.Conn, text string) {
	s.t.Helper()
	require.NoError(s.t, conn.SetWriteDeadline(time.Now().Add(netlab.Patience)))
	_, err := conn.Write([]byte(text))
	require.NoError(s.t, err)
}

// read returns the next data, or "" if none comes in time.
func (s *site) read(conn net.Conn, wait time.Duration) string {
	s.t.Helper()
	require.NoError(s.t, conn.SetReadDeadline(time.Now().Add(wait)))
	data := make([]byte, 1500)
	n, _ := conn.Read(data)
	return string(data[:n])
}
