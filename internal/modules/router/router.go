// Package router routes IPv4 and IPv6 between interfaces.
//
// It takes only the frames that are sent to an interface's MAC, and the ARP and
// neighbour discovery for its addresses. All others go on untouched, so a
// switch later in the chain can serve the same ports.
//
// No rule copies the destination into a register: a host on a connected subnet
// is looked up by the packet's destination, and only a gateway by the next-hop
// register. That keeps every rule exactly analysable.
package router

import (
	"cmp"
	"slices"
	"time"

	"github.com/flowpact/flowpact/module"
)

// Module returns the module "router".
func Module() module.Module { return module.New("router", build) }

const (
	// stageInput answers what is for the router and admits what is to be routed.
	stageInput = iota
	// stageRoute delivers to a connected subnet or picks a next hop.
	stageRoute
	// stageNextHop delivers to the next hop.
	stageNextHop
)

// The router's registers, besides the next hop. An admitted packet always ends
// in the router, so no later transaction sees them.
const (
	admitted module.Field[uint32] = "reg9[0]"
	// nextHopLink is the number of the link that a link-local next hop is on.
	nextHopLink module.Field[uint32] = "reg9[16..31]"
)

const defaultNeighborLifetime = 5 * time.Minute

func build(spec Spec) (*module.Transaction, error) {
	t, err := newTopology(spec)
	if err != nil {
		return nil, err
	}
	lifetime := cmp.Or(time.Duration(spec.NeighborLifetime), defaultNeighborLifetime)
	return &module.Transaction{
		Rules:    slices.Concat(t.inputRules(), t.routeRules(), t.nextHopRules()),
		After:    []string{module.Any},
		Shadowed: module.Keep,
		React:    func(sw module.Switch) module.Reactor { return newResolver(sw, t, lifetime) },
	}, nil
}
