package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func try(t *testing.T, c *e2e.Controller, seconds int, change client.Change) uint64 {
	t.Helper()
	change.ConfirmSeconds = seconds
	report, err := c.Client.Apply(t.Context(), change)
	require.NoError(t, err)
	require.True(t, report.Accepted, report.Findings)
	return report.Revision
}

func awaitUndoing(t *testing.T, c *e2e.Controller) {
	t.Helper()
	ovstest.WaitFor(t, "the undoing", func() bool {
		list, err := c.Client.Transactions(t.Context())
		return err == nil && len(list.Trials) == 0
	})
}

func TestTrialIsUndoneAfterARestart(t *testing.T) {
	t.Parallel()
	_, edge, _ := twoSwitches(t)
	c := e2e.Start(t)
	c.Config.History = 1 // What a trial needs is kept all the same.
	c.Restart()
	c.Attach(edge)
	c.Apply(bothRoutes, block("old", "priority: 300", "10.9.0.1"), block("kept", "priority: 310", "10.9.0.2"))

	change := e2e.Change(block("lock", "priority: 400", h1.IP.String()), block("kept", "priority: 310", "10.9.0.3"))
	change.Delete = []string{"old"}
	try(t, c, 3600, change)
	require.Empty(t, send(edge, "e1", h1, h2))
	c.Apply(block("kept", "priority: 310", "10.9.0.4"))
	c.Apply(block("later", "priority: 300", "10.9.0.5")) // It has taken the priority of old.

	// This takes over what is left of the first trial, and goes back to before that.
	try(t, c, 1, e2e.Change(block("lock", "priority: 401", h1.IP.String()), block("old", "priority: 299", "10.9.0.6")))
	c.Restart()
	awaitUndoing(t, c)
	c.Attach(edge)

	names, _ := transactions(t, c)
	require.Equal(t, []string{"kept", "later", "old", "routes"}, names)
	for source, passes := range map[string]bool{h1.IP.String(): true, "10.9.0.1": false, "10.9.0.2": true, "10.9.0.4": false, "10.9.0.5": false, "10.9.0.6": true} {
		require.Equal(t, passes, len(send(edge, "e1", ovstest.NewHost("02:00:00:00:00:09", source), h2)) > 0, source)
	}
	flows := edge.Flows()
	c.Restart()
	require.Equal(t, flows, edge.Flows())
}

func TestUndoingThatASwitchRefusesIsTriedAgain(t *testing.T) {
	t.Parallel()
	lab, edge, _ := twoSwitches(t)
	c := e2e.Start(t)
	c.Attach(edge)
	c.Apply(bothRoutes, block("guard", "priority: 300", h1.IP.String()))
	// The table of the guard keeps what it has, and takes nothing new.
	lab.Vsctl("--id=@t", "create", "Flow_Table", "flow_limit=0", "overflow_policy=refuse", "--", "set", "Bridge", edge.Name, fmt.Sprintf("flow_tables:%d=@t", c.Flows("guard")[0].Table))
	try(t, c, 1, client.Change{Delete: []string{"guard"}})
	ovstest.WaitFor(t, "a refusal", func() bool { return strings.Contains(c.Log(), "could not be undone yet") })
	require.NotEmpty(t, send(edge, "e1", h1, h2))

	lab.Vsctl("clear", "Bridge", edge.Name, "flow_tables")
	awaitUndoing(t, c)
	require.Empty(t, send(edge, "e1", h1, h2))
}

func TestUndoingIsNeverRejected(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	c.Apply(bothRoutes)
	tried := try(t, c, 3600, client.Change{Delete: []string{"routes"}})
	c.Apply(block("low", "priority: 50", "10.9.0.1"))
	try(t, c, 1, e2e.Change(flows("routes", "priority: 10", `all: 1 => outport = "e2"; output;`)))
	awaitUndoing(t, c)

	low, err := c.Client.Transaction(t.Context(), "low")
	require.NoError(t, err)
	require.Equal(t, 1, low.Errors, "the routes are above it again, and the error stands")
	_, err = c.Client.Confirm(t.Context(), tried)
	problem(t, err, http.StatusNotFound)
}

func TestWhoMayTryAndConfirm(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	as := func(token client.Token) *client.Client {
		made, err := c.Client.CreateToken(t.Context(), token)
		require.NoError(t, err)
		other, err := client.New(c.URL, made.Secret)
		require.NoError(t, err)
		other.HTTP = c.Client.HTTP
		return other
	}
	team := as(client.Token{Name: "team", Role: client.TokenLimited, Transactions: []string{"web-*"}})
	colleague := as(client.Token{Name: "colleague", Role: client.TokenAdmin})

	change := e2e.Change(block("web-a", "priority: 200", "10.9.0.1"))
	change.ConfirmSeconds = 60
	_, err := team.Apply(t.Context(), change)
	problem(t, err, http.StatusForbidden)

	site := e2e.Change(block("fw", "priority: 300", "10.9.0.1"))
	site.Set, change.Set, change.ConfirmSeconds = "site", "site", 0
	tried := try(t, c, 3600, site)
	_, err = team.Apply(t.Context(), change)
	require.Contains(t, problem(t, err, http.StatusForbidden).Detail, "may not change fw")

	_, err = team.Confirm(t.Context(), tried)
	problem(t, err, http.StatusForbidden)
	_, err = colleague.Confirm(t.Context(), 0)
	require.Contains(t, problem(t, err, http.StatusNotFound).Detail, "name it")
	report, err := colleague.Confirm(t.Context(), tried)
	require.NoError(t, err)
	require.Equal(t, []uint64{tried}, report.Confirmed)
	require.Empty(t, report.Trials)
}
