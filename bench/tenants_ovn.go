package main

import (
	"fmt"
	"net"
)

// ovnTenants is a logical switch and a gateway router for each tenant.
type ovnTenants struct {
	*ovn
	tenantsJob
}

func (j tenantsJob) inOVN(b *bridge) tenantsSystem {
	o := ovnTenants{b.startOVN(), j}
	o.change("ls-add ext", "lsp-add ext uplink", "lsp-set-addresses uplink unknown")
	return o
}

func (o ovnTenants) applyAll() float64 {
	var commands []string
	for t := range o.tenants {
		router, network := fmt.Sprint("r", t), fmt.Sprint("n", t)
		commands = append(commands, "lr-add "+router, "ls-add "+network,
			routerPort(router, "ext", host(outerAddress(2*t)), 16), routerPort(router, network, host(tenantAddress(-1)), 24),
			"set Logical_Router "+router+" options:chassis=hv options:dynamic_neigh_routers=true",
			fmt.Sprintf("lr-nat-add %s snat %v 10.0.0.0/24", router, outerAddress(2*t)),
			fmt.Sprintf("lr-nat-add %s dnat_and_snat %v %v", router, outerAddress(2*t+1), tenantAddress(0)))
		for k := range portsPerTenant {
			commands = append(commands, logicalPort(network, tenantPort(t, k), tenantAddress(k)))
		}
	}
	return o.change(commands...)
}

func (o ovnTenants) addPort(k int) float64 {
	return o.change(logicalPort("n0", tenantPort(0, k), tenantAddress(k)))
}

func (o ovnTenants) addFloatingIP(k int) float64 {
	return o.change(fmt.Sprintf("lr-nat-add r0 dnat_and_snat %v %v", o.newFloatingIP(k), tenantAddress(portsPerTenant+k)))
}

func (ovnTenants) outerMAC() net.HardwareAddr { return host(outerAddress(0)).MAC }
