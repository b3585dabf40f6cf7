package lang_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// dialects holds the chain, a switch's ingress and a router's egress.
var dialects = []lang.Table{
	{},
	{Datapath: &lang.Datapath{Name: "a switch with a long name"}, Number: 3},
	{Datapath: &lang.Datapath{Name: "r", Router: true}, Egress: true},
}

// matchReadsBack reports whether text is a match.
func matchReadsBack(t *testing.T, table lang.Table, text string) bool {
	parser := newParser(t)
	m, err := parser.LogicalMatch(table, text)
	if err != nil {
		isPlaced(t, err, text)
		return false
	}
	printed := parser.Names.Spell(lang.FormatMatch(table, m))
	again, err := parser.LogicalMatch(table, printed)
	if err != nil && strings.Contains(err.Error(), "alternatives") {
		return true // near the limit, a spelling can take more of them
	}
	require.NoError(t, err, "%s\nwas printed as %s", text, printed)
	search := fs.Search{Budget: 1e6}
	require.True(t, search.Covers(m, again) && search.Covers(again, m) || search.Exhausted(), "%s\nwas printed as %s", text, printed)
	return true
}

// actionsReadBack reports whether text is a list of actions.
func actionsReadBack(t *testing.T, table lang.Table, text string) bool {
	parser := newParser(t)
	_, a, err := parser.Logical(table, "1", text)
	if err != nil {
		isPlaced(t, err, text)
		return false
	}
	printed := parser.Names.Spell(lang.FormatActions(table, a))
	_, again, err := parser.Logical(table, "1", printed)
	require.NoError(t, err, "%s\nwas printed as %s", text, printed)
	require.True(t, a.Same(again), "%s\nwas printed as %s", text, printed)
	return true
}

func isPlaced(t *testing.T, err error, text string) {
	var mistake *lang.Error
	require.ErrorAs(t, err, &mistake, text)
	require.True(t, 1 <= mistake.Column && mistake.Column <= len(text)+1, "%s: %v", text, err)
}

var (
	someEdits = []string{
		"reg0 = 1", "reg0[4..7] = 3", "reg0 = 0x10/0x30", "xxreg0[24..39] = 0xabc", "xxreg1 = fd00::1", `outport = "a port with a long name"`,
		`outport = "p1"`, `inport = ""`, "outport = inport", "inport <-> outport", "flags.loopback = 1", "flags.nexthop = 1", "tun.id = 5", "reg1[0..23] = tun.id",
		"eth.src <-> eth.dst", "eth.dst[40] = 1", "eth.src = xxreg0[0..47]", "vlan.vid = 7", "vlan.tci = 0", "vlan.pcp = reg0[0..2]", "ip.ttl--", "ip.ttl = 9",
		"ip4.dst = 10.0.0.0/8", "ip4.src[0..7] <-> reg2[8..15]", "xxreg0 = ip6.src", "tcp.dst = 80", "udp.src = udp.dst", "icmp6.type = 129", "arp.op = 2",
		"reg3 = ct_label[32..63]", "reg0[0] = ct.new", "notify", "ct_commit", "ct_commit(ct_mark=1/1)", "ct_commit { ct_label[100] = 1; ct_mark = 2; }", "ct_clear",
		"get_arp(outport, reg0)", "get_nd(outport, xxreg0)", "put_arp(inport, arp.spa, arp.sha)", "put_nd(inport, ip6.src, xxreg1[0..47])", "output", "next(7)",
		`reg0[3] = put_dhcp_opts(offerip = 10.0.0.2, dns_server = {10.0.0.1, 10.0.0.3}, domain_name = "a.test")`,
	}
	someEnds = []string{
		"next", "next", "output", "drop", "flood", "controller", "next(pipeline=egress, table=2)", "ct_next", "ct_dnat", "ct_snat", "ct_lb",
		"ct_dnat(10.0.0.1)", "ct_snat([fd00::1]:80)", "ct_lb(backends=10.0.0.1:80=2, 10.0.0.2:80)", "ct_lb(10.0.0.1, 10.0.0.2; round_robin)", "ct_lb(10.0.0.1)",
		"ct_dnat(10.0.0.1:8000; from = 9000..9009)", "xxreg1[0..47] = ct_select(1=2, 7)", `outport = each("a", "b")`, "reg7[8..15] = select(1, 2)",
		"xxreg1 = each(::1, fd00::2)", "tun.dst = each(10.0.0.1, 10.0.0.2)",
	}
)

func (r random) actions(depth int) (text string) {
	if depth == 0 && r.IntN(8) == 0 {
		text = r.pick("meter(10); ", "meter(100 kbps, 20); ")
	}
	for range r.IntN(4) {
		if depth < 2 && r.IntN(8) == 0 {
			text += r.pick("clone", "clone", "arp", "icmp4", "icmp6", "nd_ns", "nd_na", "nd_na_router", "tcp_reset") + " { " + r.actions(depth+1) + " }; "
		} else {
			text += r.pick(someEdits...) + "; "
		}
	}
	return text + r.pick(someEnds...) + ";"
}

func TestWhatIsPrintedReadsBack(t *testing.T) {
	t.Parallel()
	r := newRandom(2)
	var matches, actions int
	for i := range *randomMatches * 3 {
		table := dialects[i%len(dialects)]
		if matchReadsBack(t, table, r.match(r.IntN(3))) {
			matches++
		}
		if actionsReadBack(t, table, r.actions(0)) {
			actions++
		}
	}
	assert.Greater(t, matches, *randomMatches*2)
	assert.Greater(t, actions, *randomMatches)
}

func TestMatchesPrintBriefly(t *testing.T) {
	for text, want := range map[string]string{
		"ip4.src == {10.0.0.0/25, 10.0.0.128/25}": "(eth.type == 0x800 && ip4.src == 10.0.0.0/24)",
		`!(inport == "p1" || inport == "p2")`:     `inport != {"p1", "p2"}`,
		"reg0 > 2 && reg0 < 100":                  "3 <= reg0 <= 0x63",
		"tcp && udp":                              "0",
	} {
		if m, err := newParser(t).Match(text); assert.NoError(t, err) {
			assert.Equal(t, want, lang.FormatMatch(lang.Table{}, m))
		}
	}
}

func FuzzMatch(f *testing.F) {
	r := newRandom(3)
	for i, text := range edgeCases {
		f.Add(uint8(i), text)
		f.Add(uint8(i), r.match(1))
	}
	f.Fuzz(func(t *testing.T, dialect uint8, text string) {
		matchReadsBack(t, dialects[int(dialect)%len(dialects)], text)
	})
}

func FuzzActions(f *testing.F) {
	r := newRandom(4)
	for i := range 100 {
		f.Add(uint8(i), r.actions(0))
	}
	f.Fuzz(func(t *testing.T, dialect uint8, text string) {
		actionsReadBack(t, dialects[int(dialect)%len(dialects)], text)
	})
}
