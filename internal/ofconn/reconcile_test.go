package ofconn_test

import (
	"context"
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func groupTo(id, port uint32) wire.Group {
	return wire.Group{ID: id, Buckets: []wire.Bucket{{Weight: 1, Actions: wire.Output(port)}}}
}

func TestSyncSendsOnlyTheDifference(t *testing.T) {
	b := newBench(t)
	for _, group := range []string{
		"group_id=1,type=select,bucket=weight:1,output:1",
		"group_id=2,type=select,bucket=weight:1,output:1",
		"group_id=3,type=all",
		"group_id=9,type=all",
	} {
		b.br.Ofctl("add-group", group)
	}
	for _, flow := range []string{
		"priority=1 actions=group:1",
		"priority=2 actions=group:9",
		"priority=3 actions=write_metadata:1",
		"priority=9,tun_id=1 actions=NORMAL",
	} {
		b.br.Ofctl("add-flow", flow)
	}

	groups := []wire.Group{groupTo(1, 1), groupTo(2, 2), {ID: 3}, groupTo(4, 2)}
	flows := slices.Values([]wire.Flow{
		{Priority: 1, Actions: wire.ToGroup(1)},
		{Priority: 2, Actions: wire.ToGroup(4)},
		{Priority: 3},
		{Priority: 4, Goto: 1},
	})
	counts, err := b.sw.Sync(t.Context(), ofconn.Wanted{Flows: flows, Groups: groups})
	require.NoError(t, err)
	assert.Equal(t, ofconn.Counts{FlowsAdded: 1, FlowsChanged: 2, FlowsDeleted: 1, GroupsAdded: 1, GroupsChanged: 2, GroupsDeleted: 1}, counts)
	assert.Equal(t, []string{
		"priority=1 actions=group:1", "priority=2 actions=group:4", "priority=3 actions=drop", "priority=4 actions=goto_table:1",
	}, b.br.Flows())
	assert.Len(t, b.br.Groups(), 4)

	counts, err = b.sw.Sync(t.Context(), ofconn.Wanted{Flows: flows, Groups: groups})
	require.NoError(t, err)
	assert.Zero(t, counts)
	assert.Equal(t, ofconn.Counters{FlowMods: 4, GroupMods: 4}, b.sw.Counters())
}

func TestSyncRefusesTwoFlowsWithOneKey(t *testing.T) {
	b := newBench(t)
	_, err := b.sw.Sync(t.Context(), ofconn.Wanted{Flows: slices.Values([]wire.Flow{{Cookie: 1}, {Cookie: 2}})})
	require.EqualError(t, err, "two different flows are wanted as table=0,priority=0")
	counts, err := b.sw.Sync(t.Context(), ofconn.Wanted{Flows: slices.Values([]wire.Flow{{Cookie: 1}, {Cookie: 1}})})
	require.NoError(t, err)
	assert.Equal(t, ofconn.Counts{FlowsAdded: 1}, counts)
}

func TestSyncOfManyFlows(t *testing.T) {
	b := newBench(t)
	flows := manyFlows(20_000)
	counts, err := b.sw.Sync(t.Context(), ofconn.Wanted{Flows: slices.Values(flows[1:])})
	require.NoError(t, err)
	assert.Equal(t, ofconn.Counts{FlowsAdded: 19_999}, counts)
	counts, err = b.sw.Sync(t.Context(), ofconn.Wanted{Flows: slices.Values(flows[:19_998])})
	require.NoError(t, err)
	assert.Equal(t, ofconn.Counts{FlowsAdded: 1, FlowsDeleted: 2}, counts)
}

func TestAReplacedFlowKeepsItsCounters(t *testing.T) {
	b := newBench(t)
	require.NoError(t, b.sw.Apply(t.Context(), put(wire.Flow{Cookie: 1, Actions: wire.Output(2)})))
	b.br.Send("p1", ping)
	replacement := wire.Flow{Cookie: 2, Actions: wire.Output(wire.PortInPort)}
	require.NoError(t, b.sw.Apply(t.Context(), put(replacement)))
	assert.Equal(t, []string{"p1"}, ovstest.Ports(b.br.Send("p1", ping)))

	stats, err := b.sw.FlowStats(t.Context())
	require.NoError(t, err)
	require.Len(t, stats, 1)
	assert.Equal(t, replacement, stats[0].Flow)
	assert.EqualValues(t, 2, stats[0].Packets)
	assert.EqualValues(t, 2*len(ping), stats[0].Bytes)
}

func TestGroupsAreAddedOrModifiedAsNeeded(t *testing.T) {
	b := newBench(t)
	via := func(id uint32) []wire.Flow { return []wire.Flow{{Actions: wire.ToGroup(id)}} }
	for i, step := range []struct {
		delta ofconn.Delta
		port  string
	}{
		{ofconn.Delta{PutGroups: []wire.Group{groupTo(1, 2)}, PutFlows: via(1)}, "p2"},
		{ofconn.Delta{PutGroups: []wire.Group{groupTo(1, wire.PortInPort)}}, "p1"},
		{ofconn.Delta{PutGroups: []wire.Group{groupTo(2, 2)}, PutFlows: via(2), DeleteGroups: []uint32{1}}, "p2"},
		{ofconn.Delta{PutGroups: []wire.Group{groupTo(1, 2), groupTo(1, wire.PortInPort)}, PutFlows: via(1)}, "p1"},
	} {
		require.NoError(t, b.sw.Apply(t.Context(), step.delta), "step %d", i)
		assert.Equal(t, []string{step.port}, ovstest.Ports(b.br.Send("p1", ping)), "step %d", i)
	}
}

func TestAStagedChangeWaitsForCommit(t *testing.T) {
	b := newBench(t)
	delta := ofconn.Delta{PutGroups: []wire.Group{groupTo(1, 2)}, PutFlows: []wire.Flow{{Priority: 1}}}
	discarded, err := b.sw.Stage(t.Context(), delta)
	require.NoError(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, b.sw.Apply(ctx, delta), context.DeadlineExceeded, "one change at a time")
	discarded.Discard()
	require.Error(t, discarded.Commit(t.Context()))

	committed, err := b.sw.Stage(t.Context(), delta)
	require.NoError(t, err)
	assert.Empty(t, b.br.Flows())
	require.NoError(t, committed.Commit(t.Context()))
	committed.Discard()
	assert.Equal(t, []string{"priority=1 actions=drop"}, b.br.Flows())
	assert.NoError(t, b.sw.Apply(t.Context(), ofconn.Delta{}))
}

func TestABundleThatExpiredIsSentAgain(t *testing.T) {
	b := newBench(t)
	b.lab.Vsctl("set", "Open_vSwitch", ".", "other_config:bundle-idle-timeout=1")
	bundle, err := b.sw.Stage(t.Context(), put(wire.Flow{Priority: 1}))
	require.NoError(t, err)
	// An idle switch looks for stale bundles only when something wakes it.
	ovstest.WaitFor(t, "the bundle to expire", func() bool {
		b.lab.Appctl("version")
		return b.logged("OFPBFC_TIMEOUT")
	})
	require.NoError(t, bundle.Commit(t.Context()))
	assert.Equal(t, []string{"priority=1 actions=drop"}, b.br.Flows())
}

func TestARefusalChangesNothing(t *testing.T) {
	b := newBench(t)
	b.lab.Vsctl("--id=@t", "create", "Flow_Table", "flow_limit=1", "overflow_policy=refuse", "--", "set", "Bridge", "br0", "flow_tables:5=@t")
	old := wire.Flow{Table: 5, Priority: 1}
	require.NoError(t, b.sw.Apply(t.Context(), put(old)))
	before := b.br.Flows()

	for want, bad := range map[string]wire.Flow{
		"table=5,priority=2 actions=drop: the flow table is full (OFPFMFC_TABLE_FULL)": {Table: 5, Priority: 2},
		"table=0,priority=0 actions=group:7: an action names a group that does not exist (OFPBAC_BAD_OUT_GROUP)": {
			Actions: wire.ToGroup(7),
		},
		"table=0,priority=0,tcp_dst=80 actions=drop: the match tests a field without testing for its protocol (OFPBMC_BAD_PREREQ)": {
			Match: wire.NewMatch(wire.Exact(wire.TCPDst, wire.Uint(80))),
		},
	} {
		err := b.sw.Apply(t.Context(), ofconn.Delta{
			PutGroups: []wire.Group{groupTo(1, 1)},
			PutFlows:  []wire.Flow{{Priority: 8}, bad, {Priority: 9}},
		})
		var refused *ofconn.RefusedError
		require.ErrorAs(t, err, &refused)
		assert.EqualError(t, err, "the switch refused to add flow "+want)
		assert.NotErrorIs(t, err, ofconn.ErrDisconnected)
		assert.Equal(t, before, b.br.Flows())
		assert.Empty(t, b.br.Groups())
	}

	assert.NoError(t, b.sw.Apply(t.Context(), ofconn.Delta{
		PutGroups:   []wire.Group{groupTo(1, 1)},
		DeleteFlows: []wire.FlowKey{old.Key()},
		PutFlows:    []wire.Flow{{Table: 5, Priority: 2}},
	}), "a delete makes room in the same bundle")
}

func TestThousandsOfRefusalsDoNotStallAnInstall(t *testing.T) {
	b := newBench(t)
	flows := manyFlows(50_000)
	for i := range flows {
		flows[i].Actions = wire.Set(wire.TCPDst, wire.Uint(80))
	}
	var refused *ofconn.RefusedError
	require.ErrorAs(t, b.sw.Apply(t.Context(), put(flows...)), &refused)
	assert.Equal(t, wire.AddFlow(flows[0]), refused.Mod)
}

func TestAnOversizedFlowIsNotSent(t *testing.T) {
	b := newBench(t)
	huge := wire.Flow{Actions: wire.Actions(strings.Repeat(string(wire.Output(1)), 5000))}
	require.ErrorIs(t, b.sw.Apply(t.Context(), put(wire.Flow{Priority: 1}, huge)), wire.ErrTooLarge)
	assert.Zero(t, b.sw.Counters())
	assert.NoError(t, b.sw.Apply(t.Context(), put(wire.Flow{Priority: 1})))
}

var benchFlows = flag.Int("flows", 100_000, "how many flows the benchmarks install")

func BenchmarkInstall(b *testing.B) {
	bench, flows := newBench(b), manyFlows(*benchFlows)
	for b.Loop() {
		_, err := bench.sw.Sync(b.Context(), ofconn.Wanted{Flows: slices.Values(flows)})
		require.NoError(b, err)
		b.StopTimer()
		bench.br.Ofctl("del-flows")
		b.StartTimer()
	}
	b.ReportMetric(float64(b.N*len(flows))/b.Elapsed().Seconds(), "flows/s")
}

func BenchmarkSyncUnchanged(b *testing.B) {
	bench, flows := newBench(b), manyFlows(*benchFlows)
	require.NoError(b, bench.sw.Apply(b.Context(), put(flows...)))
	for b.Loop() {
		counts, err := bench.sw.Sync(b.Context(), ofconn.Wanted{Flows: slices.Values(flows)})
		require.NoError(b, err)
		require.Zero(b, counts)
	}
}
