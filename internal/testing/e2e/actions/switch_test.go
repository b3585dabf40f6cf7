package actions_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
)

func tagged(frame []byte, vid, priority byte) []byte {
	return slices.Concat(frame[:12], []byte{0x81, 0, priority << 5, vid}, frame[12:])
}

func TestEdits(t *testing.T) {
	r := newRig(t)
	r.run(
		`udp.dst == 1 => ip4.dst = 172.16.0.0/16; eth.dst = 00:00:00:00:00:f0/00:00:00:00:00:f0; `+toP2,
		`udp.dst == 2 => ip4.src[8..15] = 7; udp.src[0] = 1; `+toP2,
		`udp.dst == 3 => xxreg0[96..127] = ip4.src; ip4.dst = reg0; udp.dst[8..15] = ip4.dst[24..31]; `+toP2,
		`udp.dst == 4 => eth.src <-> eth.dst; udp.src[0..7] <-> udp.dst[0..7]; ip.ttl--; `+toP2,
		`udp.dst == 5 => vlan.tci = 0x7007; `+toP2,
		`udp.dst == 6 && vlan.vid == 7 => vlan.vid = 9; vlan.pcp[1] = 1; `+toP2,
		`udp.dst == 7 => vlan.tci = 0; `+toP2,
		`udp.dst == 8 => drop;`,
		`udp.dst == 9 => /* nothing */`,
		`udp.dst == 10 => ip.ttl = 1; next;`,
		`1|udp => ip.ttl--; `+toP3)
	r.restartSendsNothing()
	r.expect("p1", udp(h1, h2, 1), "p2: 01>f2 10.0.0.1>172.16.0.2 udp=1000>1")
	r.expect("p1", udp(h1, h2, 2), "p2: 01>02 10.0.7.1>10.0.0.2 udp=1001>2")
	r.expect("p1", udp(h1, h2, 3), "p2: 01>02 10.0.0.1>10.0.0.1 udp=1000>2563")
	r.expect("p1", udp(h1, h2, 4), "p2: 02>01 10.0.0.1>10.0.0.2 ttl=63 udp=772>232")
	r.expect("p1", udp(h1, h2, 5), "p2: 01>02 vlan=7/3 10.0.0.1>10.0.0.2 udp=1000>5")
	r.expect("p1", tagged(udp(h1, h2, 6), 7, 5), "p2: 01>02 vlan=9/7 10.0.0.1>10.0.0.2 udp=1000>6")
	r.expect("p1", tagged(udp(h1, h2, 7), 7, 5), "p2: 01>02 10.0.0.1>10.0.0.2 udp=1000>7")
	for port := uint16(8); port <= 10; port++ {
		r.expect("p1", udp(h1, h2, port))
	}
	r.expect("p1", udp(h1, h2, 11), "p3: 01>02 10.0.0.1>10.0.0.2 ttl=63 udp=1000>11")
}

// withAndWithoutTracking runs a test again behind a stateful firewall, which changes how packets enter and leave.
func withAndWithoutTracking(t *testing.T, test func(r *rig)) {
	t.Parallel()
	t.Run("untracked", func(t *testing.T) { test(newRig(t)) })
	t.Run("tracked", func(t *testing.T) {
		r := newRig(t)
		r.Apply(`{name: fw, module: firewall, priority: 900, spec: {default: allow, rules: {action: deny, from: 192.0.2.1}}}`)
		test(r)
	})
}

func TestCopiesAndSubroutines(t *testing.T) {
	withAndWithoutTracking(t, func(r *rig) {
		r.run(
			`udp.dst == 1 => `+toP2+` ip.ttl = 9; `+toP3,
			`udp.dst == 2 => clone { ip.ttl = 9; `+toP2+` }; `+toP3,
			`udp.dst == 3 => next(2); `+toP3,
			`udp.dst == 4 => next; ip.ttl--; `+toP3,
			`udp.dst == 5 => outport = each("p1", "p2", "p3", "p4");`,
			`udp.dst == 6 => clone { ip.ttl = 9; next; }; `+toP3,
			`1|udp.dst == 3 => drop;`,
			`1|udp.dst == 5 && outport == "p3" => drop;`,
			`1|udp.dst == 5 => output;`,
			`2|udp => udp.src = 7; `+toP2)
		r.restartSendsNothing()
		const hosts = ": 01>02 10.0.0.1>10.0.0.2 "
		r.expect("p1", udp(h1, h2, 1), "p2"+hosts+"udp=1000>1", "p3"+hosts+"ttl=9 udp=1000>1")
		r.expect("p1", udp(h1, h2, 2), "p2"+hosts+"ttl=9 udp=1000>2", "p3"+hosts+"udp=1000>2")
		r.expect("p1", udp(h1, h2, 3), "p2"+hosts+"udp=7>3", "p3"+hosts+"udp=7>3")
		r.expect("p1", udp(h1, h2, 4), "p2"+hosts+"udp=7>4", "p3"+hosts+"ttl=63 udp=7>4")
		r.expect("p1", udp(h1, h2, 5), "p2"+hosts+"udp=1000>5", "p4"+hosts+"udp=1000>5")
		r.expect("p1", udp(h1, h2, 6), "p2"+hosts+"ttl=9 udp=7>6", "p3"+hosts+"udp=1000>6")
	})
}

func TestLoopKeepsHeadersAndTunnelIDOnly(t *testing.T) {
	withAndWithoutTracking(t, func(r *rig) {
		r.run(
			`inport == "p1" && ip => reg0 = 1; tun.id = 5; ip.ttl--; outport = "@loop"; output;`,
			`inport == "@loop" && reg0 != 0 => `+toP3,
			`inport == "@loop" && tun.id == 5 && udp.dst == 1 => outport = "p1"; output;`,
			`inport == "@loop" && tun.id == 5 && udp.dst == 2 => tun.id = 6; `+back,
			`inport == "@loop" && tun.id == 5 && udp.dst == 3 => tun.id = 6; outport = "@loop"; output;`,
			`inport == "@loop" && tun.id == 5 && udp.dst == 4 => icmp4 { tun.id = 6; ip4.src <-> ip4.dst; `+back+` };`,
			`inport == "@loop" && tun.id == 6 => `+toP2)
		r.restartSendsNothing()
		r.expect("p1", udp(h1, h2, 1), "p1: 01>02 10.0.0.1>10.0.0.2 ttl=63 udp=1000>1")
		r.expect("p1", udp(h1, h2, 2), "p2: 01>02 10.0.0.1>10.0.0.2 ttl=63 udp=1000>2")
		r.expect("p1", udp(h1, h2, 3))
		// Its connection was admitted as the packet went into the loop, so the error is related to it.
		r.expect("p1", udp(h1, h2, 4), "p2: 01>02 10.0.0.2>10.0.0.1 ttl=255 icmp=3/1")
	})
}

func TestSelectSpreadsAndSticks(t *testing.T) {
	r := newRig(t)
	r.run(`udp => reg0 = select(2, 3);`, `1|reg0 == 2 => `+toP2, `1|reg0 == 3 => `+toP3)
	r.restartSendsNothing()
	used := map[string]bool{}
	for i := range 24 {
		frame := udp(ovstest.Host{MAC: h1.MAC, IP: numbered(i)}, h2, 1)
		first := ovstest.Ports(r.Send("p1", frame))
		require.Len(t, first, 1)
		require.Equal(t, first, ovstest.Ports(r.Send("p1", frame)))
		used[first[0]] = true
	}
	assert.Len(t, used, 2)
}

func TestShiftedTranslation(t *testing.T) {
	r := newRig(t)
	const forward = `ip4.dst == 10.0.0.2 && 9000 <= udp.dst <= 9009 => ct_dnat(10.0.0.3:8005; from = 9000..9009);`
	deliver := []string{`1|inport == "p1" => ` + toP3, `1|inport == "p3" => outport = "p1"; output;`}
	r.run(append(deliver, forward)...)
	r.restartSendsNothing()
	r.expect("p1", udp(h1, h2, 9000), "p3: 01>02 10.0.0.1>10.0.0.3 udp=1000>8005")
	r.expect("p1", udp(h1, h2, 9009), "p3: 01>02 10.0.0.1>10.0.0.3 udp=1000>8014")
	r.expect("p1", udp(h1, h2, 9010), "p3: 01>02 10.0.0.1>10.0.0.2 udp=1000>9010")
	r.expect("p3", ovstest.UDP(h3, h1, 8014, 1000, nil), "p1: 03>01 10.0.0.2>10.0.0.1 udp=9009>1000")

	r.run(forward, `1|ip4.dst == 10.0.0.3 => ct_snat(10.0.0.9);`, `2`+deliver[0][1:], `2`+deliver[1][1:])
	r.expect("p1", udp(h1, h2, 9004), "p3: 01>02 10.0.0.9>10.0.0.3 udp=1000>8009")
	r.expect("p3", ovstest.UDP(h3, ovstest.NewHost(h1.MAC.String(), "10.0.0.9"), 8009, 1000, nil), "p1: 03>01 10.0.0.2>10.0.0.1 udp=9004>1000")
}

func TestCommitsKeepMarksAndLabels(t *testing.T) {
	r := newRig(t)
	r.run(
		`inport == "p1" && udp.dst == 1 => ct_commit(ct_mark=1/1, ct_label=5); `+toP2,
		`inport == "p1" && udp.dst == 2 => ct_commit { ct_mark[1] = 1; ct_label[64..71] = 6; }; `+toP2,
		`inport == "p1" && udp.dst == 3 => ct_next;`,
		`ct.rpl && ct_mark == 1 && ct_label == 5 => `+toP3,
		`ct.rpl && ct_mark == 2 && ct_label[64..71] == 6 => outport = "p4"; output;`,
		`1|ct.new && inport == "p1" => `+toP2)
	for port, want := range map[uint16][]string{1: {"p3"}, 2: {"p4"}, 3: nil} {
		require.Equal(t, []string{"p2"}, ovstest.Ports(r.Send("p1", udp(h1, h2, port))))
		require.Equal(t, want, ovstest.Ports(r.Send("p2", ovstest.UDP(h2, h1, port, 1000, nil))))
	}
}

// zoned joins p1 to p2 and p3 to p4, each pair in a zone, and lets only p1 and p3 open connections.
var zoned = module.New("zoned", func(spec struct {
	Zones []string `json:"zones"`
},
) (*module.Transaction, error) {
	t := &module.Transaction{}
	for i, name := range spec.Zones {
		ports := [][]module.PortName{{"p1", "p2"}, {"p3", "p4"}}[i]
		t.Zones = append(t.Zones, module.Zone{Name: name, Match: module.InPort.Is(ports...)})
		t.Rules = append(t.Rules,
			module.Rule{Match: module.InPort.Is(ports[0]), Actions: module.Do("ct_commit;", module.OutputTo(ports[1]))},
			module.Rule{Match: module.And(module.InPort.Is(ports[1]), module.CTReply), Actions: module.OutputTo(ports[0])})
	}
	return t, nil
})

func TestZonesKeepEqualAddressesApartAndAreFlushedWhenReleased(t *testing.T) {
	r := newRig(t, zoned)
	r.apply(`{name: z, module: zoned, priority: 1, spec: {zones: [red, blue]}}`)
	r.restartSendsNothing()
	reply := ovstest.UDP(h2, h1, 7, 1000, nil)
	require.Len(t, r.Send("p1", udp(h1, h2, 7)), 1)
	require.Empty(t, r.Send("p4", reply))
	require.Len(t, r.Send("p2", reply), 1)
	require.Len(t, r.Send("p3", udp(h1, h2, 7)), 1)
	require.Len(t, r.Send("p4", reply), 1)

	r.apply(`{name: z, module: zoned, priority: 1, spec: {zones: [red]}}`)
	ovstest.WaitFor(t, "the flush", func() bool { return strings.Count(r.lab.Appctl("dpctl/dump-conntrack"), "udp,") == 1 })
	require.Len(t, r.Send("p2", reply), 1)
}

func TestMeter(t *testing.T) {
	r := newRig(t)
	r.run(`udp.dst == 1 => meter(1, 3); `+toP2, `udp.dst == 2 => meter(1 kbps, 8); next;`, `1|udp => `+toP3)
	r.restartSendsNothing()
	r.lab.Appctl("time/stop")
	passed := func(frame []byte) (n int) {
		for range 8 {
			n += len(r.Send("p1", frame))
		}
		return n
	}
	assert.Equal(t, 3, passed(udp(h1, h2, 1)))
	assert.Equal(t, 4, passed(ovstest.UDP(h1, h2, 1000, 2, make([]byte, 200))), "of 1,936 bits each")
	assert.Equal(t, 8, passed(udp(h1, h2, 3)))
	r.lab.Appctl("time/warp", "2000")
	assert.Equal(t, 2, passed(udp(h1, h2, 1)))

	r.Apply(flows("t", 100, `udp.dst == 1 => meter(1, 5); `+toP2))
	assert.Len(t, r.Meters(), 1)
	assert.Contains(t, r.Meters()[0], "burst_size=5")
	r.Delete("t")
	assert.Empty(t, r.Meters())
}
