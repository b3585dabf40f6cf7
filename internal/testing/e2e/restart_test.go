package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/api/server"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/modules"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/module"
)

const (
	firewall = `
name: fw
module: firewall
priority: 300
spec:
  default: allow
  rules:
  - {id: no-ssh, action: deny, protocol: tcp, ports: 22}
`
	balancer = `
name: lb
module: lb
priority: 200
spec:
  services:
  - vip: 10.0.9.9
    protocol: udp
    port: 2000
    method: hash
    backends: [{address: 10.0.0.2}, {address: 10.0.0.3}]
`
)

func TestRestartSendsNoFlowMod(t *testing.T) {
	c, bridge := oneSwitch(t)
	// A history that gives another layout than these documents would get afresh.
	c.Apply(block("gone", "priority: 250", "10.9.9.9"))
	c.Apply(flows("routes", "priority: 100\nafter: [lb]", `h3: ip4.dst == 10.0.0.3 => outport = "p3"; output;`))
	c.Apply(firewall, balancer)
	c.Apply(routes + "after: [lb]\n")
	c.Delete("gone")
	require.Equal(t, []string{"p2"}, send(bridge, "p1", h1, h2))
	before, groups, token := c.Flows("routes"), bridge.Groups(), c.Server.Token()
	require.NotEmpty(t, groups)

	c.Stop()
	c.Restart()
	require.Zero(t, c.Metric(flowMods))
	require.Zero(t, c.Metric("flowpact_group_mods_total"))
	require.Equal(t, before, c.Flows("routes"), "counters run on")
	require.Equal(t, token, c.Server.Token())
	names, revision := transactions(t, c)
	require.Equal(t, []string{"fw", "lb", "routes"}, names)
	require.Equal(t, uint64(5), revision)

	c.Delete("lb")
	require.Empty(t, bridge.Groups())
}

func TestRestartRepairsTheSwitch(t *testing.T) {
	c, bridge := oneSwitch(t)
	c.Apply(routes)
	wanted := bridge.Flows()

	c.Stop()
	require.Equal(t, []string{"p2"}, send(bridge, "p1", h1, h2), "traffic needs no controller")
	bridge.Ofctl("del-flows", "ip,nw_dst=10.0.0.2")
	bridge.Ofctl("add-flow", "priority=60000,actions=drop")
	c.Restart()
	require.Equal(t, wanted, bridge.Flows())
	require.Equal(t, 2.0, c.Metric(flowMods))
}

func TestMissingModuleStopsTheStart(t *testing.T) {
	c := e2e.Start(t, module.New("custom", func(struct{}) (*module.Transaction, error) {
		return &module.Transaction{Rules: []module.Rule{{Match: "ip4", Actions: "drop;"}}}, nil
	}))
	c.Apply("{name: mine, module: custom, priority: 1}")
	c.Stop()

	without := c.Config
	var err error
	without.Registry, err = build.NewRegistry(modules.All()...)
	require.NoError(t, err)
	_, err = server.Open(t.Context(), without)
	require.ErrorContains(t, err, "stored transaction mine does not build")
	require.ErrorContains(t, err, `unknown module "custom"`)

	c.Restart()
	names, _ := transactions(t, c)
	require.Equal(t, []string{"mine"}, names)
}

func TestOneControllerForAStateDirectory(t *testing.T) {
	_, err := server.Open(t.Context(), e2e.Start(t).Config)
	require.ErrorIs(t, err, store.ErrInUse)
}
