package portforward

import (
	"net/netip"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

var protocols = map[string]module.Protocol{"tcp": module.TCP, "udp": module.UDP, "sctp": module.SCTP}

// Rule returns the one rule that translates a valid forwarding of an address, among
// the packets of a match. Its id is the forwarding's.
func Rule(among module.Match, address netip.Addr, f topology.Forwarding) module.Rule {
	to := module.Endpoint{Addr: f.To, Port: f.Internal.First}
	var translate module.Actions
	switch {
	case f.Internal.First == f.Internal.Last:
		translate = module.DNAT(to)
	case f.Internal == f.External:
		translate = module.DNAT(module.Endpoint{Addr: f.To})
	default:
		translate = module.DNATRange(f.External, to)
	}
	return module.Rule{
		ID: f.ID,
		Match: module.And(among, module.FamilyOf(address).Dst().Is(address),
			module.InRanges(protocols[f.Protocol].DstPort(), f.External)),
		Actions: translate,
	}
}
