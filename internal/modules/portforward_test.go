package modules_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module/moduletest"
)

func forwardDoc(forwardings string) string {
	return doc("pf", "portforward", 250, "address: 10.0.9.9, forwardings: ["+forwardings+"]")
}

// passingRouter sends to h2 what is not translated, and so shows it.
func passingRouter() string {
	return routerDoc(fixedNeighbors() + ", routes: {to: default, via: 10.0.0.2}")
}

func exampleFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile("../../examples/" + path)
	require.NoError(t, err)
	require.Empty(t, problems(t, string(text)))
	return string(text)
}

// endpoints tells where the one frame of outputs left, and its addresses and ports.
func endpoints(outputs []ovstest.Output) string {
	if len(outputs) != 1 {
		return fmt.Sprint(len(outputs), " frames")
	}
	packet := outputs[0].Packet()
	if packet.TransportLayer() == nil {
		return summary(outputs)
	}
	ip, ports := packet.NetworkLayer().NetworkFlow(), packet.TransportLayer().TransportFlow()
	return fmt.Sprintf("%s: %v:%v > %v:%v", outputs[0].Port, ip.Src(), ports.Src(), ip.Dst(), ports.Dst())
}

func TestEveryPortOfARangeIsForwarded(t *testing.T) {
	for protocol, frame := range map[string]func(from, to ovstest.Host, fromPort, toPort uint16, flags ovstest.TCPFlags) []byte{
		"tcp": ovstest.TCP,
		"udp": func(from, to ovstest.Host, fromPort, toPort uint16, _ ovstest.TCPFlags) []byte {
			return ovstest.UDP(from, to, fromPort, toPort, nil)
		},
	} {
		t.Run(protocol, func(t *testing.T) {
			r := newRig(t, passingRouter(), forwardDoc(fmt.Sprintf(`
  {protocol: %[1]s, ports: 1021-1027, to: 10.0.1.1},
  {protocol: %[1]s, ports: 2045-2051, to: 10.0.1.1, to_ports: 80},
  {protocol: %[1]s, ports: 65529-65535, to: 10.0.1.1, to_ports: 254-260}`, protocol)))
			for first, inside := range map[int]func(int) int{
				1021: func(port int) int { return port }, 2045: func(int) int { return 80 }, 65529: func(port int) int { return port - 65529 + 254 },
			} {
				for port := first - 1; port <= min(first+7, 65535); port++ {
					from := uint16(30000 + port%1000)
					got := r.Send("h1", frame(h1.Host, h1.toward(vip), from, uint16(port), syn))
					if port < first || port > first+6 {
						assert.Equal(t, fmt.Sprintf("h2: 10.0.0.1:%d > 10.0.9.9:%d", from, port), endpoints(got))
						continue
					}
					assert.Equal(t, fmt.Sprintf("rs1: 10.0.0.1:%d > 10.0.1.1:%d", from, inside(port)), endpoints(got))
					assert.Equal(t, fmt.Sprintf("h1: 10.0.9.9:%d > 10.0.0.1:%d", port, from),
						endpoints(r.Send("rs1", frame(rs1.Host, rs1.toward(h1.IP), uint16(inside(port)), from, synAck))))
				}
			}
		})
	}
}

func TestTwoExternalPortsFromOneClientPort(t *testing.T) {
	r := newRig(t, routerDoc(fixedNeighbors()), forwardDoc(`
  {ports: 9100-9103, to: 10.0.1.1, to_ports: 80}, {ports: 9000-9009, to: 10.0.1.2, to_ports: 8000-8009}`))
	arrived := map[uint16]*layers.TCP{}
	servers := map[uint16]host{9100: rs1, 9101: rs1, 9003: rs2, 9004: rs2}
	for port, server := range servers {
		outputs := r.Send("h1", ovstest.TCP(h1.Host, h1.toward(vip), 4000, port, syn))
		require.Equal(t, []string{server.port}, ovstest.Ports(outputs))
		arrived[port] = outputs[0].Packet().TransportLayer().(*layers.TCP)
	}
	assert.NotEqual(t, arrived[9100].SrcPort, arrived[9101].SrcPort, "or the server would see one connection")
	for port, server := range servers {
		assert.Equal(t, fmt.Sprintf("h1: 10.0.9.9:%d > 10.0.0.1:4000", port),
			r.tcp(server, uint16(arrived[port].DstPort), h1.IP, uint16(arrived[port].SrcPort), synAck))
	}
}

func TestForwardingSCTPAndIPv6(t *testing.T) {
	r := newRig(t, passingRouter(), forwardDoc(`{protocol: sctp, ports: 3868-3869, to: 10.0.1.1},
  {address: "fd09::9", ports: 9000-9009, to: "fd01::2", to_ports: 8000-8009}`))
	sctp := func(from host, fromPort layers.SCTPPort, to ovstest.Host, toPort layers.SCTPPort) string {
		cookieAck := gopacket.Payload{11, 0, 0, 4}
		return endpoints(r.Send(from.port, ovstest.IP(from.Host, to, layers.IPProtocolSCTP, &layers.SCTP{SrcPort: fromPort, DstPort: toPort}, cookieAck)))
	}
	assert.Equal(t, "h2: 10.0.0.1:5000 > 10.0.9.9:3870", sctp(h1, 5000, h1.toward(vip), 3870))
	assert.Equal(t, "rs1: 10.0.0.1:5000 > 10.0.1.1:3869", sctp(h1, 5000, h1.toward(vip), 3869))
	assert.Equal(t, "h1: 10.0.9.9:3869 > 10.0.0.1:5000", sctp(rs1, 3869, rs1.toward(h1.IP), 5000))
	assert.Equal(t, "h2: 10.0.0.1:5000 > 10.0.9.9:3869", r.tcp(h1, 5000, vip, 3869, syn), "another protocol")

	assert.Equal(t, "rs2: fd00::1:5000 > fd01::2:8009", r.tcp(h1.v6(), 5000, addr("fd09::9"), 9009, syn))
	assert.Equal(t, "h1: fd09::9:9009 > fd00::1:5000", r.tcp(rs2.v6(), 8009, h1.v6().IP, 5000, synAck))
}

func TestARangeCostsItsMasksUnlessShifted(t *testing.T) {
	r := newRig(t, routerDoc(fixedNeighbors()))
	// Each sum is the flows that translate, and those that check the result. A shift is checked, or else noted.
	for forwarding, want := range map[string]int{
		"ports: 1024-3071":                    2 + 3,
		"ports: 1024-3071, to_ports: 80":      2 + 2,
		"ports: 1000-1099, to_ports: 100-199": 100 + 11,
	} {
		report := r.controller.Apply(forwardDoc("{to: 10.0.1.1, " + forwarding + "}"))
		assert.Equal(t, 1, report.Rules)
		flows := slices.DeleteFunc(r.controller.Flows("pf"), func(f client.Flow) bool { return len(f.Rules) == 0 })
		assert.Len(t, flows, want, forwarding)
	}
}

func TestForwardingExample(t *testing.T) {
	r := newRig(t, exampleFile(t, "portforward/gateway.yaml"))
	assert.Equal(t, "rs1: 10.0.0.1:1000 > 10.0.1.1:22", r.tcp(h1, 1000, vip, 2222, syn))
	assert.Equal(t, "rs1: 10.0.0.1:1000 > 10.0.1.1:8004", r.tcp(h1, 1000, vip, 9004, syn))
	assert.Equal(t, "rs2: 10.0.0.1:1000 > 10.0.1.2:80", r.tcp(h1, 1000, vip, 8083, syn))
	assert.Equal(t, "rs2: 10.0.0.1:1000 > 10.0.1.2:15000", endpoints(r.Send("h1", ovstest.UDP(h1.Host, h1.toward(vip), 1000, 15000, nil))))
}

func TestForwardingClashesWithABalancer(t *testing.T) {
	balancer := lbDoc(200, "hash", "nat", "10.0.1.1")
	assert.Equal(t, []string{"error dependency web/http rejected"}, problems(t, forwardDoc("{ports: 79-81, to: 10.0.1.2}"), balancer, l2Doc))
	assert.Empty(t, problems(t, forwardDoc("{ports: 81-90, to: 10.0.1.2}, {protocol: udp, ports: 80, to: 10.0.1.2}"), balancer, l2Doc))
}

func TestMistakesInForwardings(t *testing.T) {
	for forwardings, want := range map[string]string{
		"{ports: 9200, to: 10.0.1.1, to_ports: 90-93}":        "forwardings[0].to_ports: 9200 cannot go to 90-93",
		"{ports: 9300-9303, to: 10.0.1.1, to_ports: 100-102}": "give one port, or a range of the same length",
		"{ports: 90-80, to: 10.0.1.1}":                        "a rising range",
		"{ports: 0, to: 10.0.1.1}":                            "a port from 1 to 65535",
		"{protocol: icmp, ports: 80, to: 10.0.1.1}":           "icmp cannot be forwarded by port: use tcp, udp or sctp",
		"{protocol: dccp, ports: 80, to: 10.0.1.1}":           "dccp",
		"{ports: 80, to: 'fd00::1'}":                          "fd00::1 is an IPv6 address and 10.0.9.9 is not",
		"{ports: 80, to: 224.0.0.1}":                          "224.0.0.1 is not the address of a host",

		"{ports: 9009-9012, to: 10.0.1.1}, {ports: 9000-9009, to: 10.0.1.2}":                              "forwardings[1].ports: forwardings[0] has tcp port 9009 of 10.0.9.9 already",
		"{ports: 1-100, to: 10.0.1.1}, {protocol: udp, ports: 5, to: 10.0.1.1}, {ports: 7, to: 10.0.1.2}": "forwardings[2].ports: forwardings[0] has tcp port 7",
	} {
		_, err := moduletest.Check(forwardDoc(forwardings))
		require.ErrorContains(t, err, want)
		assert.Regexp(t, `^test.yaml:1:\d+: [^\n]+$`, err.Error())
	}
	_, err := moduletest.Check(doc("pf", "portforward", 1, "forwardings: {ports: 80, to: 10.0.1.1}"))
	assert.ErrorContains(t, err, `give the "address"`)
}
