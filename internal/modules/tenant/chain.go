package tenant

import (
	"github.com/flowpact/flowpact/internal/modules/network"
	"github.com/flowpact/flowpact/module"
)

// build makes the transactions of one host.
func (c *chains) build(here module.Host) chain {
	layer := c.layout.On(here, nil, network.NeutronKeys)
	made := chain{
		egress:   {Rules: layer.Classify(0), Zones: layer.Zones()},
		nat:      {After: []string{c.builder.places[egress].Name}},
		routing:  {After: []string{module.Any}},
		ingress:  {After: []string{module.Any}, Rules: layer.Lookup(0)},
		delivery: {After: []string{module.Any}, Rules: layer.Deliver(0)},
	}
	for _, t := range made {
		t.Shadowed = module.Keep
	}
	return made
}
