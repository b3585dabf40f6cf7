package modules_test

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// serveName answers each byte with the host's name, until the listener is closed. Open connections go on.
func serveName(h *netlab.Host) net.Listener {
	listener := h.Listen(":80")
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer func() { _ = conn.Close() }()
				for _, err := io.CopyN(io.Discard, conn, 1); err == nil; _, err = io.CopyN(io.Discard, conn, 1) {
					_, _ = io.WriteString(conn, h.Name)
				}
			}()
		}
	}()
	return listener
}

func askName(t *testing.T, conn net.Conn) string {
	t.Helper()
	name := make([]byte, len("rs1"))
	_, err := conn.Write([]byte{0})
	require.NoError(t, err)
	_, err = io.ReadFull(conn, name)
	require.NoError(t, err)
	return string(name)
}

func TestDeadBackendsGetNoNewConnection(t *testing.T) {
	t.Parallel()
	lab := netlab.Start(t)
	sw := lab.Switch("sw")
	client := sw.Host("h1", "h1", netlab.HostOptions{Addresses: []string{"10.0.0.1/24", "fd00::1/64"}, Gateways: []string{"10.0.0.254", "fd00::fe"}})
	var backends []*netlab.Host
	var listeners []net.Listener
	for n := 1; n <= 3; n++ {
		name := fmt.Sprint("rs", n)
		h := sw.Host(name, name, netlab.HostOptions{
			Addresses: []string{fmt.Sprintf("10.0.1.%d/24", n), fmt.Sprintf("fd01::%d/64", n)}, Gateways: []string{"10.0.1.254", "fd01::fe"},
		})
		backends, listeners = append(backends, h), append(listeners, serveName(h))
	}
	c := e2e.Start(t)
	lab.Attach(c)
	balancer := func(more string) string {
		return doc("web", "lb", 200, `health: {source: [10.0.1.253, "fd01::fd"], ports: [rs1, rs2, rs3], interval: 1s, fall: 2, rise: 1}, services: [
  {vip: 10.0.9.9, port: 80, backends: [10.0.1.1, 10.0.1.2, 10.0.1.3]},
  {vip: "fd09::9", port: 80, method: round-robin, backends: ["fd01::1", "fd01::2", "fd01::3"]}`+more+`]`)
	}
	chain := []string{
		firewallDoc(`default: deny, rules: {action: allow, to: [10.0.9.0/24, "fd09::9"]}`), balancer(""),
		strings.Replace(routerDoc(""), "rs2]", "rs2, rs3]", 1), l2Doc,
	}
	assert.Empty(t, problems(t, chain...))
	revision := c.Apply(chain...).Revision

	// reached opens connections to both services, and returns one to each backend that got any.
	reached := func(tries int) map[string]net.Conn {
		conns := map[string]net.Conn{}
		for _, vip := range []netip.Addr{vip, netip.MustParseAddr("fd09::9")} {
			for range tries {
				conn, err := client.Dial("tcp", netip.AddrPortFrom(vip, 80).String(), 2*netlab.Patience)
				require.NoError(t, err)
				t.Cleanup(func() { _ = conn.Close() })
				conns[fmt.Sprint(askName(t, conn), vip.BitLen())] = conn
			}
		}
		return conns
	}
	// Of 50 hashed connections, a backend misses all once in a hundred million runs.
	const plenty = 50
	logged := func(text string, times, learnt int) {
		ovstest.WaitFor(t, text, func() bool { return strings.Count(c.Log(), text) >= times })
		c.WaitForLearnt("web", learnt)
		sw.Appctl("revalidator/wait")
	}
	var open map[string]net.Conn
	ovstest.WaitFor(t, "every backend", func() bool {
		open = reached(plenty)
		return len(open) == 6
	})

	require.NoError(t, listeners[0].Close())
	logged("connection refused", 2, 3) // The round robin takes two flows.
	require.Len(t, reached(plenty), 4)
	require.Equal(t, "rs1", askName(t, open["rs132"]), "an open connection keeps its backend")
	require.Equal(t, "rs1", askName(t, open["rs1128"]))

	report := c.Apply(balancer(", {vip: 10.0.9.8, port: 80, backends: 10.0.1.1}"))
	require.Equal(t, revision+1, report.Revision, "health makes no revision")
	c.WaitForLearnt("web", 4)
	sw.Appctl("revalidator/wait")
	require.Len(t, reached(plenty), 4, "a change does not revive it")
	_, err := client.Dial("tcp", "10.0.9.8:80", 200*time.Millisecond)
	require.ErrorContains(t, err, "timeout", "with no backend left, connections are dropped")

	sw.Unplug(backends[1])
	serveName(backends[0])
	logged("alive again", 3, 3)
	logged("no answer", 2, 3)
	conns := reached(plenty)
	assert.Len(t, conns, 4)
	assert.Contains(t, conns, "rs132")
	assert.Contains(t, conns, "rs1128")

	c.Delete("web")
	assert.NotContains(t, sw.Ofctl("dump-groups"), "group_id")
}

func TestHealthInDirectMode(t *testing.T) {
	r := newRig(t, routerDoc(fixedNeighbors()), doc("web", "lb", 200, `mode: direct, services: {vip: 10.0.9.9, port: 80,
  backends: [10.0.1.1, 10.0.1.2], health: {source: 10.0.1.253, ports: [rs1, rs2], interval: 1h}}`))
	// The test plays rs1, which answers for its address and refuses the probe.
	questions := r.Wait(4) // for each backend, on each port
	prober := ovstest.Host{MAC: questions[0].Frame[6:12], IP: netip.MustParseAddr("10.0.1.253")}
	probe := r.SendAndWait("rs1", ovstest.ARPReply(rs1.Host, prober), 1)[0].Packet().TransportLayer().(*layers.TCP)
	r.Send("rs1", ovstest.IP(rs1.Host, prober, layers.IPProtocolTCP,
		&layers.TCP{SrcPort: 80, DstPort: probe.SrcPort, RST: true, ACK: true, Ack: probe.Seq + 1}))
	r.controller.WaitForLearnt("web", 1)
	for port := range uint16(20) {
		assert.Equal(t, "rs2", r.balanced(1000+port, syn))
	}
}
