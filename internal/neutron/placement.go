package neutron

import (
	"slices"

	"github.com/flowpact/flowpact/internal/modules/network"
	"github.com/flowpact/flowpact/internal/modules/router"
	"github.com/flowpact/flowpact/internal/neutron/resource"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// A placement is a topology on a fabric, as a [resource.Fabric].
type placement struct {
	topology *topology.Topology
	fabric   module.Fabric
	// These are worked out when first needed.
	layout   *network.Layout
	gateways map[string][]module.Host
}

func (p *placement) Locate(port resource.ID) (name string, up bool) {
	if p.layout == nil {
		p.layout = network.NewLayout(p.topology, p.fabric)
	}
	host, _ := p.layout.HostOf(string(port))
	return host.Name, host.Alive
}

func (p *placement) HasHost(name string) bool {
	return slices.ContainsFunc(p.fabric.Hosts, func(host module.Host) bool { return host.Name == name })
}

func (p *placement) Gateways(id resource.ID) []module.Host {
	if p.gateways == nil {
		p.gateways = router.Gateways(p.topology, p.fabric)
	}
	return p.gateways[string(id)]
}
