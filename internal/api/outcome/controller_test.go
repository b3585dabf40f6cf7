package outcome_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/module"
)

func TestAControllerTellsOfAChangeAndNotOfAPlan(t *testing.T) {
	told, release := make(chan module.Rejection, 8), make(chan struct{})
	defer close(release)
	ban := module.New("ban", func(struct{}) (*module.Transaction, error) {
		return &module.Transaction{Rules: []module.Rule{{ID: "telnet", Match: "tcp.dst == 23", Actions: module.Drop}}}, nil
	})
	c := e2e.Start(t, listener{ban, func(r module.Rejection) { told <- r; <-release }})
	c.Apply(`{name: route, module: flows, priority: 2, rules: {id: lan, match: ip4.dst == 10.0.0.0/8, actions: flood;}}`)

	plan, err := c.Client.Plan(t.Context(), e2e.Change(`{name: planned, module: ban, priority: 1}`))
	require.NoError(t, err)
	require.False(t, plan.Accepted)
	verdict, err := c.Try(`{name: applied, module: ban, priority: 1}`)
	require.NoError(t, err)

	rejection := <-told
	require.Equal(t, []string{"applied"}, rejection.Transactions)
	require.Len(t, rejection.Findings, 1)
	require.Equal(t, "applied/telnet", rejection.Findings[0].Rule)
	require.Equal(t, []string{"route/lan"}, rejection.Findings[0].By)
	require.EqualValues(t, verdict.Findings[0].Witness, rejection.Findings[0].Witness)

	// The listener still hangs, and changes go on.
	c.Apply(`{name: applied, module: ban, priority: 3}`)
}

type listener struct {
	module.Module
	told func(module.Rejection)
}

func (l listener) Rejected(r module.Rejection) { l.told(r) }
