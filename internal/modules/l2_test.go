package modules_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// switched returns the ports that a frame between two hosts leaves by.
func (r *rig) switched(port string, from, to host) []string {
	r.t.Helper()
	return ovstest.Ports(r.Send(port, ovstest.UDP(from.Host, to.Host, 1000, 2000, nil)))
}

// tagged puts VLAN headers into a frame, the outer one first. Each is a type and a tag.
func tagged(frame []byte, headers ...uint32) []byte {
	var inserted []byte
	for _, h := range headers {
		inserted = append(inserted, byte(h>>24), byte(h>>16), byte(h>>8), byte(h))
	}
	return slices.Concat(frame[:12], inserted, frame[12:])
}

const dot1Q, dot1AD = 0x8100 << 16, 0x88a8 << 16

func TestL2LearnsAndFollowsWithoutTheController(t *testing.T) {
	r := newRig(t, l2Doc)
	r.controller.Stop()
	assert.Equal(t, []string{"h2", "rs1", "rs2"}, r.switched("h1", h1, h2))
	assert.Equal(t, []string{"h1"}, r.switched("h2", h2, h1))
	assert.Equal(t, []string{"h2"}, r.switched("h1", h1, h2))
	assert.Empty(t, r.switched("h1", rs1, h1), "both are behind one port")

	r.switched("rs2", h2, h1)
	assert.Equal(t, []string{"rs2"}, r.switched("h1", h1, h2))
	r.DelPort("rs2")
	assert.Equal(t, []string{"h2", "rs1"}, r.switched("h1", h1, h2))
}

func TestL2SizesTheBridgesTable(t *testing.T) {
	r := newRig(t, l2Doc)
	r.controller.Follow(r.lab)
	r.lab.Vsctl("set", "Bridge", "br0", "other_config:mac-table-size=500")
	before := r.lab.Vsctl("get", "Bridge", "br0", "other_config", "external_ids")
	capacity := func(n int) {
		t.Helper()
		ovstest.WaitFor(t, fmt.Sprint("a table of ", n), func() bool {
			return strings.Contains(r.lab.Appctl("fdb/stats-show", "br0"), fmt.Sprintf(": 0/%d\n", n))
		})
	}
	r.apply(doc("switch", "l2", 10, "ageing: 2m, max_addresses: 20"))
	capacity(20)
	assert.Equal(t, `"120"`, r.lab.Vsctl("get", "Bridge", "br0", "other_config:mac-aging-time"))

	r.apply(doc("switch", "l2", 10, "ageing: 2s, max_addresses: 1"))
	capacity(10)
	assert.Equal(t, `"15"`, r.lab.Vsctl("get", "Bridge", "br0", "other_config:mac-aging-time"))
	list, err := r.controller.Client.Transactions(t.Context())
	require.NoError(t, err)
	assert.Contains(t, list.Transactions[0].Status, "ageing is 15s, the nearest to 2s that Open vSwitch allows")

	r.apply(l2Doc)
	capacity(500)
	assert.Equal(t, before, r.lab.Vsctl("get", "Bridge", "br0", "other_config", "external_ids"))
}

func TestL2ForwardsAsTheBridgeDid(t *testing.T) { compareWithTheBridge(t, false) }

func TestL2ForwardsAsTheBridgeDidThroughEgress(t *testing.T) { compareWithTheBridge(t, true) }

// Two bridges are set up alike. One has no controller, and the other a stateful firewall above l2.
// With an egress rule, the chain switches by flows of its own.
func compareWithTheBridge(t *testing.T, egress bool) {
	t.Helper()
	t.Parallel()
	settings := [][]string{
		{"tag=10"}, {"tag=10"}, {"tag=20"}, {"trunks=10,20"}, {}, {"tag=10", "vlan_mode=native-untagged"},
		{"tag=20", "vlan_mode=native-tagged", "trunks=20,30"}, {"tag=30", "vlan_mode=dot1q-tunnel"}, {"tag=10", "protected=true"},
	}
	firewall := "default: allow"
	if egress {
		settings[7], firewall = []string{"vlan_mode=access"}, firewall+", rules: {action: deny, out_port: [p2, p5, bond0], protocol: tcp}"
	}
	ports := []string{"m1", "m2"}
	labs, bridges := [2]*ovstest.Lab{ovstest.Start(t), ovstest.Start(t)}, [2]*ovstest.Bridge{}
	for i, lab := range labs {
		bridges[i] = lab.Bridge("br0", ovstest.BridgeOptions{})
		bridges[i].AddBond("bond0", "m1", "m2", "other_config:bond-primary=m1")
	}
	add := func(settings []string) {
		name := fmt.Sprint("p", len(ports))
		ports = append(ports, name)
		for _, bridge := range bridges {
			bridge.AddPort(name, append([]string{"--", "set", "Port", name, "fake_bridge=false"}, settings...)...)
		}
	}
	for _, s := range settings {
		add(s)
	}
	bridges[0].Ofctl("add-flow", "actions=normal")
	c := e2e.Start(t).Follow(labs[1])
	c.Attach(bridges[1])
	c.Apply(l2Doc, doc("fw", "firewall", 300, firewall))

	random := rand.New(rand.NewPCG(1, 2))
	stations := []ovstest.Host{h1.Host, h2.Host, rs1.Host, rs2.Host}
	targets := append(slices.Clone(stations), ovstest.Host{MAC: net.HardwareAddr{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}, IP: h2.IP},
		ovstest.Host{MAC: net.HardwareAddr{0x01, 0x80, 0xc2, 0, 0, 0}, IP: h2.IP})
	compare := func() {
		t.Helper()
		var delivered, dropped int
		for range 100 {
			from, to := random.IntN(len(stations)), random.IntN(len(targets))
			if egress && from == to {
				continue // A flow that a frame teaches is too late for that frame itself.
			}
			frame := ovstest.UDP(stations[from], targets[to], 1000, 2000, nil)
			if tag := []uint32{0, 0, 0, 10, 20, 30, 5 << 13}[random.IntN(7)]; tag != 0 {
				frame = tagged(frame, dot1Q|tag)
			}
			port := ports[random.IntN(len(ports))]
			want := bridges[0].Send(port, frame)
			require.Equal(t, want, bridges[1].Send(port, frame), "%x by %s", frame, port)
			if want == nil {
				dropped++
			} else {
				delivered++
			}
		}
		require.Greater(t, min(delivered, dropped), 10)
	}
	compare()
	if !egress {
		c.Stop()
	}
	add([]string{"tag=20"})
	for _, lab := range labs {
		lab.Vsctl("set", "Port", "p2", "tag=20")
	}
	if egress {
		ovstest.WaitFor(t, "the flows of the new VLANs", func() bool {
			return strings.Count(bridges[1].Ofctl("dump-flows", "table=247"), "load:0x1014->") == 4
		})
		// The bridge has forgotten what it learnt on the port whose tag changed.
		bridges[1].Ofctl("del-flows", "table=250")
		labs[0].Appctl("fdb/flush")
		c.Restart()
		require.Zero(t, c.Metric("flowpact_flow_mods_total"))
	}
	compare()
}

func TestFiltersPassNoFrameThatHidesItsPacket(t *testing.T) {
	datagram, toAll := ovstest.UDP(h1.Host, h2.Host, 1000, 23, nil), ovstest.Host{MAC: net.HardwareAddr{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}, IP: h2.IP}
	ofType := func(high, low byte) []byte { return slices.Concat(datagram[:12], []byte{high, low}, datagram[14:]) }
	r := newRig(t, l2Doc)
	for _, filter := range []string{
		doc("filter", "firewall", 300, "default: deny"),
		doc("filter", "firewall", 300, "default: allow, stateful: false, rules: {action: reject, protocol: udp, ports: 23}"),
		doc("filter", "firewall", 300, "default: allow, rules: {action: deny, in_port: h1}"),
		doc("filter", "secgroup", 300, fmt.Sprintf("ports: {name: h2, mac: %q, addresses: %s}", h2.MAC, h2.IP)),
	} {
		r.apply(filter)
		for _, frame := range [][]byte{datagram, ovstest.UDP(h1.Host, toAll, 1000, 23, nil)} {
			for _, tags := range [][]uint32{{dot1Q}, {dot1Q, dot1Q}, {dot1AD, dot1Q}, {dot1Q, dot1AD}, {dot1Q | 10, dot1Q, dot1Q}} {
				assert.NotContains(t, ovstest.Ports(r.Send("h1", tagged(frame, tags...))), "h2", "%s: %x", filter, tags)
			}
		}
	}
	stacked := tagged(ovstest.UDP(rs1.Host, rs2.Host, 1000, 80, nil), dot1AD|10, dot1Q|20)
	r.apply(doc("filter", "firewall", 300, "default: allow, rules: {action: deny, in_port: h1}"))
	assert.NotEmpty(t, r.Send("rs1", stacked), "no deny is about this port")

	r.apply(doc("filter", "firewall", 300, "default: deny, rules: {action: allow, protocol: udp, ports: 80}"))
	assert.Empty(t, r.Send("h1", ofType(0x88, 0x47)), "MPLS")
	assert.NotEmpty(t, r.Send("h1", ofType(0x88, 0xb5)), "a protocol that carries no IP")
	assert.Empty(t, r.Send("rs1", stacked))
	r.lab.Vsctl("set", "Open_vSwitch", ".", "other_config:vlan-limit=2")
	assert.NotEmpty(t, r.Send("rs1", stacked), "the switch now sees the packet")

	r.apply(`{name: pppoe, module: flows, priority: 400, rules: {match: eth.type == 0x8864, actions: normal;}}`)
	assert.NotEmpty(t, r.Send("h1", ofType(0x88, 0x64)))
}
