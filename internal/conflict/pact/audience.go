package pact

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// An Offer is a service in one version of a chain. It is zero if that has none.
type Offer struct {
	At    *Site
	Table *ruleset.Table
	Entry *ruleset.Entry
}

// A Shift is how the clients of a service differ between two versions of a chain.
type Shift struct {
	// Before and After say whether it works for any.
	Before, After bool
	// Gained and Lost describe some clients.
	Gained, Lost []string
}

// Compare tries some clients on two versions of a service: those of each segment, one that it works for, and the senders of some packets.
func Compare(before, after Offer, senders fs.Match) (shift Shift) {
	seen := map[string]bool{}
	for _, c := range slices.Concat(before.audience(senders), after.audience(senders)) {
		was, is := before.serves(c.request), after.serves(c.request)
		shift.Before, shift.After = shift.Before || was, shift.After || is
		name := c.String()
		if was == is || seen[name] {
			continue
		}
		if seen[name] = true; is {
			shift.Gained = append(shift.Gained, name)
		} else {
			shift.Lost = append(shift.Lost, name)
		}
	}
	return shift
}

func (o Offer) audience(senders fs.Match) []client {
	if o.Entry == nil || len(o.Entry.Match) == 0 {
		return nil
	}
	s := o.At.newService(o.Table, o.Entry)
	s.tryAll()
	requests := o.At.clients(o.Entry.Match[0], s.backends)
	for _, b := range senders {
		requests = append(requests, o.At.within(requests[0], b, senderFields)...)
	}
	return append(o.At.placed(requests), s.served...)
}

func (o Offer) serves(request fs.Packet) bool {
	if o.Entry == nil {
		return false
	}
	s := o.At.newService(o.Table, o.Entry)
	s.try(client{o.At, request})
	return s.served != nil
}

func (c client) String() string {
	ip := addressesOf(&c.request)
	name := ip.read(c.request[ip.src]).String()
	if port := c.request[fs.InPort]; port != clientPort {
		name += " on " + fs.PortName(port)
	}
	return name
}
