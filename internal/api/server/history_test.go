package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestRollbackBringsTrafficBack(t *testing.T) {
	t.Parallel()
	c, bridge := e2e.Start(t), newBridge(ovstest.Start(t))
	c.Attach(bridge)
	c.Apply(route(2, "p2"), route(3, "p3"))
	c.Apply(route(2, "p3"), route(4, "p2"))
	c.Delete("to-3")
	_, err := c.Client.Append(t.Context(), "to-2", client.File{Content: `{match: ip4.dst == 10.0.0.5, actions: 'outport = "p2"; output;'}`})
	require.NoError(t, err)
	c.Restart()
	ports := func() (all []string) {
		for n := 2; n <= 5; n++ {
			all = append(all, strings.Join(leaves(bridge, n), ""))
		}
		return all
	}
	rollBack := func(revision uint64) uint64 {
		report, err := c.Client.Rollback(t.Context(), revision)
		require.NoError(t, err)
		require.True(t, report.Accepted)
		return report.Revision
	}

	plan, err := c.Client.PlanRollback(t.Context(), 1)
	require.NoError(t, err)
	require.Len(t, plan.Transactions, 3)
	require.Equal(t, []string{"p3", "", "p2", "p2"}, ports())
	require.EqualValues(t, 5, rollBack(1))
	require.Equal(t, []string{"p2", "p3", "", ""}, ports())
	require.EqualValues(t, 5, rollBack(1), "there is nothing left to change")

	revision, err := c.Client.Revision(t.Context(), 5)
	require.NoError(t, err)
	require.Equal(t, new(uint64(1)), revision.Rollback)
	require.Contains(t, revision.Documents[0].Diff, "\n+  actions: outport = \"p2\"; output;\n")
	rollBack(4)
	require.Equal(t, []string{"p3", "", "p2", "p2"}, ports())
	rollBack(0)
	require.Equal(t, []string{"", "", "", ""}, ports())
}

func TestRollbackIsJudgedAgainstNeutronAsItIsNow(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	admin := holder{t, c, c.Server.Token()}
	c.Apply(empty("mine", 9000))
	c.Apply(empty("mine", 8000))
	admin.gets(http.StatusCreated, "POST /v2.0/networks", network)
	require.Contains(t, admin.gets(http.StatusUnprocessableEntity, "POST /v1/history/1/rollback", ""), "neutron-egress")
	admin.gets(http.StatusOK, "POST /v1/history/0/rollback", "")
	admin.gets(http.StatusNotFound, "GET /v1/transactions/mine", "")
	require.Contains(t, admin.gets(http.StatusOK, "GET /v2.0/networks", ""), "blue")
	require.Contains(t, admin.gets(http.StatusOK, "GET /v1/history/3", ""), `{"op":"added","name":"network/`)
}

// A removal is never refused, so a state can have an error that a rollback would bring in anew.
func TestRollbackThatConflictsIsRejected(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	dropper := "{name: drops, module: flows, priority: 300, rules: [{match: ip4.dst == 10.0.0.2, actions: drop;, override: true}]}"
	c.Apply(dropper, route(2, "p2"), strings.NewReplacer("to-2", "other", "priority: 2", "priority: 1").Replace(route(2, "p3")))
	c.Delete("drops")
	c.Delete("other")
	report, err := c.Client.Rollback(t.Context(), 2)
	require.NoError(t, err)
	require.False(t, report.Accepted)
	require.Equal(t, 3.0, c.Metric("flowpact_revision"))
}

func TestHistoryIsKeptUpToItsLimit(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	c.Config.History = 3
	c.Restart()
	for priority := 1; priority <= 5; priority++ {
		c.Apply(empty("fw", priority))
	}
	page, err := c.Client.History(t.Context(), client.HistoryFilter{Limit: 2})
	require.NoError(t, err)
	require.EqualValues(t, 2, page.Earliest)
	page, err = c.Client.History(t.Context(), client.HistoryFilter{Before: page.Next})
	require.NoError(t, err)
	require.Len(t, page.Revisions, 1)
	require.EqualValues(t, 3, page.Revisions[0].Revision)

	admin := holder{t, c, c.Server.Token()}
	require.Contains(t, admin.gets(http.StatusNotFound, "POST /v1/history/1/rollback", ""), "earliest to go back to is 2")
	admin.gets(http.StatusNotFound, "POST /v1/history/6/rollback", "")
	admin.gets(http.StatusNotFound, "GET /v1/history/2", "")
	admin.gets(http.StatusOK, "POST /v1/history/2/rollback", "")
	require.Contains(t, admin.gets(http.StatusOK, "GET /v1/transactions/fw", ""), `"priority":2`)
}
