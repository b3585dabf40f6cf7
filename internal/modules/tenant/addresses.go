package tenant

import (
	"crypto/sha256"
	"net/netip"

	"github.com/flowpact/flowpact/internal/modules/network"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// An addressReactor ends the connections of an address that a port has given up, so that the next port to get it inherits none.
type addressReactor struct {
	module.Ignore
	sw    module.Switch
	ports []topology.Port
	layer *network.Layer
}

// watchAddresses makes an [addressReactor] t's reactor.
func watchAddresses(t *module.Transaction, ports []topology.Port, layer *network.Layer) *module.Transaction {
	fingerprint := sha256.New()
	for i := range ports {
		fingerprint.Write([]byte(ports[i].ID))
		for _, address := range ports[i].Addresses {
			fingerprint.Write(address.AsSlice())
		}
	}
	t.ReactKey = string(fingerprint.Sum(nil))
	t.React = func(sw module.Switch) module.Reactor { return &addressReactor{sw: sw, ports: ports, layer: layer} }
	return t
}

// Inherit implements [module.Heir].
func (r *addressReactor) Inherit(previous module.Reactor) {
	before, ours := previous.(*addressReactor)
	if !ours {
		return
	}
	type assignment struct {
		port    string
		address netip.Addr
	}
	kept := make(map[assignment]bool, len(r.ports))
	for i := range r.ports {
		for _, address := range r.ports[i].Addresses {
			kept[assignment{r.ports[i].ID, address}] = true
		}
	}
	for i := range before.ports {
		port := &before.ports[i]
		for _, address := range port.Addresses {
			if kept[assignment{port.ID, address}] {
				continue
			}
			for _, zone := range r.layer.ZonesOf(port.Network) {
				if err := r.sw.Disconnect(zone, address); err != nil {
					r.sw.Log().Warn("cannot end old connections", "address", address, "error", err)
				}
			}
		}
	}
}
