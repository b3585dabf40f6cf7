package moduletest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/moduletest"
)

// exit sends all that reaches a gateway out of its uplink.
var exit = module.New("exit", func(struct{}) (*module.Transaction, error) {
	return &module.Transaction{On: func(here module.Host, _ module.Fabric) (*module.Transaction, error) {
		if !here.Gateway {
			return &module.Transaction{}, nil
		}
		actions := module.Actions(`outport = "` + here.Uplinks["public"] + `"; output;`)
		return &module.Transaction{Rules: []module.Rule{{ID: "out", Match: "ip4", Actions: actions}}}, nil
	}}, nil
})

func TestTransactionsOfEachHost(t *testing.T) {
	fabric := module.Fabric{Hosts: []module.Host{
		{ID: "0000000000000001", Name: "compute", Alive: true},
		{ID: "0000000000000002", Name: "gw", Alive: true, Gateway: true, Uplinks: map[string]module.PortName{"public": "eth1"}},
	}}
	const documents = `{name: exit, module: exit, priority: 2}
---
{name: fw, module: flows, priority: 1, rules: [{id: ssh, match: ip4 && tcp.dst == 22, actions: drop;}]}`

	onGateway, err := moduletest.BuildOn(exit, documents, "gw", fabric)
	require.NoError(t, err)
	require.Equal(t, module.Actions(`outport = "eth1"; output;`), onGateway.Rules[0].Actions)

	report, err := moduletest.Check(documents, exit)
	require.NoError(t, err)
	require.True(t, report.Accepted)
	report, err = moduletest.CheckOn(fabric, documents, exit)
	require.NoError(t, err)
	require.False(t, report.Accepted)
	require.EqualValues(t, []string{"0000000000000002 (gw)"}, report.Findings[0].Switches)
}
