package wire

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEqualMeaningsGiveEqualMatches(t *testing.T) {
	for name, pair := range map[string][2]Match{
		"order":             {NewMatch(is(TCPDst, 80), tcp, ipv4), NewMatch(ipv4, tcp, is(TCPDst, 80))},
		"empty mask":        {NewMatch(masked(Reg0, 5, 0)), ""},
		"overlong mask":     {NewMatch(masked(IPv6Label, 5, 1<<64-1)), NewMatch(is(IPv6Label, 5))},
		"bits outside mask": {NewMatch(masked(Reg0, 0xff, 0x0f)), NewMatch(masked(Reg0, 0x0f, 0x0f))},
		"halves":            {NewMatch(masked(TCPDst, 0x100, 0xff00), masked(TCPDst, 2, 0xff)), NewMatch(is(TCPDst, 0x102))},
		"later term wins":   {NewMatch(is(Reg0, 1), is(Reg0, 2)), NewMatch(is(Reg0, 2))},
		"16-bit port":       {NewMatch(is(InPort16, 0xfffe)), NewMatch(is(InPort, uint64(PortLocal)))},
		"wide register": {
			NewMatch(Exact(XXReg(1), Value{1<<32 | 2, 3<<32 | 4})),
			NewMatch(is(Reg4, 1), is(Reg5, 2), is(Reg6, 3), is(Reg7, 4)),
		},
	} {
		assert.Equal(t, pair[1], pair[0], name)
	}
}

func TestTermsRebuildTheMatch(t *testing.T) {
	for _, match := range sampleMatches() {
		assert.Equal(t, match, NewMatch(match.Terms()...), match.String())
	}
}

func TestVLANMatchesThatADumpWouldAlterAreRefused(t *testing.T) {
	for _, term := range []Term{masked(VLANTCI, 0x9000, 0x9000), masked(VLANTCI, 0x2000, 0xe000)} {
		assert.ErrorContains(t, Flow{Match: NewMatch(term)}.Check(), "VLAN priority", term.String())
	}
}

func TestLoadWritesEachRunOfBits(t *testing.T) {
	assert.Equal(t, "load:0x1->reg0[0],load:0xa->reg0[4..7]", Load(Reg0, Uint(0xa7), Uint(0xf1)).String())
	assert.Equal(t, "load:0x100000002->xxreg0[32..95],load:0x3->xxreg0[96..127]",
		Load(XXReg0, Value{3<<32 | 1, 2 << 32}, Ones(32, 96)).String())
	assert.Equal(t, Set(Reg0, Uint(7)), Load(Reg0, Uint(7), Ones(0, 32)))
	assert.Empty(t, Load(Reg0, Uint(7), Value{}))
}

func TestFlowText(t *testing.T) {
	flow := Flow{
		Table: 1, Priority: 20, Cookie: 0x2a, Goto: 2,
		Match:   NewMatch(ipv4, tcp, Term{IPv4Dst, IP(netip.MustParseAddr("10.0.1.0")), Ones(8, 24)}, is(TCPDst, 80), is(InPort, 3)),
		Actions: Set(EthDst, MAC([6]byte{2, 0, 0, 0, 0, 1})) + commitNAT(NATDestination, backend4, 8080),
	}
	assert.Equal(t, "cookie=0x2a,table=1,priority=20,in_port=3,tcp,ip_dst=10.0.1.0/24,tcp_dst=80 "+
		"actions=set_field:02:00:00:00:00:01->eth_dst,ct(commit,nat(dst=10.0.1.2:8080)),goto_table:2", flow.String())
}

func buildFlow(n uint64) Flow {
	return Flow{
		Match:   NewMatch(ipv4, tcp, is(IPv4Src, n), masked(IPv4Dst, 0x0a000000, 0xff000000), is(TCPDst, 80)),
		Actions: Load(Reg0, Uint(n), Ones(0, 16)) + Resubmit(5),
	}
}

func TestBuildingAFlowAllocatesOnlyItsStrings(t *testing.T) {
	var flow Flow
	// The match, two actions and their sum.
	assert.LessOrEqual(t, testing.AllocsPerRun(100, func() { flow = buildFlow(7) }), 4.0)
	assert.NoError(t, flow.Check())
}

func BenchmarkBuildFlow(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		buildFlow(7)
	}
}
