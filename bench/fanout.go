package main

import (
	"fmt"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// fanoutRules is the size of the change that goes to every switch.
const fanoutRules = 100

// A fanoutJob is a number of bridges. They share one ovs-vswitchd, which commits for one at a time.
type fanoutJob struct{ switches int }

type fanoutResult struct {
	took, judging float64
	// judged is how many chains a change is judged for.
	judged float64
}

func compareFanout(b *bench) {
	job := fanoutJob{b.scaled(200, 1, 2)}
	many := &side[fanoutResult]{name: fmt.Sprint(job.switches, " switches"), measure: job.measure}
	one := &side[fanoutResult]{name: "one switch", measure: fanoutJob{1}.measure}
	alternate(b, many, one)

	took := func(r fanoutResult) float64 { return r.took }
	c := compare(b.table, fmt.Sprintf("One change of %d rules", fanoutRules), many, one)
	c.row("time", seconds, bar{}, took)
	b.table.row("time a switch", seconds, many.figure(func(r fanoutResult) float64 { return r.took / float64(job.switches) }), one.figure(took), atMost(2))
	c.row("times judged", count, noMoreThan(1), func(r fanoutResult) float64 { return r.judged })
	c.row("time to judge", seconds, bar{}, func(r fanoutResult) float64 { return r.judging })
}

func (j fanoutJob) measure(t *trial) (r fanoutResult) {
	lab := t.startLab()
	c := t.startController(lab.Path("openflow.sock"))
	bridges := make([]*bridge, j.switches)
	for i := range bridges {
		bridges[i] = &bridge{Bridge: lab.Bridge(fmt.Sprint("br", i), ovstest.BridgeOptions{DatapathID: uint64(i + 1)}), t: t, lab: lab}
		bridges[i].Connect(c.openflow)
	}
	c.awaitSync(j.switches)

	// Each change replaces all the rules of the one before.
	document := func(k int) string {
		return flowsDocument("blocked", 500, list(fanoutRules, ",\n", func(i int) string {
			return fmt.Sprintf(`{"match": "ip4.src == 10.%d.%d.1", "actions": "drop;"}`, k, i)
		}))
	}
	c.submit(document(maxRepeats))
	plan, err := c.client.Plan(t.ctx, change(document(0)))
	require.NoError(t, err)

	judged := func() (times, took float64) {
		const series = `flowpact_change_duration_seconds_%s{phase="judge"}`
		return c.metric(fmt.Sprintf(series, "count")), c.metric(fmt.Sprintf(series, "sum"))
	}
	timesBefore, tookBefore := judged()
	r.took = c.step(fmt.Sprint("fanout-", j.switches), func() float64 {
		return t.repeat(func(k int) float64 { return c.submit(document(k)) })
	})
	for _, b := range bridges {
		require.EqualValues(t, fanoutRules, b.count(fmt.Sprintf("ip,nw_src=10.%d.0.0/16", t.repeats-1)), b.Name)
	}
	times, took := judged()
	r.judged, r.judging = max(float64(len(plan.Plans)), (times-timesBefore)/float64(t.repeats)), (took-tookBefore)/float64(t.repeats)
	return r
}
