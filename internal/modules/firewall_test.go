package modules_test

import (
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

const (
	syn    = ovstest.SYN
	synAck = ovstest.SYN | ovstest.ACK
	ack    = ovstest.ACK
)

func TestFirewallList(t *testing.T) {
	r := newRig(t, routerDoc(fixedNeighbors()), firewallDoc(`default: deny,
  sets: {admins: [10.0.0.2-10.0.0.3, "fd00::2"]}, rules: [
  {action: deny, to: 10.0.1.2, protocol: tcp, ports: 8050},
  {action: allow, protocol: tcp, ports: [80, 8000-8100]},
  {action: allow, from: $admins, protocol: tcp, ports: 22},
  {action: allow, in_port: h1, protocol: tcp, source_ports: 20, ports: 9}]`))
	for i, tt := range []struct {
		from, to host
		port     uint16
		passes   bool
	}{
		{h1, rs1, 80, true}, {h1.v6(), rs1.v6(), 80, true}, {h1, rs1, 81, false},
		{h1, rs1, 7999, false}, {h1, rs1, 8000, true}, {h1, rs1, 8100, true}, {h1, rs1, 8101, false},
		{h1, rs1, 8050, true}, {h1, rs2, 8050, false},
		{h1, rs1, 22, false}, {h2, rs1, 22, true}, {h1.v6(), rs1.v6(), 22, false}, {h2.v6(), rs1.v6(), 22, true},
		{h1, rs1, 9, false},
	} {
		assert.Equal(t, tt.passes, r.tcp(tt.from, 1000+uint16(i), tt.to.IP, tt.port, syn) != "",
			"%v to %v port %d", tt.from.IP, tt.to.IP, tt.port)
	}
	assert.NotEmpty(t, r.tcp(h1, 20, rs1.IP, 9, syn))
	assert.Empty(t, r.tcp(h2, 20, rs1.IP, 9, syn))
}

func TestFirewallFollowsConnections(t *testing.T) {
	const allowWeb = "{action: allow, to: 10.0.1.1, protocol: tcp, ports: 80}"
	r := newRig(t, routerDoc(fixedNeighbors()), firewallDoc("default: deny, rules: ["+allowWeb+"]"))
	assert.Empty(t, r.tcp(rs1, 80, h1.IP, 1000, synAck), "no connection yet")
	assert.Equal(t, "rs1: 10.0.0.1:1000 > 10.0.1.1:80", r.tcp(h1, 1000, rs1.IP, 80, syn))
	assert.Equal(t, "h1: 10.0.1.1:80 > 10.0.0.1:1000", r.tcp(rs1, 80, h1.IP, 1000, synAck))
	assert.NotEmpty(t, r.tcp(h1, 1000, rs1.IP, 80, ack))
	assert.Empty(t, r.tcp(rs1, 80, h1.IP, 1001, syn), "the server cannot open one")
	assert.Empty(t, r.tcp(h1, 1002, rs1.IP, 80, ovstest.SYN|ovstest.FIN|ovstest.RST), "invalid")

	tooBig := func(from, to host, about []byte) string {
		icmp := &layers.ICMPv4{TypeCode: layers.CreateICMPv4TypeCode(3, 4), Seq: 1400}
		return r.send(from, ovstest.IP(from.Host, from.toward(to.IP), layers.IPProtocolICMPv4, icmp, gopacket.Payload(about[14:54])))
	}
	assert.NotEmpty(t, tooBig(rs1, h1, ovstest.TCP(h1.Host, rs1.Host, 1000, 80, ack)))
	assert.NotEmpty(t, tooBig(h1, rs1, ovstest.TCP(rs1.Host, h1.Host, 80, 1000, ack)))
	assert.Empty(t, tooBig(rs1, h1, ovstest.TCP(h1.Host, rs1.Host, 1009, 80, ack)), "about no connection")
	assert.NotEmpty(t, r.tcp(rs1, 80, h1.IP, 1000, ack))

	r.apply(firewallDoc("default: deny, rules: [{action: deny, from: 10.0.0.1}, " + allowWeb + "]"))
	assert.Empty(t, r.tcp(h1, 1000, rs1.IP, 80, ack), "a new deny cuts the connection")
	assert.Empty(t, r.tcp(rs1, 80, h1.IP, 1000, ack), "and its replies")
}

func TestStatelessFirewallTracksNothing(t *testing.T) {
	r := newRig(t, routerDoc(fixedNeighbors()), firewallDoc("default: deny, stateful: false, rules: {action: allow, from: 10.0.0.1}"))
	assert.NotEmpty(t, r.tcp(h1, 1000, rs1.IP, 80, syn))
	assert.Empty(t, r.tcp(rs1, 80, h1.IP, 1000, synAck))
	assert.Zero(t, r.count("ct("))
}

// fragmentsOut gives the ports of the fragments of an allowed datagram, by whether the filter is stateful. One that is judged whole is split anew.
var fragmentsOut = map[string][]string{"true": {"rs2", "rs2", "rs2"}, "false": {"rs2", "rs2"}}

func TestFragmentsDoNotPassAPortRule(t *testing.T) {
	for stateful, want := range fragmentsOut {
		t.Run("stateful="+stateful, func(t *testing.T) {
			r := newRig(t, routerDoc(fixedNeighbors()), firewallDoc("default: allow, stateful: "+stateful+
				`, rules: {action: deny, to: [10.0.1.1, "fd01::1"], protocol: udp, ports: 53}`))
			for _, hosts := range [][3]host{{h1, rs1, rs2}, {h1.v6(), rs1.v6(), rs2.v6()}} {
				from, denied, open := hosts[0], hosts[1], hosts[2]
				// Conntrack lets fragments go some time after the last one, but in
				// order: once the second datagram is through, the first has been judged.
				var outputs []ovstest.Output
				for _, to := range []host{denied, open} {
					for _, frame := range fragments(from.Host, from.toward(to.IP), 53) {
						outputs = append(outputs, r.SendMore(from.port, frame)...)
					}
				}
				ovstest.WaitFor(t, "the allowed fragments", func() bool {
					// Only another packet through conntrack releases them.
					outputs = append(outputs, r.SendMore(from.port, ovstest.UDP(from.Host, from.toward(denied.IP), 1, 53, nil))...)
					return len(outputs) >= len(want)
				})
				assert.Equal(t, want, ovstest.Ports(outputs), from.IP)
			}
		})
	}
}

func TestAllowWithPortsAdmitsOnlyTheFirstFragment(t *testing.T) {
	r := newRig(t, routerDoc(fixedNeighbors()),
		firewallDoc("default: deny, stateful: false, rules: {action: allow, protocol: udp, ports: 1-65535}"))
	for _, hosts := range [][2]host{{h1, rs1}, {h1.v6(), rs1.v6()}} {
		frames := fragments(hosts[0].Host, h1.toward(hosts[1].IP), 53)
		assert.Len(t, r.Send("h1", frames[0]), 1)
		assert.Empty(t, r.Send("h1", frames[1]))
	}
}

func TestDefaultDenySparesARPAndNeighbourDiscovery(t *testing.T) {
	r := newRig(t, l2Doc, firewallDoc(`default: deny, rules: [{action: deny, from: "fd00::1"}, {action: deny, from: "fd00::2", protocol: icmp6}]`))
	others := []string{"h2", "rs1", "rs2"}
	assert.Equal(t, others, ovstest.Ports(r.Send("h1", ovstest.ARPRequest(h1.Host, h2.IP))))
	assert.Equal(t, others, ovstest.Ports(r.Send("h1", solicitation(h1.v6(), h2.v6().IP))))
	assert.Empty(t, r.Send("h2", solicitation(h2.v6(), h1.v6().IP)), "a rule that names ICMPv6 denies it")
	assert.Empty(t, r.Send("h1", ovstest.ICMP(h1.v6().Host, h2.v6().Host, 128, 0)))
}

// refusalOf names the one frame that has left: its port, addresses and kind.
func refusalOf(t *testing.T, outputs []ovstest.Output) string {
	t.Helper()
	require.Len(t, outputs, 1)
	kind := ""
	for _, layer := range outputs[0].Packet().Layers() {
		switch layer := layer.(type) {
		case *layers.TCP:
			kind = fmt.Sprint("reset=", layer.RST, " ack=", layer.Ack)
		case *layers.ICMPv4:
			kind = layer.TypeCode.String()
		case *layers.ICMPv6:
			kind = layer.TypeCode.String()
		}
	}
	return summary(outputs) + " " + kind
}

func TestFirewallRejects(t *testing.T) {
	r := newRig(t, routerDoc(fixedNeighbors()))
	report := r.controller.Apply(firewallDoc(`default: reject, rules: [
  {action: reject, protocol: tcp, ports: 23}, {action: deny, protocol: udp, ports: 9}, {action: allow, protocol: tcp}]`))
	for _, finding := range report.Findings {
		assert.Equal(t, client.SeverityNote, finding.Severity, finding)
	}
	r.lab.Appctl("revalidator/wait")
	assert.NotEmpty(t, r.tcp(h1, 1000, rs1.IP, 80, syn))

	a, b := h1.v6(), rs1.v6()
	for want, frame := range map[string][]byte{
		"h1: 10.0.1.1:23 > 10.0.0.1:1000 reset=true ack=1001":           ovstest.TCP(h1.Host, h1.toward(rs1.IP), 1000, 23, syn),
		"h1: fd01::1:23 > fd00::1:1000 reset=true ack=1001":             ovstest.TCP(a.Host, a.toward(b.IP), 1000, 23, syn),
		"h1: 10.0.1.1 > 10.0.0.1 DestinationUnreachable(Port)":          ovstest.UDP(h1.Host, h1.toward(rs1.IP), 1000, 53, nil),
		"h1: fd01::1 > fd00::1 DestinationUnreachable(PortUnreachable)": ovstest.UDP(a.Host, a.toward(b.IP), 1000, 53, nil),
		"h1: 10.0.1.1 > 10.0.0.1 DestinationUnreachable(Host)":          ovstest.ICMP(h1.Host, h1.toward(rs1.IP), 8, 0),
		"h1: fd01::1 > fd00::1 DestinationUnreachable(AdminProhibited)": ovstest.ICMP(a.Host, a.toward(b.IP), 128, 0),
	} {
		// Answers keep their order, so one to these would come first.
		outputs := r.Send("h1", ovstest.UDP(h1.Host, ovstest.NewHost("01:00:5e:00:00:fb", "224.0.0.251"), 1000, 53, nil))
		outputs = append(outputs, r.Send("h1", ovstest.UDP(h1.Host, h1.toward(rs1.IP), 1000, 9, nil))...)
		outputs = append(outputs, r.SendAndWait("h1", frame, 1)...)
		assert.Equal(t, want, refusalOf(t, outputs))
		assert.Equal(t, slices.Concat(h1.MAC, h1.gateway.MAC), net.HardwareAddr(outputs[0].Frame[:12]))
	}
}
