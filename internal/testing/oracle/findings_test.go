package oracle_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/testing/oracle"
)

func TestFindingsAreTheOracles(t *testing.T) {
	rows, fates := tally[oracle.Row]{}, tally[oracle.ClaimFate]{}
	check(t, 500, func(t *rapid.T) {
		docs := generate(t, (*generator).chain)
		chain, report := admitAll(t, docs)
		twin := oracle.NewChain(docs...)
		judgement := twin.Judge(oracle.Universe(twin))

		requireFindings(t, judgement, chain)
		require.Equal(t, summaries(judgement.Findings), engineSummaries(report.Findings), "the report")
		hasError := slices.ContainsFunc(judgement.Findings, func(f oracle.Finding) bool { return f.Severity == oracle.Error })
		require.Equal(t, !hasError, report.Accepted, "the verdict")

		for _, f := range judgement.Findings {
			rows[f.Row]++
		}
		for fate := range judgement.Fates {
			fates[fate]++
		}
	})
	rows.requireAll(t, oracle.Rows...)
	fates.requireAll(t, oracle.ServedEarlier, oracle.ServedHere, oracle.Diverted, oracle.Ceded,
		oracle.Dropped, oracle.Rewritten, oracle.Taken)
}

// requireFindings also holds the engine to "no false alarm": the witness of
// every error is a packet that goes wrong.
func requireFindings(t require.TestingT, want *oracle.Judgement, chain *conflict.Chain) {
	findings := chain.Findings()
	require.Equal(t, summaries(want.Findings), engineSummaries(findings), "the findings")
	for _, f := range findings {
		if f.Severity == conflict.Error {
			require.True(t, want.IsWitness(f.Rule.String(), string(f.Kind), packetOf(t, f.Witness)),
				"nothing goes wrong for %s, the witness of: %s", f.Witness, summary(f))
		}
	}
}
