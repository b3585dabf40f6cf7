package modules_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

var servers = map[string]host{"rs1": rs1, "rs2": rs2}

// balanced sends a segment from h2 to the VIP, and returns the port that it left by.
func (r *rig) balanced(port uint16, flags ovstest.TCPFlags) string {
	r.t.Helper()
	outputs := r.SendAndWait("h2", ovstest.TCP(h2.Host, h2.toward(vip), port, 80, flags), 1)
	require.Len(r.t, outputs, 1)
	return outputs[0].Port
}

// eachKind runs a test for every method and mode, behind a firewall that passes only the service.
func eachKind(t *testing.T, test func(t *testing.T, r *rig, method, mode string)) {
	for _, method := range []string{"hash", "round-robin"} {
		for _, mode := range []string{"nat", "direct"} {
			t.Run(method+"/"+mode, func(t *testing.T) {
				test(t, newRig(t, routerDoc(fixedNeighbors()), l2Doc,
					firewallDoc("default: deny, rules: {action: allow, to: 10.0.9.9, protocol: tcp, ports: 80}")), method, mode)
			})
		}
	}
}

func TestConnectionKeepsItsBackend(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, method, mode string) {
		r.apply(lbDoc(200, method, mode, "10.0.1.1, 10.0.1.2"))
		reply := func(server string, port uint16, flags ovstest.TCPFlags) {
			from := servers[server]
			if mode == "direct" {
				from = from.as(vip)
			}
			assert.Equal(t, fmt.Sprint("h2: 10.0.9.9:80 > 10.0.0.2:", port), r.tcp(from, 80, h2.IP, port, flags))
		}
		chosen := map[uint16]string{}
		for port := uint16(1000); port < 1020; port++ {
			chosen[port] = r.balanced(port, syn)
			assert.Equal(t, chosen[port], r.balanced(port, syn), "a repeated SYN")
			reply(chosen[port], port, synAck)
		}
		for i, list := range []struct{ backends, takesNew string }{
			{"{address: 10.0.1.1, weight: 0}, 10.0.1.2", "rs2"},
			{"10.0.1.1, {address: 10.0.1.2, weight: 0}", "rs1"},
			{"{address: 10.0.1.1, weight: 0}, {address: 10.0.1.2, weight: 0}", ""},
		} {
			r.apply(lbDoc(200, method, mode, list.backends))
			for port, server := range chosen {
				assert.Equal(t, server, r.balanced(port, ack), list.backends)
				reply(server, port, ack)
			}
			if port := 2000 + uint16(i); list.takesNew == "" {
				assert.Empty(t, r.tcp(h2, port, vip, 80, syn))
			} else {
				assert.Equal(t, list.takesNew, r.balanced(port, syn))
			}
		}
		r.apply(lbDoc(200, method, mode, "10.0.1.2"))
		for port := range chosen {
			assert.Equal(t, "rs2", r.balanced(port, ack), "its backend has been removed")
		}
	})
}

func TestWeights(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, method, mode string) {
		r.apply(lbDoc(200, method, mode, "{address: 10.0.1.1, weight: 3}, 10.0.1.2"))
		shares := map[string]int{}
		for port := range uint16(200) {
			shares[r.balanced(1000+port, syn)]++
		}
		slack := map[string]float64{"hash": 30, "round-robin": 0}[method] // five standard deviations
		assert.InDelta(t, 150, shares["rs1"], slack)
		assert.Equal(t, 200, shares["rs1"]+shares["rs2"])
	})
}

func TestNATTranslatesPortsAndIPv6(t *testing.T) {
	r := newRig(t, routerDoc(fixedNeighbors()), doc("web", "lb", 200, `services: [
  {vip: 10.0.9.9, backends: 10.0.1.2},
  {vip: 10.0.9.9, port: 80, backends: "10.0.1.1:8080"},
  {vip: "fd09::9", port: 80, backends: "[fd01::1]:8080"},
  {vip: "fd09::9", port: 81, backends: "fd01::2", mode: direct}]`))
	vip6 := netip.MustParseAddr("fd09::9")
	assert.Equal(t, "rs1: 10.0.0.1:1000 > 10.0.1.1:8080", r.tcp(h1, 1000, vip, 80, syn))
	assert.Equal(t, "h1: 10.0.9.9:80 > 10.0.0.1:1000", r.tcp(rs1, 8080, h1.IP, 1000, synAck))
	assert.Equal(t, "rs2: 10.0.0.1:1000 > 10.0.1.2:22", r.tcp(h1, 1000, vip, 22, syn))
	assert.Equal(t, "rs1: fd00::1:1000 > fd01::1:8080", r.tcp(h1.v6(), 1000, vip6, 80, syn))
	assert.Equal(t, "h1: fd09::9:80 > fd00::1:1000", r.tcp(rs1.v6(), 8080, h1.v6().IP, 1000, synAck))
	assert.Equal(t, "rs2: fd00::1:1000 > fd09::9:81", r.tcp(h1.v6(), 1000, vip6, 81, syn))
}

func TestDirectModeOverL2(t *testing.T) {
	r := newRig(t, l2Doc, lbDoc(200, "hash", "direct", `{address: 10.0.1.2, mac: "02:00:00:00:01:02"}`))
	r.Send("rs2", ovstest.ARPRequest(rs2.Host, rs1.IP))
	assert.Equal(t, "rs2: 10.0.0.2:1000 > 10.0.9.9:80", r.tcp(h2, 1000, vip, 80, syn))
	assert.Zero(t, r.count("nat"), "nothing is translated, either way")
}

func TestRoundRobinHashesWhileTheControllerIsAway(t *testing.T) {
	r := newRig(t, routerDoc(fixedNeighbors()), lbDoc(200, "round-robin", "nat", "10.0.1.1, 10.0.1.2"))
	r.controller.Stop()
	port := uint16(1000)
	ovstest.WaitFor(t, "the switch to miss its controller", func() bool {
		port++
		return r.tcp(h2, port, vip, 80, syn) != ""
	})
	shares := map[string]int{}
	for port := range uint16(40) {
		shares[r.balanced(5000+port, syn)]++
	}
	assert.Greater(t, min(shares["rs1"], shares["rs2"]), 10)
}
