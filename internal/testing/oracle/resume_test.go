package oracle_test

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/testing/oracle"
)

// Each change is first judged on a chain that is some changes old, as if those had overtaken it.
func TestAResumedChangeIsJudgedAgainstWhatIsLive(t *testing.T) {
	verdicts := tally[oracle.Verdict]{}
	check(t, 70, func(t *rapid.T) {
		program, installed := compile.Empty(), flowTable{}
		chains, lives := []*conflict.Chain{conflict.New()}, []documents{nil}
		for _, c := range generate(t, (*generator).history) {
			now := len(chains) - 1
			then := max(0, now-rapid.IntRange(1, 3).Draw(t, "overtaken by"))
			ahead, _ := chains[then].Admit(c.limitedTo(lives[then]).forEngine(t, lives[then]))
			is := c.appliedTo(lives[now])
			catchUp := change{put: is}
			for _, txn := range ahead.Transactions() {
				if is.index(txn.Name) < 0 {
					catchUp.delete = append(catchUp.delete, txn.Name)
				}
			}
			chain, report := chains[now].Resume(c.limitedTo(lives[now]).forEngine(t, lives[now]), ahead, catchUp.forEngine(t, nil))

			want := oracle.Decide(lives[now], is, c.submitted()...)
			require.Equal(t, want.Accepted(), report.Accepted, "%s; reported %q", want, engineSummaries(report.Findings))
			verdicts[want]++
			scratch, _ := admitAll(t, is)
			require.Equal(t, stateOf(t, scratch), stateOf(t, chain))
			if !report.Accepted && !c.forced {
				continue
			}

			next, diff, err := program.Next(chain)
			require.NoError(t, err)
			installed.apply(t, diff)
			restarted, err := compile.Restore(scratch, maps.All(maps.Collect(next.Layout())))
			require.NoError(t, err)
			requireSameFlows(t, flowsOf(t, restarted), installed, "after the diff")
			program, chains, lives = next, append(chains, chain), append(lives, is)
		}
	})
	verdicts.requireAll(t, oracle.Clean, oracle.ErrorsStand, oracle.RemovalUncovers, oracle.BringsInError, oracle.WorsensAnError)
}
