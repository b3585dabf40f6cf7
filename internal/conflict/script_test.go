package conflict_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/conflict"
)

func judge(t *testing.T, text string) (*conflict.Chain, []string) {
	t.Helper()
	chain, report := conflict.New().Admit(conflict.Change{Put: read(t, text)})
	return chain, summaries(report.Findings)
}

// exits returns where each way of a packet ends.
func exits(t *testing.T, chain *conflict.Chain, packet string) (ends []string) {
	t.Helper()
	trace, err := chain.Trace(packet)
	require.NoError(t, err)
	for _, way := range trace.Paths {
		ends = append(ends, way.End+" "+way.Port)
	}
	return ends
}

func installed(chain *conflict.Chain, txn, id string) bool {
	x, _ := chain.Explain(txn, id)
	return x.Installed
}

func TestMetersCountInSameActions(t *testing.T) {
	_, findings := judge(t, `
name: a
module: flows
priority: 1
shadowed: keep
rules:
- {id: all, match: ip4, actions: 'meter(100); flood;'}
- {id: same, match: tcp && ip4, actions: 'meter(100, 100); flood;'}
- {id: slower, match: udp && ip4, actions: 'meter(10); flood;'}
- {id: free, match: icmp4, actions: 'flood;'}
`)
	assert.ElementsMatch(t, []string{"note redundancy a/same shared", "warning shadowing a/slower dormant", "warning shadowing a/free dormant"}, findings)
}

const jumping = `
name: a
module: flows
priority: 2
rules:
- {id: jump, match: tcp, actions: 'next(2);'}
- {id: wall, stage: 1, match: '1', actions: 'drop;'}
- {id: past, stage: 2, match: tcp.dst == 80, actions: 'outport = "p2"; output;'}
---
name: b
module: flows
priority: 1
rules: [{id: rest, match: tcp, actions: 'outport = "p3"; output;', fallback: true}]
`

func TestRulesPastAJumpStayInstalled(t *testing.T) {
	chain, findings := judge(t, jumping)
	assert.Empty(t, findings)
	assert.True(t, installed(chain, "a", "past"))
	assert.True(t, installed(chain, "b", "rest"))
	assert.Equal(t, []string{"output p2"}, exits(t, chain, "tcp.dst == 80"))
	assert.Equal(t, []string{"output p3"}, exits(t, chain, "tcp.dst == 81"))

	chain, _ = chain.Admit(conflict.Change{Edits: []conflict.Edit{{Txn: "a", Remove: []string{"jump"}}}})
	assert.ElementsMatch(t, []string{"warning shadowing a/past dormant", "warning shadowing b/rest dormant"}, summaries(chain.Findings()))
	assert.False(t, installed(chain, "b", "rest"))
}

func TestEachCopyIsJudged(t *testing.T) {
	chain, findings := judge(t, `
name: a
module: flows
priority: 1
rules:
- {id: copy, match: '1', actions: 'outport = each("p1", "p2");'}
- {id: one, stage: 1, match: 'outport == "p1"', actions: 'drop;'}
- {id: two, stage: 1, match: 'outport == "p2"', actions: 'output;'}
- {id: three, stage: 1, match: 'outport == "p3"', actions: 'output;'}
`)
	assert.Equal(t, []string{"warning shadowing a/three dormant"}, findings)
	assert.Equal(t, []string{"drop ", "output p2"}, exits(t, chain, "ip4"))
}

func TestALookUpMayFindAnything(t *testing.T) {
	chain, findings := judge(t, `
name: a
module: flows
priority: 1
rules:
- {match: ip4 && eth.dst == 02:00:00:00:00:01, actions: 'get_arp(inport, ip4.dst); reg0 = 1; next;'}
- {id: ask, stage: 1, priority: 1, match: reg0 == 1 && eth.dst == 00:00:00:00:00:00, actions: 'arp { flood; };'}
- {id: send, stage: 1, match: reg0 == 1, actions: 'outport = "p2"; output;'}
`)
	assert.Empty(t, findings)
	assert.Equal(t, []string{"flood "}, exits(t, chain, "ip4 && eth.dst == 02:00:00:00:00:01"))
	assert.Equal(t, []string{"output p2"}, exits(t, chain, "ip4 && eth.dst == 02:00:00:00:00:01 && bound.mac == 02:00:00:00:00:09"))
}

func TestAShiftedRangeIsFollowedPortByPort(t *testing.T) {
	chain, findings := judge(t, `
name: a
module: flows
priority: 1
rules:
- {match: ip4.dst == 192.0.2.1 && tcp, actions: 'reg0 = 1; ct_dnat(10.0.0.1:8000; from = 9000..9009);'}
- {id: last, stage: 1, match: reg0 == 1 && tcp.dst == 8009, actions: 'outport = "p2"; output;'}
- {id: beyond, stage: 1, match: reg0 == 1 && tcp.dst == 8010, actions: 'outport = "p2"; output;'}
`)
	assert.Equal(t, []string{"warning shadowing a/beyond dormant", "warning service a/1 kept"}, findings)
	assert.Equal(t, []string{"output p2"}, exits(t, chain, "ip4.dst == 192.0.2.1 && tcp.dst == 9009"))
}

func TestAMirrorBreaksAnExpectedDrop(t *testing.T) {
	_, findings := judge(t, `
name: a
module: flows
priority: 1
rules: [{match: tcp, actions: 'clone { outport = "p9"; output; }; next;'}]
expect: [{id: tcp, match: tcp, drop: true}, {id: udp, match: udp, drop: true}]
`)
	assert.Equal(t, []string{"error expectation a/tcp rejected"}, findings)
}

const datapath = `
name: net
module: logical
priority: 100
spec:
  datapaths:
  - name: sw
    ports: [{name: a-port-with-a-long-name, bind: p1}, {name: b, bind: p2}]
    flows:
    - {id: web, table: 0, priority: 5, match: 'inport == "a-port-with-a-long-name" && tcp', actions: 'outport = "b"; output;'}
    - {id: tie, table: 0, priority: 5, match: 'tcp.dst == 22', actions: 'drop;'}
    - {id: out, pipeline: egress, table: 0, priority: 0, match: '1', actions: 'output;'}
`

func TestADatapathIsJudgedInsideAndForItsPorts(t *testing.T) {
	chain, report := conflict.New().Admit(conflict.Change{Put: read(t, datapath)})
	require.Equal(t, []string{"warning intersection net/tie split"}, summaries(report.Findings))
	assert.Contains(t, report.Findings[0].Witness, `inport == "a-port-with-a-long-name"`)
	assert.Equal(t, []string{"output p2"}, exits(t, chain, report.Findings[0].Witness))

	const route = "name: other\nmodule: flows\nrules: [{id: r, actions: 'flood;', match: 'inport == {\"p1\", \"p3\"} && arp'}]\npriority: "
	for priority, want := range map[string]string{
		"200": "error intersection net/bind:a-port-with-a-long-name rejected",
		"50":  "error intersection other/r rejected",
	} {
		_, report := chain.Admit(conflict.Change{Put: read(t, route+priority)})
		assert.Equal(t, []string{want}, summaries(report.Findings))
	}

	edited, _ := chain.Admit(conflict.Change{Edits: []conflict.Edit{{Txn: "net", Remove: []string{"web"}}}})
	assert.Empty(t, edited.Findings())
	assert.True(t, conflict.Compare(chain, edited, 5).Undecided, "a plan must not say that no traffic changes")
}
