package network

import (
	"cmp"
	"slices"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// An attachment is an interface of a host that belongs to a port.
type attachment struct {
	module.HostPort
	host string
	name module.PortName
}

// compare puts first the interface that has its port's traffic: one that is up, and then the latest.
func (a attachment) compare(b attachment) int {
	switch {
	case a.Up && !b.Up:
		return -1
	case b.Up && !a.Up:
		return 1
	}
	return cmp.Or(cmp.Compare(b.Since, a.Since), cmp.Compare(a.host, b.host), cmp.Compare(a.name, b.name))
}

// attach returns the interfaces of each port, by its id. An interface belongs to the
// port whose id is its iface-id, or else to the oldest port that names it.
func attach(t *topology.Topology, fabric module.Fabric) map[string][]attachment {
	ids, byName := make(map[string]bool, len(t.Ports)), make(map[module.PortName]string, len(t.Ports))
	for i := len(t.Ports) - 1; i >= 0; i-- {
		ids[t.Ports[i].ID], byName[t.Ports[i].Interface] = true, t.Ports[i].ID
	}
	attached := make(map[string][]attachment, len(t.Ports))
	for _, host := range fabric.Hosts {
		for name, port := range host.Ports {
			id, owned := port.ID, ids[port.ID]
			if !owned {
				id, owned = byName[name]
			}
			if owned {
				attached[id] = append(attached[id], attachment{port, host.ID, name})
			}
		}
	}
	for _, all := range attached {
		slices.SortFunc(all, attachment.compare)
	}
	return attached
}
