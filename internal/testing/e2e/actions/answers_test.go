package actions_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func discovery(from, to ovstest.Host, kind uint8, body gopacket.SerializableLayer) []byte {
	const hopLimit = 14 + 7 // no checksum covers it
	frame := ovstest.IP(from, to, layers.IPProtocolICMPv6, &layers.ICMPv6{TypeCode: layers.CreateICMPv6TypeCode(kind, 0)}, body)
	return slices.Replace(frame, hopLimit, hopLimit+1, 255)
}

func solicitation(from ovstest.Host, target string) []byte {
	return discovery(from, ovstest.NewHost("33:33:ff:00:00:09", "ff02::1:ff00:9"), 135, &layers.ICMPv6NeighborSolicitation{
		TargetAddress: netip.MustParseAddr(target).AsSlice(), Options: layers.ICMPv6Options{{Type: layers.ICMPv6OptSourceAddress, Data: from.MAC}},
	})
}

func TestMadePackets(t *testing.T) {
	withAndWithoutTracking(t, func(r *rig) {
		const turn4, turn6 = `eth.src <-> eth.dst; ip4.src <-> ip4.dst; `, `eth.src <-> eth.dst; ip6.src <-> ip6.dst; `
		const mine = `eth.src = 02:00:00:00:00:09; nd.tll = 02:00:00:00:00:09; `
		r.run(
			`udp.dst == 1 => reg0 = 10.0.0.9; arp { eth.dst = ff:ff:ff:ff:ff:ff; arp.tpa = reg0; `+toP2+` }; `+toP3,
			`udp.dst == 2 => nd_ns { `+toP2+` };`,
			`udp.dst == 3 => icmp4 { `+turn4+`icmp4.type = 11; icmp4.code = 0; `+back+` };`,
			`udp.dst == 4 => icmp6 { `+turn6+`icmp6.type = 3; icmp6.code = 0; `+back+` };`,
			`udp.dst == 5 => reg1 = 3; icmp4 { ip4.src = 10.0.0.9; next; };`,
			`udp.dst == 6 => icmp4 { arp { `+toP2+` }; };`,
			`ip4 && tcp => tcp_reset { `+turn4+back+` };`,
			`ip6 && tcp => tcp_reset { `+turn6+back+` };`,
			`nd_ns && nd.target == fd00::9 => nd_na { `+mine+back+` };`,
			`nd_ns && nd.target == fd00::1:0:9 => nd_na_router { `+mine+back+` };`,
			`1|icmp4 && reg1 == 3 => `+toP3)
		r.restartSendsNothing()
		r.expect("p1", tagged(udp(h1, h2, 1), 7, 0),
			"p2: 01>ff:ff:ff:ff:ff:ff vlan=7/0 arp=1 01,10.0.0.1>00:00:00:00:00:00,10.0.0.9", "p3: 01>02 vlan=7/0 10.0.0.1>10.0.0.2 udp=1000>1")
		r.expect("p1", udp(h16, h26, 2), "p2: 01>33:33:ff:00:00:02 fd00::1>ff02::1:ff00:2 ttl=255 icmp=135/0 for=fd00::2 from=01")
		r.expect("p1", udp(h1, h2, 3), "p1: 02>01 10.0.0.2>10.0.0.1 ttl=255 icmp=11/0")
		r.expect("p1", udp(h16, h26, 4), "p1: 02>01 fd00::2>fd00::1 ttl=255 icmp=3/0")
		r.expect("p1", udp(h1, h2, 5), "p3: 01>02 10.0.0.9>10.0.0.2 ttl=255 icmp=3/1")
		r.expect("p1", udp(h1, h2, 6), "p2: 01>02 arp=1 01,10.0.0.1>00:00:00:00:00:00,10.0.0.2")
		r.expect("p1", ovstest.TCP(h1, h2, 1000, 80, ovstest.SYN), "p1: 02>01 10.0.0.2>10.0.0.1 ttl=255 tcp=80>1000 reset=0,1001")
		r.expect("p1", ovstest.TCP(h16, h26, 1000, 80, ovstest.ACK), "p1: 02>01 fd00::2>fd00::1 ttl=255 tcp=80>1000 reset=1001,0")
		r.expect("p1", solicitation(h16, "fd00::9"), "p1: 09>01 fd00::9>fd00::1 ttl=255 icmp=136/0 for=fd00::9 at=09 flags=0x60")
		r.expect("p1", solicitation(h16, "fd00::1:0:9"), "p1: 09>01 fd00::1:0:9>fd00::1 ttl=255 icmp=136/0 for=fd00::1:0:9 at=09 flags=0xe0")
	})
}

func TestDHCP(t *testing.T) {
	withAndWithoutTracking(t, func(r *rig) {
		r.run(
			`udp.dst == 67 => reg1 = 4; reg0[3] = put_dhcp_opts(offerip = 10.0.0.1, server_id = 10.0.0.9, dns_server = {10.0.0.2, 10.0.0.3}); next;`,
			`1|reg0[3] && reg1 == 4 && ip4 && udp => eth.dst = eth.src; eth.src = 02:00:00:00:00:09; ip4.src = 10.0.0.9; udp.src <-> udp.dst; `+back,
			`1|1 => `+toP2)
		r.restartSendsNothing()
		nobody, all := ovstest.NewHost(h1.MAC.String(), "0.0.0.0"), ovstest.NewHost("ff:ff:ff:ff:ff:ff", "255.255.255.255")
		discover := ovstest.Frame(&layers.DHCPv4{
			Operation: layers.DHCPOpRequest, HardwareType: layers.LinkTypeEthernet, ClientHWAddr: h1.MAC,
			Options: layers.DHCPOptions{layers.NewDHCPOption(layers.DHCPOptMessageType, []byte{1})},
		})
		r.expect("p1", ovstest.UDP(nobody, all, 68, 67, discover), "p1: 09>01 10.0.0.9>10.0.0.1 udp=67>68 yours=10.0.0.1 "+
			"[Option(MessageType:Offer), Option(ServerID:10.0.0.9), Option(DNS:[10 0 0 2 10 0 0 3])]")
		other := ovstest.UDP(nobody, all, 68, 67, []byte("this is not a message of DHCP"))
		require.Equal(r.t, []ovstest.Output{{Port: "p2", Frame: other}}, r.SendAndWait("p1", other, 1))
	})
}

const (
	bindings = "table=250"
	unknown  = "00:00:00:00:00:00"
)

var neighbours = []string{
	`arp => put_arp(inport, arp.spa, arp.sha);`,
	`nd_ns => put_nd(inport, ip6.src, nd.sll);`,
	`ip4 && udp.dst == 3 => outport = "p3"; get_arp(outport, ip4.dst); output;`,
	`ip4 && udp.dst == 2 => outport = "p2"; reg0 = ip4.dst; get_arp(outport, reg0); udp.src = reg0[0..15]; output;`,
	`ip6 && udp => outport = "p2"; get_nd(outport, ip6.dst); output;`,
}

// boundTo returns the MAC address that a look-up gives a datagram.
func (r *rig) boundTo(from, to ovstest.Host, port uint16) string {
	r.t.Helper()
	outputs := r.Send("p1", udp(from, to, port))
	require.Len(r.t, outputs, 1)
	return outputs[0].Packet().LinkLayer().LinkFlow().Dst().String()
}

func TestBindings(t *testing.T) {
	r := newRig(t)
	r.run(neighbours...)
	r.restartSendsNothing()
	require.Equal(t, unknown, r.boundTo(h1, h2, 2))

	r.Send("p2", ovstest.ARPReply(h2, h1))
	r.Send("p2", solicitation(h26, "fd00::9"))
	r.waitFor(bindings, 2)
	r.expect("p1", udp(h1, h2, 2), "p2: 01>02 10.0.0.1>10.0.0.2 udp=2>2")
	assert.Equal(t, h2.MAC.String(), r.boundTo(h16, h26, 2))
	assert.Equal(t, unknown, r.boundTo(h1, h2, 3), "another port")
	assert.Equal(t, unknown, r.boundTo(h1, h3, 2), "another address")

	sent := r.Metric("flowpact_flow_mods_total")
	r.Send("p2", solicitation(h26, "fd00::9"))
	r.Send("p2", ovstest.ARPReply(ovstest.Host{MAC: h3.MAC, IP: h2.IP}, h1))
	r.waitFor(h3.MAC.String(), 1)
	assert.Equal(t, h3.MAC.String(), r.boundTo(h1, h2, 2), "it has moved")
	assert.Equal(t, sent+1, r.Metric("flowpact_flow_mods_total"), "the other is as it was")

	r.run(append(neighbours, `tcp => drop;`)...)
	assert.Equal(t, h3.MAC.String(), r.boundTo(h1, h2, 2), "a change keeps it")
	r.apply(flows("other", 200, `ip4 && udp.dst == 4 => outport = "p2"; get_arp(outport, ip4.dst); output;`))
	assert.Equal(t, unknown, r.boundTo(h1, h2, 4), "another transaction")
	r.Delete("t")
	assert.Zero(t, r.count(bindings))
}

func TestBindingsDoNotPassToAPortThatTakesOverAnID(t *testing.T) {
	r := newRig(t)
	lookUp := func(port string) string {
		return `ip4 && udp => outport = "` + port + `"; get_arp(outport, ip4.dst); output;`
	}
	r.run(neighbours[0], lookUp("p2"))
	r.Send("p2", ovstest.ARPReply(h2, h1))
	r.waitFor(bindings, 1)
	r.run(neighbours[0])
	r.run(neighbours[0], lookUp("p3"))
	assert.Equal(t, unknown, r.boundTo(h1, h2, 2))
}

func TestBindingsAgeOut(t *testing.T) {
	r := newRig(t)
	r.run(neighbours...)
	r.lab.Vsctl("set", "Controller", r.Name, "inactivity_probe=0") // or the leaps would end the connection
	for range 2 {
		r.Send("p2", ovstest.ARPReply(h2, h1))
		r.waitFor(bindings, 1)
		sent := r.Metric("flowpact_flow_mods_total")
		r.lab.Appctl("time/warp", "240000")
		r.lab.Appctl("revalidator/wait")
		require.Equal(t, h2.MAC.String(), r.boundTo(h1, h2, 2))
		r.lab.Appctl("time/warp", "61000")
		r.waitFor(bindings, 0)
		ovstest.WaitFor(t, "the controller to hear of it", func() bool { return r.Metric("flowpact_flow_mods_total") > sent })
	}
}

func numbered(n int) netip.Addr { return netip.AddrFrom4([4]byte{10, 1, byte(n >> 8), byte(n)}) }

func TestOneBindingTooManyDisplacesTheOldest(t *testing.T) {
	const limit, atOnce = 16384, 256
	r := newRig(t)
	var lastBytes []string
	for i := range atOnce {
		lastBytes = append(lastBytes, fmt.Sprint(i))
	}
	// A request binds its sender's whole /24.
	r.run(`arp.op == 1 => arp.spa[0..7] = each(`+strings.Join(lastBytes, ", ")+`);`, `1|`+neighbours[0], `1|`+neighbours[3])
	r.lab.Vsctl("set", "Controller", r.Name, "inactivity_probe=0")
	host := func(n int) ovstest.Host { return ovstest.Host{MAC: h2.MAC, IP: numbered(n)} }
	r.Send("p2", ovstest.ARPReply(host(limit), h1))
	r.waitFor(bindings, 1)

	sent := r.Metric("flowpact_flow_mods_total")
	for first := 0; first < limit; first += atOnce {
		var again time.Time
		ovstest.WaitFor(t, "the bindings", func() bool {
			if time.Now().After(again) { // A queue on the way may overflow.
				r.lab.Appctl("time/warp", "300") // to fill the meter's bucket
				r.Send("p2", ovstest.ARPRequest(host(first), h1.IP))
				again = time.Now().Add(time.Second)
			}
			return r.Metric("flowpact_flow_mods_total") >= sent+float64(first+atOnce)
		})
	}
	ovstest.WaitFor(t, "the oldest to go", func() bool { return r.boundTo(h1, host(limit), 2) == unknown })
	assert.Equal(t, h2.MAC.String(), r.boundTo(h1, host(0), 2))
	assert.Equal(t, limit, r.count(bindings))
}

func (r *rig) droppingMeters() int {
	stats := r.Ofctl("meter-stats")
	return strings.Count(stats, "0: packet_count:") - strings.Count(stats, "0: packet_count:0 ")
}

func TestAFloodFromOnePortLeavesTheOthersTheirAnswers(t *testing.T) {
	r := newRig(t)
	const unheard = `icmp4 { outport = "absent"; output; }; `
	r.run(
		`udp.dst == 1 => reg0 = each(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16);`, `1|udp.dst == 1 => `+unheard,
		`1|udp.dst == 2 => `+unheard+toP2,
		`1|ip4 && tcp => tcp_reset { eth.src <-> eth.dst; ip4.src <-> ip4.dst; `+back+` };`)
	stop := r.Flood("p1", slices.Repeat([][]byte{udp(h1, h2, 1)}, 90))
	defer stop()
	ovstest.WaitFor(t, "a meter to drop", func() bool { return r.droppingMeters() > 0 })
	for range 10 {
		r.expect("p3", ovstest.TCP(h1, h2, 1000, 4, ovstest.SYN), "p3: 02>01 10.0.0.2>10.0.0.1 ttl=255 tcp=4>1000 reset=0,1001")
		r.expect("p1", udp(h1, h2, 2), "p2: 01>02 10.0.0.1>10.0.0.2 udp=1000>2") // Only its answer may be lost.
	}
	stop()
	assert.Equal(t, 1, r.droppingMeters(), "only that of the flooding port")
}

func TestChangesGoThroughAFlood(t *testing.T) {
	r := newRig(t)
	rules := []string{
		`udp || arp => reg0 = each(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16);`,
		`1|` + neighbours[0], `1|udp.dst == 1 => reject { outport = "absent"; output; };`, `1|udp.dst == 2 => controller;`,
	}
	r.run(rules...)
	var frames [][]byte
	for i := range 90 {
		from := ovstest.Host{MAC: h1.MAC, IP: numbered(i)}
		frames = append(frames, [][]byte{ovstest.ARPReply(from, h2), udp(from, h2, 1), udp(from, h2, 2)}[i%3])
	}
	stop := r.Flood("p1", frames)
	defer stop()
	ovstest.WaitFor(t, "a meter to drop", func() bool { return r.droppingMeters() > 0 })

	for port := range 5 {
		rules = append(rules, fmt.Sprintf(`tcp.dst == %d => %s`, port, toP2))
		require.True(t, r.Apply(flows("t", 100, rules...)).Switches[0].Committed)
	}
	stop()
	r.WaitForSwitch(r.Bridge, "be in sync", func(sw client.Switch) bool { return sw.InSync })
	assert.Equal(t, 1, strings.Count(r.Log(), "switch in sync"), "the connection held")
	assert.Positive(t, r.Metric("flowpact_packet_ins_dropped_total"), "no module wants them")
	r.lab.Appctl("revalidator/wait")
	r.expect("p3", ovstest.TCP(h1, h2, 1000, 4, ovstest.SYN), "p2: 01>02 10.0.0.1>10.0.0.2 tcp=1000>4")
}

func TestASweepTakesStraysAndLeavesBindings(t *testing.T) {
	r := newRig(t)
	r.Config.SweepInterval = 50 * time.Millisecond
	r.Restart()
	r.run(append(neighbours, `tcp => meter(5); `+toP2)...)
	r.Send("p2", ovstest.ARPReply(h2, h1))
	r.waitFor(bindings, 1)
	held := func() []string { return slices.Concat(r.Bridge.Flows(), r.Meters()) }
	before := held()

	r.Ofctl("add-meter", "meter=999,pktps,bands=type=drop,rate=1")
	r.Ofctl("add-flow", bindings+",reg0=1,actions=drop")
	r.Ofctl("del-meter", "meter=16") // and with it the rule's flows
	ovstest.WaitFor(t, "the switch to be as before", func() bool { return slices.Equal(before, held()) })
}
