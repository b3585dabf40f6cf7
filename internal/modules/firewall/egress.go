package firewall

import (
	"github.com/flowpact/flowpact/module"
)

// splitAtPorts divides a list's rules between the halves of the chain, so that a packet passes both only if
// the first rule that fits it allows it.
//
// Only the second half knows the port that a packet leaves by. So the first leaves out the denies that name one,
// and takes the allows that name one for granted. The second has all that can matter from the first such rule on.
func splitAtPorts(spec Spec, rules []module.Rule) []module.Rule {
	byOrigin, last, firstAllow := map[module.Path]int{}, -1, len(spec.Rules)+1
	for i, r := range spec.Rules {
		if byOrigin[module.Path("rules").Index(i)] = i; r.OutPort != nil {
			if last = i; r.Action == Allow {
				firstAllow = min(firstAllow, i)
			}
		}
	}
	if last < 0 {
		return rules
	}
	if firstAllow <= last {
		last = len(spec.Rules)
	}
	var first, second []module.Rule
	for _, rule := range rules {
		at, listed := byOrigin[rule.Origin]
		if rule.ID == idDefault {
			at = len(spec.Rules)
		} else if !listed {
			at = -1
		}
		early, late := rule, rule
		late.Pipeline, late.Fallback = module.Egress, rule.Fallback || at < 0
		namesPort := listed && spec.Rules[at].OutPort != nil
		if namesPort {
			late.Match = module.And(module.OutPort.Is(spec.Rules[at].OutPort...), rule.Match)
		}
		allows := rule.Actions == module.Next || listed && spec.Rules[at].Action == Allow
		if late.Actions = module.Next; !allows {
			late.Actions = module.Drop
		}
		// Of a rule's two forms, the one that decides has its id and its findings.
		if namesPort || at >= firstAllow {
			early.ID, early.Quiet, early.Fallback = rule.ID+":ingress", true, rule.Fallback || allows
			early.Log = rule.Log && !allows
		} else {
			late.ID, late.Quiet, late.Log = rule.ID+":egress", true, false
		}
		if allows || !namesPort {
			first = append(first, early)
		}
		if at <= last && (allows || namesPort || at >= firstAllow) {
			second = append(second, late)
		}
	}
	return append(first, second...)
}
