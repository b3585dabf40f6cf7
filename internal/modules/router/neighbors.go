package router

import (
	"net/netip"
	"time"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/fair"
)

// A neighborTable is what a resolver knows. It names interfaces and rules, so that it can outlive a change.
type neighborTable struct {
	neighbors map[host]*neighbor
	byMAC     map[module.MAC]map[host]bool
	pending   map[host]*resolution
	// Each of these is shared among the ports that need neighbours.
	open, heldBytes *fair.Pool[module.Sender]
	soliciting      *fair.Rate[module.Sender]
	swept           time.Time
}

// A host includes its interface, as link-local addresses repeat.
type host struct {
	iface   string
	address netip.Addr
}

// A location is where a neighbour is.
type location struct {
	mac module.MAC
	outPort
}

func (at location) deliver() module.Actions { return module.Do(module.EthDst.Set(at.mac), at.output()) }

type neighbor struct {
	location
	confirmed time.Time
	// staleSince is when it was first needed after its lifetime, or zero.
	staleSince time.Time
	// learnt tells, by the id of a lookup, when its rule for the neighbour was last sent.
	learnt map[string]time.Time
	// keep cancels the removal of those rules.
	keep func()
}

// place notes where a neighbour is.
func (t *neighborTable) place(h host, n *neighbor, at location) {
	t.remove(h)
	if t.byMAC[at.mac] == nil {
		t.byMAC[at.mac] = map[host]bool{}
	}
	n.location, t.neighbors[h], t.byMAC[at.mac][h] = at, n, true
}

func (t *neighborTable) remove(h host) {
	if n := t.neighbors[h]; n != nil {
		if delete(t.byMAC[n.mac], h); len(t.byMAC[n.mac]) == 0 {
			delete(t.byMAC, n.mac)
		}
		delete(t.neighbors, h)
	}
}
