package txn

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A heavyChange takes as long to judge as its test likes.
type heavyChange struct {
	// began gets a value as each judgement starts. The first waits for finish to be closed.
	began, finish chan struct{}
	answered      chan answer
}

func startHeavy(ctx context.Context, r *rig, request Request) *heavyChange {
	h := &heavyChange{make(chan struct{}, 64), make(chan struct{}), make(chan answer, 1)}
	change, err := r.read(ctx, request)
	require.NoError(r.t, err)
	go func() {
		verdict, err := r.write(ctx, &job{draft: func(_ *policy.Policy, signal halt.Signal) (policy.Change, error) {
			h.began <- struct{}{}
			select {
			case <-h.finish:
			case <-signal.Done():
			}
			return change, nil
		}})
		h.answered <- answer{verdict, err}
	}()
	<-h.began
	return h
}

func (h *heavyChange) end() (*client.Report, error) {
	close(h.finish)
	a := <-h.answered
	return a.verdict, a.err
}

func file(text string) Request {
	return Request{Files: []policy.File{{Name: "test.yaml", Content: []byte(text)}}}
}

func deny(priority int, address string) string {
	return fmt.Sprintf("{name: block, module: firewall, priority: %d, spec: {default: allow, rules: [{action: deny, to: %s}]}}", priority, address)
}

func TestADenyGoesAheadOfAHeavyChange(t *testing.T) {
	r, _, bridge := batchRig(t)
	r.judgingSlice = time.Millisecond
	r.accepted(r.Apply(t.Context(), forward("first", 5, "p2", "10.0.0.1", "10.0.0.9")))
	heavy := startHeavy(t.Context(), r, forward("heavy", 40, "p1", "10.0.0.2", "10.0.0.3"))

	require.EqualValues(t, 2, r.accepted(r.put(deny(900, "[10.0.0.1, 10.0.0.2]"))).Revision)
	require.Empty(t, delivers(bridge, "10.0.0.1"))

	verdict := r.accepted(heavy.end())
	require.EqualValues(t, 3, verdict.Revision)
	require.Contains(t, verdict.Findings[0].By[0], "block/", "it is judged with the deny")
	for address, ports := range map[string][]string{"10.0.0.1": nil, "10.0.0.2": nil, "10.0.0.3": {"p1"}, "10.0.0.9": {"p2"}} {
		require.ElementsMatch(t, ports, delivers(bridge, address), address)
	}
	r.restart()
	require.Zero(t, r.flowMods(0xa), "the switch has what the store gives")
}

func TestAHeavyChangeIsRefusedForWhatWentAhead(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	r.judgingSlice = time.Millisecond
	heavy := startHeavy(t.Context(), r, forward("heavy", 40, "p1", "10.0.0.2"))
	r.accepted(r.put(deny(10, "10.0.0.2")))
	verdict, err := heavy.end()
	require.NoError(t, err)
	require.False(t, verdict.Accepted)
	require.Nil(t, r.Policy().Entry("heavy"))
}

func TestAChangeThatIsAlwaysOvertakenStillEnds(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	r.judgingSlice = time.Microsecond
	heavy := startHeavy(t.Context(), r, balancers(3))
	close(heavy.finish)
	for i := 0; len(heavy.answered) == 0; i++ {
		r.accepted(r.put(deny(900, fmt.Sprintf("10.77.%d.%d", i/256%256, i%256))))
	}
	a := <-heavy.answered
	r.accepted(a.verdict, a.err)
}

func TestNothingIsStoredForAChangeThatIsGivenUp(t *testing.T) {
	for name, slice := range map[string]time.Duration{"while the writer waits": time.Hour, "once it is set aside": 0} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 0)
			r.judgingSlice = slice
			ctx, cancel := context.WithCancel(t.Context())
			heavy := startHeavy(ctx, r, forward("heavy", 40, "p1", "10.0.0.2"))
			cancel()
			require.ErrorIs(t, (<-heavy.answered).err, context.Canceled)
			require.Zero(t, r.Policy().Revision)
			require.Empty(t, r.queries.History(client.HistoryFilter{}).Revisions)
			require.Equal(t, []answer{{nil, context.Canceled}}, r.outcomes.ended)
		})
	}
}

func TestAChangeLeavesTheQueueAtItsDeadline(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	r.judgingSlice = time.Hour
	heavy := startHeavy(t.Context(), r, forward("heavy", 40, "p1", "10.0.0.2"))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := r.Apply(ctx, forward("late", 30, "p1", "10.0.0.3"))
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.EqualValues(t, 1, r.accepted(heavy.end()).Revision)
	require.Nil(t, r.Policy().Entry("late"))
}

func TestClosingEndsAChangeThatIsSetAside(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	r.judgingSlice = 0
	heavy := startHeavy(t.Context(), r, forward("heavy", 40, "p1", "10.0.0.2"))
	r.Close()
	ovstest.WaitFor(t, "an answer", func() bool { return len(heavy.answered) > 0 })
	require.ErrorIs(t, (<-heavy.answered).err, ErrClosed)
}

// balancers are so many documents of 20 services each.
func balancers(n int) Request {
	var text strings.Builder
	for team := range n {
		fmt.Fprintf(&text, "---\nname: lb%d\nmodule: lb\npriority: %d\nspec:\n  services:\n", team, 200+team)
		for i := range 20 {
			fmt.Fprintf(&text, "  - {vip: 10.9.%d.%d, port: 80, backends: [10.1.%[1]d.%[2]d, 10.2.%[1]d.%[2]d]}\n", team, i+1)
		}
	}
	return file(text.String())
}

// Each phase is asked by itself, as an earlier one would hide that it does not stop.
func TestEveryPhaseStopsAtTheSignal(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	r.accepted(r.Apply(t.Context(), forward("live", 5, "p1", "10.0.0.1")))
	p := r.Policy()
	propose := func(signal halt.Signal) *policy.Proposal {
		change, err := r.read(t.Context(), balancers(1))
		require.NoError(t, err)
		change.Halt = signal
		proposal, err := p.Propose(change)
		require.NoError(t, err)
		return proposal
	}
	for name, phase := range map[string]func(signal halt.Signal, cancel func()){
		"build": func(s halt.Signal, cancel func()) {
			cancel()
			_, _ = p.Read(r.config.Registry.Until(s), balancers(1).Files)
		},
		"judge":   func(s halt.Signal, cancel func()) { cancel(); propose(s) },
		"compile": func(s halt.Signal, cancel func()) { judged := propose(s); cancel(); _ = judged.Compile() },
		"plan": func(s halt.Signal, cancel func()) {
			judged := propose(s)
			require.NoError(t, judged.Compile())
			cancel()
			report.Plans(judged)
		},
		"trace": func(s halt.Signal, cancel func()) {
			cancel()
			_, _ = report.Trace(s, p, report.Tracing{TraceRequest: client.TraceRequest{Packet: "ip4.dst == 10.0.0.1"}})
		},
		"explain": func(s halt.Signal, cancel func()) { cancel(); _, _ = report.Explain(s, p, "live/1", "") },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		err := halt.Run(ctx, func(signal halt.Signal) error {
			phase(signal, cancel)
			return nil
		})
		require.ErrorIs(t, err, context.Canceled, name)
	}
}
