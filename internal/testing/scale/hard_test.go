package scale

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict"
)

// pigeonholes returns rules that cover every packet, because n+1 pigeons do not
// fit in n holes. No search that splits on fields can prove that in little time.
func pigeonholes(n int) (rules []rule) {
	in := func(pigeon, hole int) string {
		bit := pigeon*n + hole
		return fmt.Sprintf("ip6.%s[%d]", [2]string{"src", "dst"}[bit/128], bit%128)
	}
	for pigeon := range n + 1 {
		var nowhere []string
		for hole := range n {
			nowhere = append(nowhere, "!"+in(pigeon, hole))
			for other := range pigeon {
				rules = append(rules, rule{Match: in(pigeon, hole) + " && " + in(other, hole), Actions: "drop;"})
			}
		}
		rules = append(rules, rule{Match: strings.Join(nowhere, " && "), Actions: "drop;"})
	}
	return rules
}

func TestHardRulesAreUndecidedAndInstalled(t *testing.T) {
	last := rule{ID: "last", Match: "ip6", Actions: `outport = "p1"; output;`}
	strict := list("one", 1, append(pigeonholes(12), last))
	strict.Shadowed = "reject"
	for name, docs := range map[string][]doc{
		"in one stage":        {strict},
		"across transactions": {list("first", 2, pigeonholes(12)), list("one", 1, []rule{last})},
	} {
		t.Run(name, func(t *testing.T) {
			var c conflict.Change
			for _, d := range docs {
				c.Put = append(c.Put, d.build(t))
			}
			chain, verdict := conflict.New().Admit(c)
			assert.True(t, verdict.Accepted)
			x, _ := chain.Explain("one", "last")
			require.Len(t, x.Findings, 1)
			assert.Equal(t, conflict.Undecided, x.Findings[0].Kind)
			assert.Equal(t, conflict.Warning, x.Findings[0].Severity)
			assert.True(t, x.Installed)
		})
	}
}

func TestLimitsOfTheSwitchAreRefused(t *testing.T) {
	var stages, alternatives []rule
	for n := range compile.MaxStages + 1 {
		stages = append(stages, rule{Stage: n, Match: fmt.Sprint("ip4.src == ", n), Actions: "drop;"})
	}
	var terms []string
	for n := range 600 {
		terms = append(terms, fmt.Sprintf("(reg0 == %d && reg1 == %[1]d)", n))
	}
	alternatives = []rule{{Match: "ip.ttl > 1 && ip.dscp > 0 && (" + strings.Join(terms, " || ") + ")", Actions: "drop;"}}
	for want, rules := range map[string][]rule{"more than 239 stages": stages, "more than 1000000 flows": alternatives} {
		chain, _ := conflict.New().Admit(conflict.Change{Put: []*conflict.Transaction{list("big", 1, rules).build(t)}})
		assert.ErrorContains(t, compile.Fits(chain), want)
		_, _, err := compile.Empty().Next(chain)
		assert.ErrorContains(t, err, want)
	}
}
