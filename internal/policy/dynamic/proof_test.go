package dynamic_test

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/modules"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/support/halt"
)

// Host 5 must reach hosts 200 to 203. So it cannot be in "alone", nor in "from" while one of those is in "to".
const chain = `
- name: fw
  module: firewall
  priority: 2
  spec:
    default: allow
    dynamic_sets: {from: {within: 10.0.0.0/24}, to: {within: 10.0.0.0/24}, alone: {within: 10.0.0.0/24}}
    rules: [{action: deny, from: $from, to: $to}, {action: deny, from: $alone}]
  expect: {in_port: p1, from: 10.0.0.5, to: 10.0.0.200/30, protocol: tcp, reaches: p2}
- {name: switch, module: l2, priority: 1}`

func accepted(t *testing.T, chain string) *policy.Policy {
	registry, err := build.NewRegistry(modules.All()...)
	require.NoError(t, err)
	entries, err := policy.Read(registry, []policy.File{{Name: "chain", Content: []byte(chain)}})
	require.NoError(t, err)
	proposal, verdict, err := report.Judge(policy.Empty(), dynamic.Empty(), policy.Change{Put: entries})
	require.NoError(t, err)
	require.True(t, verdict.Accepted, verdict.Findings)
	return proposal.After
}

func TestAMemberIsRefusedThoughItsSupposedRuleIsTheDeclaredOne(t *testing.T) {
	for _, expected := range []string{"in_port: p1, reaches: p2", "reaches: 10.0.1.2", "in_port: p1, output: p2"} {
		for _, member := range []string{"10.0.0.0/24", "10.0.0.0/25", "10.0.0.5/32"} {
			p := accepted(t, `
- name: fw
  module: firewall
  priority: 2
  spec: {default: allow, dynamic_sets: {ban: {within: 10.0.0.0/24}}, rules: {action: deny, from: $ban}}
  expect: {from: 10.0.0.5, to: 10.0.1.2, protocol: tcp, `+expected+`}
- {name: out, module: flows, priority: 1, rules: {match: 'inport == "p1"', actions: 'outport = "p2"; output;'}}
- {name: switch, module: l2, priority: 0}`)
			state := dynamic.Empty()
			for i, prefix := range []string{"10.0.0.4/32", member} {
				edits, err := dynamic.Add(dynamic.Set{Txn: "fw", Name: "ban"}, 0, []netip.Prefix{netip.MustParsePrefix(prefix)})(p, state, time.Time{})
				require.NoError(t, err)
				var broken []policy.Breach
				state, broken = state.Admit(halt.Signal{}, p, edits)
				require.Equal(t, i == 1, broken != nil, "%s, with %s", prefix, expected)
			}
		}
	}
}

func TestAMemberIsRefusedJustIfItBreaksAnExpectation(t *testing.T) {
	p, state, random := accepted(t, chain), dynamic.Empty(), rand.New(rand.NewPCG(1, 2))
	holds := func(s *dynamic.State, set string, hosts ...byte) bool {
		return slices.ContainsFunc(hosts, func(n byte) bool { return s.Holds("fw", set, netip.AddrFrom4([4]byte{10, 0, 0, n})) })
	}
	refusals := 0
	for range 400 {
		set := dynamic.Set{Txn: "fw", Name: []string{"from", "to", "alone"}[random.IntN(3)]}
		host := []byte{4, 5, 6, 199, 200, 203, 204, byte(random.IntN(256))}[random.IntN(8)]
		member := []netip.Prefix{netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 0, 0, host}), 32-2*random.IntN(2))}
		draft := dynamic.Add(set, 0, member)
		if random.IntN(5) < 3 {
			draft = dynamic.Remove(set, member)
		}
		edits, err := draft(p, state, time.Time{})
		require.NoError(t, err)
		after := state.After(edits)
		breaks := holds(after, "alone", 5) || holds(after, "from", 5) && holds(after, "to", 200, 201, 202, 203)
		next, broken := state.Admit(halt.Signal{}, p, edits)
		require.Equal(t, breaks, broken != nil, "%v in %v", member, set)
		if breaks {
			refusals++
			continue
		}
		state = next
	}
	require.Greater(t, refusals, 10)
}

func TestRecordsAreRestoredAsTheyWereStored(t *testing.T) {
	at := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	edits := []dynamic.Edit{
		{New: &dynamic.Record{Set: dynamic.Set{Txn: "a b", Name: "s"}, Prefix: netip.MustParsePrefix("fd00::/8"), Expires: at, Life: time.Hour}},
		{New: &dynamic.Record{Set: dynamic.Set{Txn: "r", Name: dynamic.Leases}, Prefix: netip.MustParsePrefix("10.0.0.1/32"), Expires: at, Holder: &dynamic.Holder{MAC: [6]byte{2, 1}, Hostname: "pc"}}},
	}
	stored := map[string][]byte{
		"a b/s/fd00::/8":        []byte(`{"expires":"2030-01-02T03:04:05Z","life":3600000000000}`),
		"r/@leases/10.0.0.1/32": []byte(`{"expires":"2030-01-02T03:04:05Z","holder":{"mac":[2,1,0,0,0,0],"hostname":"pc"}}`),
	}
	require.Equal(t, stored, dynamic.Stored(edits))
	restored, err := dynamic.Restore(stored)
	require.NoError(t, err)
	for _, e := range edits {
		require.Equal(t, e.New, restored.Get(e.New.Set, e.New.Prefix))
	}
}
