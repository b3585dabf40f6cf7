package tenant

import (
	"slices"
	"sync"

	"github.com/flowpact/flowpact/internal/modules/network"
	"github.com/flowpact/flowpact/internal/modules/router"
	"github.com/flowpact/flowpact/internal/modules/secgroup"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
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

// layoutOf lays each fabric out once.
func (c *chains) layoutOf(fabric module.Fabric) *network.Layout {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.layout == nil || !c.fabric.Same(fabric) {
		c.fabric, c.layout = fabric, network.NewLayout(c.topology, fabric)
	}
	return c.layout
}

// build makes the transactions of one host.
func (c *chains) build(here module.Host, fabric module.Fabric) ([]*module.Transaction, error) {
	w := c.baseChains.latest(here)
	if !w.fits(c.topology, here, fabric) {
		w = c.buildBase(here, fabric, w.routers)
		c.baseChains.keep(w)
	}
	made := make([]*module.Transaction, steps)
	for step, t := range w.transactions {
		made[step] = new(*t)
		made[step].Rules, made[step].Shadowed = slices.Clip(t.Rules), module.Keep
		made[step].Plumbing = secgroup.Plumbing
	}
	c.policy.Egress(made[egress], w.security)
	c.policy.Ingress(made[ingress], network.SortStages, w.security)
	return made, nil
}

// buildBase makes all of a host's transactions but the rules of groups.
func (c *chains) buildBase(here module.Host, fabric module.Fabric, earlier router.Part) *baseChain {
	layout := c.layoutOf(fabric)
	routers := router.Place(c.topology, layout, here, fabric, earlier)
	routers.NAT.After, routers.Routing.After = []string{c.places[egress].Name}, []string{module.Any}
	layer := layout.On(here, routers.Stations, network.NeutronKeys)
	routers.NAT.Rules = slices.Concat(layer.ToRouters(router.FirstStage), routers.NAT.Rules)
	ports := layer.Ports()
	first := &module.Transaction{Zones: layer.Zones(), Pacts: module.Pacts{Guard: true, Ports: layer.Interfaces(), Vitals: c.vitals(ports)}}
	security := c.policy.Secure(stageFilter, ports, slices.Concat(c.serveDHCP(ports), c.serveMetadata(first, ports))...)
	first.Rules, security.Egress = slices.Concat(layer.Classify(stageClassify), security.Egress), nil
	sort, deliver := layer.Lookup(security.Classes)
	return &baseChain{topology: c.topology, host: here.ID, fabric: fabric, layout: layout, security: security, routers: routers, transactions: [steps]*module.Transaction{
		egress:  first,
		nat:     routers.NAT,
		routing: routers.Routing,
		ingress: {After: []string{module.Any}, Rules: sort, Pacts: module.Pacts{Guard: true}},
		delivery: watchAddresses(&module.Transaction{
			After: []string{module.Any}, Rules: slices.Concat(deliver, layer.Deliver(network.LookupStages)),
		}, c.topology.Ports, layer),
	}}
}
