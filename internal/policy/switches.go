package policy

import (
	"cmp"
	"maps"
	"slices"

	"github.com/flowpact/flowpact/internal/switchport"
	"github.com/flowpact/flowpact/module"
)

// A Switch is a datapath that has connected at least once.
type Switch struct {
	ID          uint64
	Description string
	// FormerIDs are the datapath ids that it had before, in order. A selector with one still chooses it.
	FormerIDs []uint64
	// Zone and the one after it are its conntrack zones. Bridges of one host
	// share a conntrack table, so no two switches have the same.
	Zone uint16
	// Zones are the first of the pairs that its rules name. Released ones are no
	// longer named, and may still hold connections.
	Zones    map[string]uint16
	Released []uint16

	// Ports, Dead and Since are its part of the fabric.
	Ports map[module.PortName]module.HostPort
	Dead  bool
	Since uint64
	// Interfaces are what its database has told beyond OpenFlow, for when it cannot be read.
	Interfaces []switchport.Interface
}

// Equal reports whether all that is known of two switches is the same.
func (sw Switch) Equal(other Switch) bool {
	return sw.ID == other.ID && sw.Description == other.Description && sw.Zone == other.Zone &&
		sw.Dead == other.Dead && sw.Since == other.Since &&
		slices.Equal(sw.FormerIDs, other.FormerIDs) && slices.Equal(sw.Interfaces, other.Interfaces) &&
		maps.Equal(sw.Zones, other.Zones) && slices.Equal(sw.Released, other.Released) && maps.Equal(sw.Ports, other.Ports)
}

func (sw Switch) scope() Scope { return Scope{ID: FormatID(sw.ID), Description: sw.Description} }

// Switch returns the known switch with a datapath id.
func (p *Policy) Switch(id uint64) (Switch, bool) {
	sw, known := p.switches[id]
	return sw, known
}

// Switches returns the known switches by datapath id.
func (p *Policy) Switches() []Switch {
	return slices.SortedFunc(maps.Values(p.switches), func(a, b Switch) int { return cmp.Compare(a.ID, b.ID) })
}

// UnknownSwitches returns the selectors of entries that choose no known switch.
// That is no mistake, as a switch may come later, but it is how a misspelling shows.
func (p *Policy) UnknownSwitches(entries []*Entry) []string {
	known := map[Scope]bool{}
	for _, sw := range p.switches {
		for _, selector := range sw.scope().selectors() {
			known[selector] = true
		}
	}
	var unknown []string
	for _, entry := range entries {
		if entry.Role != nil && !known[p.current(entry.Role.Selector)] {
			unknown = append(unknown, entry.Role.Selector.String())
		}
		selectors := entry.Selectors
		if entry.Role != nil {
			for _, far := range entry.Role.Links {
				selectors = append(selectors, far.Switch)
			}
		}
		for _, selector := range selectors {
			if !known[p.resolve(selector)] {
				unknown = append(unknown, selector.String())
			}
		}
	}
	slices.Sort(unknown)
	return slices.Compact(unknown)
}
