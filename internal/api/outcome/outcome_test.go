package outcome

import (
	"context"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/switchd/fleet"
	"github.com/flowpact/flowpact/internal/txn"
)

func TestEachEndOfAChangeHasItsOutcome(t *testing.T) {
	for want, err := range map[string]error{
		outcomeCancelled: context.Canceled, outcomeInvalid: &policy.NotFoundError{},
		outcomeRefused: &fleet.RefusedError{}, outcomeFailed: store.Uncertain(txn.ErrClosed),
	} {
		require.Equal(t, want, outcomeOf(nil, err))
	}
	require.Equal(t, outcomeRejected, outcomeOf(&client.Report{}, nil))
	require.Equal(t, outcomeUnchanged, outcomeOf(&client.Report{Accepted: true}, nil))
}

func TestARuleThatIsRejectedOnTwoSwitchesCountsOnce(t *testing.T) {
	m, registry := newMetrics(nil), prometheus.NewRegistry()
	registry.MustRegister(m.rejected)
	finding := client.Finding{Severity: client.SeverityError, Kind: "dependency", Rule: "a/1", Sources: []client.Rule{{Module: "flows"}}}
	m.countRejected([]client.Finding{finding, finding})
	families, err := registry.Gather()
	require.NoError(t, err)
	require.Equal(t, 1.0, families[0].GetMetric()[0].GetCounter().GetValue())
}
