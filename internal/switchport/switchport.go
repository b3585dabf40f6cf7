// Package switchport says what the ports of a switch are. OpenFlow gives their
// numbers and links, and the switch's database their whole names, bonds and ids.
package switchport

import (
	"cmp"
	"slices"
)

// MaxOpenFlowName is how many bytes of a name OpenFlow reports.
const MaxOpenFlowName = 15

// An Interface is a port as OpenFlow numbers it.
type Interface struct {
	Number uint32 `json:"number"`
	Name   string `json:"name"`
	// ID is its external_ids:iface-id, which says whose it is.
	ID string `json:"id,omitempty"`
	// Bond is the bond that it is a member of, if any.
	Bond Bond `json:"bond,omitzero"`

	// Switching is how the bridge's own switching treats it.
	Switching Switching `json:"switching,omitzero"`
	// Patch says that it leads to another bridge of the same switch.
	Patch bool `json:"-"`
	// Described says that the database has described it.
	Described bool `json:"described,omitempty"`
	// Up says that it has a link, and Active that it is the active member of its bond.
	Up     bool `json:"-"`
	Active bool `json:"-"`
	// MaybeCut says that Name is only what OpenFlow reports, and as long as that can be.
	MaybeCut bool `json:"-"`
}

// A Bond is one port made of several interfaces.
type Bond struct {
	Name string `json:"name"`
	// Balanced is false in the mode active-backup.
	Balanced bool `json:"balanced,omitempty"`
	// LACP says that the far end has agreed to treat the members as one link.
	LACP bool `json:"lacp,omitempty"`
}

// OpenFlowName returns what OpenFlow reports of a name.
func OpenFlowName(name string) string { return name[:min(len(name), MaxOpenFlowName)] }

// Describe completes what OpenFlow reports with what is known from the database.
// Both lists, and the result, are in order of number.
//
// If that knowledge is current, an interface that it lacks is left out, as the
// database will describe it in a moment. Otherwise OpenFlow's word has to do.
func Describe(reported, known []Interface, current bool) []Interface {
	described := make([]Interface, 0, len(reported))
	for _, port := range reported {
		if whole, found := Find(known, port.Number); found && OpenFlowName(whole.Name) == port.Name {
			whole.Up, whole.Described = port.Up, whole.Described || current
			described = append(described, whole)
		} else if !current {
			port.MaybeCut = len(port.Name) == MaxOpenFlowName
			described = append(described, port)
		}
	}
	return described
}

// Find searches interfaces that are in order of number.
func Find(interfaces []Interface, number uint32) (Interface, bool) {
	at, found := slices.BinarySearchFunc(interfaces, number, func(i Interface, n uint32) int { return cmp.Compare(i.Number, n) })
	if !found {
		return Interface{}, false
	}
	return interfaces[at], true
}

// ownPort is the number of the bridge's own port.
const ownPort = 0xfffffffe

// WorthKeeping returns what must be stored, because OpenFlow could not tell it again. The
// bridge's own port is among it to show that the others are known to be plain.
func WorthKeeping(interfaces []Interface) (kept []Interface) {
	for _, i := range interfaces {
		if len(i.Name) > MaxOpenFlowName || i.ID != "" || i.Bond.Name != "" || i.Switching != (Switching{}) || i.Described && i.Number == ownPort {
			i.Up, i.Active = false, false
			kept = append(kept, i)
		}
	}
	return kept
}

// Ports gives the interfaces behind each name that a rule can use: one for the name
// of an interface, and the members for that of a bond, with the active one first.
// A name that OpenFlow reports for several interfaces is left out, since to drop is
// safer than to guess.
func Ports(interfaces []Interface) map[string][]Interface {
	ports, uses := make(map[string][]Interface, len(interfaces)), make(map[string]int, len(interfaces))
	for at, i := range interfaces {
		ports[i.Name] = interfaces[at : at+1 : at+1]
		if uses[i.Name]++; uses[i.Name] > 1 {
			delete(ports, i.Name)
		}
	}
	bonds := map[string][]Interface{}
	for _, i := range interfaces {
		if name := i.Bond.Name; name != "" && i.Active {
			bonds[name] = slices.Insert(bonds[name], 0, i)
		} else if name != "" {
			bonds[name] = append(bonds[name], i)
		}
	}
	for name, members := range bonds {
		ports[name] = members
	}
	return ports
}

// IsUp reports whether any of a port's interfaces has a link.
func IsUp(port []Interface) bool {
	return slices.ContainsFunc(port, func(i Interface) bool { return i.Up })
}
