package traffic_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/netlab"
)

// A report is the site of the public bug reports that testdata re-creates. Each file starts with its steps.
type report struct {
	*site
	c1, s1, s2, wan *netlab.Host
	text            string
}

func reproduce(t *testing.T, file string) *report {
	t.Helper()
	text, err := os.ReadFile("testdata/" + file)
	require.NoError(t, err)
	s := newSite(t)
	r := &report{s, s.host("c1", 0, 1), s.host("s1", 1, 1), s.host("s2", 1, 2), nil, string(text)}
	r.wan = s.sw.Host("wan", "wan", netlab.HostOptions{Addresses: []string{"192.0.2.1/24"}})
	r.apply()
	return r
}

// apply applies the file, with some pairs of texts replaced.
func (r *report) apply(replacements ...string) {
	r.controller.Apply(strings.NewReplacer(replacements...).Replace(r.text))
	r.sw.Appctl("revalidator/wait")
}

// silence is how long a test waits for a packet that must not come.
const silence = 300 * time.Millisecond

func serverAt(t *testing.T, from *netlab.Host, address string) string {
	t.Helper()
	greeting, err := from.Ask("tcp", address, netlab.Patience)
	require.NoError(t, err, "%s to %s", from.Name, address)
	return greeting.Server
}

func assertSilent(t *testing.T, from net.Conn, to net.PacketConn) {
	t.Helper()
	_, _ = from.Write([]byte("unwanted")) // It may report an ICMP error about an earlier one.
	require.NoError(t, to.SetDeadline(time.Now().Add(silence)))
	_, source, err := to.ReadFrom(make([]byte, 100))
	assert.ErrorIs(t, err, os.ErrDeadlineExceeded, "a datagram came from %v", source)
}

func TestABackendCallsItsOwnVIP(t *testing.T) {
	r := reproduce(t, "01-backend-calls-own-vip.yaml")
	r.s1.Serve("tcp", 80)
	const ipv6 = `backends: 10.0.1.1}
  - {vip: "fd09::9", port: 80, backends: "fd01::1"}`
	// With the gateway, a connection can be translated twice.
	const gateway = "  gateway: {uplink: wan, address: 192.0.2.2/24}\n  floating_ips: {address: 192.0.2.7, to: 10.0.1.2}\n  interfaces:"
	for _, more := range [][]string{nil, {"  interfaces:", gateway, "10}", "10}\n---\n" + doc("firewall", 300, "default: deny, rules: {action: allow, protocol: tcp}").text}} {
		r.apply(append(more, "backends: 10.0.1.1}", ipv6)...)
		for _, address := range []string{"10.0.9.9:80", "10.0.9.8:8080", "[fd09::9]:80"} {
			assert.Equal(t, "s1", serverAt(t, r.s1, address))
			assert.Equal(t, "s1", serverAt(t, r.c1, address))
		}
	}
}

func TestAClientOnTheBackendsSubnetUsesAVIP(t *testing.T) {
	r := reproduce(t, "02-client-on-backend-subnet.yaml")
	r.s1.Serve("tcp", 80)
	assert.Equal(t, "s1", serverAt(t, r.s2, "10.0.9.9:80"))
	assert.Equal(t, "s1", serverAt(t, r.s2, "10.0.9.8:8080"))
}

func TestAStreamLeavesARemovedBackend(t *testing.T) {
	r := reproduce(t, "03-udp-sticks-to-removed-backend.yaml")
	s1, s2 := r.s1.ListenUDP(":53"), r.s2.ListenUDP(":53")
	balanced, forwarded := dialUDP(t, r.c1, "10.0.9.9:53"), dialUDP(t, r.c1, "10.0.9.8:53")
	deliver(t, balanced, s1, []byte("balanced"))
	deliver(t, forwarded, s1, []byte("forwarded"))

	r.apply("backends: 10.0.1.1", "backends: [{address: 10.0.1.1, weight: 0}, 10.0.1.2]")
	deliver(t, balanced, s1, []byte("draining"))
	deliver(t, dialUDP(t, r.c1, "10.0.9.9:53"), s2, []byte("new"))

	r.apply("10.0.1.1}", "10.0.1.2}")
	deliver(t, balanced, s2, []byte("balanced again"))
	deliver(t, forwarded, s2, []byte("forwarded again"))

	r.apply("to: 10.0.1.1}", "to: 10.0.1.2, to_ports: 5353}")
	deliver(t, forwarded, r.s2.ListenUDP(":5353"), []byte("to another port"))
	r.apply("10.0.1.1}", "10.0.1.2}")
	deliver(t, forwarded, s2, []byte("and back"))
}

func TestAStreamFollowsARangeThatShiftsWithinItself(t *testing.T) {
	s := newSite(t)
	c, s1 := s.host("c", 0, 1), s.host("s1", 1, 1)
	stream := dialUDP(t, c, "10.0.9.8:1005")
	for _, first := range []int{1000, 1002, 1001, 1000} {
		s.run(router("s1", isolated), doc("portforward", 200,
			fmt.Sprintf("address: 10.0.9.8, forwardings: {protocol: udp, ports: 1000-1009, to: 10.0.1.1, to_ports: %d-%d}", first, first+9)))
		server := s1.ListenUDP(fmt.Sprint(":", first+5))
		for range 2 {
			deliver(t, stream, server, []byte("request"))
			_, err := server.WriteTo([]byte("reply"), stream.LocalAddr())
			require.NoError(t, err)
			_, err = stream.Read(make([]byte, 100))
			require.NoError(t, err)
		}
		require.NoError(t, server.Close())
	}
}

func TestAStreamLeavesARemovedDirectBackend(t *testing.T) {
	r := reproduce(t, "03-udp-sticks-to-removed-backend.yaml")
	r.s1.IP("address add 10.0.9.9/32 dev lo")
	r.s2.IP("address add 10.0.9.9/32 dev lo")
	s1, s2, stream := r.s1.ListenUDP(":53"), r.s2.ListenUDP(":53"), dialUDP(t, r.c1, "10.0.9.9:53")
	r.apply("backends: 10.0.1.1", "mode: direct, backends: 10.0.1.1")
	deliver(t, stream, s1, []byte("first"))
	r.apply("backends: 10.0.1.1", "mode: direct, backends: [{address: 10.0.1.1, weight: 0}, 10.0.1.2]")
	deliver(t, stream, s1, []byte("draining"))
	r.apply("backends: 10.0.1.1", "mode: direct, backends: 10.0.1.2")
	deliver(t, stream, s2, []byte("moved"))
}

func TestAStreamFollowsItsServiceAsItGoesAndComes(t *testing.T) {
	r := reproduce(t, "04-deleted-forward-stays-open.yaml")
	r.wan.IP("address add 10.0.9.9/32 dev lo", "address add 10.0.9.8/32 dev lo")
	s1, outside := r.s1.ListenUDP(":53"), r.wan.ListenUDP(":53")
	streams := []net.Conn{dialUDP(t, r.c1, "10.0.9.9:53"), dialUDP(t, r.c1, "10.0.9.8:53")}
	reach := func(server net.PacketConn, seenAs string) {
		t.Helper()
		for _, stream := range streams {
			assert.Equal(t, seenAs, deliver(t, stream, server, []byte(seenAs)).String())
		}
	}
	reach(s1, "10.0.0.1")
	r.controller.Delete("balancer", "forward")
	r.sw.Appctl("revalidator/wait")
	reach(outside, "192.0.2.2")
	r.apply("192.0.2.2/24", "192.0.2.3/24", "10.0.9.", "10.0.8.")
	reach(outside, "192.0.2.3")
	r.apply()
	reach(s1, "10.0.0.1")
}

func TestOneSourcePortServesAVIPAndItsBackend(t *testing.T) {
	r := reproduce(t, "05-direct-and-vip-share-a-port.yaml")
	serveWeb(t, r.s1)
	port := 40000
	for _, withFirewall := range []bool{true, false} {
		if !withFirewall {
			r.controller.Delete("fw")
			r.sw.Appctl("revalidator/wait")
		}
		for _, order := range [][]string{{"10.0.9.9:80", "10.0.1.1:80"}, {"10.0.1.1:80", "10.0.9.9:80"}} {
			port++
			dialer := net.Dialer{Timeout: netlab.Patience, LocalAddr: &net.TCPAddr{Port: port}, Control: shareAddress}
			var browsers []browser
			for _, address := range order {
				var conn net.Conn
				require.NoError(t, r.c1.Do(func() (err error) {
					conn, err = dialer.Dial("tcp", address)
					return err
				}), "%v, with a firewall: %v", order, withFirewall)
				t.Cleanup(func() { _ = conn.Close() })
				browsers = append(browsers, browser{conn, bufio.NewReader(conn)})
				for _, b := range browsers {
					assert.Equal(t, "s1", b.post(t, 10_000))
				}
			}
		}
	}
}

func shareAddress(_, _ string, socket syscall.RawConn) (err error) {
	return errors.Join(socket.Control(func(fd uintptr) { err = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1) }), err)
}

func TestADenyByAddressSparesNeighbourDiscovery(t *testing.T) {
	r := reproduce(t, "08-address-deny-breaks-ipv6-nd.yaml")
	r.s1.Serve("tcp", 80)
	r.c1.Serve("tcp", 80)
	assert.Equal(t, "s1", serverAt(t, r.c1, "10.0.1.1:80"))
	assert.Equal(t, "s1", serverAt(t, r.c1, "[fd01::1]:80"))
	_, err := r.s1.Ask("tcp", "[fd00::1]:80", silence)
	assert.ErrorContains(t, err, "timeout")
}

func TestAGatewayAnswersForAVIP(t *testing.T) {
	r := reproduce(t, "10-vip-on-gateway-subnet.yaml")
	r.s1.Serve("tcp", 80)
	r.apply("uplink: wan", "uplink: wan, virtual_ips: 192.0.2.9")
	assert.Equal(t, "s1", serverAt(t, r.wan, "192.0.2.9:80"))
}

func TestAFragmentedRequestPassesWhereAWholeOneDoes(t *testing.T) {
	for file, addresses := range map[string][]string{
		"07a-fragments-allow-port.yaml":  {"10.0.1.1", "fd01::1"},
		"07b-fragments-deny-telnet.yaml": {"10.0.1.1", "fd01::1"},
		"07c-fragments-services.yaml":    {"10.0.9.9", "10.0.9.8"},
	} {
		t.Run(file, func(t *testing.T) {
			r := reproduce(t, file)
			server, large := r.s1.ListenUDP(":53"), bytes.Repeat([]byte("many"), 1000)
			for _, address := range addresses {
				client := dialUDP(t, r.c1, net.JoinHostPort(address, "53"))
				deliver(t, client, server, []byte("whole"))
				deliver(t, client, server, large)
				deliver(t, dialUDP(t, r.c1, net.JoinHostPort(address, "53")), server, large)
			}

			r.controller.Apply(doc("firewall", 400, "default: allow, rules: {action: deny, protocol: udp, ports: 54}").text)
			r.sw.Appctl("revalidator/wait")
			closed := r.s1.ListenUDP(":54")
			for _, address := range []string{"10.0.1.1:54", "[fd01::1]:54"} {
				client := dialUDP(t, r.c1, address)
				_, err := client.Write(large)
				require.NoError(t, err)
				assertSilent(t, client, closed)
			}
		})
	}
}
