package neutron

import (
	"slices"

	"github.com/flowpact/flowpact/internal/modules/router"
	"github.com/flowpact/flowpact/internal/neutron/resource"
	"github.com/flowpact/flowpact/internal/topology"
	"github.com/flowpact/flowpact/module"
)

// A placement is a topology on a fabric, as a [resource.Fabric].
type placement struct {
	topology *topology.Topology
	fabric   module.Fabric
	gateways map[string][]module.Host
}

func (p *placement) Locate(port module.PortName) (name string, up bool) {
	host, _ := p.fabric.Locate(port)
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
