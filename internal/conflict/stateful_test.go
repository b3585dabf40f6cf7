package conflict_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/conflict"
)

const guarded = `
name: fw
module: firewall
priority: 300
spec:
  default: allow
  rules: [{action: deny, from: 10.0.0.1}]
---
name: out
module: flows
priority: 100
rules: [{match: ip4, actions: 'outport = "p2"; output;'}]
expect:
`

func TestExpectationsBehindAStatefulFirewall(t *testing.T) {
	for expectation, witness := range map[string]string{
		`{match: ip4.src == 10.0.0.1, drop: true}`:                                "",
		`{match: 'ip4.src == 10.0.0.2 && inport == "p1"', output: p2}`:            "",
		`{match: ip4.src == 10.0.0.1 && ct.est, drop: true}`:                      "ct.admitted",
		`{match: 'ip4.src == 10.0.0.2 && inport == "p1" && !ct.rpl', output: p2}`: "ct.inv",
		`{match: 'ip4.src == 10.0.0.0/24 && inport == "p1"', output: p2}`:         "ip4.src == 10.0.0.1",
	} {
		_, report := conflict.New().Admit(conflict.Change{Put: read(t, guarded+"- "+expectation)})
		require.Equal(t, witness == "", report.Accepted, expectation)
		if witness != "" {
			assert.Equal(t, conflict.Unmet, report.Findings[0].Kind)
			assert.Contains(t, report.Findings[0].Witness, witness)
		}
	}
}

func TestRepliesAreJudgedAsTranslatedBack(t *testing.T) {
	_, report := conflict.New().Admit(conflict.Change{Put: read(t, `
name: nat
module: flows
priority: 200
rules: [{id: out, match: ip4.src == 10.0.0.0/24, actions: ct_snat(192.0.2.1);}]
---
name: routes
module: flows
priority: 100
rules:
- {id: inside, match: ip4.dst == 10.0.0.0/24, actions: 'outport = "p1"; output;'}
- {id: public, match: ip4.dst == 192.0.2.0/24, actions: 'outport = "p2"; output;'}
`)})
	require.False(t, report.Accepted)
	assert.Equal(t, "error dependency routes/public rejected", summary(report.Findings[0]))
	assert.Equal(t, "nat/out", report.Findings[0].By[0].String())
	assert.Contains(t, report.Findings[0].Witness, "ct.rpl")
}

func TestAModuleAlwaysGetsItsOwnPackets(t *testing.T) {
	const punt = "module: flows\nrules: [{id: r, match: arp, actions: controller;}]\n"
	txns := read(t, "name: a\npriority: 2\n"+punt+"---\nname: b\npriority: 1\n"+punt)
	_, report := conflict.New().Admit(conflict.Change{Put: txns})
	assert.Equal(t, []string{"note redundancy b/r shared"}, summaries(report.Findings))

	txns[1].Reacts = true
	_, report = conflict.New().Admit(conflict.Change{Put: txns})
	assert.Equal(t, []string{"error shadowing b/r rejected"}, summaries(report.Findings))
}
