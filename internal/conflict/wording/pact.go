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
	Untried                        // there are more kinds of client than are tried
	SharedPort                     // another module has an owned port in a segment
	Intruded                       // or delivers to one
	GuardUnproved                  // or may, for all that the work budget shows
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
	Port    string
	// Translator is an earlier transaction that has a service at the address with no route, if there is one.
	Translator *ruleset.Header
}

// Service words a service that does not work.
func (b Broken) Service(service ruleset.Ref) (message string, advice []Advice) {
	packets := "its requests"
	if b.IsReply {
		packets = "the replies of " + b.Backend
	} else if b.Backend != "" {
		packets = "the requests to " + b.Backend
	}
	name := "the service " + service.String()
	if service.Rule.Quiet {
		name = Name(service)
	}
	switch b.How {
	case Blocked:
		return fmt.Sprintf("%s does not work: %s drops %s", name, Name(b.By), packets), plain(fmt.Sprintf("have %s let them pass, as it sees them", b.By.Txn.Name))
	case Unrouted:
		advice = plain(fmt.Sprintf("give %s an interface or a route for that address", b.By.Txn.Name))
		if b.Translator != nil {
			advice = append(advice, runBefore(service.Txn, b.Translator))
		}
		return fmt.Sprintf("%s does not work: %s has no route for %s", name, b.By.Txn.Name, packets), advice
	case Untranslated:
		return fmt.Sprintf("%s does not work for every client: %s forwards %s before they are translated back", name, Name(b.By), packets),
			[]Advice{runAfter(b.By.Txn, service.Txn), {Text: "leave these replies out of the match of " + b.By.String()}}
	case Untried:
		return name + " works for none of the clients that were tried, and there are too many kinds to try all", nil
	case Unresolved:
		return fmt.Sprintf("the clients in the subnet of %s cannot reach %s: nothing in the chain answers ARP or neighbour discovery for that address", b.Address, name),
			plain(fmt.Sprintf(`list %s in the "virtual_ips" of the router's interface`, b.Address))
	}
	return name + " does not work: nothing in the chain delivers " + packets, plain("add a router or l2 below it")
}

// Vital words packets that never reach their transaction.
func (b Broken) Vital(vital ruleset.Ref, packets string) (message string, advice []string) {
	return fmt.Sprintf("%s cannot answer %s: %s drops them", vital.Txn.Name, packets, Name(b.By)),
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
	return fmt.Sprintf("%s belongs to %s, but %s %s it too", b.Address, owned.Txn.Name, Name(b.By), verb), []string{"give one of them another address"}
}

// Ports words a port that is not its module's alone.
func (b Broken) Ports(owned ruleset.Ref) (message string, advice []string) {
	switch b.How {
	case GuardUnproved:
		return fmt.Sprintf("the work budget did not suffice to show that only %s delivers to its ports", owned.Txn.Module), nil
	case SharedPort:
		return fmt.Sprintf("port %s belongs to %s, but %s routes on it too", b.Port, owned.Txn.Module, b.By.Txn.Name), []string{"give one of them another port"}
	}
	return fmt.Sprintf("port %s belongs to %s, but %s delivers to it past its filters", b.Port, owned.Txn.Module, Name(b.By)),
		[]string{fmt.Sprintf("have %s output to other ports only, or run it on another bridge", b.By.Txn.Name)}
}

// Reach words an operator's expectation about connections. causes holds By, and then the translations on the way.
func (b Broken) Reach(expectation ruleset.Ref, expected string, causes []ruleset.Ref) (message string, advice []string) {
	packet := "a request"
	if b.IsReply {
		packet = "the reply to a request"
	}
	switch b.How {
	case Delivered:
		message = fmt.Sprintf("%s delivers a connection there", Name(b.By))
		if len(causes) > 1 {
			message += ", by way of " + listRefs(causes[1:])
		}
	case Misdelivered:
		message = fmt.Sprintf("%s sends %s elsewhere", Name(b.By), packet)
	case Untranslated:
		message = fmt.Sprintf("%s sends back a reply that is not from what was called", Name(b.By))
	case Blocked:
		message = fmt.Sprintf("%s drops %s", Name(b.By), packet)
	case Unrouted:
		message = fmt.Sprintf("%s has no route for %s", b.By.Txn.Name, packet)
	default:
		message = "nothing delivers " + packet
	}
	return fmt.Sprintf("%s expects %s, but %s", expectation, expected, message),
		[]string{"change the rules that this connection meets, or narrow the expectation if it is not meant for such connections"}
}

// Likewise adds how many more pacts one cause breaks.
func Likewise(message string, more int) string {
	return fmt.Sprintf("%s; the same goes for %d more", message, more)
}

// UnusedAcknowledgement words an entry of "acknowledge" that fits no warning.
func UnusedAcknowledgement(txn, key string) (message string, advice []string) {
	return fmt.Sprintf("%s acknowledges %q, but has no such warning", txn, key), []string{`take it out of "acknowledge"`}
}
