package wording

import (
	"fmt"
	"net/netip"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
)

// A Fault is the way in which a pact is broken.
type Fault uint8

// The faults.
const (
	Blocked           Fault = iota // by a drop that someone wrote
	Undelivered                    // the packet reaches the end of the chain
	Unrouted                       // a module has no way on for it
	Untranslated                   // a reply leaves with the backend's address
	Unresolved                     // nobody answers ARP for the service's address
	AnsweredByOther                // than the address's owner
	TranslatedByOther              // likewise
	Delivered                      // to where it must never be
	Misdelivered                   // to somewhere else than it must be
)

// Broken says how a pact is broken.
type Broken struct {
	How Fault
	// By is the rule at fault, if one is.
	By ruleset.Ref
	// Backend names the one that the request had been given, if it got so far.
	Backend string
	IsReply bool
	Address netip.Addr
}

// Service words a service that does not work.
func (b Broken) Service(service ruleset.Ref) (message string, advice []string) {
	packets := "its requests"
	if b.IsReply {
		packets = "the replies of " + b.Backend
	} else if b.Backend != "" {
		packets = "the requests to " + b.Backend
	}
	message = fmt.Sprintf("the service %s does not work: ", service)
	switch b.How {
	case Blocked:
		return message + fmt.Sprintf("%s drops %s", b.By, packets),
			[]string{fmt.Sprintf("have %s let them pass, as it sees them", b.By.Txn.Name)}
	case Unrouted:
		return message + fmt.Sprintf("%s has no route for %s", b.By.Txn.Name, packets),
			[]string{fmt.Sprintf("give %s an interface or a route for that address, or if it is another service's, run %s above that", b.By.Txn.Name, service.Txn.Name)}
	case Untranslated:
		return fmt.Sprintf("the service %s does not work for every client: %s forwards %s before they are translated back", service, b.By, packets),
			[]string{fmt.Sprintf("give %s a priority below %d, or leave these replies out of its match", b.By.Txn.Name, service.Txn.Priority)}
	case Unresolved:
		return fmt.Sprintf("the clients in the subnet of %s cannot reach the service %s: nothing in the chain answers ARP or neighbour discovery for that address", b.Address, service),
			[]string{fmt.Sprintf(`list %s in the "virtual_ips" of the router's interface`, b.Address)}
	}
	return message + "nothing in the chain delivers " + packets, []string{"add a router or l2 below it"}
}

// Vital words packets that never reach their transaction.
func (b Broken) Vital(vital ruleset.Ref, packets string) (message string, advice []string) {
	return fmt.Sprintf("%s cannot answer %s: %s drops them", vital.Txn.Name, packets, b.By),
		[]string{fmt.Sprintf("have %s let them pass", b.By.Txn.Name)}
}

// Ownership words an address that is not its owner's alone, or whose owner is never asked.
func (b Broken) Ownership(owned ruleset.Ref) (message string, advice []string) {
	verb := "answers for"
	switch b.How {
	case Blocked:
		return b.Vital(owned, "the hosts that look for "+b.Address.String())
	case TranslatedByOther:
		verb = "translates"
	}
	return fmt.Sprintf("%s belongs to %s, but %s %s it too", b.Address, owned.Txn.Name, b.By, verb), []string{"give one of them another address"}
}

// Reach words an operator's expectation about connections. causes holds By, and then the translations on the way.
func (b Broken) Reach(expectation ruleset.Ref, expected string, causes []ruleset.Ref) (message string, advice []string) {
	packet := "a request"
	if b.IsReply {
		packet = "the reply to a request"
	}
	switch b.How {
	case Delivered:
		message = fmt.Sprintf("%s delivers a connection there", b.By)
		if len(causes) > 1 {
			message += ", by way of " + listRefs(causes[1:])
		}
	case Misdelivered:
		message = fmt.Sprintf("%s sends %s elsewhere", b.By, packet)
	case Untranslated:
		message = fmt.Sprintf("%s sends back a reply that is not from what was called", b.By)
	case Blocked:
		message = fmt.Sprintf("%s drops %s", b.By, packet)
	case Unrouted:
		message = fmt.Sprintf("%s has no route for %s", b.By.Txn.Name, packet)
	default:
		message = "nothing delivers " + packet
	}
	return fmt.Sprintf("%s expects %s, but %s", expectation, expected, message),
		[]string{"change the rules that this connection meets, or narrow the expectation if it is not meant for such connections"}
}

// ReachUnproved words such an expectation if the engine cannot decide it.
func ReachUnproved(expectation ruleset.Ref, outOfWork bool) (message string, advice []string) {
	if message = Unproved(expectation); !outOfWork {
		message = expectation.String() + ` cannot be proved: its connections meet a logical datapath, a tunnel, a mirror or "@loop"`
	}
	return message, []string{"narrow the expectation, or take it out"}
}

// Likewise adds how many more pacts one cause breaks.
func Likewise(message string, more int) string {
	return fmt.Sprintf("%s; the same goes for %d more", message, more)
}

// UnusedAcknowledgement words an entry of "acknowledge" that fits no warning.
func UnusedAcknowledgement(txn, key string) (message string, advice []string) {
	return fmt.Sprintf("%s acknowledges %q, but has no such warning", txn, key), []string{`take it out of "acknowledge"`}
}
