package wording

import (
	"fmt"
	"strings"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/lang"
)

// Unmet words an expectation that a packet breaks. The packet is dropped for a reason, or else by ends it.
func Unmet(expectation ruleset.Ref, expected, reason string, by ruleset.Ref, ending string) (message string, advice []string) {
	message = fmt.Sprintf("%s expects %s, but ", expectation, expected)
	switch {
	case reason != "":
		message += "a packet is dropped: " + reason
	case ending == string(lang.Drop):
		message += by.String() + " drops a packet"
	default:
		message += fmt.Sprintf("%s ends a packet with %s", by, ending)
	}
	return message, []string{"change the rules that this packet meets, or narrow the expectation if it is not meant for such packets"}
}

// Unproved words an expectation whose search ran out of work, or that the members of dynamic sets leave in doubt.
func Unproved(expectation ruleset.Ref, withMembers bool) (message string, advice []string) {
	if withMembers {
		return expectation.String() + " could not be proved for all the ways in which members may expire",
			[]string{"if one connection meets a set twice, as with its reply, give each use a set of its own", "narrow the expectation"}
	}
	return expectation.String() + " could not be proved within the work budget", []string{"narrow the expectation, or take it out"}
}

// TooManyRecirculations words a rule that translates a connection once too often.
func TooManyRecirculations(rule ruleset.Ref, earlier []ruleset.Ref) (message string, advice []string) {
	message = fmt.Sprintf("%s translates a connection again after %s, which needs more recirculations than the 6 that the switch allows",
		rule, listRefs(earlier))
	return message, []string{"translate straight to the final address in one of them"}
}

// OverLink words a conflict whose edit is made on the switch from, and whose rule runs on the switch to.
func (w Conflict) OverLink(from, to string) (message string, advice []string) {
	txn, other := w.Rule.Txn, w.By[0].Txn
	if a := w.Rule.Rule.Actions; a.End != lang.Drop && !a.IsPass() {
		advice = []string{fmt.Sprintf(`add "after: [%s]" to %s if it is meant to see the packets as edited`, other.Name, txn.Name)}
	}
	advice = append(advice, fmt.Sprintf("run %s on switch %s, with a priority above %d", txn.Name, from, other.Priority))
	return fmt.Sprintf("%s, on the way from switch %s to %s", w.Message(), from, to), advice
}

// Loop words a rule that sends packets round some switches, of which its own is the first.
func Loop(rule ruleset.Ref, switches []string) (message string, advice []string) {
	message = fmt.Sprintf("%s sends packets round a loop: %s, and back to %s", rule, strings.Join(switches, ", "), switches[0])
	return message, []string{"narrow one of these rules, or drop the packets that come back"}
}

// LinksUnproved words a search over links that ran out of work.
func LinksUnproved(from string) string {
	return fmt.Sprintf("the ways from switch %s over its links could not all be followed within the work budget", from)
}

// Force returns the ways out for a removal that breaks an expectation.
func Force(expectation ruleset.Ref) []string {
	return []string{fmt.Sprintf("take the expectation out of %s first", expectation.Txn.Name), "give --force, and it stands as broken"}
}
