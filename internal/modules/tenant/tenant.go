// Package tenant turns a topology into the five transactions that run it.
package tenant

import (
	"cmp"
	"sync"

	"github.com/flowpact/flowpact/internal/modules/network"
	"github.com/flowpact/flowpact/internal/topology"
	"github.com/flowpact/flowpact/module"
)

// The transactions, in the order of the chain.
const (
	egress = iota
	nat
	routing
	ingress
	delivery
	steps
)

var defaultPlaces = [steps]Place{
	egress:   {"neutron-egress", 9000},
	nat:      {"neutron-nat", 7000},
	routing:  {"neutron-routing", 5000},
	ingress:  {"neutron-ingress", 3000},
	delivery: {"neutron-delivery", 1000},
}

// A Builder makes the transactions of one topology after another. A server keeps one.
type Builder struct {
	places [steps]Place
}

// New returns a builder.
func New(s Settings) *Builder {
	b := &Builder{}
	for step, place := range [steps]Place{s.Egress, s.NAT, s.Routing, s.Ingress, s.Delivery} {
		b.places[step] = Place{cmp.Or(place.Name, defaultPlaces[step].Name), cmp.Or(place.Priority, defaultPlaces[step].Priority)}
	}
	return b
}

// Places returns the names and priorities of the transactions, in the order of the chain.
func (b *Builder) Places() []Place { return b.places[:] }

// Build returns a transaction for each of [Builder.Places]. Each gives its rules for
// a known switch through On. By itself it is that of a switch with no ports that
// runs every router, so that a clash shows before anything is plugged in.
func (b *Builder) Build(t *topology.Topology) ([]*module.Transaction, error) {
	c := &chains{builder: b, topology: t}
	base := c.on(module.Host{}, module.Fabric{})
	transactions := make([]*module.Transaction, steps)
	for step := range transactions {
		anywhere := *base[step]
		anywhere.On = func(here module.Host, fabric module.Fabric) (*module.Transaction, error) {
			return c.on(here, fabric)[step], nil
		}
		transactions[step] = &anywhere
	}
	return transactions, nil
}

type chain [steps]*module.Transaction

// chains remembers what it has made for the latest fabric, since all five
// transactions ask for each host.
type chains struct {
	builder  *Builder
	topology *topology.Topology

	mu     sync.Mutex
	fabric module.Fabric
	layout *network.Layout
	byHost map[string]chain
}

func (c *chains) on(here module.Host, fabric module.Fabric) chain {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.layout == nil || !same(c.fabric.Hosts, fabric.Hosts) {
		c.fabric, c.layout, c.byHost = fabric, network.Lay(c.topology, fabric), map[string]chain{}
	}
	made, known := c.byHost[here.ID]
	if !known {
		made = c.build(here)
		c.byHost[here.ID] = made
	}
	return made
}

// same tells fabrics apart by identity, which is enough as they never change.
func same(a, b []module.Host) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
