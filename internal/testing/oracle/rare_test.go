package oracle_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/oracle"
)

// These cases are too rare for the default number of random ones to reach.

func listed(name string, priority int, after []string, matchesAndActions ...string) oracle.Document {
	d := oracle.Document{Name: name, Priority: priority, After: after, Shadowed: oracle.Keep}
	for i := 0; i < len(matchesAndActions); i += 2 {
		d.Rules = append(d.Rules, oracle.RuleText{ID: unusedID(d), Match: matchesAndActions[i], Actions: matchesAndActions[i+1]})
	}
	return d
}

func TestAnUnexpectedEditIsFollowedThroughAnExpectedSwap(t *testing.T) {
	docs := documents{
		listed("copy", 3, nil, "1", "ip4.dst = ip4.src; next;"),
		listed("swap", 2, nil, "1", "ip4.src <-> ip4.dst; next;"),
		listed("route", 1, []string{"swap"}, "ip4.src == 10.1.0.1", `outport = "p1"; output;`),
	}
	twin := oracle.NewChain(docs...)
	want := twin.Judge(oracle.Universe(twin))
	require.Equal(t, []string{"error dependency route/r0 rejected"}, summaries(want.Findings))
	chain, _ := admitAll(t, docs)
	requireFindings(t, want, chain)
}

func TestPacketsDroppedEarlierGoWrongOnceNoOtherIsServed(t *testing.T) {
	live := documents{
		listed("first", 2, nil,
			"ip4.src == 10.1.0.1", "next;", "ip4.src == 10.2.0.0/16", "drop;", "1", `outport = "p2"; output;`),
		listed("second", 1, nil, "0", "drop;", "1", "flood;"),
	}
	c := change{put: documents{listed("second", 1, nil, "ip4.src == 10.1.0.1", "drop;", "1", "flood;")}}
	require.Equal(t, oracle.WorsensAnError, oracle.Decide(live, c.appliedTo(live)))
	chain, _ := admitAll(t, live)
	_, report := chain.Admit(c.forEngine(t, live))
	require.False(t, report.Accepted)
}
