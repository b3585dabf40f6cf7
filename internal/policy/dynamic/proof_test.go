package dynamic_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/modules"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/module"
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

func judge(t *testing.T, p *policy.Policy, s *dynamic.State, change policy.Change, documents string) (*policy.Policy, *client.Report) {
	registry, err := build.NewRegistry(modules.All()...)
	require.NoError(t, err)
	change.Put, err = policy.Read(registry, []policy.File{{Name: "chain", Content: []byte(documents)}})
	require.NoError(t, err)
	proposal, verdict, err := report.Judge(p, s, change)
	require.NoError(t, err)
	return proposal.After, verdict
}

func accepted(t *testing.T, documents string) *policy.Policy {
	p, verdict := judge(t, policy.Empty(), dynamic.Empty(), policy.Change{}, documents)
	require.True(t, verdict.Accepted, verdict.Findings)
	return p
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
				var broken []policy.Breach
				state, broken = add(t, p, state, "ban", prefix)
				require.Equal(t, i == 1, broken != nil, "%s, with %s", prefix, expected)
			}
		}
	}
}

// With both members or neither, the packet is dropped. It gets out once the second has expired.
func TestMembersAreRefusedIfOneExpiryWouldBreakAnExpectation(t *testing.T) {
	for _, expected := range []string{"drop: true", "never_reaches: p2"} {
		for second, refused := range map[string]bool{"{from: $x, action: deny}": true, "{action: deny}": false} {
			p := accepted(t, `
- name: fw
  module: firewall
  priority: 2
  spec:
    default: allow
    stateful: false
    dynamic_sets: {x: {within: 0.0.0.0/0}}
    rules: [{in_port: p1, from: $x, action: allow}, {in_port: p1, action: deny}, `+second+`]
  expect: {in_port: p1, from: 10.0.0.5, protocol: tcp, `+expected+`}
- name: out
  module: flows
  priority: 1
  rules:
  - {match: 'inport == "p1" && ip4', actions: 'ip4.src = 10.0.0.9; outport = "@loop"; output;'}
  - {match: 'ip4', actions: 'outport = "p2"; output;'}`)
			for _, members := range [][]string{{"10.0.0.5/32", "10.0.0.9/32"}, {"0.0.0.0/0"}} {
				_, broken := add(t, p, dynamic.Empty(), "x", members...)
				require.Equal(t, refused, broken != nil, "%s, with %s and %s", members, expected, second)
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

func add(t *testing.T, p *policy.Policy, s *dynamic.State, set string, prefixes ...string) (*dynamic.State, []policy.Breach) {
	var members []netip.Prefix
	for _, prefix := range prefixes {
		members = append(members, netip.MustParsePrefix(prefix))
	}
	edits, err := dynamic.Add(dynamic.Set{Txn: "fw", Name: set}, 0, members)(p, s, time.Time{})
	require.NoError(t, err)
	return s.Admit(halt.Signal{}, p, edits)
}

func expecting(name string, host int) string {
	return fmt.Sprintf("\n- {name: %s, module: flows, priority: %d, rules: [], expect: {in_port: p1, from: 10.0.0.%[2]d, to: 10.0.0.200, protocol: tcp, reaches: p2}}", name, host)
}

func TestOneStandingBreachExcusesNoOther(t *testing.T) {
	p, s := accepted(t, chain), dynamic.Empty()
	s, _ = add(t, p, s, "alone", "10.0.0.77/32")
	s, _ = add(t, p, s, "alone", "10.0.0.88/32")
	p, _ = judge(t, p, s, policy.Change{Undoes: true}, expecting("x", 77)) // as the end of a trial may bring back
	_, verdict := judge(t, p, s, policy.Change{}, expecting("y", 88))
	require.False(t, verdict.Accepted)
	_, verdict = judge(t, p, s, policy.Change{}, expecting("y", 99))
	require.True(t, verdict.Accepted)
	s, broken := add(t, p, s, "from", "10.0.0.5/32")
	require.Empty(t, broken)
	_, broken = add(t, p, s, "to", "10.0.0.200/32")
	require.Len(t, broken, 1)
}

func TestAPlanThatShrinksASetProvesNothingOfItsOtherMembers(t *testing.T) {
	plain := strings.Replace(chain, "  expect:", "  # expect:", 1)
	p, s := accepted(t, plain), dynamic.Empty()
	s, _ = add(t, p, s, "alone", "10.0.0.77/32")
	s, _ = add(t, p, s, "alone", "10.0.0.130/32")
	_, verdict := judge(t, p, s, policy.Change{}, strings.ReplaceAll(plain, "10.0.0.0/24", "10.0.0.128/25")+expecting("x", 77))
	require.True(t, verdict.Accepted, "the member would go")
	_, verdict = judge(t, p, s, policy.Change{}, expecting("x", 77))
	require.False(t, verdict.Accepted)
}

func TestALateReleaseLeavesTheNextHolderAlone(t *testing.T) {
	p, s, now := accepted(t, chain), dynamic.Empty(), time.Now()
	lease := func(host byte) module.Lease {
		return module.Lease{Address: netip.MustParseAddr("10.0.0.10"), MAC: module.MAC{2, host}, Expires: now.Add(time.Hour)}
	}
	for _, draft := range []dynamic.Draft{dynamic.Grant("fw", lease(1)), dynamic.Release("fw", lease(1)), dynamic.Grant("fw", lease(2)), dynamic.Release("fw", lease(1))} {
		edits, err := draft(p, s, now)
		require.NoError(t, err)
		s = s.After(edits)
	}
	require.Equal(t, lease(2).MAC, s.Leases("fw")[0].MAC)
}

func TestRecordsAreRestoredAsTheyWereStored(t *testing.T) {
	at := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	edits := []dynamic.Edit{
		{New: &dynamic.Record{Set: dynamic.Set{Txn: "a b", Name: "s"}, Prefix: netip.MustParsePrefix("fd00::/8"), Expires: at}},
		{New: &dynamic.Record{Set: dynamic.Set{Txn: "r", Name: dynamic.Leases}, Prefix: netip.MustParsePrefix("10.0.0.1/32"), Expires: at, Holder: &dynamic.Holder{MAC: [6]byte{2, 1}, Hostname: "pc"}}},
	}
	stored := map[string][]byte{
		"a b/s/fd00::/8":        []byte(`{"expires":"2030-01-02T03:04:05Z"}`),
		"r/@leases/10.0.0.1/32": []byte(`{"expires":"2030-01-02T03:04:05Z","holder":{"mac":[2,1,0,0,0,0],"hostname":"pc"}}`),
	}
	require.Equal(t, stored, dynamic.Stored(edits))
	restored, err := dynamic.Restore(stored)
	require.NoError(t, err)
	for _, e := range edits {
		require.Equal(t, e.New, restored.Get(e.New.Set, e.New.Prefix))
	}
}
