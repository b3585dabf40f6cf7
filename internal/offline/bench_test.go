package offline

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// largeDumps make n flows each, in the shapes that cost most.
var largeDumps = map[string]func(i, n int, random *rand.Rand) string{
	// One table of overlapping prefixes, with many ties and hidden flows.
	"acl": func(i, n int, random *rand.Rand) string {
		return fmt.Sprintf("table=0, priority=%d,tcp,nw_src=10.%d.%d.0/%d,nw_dst=172.16.%d.0/%d,tp_dst=%d actions=output:%d",
			60000-i*1000/n, random.IntN(256), random.IntN(256), 16+random.IntN(9), random.IntN(256), 20+random.IntN(5), random.IntN(50), i%3+1)
	},
	// Ten tables that each have a flow for every port.
	"pipeline": func(i, _ int, _ *rand.Rand) string {
		port, table := i/10+1, i%10
		switch table {
		case 0:
			return fmt.Sprintf("table=0, priority=100,in_port=%d actions=load:%#[1]x->NXM_NX_REG5[],resubmit(,1)", port)
		case 1:
			return fmt.Sprintf("table=1, priority=100,ip,reg5=%#x actions=ct(table=2,zone=NXM_NX_REG5[0..15])", port)
		}
		return fmt.Sprintf("table=%d, priority=100,ct_state=+est+trk,ip,reg5=%#x actions=resubmit(,%d)", table, port, min(table+1, 9)+table/9*11)
	},
	// Every source overlaps every destination, with the same actions.
	"crossed": func(i, _ int, _ *rand.Rand) string {
		return fmt.Sprintf("table=0, priority=9,ip,%s=10.%d.%d.%d actions=drop", [...]string{"nw_src", "nw_dst"}[i%2], i>>16, i>>8&255, i&255)
	},
	"one match": func(i, _ int, _ *rand.Rand) string {
		return fmt.Sprintf("table=0, priority=%d,in_port=%d actions=output:%d", i%60000, i/60000+1, i%3+1)
	},
	// Half the flows make the same packets, which the other half never see.
	"rewrites": func(i, _ int, _ *rand.Rand) string {
		return fmt.Sprintf("table=%d, ip,nw_dst=10.%d.%d.%d actions=mod_nw_dst:192.0.2.1,resubmit(,%d)", i%2, i>>17, i>>9&255, i>>1&255, i%2+1)
	},
	"conjunctions": func(i, _ int, _ *rand.Rand) string {
		switch id := i/50 + 1; i % 50 {
		case 0:
			return fmt.Sprintf("table=0, priority=70,conj_id=%d,ip actions=output:%[1]d", id)
		case 1:
			return fmt.Sprintf("table=0, priority=70,tcp,tp_dst=%d actions=conjunction(%[1]d,2/2)", id)
		default:
			return fmt.Sprintf("table=0, priority=70,ip,nw_src=10.%d.%d.%d actions=conjunction(%d,1/2)", i>>16, i>>8&255, i&255, id)
		}
	},
}

func BenchmarkCheck100kFlows(b *testing.B) {
	const n = 100_000
	for name, flow := range largeDumps {
		b.Run(name, func(b *testing.B) {
			var text strings.Builder
			random := rand.New(rand.NewPCG(1, 2))
			for i := range n {
				fmt.Fprintf(&text, " cookie=0x0, duration=1.5s, %s\n", flow(i, n, random))
			}
			data := []byte(text.String())
			b.ReportAllocs()
			for b.Loop() {
				report, err := Check("f", data)
				require.NoError(b, err)
				require.Equal(b, n, report.Rules)
				undecided := 0
				for _, f := range report.Findings {
					if f.Kind == Undecided {
						undecided++
					}
				}
				b.ReportMetric(float64(len(report.Findings)), "findings")
				b.ReportMetric(float64(undecided), "undecided")
			}
		})
	}
}
