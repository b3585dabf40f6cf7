// Package vpn is the router service "vpn". It steers remote prefixes to a tunnel,
// with their sources untranslated. Encryption is the tunnel's job.
package vpn

import (
	"errors"

	"github.com/flowpact/flowpact/module"
)

// Spec lists a router's tunnels.
type Spec struct {
	Tunnels []Tunnel `json:"tunnels" required:"true"`
}

// A Tunnel leads to other sites.
type Tunnel struct {
	Remote []module.Prefix `json:"remote" required:"true"`
	// Via is the tunnel's near end, a neighbour on one of the router's interfaces.
	Via module.Addr `json:"via" required:"true"`
}

// Service returns the service "vpn".
func Service() module.Service {
	return module.NewService("vpn", func(spec Spec) (module.Observer, error) { return observer{Spec: spec}, nil })
}

type observer struct {
	module.Unconcerned
	Spec
}

func (o observer) RouterAdded(r module.Router) error {
	var errs []error
	for i, tunnel := range o.Tunnels {
		at := module.Path("tunnels").Index(i)
		if len(tunnel.Remote) == 0 {
			errs = append(errs, at.Key("remote").Errorf("the list is empty"))
		}
		for _, remote := range tunnel.Remote {
			if err := r.AddRoute(remote.Prefix, tunnel.Via.Addr); err != nil {
				errs = append(errs, at.Errorf("%w", err))
				break
			}
			r.Exempt(remote.Prefix)
		}
	}
	return errors.Join(errs...)
}
