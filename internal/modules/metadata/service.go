package metadata

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/flowpact/flowpact/module"
)

// Service returns the router service "metadata".
func Service() module.Service { return module.NewService("metadata", observe) }

// Spec says where requests come to and go to, and whose they are.
type Spec struct {
	// Address has port 80 unless it gives one.
	Address   module.Endpoint `json:"address" required:"true"`
	Upstream  string          `json:"upstream" required:"true"`
	Secret    string          `json:"secret" secret:"true"`
	Instances []Instance      `json:"instances" required:"true"`
}

// An Instance is a machine that may ask.
type Instance struct {
	ID      string      `json:"id" required:"true"`
	Project string      `json:"project"`
	Address module.Addr `json:"address" required:"true"`
	// Port, if given, is the only one that may ask as this instance.
	Port module.PortName `json:"port"`
}

type observer struct {
	module.Unconcerned
	instances []Instance
	proxy     *Proxy
}

func observe(spec Spec) (module.Observer, error) {
	upstream, err := url.Parse(spec.Upstream)
	if err != nil {
		return nil, module.Path("upstream").Errorf("this is not a URL such as http://192.0.2.1:8775")
	}
	settings := Settings{netip.AddrPortFrom(spec.Address.Addr, uint16(cmp.Or(spec.Address.Port, 80))), upstream, spec.Secret}
	if err := settings.Validate(); err != nil {
		return nil, module.Path("").Errorf("%w", err)
	}
	// Each connection ends within its lifetime, so the proxy needs no end of its own.
	return observer{instances: spec.Instances, proxy: New(context.Background(), settings)}, nil
}

func (o observer) RouterAdded(r module.Router) error {
	ifaces := slices.DeleteFunc(slices.Clone(r.Interfaces()), func(l module.RouterInterface) bool { return l.Gateway })
	owners := map[netip.Addr]module.Path{}
	var errs []error
	for i, instance := range o.instances {
		at, address := module.Path("instances").Index(i), instance.Address.Addr
		iface := slices.IndexFunc(ifaces, func(l module.RouterInterface) bool {
			return slices.ContainsFunc(l.Addresses, func(p netip.Prefix) bool { return p.Contains(address) })
		})
		switch {
		case instance.ID == "" || strings.ContainsFunc(instance.ID+instance.Project, unicode.IsControl):
			errs = append(errs, at.Errorf("the id must not be empty, and neither it nor the project may have a control character"))
		case !address.Is4() || iface < 0:
			errs = append(errs, at.Key("address").Errorf("%v is in no IPv4 subnet of the router's interfaces", address))
		case owners[address] != "":
			errs = append(errs, at.Key("address").Errorf("%s has %v already", owners[address], address))
		default:
			owners[address] = at
			errs = append(errs, o.admit(r, instance, ifaces[iface].Name))
		}
	}
	return errors.Join(errs...)
}

func (o observer) admit(r module.Router, instance Instance, iface string) error {
	match := module.And(module.IP4Src.Is(instance.Address.Addr), o.proxy.settings.Requests())
	if instance.Port != "" {
		match = module.And(module.InPort.Is(instance.Port), match)
	}
	client := Client{Place: iface, Instance: instance.ID, Project: instance.Project}
	return r.Open(instance.Address.String(), match, func(request module.Request) {
		o.proxy.Receive(client, request.Frame, request.Reply, slog.Default())
	}, iface)
}
