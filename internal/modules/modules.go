// Package modules lists the built-in modules. Each has a folder here. They build on
// each other and on the public packages under module, and on nothing else of flowpact.
package modules

import (
	"github.com/flowpact/flowpact/internal/modules/dhcp"
	"github.com/flowpact/flowpact/internal/modules/firewall"
	"github.com/flowpact/flowpact/internal/modules/flows"
	"github.com/flowpact/flowpact/internal/modules/l2"
	"github.com/flowpact/flowpact/internal/modules/lb"
	"github.com/flowpact/flowpact/internal/modules/logical"
	"github.com/flowpact/flowpact/internal/modules/metadata"
	"github.com/flowpact/flowpact/internal/modules/portforward"
	"github.com/flowpact/flowpact/internal/modules/router"
	"github.com/flowpact/flowpact/internal/modules/routerfw"
	"github.com/flowpact/flowpact/internal/modules/secgroup"
	"github.com/flowpact/flowpact/internal/modules/vpn"
	"github.com/flowpact/flowpact/module"
)

// All returns the built-in modules and the extra ones.
func All(extra ...module.Module) []module.Module {
	return append([]module.Module{
		flows.Module(), firewall.Module(), lb.Module(), portforward.Module(), secgroup.Module(),
		router.Module(Services(extra...)...), l2.Module(), logical.Module(),
	}, extra...)
}

// Services returns what routers get: the built-in services, and those of the modules that are services.
func Services(modules ...module.Module) []module.Service {
	services := []module.Service{dhcp.Service(), metadata.Service(), routerfw.Service(), vpn.Service()}
	for _, m := range modules {
		if service, is := m.(module.Service); is {
			services = append(services, service)
		}
	}
	return services
}
