package lang

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

func testParser(t testing.TB) *Parser {
	p, err := NewParser(map[string][]string{"web-hosts": {"10.0.0.1", "10.0.1.0/24", "fd00::/64"}, "none": nil})
	require.NoError(t, err)
	return p
}

func TestRelationsAreOnPacketsNotSpelling(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want fs.Relation
	}{
		{"ip4.dst == {10.0.0.0/25, 10.0.0.128/25}", "ip4.dst == 10.0.0.0/24", fs.Equal},
		{"ip4.dst == 10.0.0.0/255.0.0.0", "10.0.0.0 <= ip4.dst <= 10.255.255.255", fs.Equal},
		{"tcp.dst == 80 || tcp.dst == 81", "79 < tcp.dst < 82", fs.Equal},
		{"!(tcp.dst == 80)", "tcp && tcp.dst != 80", fs.Equal},
		{"!(10 <= udp.src <= 20)", "udp.src < 10 || 20 < udp.src", fs.Equal},
		{"!(ip4.src == 1.1.1.1 && tcp.dst == 1)", "ip4.src != 1.1.1.1 || tcp.dst != 1", fs.Equal},
		{"!tcp", "ip && ip.proto != 6", fs.Equal},
		{"ip4 == 0", "eth.type != 0x800", fs.Equal},
		{"xxreg0 == 0x10000000200000003", "reg0 == 0 && reg1 == 1 && reg2 == 2 && reg3 == 3", fs.Equal},
		{"reg0[4..7] >= 8", "reg0[7] // a comment", fs.Equal},
		{"eth.mcast", "eth.dst == 01:00:00:00:00:00/01:00:00:00:00:00 /* too */", fs.Equal},
		{"ip4.src == $web-hosts", "ip4.src == {10.0.0.1 10.0.1.0/24}", fs.Equal},
		{"ip6.src == $web-hosts", "ip6.src == fd00::/64", fs.Equal},
		{"ip4.src != $none", "ip4", fs.Equal},
		{"ct.new || ct.est || ct.rel || ct.inv", "ip", fs.Equal},
		{"ct.new", "ct.inv", fs.Disjoint},
		{"tcp.dst == 53", "udp.dst == 53", fs.Disjoint},
		{"tcp.dst == 53", "ip.later_frag", fs.Disjoint},
		{"eth.mcast", "eth.bcast", fs.Contain},
		{`inport != "p1"`, `inport == {"p2", "p3"}`, fs.Contain},
		{"1", "arp.op == 1", fs.Contain},
		{"tcp", "ip4", fs.Intersect},
	} {
		a, err := testParser(t).Match(c.a)
		require.NoError(t, err, c.a)
		b, err := testParser(t).Match(c.b)
		require.NoError(t, err, c.b)
		assert.Equal(t, c.want, (&fs.Search{Budget: 1e4}).Relate(a, b), "%s  against  %s", c.a, c.b)
	}
}

func TestAlternativesOnOneFieldStayOneBox(t *testing.T) {
	var terms []string
	for i := range 2 * MaxAlternatives {
		terms = append(terms, fmt.Sprint("tcp.dst == ", 2*i))
	}
	assert.Len(t, MustMatch(strings.Join(terms, " || ")), 1)
}

func TestMistakesHaveAColumnAndACause(t *testing.T) {
	var blowUp []string
	for i := range 20 {
		blowUp = append(blowUp, fmt.Sprintf("(reg0[%d] || reg1[%[1]d])", i))
	}
	for _, c := range []struct{ match, actions, want string }{
		{"", "drop;", "match, column 1: the match is empty"},
		{"ip4.dts == 1", "drop;", `column 1: unknown field "ip4.dts"; did you mean "ip4.dst"?`},
		{"nw_src == 1", "drop;", `did you mean "ip4.src"?`},
		{"tcp && udp || arp", "drop;", `column 12: "&&" and "||" are mixed`},
		{"tcp.dst == 65536", "drop;", `column 12: "65536" is too wide for tcp.dst`},
		{"tcp.dst = 1", "drop;", `compares with "=="`},
		{"!tcp.dst == 1", "drop;", "parentheses"},
		{"ip4.dst == 10.0.0.5/24", "drop;", "write 10.0.0.0/24"},
		{"ip4.dst == 10.0.0.0/33", "drop;", "at most 32 bits"},
		{"ip4.dst == 10.0.0.256", "drop;", "is not an address"},
		{"ip6.dst == 10.0.0.1", "drop;", "takes an IPv6 address, not an IPv4 address"},
		{"90 <= tcp.dst <= 80", "drop;", "runs backwards"},
		{"inport == 1", "drop;", "port name in double quotes"},
		{"inport == p1", "drop;", "double quotes"},
		{`inport == "` + strings.Repeat("n", 256) + `"`, "drop;", "at most 255 bytes"},
		{`inport == "p1`, "drop;", "no closing quote"},
		{"ip4.src == $web-host", "drop;", `did you mean "web-hosts"?`},
		{"reg10 == 1", "drop;", "unknown field"},
		{"(tcp", "drop;", `expected ")", found the end`},
		{strings.Repeat("(", 1e5), "drop;", "nested more than 64 deep"},
		{strings.Join(blowUp, " && "), "drop;", "more than 4096 alternatives"},
		{"1", "dorp;", `actions, column 1: unknown action or field "dorp"; did you mean "drop"?`},
		{"1", "ip4.dst = 10.0.0.1;", "must end in"},
		{"1", "drop; next;", "column 7: nothing can follow"},
		{"1", "ct_dnat(10.0.0.1); output;", "nothing can follow"},
		{"1", "eth.type = 1; next;", "read-only"},
		{"1", "ct_mark = 1; next;", "inside ct_commit"},
		{"1", "ct_commit(ct_mark=0x80000000); next;", "the controller keeps the rest"},
		{"1", "reg0 = eth.src; next;", "reg0 has 32 bits here, and eth.src has 48"},
		{"1", "ip4.dst = 10.0.0.1; arp.op = 2; next;", "arp.op needs arp, but the actions before it need ip4"},
		{"arp", "ip.ttl--; next;", "the actions need ip, and the match allows no such packet"},
		{"1", "ct_lb(10.0.0.1:80,[fd00::1]:80);", "mix IPv4 and IPv6"},
		{"1", "ct_dnat(10.0.0.1:0);", "port from 1 to 65535"},
		{"1", "ct_snat(0.0.0.0:80);", "cannot be translated to 0.0.0.0"},
		{"1", "ct_dnat(::);", "cannot be translated to ::"},
		{"1", "udp.dst = ct_select(1, 2);", "a register or an Ethernet address, not udp.dst"},
		{"1", "ip4.dst = ct_select(10.0.0.1, 10.0.0.2);", "a register or an Ethernet address, not ip4.dst"},
	} {
		_, _, err := testParser(t).Rule(c.match, c.actions)
		assert.ErrorContains(t, err, c.want)
	}
	_, err := NewParser(map[string][]string{"s": {"example.org"}})
	assert.EqualError(t, err, `set "s": "example.org" is not an address or a prefix`)
}

func TestSameActions(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"", "drop", true},
		{"reg0 = 1; drop;", "drop;", true},
		{`outport = "p1"; ip.ttl--; ip4.dst = 1.1.1.1; output;`, `ip4.dst = 0x01010101; outport = "p1"; ip.ttl--; output;`, true},
		{"reg0[0..15] = 1; reg0[16..31] = 0; next;", "reg0 = 7; reg0 = 1; next;", true},
		{"ct_next;", "next;", true},
		{"ct_dnat(10.0.0.1:80); next;", "ct_lb(backends=10.0.0.1:80=5);", true},
		{"ct_commit(ct_mark=1/1); next;", "ct_commit { ct_mark[0] = 1; }; next;", true},
		{"reg0 = 1; reg1 = reg0; next;", "reg1 = reg0; reg0 = 1; next;", false},
		{"ip.ttl = 9; ip.ttl--; next;", "ip.ttl--; ip.ttl = 9; next;", false},
		{`outport = "p1"; output;`, `outport = "p2"; output;`, false},
		{"ct_lb(1.1.1.1,1.1.1.2);", "ct_lb(1.1.1.1,1.1.1.2; round_robin);", false},
	} {
		a, err := ParseActions(c.a)
		require.NoError(t, err, c.a)
		b, err := ParseActions(c.b)
		require.NoError(t, err, c.b)
		assert.Equal(t, c.same, a.Same(b), "%s  against  %s", c.a, c.b)
	}
}

func TestEditsChangeThePacket(t *testing.T) {
	before, err := ParsePacket(`inport == "p1" && ip6.src == fd00::1 && ip6.dst == fd00::2 && udp.src == 7`)
	require.NoError(t, err)
	a, err := ParseActions(`ip6.src <-> ip6.dst; xxreg0 = ip6.src; udp.dst = udp.src; outport = inport; ip.ttl--; output;`)
	require.NoError(t, err)
	after := before
	a.Edits.Apply(&after)
	assert.Equal(t, []string{
		`outport = "p1"`, "ip6.src = fd00::2", "ip6.dst = fd00::1", "ip.ttl = 63", "udp.dst = 7", "reg0 = 0xfd000000", "reg3 = 2",
	}, FormatChanges(&before, &after))
}

func TestPacketsPrintAsTheyAreRead(t *testing.T) {
	for _, text := range []string{
		"ip4",
		"ip4.src == 192.168.0.1 && ip4.dst == 192.168.2.1",
		"ip6 && tcp.dst == 23",
		`udp && inport == "a\"b" && ip4.dst == 10.0.0.1 && ct.est && ct.rpl && ct.admitted`,
		"eth.type == 0x88cc && eth.dst == 01:80:c2:00:00:0e && reg3 == 0xff",
		"ip4 && ip.proto == 47",
		"arp.op == 1",
	} {
		p, err := ParsePacket(text)
		require.NoError(t, err)
		assert.Equal(t, text, FormatPacket(&p, 0))
	}
	_, err := ParsePacket("tcp && udp")
	assert.ErrorContains(t, err, "no packet")
}

func FuzzRule(f *testing.F) {
	f.Add(`inport == "p1" && (8000 <= tcp.dst <= 8100 || !(ip4.src == $web-hosts))`, `reg0[1..3] = 2; ct_lb(backends=[::1]:80=2; round_robin);`)
	f.Add("xxreg0[30..70] != 5 && nd_ns", "xxreg1 = ct_select(::1, ::2=3);")
	f.Add("eth.src == 00:00:00:00:00:00/24", "eth.src <-> eth.dst; ct_commit { ct_label[3] = 1; }; flood;")
	f.Fuzz(func(t *testing.T, match, actions string) {
		m, _, err := testParser(t).Rule(match, actions)
		var p fs.Packet
		if err != nil || !(&fs.Search{Budget: 1e4}).Outside(m, nil, &p) {
			return
		}
		text := FormatPacket(&p, m.Fields())
		again, err := ParsePacket(text)
		require.NoError(t, err, text)
		require.True(t, m.Has(&again), text)
	})
}
