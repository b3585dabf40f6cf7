// Package l2 is a MAC-learning switch, and the example of a module that reacts
// to packets.
//
// Its two declared rules flood everything without the controller's help. What
// it learns only narrows them: a known source is no longer reported, and a
// known destination no longer flooded.
package l2

import (
	"cmp"
	"time"

	"github.com/flowpact/flowpact/module"
)

// Module returns the module "l2".
func Module() module.Module { return module.New("l2", build) }

// Spec may be empty.
type Spec struct {
	// Ageing is how long a silent address is remembered.
	Ageing module.Timeout `json:"ageing"`
	// MaxAddresses bounds the table of each switch. Frames to others are flooded.
	// An address takes two of the [module.MaxLearnt] rules.
	MaxAddresses int `json:"max_addresses" minimum:"1" maximum:"131072"`
}

const (
	defaultAgeing       = 5 * time.Minute
	defaultMaxAddresses = 8192
)

const (
	ruleLearn = "learn"
	ruleFlood = "flood"
)

func build(spec Spec) (*module.Transaction, error) {
	return &module.Transaction{
		After: []string{module.Any},
		Rules: []module.Rule{{
			ID: ruleLearn, Stage: 0, Fallback: true, Quiet: true, Learns: true,
			Match: module.Always, Actions: module.Do(module.Notify, module.Next),
		}, {
			ID: ruleFlood, Stage: 1, Fallback: true, Quiet: true, Learns: true,
			Match: module.Always, Actions: module.Flood,
		}},
		React: func(sw module.Switch) module.Reactor {
			return &table{
				sw:       sw,
				ageing:   cmp.Or(time.Duration(spec.Ageing), defaultAgeing),
				capacity: cmp.Or(spec.MaxAddresses, defaultMaxAddresses),
				stations: map[module.MAC]station{},
			}
		},
	}, nil
}
