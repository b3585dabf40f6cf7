package network

import (
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// A frame is tracked once in a pass, so a secured port's connections are mostly kept in the zone of its router. That fails
// where they have no one router: a reply may come by another than its request took. On such a shared network they stay in the
// network's zone, and frames go round the loop between the port's filter and a router.

// sharedNetworks returns the networks that have several routers, or any router's gateway.
func sharedNetworks(t *topology.Topology) map[string]bool {
	shared, routerOf := map[string]bool{}, map[string]string{}
	for _, r := range t.Routers {
		for _, iface := range r.Interfaces {
			if other, has := routerOf[iface.Network]; has && other != r.ID {
				shared[iface.Network] = true
			}
			routerOf[iface.Network] = r.ID
		}
		if r.Gateway != nil {
			shared[r.Gateway.Network] = true
		}
	}
	return shared
}

// apart returns the ports of a segment that are kept apart from its routers, and their MACs.
func (s *segment) apart() (ports []module.PortName, macs []module.MAC) {
	if !s.shared {
		return nil, nil
	}
	for _, p := range s.ports {
		if p.Secured {
			ports, macs = append(ports, p.Interface), append(macs, macsOf(p)...)
		}
	}
	return ports, macs
}

func (s *segment) roundTheLoop() module.Actions {
	return module.Do(module.TunnelID.Set(s.Key), module.OutputTo(module.Loop))
}

// ToRouters returns rules for the head of the routers' first stage. They send round the loop what the ports of shared networks have for a router.
func (y *Layer) ToRouters(stage int) []module.Rule {
	l := ruleList{stage: stage}
	for _, s := range y.segments {
		if ports, _ := s.apart(); ports != nil {
			l.add(s.ID+":to-routers", module.And(module.InPort.Is(ports...), module.EthDst.Is(s.own...), module.IP), s.roundTheLoop())
		}
	}
	return l.rules
}

// fromRouters sends round the loop what a router has for the ports of a shared network.
func (l *lookup) fromRouters() {
	if _, macs := l.apart(); macs != nil {
		l.batches.add(l.ID+":from-routers", module.And(l.to(macs...), module.Loopback.Is(1)), l.roundTheLoop())
	}
}
