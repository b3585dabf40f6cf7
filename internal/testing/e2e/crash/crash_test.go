package crash_test

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

var (
	h1  = ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1")
	h2  = ovstest.NewHost("02:00:00:00:00:02", "10.0.1.2")
	h3  = ovstest.NewHost("02:00:00:00:00:03", "10.0.1.3")
	h4  = ovstest.NewHost("02:00:00:00:00:04", "10.0.1.4")
	vip = ovstest.NewHost("02:00:00:00:00:09", "10.0.9.9")
)

const (
	// noted is in the first flow of each learnt rule.
	noted = "note:"

	delivery = `{name: out, module: flows, priority: 100, after: "*", rules: [
  {match: ip4.dst == 10.0.0.1, actions: 'outport = "p1"; output;'}, {match: ip4.dst == 10.0.1.2, actions: 'outport = "p2"; output;'},
  {match: ip4.dst == 10.0.1.3, actions: 'outport = "p3"; output;'}, {match: ip4.dst == 10.0.1.4, actions: 'outport = "p4"; output;'}]}`
)

func (s *site) udp(port string, from, to ovstest.Host) []string {
	return ovstest.Ports(s.Send(port, ovstest.UDP(from, to, 1000, 1000, nil)))
}

func TestConnectionsAndCountersRunOn(t *testing.T) {
	s := newSite(t)
	s.apply(delivery, `{name: fw, module: firewall, priority: 300, spec: {stateful: true, default: deny, rules: {action: allow, from: 10.0.0.1}}}`)
	require.Equal(t, []string{"p2"}, s.udp("p1", h1, h2))
	s.crash()
	require.Equal(t, []string{"p1"}, s.udp("p2", h2, h1), "the reply of an open connection")
	require.Empty(t, s.udp("p3", h3, h1))
	require.Equal(t, []string{"p2"}, s.udp("p1", h1, h2))
	require.Contains(t, s.Ofctl("dump-flows", "ip,nw_dst=10.0.1.2"), "n_packets=2,")
}

func TestStationsAreStillKnown(t *testing.T) {
	s := newSite(t)
	s.apply("{name: l2, module: learner, priority: 1}")
	s.udp("p1", h1, h2)
	s.udp("p2", h2, h1)
	s.waitFor(noted, 4)
	s.crash()
	require.Equal(t, []string{"p2"}, s.udp("p1", h1, h2))

	s.udp("p3", h2, h1)
	ovstest.WaitFor(t, "h2 to move", func() bool { return fmt.Sprint(s.udp("p1", h1, h2)) == "[p3]" })
	s.waitFor(noted, 4)
	s.DelPort("p1")
	s.waitFor(noted, 2)
	require.Equal(t, []string{"p2", "p4"}, s.udp("p3", h2, h1), "h1 went with its port")
}

func TestStationsStillAge(t *testing.T) {
	s := newSite(t)
	s.apply("{name: l2, module: learner, priority: 1, spec: {ageing: 5s}}")
	s.udp("p1", h1, h2)
	s.waitFor(noted, 2)
	s.kill()
	s.start()
	// The rule for its source is kept busy, so it goes only if the controller takes it with the other.
	ovstest.WaitFor(t, "h1 to be forgotten and learnt again", func() bool {
		s.udp("p1", h1, h2)
		return s.metric("flow_mods_total") >= 4
	})
}

func TestNeighborsAreStillKnown(t *testing.T) {
	s := newSite(t)
	s.apply(`{name: r, module: router, priority: 100, spec: {interfaces: [
  {name: a, mac: "02:00:00:00:01:00", address: 10.0.0.254/24, ports: p1}, {name: b, mac: "02:00:00:00:01:01", address: 10.0.1.254/24, ports: [p2, p3]}]}}`)
	far, gateway := ovstest.NewHost("02:00:00:00:01:00", "10.0.1.2"), ovstest.NewHost("02:00:00:00:01:01", "10.0.1.254")
	s.SendAndWait("p1", ovstest.UDP(h1, far, 1000, 1000, nil), 2)
	s.Send("p2", ovstest.ARPReply(h2, gateway))
	s.waitFor(noted, 1)
	s.crash()
	routed := func() (ports []string) {
		for _, out := range s.Send("p1", ovstest.UDP(h1, far, 1000, 1000, nil)) {
			if out.Packet().TransportLayer() != nil {
				ports = append(ports, out.Port)
			}
		}
		return ports
	}
	require.Equal(t, []string{"p2"}, routed())
	s.requireUntouched()

	s.Send("p3", ovstest.ARPReply(h2, gateway))
	ovstest.WaitFor(t, "h2 to move", func() bool { return fmt.Sprint(routed()) == "[p3]" })
	s.DelPort("p3")
	s.waitFor(noted, 0)
}

func TestBindingsAreStillKnown(t *testing.T) {
	s := newSite(t)
	s.apply(`{name: r, module: flows, priority: 100, rules: [
  {match: arp.op == 2, actions: "put_arp(inport, arp.spa, arp.sha);"},
  {match: ip4, actions: 'outport = "p2"; get_arp(outport, ip4.dst); output;'}]}`)
	goesTo := func() string {
		return net.HardwareAddr(s.Send("p1", ovstest.UDP(h1, ovstest.Host{MAC: vip.MAC, IP: h2.IP}, 1000, 1000, nil))[0].Frame[:6]).String()
	}
	s.Send("p2", ovstest.ARPReply(h2, h1))
	s.waitFor("table=250", 1)
	s.crash()
	require.Equal(t, h2.MAC.String(), goesTo())

	s.Send("p2", ovstest.ARPReply(ovstest.Host{MAC: h3.MAC, IP: h2.IP}, h1))
	ovstest.WaitFor(t, "the binding to change", func() bool { return goesTo() == h3.MAC.String() })
	s.crash()
	s.apply(`{name: r, module: flows, priority: 100, rules: [{match: ip4, actions: drop;}]}`)
	s.waitFor("table=250", 0)
}

// answerProbe plays a backend for the first probe after a start.
func (s *site) answerProbe(port string, backend ovstest.Host, alive bool) {
	prober := ovstest.Host{MAC: s.Wait(9)[0].Frame[6:12], IP: netip.MustParseAddr("10.0.1.253")}
	probe := s.SendAndWait(port, ovstest.ARPReply(backend, prober), 1)[0].Packet().TransportLayer().(*layers.TCP)
	answer := ovstest.IP(backend, prober, layers.IPProtocolTCP,
		&layers.TCP{SrcPort: 80, DstPort: probe.SrcPort, SYN: alive, RST: !alive, ACK: true, Ack: probe.Seq + 1})
	if s.Outputs(); alive {
		s.SendAndWait(port, answer, 1) // the reset
	} else {
		s.Send(port, answer)
	}
}

func TestDeadBackendStaysDead(t *testing.T) {
	s := newSite(t)
	balancer := func(backends string) string {
		return `{name: web, module: lb, priority: 200, spec: {services: {vip: 10.0.9.9, port: 80, backends: [` + backends + `],
  health: {source: 10.0.1.253, ports: [p2, p3, p4], interval: 1h}}}}`
	}
	s.apply(delivery, balancer("10.0.1.2, 10.0.1.3, 10.0.1.4"))
	s.answerProbe("p4", h4, false)
	s.waitFor(noted, 1)
	require.Len(t, s.Groups(), 2)

	s.crash()
	s.answerProbe("p4", h4, true) // It takes two to rise.
	for port := range uint16(30) {
		outputs := ovstest.Ports(s.Send("p1", ovstest.TCP(h1, vip, 1000+port, 80, ovstest.SYN)))
		require.Len(t, outputs, 1)
		require.NotEqual(t, "p4", outputs[0])
	}
	s.requireUntouched()

	s.apply(balancer("10.0.1.2, 10.0.1.3"))
	s.waitFor(noted, 0)
	require.Len(t, s.Groups(), 1)
}

func TestCrashInTheMiddleOfAnUpdate(t *testing.T) {
	s := newSite(t, "--update-grace", "1h")
	version := func(n int) []string {
		return []string{fmt.Sprintf(`{name: t, module: flows, priority: 100, rules: [
  {match: ip4.dst == 10.0.9.9, actions: "ip.dscp = %[1]d; ct_dnat(10.0.1.2);"},
  {stage: 1, match: ip4 && ip.dscp == %[1]d, actions: 'outport = "p2"; output;'}]}`, n)}
	}
	s.apply(version(1)...)
	plain, answered := len(s.Flows()), make(chan error)
	unstamped := len(slices.DeleteFunc(s.Flows(), func(flow string) bool { return !strings.Contains(flow, "metadata") }))
	go func() {
		_, err := s.client.Apply(t.Context(), e2e.Change(version(2)...))
		answered <- err
	}()
	s.waitFor("priority=65532", 1)
	require.Equal(t, []string{"p2"}, s.udp("p1", h1, vip))
	s.kill()
	require.Error(t, <-answered, "there was no answer while old flows were left")
	require.Equal(t, []string{"p2"}, s.udp("p1", h1, vip))

	s.start()
	require.Len(t, s.Flows(), plain)
	s.waitFor("metadata", unstamped)
	sent := s.Send("p1", ovstest.UDP(h1, vip, 1000, 1000, nil))
	require.EqualValues(t, 2<<2, sent[0].Packet().NetworkLayer().(*layers.IPv4).TOS)
}
