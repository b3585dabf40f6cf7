// Package routerfw is the router service "firewall": the firewall module's list,
// on what a router routes.
package routerfw

import (
	"errors"

	"github.com/flowpact/flowpact/internal/modules/firewall"
	"github.com/flowpact/flowpact/module"
)

// Spec is a [firewall.Spec] that is always stateful, as replies cross it before they are translated back.
type Spec struct {
	// Interfaces limits it to what is routed from or to them.
	Interfaces []string                              `json:"interfaces"`
	Default    firewall.Action                       `json:"default" required:"true" enum:"allow,deny"`
	Sets       map[module.SetName][]module.AddrRange `json:"sets"`
	Rules      []firewall.Rule                       `json:"rules"`
}

// Service returns the service "firewall".
func Service() module.Service { return module.NewService("firewall", observe) }

type observer struct {
	module.Unconcerned
	list       *module.Transaction
	interfaces []string
}

func observe(spec Spec) (module.Observer, error) {
	list, err := firewall.Build(firewall.Spec{Default: spec.Default, Sets: spec.Sets, Rules: spec.Rules})
	errs := []error{err}
	if spec.Interfaces != nil && len(spec.Interfaces) == 0 {
		errs = append(errs, module.Path("interfaces").Errorf("the list is empty; leave the key out to mean all"))
	}
	for i, rule := range spec.Rules {
		at := module.Path("rules").Index(i)
		if rule.InPort != nil {
			errs = append(errs, at.Key("in_port").Errorf(`a router's packets may come by a tunnel; use "interfaces" or "from"`))
		}
		if rule.Helper != "" {
			errs = append(errs, at.Key("helper").Errorf("a router filters after it has translated; name the helper in a firewall above it"))
		}
		if rule.OutPort != nil {
			errs = append(errs, at.Key("out_port").Errorf(`a router filters before it has chosen a port; use "interfaces" or "to"`))
		}
		if rule.Action != firewall.Allow && rule.Action != firewall.Deny {
			errs = append(errs, at.Key("action").Errorf("a router's firewall can only allow or deny"))
		}
	}
	return observer{list: list, interfaces: spec.Interfaces}, errors.Join(errs...)
}

// RouterAdded refuses the document on any failure, since the router would otherwise run open.
func (o observer) RouterAdded(r module.Router) error {
	err := r.AddFilter(o.list, o.interfaces...)
	if _, refuses := errors.AsType[*module.SpecError](err); err != nil && !refuses {
		return &module.SpecError{Err: err}
	}
	return err
}
