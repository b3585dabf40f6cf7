package compile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
)

const dropped = "dropped"

var editCases = []struct {
	actions string
	// changes holds the fields that differ afterwards.
	sent, changes packet
}{
	{`eth.src = 06:00:00:00:00:07; eth.dst = 06:00:00:00:00:08;`, "lldp", "eth.src=06:00:00:00:00:07 eth.dst=06:00:00:00:00:08"},
	{`eth.dst = eth.src;`, "vid=5", "eth.dst=02:00:00:00:00:01"},
	{`eth.src <-> eth.dst;`, "", "eth.src=02:00:00:00:00:02 eth.dst=02:00:00:00:00:01"},
	{`eth.dst[40] = 1;`, "", "eth.dst=03:00:00:00:00:02"},
	{`eth.dst = 0a:0b:0c:00:00:00/24;`, "", "eth.dst=0a:0b:0c:00:00:02"},
	{`eth.dst[0..7] <-> eth.dst[8..15];`, "", "eth.dst=02:00:00:00:02:00"},
	{`eth.dst[0..31] = ip4.dst;`, "", "eth.dst=02:00:0a:00:00:02"},

	{`ip4.src = 192.0.2.1; ip4.dst = 192.0.2.2;`, "tcp", "src=192.0.2.1 dst=192.0.2.2"},
	{`ip4.dst = ip4.src;`, "udp", "dst=10.0.0.1"},
	{`ip4.src <-> ip4.dst;`, "udp", "src=10.0.0.2 dst=10.0.0.1"},
	{`ip4.dst = 172.16.0.0/16;`, "tcp", "dst=172.16.0.2"},
	{`ip4.src[8..15] = 7; ip4.dst = ip4.src; ip4.src[8..15] = 8;`, "", "src=10.0.8.1 dst=10.0.7.1"},
	{`ip4.src = 192.0.2.1;`, "ip6", dropped},
	{`ip6.src = 2001:db8::1; ip6.dst = 2001:db8::2;`, "ip6 tcp", "src=2001:db8::1 dst=2001:db8::2"},
	{`ip6.dst = ip6.src;`, "ip6 udp", "dst=fd00::1"},
	{`ip6.src <-> ip6.dst;`, "icmp6", "src=fd00::2 dst=fd00::1"},
	{`ip6.dst = 2001:db8:1:2:3:4::/96;`, "ip6 udp", "dst=2001:db8:1:2:3:4:0:2"},
	{`ip6.dst[56..71] = 0xabcd;`, "ip6", "dst=fd00:0:0:ab:cd00::2"},
	{`ip6.label = 0xfedcb;`, "ip6 dscp=1", "label=0xfedcb"},
	{`ip6.label[0..15] <-> udp.dst;`, "ip6 udp label=0x10005", "label=0x10050 dport=5"},
	{`ip6.label[16..19] = 3;`, "ip6 label=5", "label=0x30005"},

	{`ip.dscp = 46;`, "ecn=1", "dscp=46"},
	{`ip.dscp = 46; ip.ecn = 3;`, "ip6 label=5", "dscp=46 ecn=3"},
	{`ip.dscp[5] = 1; ip.ecn[1] = 1;`, "dscp=1 ecn=1", "dscp=33 ecn=3"},
	{`ip.dscp[0..1] <-> ip.ecn;`, "dscp=9 ecn=2", "dscp=10 ecn=1"},
	{`ip.dscp = ip.ttl[0..5];`, "ip6 ttl=7", "dscp=7"},
	{`ip.ttl = 9;`, "", "ttl=9"},
	{`ip.ttl[0..5] <-> ip.dscp;`, "ip6 dscp=3", "ttl=67 dscp=0"},
	{`ip.ttl--;`, "ttl=2", "ttl=1"},
	{`ip.ttl--;`, "ip6", "ttl=63"},
	{`ip.ttl--;`, "ttl=1", dropped},
	{`ip.ttl--;`, "ip6 ttl=0", dropped},
	{`ip.ttl--; ip.ttl--;`, "ttl=2", dropped},
	{`ip.ttl--; ip.ttl = 9;`, "ttl=1", dropped},
	{`ip.ttl = 9; ip.ttl--;`, "ttl=1", "ttl=8"},

	{`arp.op = 2; arp.spa = 192.0.2.1; arp.tpa = 192.0.2.2;`, "arp", "op=2 src=192.0.2.1 dst=192.0.2.2"},
	{`arp.tha = arp.sha; arp.sha = 06:00:00:00:00:07;`, "arp", "tha=02:00:00:00:00:0a sha=06:00:00:00:00:07"},
	{`arp.spa <-> arp.tpa; arp.sha <-> arp.tha;`, "arp", "src=10.0.0.2 dst=10.0.0.1 sha=02:00:00:00:00:0b tha=02:00:00:00:00:0a"},
	{`arp.op <-> arp.tpa[0..7]; arp.tha = 06:00:00:00:00:07;`, "arp", "op=2 dst=10.0.0.1 tha=06:00:00:00:00:07"},
	{`arp.op[1] = 1;`, "arp", "op=3"},

	{`tcp.src = 1; tcp.dst = 2;`, "tcp", "sport=1 dport=2"},
	{`tcp.src <-> tcp.dst;`, "ip6 tcp", "sport=80 dport=1000"},
	{`tcp.dst[8..15] = 1;`, "tcp", "dport=336"},
	{`tcp.dst = 2;`, "udp", dropped},
	{`udp.src = 1; udp.dst = 2;`, "ip6 udp", "sport=1 dport=2"},
	{`udp.src <-> udp.dst;`, "udp", "sport=80 dport=1000"},
	{`sctp.src = 1; sctp.dst = 2;`, "sctp", "sport=1 dport=2"},
	{`sctp.dst = sctp.src;`, "ip6 sctp", "dport=1000"},
	{`icmp4.type = 3; icmp4.code = 1;`, "icmp4", "type=3 code=1"},
	{`icmp4.type <-> icmp4.code;`, "icmp4", "type=0 code=8"},
	{`icmp6.type = 129; icmp6.code = 1;`, "icmp6", "type=129 code=1"},
	{`icmp6.code = icmp6.type;`, "icmp6", "code=128"},
	{`nd.target = fd00::7; nd.sll = 06:00:00:00:00:07;`, "ns", "target=fd00::7 lladdr=06:00:00:00:00:07"},
	{`nd.target <-> ip6.src; nd.tll = eth.src;`, "na", "target=fd00::1 src=fd00::9 lladdr=02:00:00:00:00:01"},
	{`nd.sll <-> eth.dst;`, "ns", "lladdr=02:00:00:00:00:02 eth.dst=02:00:00:00:00:0c"},
	{`nd.tll = 06:00:00:00:00:07;`, "na", "lladdr=06:00:00:00:00:07"},

	{`eth.dst[0..15] = eth.type; eth.dst[16..31] = vlan.tci;`, "vid=5 pcp=1", "eth.dst=02:00:30:05:08:00"},
	{`vlan.tci = 0x7005;`, "udp", "vid=5 pcp=3"},
	{`vlan.tci = 0;`, "udp vid=5", "vid="},
	{`vlan.vid = 7; vlan.pcp = 4/4;`, "udp vid=5 pcp=1", "vid=7 pcp=5"},
	{`vlan.vid = udp.dst[0..11];`, "udp vid=5", "vid=80"},
	{`vlan.vid = 7;`, "udp", dropped},
	{`eth.dst[0..11] = vlan.vid; eth.dst[16..18] = vlan.pcp;`, "vid=5 pcp=6", "eth.dst=02:00:00:06:00:05"},
	{`eth.dst[0..7] = ip.proto; eth.dst[8..9] = ip.frag;`, "udp frag=later", "eth.dst=02:00:00:00:03:11"},
	{`eth.dst[0..11] = tcp.flags;`, "tcp flags=0x12", "eth.dst=02:00:00:00:00:12"},

	{`reg0 = ip4.src; reg8 = ip4.dst; reg0 <-> reg8; ip4.src = reg0; ip4.dst = reg8;`, "", "src=10.0.0.2 dst=10.0.0.1"},
	{`xxreg0 = ip6.src; xxreg1 = 2001:db8::7; xxreg0 <-> xxreg1; ip6.src = xxreg0; ip6.dst = xxreg1;`, "ip6", "src=2001:db8::7 dst=fd00::1"},
	{`reg0 = 0x20010db8; reg1 = 1; reg2 = 2; reg3 = 3; ip6.dst = xxreg0;`, "ip6", "dst=2001:db8:0:1:0:2:0:3"},
	{`xxreg1[16..63] = eth.src; eth.dst = xxreg1[16..63];`, "", "eth.dst=02:00:00:00:00:01"},
	{`xxreg0 <-> ip6.dst; ip6.src = xxreg0;`, "ip6", "src=fd00::2 dst=::"},
}

func TestEveryWritableFieldIsEdited(t *testing.T) {
	r := newRig(t)
	var list caseList
	for i, c := range editCases {
		list.add(i, "1 => "+c.actions+out("p2"))
	}
	r.Apply(list.document())
	for i, c := range editCases {
		var want []ovstest.Output
		if c.changes != dropped {
			want = []ovstest.Output{{Port: "p2", Frame: (c.sent + " " + c.changes).frame()}}
		}
		assert.Equal(t, want, r.sendCase(i, c.sent), "%s on %q", c.actions, c.sent)
	}
	r.requireQuietRestart()
}

// The switch refuses a flow for later fragments that names a transport field, even in an action.
func TestLaterFragmentsHaveNoPortsToEdit(t *testing.T) {
	r := newRig(t)
	for _, match := range []string{"1", "ip.later_frag", "!ip.first_frag"} {
		for actions, changes := range map[string]packet{
			`udp.dst = 53; ip.ttl--;`:                     "ttl=63",
			`udp.src <-> udp.dst;`:                        "",
			`udp.dst[0..7] <-> ip.ttl[0..7]; ip.ttl = 9;`: "ttl=9",
		} {
			r.Apply(flows("edit", 100, match+" => "+actions+out("p2")))
			const sent packet = "udp frag=later "
			want := []ovstest.Output{{Port: "p2", Frame: (sent + changes).frame()}}
			assert.Equal(t, want, r.Send("p1", sent.frame()), "%s => %s", match, actions)
		}
	}
}

var stageCases = []struct {
	first, second string
	sent          packet
	passes        bool
}{
	{`reg0 = 5;`, `reg0 == 5`, "", true},
	{`tun.id = 0xabcdef;`, `tun.id == 0xabcdef`, "", true},
	{`tun.id[0..15] = tcp.dst;`, `70 < tun.id < 90`, "tcp", true},
	{`tun.id[0..15] = tcp.dst;`, `70 < tun.id < 90`, "tcp dport=90", false},
	{`tun.dst = ip4.dst;`, `tun.dst == 10.0.0.0/24`, "", true},
	{`tun.dst = 10.0.1.1;`, `tun.dst == 10.0.0.0/24`, "", false},
	{`reg0 = 5;`, `reg0 != 5`, "", false},
	{`reg1[4..7] = 3; reg1[31] = 1;`, `reg1 == 0x80000030`, "", true},
	{`reg2 = ip4.src;`, `reg2 == 10.0.0.0/24`, "", true},
	{`reg2 = ip4.src;`, `reg2 == 10.0.0.0/24`, "src=10.0.1.1", false},
	{`reg3[0..15] = tcp.dst;`, `70 < reg3 < 90`, "tcp", true},
	{`reg3[0..15] = tcp.dst;`, `70 < reg3 < 90`, "tcp dport=90", false},
	{`xxreg0 = ip6.dst;`, `xxreg0 == fd00::2`, "ip6", true},
	{`xxreg0 = ip6.dst;`, `xxreg0 == fd00::2`, "ip6 dst=fd00:0:1::2", false},
	{`xxreg0 = ip6.dst;`, `xxreg0 != fd00::/48`, "ip6 dst=fd00:0:1::2", true},
	{`xxreg0 = ip6.dst;`, `xxreg0 != fd00::/48`, "ip6", false},
	{`xxreg1 = ip6.dst;`, `reg4 == 0xfd000000 && reg5 == 0 && reg6 == 0 && reg7 == 2`, "ip6", true},
	{`xxreg1 = ip6.dst;`, `xxreg1[24..39] == 0x0102`, "ip6 dst=::1:200:0", true},
	{`xxreg1 = ip6.dst;`, `xxreg1[24..39] == 0x0102`, "ip6 dst=::200:0", false},
	{`reg8[0] = 1; flags.nexthop = reg8[0];`, `flags.nexthop && !flags.loopback`, "", true},
	{`flags.nexthop = 1; flags.nexthop <-> flags.loopback;`, `!flags.nexthop && flags.loopback && !ip4`, "arp", true},
	{`ip4.dst = 192.0.2.1; tcp.dst = 22;`, `ip4.dst == 192.0.2.1 && tcp.dst == 22`, "tcp", true},
	{`ip.ttl--;`, `ip.ttl == 63`, "", true},
	{`ip.ttl--;`, `1`, "ttl=1", false},
	{`outport = "p3";`, `outport == "p3"`, "", true},
	{`outport = inport;`, `outport == "p1"`, "", true},
	{`outport = inport;`, `outport != {"", "p1"}`, "inport=p4", true},
	{`outport = inport;`, `outport != {"", "p1"}`, "", false},
	{`inport = "p3";`, `inport == "p3"`, "", true},
	{`outport = "p3"; inport <-> outport;`, `inport == "p3" && outport == "p1"`, "", true},
}

func TestALaterStageSeesTheEdits(t *testing.T) {
	r := newRig(t)
	var list caseList
	for i, c := range stageCases {
		list.add(i, "1 => "+c.first+" next;", c.second+" => "+out("p2"))
	}
	r.Apply(list.document())
	for i, c := range stageCases {
		assert.Equal(t, c.passes, r.sendCase(i, c.sent) != nil, "%s then %s on %q", c.first, c.second, c.sent)
	}
	r.requireQuietRestart()
}

func TestWhereAPacketLeaves(t *testing.T) {
	r := newRig(t)
	cases := []struct {
		actions string
		sent    packet
		ports   []string
	}{
		{`outport = "p3"; output;`, "", []string{"p3"}},
		{`outport = "absent"; output;`, "", nil},
		{`output;`, "", nil},
		{`drop;`, "", nil},
		{`next;`, "", nil},
		{`outport = "p1"; output;`, "", nil},
		{`outport = "p1"; flags.loopback = 1; output;`, "", []string{"p1"}},
		{`outport = "p3"; flags.loopback = 1; output;`, "", []string{"p3"}},
		{`outport = inport; output;`, "", nil},
		{`outport = inport; output;`, "inport=p4", nil},
		{`outport = inport; flags.loopback = 1; output;`, "", []string{"p1"}},
		{`outport = inport; flags.loopback = 1; output;`, "inport=p4", []string{"p4"}},
		{`inport <-> outport; flags.loopback = 1; output;`, "inport=p4", []string{"p4"}},
		{`outport = "p3"; inport <-> outport; outport = inport; output;`, "", []string{"p3"}},
		// The port that a packet cannot leave by is the one that it really came in by.
		{`inport = "p3"; outport = "p3"; output;`, "", []string{"p3"}},
		{`outport = "p3"; inport <-> outport; output;`, "", nil},
		{`flood;`, "", []string{"p2", "p3", "p4"}},
		{`outport = "p3"; flood;`, "inport=p4", []string{"p1", "p2", "p3"}},
		{`flags.loopback = 1; flood;`, "", []string{"p1", "p2", "p3", "p4"}},
	}
	var list caseList
	for i, c := range cases {
		list.add(i, "1 => "+c.actions)
	}
	r.Apply(list.document())
	for i, c := range cases {
		assert.Equal(t, c.ports, ovstest.Ports(r.sendCase(i, c.sent)), "%s on %q", c.actions, c.sent)
	}
	r.requireQuietRestart()
}

// A listener passes on what its rules send to the controller.
type listener struct {
	module.Ignore
	heard chan module.Packet
}

func (l listener) PacketIn(p module.Packet) { l.heard <- p }

func TestTheControllerGetsTheEditedPacket(t *testing.T) {
	l := listener{heard: make(chan module.Packet, 2)}
	r := newRig(t, module.New("listener", func(struct{}) (*module.Transaction, error) {
		return &module.Transaction{
			Rules: []module.Rule{
				{ID: "punt", Match: "tcp", Actions: "tcp.dst = 22; reg3 = ip4.src; controller;"},
				{ID: "tell", Match: "udp", Actions: module.Actions("udp.dst = 53; notify; " + out("p2"))},
			},
			React: func(module.Switch) module.Reactor { return l },
		}, nil
	}))
	r.Apply("{name: ear, module: listener, priority: 1}")
	hear := func() module.Packet {
		ovstest.WaitFor(t, "a packet-in", func() bool { return len(l.heard) > 0 })
		return <-l.heard
	}

	require.Empty(t, r.Send("p4", packet("tcp").frame()))
	got := hear()
	assert.Equal(t, module.Packet{
		Rule: "punt", InPort: "p4", Frame: packet("tcp dport=22").frame(), Registers: [10]uint32{3: 0x0a000001}, Time: got.Time,
	}, got)

	edited := packet("udp dport=53").frame()
	require.Equal(t, []ovstest.Output{{Port: "p2", Frame: edited}}, r.Send("p1", packet("udp").frame()))
	got = hear()
	assert.Equal(t, module.Packet{Rule: "tell", InPort: "p1", Frame: edited, Time: got.Time}, got)
	r.requireQuietRestart()
}
