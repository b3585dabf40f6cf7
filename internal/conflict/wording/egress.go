package wording

import (
	"fmt"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
)

// Evaded words an egress rule that misses packets because the first half has rewritten some of their fields.
func Evaded(rule ruleset.Ref, by []ruleset.Ref, fields []string) (message string, advice []Advice) {
	message = fmt.Sprintf("%s runs where a packet leaves, and by then %s has rewritten %s, so the packet gets the opposite verdict",
		rule, listRefs(by), List(fields))
	advice = plain("name the packet as it leaves, or by its ports alone")
	if len(by) > 0 {
		advice = append(advice, expectEdits(rule.Txn, by[0].Txn))
	}
	return message, advice
}

// EvasionUnproved words a transaction's first egress rule when the search for [Evaded] ran out of work.
func EvasionUnproved(rule ruleset.Ref) string {
	return "the work budget did not suffice to show that no packet is rewritten away from the egress rules of " + rule.Txn.Name
}

// Vetoes words a limited author's egress rule that drops what another's rule forwards.
func Vetoes(rule, forwarder ruleset.Ref) string {
	return fmt.Sprintf("%s drops a packet that %s has forwarded, which is earlier in the chain and outside the token's limits", rule, forwarder)
}

// RedirectsInEgress words a limited author's egress rule that changes a destination.
func RedirectsInEgress(rule ruleset.Ref) string {
	return rule.String() + " changes a packet's destination after all other transactions have judged it, which a limited token may not do"
}
