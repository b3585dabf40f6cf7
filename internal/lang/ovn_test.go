package lang_test

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/testing/ovntest"
	"github.com/flowpact/flowpact/module"
)

var randomMatches = flag.Int("matches", 300, "how many random matches to try")

// edgeCases lie on either side of what OVN takes.
var edgeCases = []string{
	"", "2", "!0", "!!tcp", "(tcp", "tcp)", "tcp udp", "tcp &&", "tcp & udp", "ip4 && tcp || udp", "ip4 || tcp && udp", "!tcp.dst == 80", "!tcp == 1",
	"tcp.dst", "tcp.dst = 80", "tcp.dst == ", "tcp.dst == 65536", "tcp.dst == 080", "tcp.dst == 0x", "tcp.dst == 0X50", "tcp.dst == -1", "tcp.dst == 80/0",
	"tcp.dst == 10.0.0.1", "tcp.dst == 0.0.0.80", `tcp.dst == "80"`, "tcp.dst == udp.dst", "tcp.dst == {}", "tcp.dst != {}", "tcp.dst == {{80}}", "tcp.dst < {80}",
	"tcp.dst < {80, 81}", "tcp.dst < 80/0xf0", "tcp.dst < 0", "tcp.dst == 2/0x12", "tcp.dst == 3/2", "tcp.dst == 1/0x10001", "80 == 80", "80 < tcp.dst > 3",
	"443 >= tcp.dst > 0", "443 <= tcp.dst <= 80", "80 == tcp.dst == 80", "{80, 443} == tcp.dst", "tcp == 2", "tcp < 1", "1 == tcp", "0 != eth.mcast",
	"ip4.src == 10.0.0.1/24", "ip4.src == 10.0.0.0/33", "ip4.src == 10.0.0.256", "ip4.src == 10.0.0", "ip4.src == 010.0.0.1", "ip4.src == fd00::1", "ip4.src == ::1",
	"ip6.src == 10.0.0.1", "ip6.src == fd00::/129", "ip6.src == fd00:::1", "ip6.src == fe80::1%eth0", "ip6.src == ::/0", "ip4.src == 10.0.0.0/0xff000000",
	"eth.src == 0:0:0:0:0:1", "eth.src == 00:00:00:00:01", "eth.src == 00-00-00-00-00-01", "eth.src == 02:00:00:00:00:00/8", "eth.src == 10.0.0.1",
	"reg0 == 4294967295", "reg0 == 4294967296", "xxreg0 == 18446744073709551615", "xxreg0 == 18446744073709551616", "xxreg0 == 0x100000000000000000000000000000000",
	"reg10 == 1", "xxreg2 == 1", "reg0[32]", "reg0[3..1] == 1", "reg0[0..1]", "reg0[0..1] == 4", "reg0[0x1]", "reg0[1][0]", "reg0 [ 0 .. 1 ] == 1", "vlan.vid[12]", "vlan.pcp[2]",
	"inport == 1", "inport == PORT_a", `inport == "PORT_a`, `inport == 'PORT_a'`, `inport < "PORT_a"`, `inport[0]`, `inport == {"PORT_a", 1}`, `inport == "\u0050ORT_a"x`,
	"inport == $v4", "ip4.src == @PORT_group", "ip4.src == $none", "inport == @none", "ip4.src == $v6", "ip4.src < $v4", "reg0 == $v4", "xxreg0 == $v6", "ip4.src == $",
	"tcp // so", "tcp // so\n&& ip4", "tcp /* so", "tcp /* a\nb */", "/**/ tcp", "TCP", "ip.dscp == 64", "ip.ecn == 4", "ip6.label == 0x100000", "tcp.flags == 0x1000",
	"arp.op == 256", "ct_mark == 0xffffffff", "ct_state == 0x100", "ip.ttl[0]", "ip.ttl > 1", "!ip4", "!tcp", `inport != "PORT_a"`, `!(inport != "PORT_a")`,
}

// The differences that docs/language.md lists, by the words of each side's refusal.
var (
	onlyOVNRefuses = regexp.MustCompile(`[Nn]ominal|incompatible formats|less than 2\*\*64|without matching|Integer constant expected|at .[!}]' expecting constant|` +
		`128-bit constant is not compatible with 32-bit field ip4`)
	onlyWeRefuse = regexp.MustCompile(`unknown field "xreg|outside its mask|runs backwards|takes an? .* address, not|too wide for (arp.op|ct_state|.* bits here)`)
	// Negating one of these keeps its prerequisite here, and not in OVN.
	hasPrerequisite = regexp.MustCompile(`ip4\.(src_)?mcast|_frag`)
)

func TestMatchesMeanWhatTheyDoInOVN(t *testing.T) {
	t.Parallel()
	r := newRandom(1)
	matches := slices.Concat(tests, edgeCases)
	for range *randomMatches {
		matches = append(matches, r.match(r.IntN(3)), r.slip(r.match(r.IntN(2))))
	}
	// Port names are global in OVN, so each match gets its own, in a datapath of its own.
	own := func(i int, text string) string { return strings.ReplaceAll(text, "PORT", fmt.Sprint("d", i)) }
	all := &module.Transaction{Sets: addressSets, PortGroups: map[string][]string{}}
	for i, match := range matches {
		all.PortGroups[own(i, "PORT_group")] = []string{own(i, "PORT_a")}
		all.Datapaths = append(all.Datapaths, module.Datapath{
			Name:  own(i, "PORT"),
			Ports: []module.LogicalPort{{Name: own(i, "PORT_a")}, {Name: own(i, "PORT_b")}, {Name: own(i, "PORT_c")}},
			Flows: []module.LogicalFlow{
				// ovn-trace drops these two fields from the packet that it is given.
				{Pipeline: module.Ingress, Priority: 1, Match: "ip", Actions: "ip.dscp = 3; ip.ecn = 1; next;"},
				{Pipeline: module.Ingress, Match: "1", Actions: "next;"},
				{Pipeline: module.Ingress, Table: 1, Match: module.Match(own(i, "/* PORT */"+match)), Actions: "eth.src = 7;"},
			},
		})
	}
	ovn := ovntest.Start(t, all)
	refusals := map[string]string{}
	for _, m := range regexp.MustCompile(`(?s)\|WARN\|/\* (d\d+) \*/.*?: parsing expression failed \((.*?)\)\n`).FindAllStringSubmatch(ovn.Complaints(), -1) {
		refusals[m[1]] = m[2]
	}

	parser, table := newParser(t), logicalTable()
	packets := make([]fs.Packet, 200)
	texts := make([]string, len(packets))
	for i := range packets {
		texts[i] = r.packet()
		m, err := parser.LogicalMatch(table, texts[i])
		require.NoError(t, err, texts[i])
		require.True(t, (&fs.Search{Budget: 1000}).Outside(m, nil, &packets[i]), texts[i])
	}

	var taken, refused int
	for i, match := range matches {
		ours, err := parser.LogicalMatch(table, match)
		switch refusal := refusals[own(i, "PORT")]; {
		case err != nil && refusal != "":
			refused++
		case err != nil:
			assert.True(t, onlyWeRefuse.MatchString(err.Error()), "only we refuse %q: %v", match, err)
		case refusal != "":
			assert.True(t, onlyOVNRefuses.MatchString(refusal), "only OVN refuses %q: %s", match, refusal)
		default:
			taken++
			// Some packets from each side of the match, as most would miss it.
			asked := map[bool]int{}
			for _, j := range r.Perm(len(packets)) {
				if hasPrerequisite.MatchString(match) && !strings.Contains(texts[j], "ip4.src") {
					continue
				}
				in := ours.Has(&packets[j])
				if asked[in]++; asked[in] > 12 {
					continue
				}
				trace := ovn.Trace("--minimal", own(i, "PORT"), own(i, texts[j]))
				require.True(t, strings.HasPrefix(trace, "# "), "%s: %s", texts[j], trace)
				if !assert.Equal(t, strings.Contains(trace, "eth.src ="), in, "%q on %s\n%s", match, texts[j], trace) {
					break
				}
			}
		}
	}
	t.Logf("both take %d, and both refuse %d, of %d", taken, refused, len(matches))
	assert.Greater(t, min(taken, refused), len(matches)/5)
}

func newParser(t testing.TB) *lang.Parser {
	parser, err := lang.NewParser(addressSets)
	require.NoError(t, err)
	parser.SetPortGroups(map[string][]string{"PORT_group": {"PORT_a"}})
	return parser
}

func logicalTable() lang.Table { return lang.Table{Datapath: new(lang.Datapath)} }
