// Command service is flowpact with one more router service, which sends all DNS
// queries from inside to one server.
package main

import (
	"github.com/flowpact/flowpact"
	"github.com/flowpact/flowpact/module"
)

func main() { flowpact.Main(service) }

var service = module.NewService("dns-redirect", func(s spec) (module.Observer, error) {
	return redirect{server: s.Server}, nil
})

type spec struct {
	Server module.Addr `json:"server" required:"true"`
}

type redirect struct {
	module.Unconcerned
	server module.Addr
}

func (d redirect) InterfaceAdded(r module.Router, in module.RouterInterface) error {
	if in.Gateway {
		return nil
	}
	source := module.FamilyOf(d.server.Addr).Src()
	queries := module.And(module.UDP.DstPort().Is(53), module.Not(source.Is(d.server.Addr)))
	return r.AddNAT("queries", queries, module.Endpoint{Addr: d.server.Addr}, in.Name)
}
