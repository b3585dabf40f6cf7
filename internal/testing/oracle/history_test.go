package oracle_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/testing/oracle"
)

// A transition is one change of a history, as the engine took it.
type transition struct {
	change
	was, is documents
	chain   *conflict.Chain
	report  conflict.Verdict
	// kept says that the history goes on from chain.
	kept bool
}

// replay takes a random history through the engine.
func replay(t *rapid.T, visit func(transition)) {
	var live documents
	chain := conflict.New()
	for i, c := range generate(t, (*generator).history) {
		t.Logf("change %d", i)
		step := transition{change: c.limitedTo(live), was: live, is: c.appliedTo(live)}
		step.chain, step.report = chain.Admit(step.forEngine(t, live))
		step.kept = step.report.Accepted || c.forced
		if visit(step); step.kept {
			live, chain = step.is, step.chain
		}
	}
}

func TestVerdictsAreTheOraclesOverAHistory(t *testing.T) {
	verdicts := tally[oracle.Verdict]{}
	check(t, 70, func(t *rapid.T) {
		replay(t, func(step transition) {
			want := oracle.Decide(step.was, step.is, step.submitted()...)
			require.Equal(t, want.Accepted(), step.report.Accepted, "%s; reported %q", want, engineSummaries(step.report.Findings))
			if !step.report.Accepted {
				require.NotEmpty(t, step.report.Findings)
				require.Equal(t, conflict.Error, step.report.Findings[0].Severity, "a rejection names its error")
			}
			verdicts[want]++
		})
	})
	verdicts.requireAll(t, oracle.Clean, oracle.ErrorsStand, oracle.RemovalUncovers, oracle.BringsInError, oracle.WorsensAnError)
}

// A witness that was kept from an earlier chain may have gone stale.
func TestFindingsAndFatesAreTheOraclesOverAHistory(t *testing.T) {
	check(t, 25, func(t *rapid.T) {
		replay(t, func(step transition) {
			twin := oracle.NewChain(step.is...)
			requireFindings(t, twin.Judge(oracle.Universe(twin)), step.chain)
			requireSettledFates(t, twin, step.chain)
		})
	})
}

func TestIncrementalStateIsThatFromScratch(t *testing.T) {
	check(t, 50, func(t *rapid.T) {
		replay(t, func(step transition) {
			scratch, _ := admitAll(t, step.is)
			require.Equal(t, stateOf(t, scratch), stateOf(t, step.chain))
		})
	})
}

// A state is all that a chain knows, but for which witnesses and covers it found.
type state struct {
	Findings, Installed, Settled, Sharers []string
}

func stateOf(t *rapid.T, chain *conflict.Chain) (s state) {
	for _, f := range chain.Findings() {
		s.Findings = append(s.Findings, summary(f))
	}
	for _, txn := range chain.Transactions() {
		for r := range chain.Rules(txn.Name) {
			explanation, found := chain.Explain(txn.Name, r.ID)
			require.True(t, found)
			if explanation.Installed {
				s.Installed = append(s.Installed, explanation.Rule.String())
			}
		}
	}
	for _, table := range chain.Tables() {
		for _, settled := range table.Settled() {
			s.Settled = append(s.Settled, fmt.Sprint(chain.Ref(settled.Entry), " does ", settled.Does.Edits, settled.Does.End))
		}
	}
	for owner, sharers := range chain.Sharers() {
		for _, sharer := range sharers {
			s.Sharers = append(s.Sharers, fmt.Sprint(owner, " serves ", sharer))
		}
	}
	slices.Sort(s.Sharers)
	return s
}
