package router_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/modules/router"
	"github.com/flowpact/flowpact/module"
)

func gatewaysOf(routerType string, fabric module.Fabric) (names []string) {
	for _, host := range router.Gateways(tenants(1, routerType), fabric)["router0"] {
		names = append(names, host.Name)
	}
	return names
}

func TestTheActiveGateway(t *testing.T) {
	type change func(hosts []module.Host)
	uplink := func(i int, port module.HostPort) change {
		return func(hosts []module.Host) { hosts[i].Ports["ext0"] = port }
	}
	dies := func(i int) change { return func(hosts []module.Host) { hosts[i].Alive = false } }
	undeclared := func(hosts []module.Host) { hosts[0].Gateway, hosts[1].Gateway = false, false }
	for name, tt := range map[string]struct {
		changes []change
		want    []string
	}{
		"the one that has been fit for longest": {nil, []string{"gw-1", "gw-2"}},
		"it dies":                               {[]change{dies(0)}, []string{"gw-2", "gw-1"}},
		"it returns":                            {[]change{func(hosts []module.Host) { hosts[0].Since = 9 }}, []string{"gw-2", "gw-1"}},
		"its uplink goes down":                  {[]change{uplink(0, module.HostPort{Since: 1})}, []string{"gw-2", "gw-1"}},
		"its uplink is removed":                 {[]change{func(hosts []module.Host) { delete(hosts[0].Ports, "ext0") }}, []string{"gw-2", "gw-1"}},
		"its uplink returns":                    {[]change{uplink(0, module.HostPort{Up: true, Since: 9})}, []string{"gw-2", "gw-1"}},
		"one that is cut off still routes":      {[]change{dies(0), uplink(1, module.HostPort{})}, []string{"gw-2", "gw-1"}},
		"none is declared": {[]change{undeclared, func(hosts []module.Host) { hosts[1].Uplinks, hosts[2].Uplinks = nil, nil }},
			[]string{"gw-1"}},
	} {
		fabric := threeHosts()
		for _, change := range tt.changes {
			change(fabric.Hosts)
		}
		assert.Equal(t, tt.want, gatewaysOf("ha", fabric), name)
		assert.Equal(t, tt.want, gatewaysOf("distributed-ha", fabric), name)
	}
	assert.Equal(t, []string{"lone"}, gatewaysOf("legacy", module.Fabric{Hosts: []module.Host{{ID: "1", Name: "lone"}}}))
}

func TestOtherRoutersAreSharedOutAndStay(t *testing.T) {
	top, fabric := tenants(100, "distributed"), threeHosts()
	before := router.Gateways(top, fabric)
	count := map[string]int{}
	for _, hosts := range before {
		require.Len(t, hosts, 1)
		count[hosts[0].Name]++
	}
	require.Equal(t, []string{"gw-1", "gw-2"}, slices.Sorted(maps.Keys(count)))
	assert.InDelta(t, 50, count["gw-1"], 15)

	fabric.Hosts[0].Alive = false
	delete(fabric.Hosts[1].Ports, "ext0")
	for id, hosts := range router.Gateways(top, fabric) {
		assert.Equal(t, before[id][0].Name, hosts[0].Name)
	}
}
