package actions_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	h1  = ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1")
	h2  = ovstest.NewHost("02:00:00:00:00:02", "10.0.0.2")
	h3  = ovstest.NewHost("02:00:00:00:00:03", "10.0.0.3")
	h16 = ovstest.NewHost("02:00:00:00:00:01", "fd00::1")
	h26 = ovstest.NewHost("02:00:00:00:00:02", "fd00::2")
)

const (
	toP2 = `outport = "p2"; output;`
	toP3 = `outport = "p3"; output;`
	back = `outport = inport; flags.loopback = 1; output;`
)

// A rig is a controller and a switch with the ports p1 to p4.
type rig struct {
	*ovstest.Bridge
	*e2e.Controller
	t   *testing.T
	lab *ovstest.Lab
}

func newRig(t *testing.T, extra ...module.Module) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, lab: ovstest.Start(t), Controller: e2e.Start(t, extra...)}
	r.Bridge = r.lab.Bridge("br0", ovstest.BridgeOptions{Ports: []string{"p1", "p2", "p3", "p4"}})
	r.Attach(r.Bridge)
	return r
}

// flows writes a document of rules, each given as "[STAGE|] match => actions".
func flows(name string, priority int, rules ...string) string {
	doc := fmt.Sprintf("name: %s\nmodule: flows\npriority: %d\nshadowed: keep\nrules:\n", name, priority)
	for _, rule := range rules {
		stage := "0"
		if rule[1] == '|' {
			stage, rule = rule[:1], rule[2:]
		}
		match, actions, _ := strings.Cut(rule, " => ")
		doc += fmt.Sprintf("- {stage: %s, match: %q, actions: %q}\n", stage, match, actions)
	}
	return doc
}

// run makes some rules the whole chain.
func (r *rig) run(rules ...string) {
	r.t.Helper()
	r.apply(flows("t", 100, rules...))
}

func (r *rig) apply(documents ...string) {
	r.t.Helper()
	r.Apply(documents...)
	r.lab.Appctl("revalidator/wait")
}

// restartSendsNothing proves that every flow, group and meter is read back as it was sent.
func (r *rig) restartSendsNothing() {
	r.t.Helper()
	meters := r.Meters()
	r.Restart()
	require.Zero(r.t, r.Metric("flowpact_flow_mods_total")+r.Metric("flowpact_group_mods_total"))
	require.Equal(r.t, meters, r.Meters())
}

// expect sends a frame, waits for as many as are wanted, and compares them by [describe].
func (r *rig) expect(port string, frame []byte, want ...string) {
	r.t.Helper()
	var got []string
	for _, o := range r.SendAndWait(port, frame, len(want)) {
		got = append(got, describe(r.t, o))
	}
	require.ElementsMatch(r.t, want, got)
}

func (r *rig) count(text string) int { return strings.Count(r.Ofctl("dump-flows", "--no-stats"), text) }

func (r *rig) waitFor(text string, n int) {
	r.t.Helper()
	ovstest.WaitFor(r.t, fmt.Sprintf("%d flows with %s", n, text), func() bool { return r.count(text) == n })
	r.lab.Appctl("revalidator/wait")
}

func udp(from, to ovstest.Host, port uint16) []byte { return ovstest.UDP(from, to, 1000, port, nil) }

// describe tells a frame's port and headers, and checks its checksums. Of a MAC
// address like those of the hosts it gives the last byte, and it leaves out the usual TTL.
func describe(t *testing.T, o ovstest.Output) string {
	t.Helper()
	mac := func(b []byte) string { return strings.TrimPrefix(net.HardwareAddr(b).String(), "02:00:00:00:00:") }
	packet, words := o.Packet(), []string{o.Port + ":"}
	say := func(format string, args ...any) { words = append(words, fmt.Sprintf(format, args...)) }
	ip := func(from, to net.IP, ttl uint8) {
		if say("%v>%v", from, to); ttl != ovstest.TTL {
			say("ttl=%d", ttl)
		}
	}
	for _, layer := range packet.Layers() {
		if summed, ok := layer.(interface {
			SetNetworkLayerForChecksum(gopacket.NetworkLayer) error
		}); ok {
			require.NoError(t, summed.SetNetworkLayerForChecksum(packet.NetworkLayer()))
		}
		switch l := layer.(type) {
		case *layers.Ethernet:
			say("%s>%s", mac(l.SrcMAC), mac(l.DstMAC))
		case *layers.Dot1Q:
			say("vlan=%d/%d", l.VLANIdentifier, l.Priority)
		case *layers.ARP:
			say("arp=%d %s,%v>%s,%v", l.Operation, mac(l.SourceHwAddress), net.IP(l.SourceProtAddress), mac(l.DstHwAddress), net.IP(l.DstProtAddress))
		case *layers.IPv4:
			ip(l.SrcIP, l.DstIP, l.TTL)
		case *layers.IPv6:
			ip(l.SrcIP, l.DstIP, l.HopLimit)
		case *layers.UDP:
			say("udp=%d>%d", l.SrcPort, l.DstPort)
		case *layers.TCP:
			if say("tcp=%d>%d", l.SrcPort, l.DstPort); l.RST {
				say("reset=%d,%d", l.Seq, l.Ack)
			}
		case *layers.ICMPv4:
			say("icmp=%d/%d", l.TypeCode.Type(), l.TypeCode.Code())
		case *layers.ICMPv6:
			say("icmp=%d/%d", l.TypeCode.Type(), l.TypeCode.Code())
		case *layers.ICMPv6NeighborSolicitation:
			say("for=%v from=%s", l.TargetAddress, mac(l.Options[0].Data))
		case *layers.ICMPv6NeighborAdvertisement:
			say("for=%v at=%s flags=%#x", l.TargetAddress, mac(l.Options[0].Data), l.Flags)
		case *layers.DHCPv4:
			say("yours=%v %v", l.YourClientIP, l.Options)
		}
	}
	err, wrong := packet.VerifyChecksums()
	require.NoError(t, err)
	require.Empty(t, wrong, words)
	return strings.Join(words, " ")
}
