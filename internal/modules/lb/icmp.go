package lb

import (
	"fmt"
	"net/netip"

	"github.com/flowpact/flowpact/module"
)

// errorRules bring an ICMP error about a direct connection to its backend, which
// needs it to learn the path's MTU. In nat mode the translation does that.
type errorRules struct {
	order   []errorKey
	origins map[errorKey]module.Path
	chosen  map[errorKey][]module.Match
}

type errorKey struct {
	vip   netip.Addr
	byMAC bool
}

// A connection's backend is in the low bits of its label.
const labelMAC module.Field[module.MAC] = "ct_label[0..47]"

func labelAddress(vip netip.Addr) module.Field[netip.Addr] {
	return module.Field[netip.Addr](fmt.Sprintf("ct_label[0..%d]", vip.BitLen()-1))
}

func (e *errorRules) add(s *Service, at module.Path) {
	if s.Mode != Direct {
		return
	}
	if e.order == nil {
		e.origins, e.chosen = map[errorKey]module.Path{}, map[errorKey][]module.Match{}
	}
	key := errorKey{s.VIP.Addr, s.byMAC()}
	if e.chosen[key] == nil {
		e.order, e.origins[key] = append(e.order, key), at
	}
	for _, b := range s.Backends {
		if key.byMAC {
			e.chosen[key] = append(e.chosen[key], labelMAC.Is(*b.MAC))
		} else {
			e.chosen[key] = append(e.chosen[key], labelAddress(key.vip).Is(b.Address.Addr))
		}
	}
}

func (e *errorRules) rules() (rules []module.Rule) {
	for _, key := range e.order {
		family := module.FamilyOf(key.vip)
		rule := module.Rule{
			ID: "icmp:" + key.vip.String(), Origin: e.origins[key], Quiet: true, Fallback: true,
			Match:   module.And(family.Dst().Is(key.vip), "icmp", module.CTRelated, module.Not(module.CTReply), module.Or(e.chosen[key]...)),
			Actions: module.Do(module.UseNextHop.Set(1), family.NextHop().Copy(labelAddress(key.vip)), module.Next),
		}
		if key.byMAC {
			rule.ID, rule.Priority, rule.Actions = rule.ID+":mac", 1, module.Do(module.EthDst.Copy(labelMAC), module.Next)
		}
		rules = append(rules, rule)
	}
	return rules
}
