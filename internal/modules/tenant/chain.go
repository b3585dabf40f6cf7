package tenant

import (
	"slices"
	"sync"

	"github.com/flowpact/flowpact/internal/modules/network"
	"github.com/flowpact/flowpact/internal/modules/router"
	"github.com/flowpact/flowpact/internal/modules/secgroup"
	"github.com/flowpact/flowpact/internal/topology"
	"github.com/flowpact/flowpact/module"
)

// The stages of the egress transaction.
const (
	stageClassify = 0
	stageFilter   = 1
)

// chains holds what the chains of all hosts have in common.
type chains struct {
	*Builder
	topology *topology.Topology
	policy   *secgroup.Policy
	offers   offers

	mu     sync.Mutex
	fabric module.Fabric
	layout *network.Layout
}

// lay lays each fabric out once. Fabrics never change, so their identity tells them apart.
func (c *chains) lay(fabric module.Fabric) *network.Layout {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a, b := c.fabric.Hosts, fabric.Hosts; len(a) == 0 || len(a) != len(b) || &a[0] != &b[0] {
		c.fabric, c.layout = fabric, network.Lay(c.topology, fabric)
	}
	return c.layout
}

// build makes the transactions of one host.
func (c *chains) build(here module.Host, fabric module.Fabric) ([]*module.Transaction, error) {
	layout := c.lay(fabric)
	routers := router.Place(c.topology, layout, here, fabric)
	routers.NAT.After, routers.Routing.After = []string{c.places[egress].Name}, []string{module.Any}
	layer := layout.On(here, routers.Stations, network.NeutronKeys)
	ports := layer.Ports()
	made := []*module.Transaction{
		egress:   {Rules: layer.Classify(stageClassify), Zones: layer.Zones()},
		nat:      routers.NAT,
		routing:  routers.Routing,
		ingress:  {After: []string{module.Any}},
		delivery: {After: []string{module.Any}},
	}
	services := slices.Concat(c.serveDHCP(ports), c.serveMetadata(made[egress], ports))
	c.policy.Egress(made[egress], stageFilter, ports, services...)
	sorted := layer.SortedLookup(0, 0, c.policy.Ingress(made[ingress], 1, ports))
	made[ingress].Rules = append(sorted.Sort, made[ingress].Rules...)
	made[delivery].Rules, made[delivery].Status = append(sorted.Lookup, layer.Deliver(network.LookupStages)...), sorted.Status
	for _, t := range made {
		t.Shadowed = module.Keep
	}
	return made, nil
}
