package soak

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/client"
)

// Packets enter by one port, and routes lead them to one of the others.
const entrance = "in"

var exits = []string{"p1", "p2", "p3"}

// source is the address that the routes are tried from.
const source = "10.200.0.1"

// slotCount is how many documents the clients fight over. Slot N routes within 10.N.0.0/16.
const slotCount = 6

// anchor is always there, so that a rule can be sure to conflict.
const (
	anchor = `{name: anchor, module: flows, priority: 900, rules: {match: ip4.dst == 10.99.0.0/16, actions: outport = "p1"; output;}}`

	conflictingRule = `- {match: ip4.dst == 10.99.0.1, actions: outport = "p2"; output;}` + "\n"
	invalidRule     = "- {match: ip4.dts == 10.99.0.1, actions: drop;}\n"
)

const crowdedRules = 1500

func slotName(slot int) string { return fmt.Sprint("slot-", slot) }

// A route is the trace that one change leaves in a slot: an address of its own.
type route struct {
	slot, serial int
	exit         string
}

func (r route) id() string { return fmt.Sprint("c", r.serial) }

func (r route) address() string {
	return fmt.Sprintf("10.%d.%d.%d", r.slot, r.serial/250%250, r.serial%250+1)
}

func (r route) rule() string {
	return fmt.Sprintf("- {id: %s, match: ip4.dst == %s, actions: outport = %q; output;}\n", r.id(), r.address(), r.exit)
}

// commonAddress is one that every version of a slot routes, so that flows are changed as well as added.
func commonAddress(slot int) string { return fmt.Sprintf("10.%d.255.1", slot) }

// A document is the content of a slot. It never changes.
type document struct {
	// routes has the one that it was applied with, and then those that were appended.
	routes []route
	// only is the one switch that runs it, if not all do.
	only string
	// translated puts the first route on both sides of a recirculation, so that it takes three bundles. No route carries off its client's replies.
	translated bool
	// large is more than one request to etcd holds.
	large bool
	// crowded has enough rules that a client can leave while they are judged.
	crowded bool
}

// text is as it was applied.
func (d *document) text() string {
	var text strings.Builder
	first := d.routes[0]
	fmt.Fprintf(&text, "name: %s\n# %s\nmodule: flows\n", slotName(first.slot), first.id())
	if d.large {
		fmt.Fprintf(&text, "# %s\n", strings.Repeat(fmt.Sprintf("%08d", first.serial), 200_000))
	}
	if d.only != "" {
		fmt.Fprintf(&text, "switches: %s\n", d.only)
	}
	fmt.Fprintf(&text, "priority: %d\nrules:\n- {id: common, match: ip4.dst == %s, actions: outport = %q; output;}\n", 100+first.slot, commonAddress(first.slot), first.exit)
	for port := 1; d.crowded && port <= crowdedRules; port++ {
		fmt.Fprintf(&text, "- {match: ip4.dst == 10.%d.255.3 && tcp.dst == %d, actions: drop;}\n", first.slot, port)
	}
	if !d.translated {
		return text.String() + first.rule()
	}
	fmt.Fprintf(&text, `- {id: %[1]s, match: ip4.dst == %[2]s, actions: ip.dscp = %[3]d; next;}
- {id: translate, stage: 1, match: udp && ip4.src == %[6]s && ip4.dst == %[2]s, actions: ct_dnat(10.%[4]d.255.2);}
- {id: deliver, stage: 2, match: ip4.dst == 10.%[4]d.255.2 && ip.dscp == %[3]d, actions: outport = %[5]q; output;}
`, first.id(), first.address(), 1+first.serial%63, first.slot, first.exit, source)
	return text.String()
}

// A state is the document of each slot that has one. It never changes.
type state map[int]*document

// exit returns the ports by which a packet for an address must leave a switch.
func (s state) exit(onSwitch, address string) []string {
	for slot, d := range s {
		for _, r := range d.routes {
			if (d.only == "" || d.only == onSwitch) && (address == r.address() || address == commonAddress(slot)) {
				return []string{r.exit}
			}
		}
	}
	return nil
}

// edits returns the difference to another state, as the history would list it.
func (s state) edits(to state) (edits []client.Edit) {
	for slot := range slotCount {
		switch name := slotName(slot); {
		case s[slot] == to[slot]:
		case s[slot] == nil:
			edits = append(edits, client.Edit{Op: client.Added, Name: name})
		case to[slot] == nil:
			edits = append(edits, client.Edit{Op: client.Removed, Name: name})
		default:
			edits = append(edits, client.Edit{Op: client.Changed, Name: name})
		}
	}
	return edits
}

// A change is one request: a rollback, an appended route, or puts and deletes.
type change struct {
	rollback uint64
	appended *route
	put      []*document
	delete   []int
	// edited is set if the route is appended by an editor, who applies all of the document that it has read.
	edited *client.TransactionDetail
	// flaw is a rule that spoils it.
	flaw string

	// floor is the latest revision that had been acknowledged when it was sent.
	floor uint64
}

// routes returns those that it brings.
func (c *change) routes() (routes []route) {
	if c.appended != nil {
		routes = append(routes, *c.appended)
	}
	for _, d := range c.put {
		routes = append(routes, d.routes[0])
	}
	return routes
}

// after returns what the change makes of the last of some states, or nil if it must fail there.
func (c *change) after(states []state) state {
	next := maps.Clone(states[len(states)-1])
	switch {
	case c.flaw != "" || c.rollback >= uint64(len(states)):
		return nil
	case c.rollback != 0:
		return states[c.rollback]
	case c.appended != nil:
		if next[c.appended.slot] == nil {
			return nil
		}
		longer := *next[c.appended.slot]
		longer.routes = append(slices.Clip(longer.routes), *c.appended)
		next[c.appended.slot] = &longer
	}
	for _, d := range c.put {
		next[d.routes[0].slot] = d
	}
	for _, slot := range c.delete {
		if next[slot] == nil {
			return nil
		}
		delete(next, slot)
	}
	return next
}

func (c *change) String() string {
	return fmt.Sprintf("{routes %v, delete %v, rollback %d, flaw %q}", c.routes(), c.delete, c.rollback, c.flaw)
}
