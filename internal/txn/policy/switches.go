package policy

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"slices"
)

// A Switch is a datapath that has connected at least once.
type Switch struct {
	ID          uint64
	Description string
	// Zone and the one after it are its conntrack zones. Bridges of one host
	// share a conntrack table, so no two switches have the same.
	Zone uint16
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
		for _, selector := range entry.Selectors {
			if !known[selector] {
				unknown = append(unknown, selector.String())
			}
		}
	}
	slices.Sort(unknown)
	return slices.Compact(unknown)
}

// Meet proposes to remember a switch, or its new description. Its chain is
// taken whatever the verdict: each of those transactions is already live.
func (p *Policy) Meet(id uint64, description string) (*Proposal, error) {
	sw, known := p.switches[id]
	if !known {
		zone, err := p.freeZone(id)
		if err != nil {
			return nil, err
		}
		sw = Switch{ID: id, Zone: zone}
	}
	sw.Description = description

	next := &Policy{Revision: p.Revision, entries: p.entries, switches: maps.Clone(p.switches)}
	next.switches[id] = sw
	next.arrange()
	return p.judge(next), nil
}

// zonePairs counts the pairs from zone 2 up; zone 0 is the host's own.
const zonePairs = 1<<15 - 1

// freeZone starts from a hash of the id, so that a switch most likely keeps its
// connections even if the controller's state is lost.
func (p *Policy) freeZone(id uint64) (uint16, error) {
	taken := make(map[uint16]bool, len(p.switches))
	for _, sw := range p.switches {
		taken[sw.Zone] = true
	}
	start := crc32.ChecksumIEEE(binary.BigEndian.AppendUint64(nil, id)) % zonePairs
	for offset := range uint32(zonePairs) {
		if zone := uint16(2 + 2*((start+offset)%zonePairs)); !taken[zone] {
			return zone, nil
		}
	}
	return 0, errors.New("no conntrack zone is left for another switch")
}
