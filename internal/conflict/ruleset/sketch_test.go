package ruleset_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/support/halt"
)

func TestSketchesHoldEveryRuleAsRulesComeAndGo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parser, err := lang.NewParser(nil)
	require.NoError(t, err)
	table := ruleset.NewTable(ruleset.Place{})
	var live []*ruleset.Entry
	for n := range 600 {
		if n > 200 && random.IntN(2) == 0 {
			at := random.IntN(len(live))
			table.Delete(live[at])
			live = slices.Delete(live, at, at+1)
		} else {
			actions := []string{"ip4.dst = 10.1.%d.1; next;", "ct_dnat(10.2.%d.1);", "ip4.src = 10.3.%d.1; next;"}[random.IntN(2+n/400)]
			var rule ruleset.Rule
			rule.Match, rule.Actions, err = parser.Rule(fmt.Sprintf("ip4.dst == 10.0.%d.%d && tcp.dst == %d", n/256, n%256, 1+random.IntN(9)), fmt.Sprintf(actions, n%256))
			require.NoError(t, err)
			live = append(live, ruleset.NewEntry(table.Place, &rule, uint64(n+1)))
			table.Insert(halt.Signal{}, live[len(live)-1:])
		}
		if n < 200 || random.IntN(3) == 0 {
			continue
		}
		sketches := table.Sketches()
		for _, s := range sketches {
			require.True(t, slices.Contains(live, s.Example), "step %d: the example has gone", n)
		}
		for _, e := range live {
			holds := func(s ruleset.Sketch) bool {
				return s.Match.Contains(e.Match[0]) && s.Image.Contains(e.Actions.Outcomes[0].Image(e.Match[0]))
			}
			require.True(t, slices.ContainsFunc(sketches, holds), "step %d: rule %d", n, e.Seq)
		}
	}
}
