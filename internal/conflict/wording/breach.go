package wording

import (
	"fmt"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
)

// A Breach is a way in which a limited token's rule undoes a rule outside its limits.
type Breach uint8

// The kinds of breach.
const (
	LeadsTo Breach = iota
	LeadsPast
	Overrides
	CopiesPast
	Unfollowable
	MarksFor
	SharesZone
)

var breachWording = [...]struct{ message, advice string }{
	LeadsTo:      {"%s leads packets to a destination that %s forbids them", "use another destination"},
	LeadsPast:    {"%s edits packets so that %s no longer drops them", "narrow the match"},
	Overrides:    {"%s takes packets from %s", "narrow the match"},
	CopiesPast:   {"%s sends packets on before %s can drop them", "narrow the match"},
	Unfollowable: {"%s rewrites destinations in a way that cannot be followed, and so may get round %s", "use plain edits and one end"},
	MarksFor:     {"%s writes a mark of the connection that is read by %s", "use the other of ct_mark and ct_label"},
	SharesZone:   {"%s shares a conntrack zone, or its packets, with %s", "use other ports and MAC addresses"},
}

// Words returns what is said of a breach by one rule of another.
func (b Breach) Words(own, other ruleset.Ref) (message string, advice []string) {
	message = fmt.Sprintf(breachWording[b].message, own, other) + ", and " + other.Txn.Name + " lies outside this token's limits"
	return message, []string{breachWording[b].advice + ", or have an admin make this change"}
}

// BreachUnproved words a rule whose search for a breach ran out of work.
func BreachUnproved(rule ruleset.Ref) string {
	return fmt.Sprintf("%s could not be proved within the work budget to leave alone what lies outside this token's limits", rule)
}
