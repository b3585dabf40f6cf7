package conflict_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/conflict"
)

const forwarder = `
name: routes
module: flows
priority: 100
rules:
- {id: vip, match: ip4.dst == 10.0.9.9, actions: 'ip4.dst = 10.0.1.1; outport = "s1"; output;'}
- {id: servers, match: ip4.dst == 10.0.1.0/24, actions: 'outport = "s1"; output;'}
- {id: rest, match: "1", actions: normal;}
`

func filter(rules string) string {
	return "\n---\nname: filter\nmodule: flows\npriority: 300\n" + rules
}

func kinds(findings []conflict.Finding) (all []string) {
	for _, f := range findings {
		all = append(all, string(f.Severity)+" "+string(f.Kind)+" "+f.Rule.String())
	}
	return all
}

func TestEgressRulesAreJudged(t *testing.T) {
	const noSSH = `{id: ssh, pipeline: egress, match: 'outport == "s1" && tcp.dst == 22', actions: drop;}`
	for rules, want := range map[string][]string{
		"rules: [" + noSSH + "]": nil,
		`rules: [` + noSSH + `, {id: again, pipeline: egress, match: 'outport == "s1" && tcp.dst == 22', actions: next;}]`: {"error shadowing filter/again"},
		// The halves do not hide each other's rules.
		`rules: [` + noSSH + `, {id: first, match: 'tcp.dst == 22', actions: next;}]`: nil,

		"rules: [" + noSSH + "]\nexpect: {id: x, match: ip4.dst == 10.0.9.9 && tcp.dst == 22, drop: true}":                                nil,
		"rules: [" + noSSH + "]\nexpect: {id: x, match: ip4.dst == 10.0.9.9 && tcp, drop: true}":                                          {"error expectation filter/x"},
		"rules: [" + noSSH + "]\nexpect: {id: x, match: ip4.dst == 10.0.2.1 && tcp.dst == 22, drop: true}":                                {"error expectation filter/x"},
		"rules: [" + noSSH + "]\nexpect: {id: x, match: 'inport == \"c\" && ip4.dst == 10.0.9.9 && udp', output: s1}":                     nil,
		"rules: [" + noSSH + "]\nexpect: {id: x, match: 'inport == \"c\" && ip4.dst == 10.0.9.9 && tcp', output: s1}":                     {"error expectation filter/x"},
		"rules: [{id: vip, pipeline: egress, match: ip4.dst == 10.0.9.9, actions: drop;}]":                                                {"error dependency filter/vip"},
		"after: routes\nrules: [{id: vip, pipeline: egress, match: ip4.dst == 10.0.9.9, actions: drop;}]":                                 nil,
		"rules: [{id: both, pipeline: egress, match: 'ip4.dst == {10.0.9.9, 10.0.1.1}', actions: drop;}]":                                 nil,
		"rules: [{id: vip, pipeline: egress, match: ip4.dst == 10.0.9.9, actions: next;}, {pipeline: egress, match: ip, actions: drop;}]": {"error dependency filter/vip"},
	} {
		chain, verdict := conflict.New().Admit(conflict.Change{Put: read(t, forwarder+filter(rules))})
		assert.Equal(t, want, kinds(verdict.Findings), rules)
		assert.Equal(t, want == nil, verdict.Accepted, rules)
		assert.Equal(t, want, kinds(chain.Findings()), rules)
	}
}

func TestEgressRulesOfTwoTransactionsMeet(t *testing.T) {
	_, verdict := conflict.New().Admit(conflict.Change{Put: read(t, forwarder+
		filter(`rules: {id: mark, pipeline: egress, match: udp, actions: udp.dst = 53; next;}`)+`
---
{name: guard, module: flows, priority: 200, rules: {id: log, pipeline: egress, match: udp.dst == 514, actions: drop;}}`)})
	assert.Equal(t, []string{"error dependency guard/log"}, kinds(verdict.Findings))
}

func TestAChangeToOneHalfIsJudgedAgainstTheOther(t *testing.T) {
	guard := filter(`rules: {id: vip, pipeline: egress, match: ip4.dst == 10.0.9.9, actions: drop;}`)
	chain, _ := conflict.New().Admit(conflict.Change{Put: read(t, guard)})
	_, verdict := chain.Admit(conflict.Change{Put: read(t, forwarder)})
	assert.Equal(t, []string{"error dependency filter/vip"}, kinds(verdict.Findings))

	chain, _ = conflict.New().Admit(conflict.Change{Put: read(t, forwarder+`expect: {id: x, match: 'inport == "c" && ip4.dst == 10.0.1.1', output: s1}`)})
	drop := read(t, filter(`rules: {id: all, pipeline: egress, match: 'outport == "s1"', actions: drop;}`))
	next, verdict := chain.Admit(conflict.Change{Put: drop})
	assert.Equal(t, []string{"error expectation routes/x"}, kinds(verdict.Findings))
	shifts := conflict.Compare(chain, next, 10).Shifts
	require.Len(t, shifts, 1)
	assert.Equal(t, []string{`output to "s1"`, "drop", "filter/all"}, []string{shifts[0].Before, shifts[0].After, shifts[0].AfterRule.String()})

	back, _ := next.Admit(conflict.Change{Delete: []string{"filter"}})
	assert.Empty(t, back.Findings())
}

func TestATraceCrossesBothHalves(t *testing.T) {
	chain, _ := judge(t, forwarder+filter(`rules: {id: ssh, pipeline: egress, match: 'outport == "s1" && tcp.dst == 22', actions: drop;}`))
	assert.Equal(t, []string{"output s1"}, exits(t, chain, "ip4.dst == 10.0.9.9 && tcp.dst == 80"))
	assert.Equal(t, []string{"drop "}, exits(t, chain, "ip4.dst == 10.0.9.9 && tcp.dst == 22"))
	assert.Equal(t, []string{"flood ", "drop "}, exits(t, chain, "ip4.dst == 10.0.2.1 && tcp.dst == 22"))
}

func TestALimitedAuthorCannotUndoOthersInEgress(t *testing.T) {
	chain, _ := conflict.New().Admit(conflict.Change{Put: read(t, forwarder)})
	for document, want := range map[string][]string{
		`{name: team, module: flows, priority: 50, rules: {id: a, pipeline: egress, match: tcp.dst == 22, actions: drop;}}`:              {"error dependency team/a"},
		`{name: team, module: flows, priority: 200, rules: {id: a, pipeline: egress, match: tcp.dst == 22, actions: drop;}}`:             nil,
		`{name: team, module: flows, priority: 200, rules: {id: a, pipeline: egress, match: tcp, actions: tcp.dst = 22; next;}}`:         {"error dependency team/a"},
		`{name: team, module: flows, priority: 50, rules: {id: a, pipeline: egress, match: tcp.dst == 22, actions: ip.dscp = 4; next;}}`: nil,
	} {
		_, verdict := chain.Admit(conflict.Change{Put: read(t, document), Bounds: conflict.Bounds{Outside: map[string]bool{"routes": true}}})
		assert.Equal(t, want, kinds(verdict.Findings), document)
		assert.Equal(t, want == nil, verdict.Accepted, document)
	}
}
