package compile_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A matchTable tries each match on each packet.
type matchTable struct {
	packets []packet
	matches []matchCase
}

// A matchCase has an x for each packet that the match takes, and a dot for each other.
type matchCase struct{ takes, match string }

var matchTables = []matchTable{{
	[]packet{"inport=p1", "inport=p2", "inport=p3", "inport=p4"},
	[]matchCase{
		{"xxxx", `1`},
		{"....", `0`},
		{"x...", `inport == "p1"`},
		{".xxx", `inport != "p1"`},
		{"x.x.", `inport == {"p1", "p3", "absent"}`},
		{".x.x", `inport != {"p1", "p3"}`},
		{"....", `inport == "absent"`},
		{"xxxx", `inport != "absent"`},
		{"xxxx", `outport == ""`},
		{"....", `outport == "p2"`},
		{"xxxx", `outport != "p2"`},
		{"xxxx", `!flags.loopback && !flags.nexthop`},
		{"xxxx", `tun.id == 0 && tun.src == 0.0.0.0 && tun.dst == 0.0.0.0`},
		{"....", `tun.id != 0`},
	},
}, {
	[]packet{
		"icmp6 type=133 ttl=255", "icmp6 type=134 ttl=255", "icmp6 type=131 src=fe80::1", "icmp6 type=131",
		"icmp6 type=143 dst=ff02::16", "proto=2", "src=224.0.0.1", "eth.type=0x8035",
	},
	[]matchCase{
		{"x.......", `nd_rs`},
		{".x......", `nd_ra`},
		{"..x.....", `mldv1`},
		{"....x...", `mldv2`},
		{".....x..", `igmp`},
		{"......x.", `ip4.src_mcast`},
		{".......x", `rarp`},
	},
}, {
	[]packet{"", "eth.src=06:00:00:00:00:09", "eth.dst=ff:ff:ff:ff:ff:ff", "eth.dst=01:00:5e:00:00:01"},
	[]matchCase{
		{"x.xx", `eth.src == 02:00:00:00:00:01`},
		{".x..", `eth.src != 02:00:00:00:00:01`},
		{".x..", `eth.src[42]`},
		{"...x", `eth.dst == 01:00:5e:00:00:00/ff:ff:ff:80:00:00`},
		{"xxx.", `eth.dst != 01:00:5e:00:00:00/25`},
		{"xx..", `02:00:00:00:00:01 < eth.dst < 02:00:00:00:01:00`},
		{"..x.", `eth.bcast`},
		{"xx.x", `!eth.bcast`},
		{"..xx", `eth.mcast`},
		{"xx..", `!eth.mcast`},
	},
}, {
	[]packet{"ip4", "ip6", "arp", "lldp", "ip4 vid=5"},
	[]matchCase{
		{"x...x", `ip4`},
		{".xxx.", `!ip4`},
		{".x...", `ip6`},
		{"x.xxx", `ip6 == 0`},
		{"xx..x", `ip`},
		{"..xx.", `!ip`},
		{"..x..", `arp`},
		{"...x.", `!arp && !ip`},
		{"..xx.", `eth.type == {0x806, 0x88cc}`},
		{"xxx.x", `eth.type != 0x88cc`},
		{".x.x.", `eth.type > 0x806`},
		{"x.x.x", `eth.type == 0x800/0xff00`},
		{".x.x.", `eth.type[15]`},
		{"xx..x", `ct.trk`},
		{".....", `eth.type < 3 || eth.type == {0x5ff, 0x8100}`},
	},
}, {
	[]packet{"", "vid=0", "vid=5", "vid=5 pcp=3", "vid=100 pcp=7", "vid=4095 pcp=4"},
	[]matchCase{
		{".xxxxx", `vlan.present`},
		{"x.....", `!vlan.present`},
		{"..xx..", `vlan.vid == 5`},
		{".x..xx", `vlan.vid != 5`},
		{".x....", `vlan.vid == 0`},
		{"..xxx.", `1 <= vlan.vid <= 100`},
		{"..xx.x", `vlan.vid[0]`},
		{"...x..", `vlan.pcp == 3`},
		{".xx...", `vlan.pcp == 0`},
		{".xx.xx", `vlan.pcp != 3`},
		{"....xx", `vlan.pcp >= 4`},
		{"...xx.", `vlan.pcp[0]`},
		{"..x...", `vlan.vid == 5 && vlan.pcp == 0`},
		{"x.....", `vlan.tci == 0`},
		{".xxxxx", `vlan.tci != 0`},
		{"...x..", `vlan.tci == 0x7005`},
		{"xxx.xx", `vlan.tci != 0x7005`},
		{"..xx..", `vlan.tci == 0x1005/0x1fff`},
		{"...xxx", `vlan.tci > 0x1005`},
	},
}, {
	[]packet{"", "src=10.0.1.1", "src=192.0.2.2 dst=224.0.0.5", "ip6", "arp"},
	[]matchCase{
		{"x....", `ip4.src == 10.0.0.1`},
		{".xx..", `ip4.src != 10.0.0.1`},
		{".xx..", `!(ip4.src == 10.0.0.0/24)`},
		{"xx...", `ip4.src == 10.0.0.1/255.255.0.255`},
		{"..x..", `ip4.src != 10.0.0.1/255.255.0.255`},
		{".x...", `10.0.0.2 <= ip4.src <= 10.0.1.1`},
		{"..x..", `ip4.src[24..31] == 192`},
		{"xx...", `ip4.dst == {10.0.0.0/30, 172.16.0.1}`},
		{"..x..", `ip4.dst != {10.0.0.0/30, 172.16.0.1}`},
		{"..x..", `ip4.mcast`},
		{"xx...", `!ip4.mcast`},
	},
}, {
	[]packet{"ip6", "ip6 src=fd00:1::1 label=0x12345", "ip6 src=2001:db8::2 dst=ff02::1 label=5", "ip4"},
	[]matchCase{
		{"x...", `ip6.src == fd00::1`},
		{".xx.", `ip6.src != fd00::1`},
		{"xx..", `ip6.src == fd00::/16`},
		{"xx..", `ip6.src == fd00::1/ffff::ffff`},
		{".x..", `fd00::2 <= ip6.src <= fd00:1::1`},
		{".x..", `ip6.src[60..99] == 0x1000000000`},
		{"..x.", `ip6.dst != fd00::/64`},
		{"..x.", `ip6.mcast`},
		{"xx..", `!ip6.mcast`},
		{".x..", `ip6.label == 0x12345`},
		{"x.x.", `ip6.label != 0x12345`},
		{".xx.", `ip6.label[0..3] == 5`},
		{".xx.", `ip6.label > 0`},
	},
}, {
	[]packet{"tcp", "udp", "sctp", "icmp4", "ip4", "ip6 tcp", "ip6 udp", "icmp6", "ip6 proto=1", "arp"},
	[]matchCase{
		{"x....x....", `tcp`},
		{".xxxx.xxx.", `!tcp`},
		{".xxxx.xxx.", `ip.proto != 6`},
		{".xxxx.....", `ip4 && ip.proto != 6`},
		{".xxxx.xxxx", `ip.proto != 6 || !ip`},
		{".x....x...", `udp`},
		{"..x.......", `sctp`},
		{"...x......", `icmp4`},
		{".......x..", `icmp6`},
		{"...x...x..", `icmp`},
		{"xxx.xxx.xx", `!icmp`},
		{"..xxx..xx.", `ip.proto != {6, 17}`},
		{"xx...xx...", `6 <= ip.proto <= 17`},
		{"..x.x.....", `ip.proto[7]`},
	},
}, {
	[]packet{"ttl=0", "ttl=1 dscp=46", "ttl=2 ecn=3", "ip6 ttl=1 dscp=46 ecn=1", "ip6 ttl=255 dscp=8", "arp"},
	[]matchCase{
		{".x.x..", `ip.ttl == 1`},
		{"x.x.x.", `ip.ttl != 1`},
		{"..x.x.", `ip.ttl > 1`},
		{"xx.x..", `ip.ttl == {0, 1}`},
		{"....x.", `ip.ttl[7]`},
		{".x.x..", `ip.dscp == 46`},
		{"x.x.x.", `ip.dscp != 46`},
		{".x.xx.", `ip.dscp == 8/8`},
		{"..x...", `ip.ecn == 3`},
		{"..xx..", `ip.ecn != 0`},
		{"....x.", `ip.ttl > 1 && ip.dscp > 0 && ip.ecn < 2`},
	},
}, {
	[]packet{"udp", "udp frag=first", "udp frag=later", "ip6 udp", "ip6 udp frag=first", "ip6 udp frag=later", "arp"},
	[]matchCase{
		{".xx.xx.", `ip.is_frag`},
		{"x..x...", `!ip.is_frag`},
		{".x..x..", `ip.first_frag`},
		{"x.xx.x.", `!ip.first_frag`},
		{"..x..x.", `ip.later_frag`},
		{"xx.xx..", `!ip.later_frag`},
		{"..x..x.", `ip.frag == 3`},
		{"xxxxx..", `udp`},
		{".....x.", `ip.proto == 44`},
		{"xx.xx..", `udp.dst == 80`},
		{"..x....", `udp.dst == 0`},
		{".x..x..", `udp.dst == 80 && ip.is_frag`},
		{".xx.x..", `udp.dst < 100 && ip.is_frag`},
		{"x..x...", `udp.dst == 80 && !ip.first_frag`},
		{"x.xx...", `udp.dst != 53 && !ip.first_frag`},
		{".......", `udp.dst == 80 && ip.later_frag`},
	},
}, {
	[]packet{"arp", "arp op=2 src=10.0.1.1 sha=06:00:00:00:00:0a", "arp dst=10.0.1.2 tha=00:00:00:00:00:00", "ip4"},
	[]matchCase{
		{"x.x.", `arp.op == 1`},
		{".x..", `arp.op != 1`},
		{".x..", `arp.op[1]`},
		{"x.x.", `arp.spa == 10.0.0.0/24`},
		{".x..", `arp.spa != 10.0.0.1`},
		{"..x.", `arp.tpa > 10.0.0.2`},
		{"x.x.", `arp.sha == 02:00:00:00:00:0a`},
		{".x..", `arp.sha[40..47] == 6`},
		{"xx..", `arp.tha != 00:00:00:00:00:00`},
	},
}, {
	[]packet{"tcp", "tcp sport=1 dport=1023", "ip6 tcp dport=1024", "udp", "ip6 udp sport=53 dport=65535", "sctp", "ip6 sctp sport=9 dport=9"},
	[]matchCase{
		{"x......", `tcp.dst == 80`},
		{".xx....", `tcp.dst != 80`},
		{".x.....", `81 <= tcp.dst < 1024`},
		{"x.x....", `!(81 <= tcp.dst < 1024)`},
		{"..x....", `tcp.dst == 0x400/0xfc00`},
		{"x.x....", `tcp.src == {1000, 2000}`},
		{".x.....", `tcp.src[0]`},
		{"....x..", `udp.src == 53`},
		{"...x...", `udp.src != 53`},
		{"....x..", `udp.dst >= 65535`},
		{"x..x...", `tcp.dst == 80 || udp.dst == 80`},
		{".....x.", `sctp.dst == 80`},
		{"......x", `sctp.dst != 80`},
		{"......x", `sctp.src < 1000`},
	},
}, {
	[]packet{"tcp flags=0x02", "tcp flags=0x12", "ip6 tcp flags=0x10", "tcp flags=0", "udp"},
	[]matchCase{
		{"x....", `tcp.flags == 0x02`},
		{".xxx.", `tcp.flags != 0x02`},
		{"x....", `tcp.flags == 0x02/0x12`},
		{".xx..", `tcp.flags[4]`},
		{"...x.", `tcp.flags == 0`},
	},
}, {
	[]packet{"icmp4", "icmp4 type=3 code=4", "icmp6", "icmp6 type=1 code=4", "udp"},
	[]matchCase{
		{"x....", `icmp4.type == 8`},
		{".x...", `icmp4.type != 8`},
		{".x...", `icmp4.code == 4`},
		{"x....", `icmp4.code < 4`},
		{"..x..", `icmp6.type[7]`},
		{"...x.", `icmp6.type == {1, 3} && icmp6.code != 0`},
		{"...x.", `icmp6.type != 128 && icmp6.code != 0`},
	},
}, {
	[]packet{"ns", "ns target=fd01::9 lladdr=06:00:00:00:00:0c", "na", "na lladdr=06:00:00:00:00:0c", "ns ttl=64", "icmp6"},
	[]matchCase{
		{"xxxx..", `nd`},
		{"....xx", `!nd`},
		{"xx....", `nd_ns`},
		{"..xx..", `nd_na`},
		{"xx..xx", `!nd_na`},
		{"x.xx..", `nd.target == fd00::9`},
		{".x....", `nd.target != fd00::/16`},
		{"x.....", `nd.sll == 02:00:00:00:00:0c`},
		{".x....", `nd.sll != 02:00:00:00:00:0c`},
		{"..x...", `nd.tll == 02:00:00:00:00:0c`},
		{"...x..", `nd.tll[42]`},
	},
}}

func (r *rig) assertMatches(tables []matchTable) {
	r.t.Helper()
	var list caseList
	number := 0
	for _, table := range tables {
		for _, c := range table.matches {
			number++
			list.add(number, c.match+" => flags.loopback = 1; "+out("p2"))
		}
	}
	r.Apply(list.document())

	number = 0
	for _, table := range tables {
		for _, c := range table.matches {
			number++
			takes := []byte(strings.Repeat(".", len(table.packets)))
			for i, p := range table.packets {
				if slices.Equal(ovstest.Ports(r.sendCase(number, p)), []string{"p2"}) {
					takes[i] = 'x'
				}
			}
			assert.Equal(r.t, c.takes, string(takes), "%s on %q", c.match, table.packets)
		}
	}
	r.requireQuietRestart()
}

func TestEveryHeaderFieldMatches(t *testing.T) {
	r := newRig(t)
	r.assertMatches(matchTables)
	assert.Zero(t, r.count("ct("), "no rule is stateful")
}

// The packets are a new connection, a known one and its reply, a reply in IPv6, an invalid one, and no IP.
var connectionTable = matchTable{
	[]packet{"udp sport=2", "udp", "udp " + reply4, "ip6 udp " + reply6, "tcp flags=0x07", "arp"},
	[]matchCase{
		{"x.....", `ct.new`},
		{".xxxx.", `!ct.new`},
		{".xxx..", `ct.est`},
		{"..xx..", `ct.rpl`},
		{"xx..x.", `!ct.rpl`},
		{"....x.", `ct.inv`},
		{"xxxxx.", `!ct.rel && !ct.snat && !ct.dnat`},
		{"......", `ct.admitted && ct.inv`},
		{"xxxxx.", `ct.trk`},
		{".....x", `!ct.trk`},
		{".x....", `ct_state == 0x22`},
		{"x.xxx.", `ct_state != 0x22`},
		{"..xx..", `ct_state == 0x0a/0x0e`},
		{".xxx..", `ct_mark == 5`},
		{"x...x.", `ct_mark != 5`},
		{".xxx..", `2 < ct_mark < 9`},
		{".xxx..", `ct_label == 0x10000000000000000`},
		{"x...x.", `ct_label != 0x10000000000000000`},
		{".xxx..", `ct_label[60..67] == 0x10`},
	},
}

const (
	reply4 packet = "src=10.0.0.2 dst=10.0.0.1 sport=80 dport=1000"
	reply6 packet = "src=fd00::2 dst=fd00::1 sport=80 dport=1000"
)

func TestEveryConnectionFieldMatches(t *testing.T) {
	r := newRig(t)
	r.Apply(flows("cases", 100, "1 => ct_commit(ct_mark=5, ct_label[64]=1); "+out("p2")))
	for _, p := range []packet{"udp", "udp " + reply4, "ip6 udp"} {
		assert.NotEmpty(t, r.Send("p1", p.frame()))
	}
	r.assertMatches([]matchTable{connectionTable})
}
