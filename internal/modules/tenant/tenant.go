// Package tenant turns a topology into the five transactions that run it.
package tenant

import (
	"cmp"
	"errors"

	"github.com/flowpact/flowpact/internal/modules/secgroup"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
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

// A Builder makes the transactions of one topology after another.
type Builder struct {
	places     [steps]Place
	metadata   Metadata
	baseChains baseChains
}

// New returns a builder.
func New(s Settings) *Builder {
	b := &Builder{metadata: s.Metadata}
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
	offers, err := b.offers(t)
	if err := errors.Join(err, b.metadata.Validate()); err != nil {
		return nil, err
	}
	c := &chains{Builder: b, topology: t, policy: secgroup.NewPolicy(t), offers: offers}
	return module.Together(c.build)
}
