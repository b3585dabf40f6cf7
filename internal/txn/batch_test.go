package txn

import (
	"context"
	"fmt"
	"net/netip"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/switchd/fleet"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

type answer struct {
	verdict *client.Report
	err     error
}

// together lines requests up in order behind a busy writer, and then lets them go.
func together(t testing.TB, m *Writer, requests ...Request) []answer {
	answers := make([]answer, len(requests))
	var asking sync.WaitGroup
	release := m.jobs.Hold()
	for i, request := range requests {
		asking.Go(func() { answers[i].verdict, answers[i].err = m.Apply(context.Background(), request) })
		ovstest.WaitFor(t, "a request to queue", func() bool {
			return m.jobs.Len() > i
		})
	}
	release()
	asking.Wait()
	return answers
}

// forward is a transaction that outputs what goes to some addresses.
func forward(name string, priority int, port string, addresses ...string) Request {
	text := fmt.Sprintf("name: %s\nmodule: flows\npriority: %d\nrules:\n", name, priority)
	for _, address := range addresses {
		text += fmt.Sprintf("- {match: ip4.dst == %s, actions: 'outport = %q; output;'}\n", address, port)
	}
	return Request{Files: []policy.File{{Name: name + ".yaml", Content: []byte(text)}}}
}

func batchRig(t *testing.T) (*rig, *ovstest.Lab, *ovstest.Bridge) {
	t.Parallel()
	r, lab := newRig(t, 0), ovstest.Start(t)
	bridge := lab.Bridge("a", ovstest.BridgeOptions{DatapathID: 0xa, Ports: []string{"in-a", "p1", "p2"}})
	r.attach(bridge)
	r.batchWindow, r.judgingSlice = time.Hour, time.Hour // However busy the machine is, they fit in one batch.
	return r, lab, bridge
}

func TestWaitingChangesShareACommit(t *testing.T) {
	r, _, bridge := batchRig(t)
	r.accepted(r.Apply(t.Context(), forward("zero", 5, "p1", "10.0.0.9")))
	commits := r.disk.commits.Load()
	answers := together(t, r.Writer,
		forward("one", 40, "p1", "10.0.0.1"),
		forward("clash", 30, "p2", "10.0.0.1"),
		forward("two", 20, "p2", "10.0.0.2"),
		Request{Delete: []string{"unknown"}},
		forward("two", 20, "p2", "10.0.0.2", "10.0.7.7"),
		Request{Delete: []string{"zero"}})

	require.EqualValues(t, 1, r.disk.commits.Load()-commits)
	require.False(t, answers[1].verdict.Accepted, "it is judged against the one before it")
	require.ErrorAs(t, answers[3].err, new(*policy.NotFoundError))
	for i, revision := range map[int]uint64{0: 2, 2: 3, 4: 4, 5: 5} {
		require.Equal(t, revision, r.accepted(answers[i].verdict, answers[i].err).Revision)
	}
	require.Equal(t, client.Counts{Added: 1}, answers[4].verdict.Switches[0].Flows)
	require.Len(t, r.queries.History(client.HistoryFilter{}).Revisions, 5)
	for address, ports := range map[string][]string{"10.0.0.1": {"p1"}, "10.0.0.2": {"p2"}, "10.0.7.7": {"p2"}, "10.0.0.9": nil} {
		require.ElementsMatch(t, ports, delivers(bridge, address), address)
	}
	r.restart()
	require.Zero(t, r.flowMods(0xa), "the switch has what the store gives")
}

// limitFlows leaves no room for the flows of scattered.
func limitFlows(lab *ovstest.Lab, bridge *ovstest.Bridge) {
	limit := []string{"--id=@t", "create", "Flow_Table", "flow_limit=8", "overflow_policy=refuse", "--", "set", "Bridge", bridge.Name}
	for table := range 254 {
		limit = append(limit, "flow_tables:"+strconv.Itoa(table)+"=@t")
	}
	lab.Vsctl(limit...)
}

func scattered() (many []string) {
	for i := range 20 {
		many = append(many, fmt.Sprintf("10.0.%d.%d", 3*i, 2+5*i))
	}
	return many
}

func TestRefusedBatchIsTriedOneByOne(t *testing.T) {
	r, lab, bridge := batchRig(t)
	limitFlows(lab, bridge)
	many := scattered()
	answers := together(t, r.Writer,
		forward("one", 40, "p1", "10.0.0.1"),
		forward("large", 30, "p1", many...),
		forward("clashes-with-large", 20, "p2", many[0]))

	require.ErrorAs(t, answers[1].err, new(*fleet.RefusedError))
	require.EqualValues(t, 1, r.accepted(answers[0].verdict, answers[0].err).Revision)
	require.EqualValues(t, 2, r.accepted(answers[2].verdict, answers[2].err).Revision)
	require.Equal(t, []string{"p2"}, delivers(bridge, many[0]))
	r.restart()
	var names []string
	for _, revision := range r.queries.History(client.HistoryFilter{}).Revisions {
		names = append(names, revision.Documents[0].Name)
	}
	require.Equal(t, []string{"clashes-with-large", "one"}, names)
	require.Zero(t, r.flowMods(0xa))
}

// What a switch is sent for a batch must take it from the first program to the last.
func TestJoinedDifferencesLeadToTheLastProgram(t *testing.T) {
	t.Parallel()
	m := newRig(t, 0)
	rapid.Check(t, func(t *rapid.T) {
		p, proposals := policy.Empty(), []*policy.Proposal{}
		for range rapid.IntRange(3, 8).Draw(t, "changes") {
			request := Request{Files: []policy.File{drawDocument(t)}}
			if live := p.Documents(); len(live) > 0 && rapid.IntRange(0, 3).Draw(t, "delete") == 0 {
				request = Request{Delete: []string{rapid.SampledFrom(live).Draw(t, "name").Name()}}
			}
			change, err := m.read(t.Context(), request)
			require.NoError(t, err)
			proposal, _, err := m.propose(p, m.Dynamic(), change)
			require.NoError(t, err)
			p, proposals = proposal.After, append(proposals, proposal)
		}
		joined := policy.Join(proposals[rapid.IntRange(0, 1).Draw(t, "first"):])
		for _, sw := range []policy.Switch{{}, {ID: 1}, {ID: 2}, {Description: "a"}, {Description: "b"}} {
			from, to := joined.Before.ChainOf(sw).Program, joined.After.ChainOf(sw).Program
			flows := map[wire.FlowKey]wire.Flow{}
			for owned := range from.Flows() {
				flows[owned.Flow.Key()] = owned.Flow
			}
			for _, change := range joined.Diff(from, to).Flows {
				if change.Old != nil {
					require.Equal(t, flows[change.Old.Key()], *change.Old)
					delete(flows, change.Old.Key())
				}
				if change.New != nil {
					require.NotContains(t, flows, change.New.Key())
					flows[change.New.Key()] = *change.New
				}
			}
			for owned := range to.Flows() {
				require.Equal(t, owned.Flow, flows[owned.Flow.Key()])
				delete(flows, owned.Flow.Key())
			}
			require.Empty(t, flows)
		}
	})
}

// A refused change that cannot be taken back is not reported as undone, and goes with the next write.
func TestUndoThatFailsIsOwnedUpTo(t *testing.T) {
	r, lab, bridge := batchRig(t)
	limitFlows(lab, bridge)
	r.disk.fillsAfter.Store(r.disk.commits.Load() + 1)
	_, err := r.Apply(t.Context(), forward("large", 30, "p1", scattered()...))
	require.ErrorIs(t, err, store.ErrUncertain)
	require.Empty(t, r.queries.History(client.HistoryFilter{}).Revisions)

	r.disk.fillsAfter.Store(0)
	r.accepted(r.Apply(t.Context(), forward("one", 40, "p1", "10.0.0.1")))
	r.restart()
	require.Nil(t, r.Policy().Entry("large"))
	require.Equal(t, []client.Edit{{Op: client.Added, Name: "one"}}, r.queries.History(client.HistoryFilter{}).Revisions[0].Documents)
}

func TestASetThatIsRemadeInOneBatchLosesItsMembers(t *testing.T) {
	r, _, _ := batchRig(t)
	fw := Request{Files: []policy.File{{Name: "fw", Content: []byte(`{name: fw, module: firewall, priority: 300, spec: {default: allow, dynamic_sets: {s: {within: 10.0.0.0/8}}, rules: {action: deny, from: $s}}}`)}}}
	r.accepted(r.Apply(t.Context(), fw))
	set := dynamic.Set{Txn: "fw", Name: "s"}
	_, err := r.Edit(t.Context(), dynamic.Add(set, 0, []netip.Prefix{netip.MustParsePrefix("10.0.0.1/32")}))
	require.NoError(t, err)
	for _, a := range together(t, r.Writer, Request{Delete: []string{"fw"}}, fw) {
		r.accepted(a.verdict, a.err)
	}
	require.Empty(t, r.Dynamic().Members(set))
}
