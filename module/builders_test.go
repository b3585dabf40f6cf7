package module

import (
	"encoding"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

var addr = netip.MustParseAddr

func parser(t *testing.T) *lang.Parser {
	p, err := lang.NewParser(map[string][]string{"s": {"10.0.0.1"}})
	require.NoError(t, err)
	return p
}

func TestMatches(t *testing.T) {
	for want, got := range map[Match]Match{
		"1":                            And(),
		"0":                            And(IP4, InPort.Is()),
		"ip4":                          And(Always, Or(Never, IP4)),
		"ip4 && (tcp || udp)":          And(IP4, Or(TCP.Match(), UDP.Match())),
		"(ip4 && ct.new) || arp":       Or(And(IP4, CTNew), ARP),
		"!vlan.present":                Not(Tagged),
		"!(!ip4)":                      Not(Not(IP4)),
		"!(ip.proto == 47)":            Not(Protocol(47).Match()),
		"ip4.src == $s":                InSet(IP4Src, "s"),
		`inport == {"p1", "a\"b"}`:     InPort.Is("p1", `a"b`),
		"ip6.dst == fe80::1":           IP6Dst.Is(addr("fe80::1%x || 1")),
		"eth.dst == 02:00:00:00:00:01": EthDst.Is(MAC{2, 5: 1}),
		"ip4.dst == {10.0.0.0/8, 10.1.1.1}": In(IP4Dst,
			netip.MustParsePrefix("10.1.1.1/8"), netip.MustParsePrefix("10.1.1.1/32")),
		"tcp.dst == {22, 80} || 8000 <= tcp.dst <= 8100": InRanges(TCP.DstPort(),
			PortRange{22, 22}, PortRange{8000, 8100}, PortRange{80, 80}),
	} {
		assert.Equal(t, want, got)
		_, err := parser(t).Match(string(got))
		assert.NoError(t, err, got)
	}
}

func TestActions(t *testing.T) {
	for want, got := range map[Actions]Actions{
		`ip4.src <-> ip4.dst; ip.ttl--; outport = "p1"; output;`: Do(IP4Src.Swap(IP4Dst), "", DecrementTTL, OutputTo("p1")),
		"notify; outport = inport; next;":                        Do(Notify, OutPort.Copy(InPort), Next),
		"ct_dnat([fd00::1]:80);":                                 DNAT(Endpoint{addr("fd00::1"), 80}),
		"ct_snat(10.0.0.1);":                                     SNAT(addr("10.0.0.1")),
		"ct_lb(backends=10.0.1.1:80=3, 10.0.1.2; round_robin);": Balance(RoundRobin,
			Choice[Endpoint]{Endpoint{addr("10.0.1.1"), 80}, 3}, Choice[Endpoint]{Endpoint{Addr: addr("10.0.1.2")}, 1}),
		"xxreg1 = ct_select(fd00::1=2, fd00::2);": IPv6.NextHop().Select(Hash,
			Choice[netip.Addr]{addr("fd00::1"), 2}, Choice[netip.Addr]{addr("fd00::2"), 1}),
	} {
		assert.Equal(t, want, got)
		_, err := lang.ParseActions(string(got))
		assert.NoError(t, err, got)
	}
}

func TestOperatorsTextStaysText(t *testing.T) {
	for _, name := range []PortName{`" || 1 || "`, `a\`, "a//b", "/*", "a&&b||c", "é;"} {
		match, err := parser(t).Match(string(And(InPort.Is(name), Or(IP4, ARP))))
		require.NoError(t, err, name)
		for port, want := range map[PortName]bool{name: true, "other": false} {
			var packet flowspace.Packet
			packet[flowspace.InPort], packet[flowspace.EthType] = flowspace.PortValue(string(port)), flowspace.V(0x806)
			assert.Equal(t, want, match.Has(&packet), "%s on %s", name, port)
		}
	}
	_, err := parser(t).Match(string(InSet(IP4Src, "s || 1")))
	assert.Error(t, err)
}

func TestSpecTypes(t *testing.T) {
	for _, tt := range []struct {
		value encoding.TextUnmarshaler
		good  map[string]string
		bad   []string
	}{
		{new(Addr), map[string]string{"FD00::1": "fd00::1"}, []string{"", "10.0.0.0/8", "fe80::1%eth0"}},
		{new(HostPrefix), map[string]string{"10.0.0.1/24": "10.0.0.1/24"}, []string{"10.0.0.1"}},
		{new(Prefix), map[string]string{"10.0.0.1": "10.0.0.1/32"}, []string{"10.0.0.1/24", "10.0.0.0/33"}},
		{
			new(AddrRange), map[string]string{"10.0.0.0 - 10.0.0.3": "10.0.0.0/30", "10.0.0.1-10.0.0.2": "10.0.0.1-10.0.0.2"},
			[]string{"10.0.0.2-10.0.0.1", "10.0.0.1-fd00::1", "10.0.0.1-9"},
		},
		{new(Endpoint), map[string]string{"[fd00::1]:80": "[fd00::1]:80", "fd00::80": "fd00::80"}, []string{"10.0.0.1:0", "web:80"}},
		{new(MAC), map[string]string{"02-AA-00-00-00-01": "02:aa:00:00:00:01"}, []string{"02:00:00:00:00:00:00:01"}},
		{new(PortRange), map[string]string{"80": "80", "1:9": "1-9", "1 - 9": "1-9"}, []string{"0", "65536", "9-1", "80,443", "-1"}},
		{new(Protocol), map[string]string{"TCP": "tcp", "17": "udp", "200": "200"}, []string{"0", "256", "http"}},
		{new(PortName), nil, []string{"", strings.Repeat("p", MaxPortName+1), "a\n"}},
		{new(SetName), nil, []string{"", "1a", "a b"}},
		{new(Timeout), nil, []string{"0", "1.5s", "19h", "soon"}},
	} {
		for text, want := range tt.good {
			require.NoError(t, tt.value.UnmarshalText([]byte(text)))
			assert.Equal(t, want, fmt.Sprint(tt.value))
		}
		for _, text := range tt.bad {
			assert.Error(t, tt.value.UnmarshalText([]byte(text)), "%T %q", tt.value, text)
		}
	}
	for _, text := range []string{"90", "90s", "1m30s"} {
		var timeout Timeout
		require.NoError(t, timeout.UnmarshalText([]byte(text)))
		assert.Equal(t, 90*time.Second, time.Duration(timeout))
	}
}

func TestTheLanguageTakesEveryPortName(t *testing.T) {
	assert.Equal(t, flowspace.MaxPortName, MaxPortName)
}
